import pytest

from tests.support.commands import state
from tests.support.model_server import call, calls, edit, read, say


async def work(user, model, *replies):
    model.script(*replies, say("done"))
    turn = await user.says(f"task {len(model.requests)}")
    assert [each["content"] for each in turn.of("tool_result") if each["isError"]] == []


@pytest.mark.parametrize("flags", [(), ("--no-save",)])
async def test_undo_restores_every_byte_turn_by_turn(launch, model, write, root, flags):
    write("a.txt", b"\xef\xbb\xbfone\r\ntwo\n")
    write("bin/tool", b"\0\xff").chmod(0o750)
    (root / "link").symlink_to("a.txt")
    editor, states = await launch("--auto", *flags), [state(root)]
    await work(editor, model, read("a.txt"), edit("a.txt", "one", "1"), edit("a.txt", "two", "2"))
    states.append(state(root))
    steps = [("delete", {"path": "link"}), ("rename", {"path": "a.txt", "new_path": "new/deep/b.txt"})]
    steps += [("edit_file", {"path": "new/deep/b.txt", "old_string": "1", "new_string": "uno"})]
    steps += [("write_file", {"path": "a.txt", "content": "other"}), ("delete", {"path": "bin"})]
    await work(editor, model, calls(*steps))
    for expected in reversed(states):
        await editor.says("/undo")
        assert state(root) == expected
    assert "no turn" in (await editor.says("/undo")).notices
    await work(editor, model)
    assert len(model.dialogue) == 1


async def test_undo_refuses_a_line_that_the_user_changed(start, model, write, root):
    user, mine = start(auto=True), write("mine.txt", "one\n")
    await work(user, model, read("mine.txt"), edit("mine.txt", "one", "two"), call("write_file", path="b", content=""))
    mine.write_text("two, and mine\n")
    assert "Changed since that turn: mine.txt." in (await user.says("/undo")).notices
    assert (root / "b").exists()
    assert "task" in (await user.says("/history")).notices
    await user.says("/undo skip")
    assert not (root / "b").exists()
    assert mine.read_text() == "two, and mine\n"


async def test_undo_after_an_undo_in_the_editor_brings_the_disk_along(launch, model, write):
    editor, path = await launch("--auto"), write("a", "one\n")
    editor.open(path)
    await work(editor, model, read("a"), edit("a", "one", "two"))
    editor.type(path, "one\n")
    await editor.says("/undo")
    assert path.read_text() == "one\n"


async def test_undo_in_a_buffer_with_further_typing_says_that_the_disk_is_behind(launch, model, write):
    editor, path = await launch("--auto"), write("a", "one\n\n")
    editor.open(path)
    await work(editor, model, read("a"), edit("a", "one", "two"))
    editor.type(path, "two\n\nmine\n")
    assert "the disk has not followed yet: a." in (await editor.says("/undo")).notices
    assert editor.texts[path] == "one\n\nmine\n"
    assert path.read_text() == "two\n\n"


async def test_a_file_restored_by_hand_is_no_obstacle(start, model, write):
    user, path = start(auto=True), write("a", "one\n")
    await work(user, model, read("a"), edit("a", "one", "two"), edit("a", "two", "three"))
    path.write_text("one\n")
    assert (await user.says("/undo")).stop_reason == "end_turn"
    assert path.read_text() == "one\n"


async def test_a_rename_is_not_undone_over_a_new_file(start, model, write):
    user, path = start(auto=True), write("a", "one\n")
    await work(user, model, call("rename", path="a", new_path="b"))
    path.write_text("new\n")
    assert "Changed since that turn: a." in (await user.says("/undo")).notices
    assert path.read_text() == "new\n"


async def test_undo_works_after_a_resume_a_compaction_and_a_retry(start, model, write, root):
    user, path = start(auto=True), write("a", "one\n")
    await work(user, model, read("a"), edit("a", "one", "two"))
    model.script(call("write_file", path="b", content="x"), say("ok"), say("summary"))
    assert "stay as they are" in (await user.says("/retry")).notices
    await user.says("/compact")
    await user.close()
    await start(resume="last").says("/undo")
    assert path.read_text() == "one\n"
    assert not (root / "b").exists()


