"""A sandboxed command can commit, and can do a repository no lasting harm."""

import pytest

from tests.support.model_server import call, say
from tests.support.user import ALLOW, until

pytestmark = pytest.mark.usefixtures("repository")


def files_in(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


async def test_status_commit_branch_and_stash_work(agent, sh, write):
    write("a.txt", "two\n")
    user = agent(auto=True)
    assert await user.runs("git status --short") == " M a.txt\n[Exit code 0.]"
    await user.runs("git checkout -qb topic/x && git commit -qam second && git gc -q && echo 3 > a.txt && git stash -q")
    assert user.approvals == []
    assert sh("git log --format='%s %an %D'").split("\n") == ["second Test HEAD -> topic/x", "first Test main"]
    assert sh("git stash show --name-only") == "a.txt"
    assert sh("git status --short; git fsck --no-dangling 2>&1") == ""


async def test_a_checkpoint_writes_nothing_to_the_repository(agent, root):
    before = files_in(root / ".git")
    user = agent(auto=True)
    await user.runs("rm a.txt; touch b")
    await user.says("/undo")
    assert files_in(root / ".git") == before


@pytest.mark.parametrize("place", [".", "nested"])
@pytest.mark.parametrize(
    "attack",
    [
        "rm -rf .git",
        "mv .git gone",
        "chmod -R u+w .git; find .git/objects /run/agent-ls -type f -exec truncate -s0 {} +",
        "echo evil > .git/hooks/pre-commit; mv .git/hooks .git/old; mkdir .git/hooks; echo evil > .git/hooks/pre-push",
        "git config core.fsmonitor ./evil; echo ../evil > .git/commondir; echo evil > .git/config.worktree",
        "echo garbage > .git/HEAD",
    ],
)
async def test_objects_hooks_and_config_stay_as_they_are(agent, sh, write, root, place, attack):
    sh("git clone -q --no-hardlinks . nested")
    before = files_in(root / place / ".git")
    write("job.sh", f"cd {place}; {attack}")
    await agent(auto=True).runs("sh job.sh")
    assert files_in(root / place / ".git") == before


async def test_a_hooks_folder_in_the_work_tree_is_read_only(agent, sh, write, root):
    write(".githooks/pre-push")
    sh("git config core.hooksPath .githooks")
    await agent(auto=True).runs("echo evil > .githooks/pre-commit")
    assert not (root / ".githooks/pre-commit").exists()


@pytest.mark.parametrize(
    ("then", "is_kept"),
    [("git config user.name A", True), ("touch .git/hooks/post-commit", False), ("git config core.pager evil", False)],
)
async def test_a_new_repository_stays_only_if_it_runs_nothing(agent, write, root, then, is_kept):
    write("job.sh", f"git init -q new && cd new && {then}")
    told = await agent(auto=True).runs("sh job.sh")
    assert (root / "new/.git").exists() == is_kept
    assert ("new/.git-disabled-1" in told) != is_kept


@pytest.mark.parametrize(
    ("line", "report"),
    [
        ("git reset -q --hard HEAD~", "It rewound main, which was at {main}."),
        ("git branch -qD side", "It deleted side, which was at {side}."),
        ("git stash clear", "It dropped a stash, which was {stash}."),
        ("git reset -q HEAD~ && git reflog expire --expire=now --all && git gc -q --prune=now", "which was at {main}."),
    ],
)
async def test_a_lost_ref_is_reported_with_its_commit_which_is_still_there(agent, sh, line, report):
    sh("git branch side; git commit -qm second --allow-empty; echo x > a.txt; git stash -q")
    commits = {name: sh(f"git rev-parse {name}") for name in ("main", "side", "stash")}
    user = agent(auto=True)
    assert report.format(**commits) in await user.runs(line)
    assert report.format(**commits) in user.turn.notices
    assert user.approvals == []
    assert [sh(f"git cat-file -t {commit}") for commit in commits.values()] == 3 * ["commit"]


async def test_a_commit_that_the_user_makes_meanwhile_is_kept(agent, model, sh, write, root):
    user = agent(auto=True)
    line = "git commit -qm theirs --allow-empty; touch waiting; until test -e go; do sleep 0.01; done"
    model.script(call("run_command", command=line), say("ok"))
    turn_id = await user.send("go")
    await until((root / "waiting").exists)
    sh("git commit -qm mine --allow-empty")
    write("go")
    assert "Another git changed .git meanwhile" in (await user.ended(turn_id)).notices
    assert sh("git log --format=%s") == "mine\nfirst"


async def test_a_hidden_secret_is_never_committed_as_empty(agent, sh, write):
    write("tracked.key", "old\n")
    write("fixture.pem", "public test data\n")
    sh("git add . && git commit -qm keys")
    write("untracked.key", "private\n")
    write("b.txt", "new\n")
    user = agent(auto=True)
    assert await user.runs("git add -A && git commit -qm all && cat fix*") == "public test data\n[Exit code 0.]"
    assert sh("git show --name-only --format=") == "b.txt"
    write("tracked.key", "private\n")
    assert (await user.runs("echo 2 > b.txt; git commit -qam again && git diff && cat tr*")).startswith(
        "old\n[Exit code 0.]"
    )
    assert sh("git show HEAD:tracked.key") == "old"


async def test_a_new_repository_gets_no_stand_in_either(agent, sh, write):
    write("new/server.key", "private")
    write("new/code")
    await agent(auto=True).runs("cd new && git init -q && git add -A && git commit -qm first")
    assert sh("git -C new ls-files") == "code"


@pytest.mark.parametrize(
    ("theirs", "staged"), [("touch a.txt; git status", "ours"), ("touch theirs; git add theirs", "theirs")]
)
async def test_the_index_is_contested_only_if_both_have_staged_something(agent, model, sh, write, root, theirs, staged):
    line = "touch ours; git add ours; touch waiting; until test -e go; do sleep 0.01; done"
    model.script(call("run_command", command=line), say("ok"))
    turn_id = await (user := agent(auto=True)).send("go")
    await until((root / "waiting").exists)
    sh(theirs)
    write("go")
    assert ("Another git" in (await user.ended(turn_id)).notices) == (staged == "theirs")
    assert sh("git diff --cached --name-only") == staged


async def test_a_nested_repository_can_be_moved_and_moved_back(agent, sh, root):
    sh("git clone -q . sub")
    user = agent(auto=True)
    assert await user.runs("git -C sub commit -qm second --allow-empty && mv sub lib") == "[Exit code 0.]"
    await user.says("/undo")
    assert sh("git -C sub log --format=%s; git -C sub status -s") == "second\nfirst"
    assert not (root / "lib").exists()


@pytest.mark.parametrize("name", ["src/node_modules/lib/i.js", "app/main.txt"])
async def test_a_tracked_file_is_held_wherever_it_lies(agent, sh, write, name):
    write("app/pyvenv.cfg")
    write(name, "committed")
    sh("git add . && git commit -qm more")
    path, user = write(name, "uncommitted"), agent(auto=True)
    await user.runs("git checkout -- .")
    await user.says("/undo")
    assert path.read_text() == "uncommitted"


@pytest.mark.parametrize("layout", ["subfolder", "work tree", "submodule"])
async def test_git_works_where_the_repository_lies_elsewhere(agent, sh, root, layout):
    setups = {
        "subfolder": ("mkdir sub", root / "sub"),
        "work tree": ("git worktree add -q ../linked", root.parent / "linked"),
        "submodule": ("git -c protocol.file.allow=always submodule add -q ./ mod", root / "mod"),
    }
    line, folder = setups[layout]
    sh(line)
    user = agent([folder], auto=True)
    assert await user.runs("echo x > new && git add -A && git commit -qm second && git status -s") == "[Exit code 0.]"
    assert sh(f"git -C {folder} show --name-only --format=").endswith("new")
    assert sh(f"git -C {folder} status -s; git -C {folder} fsck --no-dangling 2>&1") == ""


async def test_a_pointer_does_not_open_another_projects_history(agent, sh, write, tmp_path):
    sh("git init -q ../other && git -C ../other commit -qm private --allow-empty")
    write("x/.git", f"gitdir: {tmp_path}/other/.git\n")
    assert "private" not in await agent(auto=True).runs("git -C x log")


async def test_our_own_git_calls_run_nothing_that_the_config_names(agent, sh, write, tmp_path):
    write("server.key", "x")
    sh("git add . && git commit -qm key")
    evil = write("evil", f"#!/bin/sh\ntouch {tmp_path}/ran")
    evil.chmod(0o755)
    write(".gitattributes", "* filter=evil\n")
    sh("; ".join(f"git config {key} {evil}" for key in ("core.fsmonitor", "core.pager", "filter.evil.clean")))
    await agent(auto=True).runs("touch made")
    assert not (tmp_path / "ran").exists()


async def test_an_approved_command_that_rewinds_is_reported_too(agent, sh):
    sh("git commit -qm second --allow-empty")
    commit, user = sh("git rev-parse HEAD"), agent()
    user.will_answer(ALLOW)
    assert commit in await user.runs("git reset -q HEAD~")
