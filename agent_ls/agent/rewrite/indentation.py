"""Reads and changes how lines are indented."""

import re
from collections import Counter
from itertools import pairwise


def indentation_of(line: str) -> str:
    return line[: len(line) - len(line.lstrip(" \t"))]


def depth_of(line: str) -> int:
    return len(indentation_of(line).expandtabs(4))


def written_lines(text: str) -> list[str]:
    return [line for line in text.split("\n") if line.strip()]


def margin_of(text: str) -> str:
    return min(map(indentation_of, written_lines(text)), key=len, default="")


def step_of(text: str) -> str | None:
    """Gives what the text most often adds for one level. A single space only lines a comment up."""
    margins = map(indentation_of, written_lines(text))
    steps = Counter(inner.removeprefix(outer) for outer, inner in pairwise(margins) if inner.startswith(outer))
    return next((step for step, _ in steps.most_common() if step == "\t" or step in (" " * 2, " " * 3, " " * 4)), None)


def shifted(text: str, old_margin: str, new_margin: str) -> str:
    lines = text.split("\n")
    return "\n".join(new_margin + line.removeprefix(old_margin) if line.strip() else line for line in lines)


def with_step(text: str, old_step: str, new_step: str) -> str:
    leading = re.compile(f"^(?:{old_step})+", re.MULTILINE)
    return leading.sub(lambda match: new_step * (len(match[0]) // len(old_step)), text)
