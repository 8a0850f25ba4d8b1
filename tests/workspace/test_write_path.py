"""What is reported is what happened, on the disk and in the buffer, whatever the editor or another process does."""

import json
import os
import subprocess
import sys
import threading
import tracemalloc
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agent_ls.errors import ToolError
from agent_ls.ports import Buffer
from agent_ls.posix import swap
from agent_ls.workspace import diff, disk, open_files
from agent_ls.workspace.apply import PartlyApplied, apply_change
from agent_ls.workspace.change import Change, FileChange
from agent_ls.workspace.disk import Content
from agent_ls.workspace.roots import Roots
from agent_ls.workspace.text import apply_splices
from agent_ls.workspace.workspace import Workspace
from tests.support.model_server import call, edit, read, say

ANOTHER_PROCESS = """
import asyncio, sys
from pathlib import Path
from agent_ls.errors import ToolError
from tests.workspace.test_write_path import change_text, workspace_at

async def main(path, name):
    workspace = workspace_at(path.parent)
    print(flush=True)
    sys.stdin.readline()
    for number in range(40):
        try:
            await change_text(workspace, path, f"{name}{number} old", f"{name}{number} new")
            print(f"{name}{number} new")
        except ToolError:
            pass

asyncio.run(main(Path(sys.argv[1]), sys.argv[2]))
"""


def workspace_at(root):
    return Workspace(Roots((root,)))


async def apply(workspace, change):
    async def journal(file):
        pass

    return await apply_change(workspace, change, journal)


async def change_text(workspace, path, old, new):
    content, text = await workspace.read_text(path)
    (done,) = await apply(workspace, Change.of(path, content, content.with_text(text.replace(old, new))))
    return done


async def work(user, model, *replies):
    model.script(*replies, say("ok"))
    return await user.says("go")


class Editor:
    """Holds one file, and does as it should until a test says otherwise."""

    checks_versions = True

    def __init__(self, root, path, text=None):
        self.path, self.buffer = path, Buffer(path.as_uri(), text or path.read_text(), 1)
        self.workspace = replace(workspace_at(root), editor=self)
        self.workspace.buffers.update(self.buffer)
        self.answer, self.edits, self.saves, self.says_saved = True, True, True, True

    def tell_of_changes(self, changes):
        pass

    async def edit(self, buffer, splices):
        if self.edits:
            self.buffer = Buffer(buffer.uri, apply_splices(buffer.text, splices), buffer.version + 1)
            self.workspace.buffers.update(self.buffer)
        return self.answer

    async def save(self, buffer):
        if self.saves:
            self.path.write_bytes(self.buffer.text.encode())
        return self.says_saved

    async def delete(self, buffer):
        return self.answer

    async def rename(self, buffer, new_path):
        return self.answer


@pytest.fixture(autouse=True)
def short_waits(monkeypatch):
    monkeypatch.setattr(open_files, "REPORT_SECONDS", 0.01)
    monkeypatch.setattr(open_files, "SETTLE_SECONDS", 0.01)


@pytest.fixture
def just_before(monkeypatch):
    def just_before(owner, name, action):
        """Runs the action once, when the function is next called."""
        original = getattr(owner, name)

        def interrupted(*arguments):
            monkeypatch.setattr(owner, name, original)
            action()
            return original(*arguments)

        monkeypatch.setattr(owner, name, interrupted)

    return just_before


@pytest.mark.parametrize("by_renaming", [False, True])
@pytest.mark.parametrize("moment", [(os, "fsync"), (swap, "exchange")], ids=["while writing", "after the last check"])
async def test_a_save_during_our_write_survives(root, write, just_before, moment, by_renaming):
    path = write("f", "a\nb\nc\n")
    just_before(*moment, lambda: write("saved" if by_renaming else "f", "a\nb\nmine\n").replace(path))
    await change_text(workspace_at(root), path, "a", "A")
    assert path.read_text() == "A\nb\nmine\n"
    assert os.listdir(root) == ["f"]


async def test_a_save_of_the_same_line_stands_and_ours_is_refused(root, write, just_before):
    path = write("f", "a\n")
    just_before(swap, "exchange", lambda: write("f", "mine\n"))
    with pytest.raises(ToolError, match="same lines"):
        await change_text(workspace_at(root), path, "a", "A")
    assert path.read_text() == "mine\n"


async def test_a_writer_that_had_the_file_open_is_waited_for(root, write, just_before, monkeypatch):
    monkeypatch.setattr(swap, "WRITER_SECONDS", 20)
    path = write("f", "a\nb\n")
    with path.open("a") as writer:
        writer.write("mine\n")
        just_before(swap, "wait_for_writers", threading.Timer(0.05, writer.close).start)
        await change_text(workspace_at(root), path, "a", "A")
    assert path.read_text() == "A\nb\nmine\n"


