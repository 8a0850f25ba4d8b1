"""The package as a user gets it: built, installed outside the checkout, and run from there."""

import ast
import json
import os
import subprocess
import sys
import sysconfig
import tarfile
import venv
import zipfile
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from agent_ls.code.languages import LANGUAGES
from agent_ls.models.local import building
from tests.support.model_server import edit, read, say
from tests.support.requirements import REPOSITORY, program
from tests.support.tiny_model import write_tiny_model

pytestmark = pytest.mark.slow

PACKAGE_FILES = {
    path.relative_to(REPOSITORY).as_posix()
    for path in (REPOSITORY / "agent_ls").rglob("*")
    if path.is_file() and "__pycache__" not in path.parts
}
COMES_WITH = {"cattrs": "pygls", "pydantic_core": "pydantic"}
"""Imported only for types in the other library's interface, so that library chooses the version."""


def run(*command, cwd, stdin="", statuses=(0,)):
    """Without the variables that would lead Python or git back to the checkout."""
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("PYTHON", "GIT_"))}
    done = subprocess.run(command, cwd=cwd, env=environment, input=stdin, capture_output=True, text=True)
    assert done.returncode in statuses, done.stdout + done.stderr
    return done.stdout


@dataclass
class Installation:
    folder: Path

    @property
    def command(self):
        return self.folder / "bin/agent-ls"

    @property
    def packages(self):
        return Path(sysconfig.get_path("purelib", "venv", {"base": self.folder}))

    @property
    def requirements(self):
        (installed,) = metadata.distributions(name="agent-ls", path=[str(self.packages)])
        return [Requirement(line) for line in installed.requires]

    def has_run(self, module):
        """Nothing is compiled during installation, so bytecode shows which copy was imported."""
        path = self.packages / module
        return any(path.parent.glob(f"__pycache__/{path.stem}.*.pyc"))

    def borrow_dependencies(self):
        """Links to the runtime dependencies in the tests' own environment, so that none is downloaded again."""
        waiting, seen = self.requirements, set()
        while waiting:
            if (requirement := waiting.pop()) in seen:
                continue
            seen.add(requirement)
            found = metadata.distribution(requirement.name)
            assert found.version in requirement.specifier
            for name in {file.parts[0] for file in found.files} - {"..", "__pycache__"}:
                if not (self.packages / name).exists():
                    (self.packages / name).symlink_to(found.locate_file(name))
            for needed in map(Requirement, found.requires or ()):
                extras = ("", *requirement.extras)
                if not needed.marker or any(needed.marker.evaluate({"extra": extra}) for extra in extras):
                    waiting.append(needed)


@pytest.fixture(scope="module")
def scratch(tmp_path_factory):
    return tmp_path_factory.mktemp("install")


@pytest.fixture(scope="module")
def uv(scratch):
    return lambda *words: run(program("uv", "uv"), "--cache-dir", scratch / "cache", *words, cwd=scratch)


@pytest.fixture(scope="module")
def sdist(scratch, uv):
    uv("build", "--sdist", "--python", sys.executable, "--out-dir", scratch / "dist", REPOSITORY)
    return next(scratch.glob("dist/*.tar.gz"))


@pytest.fixture(scope="module")
def wheel(scratch, uv, sdist):
    uv("build", "--wheel", "--python", sys.executable, "--out-dir", scratch / "dist", sdist)
    return next(scratch.glob("dist/*.whl"))


@pytest.fixture(scope="module")
def git_url(scratch):
    """A repository of the working tree as it is, uncommitted changes included."""
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@localhost", "-c", "commit.gpgsign=false"]
    run(*git, "init", "--bare", "copy.git", cwd=scratch)
    git += ["--git-dir", scratch / "copy.git", "--work-tree", REPOSITORY]
    run(*git, "add", "--all", cwd=REPOSITORY)
    run(*git, "commit", "--no-verify", "--message", "All", cwd=REPOSITORY)
    return f"git+{(scratch / 'copy.git').as_uri()}"


