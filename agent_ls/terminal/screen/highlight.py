"""Colours code a line at a time."""

from pygments.token import Token
from rich.syntax import Syntax
from rich.text import Text

_MOST_CONTEXT = 80
_LONGEST_LINE = 500


class Highlighter:
    """Inside a string of several lines, its earlier lines are lexed again with each new one."""

    def __init__(self, language: str) -> None:
        self._theme = Syntax.get_theme("ansi_dark")
        self._earlier: list[str] = []
        name = {"console": "sh"}.get(language, language or "text")
        self._lexer = Syntax("", name, tab_size=0).lexer

    def add(self, line: str) -> Text:
        text, ends_in_string = self._lexed(line)
        self._earlier = [*self._earlier, line] if ends_in_string and len(self._earlier) < _MOST_CONTEXT else []
        return text

    def preview(self, line: str) -> Text:
        return self._lexed(line)[0]

    def _lexed(self, line: str) -> tuple[Text, bool]:
        text, kind = Text(line), Token.Text
        if self._lexer and len(line) <= _LONGEST_LINE:
            before = "".join(f"{each}\n" for each in self._earlier)
            position = -len(before)
            for kind, piece in self._lexer.get_tokens(f"{before}{line}\n"):
                start, position = position, position + len(piece)
                if position > 0 and piece.strip():
                    text.stylize(self._theme.get_style_for_token(kind), max(start, 0), position)
        return text, str(kind).startswith("Token.Literal.String")
