"""No code of ours describes these dialects. Each is made of the text that a template puts around a sample call."""

import json
import re
from abc import abstractmethod
from dataclasses import dataclass

from agent_ls.models.calls import make_call
from agent_ls.models.dialects.base import Dialect, Schemas, Spell, json_term, parse_value
from agent_ls.models.dialects.samples import CALL_ID, MARKER, pieces
from agent_ls.protocol.events import ToolCall

_NAME = re.compile(r"[\w.-]+")


def _pattern(fixed: str) -> str:
    """Matches the text around a sample's parts, with any white space, any call's id and any count."""
    parts = (r"[\w-]+" if _varies(piece) else re.escape(piece) for piece in pieces(fixed) if not piece.isspace())
    return r"\s*+" + "".join(rf"{part}\s*+" for part in parts)


def _varies(piece: str) -> bool:
    return piece == CALL_ID or piece.isdigit()


def _terminator(fixed: str) -> str:
    """Matches as `_pattern` does, but white space before the text belongs to the value that it ends."""
    rest = fixed.lstrip()
    return re.escape(fixed.removesuffix(rest)) + _pattern(rest).removeprefix(r"\s*+")


def _as_json_string(escaped: str) -> str:
    """Turns what stood between single or double quotes into a JSON string."""
    changes = {"\\'": "'", '"': '\\"'}
    return '"' + re.sub(r'\\.|"', lambda found: changes.get(found[0], found[0]), escaped) + '"'


def _terms(fixed: str, spell: Spell) -> str:
    """Writes the text around a sample's parts as terms of a grammar."""

    def term(piece: str) -> str:
        if _varies(piece):
            return "/[A-Za-z0-9_-]{1,24}/"
        return spell(piece) if re.fullmatch(MARKER, piece) else json.dumps(piece)

    return " ".join(map(term, pieces(fixed)))


@dataclass(frozen=True)
class Ending:
    """An ending is the text that follows a call."""

    last: str
    """This follows the last call, up to the closing."""
    before_next: str
    """This leads up to the next call's name. It is empty if the template takes one call at a time."""

    @property
    def pattern(self) -> str:
        """Its group `more` says that another call follows."""
        another = rf"|(?P<more>{_terminator(self.before_next)})" if self.before_next.strip() else ""
        return rf"(?:{_terminator(self.last)}\s*+\Z{another})"


@dataclass(kw_only=True)
class _Learned(Dialect):
    opening: str
    closing: str | None
    reasoning: tuple[str, str]
    before_name: str
    after_name: str
    ending: Ending

    def is_whole(self, body: str) -> bool:
        return not any(call.problem for call in self.parse(body, {}, cut_off=False))

    def parse(self, body: str, schemas: Schemas, *, cut_off: bool) -> list[ToolCall]:
        calls = list[ToolCall]()
        before = re.match(_pattern(self.before_name), body)
        while before and (name := _NAME.match(body, before.end())):
            read = self._arguments(body, name.end(), schemas.get(name[0], {}).get("properties", {}))
            if read is None:
                return [*calls, make_call(name[0], "{", cut_off=cut_off)]
            arguments, before = read
            calls.append(make_call(name[0], arguments))
            if before.groupdict().get("more") is None:
                return calls
        return [*calls, make_call("", "{", cut_off=cut_off)]

    @abstractmethod
    def _arguments(self, body: str, position: int, properties: Schemas) -> tuple[object, re.Match[str]] | None:
        """Reads the arguments after a name, and matches the call's ending. A malformed call gives None."""


class LearnedJson(_Learned):
    """A call is a name, and then the arguments as one JSON object."""

    def grammar(self, schemas: Schemas, spell: Spell) -> str:
        between = _terms(self.after_name, spell)
        calls = " | ".join(f"{json.dumps(name)} {between} {json_term(schema)}" for name, schema in schemas.items())
        ending = _terms(self.ending.last + (self.closing or ""), spell)
        return f"start: {_terms(self.before_name, spell)} ({calls}) {ending}"

    def _arguments(self, body: str, position: int, properties: Schemas) -> tuple[object, re.Match[str]] | None:
        if not (start := re.compile(_pattern(self.after_name)).match(body, position)):
            return None
        try:
            arguments, position = json.JSONDecoder(strict=False).raw_decode(body, start.end())
        except (ValueError, RecursionError):
            return None
        end = re.compile(rf"\s*?{self.ending.pattern}").match(body, position)
        return (arguments, end) if end else None


@dataclass(kw_only=True)
class LearnedPairs(_Learned):
    """A call is a name, and then each argument's key and value. It has no grammar, and is checked once written."""

    before_text: str
    """This stands between a key and its value, if that is a string."""
    after_text: str
    before_other: str
    between_pairs: str
    ending_without_arguments: Ending

    @property
    def is_text_escaped(self) -> bool:
        return self.after_text in ('"', "'")

    def _arguments(self, body: str, position: int, properties: Schemas) -> tuple[object, re.Match[str]] | None:
        if end := re.compile(self.ending_without_arguments.pattern).match(body, position):
            return {}, end
        text, other = re.escape(self.before_text), re.escape(self.before_other)
        character = r"(?:\\.|[^\\])" if self.is_text_escaped else "."
        value = rf"(?:{text}(?P<text>{character}*?){re.escape(self.after_text)}|{other}(?P<other>.*?))"
        to_next_key = rf"(?P<next_key>{_terminator(self.between_pairs)})(?={_NAME.pattern}(?:{text}|{other}))"
        pairs = re.compile(rf"(?P<key>{_NAME.pattern}){value}(?:{to_next_key}|{self.ending.pattern})", re.DOTALL)
        arguments = dict[str, object]()
        before = re.compile(_pattern(self.after_name)).match(body, position)
        while before and (pair := pairs.match(body, before.end())):
            arguments[pair["key"]] = self._value(pair["text"], pair["other"], properties.get(pair["key"], {}))
            if pair["next_key"] is None:
                return arguments, pair
            before = pair
        return None

    def _value(self, text: str | None, other: str, schema: dict[str, object]) -> object:
        if text is None:
            return parse_value(other, {})
        if self.is_text_escaped:
            return parse_value(_as_json_string(text), {})
        marks_strings = self.before_text != self.before_other
        return text if marks_strings else parse_value(text, schema)
