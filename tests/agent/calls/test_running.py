"""Calls that only read run side by side. All others run alone, and the results keep the calls' order."""

import asyncio

import pytest

from agent_ls.agent.calls.running import MOST_AT_ONCE
from agent_ls.api import DirectTool, Outcome
from tests.support.model_server import calls, say
from tests.support.user import ALLOW, DENY, until


@pytest.fixture
def user(start):
    """The model has a tool `look`, whose calls wait until `user.release` is given their `label`."""
    user = start()
    user.waiting = {}

    class Look(DirectTool):
        """Look at something."""

        name = "look"
        category = "filesystem_read"

        label: str

        async def run(self, context):
            user.waiting[self.label] = asyncio.Event()
            await user.waiting[self.label].wait()
            return Outcome(f"saw {self.label}")

    async def release(label):
        await until(lambda: label in user.waiting)
        user.waiting[label].set()

    user.service.add_tool(Look)
    user.release = release
    return user


def look(label):
    return "look", {"label": label}


def outcomes(turn):
    ended = (event for event in turn if event["type"] in ("tool_result", "tool_cancelled"))
    return [event.get("content") or event["source"] for event in ended]


async def test_results_keep_their_order_when_the_last_read_ends_first(user, model):
    model.script(calls(look("a"), look("b"), look("c")), say("ok"))
    turn_id = await user.send("go")
    for label in "cba":
        await user.release(label)
    assert outcomes(await user.ended(turn_id)) == ["saw a", "saw b", "saw c"]
    assert model.results == ["saw a", "saw b", "saw c"]


async def test_a_change_waits_for_the_reads_before_it_and_holds_up_those_after_it(user, model):
    create = ("write_file", {"path": "new.txt", "content": "fresh\n"})
    model.script(calls(look("a"), look("b"), create, ("read_file", {"path": "new.txt"})), say("ok"))
    user.will_answer(ALLOW)
    turn_id = await user.send("go")
    await user.release("b")
    await user.release("a")
    turn = await user.ended(turn_id)
    steps = [event["type"].removeprefix("tool_") for event in turn if event["type"].startswith("tool_")]
    assert steps == ["started", "started", "result", "result", "started", "result", "started", "result"]
    assert "fresh" in model.results[-1]


async def test_a_denied_read_stops_the_later_ones_and_lets_the_earlier_ones_end(user, model, write):
    write(".env", "TOKEN=abcdefgh12345678\n")
    model.script(calls(look("a"), ("read_file", {"path": ".env"}), look("c")), say("ok"))
    user.will_answer(DENY)
    turn_id = await user.send("go")
    await user.sees("approval_resolved")
    await user.release("a")
    assert outcomes(await user.ended(turn_id)) == ["saw a", "denied", "not_run"]
    assert list(user.waiting) == ["a"]


@pytest.mark.parametrize(("scope", "stop_reason"), [("tool", "end_turn"), ("turn", "cancelled")])
async def test_cancelling_interrupts_the_running_reads_and_keeps_a_finished_one(user, model, scope, stop_reason):
    model.script(calls(look("a"), look("b"), look("c")), say("ok"))
    turn_id = await user.send("go")
    await user.release("b")
    await until(lambda: "c" in user.waiting)
    await asyncio.sleep(0)  # The released call needs one round of the event loop to end.
    await user.cancel(scope)
    turn = await user.ended(turn_id)
    assert outcomes(turn) == ["interrupted", "saw b", "interrupted"]
    assert turn.stop_reason == stop_reason


async def test_a_malformed_read_among_others_gets_its_error_in_its_place(user, model):
    model.script(calls(look("a"), ("look", {}), look("c")), say("ok"))
    turn_id = await user.send("go")
    await user.release("c")
    await user.release("a")
    first, second, third = outcomes(await user.ended(turn_id))
    assert first == "saw a"
    assert second.startswith("Wrong arguments for look")
    assert third == "saw c"


async def test_only_so_many_run_at_once(user, model):
    labels = [str(number) for number in range(MOST_AT_ONCE + 1)]
    model.script(calls(*map(look, labels)), say("ok"))
    turn_id = await user.send("go")
    await until(lambda: len(user.waiting) >= MOST_AT_ONCE)
    for label in labels:
        await user.release(label)
    turn = await user.ended(turn_id)
    before_any_result = turn[: turn.index(turn.of("tool_result")[0])]
    assert sum(event["type"] == "tool_started" for event in before_any_result) == MOST_AT_ONCE


async def test_a_call_says_what_kind_it_is_and_which_file_it_is_about(start, model):
    user = start()
    model.script(calls(("write_file", {"path": "new.txt", "content": "x\n"})), say("ok"))
    user.will_answer(ALLOW)
    turn = await user.says("go")
    for described in (user.approvals[0], turn.of("tool_started")[0]):
        assert described["kind"] == "edit"
        assert described["path"] == "new.txt"
    assert turn.of("tool_result")[0]["kind"] == "edit"
