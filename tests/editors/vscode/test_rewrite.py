"""Rewriting in place, and reviewing a whole turn, in real VS Code. Auto-save is on, and must apply nothing."""

import re
import threading

import pytest
from playwright.sync_api import expect

from tests.support.model_server import DONE, Reply, call, delta, edit, read, say, stall
from tests.support.vscode_server import eventually
from tests.support.vscode_window import Window, expect_keyboard_in

pytest_plugins = ["tests.support.vscode_fixtures"]

SOURCE = "def f(a):\n    b = a\n    return b\n"
RESULT = "def f(a):\n    b = -a\n    return b\n"
NEGATED = "```python\nb = -a\n```"


@pytest.fixture(scope="module")
def shared_window(chromium, code_server, shared_model, tmp_path_factory):
    settings = {"agentLs.baseUrl": shared_model.url, "agentLs.model": "scripted", "agentLs.mode": "edits"}
    code_server.configure(settings | {"files.autoSave": "afterDelay", "files.autoSaveDelay": 1})
    window = Window(chromium, code_server, tmp_path_factory.mktemp("project").resolve())
    yield window
    window.close()


@pytest.fixture
def model(cleared_model):
    return cleared_model


def select_the_second_line(window, name):
    path = window.open(name, SOURCE)
    for key in ("Control+Home", "ArrowDown", "Home", "Shift+End"):
        window.keyboard.press(key)
    return path


def instruct(window, name, text, key="Control+Alt+R"):
    if key:
        window.keyboard.press(key)
    expect_keyboard_in(window.editor(name).locator(".comment-form"))
    window.keyboard.insert_text(text)
    window.keyboard.press("Enter")


def new_text(window, name):
    return window.editor(name).locator(".comment-body")


def test_a_selection_is_rewritten_refined_accepted_and_undone(window, model):
    path = select_the_second_line(window, "one.py")
    model.script(say("```\nb = 0 - a\n```"), say(NEGATED))
    instruct(window, path.name, "negate it")
    expect(new_text(window, path.name)).to_contain_text("b = 0 - a")
    instruct(window, path.name, "no zero")
    expect(new_text(window, path.name)).to_contain_text("b = -a")
    assert path.read_text() == SOURCE
    expect(window.page.locator(".tabs-container .tab")).to_have_count(1)
    expect(window.page.locator(".comments-panel")).to_have_count(0)
    window.keyboard.press("Control+Alt+Y")
    eventually(path.read_text, RESULT)
    expect(window.page.locator(".review-widget")).to_have_count(0)
    window.keyboard.press("Control+Z")
    window.expect_text(path.name, SOURCE)


def test_escape_cancels_at_each_stage(window, model):
    path = select_the_second_line(window, "two.py")
    widget = window.page.locator(".review-widget")
    model.script(stall("b"), say(NEGATED))
    window.keyboard.press("Control+Alt+R")
    expect_keyboard_in(widget)
    window.keyboard.press("Escape")
    expect(widget).to_have_count(0)
    expect_keyboard_in(window.editor(path.name))
    instruct(window, path.name, "negate it")
    eventually(lambda: len(model.requests), 1)
    expect(window.editor(path.name).locator("[class*=TextEditorDecorationType]").first).to_be_attached()
    window.keyboard.press("Escape")
    expect(window.transcript).to_contain_text("Stopped.")
    window.keyboard.press("Shift+Home")
    window.keyboard.press("Control+.")
    expect(window.page.locator(".action-widget").first).to_contain_text("agent-ls: Rewrite…")
    window.keyboard.press("Escape")
    instruct(window, path.name, "negate it")
    expect(new_text(window, path.name)).to_contain_text("b = -a")
    window.keyboard.press("Escape")
    window.expect_reply("I left two.py as it was.")
    expect(widget).to_have_count(0)
    assert path.read_text() == SOURCE


def test_typing_elsewhere_is_safe_and_typing_inside_is_kept(window, model):
    path, go_on = select_the_second_line(window, "three.py"), threading.Event()
    model.script(Reply([go_on, delta(content=NEGATED), delta("stop"), DONE]), say("```\nreturn 0\n```"))
    instruct(window, path.name, "negate it")
    eventually(lambda: len(model.requests), 1)
    window.keyboard.press("Control+Home")
    window.keyboard.insert_text("# mine\n")
    go_on.set()
    expect(new_text(window, path.name)).to_contain_text("b = -a")
    window.keyboard.press("Control+Alt+Y")
    eventually(path.read_text, f"# mine\n{RESULT}")
    window.wait_for_the_turn()
    for key in ("Control+End", "ArrowUp", "Shift+End"):
        window.keyboard.press(key)
    instruct(window, path.name, "return zero")
    expect(new_text(window, path.name)).to_contain_text("return 0")
    window.keyboard.press("End")
    window.keyboard.insert_text(" + 1")
    window.keyboard.press("Control+Alt+Y")
    expect(window.page.locator(".notifications-toasts")).to_contain_text("changed meanwhile")
    eventually(path.read_text, f"# mine\n{RESULT[:-1]} + 1\n")


def test_a_turn_is_reviewed_in_the_multi_file_diff(window, model):
    first, second = window.root / "first.py", window.root / "second.py"
    first.write_text(SOURCE)
    created = call("write_file", path=second.name, content="B = 1\n")
    model.script(read(first.name), edit(first.name, "= a", "= -a"), created, say("Finished."))
    window.send("go")
    window.expect_reply("Finished.")
    expect(window.transcript).to_contain_text(re.compile(r"Changed 2 files:\s+first.py \+1 -1\s+second.py \(new\) \+1"))
    window.keyboard.press("Control+Alt+D")
    entries = window.page.locator(".multiDiffEntry:visible")
    expect(entries).to_have_count(2)
    expect(entries.first).to_contain_text("b = a")
    entries.first.locator(".editor.modified .view-line").first.click()
    window.keyboard.press("Control+Alt+N")
    eventually(first.read_text, SOURCE)
    expect(window.button("Keep first.py")).to_have_count(0)
    expect(window.tab("Changes of the last turn")).to_contain_text("1 file")
    window.button("Keep second.py").click()
    expect(window.panel.locator(".changes")).to_have_count(0)
    expect(window.tab("Changes of the last turn")).to_have_count(0)
    assert second.exists()
