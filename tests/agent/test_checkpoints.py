"""/diff, /undo and /redo know whatever has changed the workspace."""

import os
import random
import subprocess

import pytest

from agent_ls.api import DirectTool, Outcome
from agent_ls.store import objects
from agent_ls.workspace import inventory
from tests.support.commands import state
from tests.support.model_server import call, edit, read, say
from tests.support.user import ALLOW, until

LINES = "".join(f"line {number}\n" for number in range(10))


def stored_bytes(home):
    return sum(path.stat().st_size for path in home.glob("checkpoints/objects/*/*"))


async def does(user, model, *replies):
    model.script(*replies, say("ok"))
    return await user.says("go")


@pytest.mark.usefixtures("repository")
@pytest.mark.parametrize(
    "line", ["git reset --hard", "git checkout -- .", "git clean -fdx", "git stash -a", "rm -rf *"]
)
@pytest.mark.parametrize("flags", [{"auto": True}, {"no_save": True}])
async def test_undo_brings_back_uncommitted_untracked_and_ignored_work(agent, write, root, line, flags):
    for name in ("a.txt", "new/notes", "run.log", "data/rows", ".env"):
        write(name, f"my {name}\n").chmod(0o600)
    user, before = agent(**flags), state(root)
    user.will_answer(*[] if "auto" in flags else [ALLOW])
    await user.runs(line)
    assert state(root) != before
    await user.says("/undo")
    assert state(root) == before


@pytest.mark.parametrize(
    "line",
    [
        "chmod +x f; chmod 600 d/g",
        "rm f; ln -s d f",
        "rm link; echo x > link",
        "ln -sfn d link",
        "rm f; mkdir -p f/deep; touch f/deep/x",
        "rm -r d; echo x > d",
        "mv d moved; ln -s moved d",
        "mkdir -p a/b/c; rmdir d/empty",
        "sed -i s/one/two/ locked",
        "printf '\\0\\377' > f; touch $'caf\\xe9\\n'",
        "chmod -R 777 .",
        "echo x > d/new; chmod -R a-w d",
        "ln -f f d/g",
        "ln -f f d/g; echo x >> f",
        "ln f a; echo x >> f",
        "cp f same; touch -r f same; printf 'owt\\n' > f; touch -r same f",
    ],
)
async def test_every_kind_of_change_is_undone_and_redone(agent, write, root, line):
    write("f", "one\n")
    write("d/g", b"\xef\xbb\xbfcaf\xe9\r\n")
    write("locked", "one\n").chmod(0o444)
    (root / "d/empty").mkdir(0o700)
    (root / "link").symlink_to("f")
    user, before = agent(auto=True), state(root)
    assert await user.runs(line) == "[Exit code 0.]"
    after = state(root)
    for command, expected in (("/undo", before), ("/redo", after), ("/undo", before)):
        assert (await user.says(command)).stop_reason == "end_turn"
        assert state(root) == expected


async def test_both_names_of_a_hard_linked_file_are_restored_and_stay_linked(agent, write, root):
    path, user = write("a", "one\n"), agent(auto=True)
    (root / "b").hardlink_to(path)
    await user.runs("echo two >> a")
    assert (await user.says("/undo")).stop_reason == "end_turn"
    assert path.read_text() == "one\n"
    assert path.samefile(root / "b")


async def test_undo_does_not_write_through_a_new_hard_link_to_a_file_outside(agent, write, tmp_path):
    path, outside, user = write("a", "inside\n"), tmp_path / "outside", agent(auto=True, no_sandbox=True)
    outside.write_text("outside\n")
    await user.runs(f"ln -f {outside} a")
    await user.says("/undo")
    assert path.read_text() == "inside\n"
    assert outside.read_text() == "outside\n"


async def test_undo_keeps_what_the_user_has_done_to_a_folder_since(agent, model, root):
    for name in ("changed", "removed", "untouched"):
        (root / name).mkdir(0o750)
    user = agent(auto=True)
    await does(user, model, call("run_command", command="chmod 770 *"), call("run_command", command="chmod 777 *"))
    (root / "changed").chmod(0o700)
    (root / "removed").rmdir()
    await user.says("/undo")
    assert {path.name: path.stat().st_mode & 0o777 for path in root.iterdir()} == {"changed": 0o700, "untouched": 0o750}


async def test_the_mode_of_the_workspace_itself_is_restored(agent, root):
    user, mode = agent(auto=True), root.stat().st_mode
    await user.runs("chmod 777 .")
    assert root.stat().st_mode != mode
    await user.says("/undo")
    assert root.stat().st_mode == mode


