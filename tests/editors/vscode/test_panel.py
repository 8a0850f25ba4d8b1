"""The packaged extension in real VS Code, on the real server. These tests share one window."""

import json
import re
import threading

import pytest
from playwright.sync_api import expect

from tests.support.model_server import DONE, Reply, call, delta, edit, read, say, stall
from tests.support.planning import create, plan, start_execution, summary
from tests.support.vscode_server import eventually
from tests.support.vscode_window import DIRTY, Window, expect_keyboard_in, propose

pytest_plugins = ["tests.support.vscode_fixtures"]

LINES = "".join(f"{word}\n" for word in "one two three four five six seven eight nine ten".split())
TWO_EDITS = [{"old_string": "one", "new_string": "ONE"}, {"old_string": "ten", "new_string": "TEN"}]


@pytest.fixture
def model(cleared_model):
    return cleared_model


@pytest.fixture(scope="module")
def shared_window(chromium, code_server, shared_model, tmp_path_factory):
    settings = {"agentLs.baseUrl": shared_model.url, "agentLs.model": "scripted", "agentLs.allowShell": True}
    code_server.configure(settings | {"[markdown]": {"files.trimTrailingWhitespace": True}})
    root = tmp_path_factory.mktemp("project").resolve()
    window = Window(chromium, code_server, root, permissions=["clipboard-read", "clipboard-write"])
    yield window
    window.close()


def allow(window):
    window.button("Allow once").click()
    window.expect_reply("Finished.")


def question(model):
    return model.dialogue[-1][1]


def test_an_answer_streams_as_markdown_with_its_reasoning_folded(window, model):
    go_on = threading.Event()
    first = [delta(reasoning_content="Pondering."), delta(content="A **bold** start")]
    model.script(Reply([*first, go_on, delta(content="\n\n```python\ndef f(): ...\n```"), delta("stop"), DONE]))
    window.send("Hello")
    expect(window.transcript.locator("strong")).to_have_text("bold")
    expect(window.status_bar).to_contain_text("working")
    window.send("/status")
    expect(window.transcript.locator(".notice").last).to_contain_text("manual")
    go_on.set()
    window.expect_reply("def f()")
    expect(window.transcript.locator(".reply")).to_have_count(1)
    expect(window.transcript.locator(".hljs-keyword")).to_have_text("def")
    expect(window.transcript).not_to_contain_text("Pondering.")
    window.transcript.get_by_text("Reasoning").click()
    expect(window.transcript).to_contain_text("Pondering.")
    window.send("/undo")
    expect(window.transcript.locator(".taken-back .reply")).to_be_visible()


def test_model_text_stays_text(window, model):
    html = "<img src=x><script>document.body.remove()</script>"
    links = f"![pixel]({model.url}/p.png) [quit](command:workbench.action.quit)"
    model.script(say(f"{html}\n\n{links}\n\n```html\n{html}\n```\nThe end."))
    window.send("<b>mine</b>")
    window.expect_reply("The end.")
    expect(window.transcript.locator("p").first).to_have_text(html)
    expect(window.transcript.locator("img, script, b")).to_have_count(0)
    expect(window.transcript.locator("a")).to_have_text(["Image: pixel"])
    expect(window.transcript).to_contain_text("quit (command:workbench.action.quit)")


def test_an_unsaved_buffer_is_edited_and_one_undo_takes_it_back(window, model):
    path = window.open("unsaved.txt", LINES)
    window.keyboard.type("mine\n")
    propose(window, model, path.name, call("edit_file", path=path.name, edits=TWO_EDITS))
    allow(window)
    assert "mine" in model.results[0]
    window.expect_text(path.name, "mine\n" + LINES.replace("one", "ONE").replace("ten", "TEN"))
    expect(window.diff).to_have_count(0)
    assert path.read_text() == LINES
    window.focus_editor(path.name)
    window.keyboard.press("Control+Z")
    window.expect_text(path.name, "mine\n" + LINES)


def test_an_edit_leaves_the_cursor_and_the_folds(window, model):
    path = window.open("folds.txt", "head\n  inside\n  too\nmiddle\nlast\n")
    expect(window.editor(path.name).locator(".codicon-folding-expanded")).to_be_attached()
    window.keyboard.press("Control+Shift+BracketLeft")
    window.expect_text(path.name, "head\nmiddle\nlast\n")
    for key in ("ArrowDown", "ArrowRight"):
        window.keyboard.press(key)
    propose(window, model, path.name, edit(path.name, "last", "final"))
    allow(window)
    window.focus_by_tab(path.name)
    window.keyboard.type("_")
    window.expect_text(path.name, "head\nm_iddle\nfinal\n")


