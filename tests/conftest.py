import os
import subprocess
import sys

import pytest
from hypothesis import settings

from agent_ls.providers import KEY_VARIABLES
from tests.support.decoder import ScriptedDecoder
from tests.support.editor import Editor
from tests.support.model_server import ModelServer, calls, say
from tests.support.requirements import absent
from tests.support.terminal import Terminal
from tests.support.user import ServiceUser

pytest_plugins = ["tests.support.commands"]

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

_NEED_THE_MACHINE = {"real_model", "code_server", "nvim", "repl"}


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if _NEED_THE_MACHINE.intersection(item.fixturenames):
            item.add_marker("alone")
            item.add_marker("slow")


@pytest.fixture(autouse=True)
def home(tmp_path, tmp_path_factory, monkeypatch, request):
    if not request.node.get_closest_marker("slow"):  # Your own instructions and skills must stay out of the tests.
        monkeypatch.setenv("HOME", str(tmp_path_factory.mktemp("user")))
    for name in list(os.environ):
        if name.startswith("AGENT_LS_") and not name.startswith("AGENT_LS_TEST_"):
            monkeypatch.delenv(name)
    for name in (*KEY_VARIABLES, "CLICOLOR_FORCE"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("AGENT_LS_RETRIES", "0")
    monkeypatch.setenv("AGENT_LS_HOME", str(tmp_path / "home"))
    return tmp_path / "home"


@pytest.fixture
def root(tmp_path):
    (tmp_path / "project").mkdir()
    return (tmp_path / "project").resolve()


@pytest.fixture
def write(root):
    def write(name, content=""):
        path = root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


@pytest.fixture
def model():
    server = ModelServer()
    yield server
    server.stop()
    assert server.problems == []


@pytest.fixture
async def start(root, model):
    """Starts the service in this process, on the scripted model unless another is named."""
    users = []

    def start(folders=None, **flags):
        users.append(ServiceUser(folders or [root], **{"base_url": model.url} | flags))
        return users[-1]

    yield start
    for user in users:
        await user.close()


@pytest.fixture
def run(start, model):
    """Runs one call in auto mode, and gives what the model is told of it. Calls share a conversation."""

    async def run(name, **arguments):
        run.user = run.user or start(auto=True, allow_shell=True)
        model.script(calls((name, arguments)), say("ok"))
        run.turn = await run.user.says("go")
        return model.results[-1]

    run.user = None
    return run


@pytest.fixture
async def launch(root, model):
    """Starts the real language server, with an editor attached."""
    editors = []

    async def launch(*flags, folders=None, encoding="utf-16", **options):
        editors.append(Editor(encoding))
        source = () if "--model" in flags or "--provider" in flags else ("--base-url", model.url)
        await editors[-1].start(folders or [root], [*source, *flags], **options)
        return editors[-1]

    yield launch
    for editor in editors:
        await editor.close()


@pytest.fixture
def cli(root):
    def cli(*flags, stdin=""):
        data = stdin if isinstance(stdin, bytes) else stdin.encode()
        done = subprocess.run([sys.executable, "-m", "agent_ls", *flags], input=data, capture_output=True, cwd=root)
        done.stdout, done.stderr = done.stdout.decode(), done.stderr.decode()
        assert "Traceback" not in done.stdout + done.stderr
        return done

    return cli


@pytest.fixture
def repl(root, model):
    """Starts the REPL on a pseudo-terminal, and waits for its banner."""
    terminals = []

    def repl(*flags, **options):
        terminals.append(Terminal(["--base-url", model.url, *flags], root, **options))
        return terminals[-1].sees("/exit leaves")

    yield repl
    for terminal in terminals:
        terminal.close()


@pytest.fixture(scope="session")
def real_model():
    return os.environ.get("AGENT_LS_TEST_MODEL") or absent("AGENT_LS_TEST_MODEL does not name a GGUF model")


@pytest.fixture
def guided(start):
    def guided(kinds, *samples, parameters=10**9, style="auto", **flags):
        user = start(**flags)
        runtime = user.service._runtime
        runtime.settings = runtime.settings.model_copy(update={"style": style})  # A server would refuse guided.
        user.decoder = runtime.models.current = ScriptedDecoder(kinds, samples, parameters)
        return user

    return guided
