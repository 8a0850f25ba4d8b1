"""The shortcuts that keep large jobs linear give what the long way gives."""

import asyncio
import errno
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agent_ls.agent import context
from agent_ls.agent.conversation import Conversation
from agent_ls.models.remote.sse import read_frames
from agent_ls.protocol.events import (
    Compacted,
    ReasoningDelta,
    ReplyEnded,
    Rewound,
    TextDelta,
    ToolCall,
    ToolResult,
    UserMessage,
)
from agent_ls.store.copies import Copies
from agent_ls.store.scratch import Scratch
from agent_ls.store.sessions import LogFile, SessionStore
from agent_ls.tools.capture import Capture
from agent_ls.workspace.diff import any_overlap, find_hunks

QUESTION = UserMessage(text="why?", sent_at="2025-01-01T00:00:00+00:00")
CALL = ToolCall(id="c", name="grep", arguments={})


@pytest.fixture
def copies(tmp_path):
    return Copies(SessionStore(tmp_path / "sessions", tmp_path), "c")


def test_the_size_of_the_history_follows_every_event(
    copies,
):
    conversation = Conversation("c", None, copies)
    result = ToolResult(call_id="c", tool="grep", content="hit\n" * 500, headline="", duration_ms=1)
    events = [QUESTION, ReasoningDelta(text="hm, so"), TextDelta(text="one "), TextDelta(text="two three")]
    events += [
        ReplyEnded(calls=[CALL]),
        result,
        Compacted(keep=[1, 5], result_limit=100),
        Rewound(to_seq=2, reason="retry"),
    ]
    for event in events:
        conversation.append(event, "t")
        items = conversation.history.items
        assert context.measure(items, 0).tokens == context.estimate_messages(
            message for item in items for message in item.messages
        )


def test_deltas_are_joined_whenever_they_are_read(tmp_path):
    store = SessionStore(tmp_path, tmp_path)
    conversation = Conversation.new(store, Scratch(), save=True)
    for event in (
        QUESTION,
        ReasoningDelta(text="h"),
        ReasoningDelta(text="m"),
        *(TextDelta(text=each) for each in "ab"),
    ):
        conversation.append(event, "t")
    assert conversation.entries[-1].event.text == "ab"
    assert conversation.history.items[-1].text == "ab"
    conversation.append(TextDelta(text="c"), "t")
    conversation.close()
    assert [(entry.seq, entry.event.text) for entry in conversation.entries] == [(1, "why?"), (3, "hm"), (6, "abc")]
    assert conversation.history.items[-1].text == "abc"
    assert store.read(conversation.id).entries == conversation.entries


def test_a_full_disk_is_not_tried_for_every_token_and_loses_none(copies, tmp_path):
    class FullAtFirst(LogFile):
        failures = 0

        def append(self, entries):
            if not isinstance(entries[-1].event, ReplyEnded):
                self.failures += 1
                raise OSError(errno.ENOSPC, "No space left")
            super().append(entries)

    log = FullAtFirst(tmp_path / "c.ndjson", tmp_path)
    conversation = Conversation("c", log, copies)
    for event in (QUESTION, *[TextDelta(text="a")] * 50, ReplyEnded(calls=[])):
        conversation.append(event, "t")
    conversation.close()
    assert log.failures == 1
    assert SessionStore(tmp_path, tmp_path).read("c").entries == conversation.entries


TEXTS = st.lists(st.sampled_from("abcdef"), max_size=8).map("\n".join)


@given(TEXTS, TEXTS, TEXTS)
def test_overlaps_are_found_without_trying_every_pair(base, one, other):
    ours, theirs = find_hunks(base, one), find_hunks(base, other)
    assert any_overlap(ours, theirs) == any(a.overlaps(b) for a in ours for b in theirs)


async def test_a_flood_of_short_lines_keeps_its_first_and_last():
    capture = Capture(lambda text: None)
    capture.feed(b"first\r\n" + b"y\n" * 10**6 + b"last\n" + b"\n" * 1000)
    assert re.fullmatch(r"first\n(y\n){40,}\[[\d,]+ bytes omitted.\]\n(y\n){90,}last", capture.finish(300))


async def test_a_server_that_never_makes_us_wait_can_be_cancelled():
    async def chunks():
        yield b"data: {}\n\n" * 1000

    async def read():
        async for frame in read_frames(chunks()):
            frames.append(frame)
            asyncio.current_task().cancel()

    frames = []
    await asyncio.wait([asyncio.create_task(read())])
    assert frames == [{}]
