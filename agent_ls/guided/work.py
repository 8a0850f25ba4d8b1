"""What every guided step has at hand. All that it reads or changes goes out as an ordinary call."""

import asyncio
from dataclasses import dataclass
from typing import Any

from agent_ls.agent.history import Reply
from agent_ls.agent.run import Run
from agent_ls.guided import review
from agent_ls.guided.looping import LoopCheck
from agent_ls.guided.project import Project
from agent_ls.guided.request import Request, is_file
from agent_ls.guided.units import Unit
from agent_ls.guided.voice import Voice
from agent_ls.models.calls import make_call
from agent_ls.protocol.events import ToolCall, ToolCancelled, ToolResult

LARGEST_UNIT = 3500


class GiveUp(Exception):
    """Ends the turn with these words, which come from the program, so that the model cannot claim work."""


class NoStep(GiveUp):
    """The steps do not cover this request, which the model's own calls might."""


class Refused(GiveUp):
    def __init__(self, outcome: ToolCancelled) -> None:
        super().__init__("I stopped it." if outcome.source == "interrupted" else "That was not allowed, so I left it.")
        self.note = outcome.note


@dataclass
class Work:
    run: Run
    voice: Voice
    project: Project
    request: Request
    check: LoopCheck | None

    @classmethod
    async def begin(cls, run: Run, voice: Voice, check: LoopCheck | None = None) -> "Work":
        project = await asyncio.to_thread(Project.read, run.workspace.scan())
        history, room = run.history, 2 * run.output_limit
        if history.last_question and len(history.last_question.asked.text) > room:
            run.turn.warn(f"Your message is too long: the model gets its first and last {room // 2:,} characters.")
        return cls(run, voice, project, Request.latest(history, project, run.workspace.roots, room), check)

    def require(self, tool: str) -> None:
        if tool not in self.run.tools:
            raise GiveUp("I cannot do that: agent-ls was started with --no-fs-write.")

    @property
    def room(self) -> int:
        """The most characters of code to show at once."""
        return min(LARGEST_UNIT, self.run.output_limit)

    async def perform(self, call: ToolCall) -> ToolResult:
        """Raises `Refused` if the call has no result."""
        await self.voice.hand_over(call)
        reply = self.run.history.whole[-1]
        assert isinstance(reply, Reply)
        if isinstance(outcome := reply.outcomes[reply.calls[0].id], ToolCancelled):
            raise Refused(outcome)
        return outcome

    async def call(self, tool: str, **arguments: Any) -> ToolResult:
        """For a call that must work."""
        self.require(tool)
        if (result := await self.perform(make_call(tool, arguments))).is_error:
            raise GiveUp(f"That failed: {result.headline}")
        return result

    async def read(self, name: str, unit: Unit | None = None) -> str:
        """Passes the gate for the file, and gives all of its text."""
        part = {"offset": unit.span.start + 1, "limit": len(unit.span)} if unit and not unit.is_whole else {}
        await self.call("read_file", path=name, **part)
        return await self._refresh(name)

    async def exists(self, name: str) -> bool:
        return name in self.project.texts or await asyncio.to_thread(is_file, self.run.workspace.roots, name)

    async def change(self, name: str, old: str, new: str) -> ToolResult:
        edits = review.as_edits(old, new)
        result = await self.call("edit_file", path=name, **(edits[0] if len(edits) == 1 else {"edits": edits}))
        await self._refresh(name)
        return result

    async def _refresh(self, name: str) -> str:
        workspace = self.run.workspace
        _, self.project.texts[name] = await workspace.read_text(workspace.roots.resolve(name))
        return self.project.texts[name]
