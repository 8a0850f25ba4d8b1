"""Deleting, moving, copying and renaming. What the model writes counts only if it fits what exists."""

import pytest

from tests.support.commands import state
from tests.support.user import ALLOW


async def test_several_steps_are_taken_in_order(guided, write, root):
    write("data/a.bin", b"\0\xff").chmod(0o750)
    write("x.log")
    user = guided("a copy: a.bin -> b.bin | a deletion of files: x.log", auto=True)
    user.decoder.restatement = "Copy a.bin to b.bin. | Delete x.log."
    await user.says("copie a.bin vers b.bin, puis supprime x.log")
    assert state(root)["data/b.bin"] == state(root)["data/a.bin"]
    assert not (root / "x.log").exists()


async def test_a_step_that_fails_stops_those_after_it(guided, write):
    original, _ = write("a.txt", "a"), write("b.txt", "b")
    user = guided("a copy: a.txt -> b.txt | a deletion of files: a.txt", auto=True)
    user.decoder.restatement = "Copy a.txt to b.txt. | Delete a.txt."
    turn = await user.says("copy a.txt to b.txt and delete it")
    assert turn.text.endswith("This is not done either: Delete `a.txt`.")
    assert original.exists()


@pytest.mark.parametrize(
    ("kind", "message", "answer"),
    [
        ("a deletion of files: gone.txt", "delete gone.txt", "There is no gone.txt"),
        ("a deletion of files: ../outside.txt", "delete ../outside.txt", "There is no ../outside.txt"),
        ("a deletion of files: *.bak", "delete the bak files", "No file matches"),
        ("a deletion of files: *.txt", "delete the txt files", "matches 12 files"),
        ("a move: 0.txt -> attic/", "move 0.txt away", "Where should 0.txt go?"),
        ("a move: 0.txt -> 1.txt", "move 0.txt to 1.txt", "exists already"),
        ("a copy: .env -> open.txt", "copy .env to open.txt", "looks like a secret"),
        ("a renaming: port -> gateway", "rename port", "What should `port` be called?"),
        ("a remark", "0.txt can go next year", "I found nothing"),
        ("an undo", "take that back", "Type /undo"),
    ],
)
async def test_what_does_not_fit_changes_nothing(guided, write, root, kind, message, answer):
    for name in (".env", *(f"{number}.txt" for number in range(12))):
        write(name, "port\n")
    before = state(root)
    assert answer in (await guided(kind, auto=True).says(message)).text
    assert state(root) == before


async def test_of_two_files_of_one_name_the_user_picks(guided, write):
    paths, user = [write("a/x.txt", "a"), write("b/x.txt", "b")], guided("a deletion of files: a/x.txt", auto=True)
    user.will_answer({"text": "b/x.txt"})
    await user.says("delete x.txt")
    assert user.asks[0]["choices"] == ["a/x.txt", "b/x.txt"]
    assert [path.exists() for path in paths] == [True, False]


async def test_a_described_file_is_deleted_only_if_it_clearly_wins(guided, write):
    paths = [
        write("export.py", "# Exports\n"),
        write("export2.py", "# Exports\n"),
        write("seed.py", "# Seeds the db\n"),
    ]
    user = guided("a deletion of files: ?", auto=True)
    await user.says("delete the export script")
    assert len(user.asks) == 1
    await user.says("delete what seeds the db")
    assert [path.exists() for path in paths] == [True, True, False]


async def test_an_ignored_file_is_found_by_its_bare_name(guided, write, repository):
    path = write("logs/debug.log", "x")
    await guided("a deletion of files: debug.log", auto=True).says("debug.log can go")
    assert not path.exists()


async def test_all_that_refers_to_a_moved_file_is_updated_under_one_approval(guided, write, root):
    write("src/u.js", "module.exports = 1\n")
    users = [write(f"src/{number}.js", "require('./u')\n") for number in range(30)]
    user = guided("a renaming: u.js -> util.js")
    user.will_answer(ALLOW, ALLOW)
    await user.says("call u.js util.js")
    assert (root / "src/util.js").exists()
    assert {path.read_text() for path in users} == {"require('./util')\n"}
    assert [each["tool"] for each in user.approvals] == ["rename", "update_references"]


async def test_a_pattern_joins_the_lines_of_gitignore(guided, write):
    path = write(".gitignore", "dist/")
    await guided("a gitignore entry: *.log", auto=True).says("keep logs out of git")
    assert path.read_text() == "dist/\n*.log\n"


async def test_a_symbol_is_renamed_and_its_namesake_is_not(guided, write):
    first, second = write("a.py", "def load():\n    pass\n"), write("b.py", "def load():\n    pass\n\n\nload()\n")
    user = guided("a renaming: load -> read", auto=True)
    user.will_answer({"text": "b.py:1 load"})
    await user.says("load should be called read")
    assert user.asks[0]["choices"] == ["a.py:1 load", "b.py:1 load"]
    assert "load" in first.read_text()
    assert second.read_text() == "def read():\n    pass\n\n\nread()\n"
