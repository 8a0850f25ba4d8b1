"""read_file, grep and list_files, and what they may reach."""

import asyncio
import os
import time

import pytest

from tests.support.model_server import call, read, say
from tests.support.user import ALLOW


async def test_lines_are_numbered_and_the_cap_says_how_to_go_on(run, write):
    write("f", "a\x0cb\u2028c\r\nd\ne\n")
    assert await run("read_file", path="f") == "1\ta\x0cb\u2028c\n2\td\n3\te"
    assert await run("read_file", path="f", offset=2, limit=1) == (
        "2\td\n[Lines 2-2 of 3. To go on, call read_file with offset=3.]"
    )
    assert "only 3 lines" in await run("read_file", path="f", offset=9)


async def test_a_read_is_cut_to_fit_the_window(start, model, write):
    write("big", "some words on a line\n" * 2000)
    model.script(read("big"), say("ok"))
    await start(ctx_size=4096).says("read")
    assert len(model.results[0]) < 2600
    assert "offset=" in model.results[0]


async def test_one_huge_line_does_not_fill_the_context(run, write):
    write("min.js", "a" * 10**6 + "FINDME" + "b" * 10**6)
    found, shown = await run("grep", pattern="FINDME"), await run("read_file", path="min.js")
    assert "column 1000001" in found
    assert "aFINDMEb" in found
    assert "Use grep" in shown
    assert len(found) + len(shown) < 3000


async def test_what_is_no_text_file_gets_a_clear_error(run, write, root):
    write("sub/image.bin", b"\x89PNG\0\0\0\rIHDR" + bytes(range(256)))
    os.mkfifo(root / "pipe")
    (root / "loop").symlink_to("loop")
    assert "binary" in await run("read_file", path="sub/image.bin")
    assert "folder" in await run("read_file", path="sub")
    assert "not a regular file" in await run("read_file", path="pipe")
    assert "too long" in await run("read_file", path="x" * 300)
    assert (await run("read_file", path="loop")).startswith("Error: loop")


async def test_unusual_names_are_listed_and_look_alikes_suggested(run, write, root):
    write("dé jà/ü #1.py", "x")
    write("a\u00a0b.txt", "y")
    (root / os.fsdecode(b"caf\xe9")).write_text("z")
    assert await run("list_files") == "a\u00a0b.txt\ncaf\ufffd\ndé jà/ü #1.py"
    assert await run("read_file", path="a\u00a0b.txt") == "1\ty"
    assert "a\\xa0b.txt" in await run("read_file", path="a b.txt")


async def test_searches_skip_what_is_ignored(run, write):
    write(".gitignore", b"\xef\xbb\xbf*.log\r\n!keep.log\r\nbuild/\r\n!\r\n")
    write("src/.gitignore", "generated.py\n")
    for name in (
        "a.log",
        "keep.log",
        "build/x",
        "node_modules/x",
        "target/x",
        ".git/x",
        "src/generated.py",
        "src/b.log",
    ):
        write(name, "needle\n")
    write("src/main.py", "one\nneedle\nneedle again\n")
    write("wide.txt", "needle\n".encode("utf-16"))
    write(".env", "needle\n")
    assert await run("grep", pattern="^ne+dle") == (
        "keep.log\n  1: needle\nwide.txt\n  1: needle\nsrc/main.py\n  2: needle\n  3: needle again"
    )
    assert await run("list_files", path="src") == "src/.gitignore\nsrc/main.py"
    assert await run("list_files", glob="*.{py,txt}") == "wide.txt\nsrc/main.py"
    assert await run("grep", pattern="needle", path="build") == "build/x\n  1: needle"


async def test_grep_stops_at_100_matches_and_says_so(run, write):
    write("f", "hit\n" * 100)
    assert "Stopped" not in await run("grep", pattern="hit")
    write("g", "hit\n")
    result = await run("grep", pattern="hit")
    assert result.count(": hit") == 100
    assert "Stopped at 100 matches" in result


