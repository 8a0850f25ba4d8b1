"""A file is replaced whole only by a model that has seen all of it, and never by a stand-in for its text."""

from pathlib import Path

import pytest

from agent_ls.agent.history import History
from agent_ls.protocol.events import Compacted, Entry
from agent_ls.screen_text import screen_text
from agent_ls.tools.read_file import excerpt
from agent_ls.wording import shortened
from agent_ls.workspace.placeholders import new_cut_mark, stand_in_for_code
from tests.support.model_server import call, edit, read, say

TEXT = "".join(f"line {number}\n" for number in range(1, 101))
CODE = """\
import os


def load(path):
    with open(path) as file:
        return file.read()


def save(path, text):
    folder = os.path.dirname(path)
    os.makedirs(folder)
    open(path, "w").write(text)


LIMIT = 1
"""
LOAD = CODE[CODE.index("def load") : CODE.index("\n\ndef save")]
SAVE_BODY = CODE[CODE.index("    folder") : CODE.index("\n\nLIMIT")]
REPLACE = call("write_file", path="f", content="new\n")


async def work(user, model, *replies, text="go"):
    model.script(*replies, say("ok"))
    await user.says(text)
    return model.results[-1]


async def test_a_file_that_was_read_in_part_is_not_replaced(run, write):
    path = write("f", TEXT)
    await run("read_file", path="f", limit=20)
    await run("read_file", path="f", offset=31)
    assert "lines 21-30" in await run("write_file", path="f", content="new\n")
    assert path.read_text() == TEXT


async def test_reads_add_up_across_an_edit_and_a_rename(run, write, root):
    write("f", TEXT)
    await run("read_file", path="f", limit=50)
    await run("edit_file", path="f", old_string="line 7\n", new_string="one\ntwo\nthree\n")
    await run("rename", path="f", new_path="g")
    assert "lines 53-102" in await run("write_file", path="g", content="new\n")
    await run("read_file", path="g", offset=53)
    await run("write_file", path="g", content="new\n")
    assert (root / "g").read_text() == "new\n"


async def test_reads_of_different_versions_do_not_add_up(run, write):
    write("f", TEXT)
    await run("read_file", path="f", limit=50)
    write("f", TEXT.replace("line 7", "mine"))
    await run("read_file", path="f", offset=51)
    assert "lines 1-50" in await run("write_file", path="f", content="new\n")


async def test_a_line_that_was_cut_is_not_seen_even_after_an_edit_in_it(run, write):
    write("f", "start " + "x" * 3000)
    await run("read_file", path="f")
    await run("edit_file", path="f", old_string="start", new_string="begin")
    assert "too long" in await run("write_file", path="f", content="new\n")


@pytest.mark.parametrize(("text", "told"), [(TEXT, "Edited"), (TEXT * 30, "not seen all")], ids=["whole", "cut"])
async def test_an_attachment_counts_as_far_as_it_goes(start, model, write, text, told):
    write("f", text)
    assert told in await work(start(auto=True), model, REPLACE, text="change @f")


@pytest.mark.parametrize(("limit", "told"), [(100, "Edited"), (20, "not seen all")])
async def test_what_was_shown_is_known_after_a_resume(start, model, write, limit, told):
    write("f", TEXT)
    user = start(auto=True)
    await work(user, model, call("read_file", path="f", limit=limit))
    await user.close()
    assert told in await work(start(auto=True, resume="last"), model, REPLACE)


async def test_a_summarised_read_is_no_longer_seen(start, model, write):
    write("f", TEXT)
    user = start(auto=True)
    await work(user, model, read("f"))
    model.script(say("We read f."))
    await user.says("/compact")
    assert "not seen all" in await work(user, model, edit("f", "line 9\n", "nine\n"), REPLACE)


@pytest.mark.parametrize(("result_limit", "gap"), [(None, None), (200, range(9))])
async def test_an_edit_does_not_vouch_for_a_read_that_compaction_has_cut(start, model, write, result_limit, gap):
    path, user = write("f", TEXT), start(auto=True)
    await work(user, model, read("f"), edit("f", "line 9\n", "line 9\nmore\n"))
    history = History(Entry.model_validate(entry) for entry in (await user.load())["events"])
    compacted = Compacted(keep=[item.seq for item in history.items], result_limit=result_limit)
    history.add(Entry(seq=1000, event=compacted))
    assert history.coverage.first_gap(path, path.read_text()) == gap


