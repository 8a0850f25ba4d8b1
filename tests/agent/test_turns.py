"""The turn loop and the stored history."""

import json
import signal
import subprocess
import sys
import threading

import pytest

from agent_ls.agent import history
from agent_ls.errors import ConversationInUse, StoreError, UsageError
from agent_ls.models.remote.chat_completions import render_messages
from agent_ls.protocol.events import Entry
from agent_ls.store.sessions import LogFile
from tests.support.model_server import Reply, call, calls, delta, edit, read, request_problem, say, stall
from tests.support.user import until

THREE_CALLS = [
    ("run_command", {"command": line}) for line in ("echo one", "echo two; touch began; sleep 5", "touch never")
]


async def test_text_streams_and_calls_stay_in_the_history(start, model, write):
    write("a", "A\n")
    write("b", "B\n")
    user = start()
    model.script(calls(("read_file", {"path": "a"}), ("read_file", {"path": "b"}), text="Looking."), say("Do", "ne."))
    turn = await user.says("look")
    assert [event["text"] for event in turn.of("text_delta")] == ["Looking.", "Do", "ne."]
    assert turn[0]["type"] == "turn_started"
    assert turn[-1]["type"] == "turn_ended"
    assert turn.stop_reason == "end_turn"
    assert model.dialogue == [("user", "look"), ("assistant", "Looking."), ("tool", "1\tA"), ("tool", "1\tB")]
    numbers = [envelope["seq"] for envelope in user.envelopes]
    assert numbers == sorted(set(numbers))


async def test_each_request_is_a_prefix_of_the_next(start, model, write, monkeypatch):
    days = (f"2031-01-{day:02}T12:00:00" for day in range(1, 32))
    monkeypatch.setattr("agent_ls.agent.asking.now", lambda: next(days))
    path, user = write("a", "A\n"), start()
    model.script(read("a"), say("1"), stall("part"), say("3"), say("4"))
    await user.says("one", attachments=[{"type": "cursor", "uri": path.as_uri(), "line": 1}])
    await user.says("/mode auto")
    await user.send("two")
    await until(lambda: user.events().text.endswith("part"))
    await user.says("three")
    assert model.dialogue[-3:] == [("user", "two"), ("assistant", "part"), ("user", "three")]
    await user.says("four", attachments=[{"type": "cursor", "uri": write("b", "B\n").as_uri(), "line": 1}])
    for earlier, later in zip(model.requests, model.requests[1:], strict=False):
        assert later["messages"][: len(earlier["messages"])] == earlier["messages"]
        assert later["tools"] == earlier["tools"]


async def test_prompts_in_a_burst_each_end_once_and_none_is_lost(start, model):
    user = start()
    model.fallback = lambda request: say("ok")
    turn_ids = [await user.send(text) for text in ("one", "two", "three")]
    assert [(await user.ended(turn_id)).stop_reason for turn_id in turn_ids] == ["cancelled", "cancelled", "end_turn"]
    assert [text for role, text in model.dialogue if role == "user"] == ["one", "two", "three"]


async def test_the_system_prompt_can_be_replaced(start, model, write):
    model.script(say("a"), say("b"), say("c"))
    await start().says("hi")
    await start(system="Be terse.").says("hi")
    await start(system_file=write("p.txt", "Sei kürzer.\r\n".encode("utf-16"))).says("hi")
    default, *replaced = (request["messages"][0]["content"] for request in model.requests)
    assert "Never claim work that no call did" in default
    assert replaced == ["Be terse.", "Sei kürzer."]


async def test_a_long_turn_pauses_and_can_go_on(start, model, write, root):
    for number in range(30):
        write(f"{number}.a")
    user = start(auto=True)
    model.script(*(call("rename", path=f"{number}.a", new_path=f"{number}.b") for number in range(30)), say("done"))
    paused = await user.says("rename all")
    assert paused.stop_reason == "max_turn_requests"
    assert len(model.requests) == 25
    assert "25 steps" in paused.notices
    assert (await user.says("continue")).stop_reason == "end_turn"
    assert len(list(root.glob("*.b"))) == 30


async def test_a_repeated_call_gets_a_hint_and_then_a_pause(start, model):
    model.fallback = lambda request: call("grep", pattern="x")
    turn = await start().says("find")
    assert ["same result" in event["content"] for event in turn.of("tool_result")] == [False, True, True]
    assert turn.stop_reason == "max_turn_requests"


async def test_editing_and_testing_in_turn_is_no_loop(start, model, write):
    write("f", "0")
    model.script(read("f"))
    for number in range(5):
        model.script(edit("f", str(number), str(number + 1)), call("run_command", command="false"))
    model.script(say("done"))
    assert (await start(auto=True, allow_shell=True).says("fix")).stop_reason == "end_turn"


@pytest.mark.parametrize(
    ("reply", "told"),
    [
        (calls(("write_file", '{"path":"a","content":"de'), finish="length"), "token limit"),
        (calls(("write_file", '{"path":"a","content":"de')), "not valid JSON"),
        (calls(("write_file", "[1]")), "not an object"),
        (call("write_file", file="a"), "It takes: path, content"),
        (call("make file!"), "no tool make_file_"),
    ],
)
async def test_a_malformed_call_does_not_run_and_the_model_is_told(start, model, root, reply, told):
    model.script(reply, say("sorry"))
    assert (await start(auto=True).says("write")).stop_reason == "end_turn"
    assert told in model.results[0]
    assert list(root.iterdir()) == []


