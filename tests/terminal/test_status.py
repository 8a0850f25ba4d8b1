from agent_ls.protocol.events import ToolResult, ToolStarted
from agent_ls.protocol.methods import EventParams, PromptResult
from agent_ls.terminal.status import spinner_text
from agent_ls.terminal.turns import TurnTracker


async def test_the_spinner_names_the_oldest_call_that_is_still_running():
    tracker = TurnTracker()
    turn = tracker.follow(PromptResult(turn_id="a"))
    events = [ToolStarted(call_id=tool, tool=tool, arguments={}, summary="") for tool in ("first", "second", "third")]
    events.append(ToolResult(call_id="first", tool="first", content=""))
    for seq, event in enumerate(events):
        tracker.track(EventParams(session_id="s", seq=seq, turn_id="a", event=event))
    assert "(second " in spinner_text(turn, None)
