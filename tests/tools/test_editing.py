"""The tools that change files on disk."""

import os
import subprocess

import pytest

from agent_ls import tools
from agent_ls.api import DirectTool
from tests.support.model_server import call, calls, edit, read, say
from tests.support.user import ALLOW

BOM = b"\xef\xbb\xbf"

READING = ["read_file", "grep", "list_files", "find_definition", "find_references", "diagnostics", "task"]


@pytest.mark.parametrize(
    ("before", "old", "new", "after"),
    [
        (b"p\r\nq\r\nr\r\n", "p\nq", "p\nX\nq", b"p\r\nX\r\nq\r\nr\r\n"),
        (b"p\r\nq\r\nr\r\n", "q", "q\nY", b"p\r\nq\r\nY\r\nr\r\n"),
        (b"p\nq\n", "p\r\nq", "p\r\nX\r\nq", b"p\nX\nq\n"),
        (b"p\rq\r", "q\n", "q\nr\n", b"p\rq\rr\r"),
        (b"a\r\nb\nc\r\nd", "b", "B", b"a\r\nB\nc\r\nd"),
        (BOM + b"x=1\n", "x=1", "x=2", BOM + b"x=2\n"),
        (b"# caf\xe9\nn=1\n", "n=1", "n=2", b"# caf\xe9\nn=2\n"),
        (b"# caf\xe9\nn=1\n", "café", "thé", b"# th\xe9\nn=1\n"),
        (b"# \xd6\xd0\xce\xc4\nn=1\n", "n=1", "n=2", b"# \xd6\xd0\xce\xc4\nn=2\n"),
        (b"# coding: cp932\n\x87\x90 n=1\n", "n=1", "n=2", b"# coding: cp932\n\x87\x90 n=2\n"),
        (
            "ä ö ü a=1".encode() + b" \xff b=1\n",
            "b=1",
            "b=2",
            "ä ö ü a=1".encode() + b" \xff b=2\n",
        ),
        (b"\xff\xfek\x00\n\x00", "k", "m", b"\xff\xfem\x00\n\x00"),
        ("key = 1\r\n".encode("utf-16-be"), "1", "😀", "key = 😀\r\n".encode("utf-16-be")),
        (b"HERE\n", "HERE", r"$$ $& $' \1 \g<0> C:\new", rb"$$ $& $' \1 \g<0> C:\new" + b"\n"),
        (b"", "", "first\n", b"first\n"),
    ],
)
async def test_an_edit_changes_only_the_bytes_asked_for(run, write, before, old, new, after):
    path = write("f.txt", before)
    assert "\ufeff" not in await run("read_file", path="f.txt")
    await run("edit_file", path="f.txt", old_string=old, new_string=new)
    assert path.read_bytes() == after


async def test_replace_all_and_write_file_keep_line_ends_and_mark(run, write):
    path = write("f", BOM + b"q\r\nq\r\n")
    await run("read_file", path="f")
    await run("edit_file", path="f", old_string="q", new_string="q\nY", replace_all=True)
    assert path.read_bytes() == BOM + b"q\r\nY\r\nq\r\nY\r\n"
    await run("write_file", path="f", content='print("a\\nb")\nx\n')
    assert path.read_bytes() == BOM + b'print("a\\nb")\r\nx\r\n'


async def test_mode_and_links_are_kept(run, write, root):
    script = write("real.sh", "one\n")
    script.chmod(0o751)
    (root / "soft").symlink_to("real.sh")
    await run("read_file", path="soft")
    await run("edit_file", path="soft", old_string="one", new_string="two")
    assert (root / "soft").is_symlink()
    assert script.read_text() == "two\n"
    assert script.stat().st_mode & 0o777 == 0o751
    os.link(script, root / "hard")
    await run("edit_file", path="real.sh", old_string="two", new_string="3")
    assert (root / "hard").read_text() == "3\n"
    assert sorted(os.listdir(root)) == ["hard", "real.sh", "soft"]


