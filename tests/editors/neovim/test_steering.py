"""Writing during a turn, in a real Neovim."""

import threading

import pytest

from tests.support import neovim
from tests.support.model_server import call, read, say, stall
from tests.support.neovim import INPUT, on_both_versions

nvim, version = neovim.nvim, neovim.version


def held(reply):
    """Has the reply wait after its first frame, and gives the event that lets it go on."""
    go_on = threading.Event()
    reply.frames.insert(1, go_on)
    return go_on


def starts_a_turn_without_end(nvim, model):
    model.script(stall("Thinking"))
    nvim.send("go")
    nvim.sees("Thinking")


@on_both_versions
def test_one_message_steers_and_another_gets_the_next_turn(nvim, model, write):
    write("a.txt", "a\n")
    reading = read("a.txt")
    go_on = held(reading)
    model.script(reading, say("Steered."), say("Next."))
    nvim.send("go")
    nvim.until(lambda: model.requests and "<C-s> steer  <C-q> queue" in nvim.winbar(INPUT))
    nvim.keys("ilater<C-q>%{1} now<C-s><Esc>")
    nvim.sees("After this turn: later\nAt the next step: %{1} now\ngb  Take the last back")
    go_on.set()
    nvim.finishes("Next.")
    assert nvim.chat.endswith("%{1} now\n\nSteered.\n\nlater\n\nNext.")
    assert "%{1} now" in str(model.requests[1])
    assert "later" not in str(model.requests[1])
    assert nvim.winbar(INPUT).strip() == "Message"
    nvim.kill_server()
    nvim.sees(":Agent restart")
    assert nvim.draft == ""


@on_both_versions
def test_a_message_comes_back_whole_in_front_of_what_is_being_typed(nvim, model, write):
    write("a.txt", "attached\n")
    write("b.txt", "only named\n")
    starts_a_turn_without_end(nvim, model)
    nvim.keys(":Agent queue first<CR>:Agent attach a.txt<CR>isee ")
    nvim.paste("@b.txt\rthere")
    nvim.keys("<C-s>")
    nvim.sees("At the next step: see")
    nvim.keys("half a ")
    nvim.command("Agent withdraw")
    nvim.until(lambda: "At the next step" not in nvim.chat and "see" in nvim.draft)
    nvim.keys("thought<Esc>")
    nvim.keys("<C-c>")
    nvim.finishes("Stopped.")
    assert nvim.draft == "first\n\nsee @b.txt\nthere\n\nhalf a thought"
    assert nvim.winbar(INPUT).split() == ["Message", "a.txt", "×"]
    assert len(model.requests) == 1
    model.script(say("Finished."))
    nvim.keys("<CR>")
    nvim.finishes("Finished.")
    assert "attached" in model.dialogue[-1][1]
    assert "only named" not in model.dialogue[-1][1]


def test_up_in_an_empty_input_takes_back_and_does_not_copy(nvim, model):
    starts_a_turn_without_end(nvim, model)
    nvim.keys("gb")
    assert nvim.notifications == ["agent-ls: No message is waiting."]
    nvim.keys("iuse ninj<C-s>")
    nvim.sees("At the next step")
    nvim.keys("<Up>")
    nvim.until(lambda: nvim.draft and "At the next step" not in nvim.chat)
    nvim.keys("a")
    assert nvim.draft == "use ninja"


@pytest.mark.parametrize("ending", ["kill", "Agent restart", "Agent new"])
def test_waiting_messages_outlive_the_server_and_the_conversation(nvim, model, write, ending):
    write("a.txt")
    starts_a_turn_without_end(nvim, model)
    nvim.keys(":Agent attach a.txt<CR>:Agent ask one<CR>:Agent queue two<CR>ityped<Esc>")
    nvim.sees("After this turn: two")
    if ending == "kill":
        nvim.kill_server()
    else:
        nvim.command(ending)
    nvim.until(lambda: nvim.draft == "one\n\ntwo\n\ntyped" and "After this turn" not in nvim.chat)
    assert "a.txt ×" in nvim.winbar(INPUT)
    assert len(model.requests) == 1


def test_a_message_behind_an_approval_says_why_it_waits(nvim, model, root):
    model.script(call("write_file", path="a.txt", content="a\n"), say("Other topic."))
    nvim.send("go")
    nvim.sees("Allow once")
    nvim.send("yes")
    nvim.sees("At the next step: yes\nNothing is sent until you answer the question above.")
    nvim.keys("gd")
    nvim.finishes("Other topic.")
    assert not (root / "a.txt").exists()
    assert "Nothing is sent" not in nvim.chat


def test_switching_the_mode_or_the_model_does_not_stop_the_turn(nvim, model):
    model.pages["/v1/models"]["data"].append({"id": "other"})
    reply = say("First", " half.")
    go_on = held(reply)
    model.script(reply)
    nvim.send("go")
    nvim.sees("First")
    nvim.keys(":Agent mode edits<CR>:Agent model other<CR>")
    nvim.sees("After this turn: /model other")
    nvim.until(lambda: nvim.status.startswith("edits"))
    go_on.set()
    nvim.finishes("The model is now other")
    assert "First half." in nvim.chat
