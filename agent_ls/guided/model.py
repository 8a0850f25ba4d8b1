"""The model as the guided steps use it: it continues a text, picks an option, or says where it disagrees.

The steps read files themselves, and not through the history. So their text is masked here, on its way to the model.
"""

from collections.abc import AsyncGenerator, Callable, Sequence
from contextlib import aclosing
from dataclasses import replace
from typing import NamedTuple

from agent_ls.agent.run import Run
from agent_ls.guided.prompts import prompt
from agent_ls.ports import Decoder, Dictation, Finish, Fork, Message, Part, Progress, Sample, Speed
from agent_ls.protocol.events import Notice, TextDelta, Usage


class Written(NamedTuple):
    text: str
    finish: Finish

    @property
    def is_whole(self) -> bool:
        return self.finish.reason == "end_turn"


class GuidedModel:
    def __init__(self, run: Run, decoder: Decoder) -> None:
        self.decoder = decoder
        self._turn = run.turn
        self._mask = run.secrets.mask
        self._system = run.system.text(run.models, prompt("system"))
        self._usages: list[Usage] = []

    async def write(
        self, chat: Sequence[Message], sample: Sample, activity: str, show: Callable[[str], None] | None = None
    ) -> Written:
        """The user sees the activity, or the text itself if it is passed to `show`."""
        text, finish = "", Finish()
        self._turn.report(Progress(activity))
        sample = replace(sample, forced=self._mask(sample.forced), draft=self._mask(sample.draft))
        async with aclosing(self.decoder.sample(self._as_sent(chat), sample)) as parts:
            async for part in parts:
                self._take_note_of(part, activity)
                if isinstance(part, Finish):
                    finish = Finish(part.reason)
                elif isinstance(part, TextDelta):
                    text += part.text
                    if show:
                        show(part.text)
        return Written(text, finish)

    async def chances(self, chat: Sequence[Message], forced: str, options: Sequence[str]) -> list[float]:
        self._turn.report(Progress("Thinking"))
        return await self.decoder.choose(self._as_sent(chat), self._mask(forced), list(map(self._mask, options)))

    async def pick(self, chat: Sequence[Message], forced: str, options: Sequence[str]) -> str:
        chances = await self.chances(chat, forced, options)
        return options[chances.index(max(chances))]

    async def forks(self, chat: Sequence[Message], dictation: Dictation, activity: str) -> AsyncGenerator[Fork, None]:
        self._turn.report(Progress(activity))
        dictation = replace(dictation, text=self._mask(dictation.text))
        async with aclosing(self.decoder.forks(self._as_sent(chat), dictation)) as parts:
            async for part in parts:
                if isinstance(part, Fork):
                    yield part
                else:
                    self._take_note_of(part, activity)

    def take_usage(self) -> Usage | None:
        """Gives what has been used since the last call."""
        usages, self._usages = self._usages, []
        return Usage.total(usages)

    def _take_note_of(self, part: Part, activity: str) -> None:
        match part:
            case Progress(fraction=None):
                self._turn.report(part)
            case Progress(fraction=float(fraction)):
                self._turn.report(Progress(activity, fraction if fraction < 1 else None))
            case Speed():
                self._turn.report_speed(part)
            case Notice():
                self._turn.emit(part)
            case Finish(usage=Usage() as usage):
                self._usages.append(usage)

    def _as_sent(self, chat: Sequence[Message]) -> list[Message]:
        masked = [replace(message, text=self._mask(message.text)) for message in chat]
        if not self._system or chat[0].role == "system":
            return masked
        return [Message("system", self._system), *masked]
