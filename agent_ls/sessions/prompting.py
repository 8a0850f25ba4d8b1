"""A message of the user's on its way into the history: its mentions, its attachments and its hooks."""

import asyncio
from dataclasses import dataclass
from typing import Self

from agent_ls.agent import asking
from agent_ls.agent.mentions import Mention, ResourceMention, attachments_for, find_mentions
from agent_ls.agent.run import Run
from agent_ls.errors import UsageError
from agent_ls.protocol.base import well_formed
from agent_ls.protocol.events import Steered
from agent_ls.protocol.methods import Attachment, PromptParams
from agent_ls.sessions.mcp_resources import attachments_from
from agent_ls.sessions.session import Session
from agent_ls.settings.hooks import unused_hooks
from agent_ls.workspace.workspace import Workspace


@dataclass(frozen=True)
class Prompt:
    text: str
    attachments: list[Attachment]
    mentions: list[Mention]
    resources: list[ResourceMention]
    labels: list[str]

    @classmethod
    def of(cls, params: PromptParams, session: Session, workspace: Workspace) -> Self:
        text, attachments = well_formed(params.text), params.attachments or []
        pasted = [well_formed(part) for part in params.pasted or ()]
        mentions, resources = find_mentions(workspace, text, pasted, session.runtime.mcp.words)
        labels = [*asking.labels(attachments, workspace.roots), *(each.label for each in mentions if each.exists)]
        labels += [each.label for each in resources]
        return cls(text, attachments, mentions, resources, list(dict.fromkeys(labels)))

    async def admit(self, session: Session, run: Run) -> list[Attachment]:
        """Gives all that it attaches, or raises UsageError if a hook objects."""
        await put_to_hooks(session, run, self.text)
        files = await attachments_for(run, self.mentions)
        resources = await attachments_from(session.runtime.mcp, run.turn, self.resources)
        return [*self.attachments, *files, *resources]


async def steer(session: Session, params: PromptParams, run: Run) -> bool:
    """Adds the message to the turn that is running, and says whether the model gets it."""
    prompt = Prompt.of(params, session, run.workspace)
    run.turn.emit(Steered(text=prompt.text, attachments=prompt.labels or None))
    try:
        await asking.record_question(run, prompt.text, await prompt.admit(session, run), steers=True)
    except UsageError as error:
        run.turn.warn(str(error))
        return False
    run.turn.corrections.append(prompt.text)
    return True


async def put_to_hooks(session: Session, run: Run, text: str) -> None:
    """Raises UsageError if one objects to the message. What they add goes with the next question."""
    try:
        if not session.has_greeted_hooks:
            for warning in unused_hooks(run.hooks.table):
                run.turn.warn(warning)
            source = "resume" if run.history.whole else "startup"
            run.system.news += (await run.hooks.run("SessionStart", [source], source=source)).context
            session.has_greeted_hooks = True
        answer = await run.hooks.run("UserPromptSubmit", prompt=text)
    except asyncio.CancelledError:
        run.turn.warn("Your message was not sent, because it was stopped before your hooks had passed it.")
        raise
    if answer.objection:
        raise UsageError(f"Your message was not sent, because your hook has blocked it: {answer.objection}")
    run.system.news += answer.context
