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
        self.calls_begun = 0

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

    def finish(self, cut_off: bool) -> Iterator[Part]:
        rest, self._pending = self._pending, ""
        if self._state == "call":
            yield from self._dialect.parse(
                rest.removesuffix(self._dialect.closing or ""), self._schemas, cut_off=cut_off
            )
        elif self._state == "bare_call" and (call := self._bare_call(rest)):
            yield call
        elif rest:
            yield ReasoningDelta(text=rest) if self._state == "reasoning" else TextDelta(text=rest)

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

    def _read_reasoning(self) -> Iterator[Part]:
        if text := self._take_until(self._dialect.reasoning[1], "start"):
            yield ReasoningDelta(text=text)

    def _read_text(self) -> Iterator[Part]:
        opening = self._dialect.opening
        line = self._pending[: self._pending.find("\n") + 1 or None]
        markers = [] if self._dialect.only_at_start else [opening]
        tag = line.find(opening) if markers else -1
        text = self._take(tag if tag >= 0 else len(line) - unfinished_length(line, markers))
        if tag >= 0 and (self._fence or (self._line + text).count("`") % 2):
            text += self._take(len(opening))
        elif tag >= 0:
            self._begin_call()
        self._line += text
        if text.endswith("\n"):
            self._end_line()
        if text:
            yield TextDelta(text=text)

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
