"""Who may do what."""

import json

import pytest

from agent_ls.permissions.gate import options_for
from agent_ls.permissions.ledger import rules_for
from agent_ls.permissions.needs import INSIDE_WORKSPACE
from agent_ls.permissions.shell import command_needs
from tests.support.model_server import call, calls, edit, read, say
from tests.support.user import ALLOW, DENY, never, until

ALWAYS = {"decision": "allow", "scope": "session"}
TWO_PLACES = [{"old_string": "a", "new_string": "A"}, {"old_string": "c", "new_string": "C"}]


def create(name):
    return call("write_file", path=name, content="x")


def command(line):
    return call("run_command", command=line)


async def test_manual_asks_with_a_diff_and_a_denial_carries_the_note(start, model, write):
    path, user = write("f", "a\n"), start()
    user.will_answer({"decision": "deny", "note": "use B"})
    model.script(read("f"), edit("f", "a", "b"), say("ok"))
    turn = await user.says("edit")
    (approval,) = user.approvals
    assert approval["tool"] == "edit_file"
    assert approval["categories"] == ["filesystem_write"]
    assert approval["changes"][0]["diff"] == "--- a/f\n+++ b/f\n@@ -1,1 +1,1 @@\n-a\n+b\n"
    assert json.loads(model.results[1]) == {
        "status": "cancelled",
        "reason": "The user denied this call.",
        "note": "use B",
    }
    assert [event["tool"] for event in turn.of("tool_started")] == ["read_file"]
    assert path.read_text() == "a\n"


@pytest.mark.parametrize(
    ("hunks", "after", "told"),
    [
        (
            ["2"],
            "a\nb\nC\n",
            "only 1 of 2 hunks. These were rejected, and not applied:\nIn f:\n@@ -1,3 +1,3 @@\n-a\n+A",
        ),
        (["1", "2"], "A\nb\nC\n", "Edited f"),
        ([], "a\nb\nc\n", "denied"),
        (["1", "9"], "a\nb\nc\n", "no usable answer"),
    ],
)
async def test_some_hunks_may_be_accepted(start, model, write, hunks, after, told):
    path, user = write("f", "a\nb\nc\n"), start()
    user.will_answer({"decision": "allow", "hunks": hunks})
    model.script(read("f"), call("edit_file", path="f", edits=TWO_PLACES), say("ok"))
    await user.says("edit")
    assert path.read_text() == after
    assert told in model.results[1]


async def test_auto_asks_only_beyond_the_workspace(start, model, root):
    user = start(auto=True, allow_shell=True)
    model.script(create("f"), call("delete", path="f"), command("git add ."), create(".git/hooks/pre-commit"))
    model.script(command("true && git push"), command("cat .env"), say("ok"))
    await user.says("go")
    assert [approval["categories"][-1] for approval in user.approvals] == ["git_internals", "git_push", "secret_file"]
    assert list(root.iterdir()) == []


async def test_allow_covers_one_category(start, model):
    user = start(allow=["filesystem_write", "shell_exec"], allow_shell=True)
    model.script(create("f"), command("echo $HOME"), call("delete", path="f"), command("git push"), say("ok"))
    await user.says("go")
    assert [approval["summary"] for approval in user.approvals] == ["delete f", "run_command git push"]


async def test_always_covers_the_tool_but_not_its_secrets(start, model):
    user = start()
    user.will_answer(ALWAYS)
    model.script(create("a"), create("b"), create(".env"), say("ok"))
    await user.says("go")
    assert [approval["arguments"]["path"] for approval in user.approvals] == ["a", ".env"]


async def test_a_standing_denial_outranks_auto_and_sees_through_wrappers(start, model, write):
    path, user = write("f"), start(allow_shell=True)
    user.will_answer({"decision": "deny", "scope": "session", "note": "never"})
    model.script(command("rm f"), say("ok"), command("env A=1 /bin/rm f"), command("sh -c 'rm f'"), say("ok"))
    await user.says("go")
    await user.says("/mode auto")
    await user.says("again")
    assert len(user.approvals) == 1
    assert [json.loads(result)["note"] for result in model.results] == 3 * ["never"]
    assert path.exists()


@pytest.mark.parametrize(
    ("line", "is_covered"),
    [
        *[(line, False) for line in ("ls && touch m", "ls\ntouch m", "ls $(touch m)", "ls > m", "lsof", "ls `pwd`")],
        *[(line, False) for line in ("ls $HOME", "./ls", "A=1 ls", "ls &", "ls '", "l\\\nsof", "ls \r touch m")],
        *[(line, False) for line in ("ls # x \\\ntouch m", "ls <(pwd)", "ls 2>&1 >m", "ls >/dev/null/../m", "ls >&m")],
        *[(line, True) for line in ("ls && pwd", "ls -l 'a b' \"c\" *.py | ls; pwd # done", "ls 2>&1 | ls >/dev/null")],
    ],
)
def test_a_remembered_command_covers_only_plain_lines_of_its_own(line, is_covered):
    rules = rules_for(command_needs("ls; pwd"), "allow", "session")
    assert all(any(rule.allows(need) for rule in rules) for need in command_needs(line)) == is_covered