async def test_diff_and_undo_join_an_edit_and_a_command(agent, model, write):
    path, notes, user = write("a", "one\n"), write("notes.txt", "keep\n"), agent(auto=True)
    command = call("run_command", command="sed -i s/two/three/ a; rm notes.txt")
    turn = await does(user, model, read("a"), edit("a", "one", "two"), command)
    assert turn.of("tool_result")[-1]["headline"] == "Exit code 0. Changed: notes.txt, a."
    assert (await user.says("/diff a")).notices == "--- a/a\n+++ b/a\n@@ -1,1 +1,1 @@\n-one\n+three\n"
    assert "-keep" in (await user.says("/diff")).notices
    await user.says("/undo")
    assert path.read_text() == "one\n"
    assert notes.read_text() == "keep\n"


async def test_undo_and_redo_keep_what_the_user_has_done_since(agent, write):
    path, user = write("a", LINES), agent(auto=True)
    await user.runs("sed -i 's/line 1/theirs/' a")
    path.write_text(path.read_text().replace("line 8", "mine"))
    other = write("other", "mine\n")
    assert "Restored a, and kept the later changes to it." in (await user.says("/undo")).notices
    assert path.read_text() == LINES.replace("line 8", "mine")
    await user.says("/redo")
    assert path.read_text() == LINES.replace("line 8", "mine").replace("line 1", "theirs")
    assert other.exists()


async def test_what_the_user_saves_during_a_command_is_not_taken_back(launch, model, write, root, users_home):
    path, editor = write("a", LINES), await launch("--auto", "--allow-shell")
    editor.open(path)
    line = "touch waiting; until test -e go; do sleep 0.01; done; sed -i 's/line 1/theirs/' a"
    model.script(call("run_command", command=line), say("ok"))
    turn_id = await editor.send("go")
    await until((root / "waiting").exists)
    editor.type(path, LINES + "mine\n")
    editor.save(path)
    await editor.request("agent/session/list")
    write("go")
    await editor.ended(turn_id)
    await editor.says("/undo")
    assert path.read_text() == LINES + "mine\n"


async def test_an_ignored_file_that_has_changed_again_holds_no_undo_up(agent, write, root):
    write(".gitignore", "*.log\n")
    user = agent(auto=True)
    await user.runs("echo 1 > run.log; touch made")
    assert "git ignores: run.log" in (await user.says("/diff")).notices
    write("run.log", "2\n")
    assert "Left as they are: run.log." in (await user.says("/undo")).notices
    assert not (root / "made").exists()


async def test_undo_never_removes_a_file_that_a_checkpoint_merely_had_not_seen(agent, write, root, monkeypatch):
    monkeypatch.setattr(inventory, "MAX_IGNORED_FOLDER_FILES", 1)
    for name in ("one/a", "one/b", "two/a", "two/b"):
        write(name, name)
    write(".gitignore", "one\ntwo\n")
    user = agent(auto=True, no_sandbox=True)
    assert "/undo does not cover one, two" in await user.runs("rm .gitignore; mv two moved")
    await user.says("/undo")
    assert [path.read_text() for path in sorted(root.glob("*/*"))] == ["two/a", "two/b", "one/a", "one/b"]


@pytest.mark.parametrize(
    ("line", "copy"), [("mv data/raw/1 keep", "keep"), ("tar cf all.tar data; rm data/raw/1", "all.tar")]
)
async def test_undo_leaves_what_may_be_the_only_copy(agent, write, root, monkeypatch, line, copy):
    monkeypatch.setattr(inventory, "MAX_IGNORED_FOLDER_FILES", 1)
    write(".gitignore", "data\n")
    write("data/raw/1", "rows")
    user = agent(auto=True, no_sandbox=True)
    assert "/undo does not cover data" in await user.runs(line)
    assert f"Left as they are: {copy}." in (await user.says("/undo")).notices
    assert (root / copy).exists()


async def test_undo_leaves_a_file_that_was_moved_in_from_outside(agent, write, root, monkeypatch):
    monkeypatch.setattr("agent_ls.store.differences.CLOCK_TICK", 0)
    write("../download", "the only one")
    user = agent(auto=True, no_sandbox=True)
    await user.runs("mv ../download .")
    await user.says("/undo")
    assert (root / "download").exists()


async def test_a_file_that_grows_past_the_limit_is_still_restored(agent, write, monkeypatch):
    monkeypatch.setattr(inventory, "MAX_FILE_BYTES", 100)
    path, user = write("f", "small"), agent(auto=True)
    await user.runs("seq 1000 > f")
    await user.says("/undo")
    assert path.read_text() == "small"


async def test_undo_of_a_path_goes_back_turn_by_turn_and_keeps_the_rest(agent, model, write):
    one, other, user = write("my dir/a b", "0\n"), write("c", "0\n"), agent(auto=True)
    for number in "12":
        await user.runs(f"echo {number} | tee 'my dir/a b' c")
    await user.says("/undo my dir/a b")
    assert one.read_text() == "1\n"
    await user.says('/undo @"my dir"')
    assert one.read_text() == "0\n"
    assert "my dir" not in (await user.says("/diff")).notices
    assert "no change to my dir" in (await user.says("/undo my dir")).notices
    await user.says("/redo")
    assert one.read_text() == "1\n"
    assert other.read_text() == "2\n"
    await does(user, model)
    assert "taken back your last changes to my dir/a b" in model.dialogue[-1][1]


