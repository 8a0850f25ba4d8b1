"""Messages that are sent during a turn."""

import threading

import pytest

from agent_ls.protocol.methods import PromptParams, WithdrawParams
from agent_ls.store.transcript_format import parse
from tests.support.model_server import Reply, call, say, stall
from tests.support.user import until


def held(reply):
    """Gives the reply, which waits for the event."""
    go = threading.Event()
    return Reply([go, *reply.frames]), go


def send(user, text, delivery):
    return user.service.prompt(PromptParams(session_id=user.session_id, text=text, delivery=delivery))


def waiting(user):
    return [(each["text"], each["delivery"]) for each in user.events().of("status")[-1].get("waiting", ())]


async def test_the_running_command_finishes_and_the_next_step_has_the_message(agent, model, root):
    user = agent(auto=True)
    model.script(call("run_command", command="until test -e go; do sleep .02; done; echo finished"), say("ok"))
    turn_id = await user.send("build")
    await user.sees("tool_started")
    assert send(user, "use ninja", "steer").turn_id == turn_id
    await until(lambda: waiting(user) == [("use ninja", "steer")])
    (root / "go").touch()
    turn = await user.ended(turn_id)
    assert turn.stop_reason == "end_turn"
    assert turn.of("steered") == [{"type": "steered", "text": "use ninja"}]
    assert model.results[0].startswith("finished")
    assert model.dialogue[-1] == ("user", "use ninja")
    assert waiting(user) == []


async def test_a_message_during_the_last_answer_keeps_the_turn_going_and_is_undone_with_it(start, model, root):
    user, (reply, go) = start(), held(say("first"))
    model.script(say("hello"), reply, say("second"), say("ok"))
    await user.says("hi")
    turn_id = await user.send("one")
    await until(lambda: len(model.requests) == 2)
    send(user, "two", "steer")
    go.set()
    assert (await user.ended(turn_id)).text == "firstsecond"
    await user.says("/undo")
    await user.says("/save talk")
    await user.says("again")
    assert [text for _, text in model.dialogue] == ["hi", "hello", "again"]
    assert [each.question for each in parse((root / "talk.md").read_text(), "talk")] == ["hi"]


async def test_queued_messages_and_commands_get_turns_of_their_own_in_order(start, model):
    user, (reply, go) = start(), held(call("list_files"))
    model.script(reply, say("a"), say("b"))
    await user.send("one")
    two, undo = send(user, "two", "queue"), send(user, "/undo", "steer")
    go.set()
    assert (await user.ended(two.turn_id)).text == "b"
    assert 'Took back "two"' in (await user.ended(undo.turn_id)).notices
    assert "two" not in str(model.requests[1])


async def test_a_message_that_is_taken_back_is_returned_whole_and_never_sent(start, model):
    user, (reply, go) = start(), held(say("a"))
    model.script(reply)
    turn_id = await user.send("one")
    waiting_id = send(user, "long\n" * 100, "steer").waiting_id
    (message,) = user.service.withdraw(WithdrawParams(session_id=user.session_id, id=waiting_id)).messages
    go.set()
    await user.ended(turn_id)
    assert message.text == "long\n" * 100
    assert len(model.requests) == 1


@pytest.mark.parametrize("delivery", ["steer", "queue"])
async def test_a_message_outlives_the_cancelled_turn_that_it_waited_for(start, model, delivery):
    user = start()
    model.script(stall("hm"), say("ok"))
    await user.send("one")
    await user.sees("text_delta")
    waiting_id = send(user, "two", delivery).waiting_id
    await user.cancel()
    assert (await user.ended(waiting_id)).text == "ok"


async def test_the_guided_steps_finish_before_they_take_the_message(guided, write):
    paths = [write("a.txt"), write("b.txt")]
    user = guided("a deletion of files: a.txt | a deletion of files: b.txt", auto=True)
    turn_id = await user.send("delete a.txt")
    send(user, "delete b.txt", "steer")
    await user.ended(turn_id)
    assert [path.exists() for path in paths] == [False, False]


async def test_a_correction_stays_when_steps_are_dropped_to_make_room(start, model, write):
    user, (first, go) = start(ctx_size=4000, memory_mode="window"), held(call("list_files"))
    model.script(first, *(call("read_file", path=write(f"{n}.txt", "word\n" * 900).name) for n in range(8)), say("ok"))
    turn_id = await user.send("one")
    await until(lambda: model.requests)
    send(user, "keep the API", "steer")
    go.set()
    assert "no longer sees" in (await user.ended(turn_id)).notices
    assert ("user", "keep the API") in model.dialogue


async def test_a_queued_mention_finds_a_file_that_the_turn_has_made(start, model):
    user = start(auto=True)
    model.script(call("write_file", path="out.py", content="made = 1"), say("a"), say("b"))
    await user.send("write")
    await user.ended(send(user, "review @out.py", "queue").turn_id)
    assert "made = 1" in model.dialogue[-1][1]
