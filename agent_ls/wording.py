"""These small helpers write text."""

import json
import re
from collections.abc import Iterable, Sequence

_FENCED = re.compile(
    r"""
    ^[ \t>]*+ (?P<fence>`{3,}+(?![^\n]*`) | ~{3,}+) .*? (?:^[ \t>]*+(?P=fence)[`~]*+[ \t\r]*+$ | \Z)
    | (?P<ticks>`{3,}+) .*? (?:(?P=ticks) | \Z)  # In a chat, people also open a fence in the middle of a line.
    """,
    re.MULTILINE | re.DOTALL | re.VERBOSE,
)


def plural(count: int, one: str, many: str | None = None) -> str:
    many = many or f"{one}s"
    return f"{count:,} {one if count == 1 else many}"


def fence_for(text: str) -> str:
    """Returns a Markdown fence that nothing in `text` can close."""
    return "`" * max(3, 1 + max(map(len, re.findall("`+", text)), default=0))


def fenced(text: str, language: str = "") -> str:
    fence = fence_for(text)
    body = text.removesuffix("\n")
    return f"{fence}{language}\n{body}\n{fence}"


def without_fenced_blocks(text: str) -> str:
    return _FENCED.sub(" ", text)


def without_code(text: str) -> str:
    return re.sub(r"`[^`\n]*`", " ", without_fenced_blocks(text))


def shortened(text: str, limit: int, note: str = "") -> str:
    """Keeps the start and the end of a text that is longer than `limit`. The note stands at the cut."""
    if len(text) <= limit:
        return text
    half = limit // 2
    return f"{text[:half]}\n[{len(text) - 2 * half:,} characters omitted.]{note}\n{text[len(text) - half :]}"


def one_line(text: str, limit: int) -> str:
    line = " ".join(text.split())
    return line if len(line) <= limit else line[: limit - 1] + "…"


def quoted_line(text: str, limit: int) -> str:
    """Gives the start and the end of a text on one line, between quotes that nothing in it can close."""
    return json.dumps(" ".join(shortened(text, limit).split()), ensure_ascii=False)


def listed(names: Iterable[str], limit: int = 8) -> str:
    names = list(names)
    return ", ".join(names[:limit]) + (f" and {len(names) - limit:,} more" if len(names) > limit else "")


def columns(rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def byte_size(count: int) -> str:
    if count < 1000:
        return plural(count, "byte")
    if count >= 10**8:
        return f"{count / 10**6:.0f} MB" if count < 999_500_000 else f"{count / 10**9:.1f} GB"
    return f"{count / 1000:.0f} KB" if count < 999_500 else f"{count / 10**6:.1f} MB"


def dollars(amount: float) -> str:
    return f"${amount:.4f}" if 0 < amount < 0.1 else f"${amount:,.2f}"
