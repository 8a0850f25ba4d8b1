"""Disks that are really full or read-only, mounted by bubblewrap around the real server."""

import os
import shutil
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from agent_ls.store.transcript_format import parse
from tests.support.editor import Editor
from tests.support.model_server import call, calls, edit, read, say
from tests.support.requirements import program
from tests.support.user import ALLOW

PAGE = os.sysconf("SC_PAGE_SIZE")


def small(folder):
    folder.mkdir(exist_ok=True)
    return "--size", str(64 * PAGE), "--tmpfs", str(folder)


def read_only(folder):
    folder.mkdir(exist_ok=True)
    return "--ro-bind", str(folder), str(folder)


@pytest.fixture
async def confined(root, model):
    """Gives an editor, and the mounted folder as its server sees it."""
    editors = []

    async def confined(mount, *flags):
        editors.append(editor := Editor())
        start_io, wrapper = editor.client.start_io, [program("bwrap"), "--dev-bind", "/", "/", *mount]
        editor.client.start_io = lambda *command: start_io(*wrapper, *command)
        await editor.start([root], ["--base-url", model.url, "--tool", "apply_patch", *flags])
        server = psutil.Process(editor.process.pid).children(recursive=True)[-1]
        return editor, Path(f"/proc/{server.pid}/root{mount[-1]}")

    yield confined
    for editor in editors:
        await editor.close()


def fill(folder, *, pages_left=0):
    with (folder / "filler").open("ab", buffering=0) as file:
        with suppress(OSError):
            while file.write(bytes(PAGE)):
                pass
        file.truncate(file.tell() - pages_left * PAGE)


def tree(folder):
    paths = (path for path in folder.rglob("*") if path.name != "filler")
    return {str(path.relative_to(folder)): path.is_file() and path.read_bytes() for path in paths}


def creating(name, pages):
    return f"--- /dev/null\n+++ b/{name}\n@@\n+{'x' * (pages * PAGE - 1)}\n"


async def test_a_full_workspace_keeps_its_files_and_the_change_works_once_there_is_room(confined, model, root):
    (editor, folder), long = await confined(small(root), "--auto"), "x" * 3 * PAGE
    for name in ("plain", "linked"):
        (folder / name).write_text("one\n")
    os.link(folder / "linked", folder / "twin")
    fill(folder, pages_left=1)
    before = tree(folder)
    changes = [("edit_file", {"path": name, "old_string": "one", "new_string": long}) for name in ("plain", "linked")]
    changes += [("write_file", {"path": "new/deep/file", "content": long})]
    changes += [("apply_patch", {"patch": creating("first/fits", 1) + creating("second/does not", 3)})]
    model.script(read("plain"), read("linked"), calls(*changes), say(long))
    await editor.says("go")
    assert ["no space left on device. Nothing was changed." in each for each in model.results[2:]] == 4 * [True]
    assert "no space left on device" in (await editor.says("/save notes/chat")).notices
    assert tree(folder) == before
    (folder / "filler").unlink()
    model.script(calls(*changes), say("ok"))
    assert [each["isError"] for each in (await editor.says("again")).of("tool_result")] == 4 * [False]


async def test_a_file_that_cannot_be_put_back_is_named_and_can_be_undone_later(confined, model, root):
    editor, folder = await confined(small(root), "--auto")
    (folder / "doomed").write_text("keep\n")
    os.link(folder / "doomed", folder / "twin")  # So that deleting it frees no room.
    fill(folder)
    before = tree(folder)
    model.script(call("apply_patch", patch="--- a/doomed\n+++ /dev/null\n" + creating("new", 1)), say("ok"))
    await editor.says("go")
    assert model.results[0] == (
        "Error: Cannot change new: no space left on device. These could not be put back, and stay changed: doomed."
    )
    assert "/undo again" in (await editor.says("/undo")).notices
    (folder / "filler").unlink()
    assert "Restored doomed" in (await editor.says("/undo")).notices
    assert tree(folder) == before


async def test_a_move_to_a_full_file_system_leaves_the_file_where_it_was(confined, model, root, write):
    path, (editor, folder) = write("f", "x" * 3 * PAGE), await confined(small(root / "mounted"), "--auto")
    path.chmod(0o751)
    fill(folder, pages_left=1)
    model.script(*2 * [call("rename", path="f", new_path="mounted/sub/f"), say("ok")])
    await editor.says("go")
    assert "no space left" in model.results[-1]
    assert path.stat().st_size == 3 * PAGE
    assert tree(folder) == {}
    (folder / "filler").unlink()
    await editor.says("again")
    assert not path.exists()
    assert (folder / "sub/f").stat().st_mode & 0o777 == 0o751


