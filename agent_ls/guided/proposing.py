"""Puts a proposal to the user, and makes another if they deny it with a note."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from agent_ls.guided.prompts import prompt
from agent_ls.guided.steps import Manner
from agent_ls.guided.work import GiveUp, Refused
from agent_ls.ports import Message
from agent_ls.protocol.events import ToolResult

MAX_PROPOSALS = 3


class Proposal(NamedTuple):
    text: str
    """This is the new text of the whole file."""
    reply: str
    old: str = ""
    """This is the text of the file that the model has rewritten."""


@dataclass(frozen=True)
class Task:
    request: str
    manner: Manner
    gist: str = ""
    background: Sequence[str] = ()
    denials: tuple[tuple[Proposal, str], ...] = ()
    """The user has denied these proposals, each with a note."""

    @property
    def words(self) -> str:
        """A name among these is one that the user has mentioned."""
        return " ".join([self.request, self.gist, *(note for _, note in self.denials)])

    def after_a_denial(self, proposal: Proposal, note: str) -> "Task":
        return replace(self, denials=(*self.denials, (proposal, note)))

    def chat(self, question: str) -> list[Message]:
        """A small model overlooks a note that is merely added to the request, so each is a turn of its own."""
        messages = [Message("user", "\n\n".join([*self.background, question]))]
        for proposal, note in self.denials:
            messages += [Message("assistant", proposal.reply), Message("user", prompt("note").format(note=note))]
        return messages


async def until_accepted(
    task: Task, write: Callable[[Task], Awaitable[Proposal]], call: Callable[[Task, Proposal], Awaitable[ToolResult]]
) -> tuple[Proposal, ToolResult]:
    for _ in range(MAX_PROPOSALS):
        proposal = await write(task)
        try:
            return proposal, await call(task, proposal)
        except Refused as refusal:
            if not refusal.note:
                raise
            task = task.after_a_denial(proposal, refusal.note)
    raise GiveUp("I have not found what you want. Please ask again in other words.")