@pytest.mark.parametrize(
    ("content", "arguments", "told"),
    [
        (b"all:\n\tcc a.c\n", {"old_string": "    cc a.c", "new_string": "    cc b.c"}, ["tabs", "2\t\tcc a.c"]),
        (b"a\ntotal = price * count\n", {"old_string": "total = price*qty", "new_string": "x"}, ["2\ttotal = price"]),
        (b"x\ny\nx\n", {"old_string": "x", "new_string": "z"}, ["lines 1, 3", "replace_all"]),
        (b"aaa\n", {"old_string": "aa", "new_string": "b"}, ["more than once"]),
        (b"caf\xe9\n", {"old_string": "caf", "new_string": "中"}, ["uncertain", "中"]),
        (b"# coding: cp1252\ncaf\xe9\n", {"old_string": "caf", "new_string": "中"}, ["cp1252", "中"]),
        (b"alpha\nbeta\n", {"old_string": "1\talpha\n2\tbeta", "new_string": "c"}, ["line numbers"]),
        (b"a\nb\n", {"old_string": "a\nb", "new_string": "1\ta\n2\tc"}, ["line numbers"]),
        (b"a\n", {"old_string": "a", "new_string": "a"}, ["the same"]),
        (b"a\n", {"old_string": "", "new_string": "b"}, ["empty"]),
        (b"a\n", {"old_string": "a"}, ["old_string and new_string"]),
        (
            b"a\nb\n",
            {"edits": [{"old_string": "a", "new_string": "A"}, {"old_string": "zz", "new_string": "Z"}]},
            ["Edit 2 of 2", "none was made"],
        ),
    ],
)
async def test_a_bad_edit_changes_nothing_and_says_why(run, write, content, arguments, told):
    path = write("f", content)
    await run("read_file", path="f")
    result = await run("edit_file", path="f", **arguments)
    assert [phrase for phrase in told if phrase not in result] == []
    assert path.read_bytes() == content


async def test_edits_apply_in_order(run, write):
    path = write("f", "a\nb\n")
    await run("read_file", path="f")
    await run(
        "edit_file", path="f", edits=[{"old_string": "a", "new_string": "x"}, {"old_string": "x\nb", "new_string": "y"}]
    )
    assert path.read_text() == "y\n"


async def test_an_unread_file_is_refused(run, write):
    path = write("f", "a\n")
    assert "read_file first" in await run("edit_file", path="f", old_string="a", new_string="b")
    assert "read_file first" in await run("write_file", path="f", content="b")
    assert path.read_text() == "a\n"


async def test_our_own_changes_count_as_reading(run, root):
    await run("write_file", path="new/f", content="a\n")
    await run("rename", path="new/f", new_path="g")
    await run("edit_file", path="g", old_string="a", new_string="b")
    await run("write_file", path="g", content="c\n")
    assert (root / "g").read_text() == "c\n"


@pytest.mark.parametrize("now", ["x = 10\nb\n", "y = 1\nb\n"])
async def test_text_changed_since_the_read_is_refused(run, write, now):
    write("f", "x = 1\nb\n")
    await run("read_file", path="f")
    path = write("f", now)
    assert "Read it again" in await run("edit_file", path="f", old_string="x = 1", new_string="x = 2")
    assert path.read_text() == now


async def test_a_change_elsewhere_is_no_obstacle_but_still_unread(run, write):
    write("f", "a\nb\n")
    await run("read_file", path="f")
    path = write("f", "a\nmine\n")
    await run("edit_file", path="f", old_string="a\n", new_string="A\n")
    assert "Read it again" in await run("write_file", path="f", content="A\nb\nc\n")
    assert path.read_text() == "A\nmine\n"


async def test_a_table_may_start_its_rows_with_numbers(run, write, root):
    write("code", "alpha\nbeta\n")
    await run("read_file", path="code")
    assert "line numbers" in await run("write_file", path="copy", content="1\talpha\n2\tbeta\n")
    await run("write_file", path="table.tsv", content="1\tAnn\n2\tBo\n")
    await run("edit_file", path="table.tsv", old_string="2\tBo", new_string="2\tBo\n3\tCy")
    assert (root / "table.tsv").read_text() == "1\tAnn\n2\tBo\n3\tCy\n"


async def test_rename_never_destroys_a_file(run, write):
    one, other = write("a", b"\0\1"), write("b", "keep")
    assert "exists already" in await run("rename", path="a", new_path="b")
    assert one.read_bytes() == b"\0\1"
    assert other.read_text() == "keep"


async def test_folders_and_links_can_be_renamed_and_deleted(run, write, root):
    write("old/deep/x", b"\0binary")
    (root / "old/link").symlink_to(write("target", "kept"))
    await run("rename", path="old", new_path="new")
    assert sorted(os.listdir(root)) == ["new", "target"]
    assert (root / "new/deep/x").read_bytes() == b"\0binary"
    await run("delete", path="new/link")
    await run("delete", path="new")
    assert os.listdir(root) == ["target"]
    assert "must stay" in await run("delete", path=".")


async def test_a_change_that_fails_half_way_is_reverted(start, model, write, root):
    write("old/a", "A")
    write("old/b", "B")
    user = start()
    user.will_answer(lambda params: write("new/b", "mine") and ALLOW)
    model.script(call("rename", path="old", new_path="new"), say("ok"))
    await user.says("move")
    assert "Nothing was changed" in model.results[-1]
    assert {str(path.relative_to(root)): path.read_text() for path in root.glob("*/*")} == {
        "old/a": "A",
        "old/b": "B",
        "new/b": "mine",
    }


