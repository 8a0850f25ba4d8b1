"""`/loop`. Its endings go through the real language server."""

import pytest

from agent_ls.errors import UsageError
from agent_ls.workflows.loop_options import LoopOptions
from tests.support.model_server import call, edit, fail, read, say, stall
from tests.support.requirements import program
from tests.support.user import until

DONE = "All done.\n  <<TASK_COMPLETE>>  \n"
LOOK = call("list_files")


def last_line(turn):
    return turn.of("notice")[-1]["text"]


async def test_every_step_is_the_same_message_until_a_whole_line_is_the_marker(launch, model, root):
    editor = await launch("--auto")
    model.script(say("hello"), call("write_file", path="AGENT-LOOP.md", content="one\n"))
    model.script(say("I will say <<TASK_COMPLETE>> later.\n`<<TASK_COMPLETE>>`"), say(DONE))
    await editor.says("an earlier question")
    turn = await editor.says("/loop count  'to' two\nslowly")
    assert turn.stop_reason == "end_turn"
    assert last_line(turn) == "The loop ended after 2 steps: the task is complete."
    assert model.requests[1] == model.requests[3]
    ((role, message),) = model.dialogue
    assert role == "user"
    assert message.startswith("count  'to' two\nslowly\n\n")
    assert "AGENT-LOOP.md" in message


async def test_the_marker_counts_on_the_step_that_would_stall(launch, model):
    model.script(say("hm"), say("hm"), say(DONE))
    assert (await (await launch("--auto")).says("/loop think")).stop_reason == "end_turn"


async def test_three_idle_steps_in_a_row_end_it(launch, model):
    model.script(say("hm"), say("hm"), LOOK, say("looked"), *[say("hm")] * 3)
    turn = await (await launch("--auto")).says("/loop think")
    assert turn.stop_reason == "max_turn_requests"
    assert last_line(turn) == "The loop ended after 6 steps: 3 steps in a row did nothing."


async def test_a_file_that_someone_else_changes_is_no_stall(start, model, write):
    model.fallback = lambda request: write("log", "x" * len(model.requests)) and say("waiting")
    assert "after 4 steps: that is its limit" in last_line(await start(auto=True).says("/loop --max 4 watch"))


async def test_twenty_steps_end_it(launch, model):
    model.fallback = lambda request: say("next") if request["messages"][-1]["role"] == "tool" else call("list_files")
    turn = await (await launch("--auto")).says("/loop go on")
    assert last_line(turn) == "The loop ended after 20 steps: that is its limit, and the task is not complete."


async def test_two_hours_end_it_in_the_middle_of_a_step(start, model, monkeypatch):
    monkeypatch.setattr("agent_ls.workflows.looping.MAX_SECONDS", 0.3)
    model.script(stall("thinking"))
    turn = await start(auto=True).says("/loop go")
    assert turn.stop_reason == "max_turn_requests"
    assert last_line(turn).endswith("it has run for two hours.")


async def test_a_failing_check_outranks_the_marker_and_its_output_goes_on(launch, model):
    model.script(say(DONE), call("write_file", path="fixed", content=""), say(DONE))
    turn = await (await launch("--auto")).says("/loop --check 'test -e fixed || { echo not $((1+1)); false; }' fix it")
    assert last_line(turn) == "The loop ended after 2 steps: the task is complete, and the check passes."
    assert ["not 2" in request["messages"][1]["content"] for request in model.requests] == [False, True, True]
    assert "run_command" not in str(model.requests[0]["tools"])
    assert "may run code that the model has edited, and runs in the sandbox" in turn.of("notice")[0]["text"]


async def test_the_check_runs_in_the_sandbox(start, model, tmp_path):
    program("bwrap")
    model.script(say(DONE))
    turn = await start(auto=True).says("/loop --max 1 --check 'touch ../outside inside' go")
    assert "runs in the sandbox" in turn.of("notice")[0]["text"]
    assert [(tmp_path / name).exists() for name in ("outside", "project/inside")] == [False, True]


