"""Typing, answering and interrupting on a real terminal."""

import io
import json
import signal
import termios
import threading

import pytest

from agent_ls.settings import Settings
from agent_ls.terminal import run_repl
from tests.support.model_server import Reply, call, edit, read, say, stall
from tests.support.planning import plan, start_execution
from tests.support.terminal import DOWN, ENTER, ESC, SHIFT_TAB, TAB, UP, ctrl, pasted


def test_history_is_kept_between_runs_unless_nothing_is_saved(repl, model, home):
    model.script(say("1"), say("2"))
    repl().says("remember me")
    repl("--no-save").says("forget me")
    repl().type(UP).has_input("> remember me")
    assert (home / "history").stat().st_mode & 0o077 == 0


def test_tab_completes_commands_arguments_and_paths(repl, model, write):
    write("src/main.py", "the content")
    terminal = repl().type("/mod").sees("Show or set").type(TAB).has_input("> /mode")
    terminal.type(" a" + TAB).has_input("> /mode auto").type(ENTER).sees("The mode is auto")
    model.script(say("ok"))
    terminal.type("see @mai" + TAB).has_input("> see @src/main.py").type(ENTER).says("please")
    assert model.dialogue[0][1].startswith("see @src/main.py please\n\nsrc/main.py")


def test_shift_tab_cycles_the_mode_and_keeps_the_draft(repl):
    terminal = repl().type("draft" + SHIFT_TAB).sees("· edits ·")
    terminal.type(SHIFT_TAB).sees("· auto ·").type(SHIFT_TAB).sees("· manual ·")
    assert terminal.cursor_row == "> draft"
    assert "/mode" not in terminal.text


def test_shift_tab_during_a_plan_switches_the_mode_that_follows_it(repl, model):
    model.script(plan(), start_execution(), stall("halfway"))
    terminal = repl("--auto").type("/plan add a file" + ENTER).has_input("Your choice:")
    terminal.type("yes" + ENTER).sees("halfway").sees("· manual ·")
    terminal.type(SHIFT_TAB).sees("The mode is manual")


def test_the_palette_searches_all_commands(repl):
    terminal = repl().type(ctrl("k")).sees("❯ /abort").type(DOWN).sees("❯ /calls")
    terminal.type("wipe the").sees("❯ /cls").type(ESC).loses("Commands:")
    assert "manual" in terminal.rows[-1]
    terminal.type(ctrl("k") + "stat" + ENTER).sees("Workspace ")
    terminal.type(ctrl("k") + "revo" + ENTER).has_input("> /revoke")
    terminal.type(ctrl("a") + ctrl("k")).has_input(">")


def test_help_ends_with_the_terminals_own_commands_and_keys(repl):
    repl().type("/help" + ENTER).sees("In this terminal:").sees("Ctrl+C stop the innermost thing")


def test_a_paste_is_one_draft(repl, model):
    terminal = repl()
    for part in ("\x1b[200~one\r", "/compact\r한", "글\r\x1b[201~"):
        terminal.type(part)
    model.script(say("ok"))
    terminal.sees("> one\n  /compact\n  한글")
    terminal.says("")
    assert model.dialogue == [("user", "one\n/compact\n한글")]


def test_a_long_paste_is_one_chip(repl, model):
    text = "".join(f"row {number}\n" for number in range(40))
    terminal = (
        repl().type("a " + pasted(text) + pasted(text) + "\x7f b").has_input("> a [ Pasted: 40 lines · 270 bytes ] b")
    )
    model.script(say("ok"))
    terminal.says("")
    assert model.dialogue == [("user", f"a {text} b")]


def test_fences_and_alt_enter_make_one_message(repl, model):
    model.script(say("1"), say("2"))
    terminal = repl().says('"""\rone\r\r/two\r"""').says(f"a{ESC}{ENTER}b")
    assert terminal.type('"""\rnever sent\r').sees("never sent").type(ctrl("d")).exit_code() == 0
    assert [text for _, text in model.dialogue] == ["one\n\n/two", "1", "a\nb"]


def test_the_cursor_is_counted_in_columns(repl):
    terminal = repl().type("日本語e\u0301").sees("日本語")
    terminal.until(lambda: terminal.screen.cursor.x == 2 + 7)


def test_escape_interrupts_and_the_partial_answer_stays(repl, model):
    model.script(stall("half"), say("second answer"))
    terminal = repl().type("one" + ENTER).sees("half").type(ESC).sees("Stopped.").says("two")
    assert terminal.text.index("half") < terminal.text.index("Stopped.") < terminal.text.index("> two")
    assert model.dialogue == [("user", "one"), ("assistant", "half"), ("user", "two")]


def test_an_approval_goes_hunk_by_hunk_and_keeps_the_draft(repl, model, write):
    path, go_on = write("f", "a\nb\nc\n"), threading.Event()
    model.script(Reply([go_on, *read("f").frames]), edit("f", "a\nb\nc", "A\nb\nC"), say("ok"))
    terminal = repl().type("go" + ENTER + "my draft").has_input("> my draft")
    go_on.set()
    terminal.has_input("Allow?").sees("-a\n+A\n b\n-c\n+C").type(ENTER).sees("Allow?", 2).type("h" + ENTER)
    terminal.sees("hunk 1 of 2").type("n" + ENTER).sees("hunk 2 of 2").type("y" + ENTER)
    terminal.sees("2 tool calls\n").has_input("> my draft")
    assert path.read_text() == "a\nb\nC\n"


