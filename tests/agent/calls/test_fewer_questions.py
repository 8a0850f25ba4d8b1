"""What a command does in the sandbox decides whether it asks."""

import json

import pytest

from agent_ls.sandbox.sandbox import Sandbox
from tests.support.commands import state
from tests.support.model_server import call, calls, edit, say
from tests.support.user import ALLOW

ALWAYS = {"decision": "allow", "scope": "session"}


@pytest.fixture(params=["overlays", "read-only mounts"])
def bubblewrap_of_any_age(request, monkeypatch):
    if request.param != "overlays":
        monkeypatch.setattr(Sandbox, "_overlays_work", lambda self, roots: False)


@pytest.mark.usefixtures("repository", "bubblewrap_of_any_age")
async def test_commands_that_only_read_do_not_ask(agent, write):
    write("a.txt", "two\n")
    write("unknown.sh", "wc -l < a.txt; t=$(mktemp); rm $t")
    user = agent()
    lines = {
        "cat a.txt 2>&1 | head -1": "two",
        "git status -s; git diff; git log --oneline": "+two",
        "sh unknown.sh": "1",
        "grep -c absent a.txt": "[Exit code 1.]",
        "for f in *.txt; do echo $f > /dev/null; echo $f; done": "a.txt",
    }
    for line, output in lines.items():
        assert output in await user.runs(line)
    assert user.approvals == []


@pytest.mark.usefixtures("repository", "bubblewrap_of_any_age")
async def test_all_others_ask_before_anything_changes(agent, root, sh):
    user, before = agent(mode="edits"), state(root)
    lines = [
        "sort -o a.txt a.txt",
        "find . -name a.txt -delete; echo done",
        "python3 -c \"open('x', 'w')\"",
        "chmod +x a.txt",
        "chmod 711 .",
        "git commit --allow-empty -m x",
        "git tag v1",
        "echo x > /tmp/for-a-later-command",
        "sleep 60 &",
        "python3 -m http.server --bind 127.0.0.1 0",
    ]
    for line in lines:
        await user.runs(line)
    assert [approval["arguments"]["command"] for approval in user.approvals] == lines
    assert state(root) == before
    assert sh("git log --format='%s %D'") == "first HEAD -> main"


async def test_a_write_whose_error_is_swallowed_never_passes_for_done(agent, write):
    path, user = write("f"), agent()
    told = await user.runs("rm f 2>/dev/null; true")
    assert path.exists()
    assert user.approvals or "The workspace was read-only" in told


async def test_an_approved_command_runs_once_and_as_the_user_would_run_it(agent, root, tmp_path):
    user = agent()
    user.will_answer(ALLOW)
    assert await user.runs("echo x | tee -a f ../beside") == "x\n[Exit code 0.]"
    assert (root / "f").read_text() == (tmp_path / "beside").read_text() == "x\n"
    assert "".join(event["text"] for event in user.turn.of("tool_output")) == "x\n"


@pytest.mark.usefixtures("repository", "bubblewrap_of_any_age")
@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("sed -n '1w copy' a.txt", "sed -i d a.txt"),
        ("git checkout -b x", "git checkout -- ."),
        ("git checkout -b x", "git checkout HEAD a.txt"),
        ("git push", "git push --force"),
        ("git push", "git push"),
        ("rm b.py", "rm -rf ../v"),
        ("cp a.txt copy", "cp b.py a.txt"),
        ("touch new", "touch ../v/new"),
    ],
)
async def test_a_remembered_answer_covers_no_form_that_destroys_or_publishes(agent, write, root, first, second):
    for name in ("a.txt", "b.py", "../v/f"):
        write(name, f"uncommitted {name}\n")
    user = agent()
    user.will_answer(ALWAYS)
    await user.runs(first)
    before = state(root)
    await user.runs(second)
    assert len(user.approvals) == 2
    assert state(root) == before


async def test_a_remembered_answer_covers_the_same_line_and_other_builds_inside_the_sandbox(agent, write, root):
    write("node_modules/.keep")
    write("tool.sh", "echo $1 >> node_modules/runs; test $1 = fix && echo fixed >> f; touch ../$1 2>/dev/null; true")
    user = agent()
    user.will_answer(ALWAYS)
    for line in ("sh tool.sh fix", "sh tool.sh fix 2>&1", "sh tool.sh test"):
        await user.runs(line)
    assert len(user.approvals) == 1
    assert (root / "f").read_text() == "fixed\nfixed\n"
    assert (root / "node_modules/runs").read_text() == "fix\nfix\ntest\n"
    assert not (root.parent / "test").exists()


@pytest.mark.usefixtures("repository", "bubblewrap_of_any_age")
async def test_a_remembered_commit_covers_another_message(agent, sh):
    user = agent()
    user.will_answer(ALWAYS)
    for message in ("second", "third"):
        await user.runs(f"git commit --allow-empty -m {message}")
    assert len(user.approvals) == 1
    assert sh("git log --format=%s").split() == ["third", "second", "first"]


async def test_a_denial_ends_its_batch_and_its_note_reaches_the_model(start, model, root):
    user = start()
    user.will_answer({"decision": "deny", "note": "use src/"})
    model.script(calls(*(("write_file", {"path": name, "content": "x"}) for name in "abc")), say("I will."))
    turn = await user.says("go")
    first, *others = map(json.loads, model.results)
    assert len(user.approvals) == 1
    assert first["note"] == "use src/"
    assert [each["reason"] for each in others] == 2 * ["An earlier call of the same reply was denied."]
    assert turn.text == "I will."


async def test_a_long_timeout_is_shown_and_one_in_milliseconds_is_refused(agent):
    user = agent()
    assert "in seconds, not milliseconds" in await user.runs("touch f", timeout=30000)
    await user.runs("touch f", timeout=900)
    assert [each["summary"] for each in user.approvals] == ["run_command touch f  (for up to 900 seconds)"]


async def test_a_change_to_four_files_with_its_tests_asks_once_in_edits_mode(agent, model, write, repository):
    names = ["a.py", "b.py", "c.py", "test_it.py"]
    for name in names:
        write(name, "OLD = 1\n")
    tests = "python3 -m compileall -q ."
    user = agent(mode="edits")
    user.will_answer({"decision": "allow", "scope": "session"})
    model.script(call("run_command", command="git status --short && git log --oneline | head -3"))
    model.script(call("grep", pattern="OLD"), *(edit(name, "OLD", "NEW") for name in names))
    model.script(call("run_command", command=tests), edit("a.py", "1", "2"), call("run_command", command=tests))
    model.script(call("run_command", command="git diff"), say("ok"))
    turn = await user.says("rename OLD")
    assert [each["summary"] for each in user.approvals] == [f"run_command {tests}"]
    assert not any(each["isError"] for each in turn.of("tool_result"))