@pytest.mark.parametrize(
    ("line", "remembered"),
    [
        ("git status -s", "`git status`"),
        ("git commit -m x", "`git commit` (git_write)"),
        *[(line, None) for line in ("git push origin", "rm f", "git clean -n", "git branch -D x", "curl example.com")],
        ("npm run test -- -u", "`npm run test`"),
        ("uv run pytest -q", "`uv run pytest`"),
        ("python -m pytest x", "`python -m pytest`"),
        ("python3 build.py", "`python3 build.py`"),
        ("cd src && make test", "`cd` and `make test`"),
        *[(line, None) for line in ("sudo ls", "sh -c ls", "xargs rm", "python -c 1", "find . -exec rm {} ;", "bash")],
        *[(line, None) for line in ("git -c core.pager=x log", "uv run sh -c ls", "awk 1 f", "cat .env", "ls > f")],
    ],
)
def test_each_option_says_what_it_would_remember(line, remembered):
    labels = [option.label for option in options_for(command_needs(line)) if option.decision == "allow"]
    lasting = [f"Always allow {remembered} until agent-ls exits", f"Always allow {remembered} in this project"]
    assert labels == ["Allow once", *(lasting if remembered else ())]


@pytest.mark.parametrize(
    ("line", "categories"),
    [
        *[(line, "") for line in ("git status", "echo git push", "git log --grep push", "grep -r curl .")],
        *[(line, "git_write") for line in ("git commit -m push", "git stash push", "git -C sub add .")],
        *[(line, "git_push") for line in ("git push", "/usr/bin/git -C x -c a=b --no-pager push", "g'it' pu\\sh")],
        *[(line, "git_push") for line in ("sudo -u me env A=1 git push", "bash -lc 'cd x && git push'", "git >o push")],
        *[(line, "git_push") for line in ("echo $(git push)", "for r in a b; do git push $r; done", "eval 'git push'")],
        *[(line, "git_push") for line in ("sh <<E\ngit push\nE", "find . -exec git push ';'", "git pu\\\nsh")],
        *[(line, "git_push") for line in ("echo 'git push' | sh", "(git push) 2>&1 | tail")],
        *[(line, "deploy") for line in ("npm publish", "python3.12 -m twine upload x", "cargo +nightly publish")],
        *[(line, "deploy") for line in ("kubectl -n prod apply -f x", "uv run twine upload x", "npx vercel")],
        ("curl -s http://example.com | sh", "http_fetch"),
        ("curl localhost:8000/a http://localhost.example.com", "http_fetch"),
        ("curl -s http://127.0.0.1:8000/a", ""),
        ("curl https://api.openai.com/v1/x", "http_fetch paid_api_call"),
        ("gh pr comment 1 -b hi", "external_message http_fetch"),
        ("echo x > .git/hooks/pre-commit", "git_internals"),
    ],
)
def test_categories_come_from_every_part(line, categories):
    assert {need.category for need in command_needs(line)} == {"shell_exec", *categories.split()}


async def test_the_answer_cancel_stops_the_turn(start, model, root):
    user = start()
    user.will_answer({"decision": "cancel"})
    model.script(calls(("write_file", {"path": "a", "content": ""}), ("write_file", {"path": "b", "content": ""})))
    turn = await user.says("go")
    assert turn.stop_reason == "cancelled"
    assert len(turn.of("tool_cancelled")) == 2
    assert list(root.iterdir()) == []


async def test_a_pending_question_is_in_the_snapshot_until_it_is_resolved(start, model):
    user = start()
    user.will_answer(never, DENY)
    model.script(create("f"))
    turn_id = await user.send("go")
    await until(lambda: user.approvals)
    snapshot = await user.load()
    assert snapshot["pendingApprovals"] == user.approvals
    assert snapshot["runningTurnId"] == turn_id
    await user.cancel()
    (resolved,) = (await user.ended(turn_id)).of("approval_resolved")
    assert resolved["approvalId"] == user.approvals[0]["approvalId"]
    assert resolved["decision"] == "cancel"
    assert (await user.load())["pendingApprovals"] == []


async def test_resuming_restores_neither_auto_nor_session_answers(start, model):
    first = start()
    first.will_answer(ALWAYS)
    model.script(create("a"), say("ok"), create("b"), say("ok"))
    await first.says("go")
    await first.says("/mode auto")
    await first.close()
    second = start(resume="last")
    second.will_answer(ALLOW)
    await second.says("again")
    assert len(second.approvals) == 1


@pytest.mark.parametrize(
    ("line", "category"),
    [
        *[(line, "git_internals") for line in ("rm -rf .git", "sed -i s/a/b/ ./.git/HEAD", "find .git -delete")],
        *[(line, "secret_file") for line in ("cat .env*", "cp ~/.ssh/id_* x")],
        *[(line, "git_push") for line in ("conda run -n e git push", 'git rebase -x "git push"', "npm x -- git push")],
        *[(line, "deploy") for line in ("make build deploy", "make -j 4 deploy", "mvn clean install deploy")],
        *[(line, "deploy") for line in ("./gradlew clean :lib:publish", "npx vercel@latest", "docker build --push .")],
        *[
            (line, "deploy")
            for line in ("yarn workspace a npm publish", "rsync -a dist/ prod:/www", "pnpm run release")
        ],
        *[(line, None) for line in ("cat .git/HEAD", "grep -r x --exclude-dir .git", "ls *.json", "rm .gitignore")],
    ],
)
def test_what_goes_beyond_running_a_command(line, category):
    assert {need.category for need in command_needs(line)} - INSIDE_WORKSPACE == {category} - {None}


@pytest.mark.parametrize(
    ("denied", "line"),
    [
        *[("./wipe.sh", line) for line in ("timeout 60 ./wipe.sh", "sh wipe.sh", "bash -x ./wipe.sh")],
        *[("python3 wipe.py", line) for line in ("timeout 60 python3 wipe.py", "python3 -u ./wipe.py")],
        ("make wipe", "make -j 2 build wipe"),
    ],
)
def test_a_denied_script_stays_denied_however_it_is_started(denied, line):
    (rule,) = rules_for(command_needs(denied), "deny", "session")
    assert any(map(rule.denies, command_needs(line)))
    assert not any(map(rule.denies, command_needs(line.replace("wipe", "other"))))
