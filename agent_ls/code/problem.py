"""A problem is what a checker objects to in a file."""

from pathlib import Path
from typing import NamedTuple

from agent_ls.wording import one_line
from agent_ls.workspace.roots import Roots

ERROR, WARNING = 1, 2
SYNTAX_CHECK = "the syntax check"
_MAX_MESSAGE_LENGTH = 300


class Problem(NamedTuple):
    path: Path
    lines: range
    """They count from 0."""
    message: str
    severity: int = ERROR
    checker: str = SYNTAX_CHECK

    def describe(self, roots: Roots) -> str:
        label = "" if self.severity == ERROR else "warning: "
        return f"{roots.name(self.path)}:{self.lines.start + 1}: {label}{one_line(self.message, _MAX_MESSAGE_LENGTH)}"
