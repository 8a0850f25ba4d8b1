"""What a family of models writes around its reasoning and its calls."""

import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import Any, ClassVar

from agent_ls.protocol.events import ToolCall

Schemas = Mapping[str, dict[str, Any]]
"""Each tool's parameters, by its name."""
Spell = Callable[[str], str]
"""Gives a marker as a term of a grammar, in which a special token is not the same as its letters."""

_JSON_STYLE = {"whitespace_flexible": False, "item_separator": ", ?", "key_separator": ": ?", "lenient": True}


class Dialect(ABC):
    signs: ClassVar[tuple[str, ...]]
    """A chat template of this dialect holds all of these."""
    opening: ClassVar[str]
    closing: ClassVar[str | None] = None
    """Without one, a call lasts until the next, or the end of the reply."""
    only_at_start: ClassVar[bool] = False
    reasoning: ClassVar[tuple[str, str]] = ("<think>", "</think>")
    answer_opening: ClassVar[str] = ""
    stops: ClassVar[tuple[str, ...]] = ()

    @abstractmethod
    def parse(self, body: str, schemas: Schemas, *, cut_off: bool) -> list[ToolCall]:
        """`body` lies between the opening and the closing. What is malformed gives a call with a problem."""

    @abstractmethod
    def grammar(self, schemas: Schemas, spell: Spell) -> str:
        """In llguidance's Lark form, for all that follows the opening."""

    def is_whole(self, body: str) -> bool:
        """False if the closing that follows is only text inside an argument."""
        return True


def json_term(schema: dict[str, Any]) -> str:
    closed = {"additionalProperties": False} if "properties" in schema else {}
    return f"%json {json.dumps(closed | schema | {'x-guidance': _JSON_STYLE})}"


def first_json(text: str) -> Any:
    """The value that the text starts with, or None."""
    try:
        return json.JSONDecoder(strict=False).raw_decode(text.strip())[0]
    except (ValueError, RecursionError):
        return None
