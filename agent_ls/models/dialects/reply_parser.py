"""Parts a model's raw reply into text, reasoning and calls, as it streams."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Literal

from agent_ls.models.calls import make_call
from agent_ls.models.dialects.base import Dialect, Schemas
from agent_ls.ports import Part
from agent_ls.protocol.events import ReasoningDelta, TextDelta, ToolCall

_State = Literal["start", "reasoning", "text", "call", "bare_call", "over"]
_FENCE = re.compile(r"\s*(`{3,}|~{3,})")
_BARE_CALL = '{"name":'
_NOISE = "<|python_tag|>"
_LEADING_NOISE = re.compile(rf"^(?:\s|{re.escape(_NOISE)})+")


def unfinished_length(text: str, markers: Sequence[str]) -> int:
    """Says how much of the end of `text` may be the start of a marker."""
    sizes = (size for marker in markers for size in range(1, len(marker)) if text.endswith(marker[:size]))
    return max(sizes, default=0)


class ReplyParser:
    """In each state it takes what it can from the pending text. A marker inside code is only text."""

    def __init__(self, dialect: Dialect, schemas: Schemas, *, thinking: bool = False) -> None:
        self._dialect = dialect
        self._schemas = schemas
        self._state: _State = "reasoning" if thinking else "start"
        self._pending = ""
        self._line = ""
        self._fence = ""
        self._thought: list[str] = []
        self.calls_begun = 0

    @property
    def is_reasoning(self) -> bool:
        return self._state == "reasoning"

    @property
    def is_over(self) -> bool:
        """The model has begun another's turn."""
        return self._state == "over"

    @property
    def open_call(self) -> str | None:
        """While a call is being written, this is what has come since its opening."""
        return self._pending if self._state == "call" else None

    def feed(self, piece: str) -> Iterator[Part]:
        self._pending += piece
        before = None
        while self._pending and before != (self._state, len(self._pending)):
            before = (self._state, len(self._pending))
            match self._state:
                case "start":
                    self._read_start()
                case "reasoning":
                    yield from self._read_reasoning()
                case "text":
                    yield from self._read_text()
                case "call":
                    yield from self._read_call()
                case "over":
                    self._pending = ""

    def take(self, part: TextDelta | ReasoningDelta) -> Iterator[Part]:
        """Feeds a part from a server that sets reasoning apart itself. Reasoning counts as open until text follows."""
        if isinstance(part, ReasoningDelta):
            self._thought.append(part.text)
            yield part
            return
        if part.text.strip() and self._state in ("start", "text"):
            self._thought.clear()
        yield from self.feed(part.text)

    def finish(self, cut_off: bool) -> Iterator[Part]:
        rest, self._pending = self._pending, ""
        if self._state == "call":
            body = rest.removesuffix(self._dialect.closing or "")
            yield from self._dialect.parse(body, self._schemas, cut_off=cut_off)
        elif self._state == "bare_call" and (call := self._bare_call(rest)):
            yield call
        elif rest:
            yield ReasoningDelta(text=rest) if self.is_reasoning else TextDelta(text=rest)
        if not cut_off:
            yield from self.calls_in_open_reasoning(rest)

    def calls_in_open_reasoning(self, more: str = "") -> list[ToolCall]:
        """Finds the calls in reasoning that was never closed. A model often writes a call as soon as it thinks of one.

        Only the first calls count. What follows other words may rest on a result that the model has made up.
        """
        if not self._thought:
            return []
        opening = self._dialect.opening
        calls: list[ToolCall] = []
        for body in ("".join(self._thought) + self._pending + more).split(opening)[1:]:
            parser = ReplyParser(self._dialect, self._schemas)
            parts = [*parser.feed(opening + body), *parser.finish(cut_off=False)]
            found = [part for part in parts if isinstance(part, ToolCall) and not part.problem]
            calls += found
            if calls and (parts != found or parser.is_over):
                break
        return calls

    def _bare_call(self, text: str) -> ToolCall | None:
        with suppress(ValueError, RecursionError):
            call = json.loads(text)
            if call.keys() == {"name", "arguments"} and str(call["name"]) in self._schemas:
                return make_call(call["name"], call["arguments"])
        return None

    def _take(self, count: int) -> str:
        taken, self._pending = self._pending[:count], self._pending[count:]
        return taken

    def _begin_call(self) -> None:
        self._take(len(self._dialect.opening))
        self._state = "call"
        self.calls_begun += 1

    def _read_start(self) -> None:
        self._pending = _LEADING_NOISE.sub("", self._pending)
        think = self._dialect.reasoning[0]
        opening = self._dialect.opening
        if self._pending.startswith(think):
            self._take(len(think))
            self._state = "reasoning"
        elif self._pending.startswith(opening):
            self._begin_call()
        elif self._pending.startswith(_BARE_CALL) and self._schemas:
            # Some models leave out the tags. Such a call counts only if the reply ends with it, so it is held back.
            self._state = "bare_call"
        elif not any(marker.startswith(self._pending) for marker in (think, opening, _NOISE, _BARE_CALL)):
            self._state = "text"

    def _read_reasoning(self) -> Iterator[Part]:
        closing = self._dialect.reasoning[1]
        text, marker = self._take_prose([closing, *self._dialect.stops], even_in_code=closing)
        self._thought.append(text)
        if marker == closing:
            self._take(len(closing))
            self._state = "start"
            self._thought = []
            self._line = self._fence = ""
        elif marker:
            self._state = "over"
        if text:
            yield ReasoningDelta(text=text)

    def _read_text(self) -> Iterator[Part]:
        openings = [] if self._dialect.only_at_start else [self._dialect.opening]
        text, marker = self._take_prose([*openings, *self._dialect.stops])
        if marker in openings:
            self._begin_call()
        elif marker:
            self._state = "over"
        if text:
            yield TextDelta(text=text)

    def _take_prose(self, markers: Sequence[str], even_in_code: str = "") -> tuple[str, str | None]:
        """Takes a line at most, up to the first of the markers, which is returned too and not taken."""
        line = self._pending[: self._pending.find("\n") + 1 or None]
        found = min(((line.find(marker), marker) for marker in markers if marker in line), default=None)
        text = self._take(found[0] if found else len(line) - unfinished_length(line, markers))
        marker = found[1] if found else None
        if marker and marker != even_in_code and self._is_only_mentioned(marker, self._line + text):
            text += self._take(len(marker))
            marker = None
        self._line += text
        if text.endswith("\n"):
            self._end_line()
        return text, marker

    def _is_only_mentioned(self, marker: str, line: str) -> bool:
        """`line` is what stands before the marker. A model that goes on past its turn puts no space before that."""
        is_in_code = bool(self._fence) or line.count("`") % 2 == 1
        is_in_a_sentence = bool(line.strip()) and line[-1] in " \"'("
        return is_in_code or (is_in_a_sentence and marker in self._dialect.stops)

    def _end_line(self) -> None:
        if fence := _FENCE.match(self._line):
            if not self._fence:
                self._fence = fence[1]
            elif fence[1].startswith(self._fence) and self._line.strip() == fence[1]:
                self._fence = ""
        self._line = ""

    def _read_call(self) -> Iterator[Part]:
        dialect = self._dialect
        if dialect.only_at_start and not dialect.closing:  # The call lasts until the end of the reply.
            return
        for end in re.finditer(re.escape(dialect.closing or dialect.opening), self._pending):
            if dialect.is_whole(body := self._pending[: end.start()]):
                self._take(end.end() if dialect.closing else end.start())
                self._state = "start"
                self._line = ""
                yield from dialect.parse(body, self._schemas, cut_off=False)
                return


class HarmonyParser(ReplyParser):
    """A reply is a row of messages, each with a header that names its channel, or the tool that it is for."""

    def finish(self, cut_off: bool) -> Iterator[Part]:
        return iter(()) if self._state == "start" else super().finish(cut_off)

    def _read_start(self) -> None:
        header, ended, _ = self._pending.partition("<|message|>")
        if (call := header.find(self._dialect.opening)) >= 0:
            self._take(call)
            self._begin_call()
        elif ended:
            self._take(len(header + ended))
            self._state = "reasoning" if "analysis" in header else "text"

    def _read_reasoning(self) -> Iterator[Part]:
        if text := self._take_message():
            yield ReasoningDelta(text=text)

    def _read_text(self) -> Iterator[Part]:
        if text := self._take_message():
            yield TextDelta(text=text)

    def _take_message(self) -> str:
        """Takes all that surely belongs to the message, and drops its end marker if that has come."""
        text, ended, rest = self._pending.partition("<|end|>")
        if not ended:
            return self._take(len(text) - unfinished_length(text, ["<|end|>"]))
        self._pending = rest
        self._state = "start"
        return text
