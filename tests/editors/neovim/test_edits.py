"""Approvals, review and edits in a real Neovim."""

import pytest

from tests.support import neovim
from tests.support.model_server import call, calls, edit, read, say
from tests.support.neovim import SERVER, on_both_versions

nvim, version = neovim.nvim, neovim.version

LINES = [f"line {number}" for number in range(1, 31)]
TEXT = "\n".join(LINES) + "\n"
TWO_HUNKS = TEXT.replace("line 2\n", "línea 2 🙂\nextra\n").replace("line 28\n", "LINE 28\n")


def proposes(nvim, model, content, path="a.txt"):
    model.script(read(path), call("write_file", path=path, content=content), say("Finished."))
    nvim.send("change it")
    nvim.sees("Allow once")


@on_both_versions
def test_one_of_two_hunks_reaches_an_unsaved_buffer_and_one_undo_takes_it_back(nvim, model, write):
    path = write("a.txt", "old\n" + TEXT)
    nvim.keys(":edit a.txt<CR>dd")
    proposes(nvim, model, TWO_HUNKS)
    assert "old" not in model.results[0]
    nvim.keys("gh")
    assert nvim.windows == ["agent-ls://current/a.txt", "agent-ls://proposed/a.txt"]
    assert nvim.eval("[&diff, line('.'), diff_hlID(2, 1) > 0]") == [1, 2, 1]
    nvim.keys("yn")
    assert nvim.text("a.txt") + "\n" == TEXT
    nvim.keys("<CR>")
    nvim.finishes("Finished.")
    assert nvim.text("a.txt") + "\n" == TWO_HUNKS.replace("LINE", "line")
    assert path.read_text() == "old\n" + TEXT
    assert nvim.eval("tabpagenr('$')") == 1
    assert "rejected" in model.results[-1]
    nvim.go_to("a.txt")
    nvim.keys("u")
    assert nvim.text("a.txt") + "\n" == TEXT


@on_both_versions
def test_a_clean_buffer_is_saved_unformatted_and_keeps_its_cursor_and_folds(nvim, model, write):
    path = write("a.txt", TEXT)
    nvim.keys(":edit a.txt<CR>10Gzf3j20G3l")
    nvim.command("autocmd BufWritePre * call setline(1, 'formatted')")
    proposes(nvim, model, TWO_HUNKS)
    nvim.keys("ga")
    nvim.finishes("Finished.")
    nvim.go_to("a.txt")
    assert path.read_text() == TWO_HUNKS
    assert nvim.eval("[&modified, line('.'), col('.'), foldclosed(12), foldclosedend(12)]") == [0, 21, 4, 11, 14]
    nvim.keys("u")
    assert nvim.text("a.txt") + "\n" == TEXT


def test_line_ends_come_out_as_proposed(nvim, model, write):
    cases = {
        "append.txt": ("a\n", "a\nb\n", "a\nb\n"),
        "shorten.txt": ("a\nb\n", "a\n", "a\n"),
        "open.txt": ("a\nb", "a\nc", "a\nc"),
        "close.txt": ("a", "a\nb\n", "a\nb\n"),
        "empty.txt": ("", "a\n", "a\n"),
        "dos.txt": ("a\r\nb\r\n", "a\nx\nb\nc\n", "a\r\nx\r\nb\r\nc\r\n"),
    }
    nvim.setup(cmd=nvim.cmd, settings={"auto": True})
    paths = {name: write(name, before) for name, (before, _, _) in cases.items()}
    for name, (_, content, _) in cases.items():
        nvim.command(f"edit {name}")
        model.script(calls(("read_file", {"path": name}), ("write_file", {"path": name, "content": content})))
    model.script(say("Finished."))
    nvim.send("go")
    nvim.finishes("Finished.")
    assert {name: path.read_bytes().decode() for name, path in paths.items()} == {
        name: after for name, (_, _, after) in cases.items()
    }
    assert nvim.text("dos.txt") == "a\nx\nb\nc"


def test_typing_during_a_review_is_kept_and_stays_unsaved(nvim, model, write):
    path = write("a.txt", TEXT)
    nvim.command("edit a.txt")
    proposes(nvim, model, TWO_HUNKS)
    nvim.keys("ghgT")
    nvim.go_to("a.txt", "line 15")
    nvim.keys("A mine<Esc>gtga")
    nvim.finishes("Finished.")
    assert nvim.text("a.txt") + "\n" == TWO_HUNKS.replace("line 15", "line 15 mine")
    assert path.read_text() == TEXT


