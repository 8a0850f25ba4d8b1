"""The chat and the input in a real Neovim."""

import re
import threading

import pytest

from tests.support import neovim
from tests.support.model_server import DONE, Reply, call, calls, delta, say, stall
from tests.support.neovim import CHAT, INPUT, SERVER, on_both_versions
from tests.support.planning import create, plan, start_execution, summary
from tests.support.tiny_model import WITHOUT_END, write_tiny_model
from tests.support.user import DENY

nvim, version = neovim.nvim, neovim.version


def in_two_parts(first, second):
    """A reply that waits in the middle, and the event that lets it go on."""
    go_on = threading.Event()
    return Reply([delta(content=first), go_on, delta(content=second), delta("stop"), DONE]), go_on


@on_both_versions
def test_an_answer_streams_in_highlighted_with_its_reasoning_folded(nvim, model):
    reply, go_on = in_two_parts("Use **this**:\n\n", "```python\nreturn 1\n```\n\n```lua\nlocal x\n```\n")
    reply.frames.insert(0, delta(reasoning_content="Let me ponder."))
    model.script(reply)
    nvim.send("how?")
    nvim.sees("Use **this**:")
    assert nvim.status.startswith("manual · ")
    assert nvim.status.endswith("Working")
    assert "Working" in nvim.winbar(CHAT)
    nvim.send("/status")
    nvim.sees("Mode")
    go_on.set()
    nvim.finishes("local x")
    assert "Use **this**:\n\n```python" in nvim.chat
    assert "@markup.strong.markdown_inline" in nvim.marks("Use")
    assert "pythonStatement" in nvim.marks("return 1")
    assert "@keyword.lua" in nvim.marks("local x")
    assert "ponder" not in nvim.chat
    nvim.go_to(CHAT, "Reasoning")
    nvim.keys("<Tab>")
    assert "Let me ponder." in nvim.chat


def test_a_local_models_speed_is_shown_while_it_writes(nvim, tmp_path):
    tiny = write_tiny_model(tmp_path / "tiny", follows=WITHOUT_END)
    nvim.setup(cmd=[*SERVER, "--model", str(tiny), "--style", "native", "--ctx-size", "65536"])
    nvim.send("hi")
    nvim.until(lambda: re.search(r"Working \(\d+\.\d tokens/s\)", nvim.winbar(CHAT)))
    nvim.command("Agent stop")
    nvim.until(lambda: "Working" not in nvim.status)
    assert "tokens/s" not in nvim.winbar(CHAT)


def test_the_chat_follows_a_long_answer_unless_it_is_being_read(nvim, model):
    lines = [f"row {number}\n" for number in range(200)]
    reply, go_on = in_two_parts("".join(lines[:100]), "".join(lines[100:]))
    model.script(reply)
    nvim.send("count")
    nvim.sees("row 99")
    nvim.go_to(CHAT)
    assert nvim.eval("getline('w$')") == "row 99"
    nvim.go_to(CHAT, "row 5")
    go_on.set()
    nvim.finishes("row 199")
    assert nvim.eval("getline('.')") == "row 5"
    assert nvim.chat == "count\n\n" + "".join(lines).rstrip()


def test_foreign_text_stays_text(nvim, model):
    model.pages["/v1/models"] = {"data": [{"id": "%{execute('let g:ran=1')}"}]}
    nvim.setup(cmd=nvim.cmd, settings={"auto": True})
    model.script(
        call("run_command", command=r"printf '\033[31mred\033[0m x[i]\n'"), say("\x1b[?10", "49h [/] \0 Finished.")
    )
    nvim.send("go")
    nvim.finishes("Finished.")
    assert "  red x[i]" in nvim.chat
    assert nvim.chat.count("Exit code 0") == 1
    assert "49h [/]" in nvim.chat
    assert "%{execute" in nvim.winbar(CHAT)
    assert not nvim.eval("exists('g:ran')")


def test_a_tool_and_then_the_turn_are_stopped(nvim, model):
    nvim.setup(cmd=nvim.cmd, settings={"auto": True})
    model.script(call("run_command", command="echo live$((1+1)); sleep 600"), stall("Going on"))
    nvim.send("go")
    nvim.sees("live2")
    assert nvim.status.endswith("Running run_command")
    nvim.keys("<C-x>")
    nvim.sees("Going on")
    assert "Interrupted." in nvim.chat
    nvim.keys("<C-c>")
    nvim.finishes("Stopped.")


