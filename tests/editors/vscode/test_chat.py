"""References, reloads, the keyboard and a narrow panel, in real VS Code. These tests share one window."""

import pytest
from playwright.sync_api import expect

from tests.support.model_server import edit, read, say, stall
from tests.support.vscode_server import eventually
from tests.support.vscode_window import Window, expect_keyboard_in, propose

pytest_plugins = ["tests.support.vscode_fixtures"]


@pytest.fixture(scope="module")
def shared_window(chromium, code_server, shared_model, tmp_path_factory):
    code_server.configure({"agentLs.baseUrl": shared_model.url, "agentLs.model": "scripted"})
    window = Window(chromium, code_server, tmp_path_factory.mktemp("project").resolve())
    yield window
    window.close()


@pytest.fixture
def model(cleared_model):
    return cleared_model


def test_a_reference_opens_at_its_line(window, model):
    (window.root / "src").mkdir()
    (window.root / "src/cart.py").write_text("a = 1\nb = 2\nc = 3\n")
    model.script(say("See src/cart.py:2, `cart.py`, [the total](src/cart.py#L3), nosuch.py and `self.total`."))
    window.send("Where?")
    links = window.transcript.locator(".reply").get_by_role("link")
    expect(links).to_have_text(["src/cart.py:2", "cart.py", "the total"])
    for link, line in ((links.first, 2), (links.last, 3)):
        link.click()
        expect(window.page.locator(".statusbar")).to_contain_text(f"Ln {line}, Col 1")


def test_a_review_needs_only_the_keyboard(window, model):
    for name in ("k1.py", "k2.py"):
        (window.root / name).write_text("if a:\n    b()\nc()\n")
    changes = [edit("k1.py", "c()", "    c()"), edit("k2.py", "c()", "d()")]
    model.script(read("k1.py"), read("k2.py"), *changes, say("Finished."))
    window.send("Change them.")
    expect(window.tab("k1.py (proposed)")).to_be_visible()
    expect(window.diff.locator(".view-overlays [class*=TextEditorDecorationType]")).to_have_count(2)
    window.keyboard.press("Control+Alt+D")
    expect_keyboard_in(window.diff)
    window.keyboard.press("Control+Alt+Y")
    expect_keyboard_in(window.page.locator('.monaco-editor[data-uri*="k2.py"]'))
    window.panel.get_by_label("Note for the agent").fill("Not this one.")
    window.keyboard.press("Control+Alt+D")
    expect_keyboard_in(window.diff)
    window.keyboard.press("Control+Alt+N")
    window.expect_reply("Finished.")
    assert "Not this one." in model.results[-1]


def test_a_long_change_keeps_its_question_and_buttons_in_view(window, model):
    (window.root / "long.txt").write_text("old\n1\n2\n3\n".join(f"line {n}\n" for n in range(31)))
    propose(window, model, "long.txt", edit("long.txt", "old", "new", replace_all=True))
    expect(window.approval.locator("header")).to_be_in_viewport(ratio=1)
    expect(window.approval).not_to_contain_text("filesystem_write")
    window.approval.get_by_role("checkbox").first.uncheck()
    expect(window.button("Allow 29 of 30")).to_be_in_viewport(ratio=1)
    window.button("Allow 29 of 30").click()
    expect(window.transcript).to_contain_text("You accepted 29 of 30 hunks.")
    window.expect_reply("Finished.")


def test_a_narrow_panel_needs_no_sideways_scrolling_and_escape_stops_from_anywhere(window, model):
    table = (
        "| Name | Kind | Default | Meaning |\n|-|-|-|-|\n| maximum_retry_count | integer | three | How often it tries |"
    )
    model.script(stall(f"{table}\n\nMore"))
    window.send("/help")
    window.send("Settings?")
    window.transcript.get_by_text("More", exact=True).click()
    assert window.composer.bounding_box()["width"] < 300
    for part in (".columns", ".table"):
        assert window.transcript.locator(part).evaluate("part => part.scrollWidth <= part.clientWidth")
    window.keyboard.press("Escape")
    expect(window.transcript).to_contain_text("Stopped.")


def test_a_block_that_leaves_a_job_behind_runs_once_and_ends(window, model):
    model.script(say("```sh\necho ran >> runs.txt\nsleep 100 &\n```"))
    window.send("How?")
    window.button("Run in terminal").dblclick()
    expect(window.button("Attach output")).to_be_visible()
    assert (window.root / "runs.txt").read_text() == "ran\n"
    window.button("Discard the output").click()


def test_going_through_the_history_keeps_the_draft(window, model):
    window.composer.fill("my draft")
    for key in ("Home", "ArrowUp", "ArrowUp", "x", "ArrowDown", "ArrowDown"):
        window.composer.press(key)
    expect(window.composer).to_have_value("my draft")


def test_a_reload_loses_nothing(window, model):
    window.send("/model larger")
    expect(window.button("larger")).to_be_visible()
    for folder in ("a", "b"):
        (window.root / folder).mkdir()
        window.open(f"{folder}/util.py", "old\n")
        window.command("agent-ls: Add File to Chat")
        expect(window.composer).to_be_focused()
    hidden = window.open("hidden.txt", "old\n")
    window.open("front.txt", "front\n")
    window.button("front.txt").click()
    window.composer.fill("Change it.")
    expect(window.button("front.txt")).to_have_attribute("aria-pressed", "false")
    window.command("Developer: Reload Window")
    window.page.wait_for_event("load")
    expect(window.panel.locator(".composer .chip")).to_have_text(["a/util.py", "b/util.py"])
    expect(window.button("front.txt")).to_have_attribute("aria-pressed", "false")
    expect(window.button("larger")).to_be_visible()

    model.script(read(hidden.name), edit(hidden.name, "old", "new"), say("Finished."))
    window.composer.press("Enter")
    window.button("Allow once").click()
    window.expect_reply("Finished.")
    assert model.requests[-1]["model"] == "larger"
    eventually(hidden.read_text, "new\n")
    window.focus_by_tab(hidden.name)
    window.keyboard.press("Control+Z")
    window.expect_text(hidden.name, "old\n")