@pytest.mark.parametrize("pages_left", [0, 1])
async def test_a_full_home_warns_and_all_is_stored_once_there_is_room(confined, start, model, write, home, pages_left):
    path, (editor, stored) = write("f", "one\n"), await confined(small(home), "--auto")
    fill(stored, pages_left=pages_left)
    model.script(read("f"), edit("f", "one", "two"), say("x" * 2 * PAGE), say("still here"))
    editor.will_answer(ALLOW)
    assert "copies that /undo needs" in (await editor.says("first")).notices
    assert "no space left on device" in editor.approvals[0]["warnings"][0]
    assert (await editor.says("second")).notices == ""
    assert path.read_text() == "two\n"
    (stored / "filler").unlink()
    await editor.says("/status")
    shutil.copytree(stored, home, dirs_exist_ok=True)
    user = start(resume="last")
    notices = [(await user.says("/undo")).notices for _ in range(2)]
    assert notices == ['Took back "second".', 'Took back "first".\nRestored f.']
    assert path.read_text() == "one\n"


async def test_with_a_full_home_nothing_is_deleted_and_nothing_runs_unasked(confined, model, write, home):
    path, (editor, stored) = write("f", "one\n"), await confined(small(home), "--auto", "--allow-shell")
    fill(stored)
    model.script(call("delete", path="f"), call("run_command", command="rm f"), say("ok"))
    await editor.says("go")
    assert "no space left on device. So nothing is deleted." in model.results[0]
    assert [approval["categories"] for approval in editor.approvals] == [["no_checkpoint"]]
    assert path.exists()


async def test_a_fork_that_does_not_fit_leaves_no_half_conversation(confined, model, home):
    editor, stored = await confined(small(home))
    model.script(say("x" * 3 * PAGE))
    await editor.says("first")
    fill(stored, pages_left=2)
    assert "no space left on device" in (await editor.says("/fork")).notices
    assert len((await editor.request("agent/session/list"))["sessions"]) == 1


async def test_a_transcript_on_a_full_disk_catches_up_and_repeats_nothing(confined, model, tmp_path):
    editor, folder = await confined(small(tmp_path / "logs"), "--transcript", str(tmp_path / "logs/log.md"))
    fill(folder, pages_left=1)
    model.script(say("é" * PAGE), say("2"))
    await editor.says("one")
    (folder / "filler").unlink()
    await editor.says("two")
    assert editor.events().notices.count("no space left on device") == 1
    exchanges = parse((folder / "log.md").read_text(), "")
    assert [(each.question, each.answer) for each in exchanges] == [("one", "é" * PAGE), ("two", "2")]


async def test_a_read_only_workspace_can_be_read_and_refuses_each_change_in_words(confined, model, root, write):
    write("f", "one\n")
    editor, _ = await confined(read_only(root), "--auto")
    changes = [("edit_file", {"path": "f", "old_string": "one", "new_string": "two"}), ("delete", {"path": "f"})]
    changes += [("write_file", {"path": name, "content": "x"}) for name in ("f", "g", "new/g")]
    changes += [("rename", {"path": "f", "new_path": "g"}), ("apply_patch", {"patch": creating("g", 1)})]
    model.script(read("f"), calls(*changes), say("ok"))
    await editor.says("go")
    assert [each for each in model.results if not ("read-only" in each and "Nothing was" in each)] == ["1\tone"]
    assert "read-only" in (await editor.says("/save")).notices
    assert (await editor.says("/undo")).notices == 'Took back "go".'


async def test_with_a_read_only_home_work_and_undo_go_on_unsaved(confined, start, model, write, home):
    model.script(say("earlier"), read("f"), edit("f", "one", "two"), say("ok"))
    await (earlier := start()).says("before")
    await earlier.close()
    path, (editor, _) = write("f", "one\n"), await confined(read_only(home))
    editor.will_answer(ALLOW | {"scope": "project"})
    notices = (await editor.says("go")).notices
    assert "Cannot save" in notices
    assert "grants.json: read-only" in notices
    assert path.read_text() == "two\n"
    await editor.says("/undo")
    assert path.read_text() == "one\n"
    assert "--no-save" in (await editor.says(f"/resume {earlier.session_id}")).notices
