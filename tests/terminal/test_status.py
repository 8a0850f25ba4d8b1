from agent_ls.protocol.events import Entry, ToolResult, ToolStarted
from agent_ls.terminal.status import spinner_text
from agent_ls.terminal.transcript import Transcript
from agent_ls.terminal.turns import OpenTurn


async def test_the_spinner_names_the_oldest_call_that_is_still_running():
    transcript = Transcript()
    events = [ToolStarted(call_id=tool, tool=tool, arguments={}, summary="") for tool in ("first", "second", "third")]
    events.append(ToolResult(call_id="first", tool="first", content=""))
    for seq, event in enumerate(events):
        transcript.add(Entry(seq=seq, turn_id="a", event=event))
    text = spinner_text(OpenTurn("a"), transcript.started_calls("a"), None)
    assert "(second " in text
    assert "3 tool calls" in text
