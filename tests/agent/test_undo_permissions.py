"""/undo after a command that has changed permissions, for a user whom they bind."""

import os
import subprocess
import sys

import pytest

from tests.support.commands import state
from tests.support.model_server import call, say
from tests.support.requirements import program


@pytest.fixture
def chat(root, model, users_home, write):
    """Runs a command in auto mode, and then the given lines. Even root is then bound by permissions."""
    program("bwrap")
    for name in ("src/a", "src/deep/b", "fixed/c"):
        write(name, f"my {name}\n")
    (root / "fixed").chmod(0o555)

    def chat(command, *lines, flags=()):
        model.script(call("run_command", command=command), say("ok"))
        bound = [program("setpriv"), "--bounding-set=-dac_override,-dac_read_search,-fowner"]
        agent = [sys.executable, "-m", "agent_ls", "--repl", "--auto", "--allow-shell", "--base-url", model.url, *flags]
        arguments = [*bound, *agent] if os.geteuid() == 0 else agent
        typed = "".join(f"{line}\n" for line in ("go", *lines))
        done = subprocess.run(arguments, input=typed, cwd=root, capture_output=True, text=True, check=True)
        return done.stdout + done.stderr

    return chat


@pytest.mark.parametrize(
    "command",
    [
        "echo x > src/new; chmod -R a-w .",
        "chmod u+w fixed; echo x > fixed/c; echo x > fixed/new",
        "chmod u+w fixed; rm -r fixed",
        "mkdir new; echo x > new/d; chmod -R a-w new",
        "chmod -R 644 src",
        "echo x > src/a; chmod 000 src/a",
        "rm src/deep/b; chmod 000 src/deep src .",
    ],
)
def test_it_is_undone_redone_and_undone_again(chat, root, command):
    before = state(root)
    assert "Brought back" in chat(command, "/undo", "/redo", "/undo")
    assert state(root) == before


def test_what_runs_unasked_leaves_the_files_readable_and_says_so(chat, root, model):
    chat("chmod 644 src")
    assert (root / "src").stat().st_mode & 0o777 == 0o744
    assert "It made src unreadable" in model.results[-1]


def test_an_unconfined_command_may_lock_a_folder_whose_files_do_not_count_as_deleted(chat, root):
    before = state(root)
    shown = chat("chmod 644 src", "/diff", "/undo", "/redo", "/undo", flags=["--no-sandbox"])
    assert "/undo does not cover src" in shown
    assert "leaves no file changed" in shown
    assert state(root) == before
