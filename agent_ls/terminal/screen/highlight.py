"""Colours code a line at a time."""

from pygments.lexer import Lexer
from pygments.lexers import get_lexer_by_name
from pygments.util import ClassNotFound
from rich.syntax import Syntax
from rich.text import Text

_USUAL_CONTEXT = 20
_MOST_CONTEXT = 80
_LONGEST_LINE = 500


class Highlighter:
    """Earlier lines are lexed again with each new one, which may lie inside a string or a comment."""

    def __init__(self, language: str) -> None:
        self._theme = Syntax.get_theme("ansi_dark")
        self._earlier: list[str] = []
        self._lexer: Lexer | None
        try:
            self._lexer = get_lexer_by_name({"console": "sh"}.get(language, language or "text"), stripnl=False)
        except ClassNotFound:
            self._lexer = None

    def add(self, line: str) -> Text:
        starts_afresh = self._earlier[-1:] == [""] and line[:1].strip() and len(self._earlier) > _USUAL_CONTEXT
        if starts_afresh or len(self._earlier) > _MOST_CONTEXT:
            self._earlier = []
        text = self.preview(line)
        self._earlier.append(line[:_LONGEST_LINE])
        return text

    def preview(self, line: str) -> Text:
        text = Text(line)
        if self._lexer and len(line) <= _LONGEST_LINE:
            before = "".join(f"{each}\n" for each in self._earlier)
            position = -len(before)
            for kind, piece in self._lexer.get_tokens(f"{before}{line}\n"):
                start, position = position, position + len(piece)
                if position > 0 and piece.strip():
                    text.stylize(self._theme.get_style_for_token(kind), max(start, 0), position)
        return text