def test_one_of_two_hunks_is_accepted_in_the_chat(window, model):
    path = window.open("hunks.txt", LINES)
    propose(window, model, path.name, call("edit_file", path=path.name, edits=TWO_EDITS))
    window.approval.get_by_label("Line 10").click()
    expect(window.button("Allow 1 of 2")).to_be_visible()
    window.button("Allow 1 of 2").click()
    window.expect_reply("Finished.")
    assert path.read_text() == LINES.replace("one", "ONE")
    expect(window.tab(path.name)).not_to_have_class(DIRTY)


def test_hunks_are_chosen_by_key_in_the_diff_editor(window, model):
    path = window.open("keys.txt", LINES)
    propose(window, model, path.name, call("edit_file", path=path.name, edits=TWO_EDITS))
    window.diff.locator(".modified .view-line", has_text=re.compile("ONE")).click()
    expect_keyboard_in(window.diff)
    window.keyboard.press("Control+Alt+H")
    expect(window.approval.get_by_role("checkbox").first).not_to_be_checked()
    window.keyboard.press("Control+Alt+Y")
    window.expect_reply("Finished.")
    assert path.read_text() == LINES.replace("ten", "TEN")


def test_the_user_types_on_while_a_change_arrives_in_a_hidden_chat(window, model):
    path, go_on, change = window.open("typing.txt", LINES), threading.Event(), edit("typing.txt", "ten", "TEN")
    model.script(read(path.name), Reply([go_on, *change.frames]), say("Finished."))
    window.send("Change it.")
    expect(window.transcript.locator(".tool.done")).to_be_visible()
    window.focus_editor(path.name)
    window.keyboard.press("Control+B")
    expect(window.page.locator(".part.sidebar")).to_be_hidden()
    go_on.set()
    expect(window.diff).to_contain_text("TEN")
    expect(window.approval).to_be_visible()
    window.keyboard.type("yes\n")
    window.expect_text(path.name, "yes\n" + LINES)
    allow(window)
    window.expect_text(path.name, "yes\n" + LINES.replace("ten", "TEN"))
    assert path.read_text() == LINES


def test_a_code_action_starts_a_turn_and_reveals_the_chat(window, model):
    path = window.open("action.txt", LINES)
    window.keyboard.press("Control+B")
    expect(window.page.locator(".part.sidebar")).to_be_hidden()
    model.script(say("ONE"))
    window.keyboard.press("Control+Period")
    expect(window.page.locator(".action-widget").first).to_contain_text("agent-ls: Fix this problem")
    window.keyboard.press("Enter")
    expect(window.transcript).to_be_visible()
    expect(window.approval).to_contain_text("+ONE")
    window.keyboard.type("still here ")
    window.expect_text(path.name, f"still here {LINES}")


def test_a_denial_carries_its_note(window, model):
    path = window.open("denied.txt", LINES)
    propose(window, model, path.name, edit(path.name, "one", "ONE"))
    window.approval.get_by_label("Note for the agent").fill("Keep it lower case")
    window.keyboard.press("Enter")
    window.expect_reply("Finished.")
    assert "Keep it lower case" in model.results[-1]
    expect(window.transcript).to_contain_text("Denied: Keep it lower case")
    window.expect_text(path.name, LINES)


@pytest.mark.parametrize("in_front", [True, False])
def test_a_clean_buffer_is_saved_without_save_hooks(window, model, in_front):
    path = window.open(f"hooks-{in_front}.md", "break  \nold\n")
    if not in_front:
        window.tab(path.name).dblclick()
        window.open("front.txt", "front\n")
    propose(window, model, path.name, edit(path.name, "old", "new"))
    allow(window)
    assert path.read_text() == "break  \nnew\n"
    expect(window.editor(path.name if in_front else "front.txt")).to_be_visible()


def test_open_files_are_renamed_and_deleted_and_new_ones_created(window, model):
    old, new = window.open("before.txt", "text\n"), window.root / "after.txt"
    propose(window, model, old.name, call("rename", path=old.name, new_path=new.name))
    allow(window)
    window.expect_text(new.name, "text\n")
    assert not old.exists()
    assert new.read_text() == "text\n"
    propose(window, model, new.name, call("delete", path=new.name))
    window.button("Allow once").click()
    expect(window.tab(new.name)).to_have_count(0)
    eventually(new.exists, False)
    window.wait_for_the_turn()
    propose(window, model, new.name, call("write_file", path=new.name, content="again\n"))
    window.button("Allow once").click()
    eventually(lambda: new.exists() and new.read_text(), "again\n")


