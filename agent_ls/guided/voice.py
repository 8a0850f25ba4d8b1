"""The model as the guided steps use it: continue this text, or pick one of these."""

import asyncio
from collections.abc import Awaitable, Sequence
from contextlib import aclosing
from dataclasses import dataclass, field

from agent_ls.agent.run import Run
from agent_ls.guided.prompts import prompt
from agent_ls.ports import Decoder, Message, Part, Progress, Sample, Sampled
from agent_ls.protocol.events import TextDelta, ToolCall, Usage


@dataclass
class Voice:
    decoder: Decoder
    system: str
    parts: asyncio.Queue[Part | None] = field(default_factory=asyncio.Queue)
    """What the user is to see."""
    usages: list[Usage] = field(default_factory=list)
    resumed: asyncio.Event = field(default_factory=asyncio.Event)
    cut_off: bool = False
    _spoken: bool = False

    @classmethod
    def of(cls, run: Run, decoder: Decoder) -> "Voice":
        return cls(decoder, run.system.text(run.models.window, prompt("system")))

    def say(self, text: str) -> None:
        """Text from the program, as a paragraph of its own."""
        self.parts.put_nowait(TextDelta(text=f"\n\n{text}" if self._spoken else text))
        self._spoken = True

    def go_on(self, text: str) -> None:
        if text and self._spoken:
            self.parts.put_nowait(TextDelta(text=text))

    async def sample(
        self, chat: Sequence[Message], sample: Sample, *, activity: str | None = None, echo: str = ""
    ) -> tuple[str, Sampled]:
        """The text is shown as it comes, after `echo`, unless `activity` is to be shown in its place."""
        text, ending = "", Sampled()
        async with aclosing(self.decoder.sample(self._with_system(chat), sample)) as parts:
            async for part in parts:
                if isinstance(part, Sampled):
                    ending = part
                elif not isinstance(part, TextDelta):
                    self.parts.put_nowait(part)
                else:
                    if activity:
                        self.parts.put_nowait(Progress(activity))
                    elif text.strip():
                        self.parts.put_nowait(part)
                    elif part.text.strip():
                        self.say((echo + part.text).lstrip())
                    text += part.text
        self.usages += [ending.usage] if ending.usage else []
        return text, ending

    async def choose(self, chat: Sequence[Message], forced: str, options: Sequence[str]) -> dict[str, float]:
        self.parts.put_nowait(Progress("Thinking"))
        return dict(zip(options, await self.decoder.choose(self._with_system(chat), forced, options), strict=True))

    async def thinking(self, work: Awaitable[None]) -> None:
        self.parts.put_nowait(Progress("Thinking"))
        await work

    async def hand_over(self, call: ToolCall) -> None:
        """Ends the reply with this call, and returns when the loop has run it and asks for the next reply."""
        self.resumed.clear()
        self.parts.put_nowait(call)
        await self.resumed.wait()

    def end_reply(self) -> Usage | None:
        """What this reply has cost."""
        usages, self.usages, self._spoken = self.usages, [], False
        return Usage.total(usages)

    def _with_system(self, chat: Sequence[Message]) -> list[Message]:
        return [Message("system", self.system), *chat] if self.system and chat[0].role != "system" else list(chat)
