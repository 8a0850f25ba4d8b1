"""Usage, the user's own commands, /resume, /commit, /jobs and subagents in a real Neovim."""

import pytest

from tests.support import neovim
from tests.support.model_server import call, calls, read, say, stall
from tests.support.neovim import CHAT, INPUT

nvim, version = neovim.nvim, neovim.version


def test_each_turn_and_the_conversation_show_their_tokens_and_cost(nvim, model):
    charged = say("Two.", tokens=(900, 7))
    charged.frames[-2]["usage"]["cost"] = 0.0143
    model.script(say("One.", tokens=(14210, 412, 12800)), charged)
    nvim.send("first")
    nvim.finishes("One.")
    assert nvim.status.endswith("14.6k used")
    nvim.send("second")
    nvim.finishes("Two.")
    shown = "first\n\nOne.\n14.2k in (12.8k cached), 412 out\n\nsecond\n\nTwo.\n900 in, 7 out · $0.0143"
    assert nvim.chat == shown
    assert nvim.marks("900 in") == {"AgentLsMuted"}
    for width, ending in ((80, "scripted · 15.5k used · $0.0143 "), (55, "scripted · $0.0143 ")):
        nvim.command(f"vertical 2resize {width}")
        assert nvim.winbar(CHAT).endswith(ending)
    nvim.command("Agent restart")
    nvim.until(lambda: nvim.status.endswith("$0.0143"))
    nvim.finishes(shown)


def test_resume_asks_and_a_command_of_ones_own_is_no_answer(nvim, model, write):
    model.script(say("About cats."), say("Linted."))
    nvim.send("cats?")
    nvim.finishes("About cats.")
    nvim.send("/new")
    nvim.finishes("Started a new conversation")
    nvim.send("/resume")
    nvim.sees("Which conversation")
    write(".agents/commands/dev/lint.md", "Lint $ARGUMENTS well.")
    nvim.keys("i/dev:")
    nvim.until(lambda: [item["word"] for item in nvim.eval("complete_info().items")] == ["/dev:lint"])
    nvim.keys("<Tab> a.py<C-s><Esc>")
    nvim.finishes("Linted.")
    assert model.dialogue == [("user", "Lint a.py well.")]
    nvim.send("/resume")
    nvim.sees("g1  ")
    nvim.keys("ilater<C-q><Esc>")
    nvim.sees("After this turn: later\nNothing is sent until")
    assert "Your answer" in nvim.winbar(INPUT)
    nvim.keys("gbg1")
    nvim.finishes("Resumed")
    assert nvim.chat.startswith("cats?\n\nAbout cats.")
    assert nvim.draft == "later"


@pytest.mark.usefixtures("repository")
def test_commit_shows_its_whole_message(nvim, model, write, sh):
    write("a.txt", "two\n")
    message = "Count to two\n\nOne was too few.\n" + "More words. " * 30 + "End."
    model.script(say(message))
    nvim.send("/commit")
    nvim.sees("Allow once")
    assert nvim.chat.count(message) == 1
    nvim.keys("ga")
    nvim.finishes("Exit code 0")
    assert "Count to two\n  \n  One was too few." in nvim.chat
    assert sh("git log -1 --format=%B") == message


def test_jobs_are_listed_and_read_during_a_turn(nvim, model):
    nvim.setup(cmd=nvim.cmd, settings={"auto": True})
    command = r"printf '\033[32mready\033[0m 1%%\r\033[Kup\n'; sleep 600"
    model.script(call("run_command", command=command, background=True), stall("Serving"))
    nvim.send("go")
    nvim.sees("Serving")
    nvim.send("/jobs ")
    nvim.send("/jobs 1")
    nvim.sees("/jobs 1\n\n")
    nvim.send("/jobs stop 1")
    nvim.sees("/jobs stop 1\n\nJob 1")
    assert "/jobs 1\n\nup\nJob 1 has been running" in nvim.chat
    assert "command_output" not in nvim.chat
    assert "Stopped." not in nvim.chat


def test_each_subagent_shows_its_own_calls(nvim, model, write):
    write("a.py")
    write("b.py")

    def answer(request):
        is_first = request["messages"][-1]["role"] == "user"
        return read(request["messages"][1]["content"][:4]) if is_first else stall()

    model.script(calls(("task", {"prompt": "a.py"}), ("task", {"prompt": "b.py"})))
    model.fallback = answer
    nvim.send("look")
    nvim.sees("task a.py\n  read_file a.py\n\ntask b.py\n  read_file b.py")
    assert nvim.status.endswith("Running 2 calls")
    nvim.keys("<C-c>")
    nvim.finishes("Stopped.")
    assert nvim.chat.count("Interrupted.") == 2
