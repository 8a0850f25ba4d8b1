"""Events in a conversation that is never compacted. A turn has 50 of them, and every twentieth is undone."""

import time
from collections.abc import Iterator
from pathlib import Path

from agent_ls.agent.conversation import Conversation
from agent_ls.protocol.events import (
    Event,
    ReplyEnded,
    Rewound,
    TextDelta,
    ToolCall,
    ToolResult,
    ToolStarted,
    TurnEnded,
    TurnStarted,
    UserMessage,
)
from agent_ls.store.home import Home
from agent_ls.store.scratch import Scratch
from agent_ls.store.sessions import SessionStore
from benchmarks.scale.in_process import user_in
from benchmarks.scale.measuring import Cost, cost, print_growth
from benchmarks.scale.samples import answer, source
from tests.support.model_server import say

SIZES = (5_000, 50_000)


def run(root: Path) -> None:
    print_growth("events", {size: _costs(root, size) for size in SIZES})


def _costs(root: Path, size: int) -> dict[str, Cost]:
    store, ids = SessionStore(Home.locate().sessions, root), []

    def append() -> None:
        conversation = Conversation.new(store, Scratch(), save=True)
        for number in range(size // 50):
            began = conversation.last_seq + 1
            for event in _turn(number):
                conversation.append(event, str(number))
            if number % 20 == 0:
                conversation.append(Rewound(to_seq=began, reason="undo"), None)
        conversation.close()
        ids.append(conversation.id)

    def resume() -> None:
        with user_in(root, resume=ids[0]):
            pass

    # The thread's own clock leaves out the scripted model, which reads the whole request.
    costs = {"append": cost(append), "resume": cost(resume, time.thread_time)}
    with user_in(root, resume=ids[0]) as user:
        return costs | {"a further turn": cost(lambda: user.hears(say("Done.")), time.thread_time)}


def _turn(number: int) -> Iterator[Event]:
    call = ToolCall(id=f"call{number}", name="read_file", arguments={"path": "a.py"})
    yield TurnStarted(text="What does it do?")
    yield UserMessage(text="What does it do?", sent_at="2025-01-01T12:00:00+00:00")
    yield ReplyEnded(calls=[call])
    yield ToolStarted(call_id=call.id, tool=call.name, arguments=call.arguments, summary="read_file a.py")
    yield ToolResult(call_id=call.id, tool=call.name, content=source(50), headline="50 lines", duration_ms=1)
    yield from (TextDelta(text=token) for token in answer(43))
    yield ReplyEnded(calls=[])
    yield TurnEnded(stop_reason="end_turn")