@on_both_versions
def test_wiped_buffers_come_back_with_the_transcript_the_draft_and_the_question(nvim, model, root):
    go_on, reply = threading.Event(), calls(("write_file", {"path": "a.txt", "content": "a\n"}), text="First half")
    reply.frames[1:1] = [go_on, delta(content=", second half")]
    model.script(reply, say("Finished."))
    nvim.send("go")
    nvim.sees("First half")
    nvim.keys("imy draft<Esc>")
    nvim.command(f"bwipeout! {CHAT}")
    nvim.until(lambda: len(nvim.windows) == 1)
    go_on.set()
    nvim.sees("Allow once")
    assert nvim.current == ""
    assert nvim.windows == ["", CHAT, INPUT]
    before = nvim.chat
    nvim.command(f"bwipeout! {CHAT} {INPUT}")
    nvim.keys(":Agent<CR><Esc>")
    assert nvim.chat == before
    assert nvim.draft == "my draft"
    assert "First half, second half" in before
    nvim.keys("ga")
    nvim.finishes("Finished.")
    assert (root / "a.txt").read_text() == "a\n"


def test_a_paste_stays_one_draft_and_the_history_keeps_the_draft(nvim, model):
    model.script(say("Finished."))
    nvim.keys(":Agent<CR>")
    nvim.paste("one\r/compact\r한글")
    assert nvim.draft == "one\n/compact\n한글"
    assert model.requests == []
    nvim.keys("<C-s>")
    nvim.finishes("Finished.")
    assert model.dialogue == [("user", "one\n/compact\n한글")]
    nvim.keys("unsent<Up>")
    assert nvim.draft == "one\n/compact\n한글"
    nvim.keys("<Down><Down><Down>")
    assert nvim.draft == "unsent"


@on_both_versions
def test_commands_their_arguments_and_files_are_completed(nvim, write):
    write("src/wörter.py")

    def completed(typed, word):
        nvim.keys(f"<Esc>cc{typed}")
        nvim.until(lambda: [item["word"] for item in nvim.eval("complete_info().items")] == [word])
        nvim.keys("<Tab>")
        return nvim.draft

    nvim.keys(":Agent<CR>")
    assert completed("/gra", "/grants") == "/grants"
    assert completed("/mode a", "auto") == "/mode auto"
    assert completed("sëe @wör", "@src/wörter.py") == "sëe @src/wörter.py"


def test_chips_and_the_cursor_go_with_the_message(nvim, model, write):
    write("a.txt", "one\ntwo three\n")
    write("b.txt", "removed\n")
    write("c.txt", "whole file\n")
    model.script(say("Finished."))
    nvim.command("xmap A <Plug>(agent-attach)")
    nvim.keys(":edit a.txt<CR>jwveA:Agent attach b.txt<CR>:Agent attach c.txt<CR>")
    assert nvim.winbar(INPUT).split() == ["Message", "a.txt:2-2", "×", "b.txt", "×", "c.txt", "×"]
    nvim.command("Agent detach 2")
    nvim.send("look")
    nvim.finishes("Finished.")
    sent = model.dialogue[0][1]
    assert all(part in sent for part in ("lines 2-2:\n```\nthree\n```", "whole file", "cursor is in a.txt, line 2"))
    assert "removed" not in sent
    assert nvim.winbar(INPUT).strip() == "Message"


@on_both_versions
def test_a_block_runs_with_input_and_its_output_is_attached_on_request(nvim, model, write, root):
    write("sub/a.txt", "top\nbottom\n")
    script = 'read name\nprintf "\\033[1mhi $name\\033[0m \\377 in $PWD\\n"\nexit 3'
    model.script(say(f"\n\nRun:\n\n```sh\n{script}\n```\n\n```python\nx = 1\n```\nEnd."), say("Finished."))
    nvim.command("edit sub/a.txt")
    nvim.send("how?")
    nvim.finishes("End.")
    nvim.go_to(CHAT, "x = 1")
    nvim.keys("gygigx")
    assert nvim.eval('@"') == "x = 1\n"
    assert nvim.text("sub/a.txt") == "top\nx = 1\nbottom"
    assert "not a shell script" in nvim.notifications[-1]
    nvim.command("cd sub")
    nvim.keys("[[[[gx")
    nvim.keys("Ada<CR>")
    nvim.until(lambda: "Exit 3" in nvim.eval("&winbar") and nvim.eval("mode()") == "n")
    assert "×" not in nvim.winbar(INPUT)
    nvim.keys("ga")
    nvim.keys("why?<C-s>")
    nvim.finishes("Finished.")
    assert f"hi Ada \ufffd in {root}\n" in model.dialogue[-1][1]
    assert "[exit code 3]" in model.dialogue[-1][1]
    assert nvim.eval("winheight(0)") == 4


