"""Holds a call to its tool's schema, from the moment that it begins."""

import json
import logging
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from llguidance import LLMatcher, LLTokenizer

from agent_ls.models.dialects.base import Dialect, Schemas
from agent_ls.models.local.engine import Engine, Logits


@dataclass
class CallGrammar:
    _engine: Engine
    _tokenizer: Callable[[], LLTokenizer]
    _dialect: Dialect
    _schemas: Schemas
    _matcher: LLMatcher | None = None

    @property
    def is_active(self) -> bool:
        return self._matcher is not None

    def restrict(self, logits: Logits) -> None:
        if self._matcher:
            allowed = np.unpackbits(np.frombuffer(self._matcher.compute_bitmask(), np.uint8), bitorder="little")
            np.putmask(logits, allowed[: len(logits)] == 0, -np.inf)

    def dictated(self) -> list[int]:
        """Returns the tokens that must come next."""
        return self._matcher.compute_ff_tokens() if self._matcher else []

    def follow(self, token: int | None, new_call: str | None) -> None:
        """If the token has begun a call, `new_call` is what has been written since its opening."""
        if self._matcher and token is not None:
            self._matcher.consume_token(token)
        if new_call is not None:
            self._matcher = self._new_matcher(new_call)
        if self._matcher and self._matcher.is_stopped():
            if self._matcher.is_error():  # The call goes on unchecked, and is validated like any other.
                logging.getLogger(__name__).warning("The grammar failed: %s", self._matcher.get_error())
            self._matcher = None

    def _new_matcher(self, written: str) -> LLMatcher | None:
        if (grammar := self._dialect.grammar(self._schemas, self._spell)) is None:
            return None
        matcher = LLMatcher(self._tokenizer(), grammar, log_level=0)
        matcher.consume_tokens(self._engine.tokenize(written))
        return matcher

    def _spell(self, marker: str) -> str:
        tokens = self._engine.tokenize(marker)
        is_special = len(tokens) == 1 and self._tokenizer().is_special_token(tokens[0])
        return f"<[{tokens[0]}]>" if is_special else json.dumps(marker)
