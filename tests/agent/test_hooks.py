import json

import pytest

from agent_ls.errors import UsageError
from agent_ls.settings import load_settings
from tests.support.model_server import call, edit, read, say
from tests.support.user import ALLOW


@pytest.fixture
def hook(home):
    def hook(event, command, matcher="", timeout=20):
        home.mkdir(exist_ok=True)
        entry = f'{{type = "command", command = {json.dumps(command)}, timeout = {timeout}}}'
        with (home / "config.toml").open("a") as file:
            file.write(f"[[hooks.{event}]]\nmatcher = {json.dumps(matcher)}\nhooks = [{entry}]\n")

    return hook


def printing(**specific):
    return f"echo '{json.dumps({'hookSpecificOutput': specific})}'"


async def test_a_hook_gets_the_usual_fields_and_blocks_with_its_reason(hook, run, root, tmp_path):
    hook("PreToolUse", f"cat > {tmp_path}/got; echo use trash >&2; exit 2", "Bash")
    assert "use trash" in await run("run_command", command="touch made")
    got = json.loads((tmp_path / "got").read_text())
    assert got.pop("session_id") == run.user.session_id
    assert got == {
        "cwd": str(root),
        "hook_event_name": "PreToolUse",
        "tool_name": "Bash",
        "tool_input": {"command": "touch made"},
    }
    assert not (root / "made").exists()
    assert "No files" in await run("list_files")


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("delete", {"path": "keep"}),
        ("rename", {"path": "other", "new_path": "keep/b.lock"}),
        ("write_file", {"path": "c.lock", "content": ""}),
    ],
)
async def test_no_file_tool_gets_round_a_guard_on_edits(hook, run, write, tool, arguments):
    hook("PreToolUse", """if grep -q '"file_path": "/[^"]*lock"'; then exit 2; fi""", "Edit|Write")
    write("keep/a.lock")
    write("other")
    assert "has blocked this call" in await run(tool, **arguments)


@pytest.mark.parametrize(("decision", "mode", "questions"), [("ask", "auto", 1), ("allow", "manual", 0)])
@pytest.mark.parametrize(
    "made", [("write_file", {"path": "a", "content": ""}), ("run_command", {"command": "touch a"})]
)
async def test_a_hook_may_ask_or_allow(hook, agent, model, root, decision, mode, questions, made):
    hook("PreToolUse", printing(permissionDecision=decision), "*")
    user = agent(mode=mode)
    user.will_answer(ALLOW)
    model.script(call(made[0], **made[1]), say("ok"))
    await user.says("go")
    assert len(user.approvals) == questions
    assert (root / "a").exists()


async def test_what_a_formatter_does_is_undone_with_the_turn(hook, start, model, write):
    hook("PostToolUse", "sed -i s/two/TWO/ a.txt; echo too long >&2; exit 2", "Edit")
    path, user = write("a.txt", "one\n"), start(auto=True)
    model.script(read("a.txt"), edit("a.txt", "one", "two"), say("ok"))
    await user.says("go")
    assert path.read_text() == "TWO\n"
    assert "too long" in model.results[-1]
    await user.says("/undo")
    assert path.read_text() == "one\n"


async def test_a_formatter_that_breaks_the_syntax_is_reported(hook, start, model, write):
    hook("PostToolUse", "sed -i s/2/2,/ a.json", "Edit")
    write("a.json", '{"a": 1}\n')
    model.script(read("a.json"), edit("a.json", "1", "2"), say("ok"))
    turn = await start(auto=True).says("go")
    assert "A hook has brought a syntax error: a.json:1" in turn.notices
    assert "A hook has brought a syntax error" in model.results[-1]


async def test_hooks_on_a_message_add_to_it_or_keep_it_from_the_model(hook, start, model):
    hook("SessionStart", "echo at-the-start", "startup")
    hook("UserPromptSubmit", f"if grep -q password; then exit 2; fi; {printing(additionalContext='each-time')}")
    user = start()
    model.script(say("1"), say("2"))
    await user.says("one")
    assert (await user.says("my password")).stop_reason == "error"
    await user.says("two")
    assert [text for _, text in model.dialogue] == ["one\n\nat-the-start\n\neach-time", "1", "two\n\neach-time"]


async def test_a_stop_hook_keeps_the_model_working_but_not_for_ever(hook, start, model):
    hook("Stop", "echo run the tests >&2; exit 2")
    model.fallback = lambda request: say("done")
    assert "still objects" in (await start().says("go")).notices
    assert len(model.requests) == 6
    assert model.dialogue[-1] == ("user", "run the tests")


@pytest.mark.parametrize(
    ("command", "said"), [("nosuchprogram", "exit code 127"), ("sleep 60", "took over 0.5 seconds")]
)
async def test_a_failing_hook_is_reported_and_stops_nothing(hook, run, command, said):
    hook("PreToolUse", command, timeout=0.5)
    assert "No files" in await run("list_files")
    assert said in run.turn.notices


def test_only_the_users_file_has_hooks_and_a_wrong_one_is_named(hook):
    with pytest.raises(UsageError, match="hooks in the editor's settings is not a setting"):
        load_settings({}, {"hooks": {"Stop": []}})
    hook("PreToolUse", "true", "(")
    with pytest.raises(UsageError, match=r"PreToolUse\.0\.matcher"):
        load_settings({})


async def test_a_hook_may_ask_about_a_command_that_only_reads(hook, run, write):
    hook("PreToolUse", printing(permissionDecision="ask"), "Bash")
    write("customers.csv", "private")
    assert "private" not in await run("run_command", command="cat customers.csv")
    assert len(run.user.approvals) == 1


async def test_a_hooks_leave_does_not_make_a_commit(hook, start, model, write, repository):
    hook("PreToolUse", printing(permissionDecision="allow"))
    write("a.txt", "two")
    model.script(say("Change a"))
    assert "Nothing was committed" in (await start().says("/commit")).notices


async def test_another_agents_event_is_named_and_a_hooks_child_is_not_waited_for(hook, run):
    hook("Notification", "true")
    hook("PreToolUse", "sleep 3 &", timeout=2)
    await run("list_files")
    assert run.turn.notices.startswith("Your Notification hooks never run.")
    assert "failed" not in run.turn.notices