async def test_without_an_exchange_the_file_is_still_checked_last(root, write, just_before, monkeypatch):
    monkeypatch.setattr(swap, "_renameat2", lambda: None)
    path = write("f", "a\nb\nc\n")
    just_before(os, "fsync", lambda: write("f", "a\nb\nmine\n"))
    await change_text(workspace_at(root), path, "a", "A")
    assert path.read_text() == "A\nb\nmine\n"


@pytest.mark.parametrize("kind", ["create", "rename", "delete"])
async def test_a_file_saved_at_the_last_moment_is_neither_replaced_nor_deleted(root, write, just_before, kind):
    old, path = write("old", "old"), write("f", "old") if kind == "delete" else root / "f"
    files = {
        "create": FileChange(path, None, Content(b"ours")),
        "rename": FileChange(old, None, None, path),
        "delete": FileChange(path, Content(b"old"), None),
    }
    moment = (type(path), "replace") if kind == "delete" else (swap, "rename_to_free_name")
    just_before(*moment, lambda: write("f", "mine"))
    with pytest.raises(ToolError, match="Nothing was changed"):
        await apply(workspace_at(root), Change((files[kind],)))
    assert path.read_text() == "mine"
    assert sorted(os.listdir(root)) == ["f", "old"]


def test_two_processes_lose_none_of_each_others_edits(write):
    path = write("f", "".join(f"{name}{number} old\n" for name in "ab" for number in range(40)))
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    processes = [subprocess.Popen([sys.executable, "-c", ANOTHER_PROCESS, path, name], **pipes) for name in "ab"]
    for process in processes:
        process.stdout.readline()
    for process in processes:
        print(file=process.stdin, flush=True)
    reported = {line for process in processes for line in process.communicate()[0].splitlines()}
    assert len(reported) >= 40
    assert {line for line in path.read_text().splitlines() if line.endswith("new")} == reported


@pytest.mark.parametrize(
    ("data", "shown"),
    [
        (b"a = 1\nZo\xeb\n", "a = 1\nZo\ufffd\n"),
        (b"a = 1\r\nb\nc\r\n", "a = 1\r\nb\r\nc\r\n"),
        (b"\xef\xbb\xbfa = 1\n", "a = 1\n"),  # This editor drops the mark when it saves.
        (b"a = 1\nZo\xeb\n", "a = 1\nZoë\n"),  # This one saves all as UTF-8.
    ],
)
async def test_a_clean_buffer_keeps_the_disks_bytes_through_an_edit_and_its_undo(launch, model, write, data, shown):
    path, editor = write("f", data), await launch("--auto")
    editor.open(path, shown)
    await work(editor, model, read("f"), edit("f", "1", "2"))
    assert path.read_bytes() == data.replace(b"1", b"2")
    editor.type(path, shown.replace("1", "2"))
    await editor.says("/undo")
    assert path.read_bytes() == data


@pytest.mark.parametrize("answer", [True, False, None])
async def test_an_edit_that_the_buffer_shows_is_made_whatever_the_answer(root, write, answer):
    editor = Editor(root, write("f", "a\n"))
    editor.answer, editor.says_saved = answer, False
    assert (await change_text(editor.workspace, editor.path, "a", "b")).landed == "saved"
    assert editor.path.read_text() == "b\n"


@pytest.mark.parametrize("answer", [True, None])
async def test_an_edit_that_the_buffer_does_not_show_is_unconfirmed(root, write, answer):
    editor = Editor(root, write("f", "a\n"))
    editor.answer, editor.edits = answer, False
    with pytest.raises(PartlyApplied, match="unconfirmed"):
        await change_text(editor.workspace, editor.path, "a", "b")
    assert (await editor.workspace.read(editor.path)).text == "a\n"


async def test_an_unconfirmed_edit_keeps_its_record_and_can_be_undone_once_it_arrives(launch, model, write):
    path, editor = write("f", "a\n"), await launch("--auto")
    editor.open(path)
    editor.reports_edits = False
    turn = await work(editor, model, read("f"), edit("f", "a", "b"))
    assert turn.of("tool_result")[-1]["records"][0]["unconfirmed"]
    editor.reports_edits = True
    editor.type(path, "b\n")
    await editor.says("/undo")
    assert editor.texts[path] == "a\n"


async def test_an_edit_that_was_not_saved_says_so(launch, model, write):
    path, editor = write("f", "a\n"), await launch("--auto", plugin=False)
    editor.open(path)
    await work(editor, model, read("f"), edit("f", "a", "b"))
    assert model.results[-1].endswith("only in the editor's buffer, and not saved.")


async def test_an_edit_that_the_editor_would_drop_is_taken_back(root, write):
    editor = Editor(root, write("f", "a\n"))
    editor.saves = False
    with pytest.raises(ToolError, match="Nothing was changed"):
        await change_text(editor.workspace, editor.path, "a", "b")
    assert editor.buffer.text == "a\n"