@pytest.mark.parametrize(
    ("meanwhile", "after", "told"),
    [("a\nb\nmine\n", "A\nb\nmine\n", "+mine"), ("mine\nb\nc\n", "mine\nb\nc\n", "same lines")],
)
async def test_the_disk_is_checked_again_after_approval(start, model, write, meanwhile, after, told):
    path, user = write("f", "a\nb\nc\n"), start()
    user.will_answer(lambda params: write("f", meanwhile) and ALLOW)
    model.script(read("f"), edit("f", "a", "A"), say("ok"))
    await user.says("edit")
    assert path.read_text() == after
    assert told in model.results[-1]


async def test_a_file_created_during_approval_is_not_overwritten(start, model, write, root):
    user = start()
    user.will_answer(lambda params: write("f", "mine") and ALLOW)
    model.script(call("write_file", path="f", content="theirs"), say("ok"))
    await user.says("write")
    assert (root / "f").read_text() == "mine"


async def test_a_placeholder_is_flagged_in_the_approval(start, model, write):
    write("f.py", "a = 1\nb = 2\nc = 3\nd = 4\n")
    user = start()
    model.script(read("f.py"), edit("f.py", "b = 2\nc = 3\nd = 4", "# ... rest of the code"), say("ok"))
    await user.says("write")
    assert "# ... rest of the code" in user.approvals[0]["warnings"][0]


async def test_no_fs_write_removes_the_changing_tools(start, model, root):
    model.script(call("write_file", path="f", content="x"), say("ok"))
    await start(no_fs_write=True, auto=True).says("write")
    assert [tool["function"]["name"] for tool in model.requests[0]["tools"]] == READING
    assert "no tool write_file" in model.results[-1]
    assert os.listdir(root) == []


async def test_a_trailing_slash_means_a_folder(run, write, root):
    write("m.py", "x")
    await run("rename", path="m.py", new_path="lib/")
    assert "names a folder" in await run("write_file", path="new/", content="x")
    assert [str(path.relative_to(root)) for path in sorted(root.rglob("*"))] == ["lib", "lib/m.py"]


async def test_numbered_rows_can_be_added_to_a_table(run, write):
    path = write("t.tsv", "id\tname\n")
    await run("read_file", path="t.tsv")
    await run("edit_file", path="t.tsv", old_string="name\n", new_string="name\n1\tann\n2\tjo\n")
    assert path.read_text() == "id\tname\n1\tann\n2\tjo\n"


@pytest.mark.parametrize("size", [1024, 4096, 8000, 8192, 65536])
async def test_a_character_that_straddles_the_end_of_a_sample_is_still_text(run, write, size):
    path = write("f", b"x" * (size - 1) + b"\xc3\xa9\n")
    assert "xxé" in await run("grep", pattern="é")
    assert (await run("read_file", path="f")).startswith("1\txxx")
    await run("edit_file", path="f", old_string="é", new_string="ü")
    assert path.read_bytes() == b"x" * (size - 1) + b"\xc3\xbc\n"


async def test_several_edits_of_one_file_in_one_reply_are_all_kept(start, model, write):
    path = write("f", "a\nb\nc\n")
    edits = [("edit_file", {"path": "f", "old_string": each, "new_string": each.upper()}) for each in "abc"]
    model.script(read("f"), calls(*edits), say("ok"))
    await start(auto=True).says("go")
    assert path.read_text() == "A\nB\nC\n"


async def test_a_tracked_file_with_an_unusual_name_is_listed_and_the_exact_name_wins(run, write, root):
    write("dé jà/ü #1.py", "x")
    write("a\u00a0b.txt", "no-break")
    write("a b.txt", "plain")
    subprocess.run("git init -q && git add .", shell=True, cwd=root, check=True)
    assert await run("list_files") == "a b.txt\na\u00a0b.txt\ndé jà/ü #1.py"
    assert [await run("read_file", path=f"a{space}b.txt") for space in "\u00a0 "] == ["1\tno-break", "1\tplain"]


def test_a_direct_tool_that_may_write_is_left_out_where_nothing_may_change(monkeypatch):
    class Touch(DirectTool):
        """Touch a file."""

        name = "touch"
        category = "filesystem_write"

    monkeypatch.setattr(tools, "_DEFAULT", (*tools._DEFAULT, Touch))
    assert list(tools.toolset(changing=False, shell=True)) == [*READING, "command_output", "run_command"]
