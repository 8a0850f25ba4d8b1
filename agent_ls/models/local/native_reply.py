"""Writes one reply in the native style: reasoning within its budget, then text, and calls held to their schemas."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from agent_ls.models.dialects.reply_parser import ReplyParser
from agent_ls.models.local.grammar import CallGrammar
from agent_ls.models.local.loops import is_looping
from agent_ls.models.local.writing import Writing
from agent_ls.ports import Part


@dataclass
class NativeReply:
    writing: Writing
    parser: ReplyParser
    grammar: CallGrammar | None
    reasoning_budget: int | None
    send: Callable[[*tuple[Part, ...]], None]
    has_looped: bool = False
    _is_over_budget: bool = False

    @property
    def needs_leading_to_an_answer(self) -> bool:
        """A call in reasoning that we have cut short is only a draft."""
        was_stopped = self._is_over_budget or self.has_looped
        return self.parser.is_reasoning and (was_stopped or not self.parser.calls_in_open_reasoning())

    @property
    def is_cut_off(self) -> bool:
        return not (self.writing.has_ended or self.parser.is_over)

    @property
    def has_run_out(self) -> bool:
        """Reasoning that we ended at its budget has met no limit of the model's."""
        return self.is_cut_off and not self._is_over_budget

    def dictate(self, text: str) -> None:
        """Adds text that the model is given as if it had written it."""
        self._take(None, text)

    def write(self, picks: Iterator[int]) -> None:
        budget = self.reasoning_budget
        self.has_looped = False
        for piece in self.writing.pieces(picks):
            self._take(self.writing.tokens[-1], piece)
            self._is_over_budget = self.parser.is_reasoning and budget is not None and self.writing.count > budget
            self.has_looped = is_looping(self.writing.tokens)
            if self._is_over_budget or self.has_looped or self.parser.is_over:
                return

    def finish(self) -> None:
        self.send(*self.parser.feed(self.writing.held))
        self.send(*self.parser.finish(self.is_cut_off))

    def _take(self, token: int | None, text: str) -> None:
        calls_before = self.parser.calls_begun
        self.send(*self.parser.feed(text))
        if self.grammar:
            has_begun_a_call = self.parser.calls_begun > calls_before
            self.grammar.follow(token, self.parser.open_call if has_begun_a_call else None)
