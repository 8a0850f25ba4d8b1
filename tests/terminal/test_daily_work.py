"""Steering, images, the shell escape, folding, the editor and the picker, on a real terminal and in a pipe."""

import threading

from tests.support.images import PNG, PNG_TEXT
from tests.support.model_server import Reply, call, say, stall
from tests.support.terminal import ENTER, ESC, TAB, UP, ctrl, pasted


def test_enter_steers_tab_queues_and_up_takes_back(repl, model):
    go = threading.Event()
    model.script(Reply([go, *call("list_files").frames]), say("steered"), say("queued"))
    terminal = repl().type("one" + ENTER).until(lambda: model.requests)
    terminal.type("two" + ENTER).sees("at the next step: two").type("thre" + TAB).sees("after this turn: thre")
    terminal.type(UP).has_input("> thre").type("e" + TAB).sees("after this turn: three")
    go.set()
    terminal.sees("queued")
    assert [text for role, text in model.dialogue if role == "user"] == ["one", "two", "three"]
    assert "Stopped" not in terminal.text


def test_escape_gives_what_was_waiting_back_with_its_image(repl, model, tmp_path):
    (tmp_path / "a shot.png").write_bytes(PNG)
    model.script(stall("hm"), say("red"))
    terminal = repl().type("one" + ENTER).sees("hm")
    terminal.type(pasted(f"{tmp_path}/a\\ shot.png ") + "this" + ENTER).sees("at the next step")
    terminal.type(ESC).sees("Stopped.").has_input("> [ Image: a shot.png ] this")
    assert len(model.requests) == 1
    terminal.type(ENTER).sees("red")
    assert PNG_TEXT in str(model.messages[-1])


def test_an_image_is_pasted_from_the_clipboard(repl, model, tmp_path):
    (tmp_path / "clip.png").write_bytes(PNG)
    (tmp_path / "wl-paste").write_text(f"#!/bin/sh\n/bin/cat {tmp_path}/clip.png")
    (tmp_path / "wl-paste").chmod(0o755)
    model.script(say("red"))
    repl(PATH=str(tmp_path), WAYLAND_DISPLAY="0").type(ctrl("v")).sees("[ Image: clipboard ]").says("what?")
    assert PNG_TEXT in str(model.messages[-1])


def test_a_command_after_a_bang_is_attached(repl, model):
    model.script(say("ok"))
    repl().type("!echo $((6 * 7)); false" + ENTER).sees("[ Output:").says("why?")
    assert "42\n[Exit code 1.]" in model.dialogue[0][1]


def test_long_output_is_folded_until_asked_for(repl, model):
    model.script(call("run_command", command="seq 100"), say("ok"))
    terminal = repl("--allow-shell", "--auto").says("go")
    assert "\n8\n… 84 more lines (Ctrl+O shows them)\n93\n" in terminal.text
    terminal.type(ctrl("o")).sees("\n50\n")


def test_the_draft_is_edited_in_the_users_editor_and_not_sent(repl, model):
    terminal = repl(VISUAL="sed -i s/cat/dog/").type("a cat" + ctrl("x")).has_input("> a cat")
    terminal.type(ctrl("e")).has_input("> a dog").type(ctrl("a") + ctrl("e") + "s").has_input("> a dogs")
    assert model.requests == []


def test_the_bell_rings_only_after_a_long_turn(repl, model):
    model.script(say("quick"), Reply([10.5, *say("slow").frames]))
    terminal = repl().says("one")
    assert b"\a" not in terminal.raw
    terminal.says("two").until(lambda: b"\a" in terminal.raw)


def test_resume_alone_offers_a_list(cli, model):
    model.script(say("1"), say("2"), say("3"))
    for text in ("older", "newer"):
        cli("--base-url", model.url, "--prompt", text)
    shown = cli("--base-url", model.url, "--resume", stdin="2\nagain\n").stdout
    assert "Which conversation" in shown
    assert [text for _, text in model.dialogue] == ["older", "1", "again"]
    assert cli("--resume", "--prompt", "x").returncode == 2


def test_piped_text_is_attached_only_with_a_dash(cli, model, write):
    write("a.txt", "content")
    model.script(say("1"), say("2"))
    attached = cli("--base-url", model.url, "--prompt", "review", "-", stdin="+café @a.txt\r\n".encode("utf-16"))
    assert model.dialogue == [("user", "review\n\n```\n+café @a.txt\n```")]
    assert "left unread" not in attached.stderr
    assert "left unread" in cli("--base-url", model.url, "--prompt", "review", stdin="+x").stderr
    assert model.dialogue == [("user", "review")]
    assert "is empty" in cli("--base-url", model.url, "--prompt", "review", "-").stderr


def test_a_paste_that_begins_with_a_bang_is_a_message(repl, model, root):
    model.script(say("ok"))
    repl().type(pasted("! Undefined control sequence > made")).says(" why?")
    assert not (root / "made").exists()
