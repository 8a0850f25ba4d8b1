"""Turns picked tokens into text, until the model ends its turn or begins another's."""

import codecs
import time
from collections.abc import Callable, Collection, Iterator, Sequence

from agent_ls.models.dialects.reply_parser import unfinished_length
from agent_ls.models.local.engine import Engine

SPEED_SECONDS = 1


class Writing:
    def __init__(
        self, engine: Engine, role_tokens: Collection[int], stops: Sequence[str], on_speed: Callable[[float], None]
    ) -> None:
        self._engine = engine
        self._role_tokens = role_tokens
        self._stops = stops
        self._on_speed = on_speed
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._began_at = self._reported_at = time.monotonic()
        self.tokens: list[int] = []
        """The token that ended the turn is not among these."""
        self.held = ""
        """This text is held back, because it may be the start of a stop string."""
        self.has_ended = False
        self.count = 0

    def pieces(self, picks: Iterator[int]) -> Iterator[str]:
        """Yields a piece of text for each token of the reply. A piece may be empty."""
        self.has_ended = False
        for token in picks:
            self.count += 1
            self._report_speed()
            if self._engine.ends_reply(token) or token in self._role_tokens:
                self.has_ended = True
                return
            self.tokens.append(token)
            yield self._text_of(token)
            if self.has_ended:
                return

    def _text_of(self, token: int) -> str:
        text = self.held + self._decoder.decode(self._engine.piece(token))
        if found := [text.find(stop) for stop in self._stops if stop in text]:
            self.held = ""
            self.has_ended = True
            return text[: min(found)]
        ready = len(text) - unfinished_length(text, self._stops)
        self.held = text[ready:]
        return text[:ready]

    def _report_speed(self) -> None:
        if (now := time.monotonic()) - self._reported_at >= SPEED_SECONDS:
            self._reported_at = now
            self._on_speed(self.count / (now - self._began_at))
