"""Parts a local model's raw reply into text, reasoning and calls, as it streams."""

import json
import re
from collections.abc import Iterator, Sequence

from agent_ls.models.calls import make_call
from agent_ls.ports import Part
from agent_ls.protocol.events import ReasoningDelta, TextDelta, ToolCall

_CALL, _CALL_END, _THINK, _THINK_END = "<tool_call>", "</tool_call>", "<think>", "</think>"
_FENCE = re.compile(r"\s*(`{3,}|~{3,})")


def unfinished_length(text: str, markers: Sequence[str]) -> int:
    """How much of the end of `text` may be the start of a marker."""
    sizes = (size for marker in markers for size in range(1, len(marker)) if text.endswith(marker[:size]))
    return max(sizes, default=0)


class ReplyParser:
    """Reads the format of Qwen and Hermes. A tag inside code is only text."""

    def __init__(self, thinking: bool = False) -> None:
        self._state = "reasoning" if thinking else "start"
        self._pending = ""
        self._line = ""
        self._fence = ""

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
            yield _call(rest.removesuffix(_CALL_END), cut_off)
        elif rest:
            yield ReasoningDelta(text=rest) if self._state == "reasoning" else TextDelta(text=rest)

    def _take(self, count: int) -> str:
        taken, self._pending = self._pending[:count], self._pending[count:]
        return taken

    def _read_start(self) -> Iterator[Part]:
        self._pending = self._pending.lstrip()
        if self._pending.startswith(_THINK):
            self._take(len(_THINK))
            self._state = "reasoning"
        elif not _THINK.startswith(self._pending):
            self._state = "text"
        yield from ()

    def _read_reasoning(self) -> Iterator[Part]:
        end = self._pending.find(_THINK_END)
        ready = end if end >= 0 else len(self._pending) - unfinished_length(self._pending, [_THINK_END])
        if text := self._take(ready):
            yield ReasoningDelta(text=text)
        if end >= 0:
            self._take(len(_THINK_END))
            self._state = "start"

    def _read_text(self) -> Iterator[Part]:
        line = self._pending[: self._pending.find("\n") + 1 or None]
        tag = line.find(_CALL)
        text = self._take(tag if tag >= 0 else len(line) - unfinished_length(line, [_CALL]))
        if tag >= 0 and (self._fence or (self._line + text).count("`") % 2):
            text += self._take(len(_CALL))
        elif tag >= 0:
            self._take(len(_CALL))
            self._state = "call"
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
        for end in re.finditer(_CALL_END, self._pending):
            # The closing tag may itself be text inside an argument.
            if re.sub(r"\\.", "", self._pending[: end.start()]).count('"') % 2 == 0:
                yield _call(self._take(end.end()).removesuffix(_CALL_END), cut_off=False)
                self._state, self._line = "start", ""
                return


def _call(body: str, cut_off: bool) -> ToolCall:
    body = body.strip()
    # Qwen2.5's template shows its example with doubled braces, which the model may copy.
    for candidate in (body, body[1:]) if body.startswith("{{") else (body,):
        try:
            call, _ = json.JSONDecoder(strict=False).raw_decode(candidate)
        except (ValueError, RecursionError):
            continue
        if isinstance(call, dict):
            return make_call(call.get("name"), call.get("arguments", call.get("parameters")))
    name = re.search(r'"name"\s*:\s*"([^"]*)"', body)
    return make_call(name and name[1], body or "{", cut_off=cut_off)