def test_the_model_hears_of_errors_that_its_edit_made(window, model):
    path = window.open("data.json", '{"a": 1, "a": 2}\n')
    expect(window.editor(path.name).locator(".squiggly-warning").first).to_be_attached()
    propose(window, model, path.name, edit(path.name, '"a": 2', '"b" 2'))
    allow(window)
    assert "data.json:1: Colon expected" in model.results[-1]
    expect(window.transcript.locator(".new-error")).to_contain_text("Colon expected")


def test_a_turn_is_stopped_and_its_question_goes(window, model):
    model.script(stall("First"), call("write_file", path="never.txt", content="x\n"), say("Third"))
    window.send("One")
    expect(window.transcript).to_contain_text("First")
    window.composer.press("Escape")
    expect(window.transcript).to_contain_text("Stopped")
    window.send("Two")
    expect(window.diff).to_be_visible()
    window.keyboard.type("yes please\n")
    expect(window.waiting).to_contain_text("The turn goes on when you have answered above.")
    window.keyboard.press("Escape")
    expect(window.composer).to_have_value("yes please")
    window.wait_for_the_turn()
    window.keyboard.press("Enter")
    window.expect_reply("Third")
    expect(window.approval).to_have_count(0)
    expect(window.diff).to_have_count(0)
    assert "yes please" in json.dumps(model.messages)
    assert not (window.root / "never.txt").exists()


def test_a_command_is_approved_by_keyboard_shows_live_output_and_is_stopped_alone(window, model):
    model.script(call("run_command", command="echo $((6 * 7)) | tee answer; sleep 600"), say("I go on."))
    window.send("Run it")
    expect(window.button("Allow once")).to_be_enabled()
    for _ in ("the lasting answers", "Deny", "Allow once"):
        window.keyboard.press("Shift+Tab")
    expect(window.button("Allow once")).to_be_focused()
    window.keyboard.press("Enter")
    expect(window.transcript.locator(".running pre")).to_have_text("42")
    window.button("Stop this tool").click()
    window.expect_reply("I go on.")
    expect(window.transcript.locator(".tool")).to_contain_text("Interrupted")


def test_a_rebuilt_panel_has_the_transcript_the_draft_and_the_question(window, model):
    path = window.open("rebuilt.txt", LINES)
    propose(window, model, path.name, call("edit_file", path=path.name, edits=TWO_EDITS))
    window.composer.fill("half a thought")
    window.approval.get_by_label("Line 10").click()
    window.transcript.evaluate("element => element.dataset.old = 'yes'")
    window.command("Developer: Reload Webviews")
    expect(window.transcript).not_to_have_attribute("data-old", "yes")
    expect(window.composer).to_have_value("half a thought")
    expect(window.transcript).to_contain_text("Change it.")
    window.button("Allow 1 of 2").click()
    window.expect_reply("Finished.")
    assert path.read_text() == LINES.replace("one", "ONE")


def test_a_killed_server_is_restarted_and_the_conversation_goes_on(window, model):
    model.script(call("write_file", path="lost.txt", content="x\n"), say("Back again."))
    window.send("Remember 8123")
    expect(window.approval).to_be_visible()
    window.server.kill_agent()
    expect(window.panel.get_by_role("alert")).to_contain_text("The server stopped (SIGKILL). Restart it")
    expect(window.approval).to_have_count(0)
    window.send("Which number?")
    expect(window.page.locator(".notifications-toasts")).to_contain_text("The server stopped")
    expect(window.composer).to_have_value("Which number?")
    window.button("Restart").click()
    window.composer.press("Enter")
    window.expect_reply("Back again.")
    assert "Remember 8123" in model.dialogue[0][1]


def test_a_block_runs_in_a_terminal_with_input_and_is_attached_on_request(window, model):
    script = "$ printf 'Name? '; read name\n$ echo \"hi ${name} in $PWD\" '${workspaceFolder}'\n$ exit 3"
    model.script(say(f"1. Try:\r\n\r\n   ~~~console\n{re.sub('(?m)^', '   ', script)}\n   ~~~"), say("A"), say("B"))
    window.send("How?")
    window.button("Run in terminal").click()
    terminal = window.page.locator(".terminal-wrapper.active .xterm")
    expect(terminal).to_contain_text("Name?")
    terminal.click()
    expect_keyboard_in(terminal)
    window.keyboard.type("Ada\n")
    expect(window.button("Attach output")).to_be_visible()
    window.send("Not yet")
    window.expect_reply("A")
    assert "Ada" not in question(model)
    window.button("Attach output").click()
    expect(window.panel.locator(".composer .chip")).to_be_visible()
    window.send("Now")
    window.expect_reply("B")
    assert f"hi Ada in {window.root} ${{workspaceFolder}}\n\n[Exit code 3]" in question(model)