@pytest.fixture(scope="module")
def prebuilt(scratch):
    """Wheels of what the checkout has compiled, for pip to find in place of the source."""
    (folder := scratch / "prebuilt").mkdir()
    for found in map(metadata.distribution, (building.PACKAGE, "diskcache")):
        name = f"{found.name.replace('-', '_')}-{found.version}-py3-none-any.whl"
        with zipfile.ZipFile(folder / name, "w") as archive:
            for file in (file for file in found.files if file.suffix != ".pyc"):
                archive.write(file.locate(), file)
    return folder


@pytest.fixture(scope="module", params=["wheel", "git_url"])
def installed(request, scratch, uv):
    installation = Installation(scratch / request.param)
    venv.create(installation.folder, symlinks=True)
    source = request.getfixturevalue(request.param)
    uv("pip", "install", "--no-deps", "--no-compile-bytecode", "--python", installation.folder, source)
    installation.borrow_dependencies()
    return installation


def test_it_asks_and_edits_once_approved(installed, model, root, write):
    path = write("f.py", "x = 1\n")
    model.script(read("f.py"), edit("f.py", "1", "2"), say("Changed."))
    shown = run(installed.command, "--repl", "--base-url", model.url, cwd=root, stdin="Make it 2\ny\n")
    assert "+x = 2" in shown
    assert "Changed." in shown
    assert path.read_text() == "x = 2\n"
    assert installed.has_run("agent_ls/tools/edit_file.py")


def test_a_hosted_model_needs_no_llama_cpp(installed, model, root):
    model.script(say("Hello."))
    assert run(installed.command, "--base-url", model.url, "--prompt", "hi", cwd=root) == "Hello.\n"
    assert not (installed.packages / "llama_cpp").exists()


def test_a_local_model_gets_llama_cpp_and_runs(installed, prebuilt, root, tmp_path, monkeypatch):
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", str(prebuilt))
    model = write_tiny_model(tmp_path / "tiny", follows={None: "Hello.", "Hello.": "<|im_end|>"})
    printed = run(installed.command, "--model", model, "--json", "--prompt", "hi", cwd=root)
    events = [json.loads(line) for line in printed.splitlines()]
    assert [event["text"] for event in events if event["type"] == "text_delta"] == ["Hello."]
    assert any(event.get("activity", "").startswith("Building llama.cpp") for event in events)
    assert installed.has_run("agent_ls/models/local/engine.py")
    assert installed.has_run("llama_cpp/llama_cpp.py")


def test_every_file_is_installed_and_no_test_library(installed, root):
    assert {name for name in PACKAGE_FILES if not (installed.packages / name).is_file()} == set()
    run(installed.folder / "bin/python", "-c", "import pytest", cwd=root, statuses=(1,))


def test_every_import_is_a_declared_dependency(wheel):
    """Read from the source, because many imports are lazy, and an undeclared one may come with a declared one."""
    imported = {f"tree_sitter_{language.grammar}" for language in LANGUAGES}
    with zipfile.ZipFile(wheel) as archive:
        sources = [archive.read(name) for name in archive.namelist() if name.endswith(".py")]
    for node in (node for source in sources for node in ast.walk(ast.parse(source))):
        if isinstance(node, ast.Import):
            imported |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom) and not node.level:
            imported.add(node.module)
    foreign = {name.partition(".")[0] for name in imported} - sys.stdlib_module_names - {"agent_ls"}
    (built,) = metadata.distributions(path=[str(wheel)])
    declared = {canonicalize_name(Requirement(line).name) for line in built.requires} | {building.PACKAGE}
    providers = metadata.packages_distributions()
    foreign = {COMES_WITH.get(name, name) for name in foreign}
    assert {name for name in foreign if declared.isdisjoint(map(canonicalize_name, providers.get(name, ())))} == set()


def test_the_sdist_holds_the_source_and_the_manual_only(sdist):
    with tarfile.open(sdist) as archive:
        names = {name.partition("/")[2] for name in archive.getnames()}
    rest = {name for name in names - PACKAGE_FILES if not name.startswith("docs/")}
    assert rest == {".gitignore", "LICENSE", "PKG-INFO", "README.md", "pyproject.toml"}


def test_the_licence_goes_with_the_wheel_and_the_extension(wheel):
    (built,) = metadata.distributions(path=[str(wheel)])
    copies = [built.read_text("licenses/LICENSE"), (REPOSITORY / "editors/vscode/LICENSE").read_text()]
    assert copies == [(REPOSITORY / "LICENSE").read_text()] * 2
