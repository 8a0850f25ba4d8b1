"""A session outlives its conversations, and tells its subscribers of everything."""

import pytest

from tests.support.model_server import say


@pytest.fixture
async def user(start, model):
    model.fallback = lambda request: say("ok")
    user = start()
    await user.says("first")
    return user


async def reset_and_load(user):
    changed = (await user.says("/reset")).of("conversation_changed")
    return await user.load(changed[0]["conversationId"])


async def test_the_first_id_works_after_any_number_of_conversations(user, model):
    await reset_and_load(user)
    await reset_and_load(user)
    await user.says("second")
    assert model.dialogue == [("user", "second")]


async def test_events_carry_the_id_of_the_last_snapshot(user):
    snapshot = await reset_and_load(user)
    await user.says("second")
    assert user.envelopes[-1]["sessionId"] == snapshot["sessionId"]


async def test_loading_the_first_conversation_again_gives_it_its_id_back(user, model):
    await reset_and_load(user)
    await user.load(user.session_id)
    await user.says("second")
    assert model.dialogue == [("user", "first"), ("assistant", "ok"), ("user", "second")]


async def test_an_id_stays_with_its_session_when_another_resumes_the_conversation_of_that_name(user, model):
    first_id = user.session_id
    await user.says("/reset")
    user.session_id = user.service.new_session().session_id
    await user.says(f"/resume {first_id}")
    user.session_id = first_id
    await user.says("second")
    assert model.dialogue == [("user", "second")]


async def test_a_subscriber_hears_what_the_front_end_does_across_conversations(user):
    heard, known = [], len(user.envelopes)
    user.service._sessions[0].subscribers.append(heard.append)
    await user.says("/reset")
    await user.says("second")
    assert [entry.event.to_wire() for entry in heard] == user.events()[known:]


async def test_a_commands_answer_says_so(user):
    (notice,) = (await user.says("/status")).of("notice")
    assert notice["kind"] == "answer"
