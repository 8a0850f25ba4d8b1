"""Renders Markdown as it streams. It goes by whole lines, so the way that the text was cut makes no difference."""

import re
from dataclasses import dataclass
from functools import cache
from typing import Literal

from markdown_it import MarkdownIt
from rich import box
from rich.table import Table
from rich.text import Text

from agent_ls.terminal.screen.formatter import Formatter
from agent_ls.terminal.screen.highlight import Highlighter

_QUOTE = re.compile(r"(?: {0,3}> ?)*")
_FENCE = re.compile(r"(\s*(?:(?:[-*+]|\d{1,9}[.)]) +)?)(`{3,}(?=[^`]*$)|~{3,})\s*(\S*).*")
_HEADING = re.compile(r" {0,3}(#{1,6}) +(.*?)(?:(?<! ) +#+)?")
_RULE = re.compile(r" {0,3}([-*_])(?: *\1){2,}")
_ITEM = re.compile(r"(\s*)(?:([-*+]) +|(\d{1,9}[.)] )\s*)?(.*)")
_LIST_MARKER = re.compile(r"\s*(?:[-*+]|\d{1,9}[.)]) ")
_TABLE_RULE = re.compile(r"\s*:?-+:?\s*")
_STYLES = {"strong": "bold", "em": "italic", "s": "strike", "link": "underline"}
LONGEST_PREVIEW = 2000


@cache
def _parser() -> MarkdownIt:
    return MarkdownIt("commonmark", {"html": False}).enable("strikethrough").disable("entity")


def _inline(source: str) -> Text:
    text, styles, address = Text(), list[str](), ""
    for token in _parser().parseInline(source)[0].children or ():
        if token.markup == "__":  # Far more often part of a name than bold text.
            text.append(token.markup, " ".join(styles))
        elif token.nesting > 0:
            styles.append(_STYLES.get(token.type.removesuffix("_open"), ""))
            address = str(token.attrs.get("href", address)) if token.markup != "autolink" else ""
        elif token.nesting < 0:
            styles.pop()
            text.append(f" ({address})" if token.type == "link_close" and address else "", "dim")
        else:
            text.append(token.content, " ".join([*styles, "cyan"] if token.type == "code_inline" else styles))
    return text


def _cells(row: str) -> list[str]:
    cells = re.split(r"(?<!\\)\|", row.strip().removeprefix("|").removesuffix("|"))
    return [cell.strip().replace("\\|", "|") for cell in cells]


@dataclass(frozen=True)
class _Fence:
    marker: str
    quoted: bool
    highlighter: Highlighter


class MarkdownStream:
    def __init__(self, formatter: Formatter) -> None:
        self._formatter = formatter
        self._unfinished: list[str] = []
        """These pieces of the last line are joined only when the line is needed."""
        self._fence: _Fence | None = None
        self._in_list = False
        self._table: list[str] = []
        """A table is held back until its last row, because the columns' widths depend on all rows."""

    def feed(self, piece: str) -> list[str]:
        """Returns the rows that are finished. The piece must be free of control codes."""
        self._unfinished.append(piece)
        if "\n" not in piece:
            return []
        *lines, rest = "".join(self._unfinished).split("\n")
        self._unfinished = [rest]
        return [row for line in lines for row in self._add(line)]

    def finish(self) -> list[str]:
        rows = self.feed("\n") if any(self._unfinished) else []
        self._fence = None
        return rows + self._end_table()

    def preview(self, most_rows: int) -> list[str]:
        """Returns the last rows of what is not finished, as they look so far."""
        rows = [self._formatter.row(Text(line, "dim")) for line in self._table[-most_rows:]]
        if line := "".join(self._unfinished[-LONGEST_PREVIEW:])[-LONGEST_PREVIEW:]:
            rows += self._formatter.wrapped(self._fence.highlighter.preview(line)) if self._fence else self._prose(line)
        return rows[-most_rows:]

    def _add(self, line: str) -> list[str]:
        if self._fence:
            return [self._code(line, self._fence)]
        if opening := _FENCE.fullmatch(unquoted := _QUOTE.sub("", line, count=1)):
            self._fence = _Fence(opening[2], unquoted != line, Highlighter(opening[3].lower()))
            return [*self._end_table(), self._formatter.line(Text(line, "dim"))]
        if line[:1].strip():
            self._in_list = bool(_LIST_MARKER.match(line))
        elif line.startswith(("    ", "\t")) and not (self._in_list or _LIST_MARKER.match(line)):  # Indented code.
            return [*self._end_table(), self._formatter.line(Text(line))]
        if "|" not in re.sub("`[^`]*`", "", line):
            return self._end_table() + self._prose(line)
        is_rule = all(map(_TABLE_RULE.fullmatch, _cells(line)))
        rows = self._end_table() if len(self._table) == 1 and not is_rule else []
        self._table.append(line)
        return rows

    def _code(self, line: str, fence: _Fence) -> str:
        bare = (_QUOTE.sub("", line, count=1) if fence.quoted else line).strip()
        if bare.startswith(fence.marker) and not bare.strip(fence.marker[0]):
            self._fence = None
            return self._formatter.line(Text(line, "dim"))
        return self._formatter.line(fence.highlighter.add(line))

    def _prose(self, line: str) -> list[str]:
        unquoted = _QUOTE.sub("", line, count=1).rstrip()
        bars = Text("│ " * min(line[: len(line.rstrip()) - len(unquoted)].count(">"), 3), "dim")
        if heading := _HEADING.fullmatch(unquoted):
            text = _inline(heading[2])
            text.stylize("bold underline" if len(heading[1]) <= 2 else "bold")
            return self._formatter.wrapped(text, bars, bars)
        if _RULE.fullmatch(unquoted):
            return [self._formatter.line(bars + Text("─" * min(40, self._formatter.width - bars.cell_len), "dim"))]
        item = _ITEM.fullmatch(unquoted)
        assert item
        marker = item[1].expandtabs(4)[: self._formatter.width // 2] + ("• " if item[2] else item[3] or "")
        return self._formatter.wrapped(
            _inline(item[4]), Text.assemble(bars, marker), Text.assemble(bars, " " * len(marker))
        )

    def _end_table(self) -> list[str]:
        lines, self._table = self._table, []
        if len(lines) < 2:
            return [row for line in lines for row in self._prose(line)]
        header, rules, *rows = map(_cells, lines)
        table = Table(box=box.SQUARE, border_style="dim")
        for title, rule in zip(header, rules + [""] * len(header), strict=False):
            side: Literal["left", "right"] = "right" if rule.endswith(":") else "left"
            table.add_column(
                _inline(title), justify="center" if rule[:1] == rule[-1:] == ":" else side, overflow="fold"
            )
        for row in rows:
            table.add_row(*map(_inline, row))
        return self._formatter.block(table)