async def test_a_file_moved_by_a_patch_is_not_thereby_seen(start, model, write):
    write("old", TEXT)
    moving = call("apply_patch", patch="--- a/old\n+++ b/f\n@@\n-line 1\n+one\n")
    user = start(auto=True, tool=["apply_patch"])
    assert "not seen all" in await work(user, model, call("read_file", path="old", limit=1), moving, REPLACE)


@pytest.mark.parametrize(
    "cut",
    [
        excerpt(["x" * 3000], 1, 1, 9999)[0],
        excerpt(["a", "b"], 1, 1, 99)[0],
        shortened(TEXT, 20),
        screen_text("x" * 2000),
    ],
    ids=["line", "page", "result", "screen"],
)
def test_each_of_our_cuts_is_recognised_unless_the_file_had_it(cut):
    assert new_cut_mark("", cut)
    assert new_cut_mark(cut, f"more\n{cut}") is None


@pytest.mark.parametrize(
    "change",
    [
        call("write_file", path="f", content="a [1,000 more characters]\n"),
        call("write_file", path="new", content="a [1,000 more characters]\n"),
        edit("f", "a", "a [1,000 more characters]"),
        call("apply_patch", patch="--- a/f\n+++ b/f\n@@\n-a\n+a [1,000 more characters]\n"),
    ],
)
async def test_no_tool_writes_a_cut_mark(start, model, write, change):
    write("f", "a\n")
    assert "no part of any file" in await work(start(auto=True, tool=["apply_patch"]), model, read("f"), change)


async def test_a_placeholder_is_refused_in_favour_of_an_edit(run, write):
    path = write("f.py", CODE)
    await run("read_file", path="f.py")
    assert "Use edit_file" in await run("write_file", path="f.py", content="import sys\n# rest of the code unchanged\n")
    assert path.read_text() == CODE


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("f.py", CODE, CODE.replace(SAVE_BODY, "    # 以下は変更なし\n")),
        ("f.py", CODE, CODE.replace(SAVE_BODY, "    ...\n")),
        ("f.py", CODE, CODE.replace(SAVE_BODY, "    pass  # wie zuvor\n")),
        ("f.py", CODE, CODE.replace(SAVE_BODY, '    """Sin cambios."""\n')),
        ("f.py", CODE, CODE.replace(LOAD, "def load(path): ...\n")),
        ("f.py", CODE, "import sys\n\n#остальное без изменений\n"),
        ("f.py", CODE, "# le début est inchangé\nLIMIT = 2\n"),
        ("f.py", CODE, "import os\n\n# 其余不变\n\ndef extra():\n    return 7\n"),
        ("f.js", "function f() {\n  one();\n  two();\n}\ng();\n", "function f() { /* igual */ }\ng(1);\n"),
        ("f.html", "<ul>\n<li>a</li>\n<li>b</li>\n</ul>\n", "<ul>\n<!-- wie gehabt -->\n</ul>\n"),
        ("f.md", "# A\none\ntwo\nthree\n", "# B\n[le reste est identique]\n"),
    ],
)
def test_a_stand_in_is_found_in_any_language(name, old, new):
    assert stand_in_for_code(Path(name), old, new)


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("f.py", CODE, CODE.replace(LOAD, "")),
        ("f.py", CODE, CODE.replace(SAVE_BODY, "    # The library makes the folder.\n    store.put(path, text)\n")),
        ("f.py", CODE, CODE.replace(LOAD, "".join(f"# {line}\n" for line in LOAD.splitlines()))),
        ("f.py", CODE, CODE.replace("LIMIT = 1", "# Other code depends on this.\nLIMIT = 2")),
        ("f.py", CODE, CODE + "\n\nclass Store(Protocol):\n    def put(self): ...\n"),
        ("f.py", CODE, "# A greeting.\n\nprint('hello')\n"),
        ("f.py", "# One.\n# Two.\n# Three.\nx = 1\n", "# All three.\nx = 1\n"),
        ("f.js", "f({\n  a: o.a,\n  b: o.b,\n  c: o.c,\n});\n", "f({\n  ...o,\n});\n"),
        ("f.c", "int a;\nint b;\nint c;\nmain();\n", '#include "abc.h"\nmain();\n'),
        ("f.md", "# A\none\ntwo\nthree\n", "# A\n## Later\n"),
    ],
)
def test_an_honest_rewrite_has_no_stand_in(name, old, new):
    assert stand_in_for_code(Path(name), old, new) is None