def test_a_stale_edit_is_refused(nvim, write):
    uri = write("a.txt", TEXT).as_uri()
    nvim.keys(":edit a.txt<CR>:Agent<CR><Esc>")
    nvim.until(lambda: "manual" in nvim.status)
    nvim.go_to("a.txt")
    nvim.keys("dd")
    start = {"line": 0, "character": 0}
    change = {
        "textDocument": {"uri": uri, "version": 0},
        "edits": [{"range": {"start": start, "end": start}, "newText": "x"}],
    }
    answer = nvim.lua('return require("agent-ls.edits").apply(...)', {"edit": {"documentChanges": [change]}})
    assert answer == {"applied": False, "failureReason": "the buffer has changed"}
    assert nvim.text("a.txt").split("\n") == LINES[1:]


def test_a_denial_with_a_note_and_a_closed_review_change_nothing(nvim, model, write):
    shown, unopened = write("a.txt", "a\n"), write("b.txt", "b\n")
    nvim.command("edit a.txt | set autowriteall | autocmd TextChanged,BufLeave *.txt silent! update")
    model.script(read("a.txt"), read("b.txt"), edit("a.txt", "a", "A"), edit("b.txt", "b", "B"), say("Finished."))
    nvim.send("go")
    nvim.sees("Allow edit_file a.txt?")
    nvim.keys("gnkeep it small<CR>")
    nvim.sees("Allow edit_file b.txt?")
    nvim.keys("gh:quit<CR>")
    nvim.until(lambda: nvim.eval("tabpagenr('$')") == 1)
    assert "Waiting for you" in nvim.status
    nvim.go_to("agent-ls://chat", "gd  Deny")
    nvim.keys("<CR>")
    nvim.finishes("Finished.")
    assert "keep it small" in model.results[-2]
    assert "Note: keep it small" in nvim.chat
    assert shown.read_text() == "a\n"
    assert unopened.read_text() == "b\n"
    assert nvim.text("a.txt") == "a"


def test_allowing_after_a_review_leaves_out_what_was_rejected(nvim, model, write):
    path = write("a.txt", TEXT)
    proposes(nvim, model, TWO_HUNKS)
    nvim.keys("ghnq")
    nvim.sees("leaves out the 1 hunk")
    nvim.command("Agent allow")
    nvim.finishes("Finished.")
    assert path.read_text() == TEXT.replace("line 28", "LINE 28")


def test_a_review_covers_several_files(nvim, model, write, root):
    write("old/a.txt", "a\n")
    write("old/b.txt", "b\n")
    model.script(call("delete", path="old"), say("Finished."))
    nvim.send("go")
    nvim.sees("Allow once")
    nvim.keys("ghn")
    assert nvim.current == "agent-ls://proposed/old/b.txt"
    nvim.keys("y<CR>")
    nvim.finishes("Finished.")
    assert [path.name for path in (root / "old").iterdir()] == ["a.txt"]


@pytest.mark.parametrize("window", ["agent-ls://input", "agent-ls://chat"])
def test_words_typed_as_an_approval_appears_approve_nothing(nvim, model, write, window):
    path = write("a.txt", "a\n")
    model.script(call("delete", path="a.txt"))
    nvim.send("go")
    nvim.sees("Allow once")
    nvim.go_to(window)
    nvim.keys("<CR>iyes please<CR>")
    assert nvim.draft == "yes please\n"
    assert path.exists()
    assert "Waiting for you" in nvim.status


def test_a_standing_answer_holds_and_a_resolved_question_disappears(nvim, model, root):
    writes = [call("write_file", path=name, content="x\n") for name in ("a.txt", "b.txt")]
    model.script(*writes, call("run_command", command="echo one > c.txt\necho two"), say("Other topic."))
    nvim.send("go")
    nvim.sees("Always allow")
    nvim.keys("gs")
    nvim.sees("Allow run_command")
    assert "echo two" in nvim.chat
    assert (root / "b.txt").exists()
    nvim.keys("<C-c>")
    nvim.send("never mind")
    nvim.finishes("Other topic.")
    assert "Allow once" not in nvim.chat


@on_both_versions
def test_open_files_are_renamed_and_deleted(nvim, model, write, root):
    write("a.txt", "saved\n")
    write("b.txt", "b\n")
    nvim.setup(cmd=nvim.cmd, settings={"auto": True})
    nvim.keys(":edit b.txt<CR>:split a.txt<CR>ounsaved<Esc>")
    model.script(call("rename", path="a.txt", new_path="new/c.txt"), call("delete", path="b.txt"))
    model.script(read("new/c.txt"), say("Finished."))
    nvim.send("go")
    nvim.finishes("Finished.")
    assert "unsaved" in model.results[-1]
    assert {path.name: path.read_text() for path in root.rglob("*.txt")} == {"c.txt": "saved\n"}
    assert len(nvim.windows) == 4
    assert nvim.eval("[bufexists('a.txt'), bufexists('b.txt')]") == [0, 0]
    nvim.go_to("new/c.txt")
    nvim.command("write")
    assert (root / "new/c.txt").read_text() == "saved\nunsaved\n"