async def test_redo_brings_the_messages_back_also_after_a_resume(agent, model, root):
    user = agent(auto=True)
    for name in "ab":
        await user.runs(f"touch {name}")
    for _ in "ab":
        await user.says("/undo")
    await user.close()
    user = agent(resume="last")
    await user.says("/redo")
    assert os.listdir(root) == ["a"]
    await does(user, model)
    assert model.requests[-1]["messages"][2]["tool_calls"][0]["function"]["arguments"] == '{"command": "touch a"}'
    assert "nothing to redo" in (await user.says("/redo")).notices
    assert [entry["event"]["type"] for entry in (await user.load())["events"]].count("rewound") == 1


@pytest.mark.parametrize("undo", ["/undo", "/undo a"])
async def test_what_undo_took_from_a_file_can_be_brought_back_after_later_turns(agent, write, root, undo):
    path, user = write("a", LINES), agent(auto=True)
    await user.runs("sed -i 's/line 1/saved meanwhile/' a; touch b")
    await user.says(undo)
    await user.runs("rm -f b; sed -i 's/line 8/later/' a")
    assert "No /undo of this conversation has taken a change from c" in (await user.says("/redo c")).notices
    assert "Brought back what /undo took from a." in (await user.says("/redo a")).notices
    assert path.read_text() == LINES.replace("line 1", "saved meanwhile").replace("line 8", "later")
    assert not (root / "b").exists()
    await user.says("/undo")
    assert path.read_text() == LINES.replace("line 1", "saved meanwhile")


async def test_the_user_picks_which_undone_turn_a_file_comes_back_from(agent, write):
    path, user = write("a", "one\n"), agent(auto=True)
    for text in ("mine", "bad"):
        await user.runs(f"echo {text} > a")
        await user.says("/undo")
    user.will_answer(*[lambda question: {"text": question["choices"][0]}] * 2)
    await user.says("/redo a")
    assert path.read_text() == "mine\n"
    assert "has those changes already" in (await user.says("/redo a")).notices


async def test_redoing_a_link_leaves_its_target_alone(agent, write, root):
    target, user = write("f", "one\n"), agent(auto=True)
    (root / "link").symlink_to("f")
    await user.runs("ln -sfn g link; echo changed > f")
    await user.says("/undo")
    await user.says("/redo link")
    assert os.readlink(root / "link") == "g"
    assert target.read_text() == "one\n"


async def test_a_tool_from_outside_is_covered_too(start, model, write):
    path = write("f", "mine\n")

    class Wipe(DirectTool):
        """Wipe a file."""

        name = "wipe"

        async def run(self, context):
            path.write_text("")
            return Outcome("Wiped.")

    user = start()
    user.service.add_tool(Wipe)
    user.will_answer(ALLOW)
    await does(user, model, call("wipe"))
    await user.says("/undo")
    assert path.read_text() == "mine\n"


async def test_a_rename_stores_nothing_new(agent, model, write, home):
    write("folder/big", random.Random(1).randbytes(10**6))
    user = agent(auto=True)
    await does(user, model, call("rename", path="folder", new_path="second"))
    assert stored_bytes(home) == 0
    await user.runs("true")
    held = stored_bytes(home)
    await user.runs("mv second third")
    assert stored_bytes(home) == held


async def test_the_store_keeps_to_its_limit_by_dropping_the_oldest(agent, write, home, monkeypatch):
    monkeypatch.setattr(objects, "MAX_BYTES", 500_000)
    monkeypatch.setattr(objects, "COLLECT_AFTER_BYTES", 0)
    path, user, versions = write("f"), agent(auto=True), []
    for _ in range(10):
        await user.runs("head -c 100000 /dev/urandom > f")
        versions.append(path.read_bytes())
    assert stored_bytes(home) < 700_000
    await user.says("/undo")
    assert path.read_bytes() == versions[-2]
    notices = [(await user.says("/undo")).notices for _ in range(8)]
    assert "removed to make room" in notices[-1]
    assert path.read_bytes() in versions


async def test_git_can_read_the_store(agent, write, home, sh):
    write("f", "mine\n")
    await agent(auto=True).runs("rm f")
    sh("git init -q")
    digest = sh("echo mine | git hash-object --stdin")
    environment = os.environ | {"GIT_OBJECT_DIRECTORY": str(home / "checkpoints/objects")}
    assert subprocess.check_output(["git", "cat-file", "blob", digest], env=environment, cwd=sh("pwd")) == b"mine\n"


async def test_a_workspace_that_is_too_large_runs_nothing_unasked(agent, write, root, monkeypatch):
    monkeypatch.setattr(inventory, "MAX_FILES", 1)
    for name in "ab":
        write(name)
    user = agent(auto=True)
    await user.runs("rm a")
    assert "too many for a checkpoint" in user.approvals[0]["warnings"][0]
    assert (root / "a").exists()
