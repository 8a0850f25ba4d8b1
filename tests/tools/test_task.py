"""Subagents."""

import threading

from tests.support.model_server import call, calls, fail, read, say, stall
from tests.support.user import until

TWO_TASKS = calls(("task", {"prompt": "a.py"}), ("task", {"prompt": "b.py"}))


async def test_several_run_at_once_and_only_their_answers_join_the_conversation(start, model, write):
    write("a.py", "text-a")
    write("b.py", "text-b")
    together = threading.Barrier(2, timeout=20)

    def answer(request):
        name, last = request["messages"][1]["content"][:4], request["messages"][-1]
        if name == "look":
            return say("done", tokens=(100, 1))
        if last["role"] == "user":
            together.wait()
            return read(name)
        return say(f"about {name}", tokens=(10, 1))

    model.script(TWO_TASKS)
    model.fallback = answer
    turn = await start().says("look")
    assert model.results == ["about a.py", "about b.py"]
    assert "text-a" not in str(model.messages)
    assert turn.text == "done"
    assert sorted(each["text"] for each in turn.of("tool_output")) == ["read_file a.py\n", "read_file b.py\n"]
    assert turn.of("turn_ended")[0]["usage"]["inputTokens"] == 120


async def test_it_only_reads_and_gets_no_secret_unasked(start, model, write, root):
    write(".env", "hush")
    user = start(auto=True, allow_shell=True)
    tries = [call("write_file", path="a", content=""), call("task", prompt="x"), call("run_command", command="touch a")]
    model.script(call("task", prompt="x"), *tries, read(".env"), say("nothing"), say("ok"))
    await user.says("go")
    assert [each["summary"] for each in user.approvals] == ["read_file .env"]
    assert str(model.requests[-2]).count("There is no tool") == 3
    assert not (root / "a").exists()


async def test_they_are_cancelled_with_the_turn(start, model):
    user = start()
    model.script(TWO_TASKS, stall(), stall())
    turn_id = await user.send("look")
    await until(lambda: len(model.requests) == 3)
    await user.cancel()
    assert [each["source"] for each in (await user.ended(turn_id)).of("tool_cancelled")] == ["interrupted"] * 2


async def test_one_that_fails_or_runs_out_of_steps_does_not_end_the_turn(start, model):
    looks = [call("list_files", glob=each) for each in "abc"]
    model.script(call("task", prompt="x"), fail(403, "no"), call("task", prompt="y"), *looks, say("so far"), say("ok"))
    assert (await start(max_steps=3).says("go")).text == "ok"
    assert model.results[0].startswith("Error: The subagent failed.")
    assert model.results[1] == "so far"


async def test_cancelling_its_question_stops_the_turn(start, model, write):
    write(".env")
    user = start()
    user.will_answer({"decision": "cancel"})
    model.script(call("task", prompt="x"), read(".env"))
    assert (await user.says("go")).stop_reason == "cancelled"
