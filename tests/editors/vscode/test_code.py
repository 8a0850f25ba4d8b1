"""Real language servers, reached through real VS Code: its own for TypeScript, and two from an extension."""

import json
import os
import shutil
import subprocess

import pytest
from playwright.sync_api import expect

from tests.support.model_server import calls, edit, say
from tests.support.projects import SERVERS, command_of, places_in
from tests.support.requirements import REPOSITORY
from tests.support.vscode_server import EXTENSION, CodeServer, eventually, packaged_extension
from tests.support.vscode_window import Window

pytest_plugins = ["tests.support.vscode_fixtures"]


def package_the_servers(folder):
    packaged_extension()  # That installs the tools.
    shutil.copytree(REPOSITORY / "tests/support/vscode_servers", folder)
    commands = {"python": command_of("basedpyright"), "c": [*command_of("clangd"), "--background-index=false"]}
    (folder / "servers.json").write_text(json.dumps(commands))
    manifest = {"name": "servers", "publisher": "tests", "version": "1.0.0", "engines": {"vscode": "^1.91.0"}}
    manifest |= {"main": "bundle.js", "activationEvents": [f"onLanguage:{language}" for language in commands]}
    (folder / "package.json").write_text(json.dumps(manifest))
    tools = EXTENSION / "node_modules"
    for command in (
        "esbuild extension.js --bundle --platform=node --external:vscode --outfile=bundle.js",
        "vsce package --no-dependencies --allow-missing-repository --skip-license -o servers.vsix",
    ):
        name, *arguments = command.split()
        subprocess.run(
            [tools / ".bin" / name, *arguments], cwd=folder, env=os.environ | {"NODE_PATH": tools}, check=True
        )
    return folder / "servers.vsix"


@pytest.fixture(scope="module")
def code_server(tmp_path_factory):
    """One of its own, so that the servers do not slow the other tests down."""
    servers = package_the_servers(tmp_path_factory.mktemp("servers") / "extension")
    with CodeServer(tmp_path_factory.mktemp("vscode")).running(servers) as server:
        yield server


@pytest.fixture
def window(chromium, code_server, model, root, server, tmp_path):
    SERVERS[server][0].write(root)
    code_server.configure({"agentLs.baseUrl": model.url, "agentLs.model": "scripted"})
    window = Window(chromium, code_server, root)
    yield window
    window.page.screenshot(path=tmp_path / "end.png")
    window.close()


@pytest.mark.parametrize("server", ["basedpyright", "typescript-language-server", "clangd"])
def test_the_editor_s_server_finds_renames_and_checks(server, window, model, root):
    project = SERVERS[server][0]

    def ask(*replies, allow=False):
        done = f"Done {len(model.requests)}."
        model.script(*replies, say(done))
        window.send("Go.")
        if allow:
            window.button("Allow once").click()
        window.expect_reply(done)
        return model.results[-1] if replies else model.requests[-1]["messages"][-1]["content"]

    def undo(expected):
        window.send("/undo")
        eventually(lambda: project.on_disk(root), expected)
        window.wait_for_the_turn()

    window.open("notes.txt", "")
    window.open_chat()
    symbol = {"symbol": "total", "path": project.home}
    references = ask(calls(("find_references", symbol)))
    assert places_in(references) == project.places
    assert references.endswith("[Answered by the editor.]")
    assert ask(calls(("diagnostics", {"path": project.caller}))).endswith("[Checked by the editor: 1 file.]")
    expect(window.page.locator(".tabs-container .tab")).to_have_text(["notes.txt"])

    renamed = ask(calls(("rename_symbol", symbol | {"new_name": "sum_up"})), allow=True)
    assert "came from the editor." in renamed
    assert "new errors" not in renamed
    assert project.on_disk(root) == project.texts("sum_up")
    undo(project.texts())

    edited = ask(edit(project.caller, "* 2", "* missing"), allow=True)
    assert f"The editor reports new errors:\n{project.caller}:" in edited
    window.open(project.caller)
    expect(window.page.locator(".squiggly-error").first).to_be_attached()
    assert "missing" in ask().partition(f"Problems reported in {project.caller}:")[2]
