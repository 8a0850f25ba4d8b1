"""With no setting for it, the extension finds the server, or installs the one that it carries."""

import os
import shutil

import pytest
from playwright.sync_api import expect

from tests.support.model_server import say
from tests.support.vscode_server import CodeServer, eventually
from tests.support.vscode_window import Window

pytest_plugins = ["tests.support.vscode_fixtures"]
pytestmark = [pytest.mark.slow, pytest.mark.alone, pytest.mark.timeout(600)]


def test_it_is_installed_on_request_and_one_from_pipx_is_preferred(chromium, model, root, tmp_path, monkeypatch):
    folders = [each for each in os.environ["PATH"].split(os.pathsep) if not shutil.which("agent-ls", path=each)]
    monkeypatch.setenv("PATH", os.pathsep.join(folders))
    monkeypatch.setenv("PIPX_BIN_DIR", str(pipx := tmp_path / "pipx"))
    (tmp_path / "vscode").mkdir()
    with CodeServer(tmp_path / "vscode").running(PYTHONPATH="") as server:
        server.configure({"agentLs.serverPath": "agent-ls", "agentLs.baseUrl": model.url})
        window = Window(chromium, server, root)
        window.open_chat()
        window.button("Install").click()
        expect(window.page.locator(".notifications-toasts")).to_contain_text("Installing agent-ls")
        expect(window.button("manual")).to_be_visible(timeout=500_000)
        model.script(say("Installed."))
        window.send("Hello")
        window.expect_reply("Installed.")

        pipx.mkdir()
        (pipx / "agent-ls").symlink_to(server.agent_program)
        window.command("agent-ls: Restart the Server")
        eventually((server.folder / "agent.pid").exists)
        window.close()
