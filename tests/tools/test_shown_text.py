"""Text that any tool has shown counts as read."""

import pytest

from tests.support.model_server import calls, edit, say

TEXT = "one\ntwo\nthree\nfour\nfive\nsix\nseven\n"


async def test_grep_gives_each_line_of_context_once(run, write):
    write("a.txt", TEXT)
    assert await run("grep", pattern="one|two|seven", context=1) == (
        "a.txt\n  1: one\n  2: two\n  3- three\n  --\n  6- six\n  7: seven"
    )
    assert run.turn.of("tool_result")[0]["headline"] == "3 matches"


async def test_an_edit_may_follow_grep(run, write):
    path = write("a.txt", TEXT)
    await run("grep", pattern="two")
    await run("edit_file", path="a.txt", old_string="two", new_string="2")
    assert path.read_text() == TEXT.replace("two", "2")


async def test_a_file_is_replaced_only_if_grep_has_shown_all_of_it(run, write):
    write("a.txt", TEXT)
    await run("grep", pattern="four", context=2)
    assert "would drop line 1" in await run("write_file", path="a.txt", content="new\n")
    await run("grep", pattern="four", context=3)
    assert (await run("write_file", path="a.txt", content="new\n")).startswith("Edited")


async def test_what_a_command_has_shown_may_be_changed_and_nothing_else(run, write):
    write("a.txt", TEXT)
    await run("run_command", command="cat -n a.txt | head -3")
    assert "has not been read" in await run("edit_file", path="a.txt", old_string="five", new_string="5")
    assert "has not been read" in await run("write_file", path="a.txt", content="new\n")
    assert (await run("edit_file", path="a.txt", old_string="two\nthree", new_string="2")).startswith("Edited")
    await run("run_command", command="cat a.txt")
    assert (await run("write_file", path="a.txt", content="new\n")).startswith("Edited")


@pytest.mark.parametrize("now", [TEXT + "eight\n", TEXT.removeprefix("one\n"), TEXT.replace("two", "wo")])
async def test_a_command_s_output_does_not_cover_what_has_changed_since(run, write, now):
    write("a.txt", TEXT)
    await run("run_command", command="cat a.txt")
    write("a.txt", now)
    assert "has not been read" in await run("write_file", path="a.txt", content="new\n")


async def test_a_line_that_only_ends_alike_is_not_shown(run, write):
    write("a.txt", "debug = false\n")
    await run("run_command", command="echo '# debug = false'")
    assert "has not been read" in await run("edit_file", path="a.txt", old_string="false", new_string="true")


async def test_output_from_the_same_reply_has_not_been_read_yet(start, model, write):
    path = write("a.txt", TEXT)
    both = calls(("run_command", {"command": "cat a.txt"}), ("write_file", {"path": "a.txt", "content": "new\n"}))
    model.script(both, say("ok"))
    await start(auto=True, allow_shell=True).says("go")
    assert path.read_text() == TEXT


async def test_a_selection_counts_as_read(start, model, write):
    path = write("a.txt", TEXT)
    selected = {"type": "selection", "uri": path.as_uri(), "text": "two\n", "startLine": 2, "endLine": 2}
    model.script(edit("a.txt", "two", "2"), say("ok"))
    await start(auto=True).says("go", attachments=[selected])
    assert path.read_text() == TEXT.replace("two", "2")