def assert_real_interrupted_and_not_run(model, root):
    first, second, third = model.results
    assert first == "one\n[Exit code 0.]"
    assert "interrupted" in json.loads(second)["reason"]
    assert "before it ran" in json.loads(third)["reason"]
    assert not (root / "never").exists()


async def test_a_cancel_answers_every_call(start, model, root):
    user = start(auto=True, allow_shell=True)
    model.script(calls(*THREE_CALLS), say("ok"))
    turn_id = await user.send("run")
    await until((root / "began").exists)
    await user.cancel()
    assert (await user.ended(turn_id)).stop_reason == "cancelled"
    await user.says("go on")
    assert_real_interrupted_and_not_run(model, root)


async def test_a_killed_process_leaves_a_conversation_that_resumes(start, model, root):
    model.script(calls(*THREE_CALLS), say("ok"))
    flags = ["--base-url", model.url, "--auto", "--allow-shell", "--prompt", "run"]
    with subprocess.Popen([sys.executable, "-m", "agent_ls", *flags], cwd=root, stderr=subprocess.DEVNULL) as owner:
        await until((root / "began").exists)
        with pytest.raises(ConversationInUse, match="--fork"):
            start(resume="last")
        owner.send_signal(signal.SIGKILL)
    user = start(resume="last")
    assert user.snapshot["events"][-1]["event"] == {"type": "turn_ended", "stopReason": "cancelled"}
    await user.says("go on")
    assert_real_interrupted_and_not_run(model, root)


def test_a_lock_that_outlives_its_owner_by_a_moment_is_waited_for(tmp_path, root):
    lingering, resumed = LogFile(tmp_path / "log", root), LogFile(tmp_path / "log", root)
    lingering.lock()
    threading.Timer(0.01, lingering.close).start()
    resumed.lock()
    with pytest.raises(ConversationInUse):
        LogFile(tmp_path / "log", root).lock()
    resumed.close()


async def test_a_cancel_during_reasoning_leaves_no_empty_message(start, model):
    user = start()
    model.script(Reply([delta(reasoning_content="hmm"), *stall().frames]), say("ok"))
    await user.send("one")
    await user.sees("reasoning_delta")
    assert (await user.says("two")).text == "ok"


async def test_any_prefix_of_the_log_is_a_valid_request(start, model, write, home):
    write("a", "x\n")
    user = start()
    model.script(calls(("read_file", {"path": "a"}), ("delete", {"path": "a"}), text="t"), say("a", "b"), say(""))
    await user.says("one")
    await user.says("two")
    lines = (home / "sessions" / f"{user.session_id}.ndjson").read_text().splitlines()[1:]
    follow_up = Entry.model_validate({"seq": 999, "event": {"type": "user_message", "text": "next"}})
    for length in range(len(lines) + 1):
        items = history.History([*map(Entry.model_validate_json, lines[:length]), follow_up]).items
        assert request_problem(render_messages(history.to_messages("system", items))) is None


async def test_resume_keeps_history_and_reads_and_survives_damage(start, model, write, home):
    path, first = write("f", "a\n"), start()
    model.script(read("f"), say("Read ", "it."), edit("f", "a", "b"), say("ok"), say("ok"))
    await first.says("one")
    await first.close()
    with (home / "sessions" / f"{first.session_id}.ndjson").open("ab") as log:
        log.write(b'\xff\xfe junk\n{"seq": 99, "ev')
    second = start(resume=first.session_id, auto=True)
    assert "Damaged lines" in (await second.says("two")).notices
    assert path.read_text() == "b\n"
    await second.close()
    await start(resume="last").says("three")
    assert [text for role, text in model.dialogue if text and role != "tool"] == [
        "one",
        "Read it.",
        "two",
        "ok",
        "three",
    ]


async def test_a_fork_leaves_the_original_alone(start, model, home):
    owner = start()
    model.script(say("a"), say("b"))
    await owner.says("one")
    log = home / "sessions" / f"{owner.session_id}.ndjson"
    before = log.read_bytes()
    await start(resume=owner.session_id, fork=True).says("two")
    assert model.dialogue == [("user", "one"), ("assistant", "a"), ("user", "two")]
    assert log.read_bytes() == before


async def test_conversations_belong_to_their_workspace_and_version(start, model, home, tmp_path):
    user = start()
    model.script(say("a"))
    await user.says("one")
    await user.close()
    (other := tmp_path / "other").mkdir()
    for wanted, complaint in (
        ("last", "no stored conversation"),
        (user.session_id, "belongs to"),
        ("../x", "no stored"),
    ):
        with pytest.raises(UsageError, match=complaint):
            start([other], resume=wanted)
    log = home / "sessions" / f"{user.session_id}.ndjson"
    assert log.stat().st_mode & 0o777 == 0o600
    log.write_text(log.read_text().replace('"version":1', '"version":2'))
    with pytest.raises(StoreError, match="newer"):
        start(resume="last")


async def test_a_failed_save_warns_once_and_catches_up(start, model, home):
    home.mkdir()
    (home / "sessions").write_text("in the way")
    user = start()
    model.script(say("a"), say("b"), say("c"), say("d"))
    turns = [await user.says("one"), await user.says("two")]
    assert [turn.notices.count("Cannot save") for turn in turns] == [1, 0]
    (home / "sessions").unlink()
    await user.says("three")
    await user.close()
    await start(resume="last").says("four")
    assert [text for _, text in model.dialogue] == ["one", "a", "two", "b", "three", "c", "four"]
