"""Has the model summarise a part of the history, in as many pieces as its window demands."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from agent_ls.agent.context import clipped, estimate
from agent_ls.agent.history import Item, Summary
from agent_ls.agent.one_off import ask_once
from agent_ls.agent.prompts import prompt
from agent_ls.agent.run import Run
from agent_ls.errors import ContextOverflow, ModelError
from agent_ls.ports import Message
from agent_ls.protocol.events import Usage
from agent_ls.wording import shortened

ACTIVITY = "Summarising the conversation"
MAX_SUMMARY_TOKENS = 2000
_PIECE_TOKENS_IF_UNKNOWN = 64_000
_SMALLEST_PIECE_TOKENS = 64
_CALL_CHARACTERS = 600
"""Tool output is most of a history, and can be had again."""


@dataclass
class Summariser:
    run: Run
    focus: str = ""
    usages: list[Usage] = field(default_factory=list)

    @property
    def limit(self) -> int:
        """Gives the most tokens that the summary may take."""
        shares = ((self.run.models.window or 0) // 8, (self.run.memory.most_tokens or 0) // 2, MAX_SUMMARY_TOKENS)
        return min(filter(None, shares))

    async def summarise(self, items: Sequence[Item]) -> str:
        """Raises ModelError unless there is a usable summary of all of them."""
        window = self.run.models.window or _PIECE_TOKENS_IF_UNKNOWN
        # Each request holds the summary so far, and must leave room for the next one.
        room = window * 9 // 10 - 2 * self.limit - estimate(self._request(""))
        rest, summary = "\n\n".join(line for item in items for line in _lines(item)), ""
        try:
            while rest:
                if room < _SMALLEST_PIECE_TOKENS:
                    raise ModelError("The model's window is too small to write a summary in.")
                piece = clipped(rest, room)
                try:
                    summary = await self._complete(f"Earlier: {summary}\n\n{piece}" if summary else piece)
                except ContextOverflow:
                    room = estimate(piece) // 2
                else:
                    rest = rest[len(piece) :]
        finally:
            self.run.turn.report(None)
        return summary

    def _request(self, conversation: str) -> str:
        focus = f"\nAbove all, keep this: {clipped(self.focus, self.limit)}" if self.focus else ""
        return prompt("summary").format(conversation=conversation, words=max(self.limit // 3, 10), focus=focus)

    async def _complete(self, conversation: str) -> str:
        chat = [Message("user", self._request(conversation))]
        text, finish, _ = await ask_once(self.run, chat, ACTIVITY, self.limit)
        self.usages += [finish.usage] if finish.usage else []
        if finish.reason != "end_turn":
            raise ModelError("The model did not finish its summary.")
        if not text.strip():
            raise ModelError("The model's summary was empty.")
        return clipped(text.strip(), self.limit)


def _lines(item: Item) -> Iterator[str]:
    if isinstance(item, Summary):
        yield f"Earlier: {item.text}"
        return
    for message in item.messages:
        if message.answers:
            arguments = shortened(json.dumps(message.answers.arguments, ensure_ascii=False), _CALL_CHARACTERS)
            result = shortened(message.text, _CALL_CHARACTERS)
            yield f"Agent called {message.answers.name} {arguments}\nResult: {result}"
        elif message.text:
            yield f"{'User' if message.role == 'user' else 'Agent'}: {message.text}"
