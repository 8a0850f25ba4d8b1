"""What the REPL prints on a real terminal."""

import re
import shlex
import subprocess
import sys
import threading

import pytest

from tests.support.model_server import DONE, Reply, call, calls, delta, edit, read, say, stall
from tests.support.requirements import program
from tests.support.terminal import ENTER, ctrl
from tests.support.user import until


def in_stages(*parts):
    """Each event among the parts holds the reply up until it is set."""
    return Reply([*(delta(content=part) if isinstance(part, str) else part for part in parts), delta("stop"), DONE])


def test_input_and_status_start_at_the_bottom_and_leaving_says_how_to_resume(repl, model):
    terminal = repl("--ctx-size", "16384").has_input(">")
    assert terminal.screen.cursor.y == 22
    assert re.fullmatch(r".*project · manual · ctx ~[\d.]+k/16k · 12 tools · scripted \(remote\)", terminal.rows[23])
    assert f"scripted (remote, at 127.0.0.1:{model.server_port})" in terminal.text
    model.script(say("**first** answer"))
    assert terminal.says("one").type("/exit" + ENTER).exit_code() == 0
    conversation = re.search(r"conversation (\S+)", terminal.text.replace("\n", ""))[1][:20]
    assert terminal.text.rstrip().endswith(f"agent-ls --resume {conversation}")
    assert "> one\nfirst answer" in repl("--resume", conversation).sees("answer").text


def test_the_unfinished_line_shows_and_is_then_printed_once(repl, model):
    terminal, go_on = repl(), threading.Event()
    model.script(in_stages("# Plan\nA **bo", go_on, "ld** `word`\n```python\nimport os\n```"))
    terminal.type("go" + ENTER).sees("A **bo")
    assert re.search(r"\w+… \(\d+s\)", terminal.text)
    go_on.set()
    terminal.sees("0 tool calls").loses("… (")
    assert "> go\nPlan\nA bold word\n```python\nimport os\n```\n" in terminal.text
    assert terminal.look_of("bold").bold
    assert terminal.look_of("word").fg == "cyan"
    assert terminal.look_of("import").fg != "default"


def test_a_long_reply_is_printed_once_through_resizes(repl, model):
    terminal, stages = repl(), [threading.Event(), threading.Event()]
    lines = [f"line {number}.\n" for number in range(200)]
    model.script(in_stages(*lines[:70], stages[0], *lines[70:140], stages[1], *lines[140:]))
    terminal.type("go" + ENTER)
    for stage, last, columns in zip(stages, (69, 139), (50, 80), strict=True):
        terminal.sees(f"line {last}.").resize(columns)
        stage.set()
    terminal.sees("0 tool calls").loses("… (")
    assert "".join(lines) in terminal.text
    assert terminal.text.count("line ") == 200
    assert terminal.text.count("manual") == 1
    assert not re.search(rb"\x1b\[[23]J|\x1b\[\?1049h", terminal.raw)


async def test_resizing_leaves_no_debris_in_a_terminal_that_rewraps(model, root, tmp_path):
    def tmux(*words):
        command = [program("tmux"), "-u", "-f", "/dev/null", "-S", tmp_path / "s", *words]
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout

    def shown():
        return tmux("capture-pane", "-p", "-J", "-S", "-")

    go_on = threading.Event()
    model.script(in_stages("finished line\n", "unfinished " + "word " * 12, go_on))
    command = shlex.join([sys.executable, "-m", "agent_ls", "--base-url", model.url])
    tmux("new-session", "-d", "-x", "100", "-y", "24", "-c", root, command)
    try:
        await until(lambda: "/exit leaves" in shown(), 40)
        tmux("send-keys", "go", "Enter", "draft " + "x" * 60)
        await until(lambda: "unfinished" in shown() and "x" * 60 in shown())
        for columns in ("40", "100", "30", "100"):
            tmux("resize-window", "-x", columns)
            await until(lambda: ("tools" in shown()) == (columns == "100"))  # noqa: B023
        go_on.set()
        await until(lambda: "tool calls" in shown() and "… (" not in shown())
        counts = [shown().count(text) for text in ("\nfinished line", "unfinished", "draft", "manual", "> go")]
        assert counts == [1] * 5, shown()
    finally:
        tmux("kill-server")


