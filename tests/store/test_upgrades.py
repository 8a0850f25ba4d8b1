"""Entries from before calls had kinds, messages had parts, and questions had topics."""

import pytest

from agent_ls.agent.history import History, to_messages
from agent_ls.protocol.events import Entry
from agent_ls.store.upgrades import upgraded


def stored(**event):
    return upgraded(Entry.model_validate({"seq": 1, "event": event}))


@pytest.mark.parametrize(("tool", "kind"), [("run_command", "execute"), ("grep", "search"), ("mine", "other")])
def test_a_call_gets_the_kind_of_its_tool(tool, kind):
    assert stored(type="tool_result", callId="1", tool=tool, content="").event.kind == kind


def test_a_stored_kind_stays():
    assert stored(type="tool_result", callId="1", tool="grep", kind="other", content="").event.kind == "other"


def test_the_model_still_reads_what_was_attached():
    history = History([stored(type="user_message", text="Why?", context="I ran: ls")])
    assert to_messages("", history.items)[0].text == "Why?\n\nI ran: ls"


@pytest.mark.parametrize(
    ("markdown", "topic"), [("**Plan:** Add it", "plan"), ("1. Which?", "clarification"), ("Remember this?", None)]
)
def test_a_question_of_the_planning_gets_its_topic(markdown, topic):
    assert stored(type="ask_resolved", askId="1", markdown=markdown, answer="a").event.topic == topic
