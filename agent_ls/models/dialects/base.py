"""A dialect says what a family of models writes around its reasoning and its calls."""

import ast
import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import Any

from agent_ls.protocol.events import ToolCall

Schemas = Mapping[str, dict[str, Any]]
"""This maps each tool's name to its parameters."""
Spell = Callable[[str], str]
"""Gives a marker as a term of a grammar, in which a special token is not the same as its letters."""

_JSON_STYLE = {"whitespace_flexible": False, "item_separator": ", ?", "key_separator": ": ?", "lenient": True}


class Dialect(ABC):
    opening: str
    closing: str | None = None
    """Where there is no closing, a call lasts until the next, or until the end of the reply."""
    only_at_start = False
    reasoning: tuple[str, str] = ("<think>", "</think>")
    answer_opening = ""
    stops: tuple[str, ...] = ()
    """These begin another's turn or a tool's result. What a model writes after one, it has made up."""

    @property
    def end_of_reasoning(self) -> str:
        """This text is written for a model that is to stop reasoning and answer."""
        return f"\n{self.reasoning[1]}\n\n"

    @abstractmethod
    def parse(self, body: str, schemas: Schemas, *, cut_off: bool) -> list[ToolCall]:
        """`body` lies between the opening and the closing. What is malformed gives a call with a problem."""

    def grammar(self, schemas: Schemas, spell: Spell) -> str | None:
        """Describes all that follows the opening, in llguidance's Lark form. None leaves the model free."""
        return None

    def is_whole(self, body: str) -> bool:
        """A body is not whole if the closing that follows it is only text inside an argument."""
        return True


def json_term(schema: dict[str, Any]) -> str:
    closed = {"additionalProperties": False} if "properties" in schema else {}
    return f"%json {json.dumps(closed | schema | {'x-guidance': _JSON_STYLE})}"


def parse_value(text: str, schema: Mapping[str, object]) -> object:
    """Returns the value that raw text stands for."""
    if schema.get("type") == "string":
        return text
    if (value := first_json(text)) is not None:
        return value
    try:  # Some templates print values as Python does.
        return json.loads(json.dumps(ast.literal_eval(text.strip())))
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return text


def first_json(text: str) -> Any:
    """Returns the value that the text starts with, or None."""
    try:
        return json.JSONDecoder(strict=False).raw_decode(text.strip())[0]
    except (ValueError, RecursionError):
        return None