def test_a_block_is_copied_and_inserted(window, model):
    path = window.open("insert.txt", "\nend\n")
    model.script(say("```python\nx = 1\n```"))
    window.send("Code?")
    window.expect_reply("x = 1")
    expect(window.button("Run in terminal")).to_have_count(0)
    window.button("Copy").click()
    eventually(lambda: window.page.evaluate("navigator.clipboard.readText()"), "x = 1")
    window.button("Insert at cursor").click()
    window.expect_text(path.name, "x = 1\nend\n")


def test_chips_and_the_cursor_go_with_the_prompt(window, model):
    window.open("chips.txt", LINES)
    for key in ("ArrowDown", "Shift+ArrowDown", "Control+Alt+K"):
        window.keyboard.press(key)
    expect(window.panel.locator(".composer .chip")).to_have_text(["chips.txt:2"])
    expect(window.composer).to_be_focused()
    window.command("agent-ls: Add File to Chat")
    window.button("Remove chips.txt").click()
    expect(window.panel.locator(".composer .chip")).to_have_count(1)
    model.script(say("Seen."))
    window.send("Look")
    window.expect_reply("Seen.")
    assert "Selected in chips.txt, lines 2-2:\n```\ntwo\n" in question(model)
    assert "My cursor is in chips.txt, line 3" in question(model)
    assert "seven" not in question(model)
    expect(window.panel.locator(".composer .chip")).to_have_count(0)


def test_the_composer_completes_recalls_and_leaves_input_methods_alone(window, model):
    (window.root / "mentioned.txt").write_text("the content\n")
    window.composer.fill("/comp")
    expect(window.panel.get_by_role("option")).to_contain_text(["/compact"])
    window.composer.press("Tab")
    expect(window.composer).to_have_value("/compact ")
    window.composer.fill("See @mentio")
    expect(window.panel.get_by_role("option")).to_have_text(["@mentioned.txt"])
    window.composer.press("Enter")
    window.composer.press("Shift+Enter")
    window.keyboard.insert_text("日本語")
    window.composer.dispatch_event("keydown", {"key": "Enter", "isComposing": True})
    expect(window.composer).to_have_value("See @mentioned.txt \n日本語")
    model.script(say("Read."))
    window.composer.press("Enter")
    window.expect_reply("Read.")
    assert "the content" in question(model)
    window.composer.press("ArrowUp")
    expect(window.composer).to_have_value("See @mentioned.txt \n日本語")
    window.composer.press("ArrowDown")
    expect(window.composer).to_have_value("")


def test_conversations_models_and_modes_are_picked(window, model):
    model.script(say("About owls."), say("More owls."))
    window.send("Owls?")
    window.expect_reply("About owls.")
    window.start_afresh()
    window.command("agent-ls: Resume a Conversation")
    window.pick("Owls?")
    window.expect_reply("About owls.")
    window.button("scripted").click()
    window.pick("larger")
    expect(window.button("larger")).to_be_visible()
    window.send("More")
    window.expect_reply("More owls.")
    assert model.requests[-1]["model"] == "larger"
    assert len(model.dialogue) == 3
    for old, new in (("manual", "auto"), ("auto", "manual")):
        window.button(old).click()
        window.pick(new)
        expect(window.status_bar).to_contain_text(new)


def test_a_reloaded_window_has_the_conversation(window, model):
    model.script(say("Kept."), say("Going on."))
    window.send("Keep this")
    window.expect_reply("Kept.")
    with window.page.expect_event("load"):
        window.command("Developer: Reload Window")
    window.open_chat()
    window.expect_reply("Kept.")
    window.send("And now?")
    window.expect_reply("Going on.")
    assert len(model.dialogue) == 3


def test_a_plan_is_approved_and_run_and_a_loop_follows(window, model):
    push = call("run_command", command="git push")
    model.script(plan(), start_execution(), create("planned.txt"), push, say("Done."), summary())
    window.send("/plan add a file")
    expect(window.panel.locator(".ask strong")).to_have_text(["Plan:", "Authorized:", "Not authorized:"])
    window.send("yes")
    expect(window.approval).to_contain_text("May I publish this change to your repository?")
    window.button("Deny").click()
    window.expect_reply("There is a file now.")
    expect(window.transcript).to_contain_text("◆ Finished. Changed files: planned.txt.")
    expect(window.transcript).to_contain_text("Not authorized:")
    window.send("/loop go")
    window.button("no").click()
    expect(window.transcript).to_contain_text("The loop did not start")
