"""Presents a rewrite to the loop as a call to `edit_file`, which is approved, applied and undone like any other."""

import asyncio
from contextlib import aclosing

from pydantic import Field, SkipValidation

from agent_ls.agent.context import estimate
from agent_ls.agent.driver import Driver, Prepared
from agent_ls.agent.effects import Effects
from agent_ls.agent.prompts import prompt
from agent_ls.agent.rewrite import wording
from agent_ls.agent.rewrite.fitting import brings_syntax_errors, fitted
from agent_ls.agent.rewrite.selection import Selection
from agent_ls.agent.run import Run
from agent_ls.errors import ModelError, ToolError
from agent_ls.models.calls import make_call
from agent_ls.ports import Finish, Looped, Message, Model, Parts, Progress, Sample
from agent_ls.protocol.events import ReasoningDelta, TextDelta, ToolCall, ToolCancelled, ToolResult
from agent_ls.tools.base import ToolContext
from agent_ls.tools.edit_file import EditFile, edits_between
from agent_ls.wording import fenced, one_line
from agent_ls.workspace.change import Change
from agent_ls.workspace.diff import carry_over

_NEW_CODE_TOKENS = 1000
_WRITING = "Rewriting"


class RewriteRange(EditFile):
    """The arguments are only for the history. The change is made by place, whatever else looks the same."""

    selection: SkipValidation[Selection] = Field(exclude=True)
    text: str = Field(exclude=True)
    always_asks: bool = Field(exclude=True)

    async def propose(self, context: ToolContext) -> Change:
        selection = self.selection
        content, now = await context.workspace.read_text(selection.path)
        new = await asyncio.to_thread(carry_over, selection.whole, selection.replaced_by(self.text), now)
        if new is None or new == now:
            raise ToolError(f"Those lines of {self.path} were changed meanwhile, so nothing was rewritten.")
        is_broken = await asyncio.to_thread(brings_syntax_errors, selection, self.text)
        files = Change.of(selection.path, content, content.with_text(new)).files
        warnings = ("The new text has a syntax error.",) if is_broken else ()
        return Change(files, warnings=warnings, is_unverified=self.always_asks or is_broken)


class RewriteDriver(Driver):
    """A denial with a note refines the rewrite: the model is asked again, with its last text and the note."""

    def __init__(self, run: Run, model: Model, selection: Selection, chat: list[Message], *, always_asks: bool) -> None:
        self._run, self._model, self._selection, self._chat = run, model, selection, chat
        self._always_asks = always_asks
        self._name = run.workspace.roots.name(selection.path)
        self._latest = wording.shown_text(run, selection)

    async def step(self) -> Parts:
        replies = Effects.of(self._run.history).replies
        outcome = next(iter(replies[0].outcomes.values())) if replies else None
        if isinstance(outcome, ToolCancelled) and outcome.note:
            note = prompt("refine").format(note=outcome.note)
            self._chat += [Message("assistant", fenced(self._latest)), Message("user", note)]
        elif outcome:
            yield TextDelta(text=self._last_words(outcome))
            yield Finish()
            return
        async with aclosing(self._rewrite()) as parts:
            async for part in parts:
                yield part

    @property
    def _fence(self) -> str:
        return wording.fence_around(self._selection, self._latest)

    def _last_words(self, outcome: ToolResult | ToolCancelled) -> str:
        if isinstance(outcome, ToolCancelled):
            return f"I left {self._name} as it was."
        if outcome.is_error:
            raise ToolError(outcome.headline)
        return f"I changed {self._name}:{self._selection.first_line}."

    async def _rewrite(self) -> Parts:
        reply, finish = "", Finish()
        yield Progress(_WRITING)
        async with aclosing(self._reply()) as parts:
            async for part in parts:
                if isinstance(part, TextDelta):
                    reply += part.text
                    yield Progress(
                        _WRITING, round(len(reply) / len(self._latest), 1) if len(reply) < len(self._latest) else None
                    )
                elif isinstance(part, Finish):
                    finish = part
                elif not isinstance(part, ToolCall | ReasoningDelta):
                    yield part
        if finish.reason != "end_turn" or isinstance(finish, Looped):
            cause = "refused" if finish.reason == "refusal" else "did not come to an end"
            raise ModelError(f"The model {cause}, so nothing was changed.")
        tool = await asyncio.to_thread(self._tool_for, reply)
        arguments = tool.model_dump(include={"path", "edits"}, exclude_defaults=True)
        yield make_call(tool.name, arguments)
        yield Prepared(usage=finish.usage, tool=tool)

    async def _reply(self) -> Parts:
        decoder, fence = self._model.decoder, self._fence
        if decoder is None:
            parts = self._model.stream(self._chat, ())
        else:
            opening = f"{fence}{self._selection.path.suffix[1:]}\n"
            most = 2 * estimate(self._latest) + _NEW_CODE_TOKENS
            parts = decoder.sample(self._chat, Sample(opening, [f"\n{fence}"], most, draft=f"{self._latest}\n{fence}"))
            yield TextDelta(text=opening)
        async with aclosing(parts):
            async for part in parts:
                yield part
        if decoder:
            yield TextDelta(text=f"\n{fence}")

    def _tool_for(self, reply: str) -> RewriteRange:
        selection = self._selection
        code = wording.code_in(reply, self._latest, self._fence)
        if not (code.text.strip() or code.is_fenced):
            raise ModelError("The model gave an empty answer, so nothing was changed.")
        text = fitted(selection, self._with_its_secrets(code.text))
        if not code.is_fenced and brings_syntax_errors(selection, text):
            raise ModelError(
                f"The model gave no code that fits, so nothing was changed. It said: {one_line(reply, 300)}"
            )
        if text == selection.text:
            raise ModelError("The model left the code as it is. Try other words.")
        self._latest = code.text.strip("\n")
        edits = edits_between(selection.whole, selection.replaced_by(text))
        return RewriteRange(path=self._name, edits=edits, selection=selection, text=text, always_asks=self._always_asks)

    def _with_its_secrets(self, code: str) -> str:
        secrets = self._run.secrets
        code = secrets.restored(code, self._selection.text)
        if masks := set(secrets.masks_in(code)) - set(secrets.masks_in(self._selection.text)):
            raise ModelError(f"The model changed the line with {min(masks)}, which it cannot see. Nothing was changed.")
        return code
