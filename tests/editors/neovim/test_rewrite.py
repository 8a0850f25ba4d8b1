"""Rewriting in place, reviewing a turn and opening references, in real Neovim."""

import threading

import pytest

from tests.support import neovim
from tests.support.model_server import DONE, Reply, call, delta, edit, read, say, stall
from tests.support.neovim import on_both_versions

nvim, version = neovim.nvim, neovim.version

SOURCE = "def f(a):\n    b = a\n    return b\n"
RESULT = "def f(a):\n    b = -a\n    return b\n"
NEGATED = "```python\nb = -a\n```"
_VIRTUAL_TEXT = """
local found = {}
for _, mark in ipairs(vim.api.nvim_buf_get_extmarks(vim.fn.bufnr("a.py"), -1, 0, -1, { details = true })) do
  for _, line in ipairs(mark[4].virt_lines or { mark[4].virt_text }) do
    table.insert(found, mark[2] + 1 .. ":" .. vim.iter(line):map(function(chunk) return chunk[1] end):join(""))
  end
end
return found
"""


@pytest.fixture
def path(nvim, write):
    path = write("a.py", SOURCE)
    nvim.command("edit a.py | 2 | map gr <Plug>(agent-rewrite)")
    return path


def drawn(nvim):
    return [line.rstrip() for line in nvim.lua(_VIRTUAL_TEXT)]


def sees_at_the_code(nvim, text):
    nvim.until(lambda: any(text in line for line in drawn(nvim)))


def instruct(nvim, text):
    nvim.until(lambda: nvim.eval("&filetype") == "agent-ls-instruction")
    nvim.keys(f"{text}<CR>")
    nvim.until(lambda: nvim.current == "a.py")


@on_both_versions
def test_an_operator_rewrites_in_place_and_one_undo_takes_it_back(nvim, model, path):
    nvim.command("nnoremap <buffer> gd <Cmd>let g:mine = 1<CR>")
    model.script(say("```\nb = 0 - a\n```"), say(NEGATED))
    nvim.keys("gr_")
    instruct(nvim, "negate it")
    sees_at_the_code(nvim, "2:    b = 0 - a")
    nvim.keys("gn")
    instruct(nvim, "no zero")
    sees_at_the_code(nvim, "2:    b = -a")
    assert nvim.text("a.py") + "\n" == path.read_text() == SOURCE
    nvim.keys("ga")
    nvim.until(lambda: path.read_text() == RESULT and not drawn(nvim))
    assert nvim.windows == ["a.py"]
    nvim.keys("ugd")
    assert nvim.text("a.py") + "\n" == SOURCE
    assert nvim.eval("g:mine") == 1


@pytest.mark.parametrize(
    ("keys", "reply", "result"),
    [
        ("$v:Agent rewrite negate<CR>", "-a", RESULT),
        ("$grl", "-a", RESULT),
        (":2,3Agent rewrite shorten<CR>", "return a", "def f(a):\n    return a\n"),
        ("^:Agent insert log it<CR>", "log(a)", "def f(a):\n    log(a)\n    b = a\n    return b\n"),
    ],
)
def test_each_kind_of_range(nvim, model, path, keys, reply, result):
    model.script(say(reply))
    nvim.keys(keys)
    if "Agent" not in keys:
        instruct(nvim, "negate")
    sees_at_the_code(nvim, "accept")
    nvim.keys("ga")
    nvim.until(lambda: path.read_text() == result)


@pytest.mark.parametrize(
    ("reply", "shown", "key"), [(stall("b"), "Rewriting", "<Esc>"), (say(NEGATED), "accept", "gd")]
)
def test_cancelling_and_rejecting_leave_nothing(nvim, model, path, reply, shown, key):
    model.script(reply)
    nvim.keys(":Agent rewrite negate<CR>")
    sees_at_the_code(nvim, shown)
    nvim.keys(key)
    nvim.until(lambda: not drawn(nvim) and nvim.lua('return next(require("agent-ls.session").running) == nil'))
    assert nvim.text("a.py") + "\n" == SOURCE
    assert nvim.eval("maparg('<Esc>', 'n')") == ""


def test_typing_above_moves_the_diff_and_typing_inside_is_kept(nvim, model, path):
    go_on = threading.Event()
    model.script(Reply([go_on, delta(content=NEGATED), delta("stop"), DONE]))
    nvim.keys(":Agent rewrite negate<CR>")
    nvim.until(lambda: model.requests)
    nvim.keys("ggO# mine<Esc>")
    go_on.set()
    sees_at_the_code(nvim, "3:    b = -a")
    nvim.keys("3GA + 1<Esc>ga")
    nvim.until(lambda: any("changed meanwhile" in each for each in nvim.notifications))
    assert nvim.text("a.py") == "# mine\ndef f(a):\n    b = a + 1\n    return b"


@on_both_versions
def test_a_turns_files_are_kept_or_taken_back_from_the_quickfix_list(nvim, model, path, root):
    nvim.setup(cmd=[*nvim.cmd, "--mode", "edits"])
    created = call("write_file", path="b.py", content="B = 1\n")
    model.script(read("a.py"), edit("a.py", "= a", "= -a"), created, say("Finished."))
    nvim.send("go")
    nvim.finishes("Changed 2 files:\n  a.py +1 -1\n  b.py (new) +1 -0")
    nvim.keys("gc")
    nvim.until(lambda: nvim.eval("&buftype") == "quickfix")
    assert nvim.eval("getline(1, '$')") == ["a.py|2| +1 -1", "b.py|1| new  +1 -0"]
    assert nvim.eval("[getbufline(winbufnr(1), 2), getwinvar(1, '&diff'), getwinvar(2, '&diff')]") == [
        ["    b = a"],
        1,
        1,
    ]
    nvim.keys("gd")
    nvim.until(lambda: nvim.eval("len(getqflist())") == 1)
    assert path.read_text() == nvim.text("a.py") + "\n" == SOURCE
    assert "b.py" in nvim.windows
    nvim.keys("ga")
    assert nvim.eval("tabpagenr('$')") == 1
    assert (root / "b.py").exists()


@pytest.mark.parametrize(
    ("reference", "under_cursor", "line"),
    [("src/cart.py:2.", "cart", 2), ("`cart.py`", "cart", 1), ("[the total](src/cart.py#L3)", "total", 3)],
)
def test_a_reference_opens_at_its_line_in_the_users_window(nvim, model, path, write, reference, under_cursor, line):
    write("src/cart.py", SOURCE)
    model.script(say(f"See {reference}"))
    nvim.send("where?")
    nvim.finishes("See")
    nvim.go_to("agent-ls://chat", under_cursor)
    nvim.keys("gF")
    nvim.until(lambda: nvim.current.endswith("src/cart.py"))
    assert nvim.eval("[line('.'), winnr(), winnr('$')]") == [line, 1, 3]


def test_a_restart_keeps_the_model_that_was_picked(nvim, model):
    model.pages["/v1/models"]["data"].append({"id": "larger"})
    nvim.send("/model larger")
    nvim.finishes("The model is now larger")
    nvim.command("Agent restart")
    model.script(say("Hello."))
    nvim.send("hi")
    nvim.finishes("Hello.")
    assert model.requests[-1]["model"] == "larger"