async def test_the_editor_is_not_asked_to_save_over_another_programs_write(root, write, just_before):
    editor = Editor(root, write("f", "a\n"))
    just_before(editor, "edit", lambda: write("f", "a\nmine\n"))
    assert (await change_text(editor.workspace, editor.path, "a", "b")).landed == "buffer"
    assert editor.path.read_text() == "a\nmine\n"


@pytest.mark.parametrize("left", [[], ["g"]], ids=["delete", "rename"])
async def test_an_editors_yes_does_not_stand_for_a_delete_or_a_rename(root, write, left):
    editor = Editor(root, write("f", "a\n"))
    file = FileChange(editor.path, None, None, root / "g") if left else FileChange(editor.path, Content(b"a\n"), None)
    await apply(editor.workspace, Change((file,)))
    assert os.listdir(root) == left


@pytest.mark.parametrize("data", [b"a\n", b"b\n"], ids=["same bytes", "other bytes"])
@pytest.mark.parametrize("held", ["closed", "linked", "open", "unsaved"])
@pytest.mark.parametrize(("exact", "mode"), [(True, 0o755), (False, 0o640)])
async def test_only_an_exact_change_sets_the_mode(root, write, data, held, exact, mode):
    path = write("f", "saved\n" if held == "unsaved" else "a\n")
    path.chmod(0o640)
    if held == "linked":
        os.link(path, root / "twin")
    workspace = Editor(root, path, "a\n").workspace if held in ("open", "unsaved") else workspace_at(root)
    await apply(workspace, Change((FileChange(path, Content(b"a\n"), Content(data, 0o755)),), exact=exact))
    assert path.stat().st_mode & 0o777 == mode
    assert (await workspace.read(path)).data == data


@pytest.mark.parametrize("is_open", [False, True])
async def test_only_an_exact_change_replaces_a_write_protected_file(root, write, monkeypatch, is_open):
    path = write("f", "a\n")
    path.chmod(0o444)
    monkeypatch.setattr(os, "access", lambda path, mode: False)  # Root may write to anything.
    change = Change.of(path, Content(b"a\n"), Content(b"b\n"))
    with pytest.raises(ToolError, match="read-only"):
        await apply(workspace_at(root), change)
    editor = Editor(root, path)
    editor.saves = False
    await apply(editor.workspace if is_open else workspace_at(root), replace(change, exact=True))
    assert path.read_text() == "b\n"
    assert path.stat().st_mode & 0o777 == 0o444


async def test_a_rename_and_its_undo_read_and_copy_nothing(start, model, write, root):
    os.truncate(write("old/huge"), disk.MAX_FILE_BYTES + 1)
    user = start(auto=True)
    turn = await work(user, model, call("rename", path="old", new_path="new"))
    assert os.listdir(root) == ["new"]
    assert turn.of("tool_result")[0]["records"][0].keys().isdisjoint({"before", "after"})
    await user.says("/undo")
    assert os.listdir(root / "old") == ["huge"]


async def test_edits_on_both_sides_of_renames_are_undone(start, model, write, root):
    write("a", "one\n")
    user = start(auto=True)
    moves = call("rename", path="a", new_path="b"), call("rename", path="b", new_path="c")
    await work(user, model, read("a"), edit("a", "one", "two"), *moves, edit("c", "two", "three"))
    assert (root / "c").read_text() == "three\n"
    await user.says("/undo")
    assert {path.name: path.read_text() for path in root.iterdir()} == {"a": "one\n"}


def test_words_changed_in_a_huge_line_cost_little_and_are_shown(root):
    line = b"first " + b"ab " * 500_000 + "é é é".encode() + b"\xff " + b"cd " * 500_000 + b"first\n"
    before = Content(line)
    wanted = before.text.replace("first", "second")
    tracemalloc.start()
    change = Change.of(root / "f", before, before.with_text(wanted))
    (shown,) = change.preview(workspace_at(root).roots)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert change.files[0].after.data == line.replace(b"first", b"second")
    assert peak < 20 * len(line)
    assert shown.diff.count("second") == 2
    assert len(json.dumps(shown.to_wire())) < 5000


def test_the_diff_of_a_huge_file_ends(root):
    removal = FileChange(root / "f", Content((b"x" * 99 + b"\n") * 30_000), None)
    assert len(removal.describe(workspace_at(root).roots).diff) < 1_001_000


PIECES = st.lists(st.sampled_from(["ab " * 20, "cd", "x" * 70, " ", "the quick brown fox jumps over the lazy dog"]))


@given(PIECES, PIECES)
def test_comparing_by_anchors_gives_the_wanted_text(old, new):
    assert apply_splices("".join(old), diff._by_anchors("".join(old), "".join(new))) == "".join(new)
