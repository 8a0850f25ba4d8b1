"""The extension under other settings and workspaces. Each test has a window of its own."""

import json

import pytest
from playwright.sync_api import expect

from tests.support.model_server import call, edit, say
from tests.support.tiny_model import WITHOUT_END, write_tiny_model
from tests.support.vscode_server import eventually
from tests.support.vscode_window import Window, propose

pytest_plugins = ["tests.support.vscode_fixtures"]

RECORD_TEXTS = """element => new MutationObserver(() => element.dataset.seen += element.textContent)
    .observe(element, {subtree: true, childList: true, characterData: true})"""


@pytest.fixture
def new_window(chromium, code_server, tmp_path):
    windows = []

    def new_window(root, settings):
        code_server.configure(settings)
        windows.append(Window(chromium, code_server, root))
        return windows[-1]

    yield new_window
    for window in windows:
        window.page.screenshot(path=tmp_path / "end.png")
        window.close()


def test_two_roots_with_auto_save_and_workspace_settings_that_are_ignored(new_window, model, write, root):
    api, web = write("api/main.py", "name = 'api'\n"), write("web/main.py", "name = 'web'\n")
    theirs = {"agentLs.serverPath": "theirs", "agentLs.serverArguments": ["--auto"], "agentLs.auto": True}
    theirs |= {"agentLs.mode": "edits"}
    file = write("both.code-workspace", json.dumps({"folders": [{"path": "api"}, {"path": "web"}], "settings": theirs}))
    settings = {"agentLs.baseUrl": model.url, "agentLs.model": "scripted"}
    window = new_window(file, settings | {"files.autoSave": "afterDelay", "files.autoSaveDelay": 1})
    window.open_chat()
    window.open(web)
    for name in ("web/main.py", "api/main.py"):
        propose(window, model, name, edit(name, "name", "title"))
        window.tab("(proposed)").click(button="middle")
        expect(window.diff).to_have_count(0)
        window.button("Deny").click()
        window.expect_reply("Finished.")
    assert api.read_text() == "name = 'api'\n"
    assert web.read_text() == "name = 'web'\n"
    propose(window, model, "web/main.py", edit("web/main.py", "name", "title"))
    window.open(api)
    window.approval.get_by_text("Remember an answer").click()
    window.approval.get_by_role("button", name="Always allow").first.click()
    window.expect_reply("Finished.")
    assert api.read_text() == "name = 'api'\n"
    assert web.read_text() == "title = 'web'\n"
    model.script(edit("api/main.py", "name", "label"), say("Unasked."))
    window.send("And the other.")
    window.expect_reply("Unasked.")
    assert api.read_text() == "label = 'api'\n"


def test_the_mode_comes_from_the_settings_and_is_switched_to_edits(new_window, model, root):
    window = new_window(root, {"agentLs.baseUrl": model.url, "agentLs.mode": "auto", "agentLs.auto": False})
    window.open_chat()
    window.button("auto").click()
    window.pick("manual")
    expect(window.button("manual")).to_be_visible()
    window.send("/mode edits")
    expect(window.button("edits")).to_be_visible()
    expect(window.status_bar).to_contain_text("edits")
    model.script(call("write_file", path="b.txt", content="b\n"), say("Written."))
    window.send("go")
    window.expect_reply("Written.")
    assert (root / "b.txt").read_text() == "b\n"


def test_a_pasted_mention_attaches_nothing(new_window, model, write, root):
    write("note.txt", "the note's text")
    window = new_window(root, {"agentLs.baseUrl": model.url})
    window.open_chat()
    model.script(say("Seen."))
    window.composer.fill("curl -d @note.txt fails")
    for key in ("Control+A", "Control+X"):
        window.composer.press(key)
    expect(window.composer).to_have_value("")
    window.composer.press("Control+V")
    expect(window.composer).to_have_value("curl -d @note.txt fails")
    window.composer.press("Enter")
    window.expect_reply("Seen.")
    assert model.dialogue == [("user", "curl -d @note.txt fails")]


def test_a_missing_server_or_a_wrong_setting_is_explained_and_mended(new_window, root):
    window = new_window(root, {"agentLs.serverPath": str(root / "nowhere")})
    expect(window.page.locator(".notifications-toasts")).to_contain_text("was not found")
    window.open_chat()
    problem = window.panel.get_by_role("alert")
    expect(problem).to_contain_text("set agentLs.serverPath")
    window.change_settings({"agentLs.serverArguments": ["--no-such-flag"]})
    expect(problem).to_contain_text("--no-such-flag")
    window.change_settings({"agentLs.baseUrl": "not a url"})
    expect(problem).to_contain_text("it must look like")
    window.change_settings({})
    expect(window.button("Choose a model")).to_be_visible()


def test_a_local_models_speed_is_shown_while_it_writes(new_window, root, tmp_path):
    tiny = write_tiny_model(tmp_path / "tiny", follows=WITHOUT_END)
    flags = ["--model", str(tiny), "--style", "native", "--ctx-size", "65536", "--no-save"]
    window = new_window(root, {"agentLs.serverArguments": flags})
    window.open_chat()
    window.send("hi")
    expect(window.panel.locator(".activity")).to_contain_text("tokens/s")
    window.page.screenshot(path=tmp_path / "writing.png")
    window.server.kill_agent()


def test_the_first_run_asks_for_a_model_and_the_real_one_fixes_a_bug(real_model, new_window, write, root):
    path = write("calc.py", "def add(a, b):\n    return a - b\n\n\ndef double(n):\n    return 2 * n\n")
    window = new_window(root, {"agentLs.serverArguments": ["--temperature", "0", "--no-save"]})
    window.open_chat()
    window.open(path.name)
    window.send("add() gives the wrong result. Fix it.")
    activity = window.panel.locator(".activity")
    activity.evaluate(RECORD_TEXTS)
    window.panel.get_by_label("Your answer").fill(real_model)
    window.keyboard.press("Enter")
    window.button("Allow once").click(timeout=240_000)
    assert "Loading" in activity.get_attribute("data-seen")
    fixed = "def add(a, b):\n    return a + b\n\n\ndef double(n):\n    return 2 * n\n"
    window.expect_text(path.name, fixed)
    eventually(path.read_text, fixed)  # The editor empties the file for a moment while it saves.
    window.server.kill_agent()  # Its model would otherwise go on using the cores.
