"""Running a code block of the answer, from the terminal."""

import base64
import os

import pytest

from agent_ls.terminal.running import MAX_CAPTURE_BYTES
from tests.support.model_server import say, stall
from tests.support.terminal import DOWN, ENTER, ESC, PAGE_UP, UP, ctrl

THREE = "```python\nprint(1)\n```\n```sh\n$ echo one\n```\n```bash\necho two\necho more\n```"


@pytest.fixture
def answered(repl, model):
    def answered(text, *flags, **options):
        model.script(say(text))
        return repl(*flags, **options).says("how?")

    return answered


@pytest.fixture
def running(answered):
    return lambda script, *flags: answered(f"````sh\n{script}\n````", *flags).type("/run 1" + ENTER)


def test_the_picker_offers_the_newest_answer_that_has_blocks(answered, model):
    terminal = answered(THREE).sees("▶ 2 runnable code blocks — Ctrl+G to run")
    model.script(say("No code."), stall("busy"))
    terminal.says("thanks").type("more" + ENTER).sees("busy").type(ctrl("g")).sees("Wait for the turn")
    terminal.type(ESC).sees("Stopped").loses("… (").type(ctrl("g")).sees("❯ 2  echo one  sh · 1 line")
    assert "  3  echo two  bash · 2 lines" in terminal.rows
    assert terminal.text.count("▶") == 1
    terminal.type(UP + ENTER).sees("It is python").type("e").has_input("> print(1)").type(ctrl("u"))
    terminal.type(ctrl("g") + "q").loses("Run a code block").type(ctrl("g") + DOWN + ENTER)
    terminal.sees("$ echo two\n  echo more\ntwo\nmore\n[exit 0 · 2 lines").sees("a attach")
    assert terminal.look_of("╭").fg == "green"


def test_copying_uses_the_systems_clipboard_or_else_the_terminal(answered, write, root):
    terminal = answered(THREE).type(ctrl("g") + "y").sees("OSC 52")
    assert b"\x1b]52;c;" + base64.b64encode(b"echo one") + b"\x07" in terminal.raw
    write("bin/wl-copy", "#!/bin/sh\ncat > copied\n").chmod(0o755)
    terminal = answered(THREE, WAYLAND_DISPLAY="test", PATH=f"{root}/bin:{os.environ['PATH']}")
    terminal.type(ctrl("g") + "3").sees("a attach").type("y").sees("Copied.")
    assert (root / "copied").read_text() == "two\nmore"


def test_it_is_one_script_outside_the_sandbox(running, root, tmp_path):
    (root / "sub").mkdir()
    running("cd sub\ncat > ../../made <<'EOF'\n```\nEOF", "--sandbox").sees("[exit 0")
    assert (tmp_path / "made").read_text() == "```\n"


def test_a_password_prompt_works_and_is_not_captured(running, model):
    terminal = running("stty -echo </dev/tty; printf 'Pass''word:' >/dev/tty; read p; echo \"got ${#p}\"")
    model.script(say("ok"))
    terminal.sees("Password:").type("hunter2" + ENTER).sees("a attach").type("a").sees("[ Output").says("")
    assert "got 7" in model.dialogue[-1][1]
    assert "hunter2" not in terminal.text + str(model.requests)


def test_ctrl_c_ends_the_command_and_never_the_repl(running, model):
    terminal = (
        running("echo sta''rted; sleep 60").sees("started").type(ctrl("c") * 2).sees("[exit 130").sees("a attach")
    )
    assert terminal.look_of("╭").fg == "red"
    model.script(say("ok"))
    terminal.type("d").loses("a attach").says("next")
    assert model.dialogue[-1] == ("user", "next")


def test_the_card_scrolls_and_attached_output_is_one_chip(running, model):
    terminal = running("seq 100; exit 3").sees("92–100 of 100").type(PAGE_UP + UP).sees("82–90 of 100")
    terminal.type("a" + ctrl("a") + "why " + ctrl("e") + "fail?")
    terminal.has_input("> why [ Output: seq 100; exit 3 · 100 lines · 392 bytes ] fail?")
    model.script(say("ok"))
    terminal.says("")
    output = "\n".join([*map(str, range(1, 101)), "[Exit code 3.]"])
    assert model.dialogue[-1][1] == f"why\n\nI ran:\n```sh\nseq 100; exit 3\n```\noutput:\n```\n{output}\n```\n\nfail?"


def test_a_cut_off_block_is_marked_and_a_wrong_number_explained(answered):
    terminal = (
        answered("```sh\necho a").type(ctrl("g")).sees("sh · 1 line · cut off").type(ESC).loses("Run a code block")
    )
    terminal.type("/run 7" + ENTER).sees("There is one block")


def test_piped_input_runs_a_block_without_giving_it_the_next_lines(cli, model):
    script = "cat; yes 123456789 | head -c 3000000; echo the end; kill -TERM $$"
    model.script(say(f"```sh\n{script}\n```"), say("ok"))
    shown = cli("--repl", "--base-url", model.url, stdin="how?\n/run\n/run 1\na\nwhy?\n").stdout
    assert "▶ 1 runnable code block — /run to run" in shown
    assert shown.count("123456789\n") * 10 > MAX_CAPTURE_BYTES
    assert "the end\n[exit 143 · 300001 lines · 3.0 MB · capture stopped at 2 MB]" in shown
    assert model.dialogue[-1][1].startswith("why?\n\nI ran:")
    assert model.dialogue[-1][1].endswith("[The capture stopped at 2.0 MB.]\n[Exit code 143.]\n```")


def test_typing_on_at_the_card_attaches_nothing(running, model):
    terminal = running(r"printf '\033[?1049h'").sees("a attach")
    assert terminal.raw.rfind(b"\x1b[?1049l") > terminal.raw.rfind(b"\x1b[?1049h")
    model.script(say("ok"))
    terminal.says("what happened")
    assert model.dialogue[-1] == ("user", "what happened")