async def test_a_slow_pattern_neither_hangs_nor_blocks(run, write):
    write("f", "a" * 100 + "!\na")
    searching, ticks = asyncio.create_task(run("grep", pattern=r"^(a|aa)+$")), []
    while not searching.done():
        await asyncio.sleep(0.01)
        ticks.append(time.monotonic())
    assert "too slow" in await searching
    assert len(ticks) > 20
    assert "too large" in await run("grep", pattern="((a{1000}){1000}){1000}")
    assert "not a valid regular expression" in await run("grep", pattern="f(")


@pytest.mark.parametrize("path", ["../outside/secret", "link", "folder/secret", "{outside}/secret", "~/x"])
async def test_nothing_outside_the_roots_is_reachable(run, root, path):
    outside = root.parent / "outside"
    outside.mkdir()
    (outside / "secret").write_text("needle")
    (root / "link").symlink_to(outside / "secret")
    (root / "folder").symlink_to(outside)
    path = path.format(outside=outside)
    assert "outside the workspace" in await run("read_file", path=path)
    assert "outside the workspace" in await run("write_file", path=path, content="x")
    assert (await run("grep", pattern="needle")).startswith("No matches")
    assert (outside / "secret").read_text() == "needle"


async def test_our_stored_state_is_out_of_reach_inside_the_workspace(run, root, write, monkeypatch):
    monkeypatch.setenv("AGENT_LS_HOME", str(root / "dot/state"))
    write("dot/state/config.toml", "# needle\n")
    assert "stored state" in await run("write_file", path="dot/state/config.toml", content="auto = true")
    assert "must stay" in await run("rename", path="dot", new_path="moved")
    assert (await run("grep", pattern="needle")).startswith("No matches")


async def test_a_secret_is_asked_about_even_in_auto_mode_and_through_a_link(start, model, write, root):
    write(".env", "KEY=1\n")
    write(".env.example", "KEY=\n")
    (root / "notes").symlink_to(".env")
    user = start(auto=True)
    user.will_answer({"decision": "deny"}, ALLOW)
    model.script(read("notes"), read(".env.example"), read(".env"), say("ok"))
    await user.says("read")
    assert [approval["categories"] for approval in user.approvals] == 2 * [["filesystem_read", "secret_file"]]
    assert ["KEY=1" in result for result in model.results] == [False, False, True]


async def test_several_roots_are_told_apart_by_name(start, model, write, root):
    write("api/main.py", "port = 1\n")
    web = write("web/main.py", "port = 2\n")
    edit = call("edit_file", path="web/main.py", old_string="2", new_string="3")
    model.script(call("grep", pattern="port"), read("web/main.py"), edit, say("ok"))
    await start([root / "api", root / "web"], auto=True).says("go")
    assert model.results[0] == "api/main.py\n  1: port = 1\nweb/main.py\n  1: port = 2"
    assert web.read_text() == "port = 3\n"


@pytest.mark.parametrize(
    ("pattern", "lines"), [(r"^\s*def ", ["4"]), (r"\s+$", ["1"]), (r"x[^q]*f", []), (r":\n +p", ["4"])]
)
async def test_grep_crosses_a_line_end_only_where_the_pattern_names_one(run, write, pattern, lines):
    write("a", "x = 1 \n\n\ndef f():\n  pass\n\n")
    assert [line.split(":")[0].strip() for line in (await run("grep", pattern=pattern)).split("\n")[1:]] == lines


async def test_a_glob_starts_at_the_root_or_at_the_folder_that_is_searched(run, write):
    write("src/app/main.py")
    write("src/lib/app/other.py")
    assert await run("list_files", path="src", glob="app/*.py") == "src/app/main.py"
    assert await run("list_files", path="src", glob="src/app/*.py") == "src/app/main.py"


async def test_an_ignore_file_that_is_a_pipe_or_nonsense_is_passed_over(run, write, root):
    write("sub/.gitignore", "[z-a]\n*.log\n")
    write("sub/a.log")
    os.mkfifo(root / ".gitignore")
    assert await run("list_files") == "sub/.gitignore"