def test_a_block_that_was_cut_off_asks_before_it_runs(nvim, model, root):
    model.script(say("```sh\ntouch made"))
    nvim.send("how?")
    nvim.finishes("touch made")
    nvim.go_to(CHAT, "touch")
    nvim.keys("gx")
    assert len(nvim.windows) == 3
    nvim.pick("Run it anyway")
    nvim.until((root / "made").exists)


def test_undo_and_retry_take_entries_out_of_the_chat(nvim, model):
    model.script(say("First ", "try."), say("Second try."))
    nvim.send("question")
    nvim.finishes("First try.")
    nvim.send("/retry")
    nvim.finishes("Second try.")
    assert nvim.chat == "question\n\n/retry\n\nSecond try."
    nvim.send("/undo")
    nvim.finishes("Took back")
    assert nvim.chat.startswith("/undo\n\nTook back")


def test_a_question_takes_free_text_and_can_be_cancelled(nvim, root):
    nvim.setup(cmd=SERVER)
    nvim.send("hello")
    nvim.sees("Which model")
    assert "g1  " in nvim.chat
    assert "Your answer" in nvim.winbar(INPUT)
    nvim.send(root / "absent.gguf")
    nvim.until(lambda: "absent.gguf" in nvim.chat and nvim.chat.count("Which model") == 2 and "g1  " in nvim.chat)
    nvim.keys("gd")
    nvim.finishes("No model is chosen")
    assert "g1  " not in nvim.chat
    assert "No answer." in nvim.chat


@pytest.mark.parametrize("typed", ["1", "g1"])
def test_a_choice_can_be_sent_as_its_number(nvim, typed):
    nvim.keys(":Agent<CR><Esc>")
    nvim.lua("""
      local question = { askId = "a", markdown = "Which?", choices = { "tea", "milk" } }
      coroutine.wrap(function()
        vim.g.answer = require("agent-ls.questions").await("ask", question).text
      end)()
    """)
    nvim.sees("Which?")
    nvim.send(typed)
    nvim.until(lambda: nvim.lua("return vim.g.answer") == "tea")


def test_a_download_shows_its_progress(nvim):
    nvim.keys(":Agent<CR><Esc>")
    nvim.until(lambda: "scripted" in nvim.status)  # The server's own reports are over.
    nvim.send("/mode")
    nvim.finishes("The mode is")
    nvim.lua("""
      local status = require("agent-ls.session").status
      local event = vim.tbl_extend("force", status, { activity = "Downloading qwen", progress = 0.255 })
      local deliver = vim.lsp.get_clients({ name = "agent-ls" })[1].handlers["agent/event"]
      deliver(nil, { sessionId = status.conversationId, seq = 1, event = { type = "from_the_future" } })
      deliver(nil, { sessionId = status.conversationId, seq = 2, event = event })
    """)
    nvim.sees("Downloading qwen 25%\n" + "━" * 6 + "─" * 18)
    assert nvim.status.endswith("Downloading qwen 25%")


def test_a_plan_is_changed_approved_and_run_and_a_loop_follows(nvim, model, root, write):
    write("old")
    model.script(plan(), plan(), start_execution(), create(), call("delete", path="old"), say("Done."), summary())
    nvim.send("/plan add a file")
    nvim.sees("Not authorized:")
    nvim.send("make it short")
    nvim.sees("You said: make it short")
    nvim.sees("As you said:")
    nvim.send("yes")
    nvim.sees("May I delete this?")
    nvim.lua(
        'local questions = require("agent-ls.questions"); questions.answer(questions.first("approval"), ...)', DENY
    )
    nvim.finishes("◆ Finished. Changed files: new.txt.")
    model.script(say("<<TASK_COMPLETE>>"))
    nvim.send("/loop go")
    nvim.sees("Use auto until the loop ends?")
    nvim.send("yes")
    nvim.finishes("the task is complete")
    assert sorted(path.name for path in root.iterdir()) == ["new.txt", "old"]
    assert nvim.status.split()[0] == "manual"


def test_a_narrow_bar_cuts_the_model_and_keeps_the_mode(nvim):
    nvim.keys(":Agent<CR><Esc>")
    nvim.until(lambda: "scripted" in nvim.status)
    shown = nvim.lua("""
      require("agent-ls.session").status.model = ("long-"):rep(20)
      return vim.api.nvim_eval_statusline(require("agent-ls.status").winbar(), { maxwidth = 50 }).str
    """)
    assert "manual" in shown
    assert shown.endswith("long- ")
    assert len(shown) == 50