async def test_a_change_whose_result_was_never_logged_can_be_undone(start, model, write, home):
    user, path = start(auto=True), write("a", "one\n")
    await work(user, model, read("a"), edit("a", "one", "two"))
    await user.close()
    (log,) = home.glob("sessions/*.ndjson")
    lines = log.read_text().splitlines(keepends=True)
    log.write_text("".join(lines[: 1 + next(n for n, line in enumerate(lines) if "change_journaled" in line)]))
    await start(resume="last").says("/undo")
    assert path.read_text() == "one\n"


async def test_undo_of_an_unsaved_buffer_goes_through_the_editor(launch, model, write):
    editor, path = await launch("--auto"), write("a", "saved\n")
    editor.open(path)
    editor.type(path, "typed\none\n")
    await work(editor, model, read("a"), edit("a", "one", "two"))
    await editor.says("/undo")
    assert editor.texts[path] == "typed\none\n"
    assert path.read_text() == "saved\n"


async def test_diff_shows_the_net_change(launch, model, write):
    editor = await launch("--auto")
    write("a", "one\n")
    write("b", "x\n")
    assert "no file" in (await editor.says("/diff")).notices
    await work(editor, model, read("a"), edit("a", "one", "two"), call("write_file", path="tmp", content="t"))
    await work(
        editor, model, edit("a", "two", "three"), call("delete", path="tmp"), call("rename", path="b", new_path="c")
    )
    await work(editor, model, call("delete", path="c"))
    await editor.says("/undo")
    expected = "--- a/a\n+++ b/a\n@@ -1 +1 @@\n-one\n+three\nrename from b\nrename to c\n"
    assert (await editor.says("/diff")).notices.replace(",1", "") == expected


async def test_a_folder_keeps_its_modes_and_empty_folders_there_and_back(start, model, write, root):
    write("p/a", "x")
    (root / "p/logs").mkdir()
    (root / "p").chmod(0o700)
    user, before = start(auto=True), state(root)
    await work(user, model, call("rename", path="p", new_path="q"))
    assert state(root) == {f"q{name[1:]}": value for name, value in before.items()}
    await work(user, model, call("delete", path="q"))
    await user.says("/undo")
    await user.says("/undo")
    assert state(root) == before


async def test_undo_after_the_retry_of_a_summarised_turn_reports_the_net_effect(start, model, write, root):
    user, path = start(auto=True), write("a", "one\n")
    await work(
        user, model, read("a"), edit("a", "one", "2"), call("rename", path="a", new_path="b"), edit("b", "2", "3")
    )
    model.script(say("summary"), say("again"))
    await user.says("/compact")
    await user.says("/retry")
    assert (await user.says("/undo")).notices.split("\n")[1:] == ["Restored a.", "Removed b."]
    assert list(root.iterdir()) == [path]
    assert path.read_text() == "one\n"


async def test_diff_leaves_out_what_was_taken_back_by_hand(start, model, write, root):
    user, paths = start(auto=True), [write(name, "one\n") for name in "abc"]
    await work(user, model, *(step for name in "ab" for step in (read(name), edit(name, "one", "two"))))
    await work(user, model, edit("a", "two", "three"), call("rename", path="c", new_path="d"))
    await work(user, model, call("write_file", path="e", content="new\n"), call("rename", path="e", new_path="f"))
    paths[0].write_text("one\n")
    paths[1].write_text("two\nmine\n")
    (root / "d").rename(paths[2])
    shown = (await user.says("/diff")).notices.replace(",1", "")
    assert shown.startswith("--- a/b\n+++ b/b\n@@ -1 +1 @@\n-one\n+two\n--- ")
    assert shown.endswith("+new\nrename from e\nrename to f\n")
