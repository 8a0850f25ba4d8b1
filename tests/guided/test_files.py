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


@pytest.mark.parametrize(("other", "is_asked"), [("chk()\n", False), ("library.chk()\n", True)])
async def test_a_rename_by_spelling_asks_only_if_a_place_could_mean_something_else(
    guided, write, monkeypatch, other, is_asked
):
    monkeypatch.setattr("agent_ls.code.code.installed", lambda family, roots: [])
    path, user = write("a.js", "function chk() {}\n"), guided("a renaming: chk -> check", auto=True)
    write("b.js", other)
    await user.says("call chk check")
    assert len(user.approvals) == is_asked
    assert ("check" in path.read_text()) != is_asked


async def test_a_key_is_renamed_in_the_settings_and_in_the_code(guided, write):
    paths = [write("a.json", '{\n  "maxAge": 1\n}\n'), write("a.js", "use(config.maxAge, maxAges)\n")]
    await guided("a renaming: maxAge -> lifetime", auto=True).says("call maxAge lifetime")
    assert [path.read_text() for path in paths] == ['{\n  "lifetime": 1\n}\n', "use(config.lifetime, maxAges)\n"]


@pytest.mark.parametrize("kind", ["an addition", "a new file: b.txt", "a new file: a.txt"])
async def test_a_path_in_the_message_that_does_not_exist_is_the_new_file(guided, write, root, kind):
    write("a.txt", "old\n")
    user = guided(kind, "new", auto=True)
    user.decoder.restatement = "Add b.txt to the notes."
    await user.says("add notes/b.txt, like a.txt")
    assert (root / "notes/b.txt").read_text() == "new\n"
    assert (root / "a.txt").read_text() == "old\n"


async def test_a_follow_up_is_about_what_the_last_request_made(guided, write, root):
    write("a.ini", "x")
    user = guided("a copy: a.ini -> b.ini | a renaming: a.ini -> c.ini", auto=True)
    user.decoder.prefers = [" yes"]
    await user.says("copy a.ini to b.ini")
    user.will_answer({"text": "b.ini"})
    await user.says("no, call it c.ini")
    assert state(root).keys() == {"a.ini", "c.ini"}


async def test_after_a_copy_the_user_says_which_of_the_two_is_to_go(guided, write, root):
    write("a.ini")
    user = guided("a copy: a.ini -> b.ini | a deletion of files: a.ini", auto=True)
    user.decoder.prefers = [" yes"]
    await user.says("copy a.ini to b.ini")
    await user.says("now delete the original")
    assert user.asks[0]["choices"] == ["b.ini", "a.ini"]
    assert sorted(path.name for path in root.iterdir()) == ["a.ini", "b.ini"]


@pytest.mark.parametrize(
    ("theirs", "models", "existing"),
    [
        ("./x.txt", "./x.txt", "docs/x.txt"),
        ("src/x.txt", "src/x.txt", "lib/src/x.txt"),
        ("old/x.txt", "x.txt", "x.txt"),
    ],
)
async def test_a_file_in_another_folder_than_the_one_written_is_only_offered(guided, write, theirs, models, existing):
    path, user = write(existing), guided(f"a deletion of files: {models}", auto=True)
    await user.says(f"delete {theirs}")
    assert user.asks[0]["choices"] == [existing]
    assert path.exists()


@pytest.mark.parametrize(("pattern", "gone"), [("data/*.csv", "data/a.csv"), ("./*.csv", "a.csv")])
async def test_a_pattern_with_a_folder_matches_only_there(guided, write, pattern, gone):
    paths = {name: write(name) for name in ("a.csv", "data/a.csv", "tests/data/a.csv")}
    await guided(f"a deletion of files: {pattern}", auto=True).says(f"delete {pattern}")
    assert [name for name, path in paths.items() if not path.exists()] == [gone]


@pytest.mark.parametrize(
    ("goal", "new"), [("./b.txt", "b.txt"), (".", "a.txt"), ("./", "a.txt"), ("docs/*.md", "docs/a.md")]
)
async def test_a_file_goes_to_the_place_that_was_written(guided, write, root, goal, new):
    write("src/a.txt", "text")
    await guided(f"a move: src/a.txt -> {goal}", auto=True).says(f"move src/a.txt to {goal}")
    assert (root / new).read_text() == "text"


async def test_a_goal_without_an_ending_may_be_a_folder(guided, write, root):
    write("a.txt", "text")
    user = guided("a move: a.txt -> archive", auto=True)
    user.will_answer({"text": "archive/a.txt"})
    await user.says("move a.txt to archive")
    assert (root / "archive/a.txt").read_text() == "text"


@pytest.mark.parametrize(
    ("kind", "name"),
    [("an addition", "données.txt"), ("a new file: a.txt", "größe.txt"), ("a new file: d/n.md", "n0.md")],
)
async def test_a_new_file_gets_the_name_that_the_user_wrote(guided, write, root, kind, name):
    write("a.txt")
    await guided(kind, "hello", auto=True).says(f"add {name} with hello")
    assert (root / name).read_text() == "hello\n"


async def test_a_key_gets_no_name_that_would_break_the_code(guided, write):
    write("app.json", '{\n"maxAge": 1}')
    code = write("app.js", "log(config.maxAge);\n")
    turn = await guided("a renaming: maxAge -> max-age", auto=True).says("rename maxAge to max-age")
    assert "could not stand as a name in app.js" in turn.text
    assert code.read_text() == "log(config.maxAge);\n"
