"""Tells the model about errors that its edit has introduced, as the editor's language servers see them."""

import asyncio
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from agent_ls.protocol.methods import Diagnostic
from agent_ls.wording import one_line
from agent_ls.workspace.change import Change
from agent_ls.workspace.workspace import Workspace

WAIT_SECONDS = 1.5
MAX_REPORTED = 10
_ERROR = 1


@dataclass(frozen=True)
class Baseline:
    """A baseline holds the errors from before a change."""

    workspace: Workspace
    names_by_uri: dict[str, str]
    errors: list[Diagnostic] | None

    @classmethod
    async def take(cls, workspace: Workspace, change: Change) -> "Baseline":
        names = {}
        for file in change.files:
            opened = workspace.buffers.get(file.path)
            if opened and file.kind == "edit":
                names[opened.buffer.uri] = workspace.roots.name(file.path)
        return cls(workspace, names, await _errors(workspace, list(names), 0))

    async def new_errors(self) -> list[str]:
        """An error is old if its message is, because the edit may have moved its line."""
        now = None
        if self.errors is not None:
            with suppress(asyncio.CancelledError):  # The edit has been made, and must be reported all the same.
                now = await _errors(self.workspace, list(self.names_by_uri), WAIT_SECONDS)
        old = Counter((each.uri, each.message) for each in self.errors or ())
        lines = []
        for error in now or ():
            old[error.uri, error.message] -= 1
            if old[error.uri, error.message] < 0:
                name = self.names_by_uri[error.uri]
                lines.append(f"{name}:{error.range.start.line + 1}: {one_line(error.message, 200)}")
        rest = len(lines) - MAX_REPORTED
        return [*lines[:MAX_REPORTED], f"And {rest} more."] if rest > 0 else lines


async def _errors(workspace: Workspace, uris: Sequence[str], wait_seconds: float) -> list[Diagnostic] | None:
    found = await workspace.editor.diagnostics(uris, wait_seconds) if workspace.editor and uris else None
    return None if found is None else [each for each in found if each.severity == _ERROR and each.uri in uris]
