"""Parts a model's raw reply into text, reasoning and calls, as it streams."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress

from agent_ls.models.calls import make_call
from agent_ls.models.dialects.base import Dialect, Schemas
from agent_ls.ports import Part
from agent_ls.protocol.events import ReasoningDelta, TextDelta, ToolCall

_FENCE = re.compile(r"\s*(`{3,}|~{3,})")
_BARE_CALL = '{"name":'
_NOISE = "<|python_tag|>"
_LEADING_NOISE = re.compile(rf"^(?:\s|{re.escape(_NOISE)})+")


def unfinished_length(text: str, markers: Sequence[str]) -> int:
    """How much of the end of `text` may be the start of a marker."""
    sizes = (size for marker in markers for size in range(1, len(marker)) if text.endswith(marker[:size]))
    return max(sizes, default=0)


class ReplyParser:
    """Each state has a method `_read_<state>`, which takes what it can. A marker inside code is only text."""

    def __init__(self, dialect: Dialect, schemas: Schemas, *, thinking: bool = False) -> None:
        self._dialect, self._schemas = dialect, schemas
        self._state = "reasoning" if thinking else "start"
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
        """What has come since the opening, while a call is being written."""
        return self._pending if self._state == "call" else None

    def feed(self, piece: str) -> Iterator[Part]:
        self._pending += piece
        progressed = True
        while self._pending and progressed:
            before = (self._state, len(self._pending))
            yield from getattr(self, f"_read_{self._state}")()
            progressed = before != (self._state, len(self._pending))

    def take(self, part: TextDelta | ReasoningDelta) -> Iterator[Part]:
        """For a server that sets reasoning apart itself. That counts as open until text follows."""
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
            yield from self._dialect.parse(
                rest.removesuffix(self._dialect.closing or ""), self._schemas, cut_off=cut_off
            )
        elif self._state == "bare_call" and (call := self._bare_call(rest)):
            yield call
        elif rest:
            yield ReasoningDelta(text=rest) if self.is_reasoning else TextDelta(text=rest)
        if not cut_off:
            yield from self.calls_in_open_reasoning(rest)

    def calls_in_open_reasoning(self, more: str = "") -> list[ToolCall]:
        """A model that has come to a call often writes it there and then.

        Only the first calls count. What follows other words may rest on a result that the model has made up.
        """
        if not self._thought:
            return []
        opening, calls = self._dialect.opening, list[ToolCall]()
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
            if (call := json.loads(text)).keys() == {"name", "arguments"} and str(call["name"]) in self._schemas:
                return make_call(call["name"], call["arguments"])
        return None

    def _take(self, count: int) -> str:
        taken, self._pending = self._pending[:count], self._pending[count:]
        return taken

    def _take_until(self, marker: str, then: str) -> str:
        """All that is surely before the marker. If that has come, it is dropped, and the state becomes `then`."""
        end = self._pending.find(marker)
        text = self._take(end if end >= 0 else len(self._pending) - unfinished_length(self._pending, [marker]))
        if end >= 0:
            self._take(len(marker))
            self._state = then
        return text

    def _begin_call(self) -> None:
        self._take(len(self._dialect.opening))
        self._state, self.calls_begun = "call", self.calls_begun + 1

    def _read_start(self) -> Iterator[Part]:
        self._pending = _LEADING_NOISE.sub("", self._pending)
        think, opening = self._dialect.reasoning[0], self._dialect.opening
        if self._pending.startswith(think):
            self._take(len(think))
            self._state = "reasoning"
        elif self._pending.startswith(opening):
            self._begin_call()
        elif self._pending.startswith(_BARE_CALL) and self._schemas:
            self._state = "bare_call"
        elif not any(marker.startswith(self._pending) for marker in (think, opening, _NOISE, _BARE_CALL)):
            self._state = "text"
        yield from ()

    def _read_bare_call(self) -> Iterator[Part]:
        """Some models leave out the tags. It counts only if the reply ends with it, so it is held back."""
        yield from ()

    def _read_over(self) -> Iterator[Part]:
        self._pending = ""
        yield from ()

    def _read_reasoning(self) -> Iterator[Part]:
        closing = self._dialect.reasoning[1]
        text, marker = self._take_prose([closing, *self._dialect.stops], even_in_code=closing)
        self._thought.append(text)
        if marker == closing:
            self._take(len(closing))
            self._state, self._thought, self._line, self._fence = "start", [], "", ""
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
            text, marker = text + self._take(len(marker)), None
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
        ending = dialect.closing or (None if dialect.only_at_start else dialect.opening)
        for end in re.finditer(re.escape(ending), self._pending) if ending else ():
            if dialect.is_whole(body := self._pending[: end.start()]):
                self._take(end.end() if dialect.closing else end.start())
                self._state, self._line = "start", ""
                yield from dialect.parse(body, self._schemas, cut_off=False)
                return


class HarmonyParser(ReplyParser):
    """A reply is a row of messages, each with a header that names its channel, or the tool that it is for."""

    def finish(self, cut_off: bool) -> Iterator[Part]:
        return iter(()) if self._state == "start" else super().finish(cut_off)

    def _read_start(self) -> Iterator[Part]:
        header, ended, _ = self._pending.partition("<|message|>")
        if (call := header.find(self._dialect.opening)) >= 0:
            self._take(call)
            self._begin_call()
        elif ended:
            self._take(len(header + ended))
            self._state = "reasoning" if "analysis" in header else "text"
        yield from ()

    def _read_reasoning(self) -> Iterator[Part]:
        if text := self._take_until("<|end|>", "start"):
            yield ReasoningDelta(text=text)

    def _read_text(self) -> Iterator[Part]:
        if text := self._take_until("<|end|>", "start"):
            yield TextDelta(text=text)
