"""A pytest plugin: the fixtures that the VS Code tests share."""

import pytest
from playwright.sync_api import sync_playwright

from tests.support.model_server import ModelServer
from tests.support.requirements import program
from tests.support.vscode_server import CodeServer

_BROWSER_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


@pytest.fixture(scope="session")
def code_server(tmp_path_factory):
    with CodeServer(tmp_path_factory.mktemp("vscode")).running() as server:
        yield server


@pytest.fixture(scope="module")
def chromium():
    """Only for a module, because Playwright's event loop must end before any asyncio test starts."""
    executable = program("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=executable, args=_BROWSER_FLAGS)


@pytest.fixture(scope="module")
def shared_model():
    server = ModelServer()
    server.pages["/v1/models"]["data"].append({"id": "larger"})
    yield server
    server.stop()


@pytest.fixture
def cleared_model(shared_model):
    """A module whose tests share a window makes this its `model`."""
    shared_model.replies.clear()
    shared_model.requests.clear()
    shared_model.problems.clear()
    yield shared_model
    assert shared_model.problems == []


@pytest.fixture
def window(shared_window, model, tmp_path):
    shared_window.start_afresh()
    yield shared_window
    shared_window.page.screenshot(path=tmp_path / "end.png")
