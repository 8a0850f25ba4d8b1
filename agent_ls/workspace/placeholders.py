"""Finds text that stands in for a file's real text: a model's placeholder, or a mark where we cut something."""

import re
from collections import Counter
from collections.abc import Sequence
from difflib import SequenceMatcher
from pathlib import Path

from agent_ls.workspace.diff import Hunk, find_hunks

_CUT_MARK = re.compile(
    r"\[(?:\d[\d,]* (?:more characters(?=[].…])|(?:characters|bytes) omitted\.)|Lines \d+-\d+ of \d+\. To go on"
    r"|Cut short\. Read the file|Stopped at \d+ \w+; there are more|The capture stopped at \d|Only the first \d.{,12} "
    r"were fetched)"
)
_WORDING = re.compile(
    r"^\W*(?:\.\.\.|…)\W*$|\b(?:rest of|remaining|existing|previous|other)\b.*\b(?:code|file|content|unchanged|"
    r"functions|methods|implementation)\b|\b(?:remains?|stays?) (?:the same|unchanged)\b",
    re.IGNORECASE,
)
_COMMENT_START = re.compile(r"\s*(?:#|//|/\*|--|<!--|\.\.\.|…)")
_ELLIPSIS = re.compile(r"(?:\.\.\.|…|⋯|⋮)(?![A-Za-z_$(\[{])")
_IN_BRACKETS = r"[*_]*[\[(<（【][^\[\]()<>]* [^\[\]()<>]*[\])>）】][*_]*$|[（【].*[）】]$"
_PROSE_REMARK = re.compile(rf"<!--|//|\W*{_ELLIPSIS.pattern}|{_IN_BRACKETS}")
_CODE_REMARK = re.compile(
    r"#+(?![!\[A-Za-z_])|#(?!include|define|if|el|endif|pragma|undef|error|import|region)\w+ [\w ,.]+$"
    r"|//|\{?/\*|\*(?: |/|$)|<!--|--(?:\s|\[\[)|;+ |%+ |\(\* |\{[#-] |(?i:rem) "
    rf"""|\W*{_ELLIPSIS.pattern}|pass\s+#|(\"\"\"|''').*\1$"""
)
_EMPTY_BODY = re.compile(r"(?:: *(?:\.\.\.|…)(?: *#.*)?|\{ *(?:\.\.\.|…|/\*.*\*/) *\}[;,]?)$")
_PROSE_SUFFIXES = (".md", ".markdown", ".mdx", ".rst", ".txt", ".adoc")
_DOCSTRING_QUOTES = ('"""', "'''")
_LEAST_LOST = 2
_MOST_COMPARISONS = 2000


def new_cut_mark(old: str, new: str) -> str | None:
    """Finds a mark such as "[9 more characters]" that only the new text has."""
    added = Counter(_CUT_MARK.findall(new)) - Counter(_CUT_MARK.findall(old))
    return next(iter(added), None)


def placeholder_in(hunks: Sequence[Hunk]) -> str | None:
    """Finds a comment such as "rest of the code" that stands where real lines were, by its English words."""
    shrunk = (line for hunk in hunks if hunk.growth < 0 for line in hunk.lines)
    return next((line.strip() for line in shrunk if _COMMENT_START.match(line) and _WORDING.search(line)), None)


def stand_in_for_code(path: Path, old: str, new: str) -> str | None:
    """Finds a new comment or ellipsis that stands where lines are gone, whatever its language."""
    return _Rewrite(path, old, new).stand_in()


class _Rewrite:
    """Blank lines and indentation are left out of the comparison, because they would match by chance."""

    def __init__(self, path: Path, old: str, new: str) -> None:
        self._remark = _PROSE_REMARK if path.suffix.lower() in _PROSE_SUFFIXES else _CODE_REMARK
        self._old = [line.strip() for line in old.split("\n") if line.strip()]
        self._written = new.split("\n")
        self._numbers = [number for number, line in enumerate(self._written) if line.strip()]
        self._new = [self._written[number].strip() for number in self._numbers]
        self._known = set(self._old)
        # A line that has moved, or is commented out, is not lost.
        self._surviving = {*self._new, *map(_uncommented, self._new)}

    def stand_in(self) -> str | None:
        shift = 0
        for hunk in find_hunks(_joined(self._old), _joined(self._new)):
            added = range(hunk.start + shift, hunk.start + shift + len(hunk.lines))
            if found := self._stand_in_among(added, self._old[hunk.start : hunk.end]):
                return found
            shift += hunk.growth
        return None

    def _stand_in_among(self, added: range, removed: list[str]) -> str | None:
        gone = [line for line in removed if not self._is_remark(line) and line not in self._surviving]
        fresh = [index for index in added if self._new[index] not in self._known]
        remarks = [index for index in fresh if self._is_new_remark(self._new[index])]
        if any(line.startswith(_DOCSTRING_QUOTES) for line in removed):  # Then a new docstring replaces the old one.
            remarks = [index for index in remarks if not self._new[index].startswith(_DOCSTRING_QUOTES)]
        if not (gone and remarks):
            return None
        code = [self._new[index] for index in fresh if not self._is_remark(self._new[index])]
        edited = _count_edited(code, gone)
        lost, shrinkage = len(gone) - edited, len(gone) - len(code)
        is_fresh_start = bool(code) and not edited and self._known.isdisjoint(self._new)
        for index in remarks:
            line = self._new[index]
            is_explicit = bool(_ELLIPSIS.search(line) or _WORDING.search(line))
            if self._describes_no_code(index, added):
                is_header = index == 0 and is_fresh_start
                drops_code = lost > 0 if is_explicit else shrinkage >= _LEAST_LOST and not is_header
            else:
                # Lines that were only touched up cannot be doing the work of the lost ones.
                drops_code = shrinkage > _LEAST_LOST and (is_explicit or edited == len(code))
            if drops_code:
                return line
        return None

    def _describes_no_code(self, index: int, added: range) -> bool:
        """A true comment is directly followed by the new code that it is about."""
        line = self._written[self._numbers[index]]
        while index + 1 in added and self._numbers[index + 1] == self._numbers[index] + 1:
            index += 1
            if not self._is_remark(self._new[index]):
                return _indentation(self._written[self._numbers[index]]) < _indentation(line)
        return True

    def _is_remark(self, line: str) -> bool:
        return bool(self._remark.match(line) or _EMPTY_BODY.search(line))

    def _is_new_remark(self, line: str) -> bool:
        return self._is_remark(line) and _uncommented(line) not in self._known


def _count_edited(code: list[str], gone: list[str]) -> int:
    """Counts the new lines that are an old one in another form."""
    if len(code) * len(gone) > _MOST_COMPARISONS:
        return 0
    return sum(any(SequenceMatcher(None, line[:200], old[:200]).ratio() > 0.75 for old in gone) for line in code)


def _uncommented(line: str) -> str:
    return line.lstrip("#/*;%<!-").removesuffix("*/").removesuffix("-->").strip()


def _indentation(line: str) -> int:
    return len(line) - len(line.lstrip())


def _joined(lines: list[str]) -> str:
    return "".join(f"{line}\n" for line in lines)
