"""What every step has at hand. All that it changes or runs goes out as an ordinary call, through the gate."""

import asyncio
from dataclasses import dataclass, field

from agent_ls.agent.driver import Prepared
from agent_ls.agent.history import Reply
from agent_ls.agent.run import Run
from agent_ls.guided.looping import LoopCheck
from agent_ls.guided.model import GuidedModel
from agent_ls.guided.passages import SHORT_FILE, Passage
from agent_ls.guided.project import Project
from agent_ls.guided.replies import Replies
from agent_ls.guided.request import Request
from agent_ls.guided.steps import Manner
from agent_ls.models.calls import make_call
from agent_ls.ports import Finish
from agent_ls.protocol.events import FileDiff, ToolCall, ToolCancelled, ToolResult
from agent_ls.tools.base import Tool
from agent_ls.tools.edit_file import EditFile, edits_between
from agent_ls.tools.read_file import ReadFile


class GiveUp(Exception):
    """Ends the turn with these words. They come from the program, so that the model cannot claim work."""


class NoStep(GiveUp):
    """The steps do not cover this request, which the model's own calls might."""


class Refused(GiveUp):
    def __init__(self, outcome: ToolCancelled) -> None:
        super().__init__("I stopped it." if outcome.source == "interrupted" else "That was not allowed, so I left it.")
        self.note = outcome.note


class Unanswered(Exception):
    """Ends the turn with a question, which the user's next message may answer."""


@dataclass
class Work:
    run: Run
    model: GuidedModel
    replies: Replies
    project: Project
    request: Request
    check: LoopCheck | None = None
    changes: list[FileDiff] = field(default_factory=list)
    """These have been made for this request so far."""
    confirmed: set[str] = field(default_factory=set)
    """The user has picked these files from a list, so a call about one of them is not in doubt."""
    rewritten: list[Passage] = field(default_factory=list)
    """The model has had the whole request before it for each of these, so no later step needs to go there again."""
    last_manner: Manner = Manner.CHANGE
    finish: Finish = field(default_factory=Finish)
    """This is how the model ended its answer, if it gave one."""

    @classmethod
    async def begin(cls, run: Run, model: GuidedModel, replies: Replies, check: LoopCheck | None = None) -> "Work":
        history, room = run.history, 2 * run.output_limit
        if history.last_question and len(history.last_question.asked.text) > room:
            run.turn.warn(f"Your message is too long: the model gets its first and last {room // 2:,} characters.")
        project = Project(run.code().files)
        return cls(run, model, replies, project, await asyncio.to_thread(Request.latest, history, project, room), check)

    def say(self, paragraph: str) -> None:
        self.replies.say(paragraph)

    def has_rewritten(self, passage: Passage) -> bool:
        in_its_file = [each for each in self.rewritten if each.file == passage.file]
        is_taken_whole = bool(in_its_file) and len(self.project.text(passage.file)) <= SHORT_FILE
        return is_taken_whole or any(passage.lines.start in each.lines for each in in_its_file)

    async def call(self, tool: Tool, *, is_judged: bool = True) -> ToolResult:
        """Raises `GiveUp` unless the call works. One that follows from a judged call need not be judged."""
        result = await self.attempt(tool, is_judged=is_judged)
        if result.is_error:
            raise GiveUp(f"That failed: {result.headline}")
        return result

    async def attempt(self, tool: Tool, *, is_judged: bool = True) -> ToolResult:
        call = make_call(tool.name, tool.model_dump(exclude_unset=True))
        return await self.hand_over(call, None if type(tool) in self.run.tools.values() else tool, is_judged=is_judged)

    async def hand_over(self, call: ToolCall, own_tool: Tool | None = None, *, is_judged: bool = True) -> ToolResult:
        """Raises `Refused` if the call has no result."""
        prepared = Prepared(wish=self.request.wish if is_judged else None, tool=own_tool)
        await self.replies.end_with_call(call, prepared)
        reply = self.run.history.whole[-1]
        assert isinstance(reply, Reply)
        outcome = reply.outcomes[reply.calls[0].id]
        if not (isinstance(outcome, ToolResult) and outcome.only_looked):
            self.project = Project(self.run.code().files)
        if isinstance(outcome, ToolCancelled):
            raise Refused(outcome)
        self.changes += outcome.changes or ()
        return outcome

    async def read(self, name: str, passage: Passage | None = None) -> str:
        """Shows that the file is read, and gives all of its text as it is now."""
        tool = ReadFile(path=name)
        if passage and passage.lines and passage.text != self.project.text(name):
            tool = ReadFile(path=name, offset=passage.lines.start + 1, limit=len(passage.lines))
        await self.call(tool)
        return await self.text_now(name)

    async def text_now(self, name: str) -> str:
        workspace = self.run.workspace
        return (await workspace.read_text(workspace.roots.resolve(name)))[1]

    async def change(self, name: str, old: str, new: str, *, is_judged: bool = True) -> ToolResult:
        edits = edits_between(old, new)
        tool = EditFile(path=name, edits=edits)
        if len(edits) == 1:
            tool = EditFile(path=name, old_string=edits[0].old_string, new_string=edits[0].new_string)
        return await self.call(tool, is_judged=is_judged and name not in self.confirmed)
