"""A pytest plugin: a user whose model runs commands, and git to check on them."""

import os
import subprocess

import pytest

from tests.support.model_server import call, say
from tests.support.requirements import program


@pytest.fixture
def users_home(tmp_path, monkeypatch):
    """A home folder with an identity for git. The toolchains stay where they are."""
    real, folder = os.path.expanduser("~"), tmp_path / "user"
    folder.mkdir()
    (folder / ".gitconfig").write_text("[user]\nname = Test\nemail = test@example.com\n[init]\ndefaultBranch = main\n")
    for variable, name in (("RUSTUP_HOME", ".rustup"), ("CARGO_HOME", ".cargo"), ("PYENV_ROOT", ".pyenv")):
        monkeypatch.setenv(variable, os.environ.get(variable, f"{real}/{name}"))
    monkeypatch.setenv("HOME", str(folder))
    monkeypatch.delenv("XDG_CONFIG_HOME", raising=False)
    return folder


@pytest.fixture
def sh(root, users_home):
    """Runs a command as the user."""

    def sh(line):
        return subprocess.run(line, shell=True, cwd=root, check=True, capture_output=True, text=True).stdout.strip()

    return sh


@pytest.fixture
def repository(sh, write):
    write("a.txt", "one\n")
    write(".gitignore", ".env\n*.log\ndata/\n")
    sh("git init -q && git add . && git commit -qm first")


@pytest.fixture
def agent(start, model, users_home):
    """Starts the service with the shell on. `runs` gives what the model is told of a command."""
    program("bwrap")

    def agent(*arguments, **flags):
        user = start(*arguments, allow_shell=True, **flags)

        async def runs(line, **more):
            model.script(call("run_command", command=line, **more), say("ok"))
            user.turn = await user.says("go")
            return model.results[-1]

        user.runs, user.patience = runs, 120
        return user

    return agent


def state(root):
    """Every name outside .git, with its bytes or target, and its mode."""
    return {
        str(path.relative_to(root)): (
            os.readlink(path) if path.is_symlink() else path.is_file() and path.read_bytes(),
            path.lstat().st_mode,
        )
        for path in root.rglob("*")
        if ".git" not in path.relative_to(root).parts
    }