@pytest.mark.parametrize(("mode", "answer"), [("manual", "yes"), ("manual", "no"), ("edits", "yes")])
async def test_another_mode_asks_once_and_comes_back(start, model, root, mode, answer):
    user = start(mode=mode)
    model.script(call("write_file", path="f", content=""), say(DONE))
    user.will_answer({"text": answer})
    turn = await user.says("/loop go")
    assert len(user.asks) == 1
    assert (root / "f").exists() == (answer == "yes")
    assert turn.of("status")[-1]["mode"] == mode


async def test_the_same_task_goes_on_from_its_notes_and_another_starts_clean(start, model, root):
    user, notes = start(auto=True), root / "AGENT-LOOP.md"
    model.script(call("write_file", path=notes.name, content="half done"), *3 * [say(DONE)])
    for _ in range(2):
        await user.says("/loop one task")
        assert notes.exists()
    await user.says("/loop another task")
    assert not notes.exists()
    await user.says("/undo")
    assert notes.read_text() == "half done"


@pytest.mark.parametrize(
    ("options", "reply", "sign", "how"),
    [
        ("", stall("thinking"), "thinking", "cancel"),
        ("--every 5m", say("hm"), "Pausing", "cancel"),
        ("--every 5m", say("hm"), "Pausing", "/abort"),
        ("--check 'echo $((6*7))!; sleep 60'", say(DONE), "42!", "cancel"),
    ],
)
async def test_it_can_be_stopped_at_any_moment(launch, model, options, reply, sign, how):
    editor = await launch("--auto")
    model.script(reply)
    turn_id = await editor.send(f"/loop {options} go")
    await until(lambda: sign in str(editor.events(turn_id)))
    await (editor.cancel() if how == "cancel" else editor.says(how))
    turn = await editor.ended(turn_id)
    assert turn.stop_reason == "cancelled"
    assert last_line(turn) == "The loop ended after 1 step: you stopped it."


async def test_an_error_ends_it(launch, model):
    model.script(fail(403, "boom"))
    turn = await (await launch("--auto")).says("/loop go")
    assert turn.stop_reason == "error"
    assert "after 1 step: an error stopped it" in last_line(turn)
    assert "boom" in last_line(turn)


async def test_undo_takes_back_every_step_and_retry_refuses(start, model, write, root):
    path, user = write("a", "0\n"), start(auto=True)
    model.script(say("hi"), read("a"), edit("a", "0", "1"), say("more"), edit("a", "1", "2"), read("a"))
    model.script(edit("a", "1", "2"), say(DONE), say("ok"))
    await user.says("hello")
    turn = await user.says("/loop count")
    assert "has not been read" in turn.of("tool_result")[2]["content"]
    assert path.read_text() == "2\n"
    assert "part of /loop" in (await user.says("/retry")).notices
    await user.says("/undo")
    await user.says("again")
    assert path.read_text() == "0\n"
    assert [text for _, text in model.dialogue] == ["hello", "hi", "again"]


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("don't --force it", LoopOptions("don't --force it")),
        ("--every 1h30m --MAX=3 go", LoopOptions("go", every=5400, max=3)),
        ("--every 2 --check make go", LoopOptions("go", every=2, check="make")),
        (r"""--check "echo \"a\" 'b'" go""", LoopOptions("go", check="""echo "a" 'b'""")),
        ("—check ‘npm test’\ngo", LoopOptions("go", check="npm test")),
        ("-- --max is broken, as in --max 3", LoopOptions("--max is broken, as in --max 3")),
    ],
)
def test_options(text, options):
    assert LoopOptions.parse(text) == options


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("--max 0 go", "from 1 up"),
        ("--every soon go", "such as 30s"),
        ("--check 'make go", "matching quotes"),
        ("--check --max 2 go", "needs a value"),
        ("--evry 5m go", "no option --evry"),
        ("--max 3", "task is missing"),
        ("go --check make", "before the task"),
        ("--every 5 minutes look", "as one word"),
        ("--check python -m pytest Fix it", "in quotes"),
        ("--check npm test Fix it", "in quotes"),
    ],
)
def test_bad_options(text, complaint):
    with pytest.raises(UsageError, match=complaint):
        LoopOptions.parse(text)
