import asyncio
import re
import subprocess
import sys

import pytest

from agent_ls.api import Agent, AgentError, DirectTool, Outcome
from tests.support.model_server import call, say, stall
from tests.support.requirements import REPOSITORY


class Wait(DirectTool):
    """Wait."""

    name = "wait"

    async def run(self, context):
        await asyncio.Event().wait()


def test_the_manuals_example(model, root, monkeypatch):
    monkeypatch.setenv("AGENT_LS_BASE_URL", model.url)
    model.script(call("ticket", number=7), say("Off by one."))
    code = re.search(r"```python\n(.*?)```", (REPOSITORY / "docs/python.md").read_text(), re.DOTALL)[1]
    assert subprocess.run([sys.executable, "-c", code], cwd=root, capture_output=True).stdout == b"Off by one."
    assert model.results == ["Ticket 7: the total is off by one."]


async def test_a_call_and_then_the_turn_are_cancelled(model, root):
    async def approve(question):
        return True

    model.script(call("wait"), stall("so far"))
    async with Agent(root=root, base_url=model.url, tools=[Wait], approve=approve) as agent:
        async for event in agent.send("go"):
            {"tool_started": agent.cancel_call, "text_delta": agent.cancel}.get(event.type, lambda: None)()
        assert event.stop_reason == "cancelled"
        assert "interrupted" in model.results[0]
        assert agent.conversation_id


async def test_an_added_tool_passes_the_gate_and_needs_a_free_name(model, root):
    model.script(call("wait"), say("ok"))
    async with Agent(root=root, base_url=model.url, tools=[Wait], auto=True) as agent:
        assert "tool_cancelled" in [event.type async for event in agent.send("go")]
        with pytest.raises(AgentError, match="name of its own"):
            agent.add_tool(Wait)


async def test_a_program_s_own_tool_replaces_a_code_tool_of_its_name(model, root):
    class Own(DirectTool):
        """Run the machine's self-test."""

        name = "diagnostics"

        async def run(self, context):
            return Outcome("All is well.")

    model.script(say("ok"))
    async with Agent(root=root, base_url=model.url, tools=[Own]) as agent:
        [event async for event in agent.send("go")]
    described = {tool["function"]["name"]: tool["function"]["description"] for tool in model.requests[0]["tools"]}
    assert described["diagnostics"] == "Run the machine's self-test."