def test_the_model_hears_of_the_errors_that_its_edit_made(nvim, model, write):
    write("a.txt", "old BAD\nfine\n")
    nvim.command("edit a.txt")
    nvim.lua("""
      local buffer, namespace = vim.api.nvim_get_current_buf(), vim.api.nvim_create_namespace("linter")
      local function lint()
        local found = {}
        for row, line in ipairs(vim.api.nvim_buf_get_lines(buffer, 0, -1, true)) do
          table.insert(found, line:find("BAD") and { lnum = row - 1, col = 0, message = line } or nil)
        end
        vim.diagnostic.set(namespace, buffer, found)
      end
      lint()
      vim.api.nvim_buf_attach(buffer, false, { on_lines = function() vim.defer_fn(lint, 200) end })
    """)
    proposes(nvim, model, "old BAD\nnew BAD\n")
    nvim.keys("ga")
    nvim.finishes("Finished.")
    assert model.results[-1].endswith("new errors:\na.txt:2: new BAD")
    assert "New error: a.txt:2: new BAD" in nvim.chat


def test_two_roots_hold_whatever_the_current_folder(nvim, model, write, root):
    api, web = write("api/main.py", "api\n"), write("web/main.py", "web\n")
    script = 'local cmd, roots = ...; require("agent-ls").setup({ cmd = cmd, roots = function() return roots end })'
    nvim.lua(script, nvim.cmd, [str(root / "api"), str(root / "web")])
    nvim.command("edit web/main.py")
    proposes(nvim, model, "WEB\n", str(web))
    nvim.command("tabedit api/main.py | cd api | Agent allow")
    nvim.finishes("Finished.")
    assert api.read_text() == "api\n"
    assert web.read_text() == "WEB\n"
    assert nvim.text(str(web)) == "WEB"


def test_the_real_model_fixes_an_unsaved_buffer(nvim, real_model, write):
    path = write("calc.py", "# nothing yet\n")
    nvim.patience = 200
    nvim.setup(cmd=[*SERVER, "--model", real_model])
    nvim.command("edit calc.py | call setline(1, ['def add(a, b):', '    return a - b'])")
    nvim.send("add() gives the wrong result. Fix it.")
    nvim.sees("Allow once")
    nvim.keys("ghy<CR>")
    nvim.sees("Edited calc.py")
    assert "return a + b" in nvim.text("calc.py")
    assert path.read_text() == "# nothing yet\n"


@on_both_versions
def test_an_edit_in_the_middle_of_typing_is_an_undo_step_of_its_own(nvim, model, write):
    write("a.txt", TEXT)
    nvim.command("edit a.txt")
    proposes(nvim, model, TWO_HUNKS)
    nvim.go_to("a.txt", "line 15")
    nvim.keys("A before<Cmd>Agent allow<CR>")
    nvim.finishes("Finished.")
    nvim.keys(" after<Esc>")
    assert nvim.text("a.txt") + "\n" == TWO_HUNKS.replace("line 15", "line 15 before after")
    nvim.keys("uu")
    assert nvim.text("a.txt") + "\n" == TEXT.replace("line 15", "line 15 before")


@on_both_versions
def test_files_that_changed_on_disk_raise_no_prompt(nvim, model, write):
    write("a.txt", "a\n")
    write("b.txt", "b\n")
    nvim.setup(cmd=nvim.cmd, settings={"auto": True})
    nvim.keys(":edit b.txt<CR>:split a.txt<CR>:Agent<CR>")
    nvim.until(lambda: "auto" in nvim.status)
    path = write("a.txt", "a\nfrom outside\n")
    model.script(read("a.txt"), edit("a.txt", "a\n", "A\n"), call("run_command", command="echo more >> b.txt"))
    model.script(say("Finished."))
    nvim.keys("go<C-s>")
    nvim.finishes("Finished.")
    assert path.read_text() == "A\nfrom outside\n"
    assert nvim.text("a.txt") == "A\nfrom outside"
    nvim.until(lambda: nvim.text("b.txt") == "b\nmore")


def test_an_approval_shows_its_request_and_its_warnings(nvim, model, write):
    write("a.txt", TEXT)
    nvim.setup(cmd=[*nvim.cmd, "--tool", "request_permission"])
    model.script(call("request_permission", tool="delete", target="a.txt", reason="It is old.", fallback="Keep it."))
    model.script(read("a.txt"), call("write_file", path="a.txt", content="# rest of the code\n"))
    nvim.send("go")
    nvim.sees("Reason: It is old.\n  If denied: Keep it.")
    nvim.keys("gd")
    nvim.sees("replaced by a placeholder")
    assert "-line 30" not in nvim.chat
    nvim.go_to("agent-ls://chat", "more lines")
    nvim.keys("<Tab>")
    assert "-line 30" in nvim.chat