def test_keys_for_the_next_message_never_approve(repl, model, write):
    path, go_on = write("f", "keep"), threading.Event()
    model.script(Reply([go_on, *call("delete", path="f").frames]), say("ok"))
    terminal = repl().type("go" + ENTER + "y").has_input("> y")
    go_on.set()
    terminal.until(lambda: "waiting" in terminal.type("x\x7f").text)
    terminal.type(ENTER + "es").has_input("Allow?").type("yes please" + ENTER).sees("Answer y")
    terminal.type("n: not now" + ENTER).sees("0 tool calls\n").has_input("> yes yes please")
    assert path.exists()
    assert json.loads(model.results[0])["note"] == "not now"


@pytest.mark.parametrize("key", [ESC, ctrl("c")])
def test_the_turn_can_be_stopped_while_it_streams_and_while_it_asks(repl, model, root, key):
    model.script(stall("half"), call("write_file", path="f", content="x"))
    terminal = repl().type("one" + ENTER).sees("half").type("draft" + key).sees("Stopped.").has_input("> draft")
    terminal.loses("Ctrl-C again").type(ENTER).has_input("Allow?").type(key).sees("Stopped.", 2).has_input(">")
    assert list(root.iterdir()) == []


@pytest.mark.parametrize("as_signal", [False, True])
def test_ctrl_c_stops_the_tool_then_the_turn_then_the_line_and_twice_leaves(repl, model, as_signal):
    def interrupt():
        terminal.process.send_signal(signal.SIGINT) if as_signal else terminal.type(ctrl("c"))
        return terminal

    model.script(call("run_command", command="echo par''tial; sleep 60"), stall("going on"))
    terminal = repl("--auto", "--allow-shell").type("go" + ENTER + "draft").sees("partial")
    interrupt().sees("going on").sees("Ctrl-C again").loses("Ctrl-C again")
    assert json.loads(model.results[0])["output"] == "partial"
    interrupt().sees("Stopped.").has_input("> draft").sees("Ctrl-C again").loses("Ctrl-C again")
    interrupt().has_input(">").sees("Ctrl-C again")
    assert interrupt().exit_code() == 130
    assert "--resume" in terminal.text
    assert termios.tcgetattr(terminal.theirs)[3] & termios.ICANON


def test_plain_mode_on_a_terminal_uses_no_cursor_control(repl, model):
    model.script(say("**as it is**"))
    terminal = repl("--plain", NO_COLOR="1").says('"""\rone\rtwo\r"""').sees("**as it is**").sees("manual · ctx")
    assert b"\x1b" not in terminal.raw
    assert model.dialogue == [("user", "one\ntwo")]


async def test_a_program_can_embed_the_repl_with_its_own_streams(model, root):
    model.script(say("the answer"))
    output, before = io.StringIO(), signal.getsignal(signal.SIGINT)
    assert await run_repl(Settings(base_url=model.url, root=root), io.StringIO("one\r\n"), output) == 0
    assert "> one\nthe answer\n" in output.getvalue()
    assert signal.getsignal(signal.SIGINT) == before


def test_pasted_python_with_a_docstring_is_sent_and_can_be_searched_for(repl, model):
    model.script(say("1"), say("2"))
    terminal = repl().says(pasted('"""\rdoc\r"""\rimport os')).says("other")
    assert model.dialogue[0] == ("user", '"""\ndoc\n"""\nimport os')
    terminal.type(ctrl("r") + "import").sees("import os", 2)


def test_the_only_command_in_the_menu_is_taken(repl):
    repl().type("/he").sees("List the commands").type(ENTER).sees("In this terminal")


@pytest.mark.parametrize("as_signal", [False, True])
def test_an_interrupt_just_after_enter_while_streaming_or_at_a_question_stops_only_the_turn(
    repl, model, root, as_signal
):
    def interrupt(stops):
        terminal.process.send_signal(signal.SIGINT) if as_signal else terminal.type(ctrl("c"))
        terminal.sees("Stopped.", stops).sees("Ctrl-C again").loses("Ctrl-C again")

    replies = {
        "one": stall(),
        "two": stall("half"),
        "three": call("write_file", path="f", content=""),
        "four": say("!"),
    }
    model.fallback = lambda request: replies[request["messages"][-1]["content"]]
    terminal = repl().type("one" + ENTER)
    if as_signal:  # It could overtake the keys.
        terminal.sees("… (")
    interrupt(1)
    terminal.type("two" + ENTER).sees("half")
    interrupt(2)
    terminal.type("three" + ENTER).has_input("Allow?")
    interrupt(3)
    assert terminal.says("four").type(ctrl("d")).exit_code() == 0
    assert list(root.iterdir()) == []
    assert termios.tcgetattr(terminal.theirs)[3] & termios.ICANON
