"""Reads what follows `/loop`."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from agent_ls.errors import UsageError

USAGE = "/loop [--every 5m] [--max 20] [--check 'cmd'] task"
_OPTION = re.compile(r"(?:--|[—–])(\w[\w-]*)(?:=|\s+|$)")  # Some keyboards turn two hyphens into a dash.
_VALUE = re.compile(
    r"""(?:'([^']*)'|"((?:\\.|[^"\\])*)"|`([^`]*)`|[‘“](.*?)[’”]|([^\s'"`‘“]\S*))(?:\s+|$)""", re.DOTALL
)
_REST_OF_A_VALUE = re.compile(r"-|(?:s|m|h|sec|min|second|minute|hour)s?\s|(?:run|tests?)\s(?=[A-Z])")
_SECONDS = {"": 1, "s": 1, "sec": 1, "m": 60, "min": 60, "h": 3600}


@dataclass(frozen=True)
class LoopOptions:
    task: str
    every: float = 0
    """The loop pauses this many seconds between two steps."""
    max: int = 20
    check: str | None = None

    @classmethod
    def parse(cls, text: str) -> "LoopOptions":
        """Options come first. The task is the rest, word for word."""
        given: dict[str, Any] = {}
        readers: dict[str, Callable[[str], object]] = {"every": _seconds, "max": _count, "check": str}
        while option := _OPTION.match(text):
            name, value = option[1].lower(), _VALUE.match(text, option.end())
            if name not in readers:
                raise UsageError(f"/loop has no option --{name}. Give it as {USAGE}.")
            if not (value and (word := value[value.lastindex or 0].strip())) or _OPTION.match(word):
                raise UsageError(f"--{name} needs a value, in matching quotes if it has spaces. Give it as {USAGE}.")
            given[name] = readers[name](re.sub(r'\\(["\\])', r"\1", word) if value[2] else word)
            text = text[value.end() :]
        if not (task := re.sub(r"^--(?:\s+|$)", "", text)):
            raise UsageError(f"The task is missing. Give it as {USAGE}.")
        if task == text and (late := re.search(r"\s(--(?:check|max|every))[\s=]", task)):
            raise UsageError(f"Put {late[1]} before the task: {USAGE}. If it is part of the task, put -- first.")
        if task == text and given and _REST_OF_A_VALUE.match(task):
            raise UsageError(f"Write a time as one word, such as 5m, and put a check in quotes: {USAGE}.")
        return cls(task, **given)


def _seconds(word: str) -> float:
    parts = re.findall(r"(\d+(?:\.\d+)?)([a-z]*)", word.lower())
    if "".join(map("".join, parts)) != word.lower() or any(unit not in _SECONDS for _, unit in parts):
        raise UsageError(f"--every takes a time such as 30s, 5m or 1h, unlike {word!r}.")
    return sum(float(number) * _SECONDS[unit] for number, unit in parts)


def _count(word: str) -> int:
    if not re.fullmatch(r"0*[1-9][0-9]{0,5}", word):
        raise UsageError(f"--max takes a number of steps from 1 up, unlike {word!r}.")
    return int(word)
