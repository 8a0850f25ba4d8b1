"""Small helpers for writing text."""

import re


def plural(count: int, one: str, many: str | None = None) -> str:
    return f"{count:,} {one if count == 1 else many or one + 's'}"


def fence_for(text: str) -> str:
    """A Markdown fence that nothing in `text` can close."""
    return "`" * max(3, 1 + max(map(len, re.findall("`+", text)), default=0))


def fenced(text: str, language: str = "") -> str:
    fence, body = fence_for(text), text.removesuffix("\n")
    return f"{fence}{language}\n{body}\n{fence}"