def test_calls_diffs_and_live_output(repl, model, write, root):
    write("a.py", "x = 1\n")
    waits = "printf '10%%\\r'; sleep 0.2; echo 100%; until [ -e go ]; do sleep 0.05; done"
    model.script(read("a.py"), edit("a.py", "1", "2"), call("run_command", command=waits), say("ok"))
    terminal = repl("--auto", "--allow-shell").type("go" + ENTER).sees("\n100%\n")
    assert re.search(r"… \(run_command \d+s of \d+s · 3 tool calls\)", terminal.text)
    assert terminal.look_of("-x = 1").fg == "red"
    assert terminal.look_of("+x = 2").fg == "green"
    (root / "go").touch()
    terminal.sees("Exit code 0").until(lambda: re.search(r"\n\d+\.\ds · 3 tool calls\n", terminal.text))
    assert "● read_file a.py\n  1 line\n● edit_file a.py\n" in terminal.text
    assert "\n10%" not in terminal.text


def test_each_result_of_parallel_reads_is_under_its_own_call(repl, model, write):
    write("a.py", "a\n")
    write("b.py", "b\nb\n")
    model.script(calls(("read_file", {"path": "a.py"}), ("read_file", {"path": "b.py"})), say("ok"))
    assert "● read_file a.py\n  1 line\n● read_file b.py\n  2 lines\nok\n" in repl().says("go").text


def test_control_codes_are_never_obeyed_not_on_resume_either(repl, model):
    prints = r"printf '\033[?10'; sleep 0.1; printf '49h\033]0;t\007out [/] %s[i]' y"
    model.script(call("run_command", command=prints), say("a\x1b[?10", "49h [/] x[i]"))
    first = repl("--auto", "--allow-shell").says("go").sees("out [/] y[i]")
    first.type(ctrl("d")).exit_code()
    for terminal in (first, repl("--resume", "last")):
        assert not re.search(rb"\x1b\[\?1049|\x1b\]", terminal.sees("a [/] x[i]").raw)


@pytest.mark.parametrize(
    ("variables", "coloured"),
    [
        ({"NO_COLOR": "1"}, False),
        ({"NO_COLOR": "1", "CLICOLOR_FORCE": "1"}, True),
        ({"TERM": "dumb", "CLICOLOR": "1"}, False),
        ({"CLICOLOR": "0"}, False),
    ],
)
def test_colour(repl, model, variables, coloured):
    model.script(say("`code`"))
    assert bool(re.search(rb"\x1b\[[0-9;]*[1-9][0-9;]*m", repl(**variables).says("go").raw)) == coloured


@pytest.mark.parametrize(("keys", "forgets"), [(ctrl("l"), False), ("/cls" + ENTER, False), ("/clear" + ENTER, True)])
def test_wiping_the_screen_brings_the_status_back(repl, model, keys, forgets):
    model.script(say("old answer"), say("new"))
    terminal = repl().says("one").type(keys).loses("old answer")
    terminal.until(lambda: "manual" in terminal.rows[-1] and terminal.rows[-2] == ">").says("two")
    assert len(model.dialogue) == (1 if forgets else 3)


def test_a_command_beside_a_turn_does_not_break_its_line(repl, model):
    terminal, go_on = repl(), threading.Event()
    model.script(in_stages("one half, ", go_on, "the other"))
    terminal.type("go" + ENTER).sees("one half").type("/help" + ENTER).sees("/cls").sees("Ctrl+K")
    go_on.set()
    assert terminal.sees("one half, the other").text.count("one half") == 1


def test_holding_enter_leaves_nothing_and_never_interrupts(repl, model):
    model.script(stall("working\n"))
    terminal = repl().type("go" + ENTER).sees("working")
    before = len(terminal.lines)
    terminal.type(ENTER * 60 + "x").has_input("> x")
    assert len(terminal.lines) == before
    assert "Stopped" not in terminal.text
    assert terminal.text.count("manual") == 1


def test_a_closed_terminal_ends_the_program(repl, model):
    model.script(stall("working\n"))
    terminal = repl().type("go" + ENTER).sees("working")
    terminal.hang_up()
    assert terminal.process.wait(20) == 130
