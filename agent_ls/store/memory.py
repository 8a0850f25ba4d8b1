"""A project's memory holds one JSON object a line. A line that cannot be read is kept as it is."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Literal

from pydantic import Field, ValidationError

from agent_ls.errors import UsageError, os_reason
from agent_ls.store.documents import Document, locked_for_writing
from agent_ls.store.home import PRIVATE_FILE_MODE
from agent_ls.wording import plural
from agent_ls.workspace import disk

MAX_CHARACTERS = 1000

Kind = Literal["decision", "knowledge", "constraint"]


class Memo(Document):
    id: int
    kind: Kind
    text: str = Field(min_length=1)
    added_on: str | None = None


@dataclass(frozen=True)
class Memory:
    path: Path

    def read(self) -> tuple[list[Memo], list[str]]:
        """Returns the entries, oldest first, and a warning for what had to be left out."""
        try:
            lines = self._lines()
        except OSError as error:
            return [], [f"The project's memory is not used. Cannot read {self.path}: {os_reason(error)}."]
        memos = {number: _parsed(line) for number, line in enumerate(lines, 1) if line.strip()}
        bad = [number for number, memo in memos.items() if memo is None]
        warnings = []
        if bad:
            where = f"{plural(len(bad), 'line')} of {self.path}, from line {bad[0]} on"
            warnings.append(f"Left out of the project's memory: {where}, damaged or from a newer agent-ls.")
        return list(filter(None, memos.values())), warnings

    def add(self, kind: Kind, text: str) -> Memo:
        if len(text) > MAX_CHARACTERS:
            raise UsageError(f"An entry has at most {MAX_CHARACTERS:,} characters. Longer rules belong in AGENTS.md.")
        with self._changing() as lines:
            last = max((memo.id for memo in map(_parsed, lines) if memo), default=0)
            memo = Memo(id=last + 1, kind=kind, text=text, added_on=date.today().isoformat())
            lines.append(memo.model_dump_json(by_alias=True))
        return memo

    def remove(self, unwanted: list[Memo]) -> None:
        with self._changing() as lines:
            lines[:] = [line for line in lines if _parsed(line) not in unwanted]

    def _lines(self) -> list[str]:
        content = disk.read(self.path.resolve()) if self.path.exists() else None
        # The format is UTF-8. A guess at the codec would let damage in one line garble the others.
        text = content.data.decode("utf-8-sig", "surrogateescape") if content else ""
        return text.rstrip("\n").split("\n") if text else []

    @contextmanager
    def _changing(self) -> Iterator[list[str]]:
        with locked_for_writing(self.path):
            lines = self._lines()
            yield lines
            data = "".join(f"{line}\n" for line in lines).encode("utf-8", "surrogateescape")
            disk.write(self.path.resolve(), disk.Content(data, mode=PRIVATE_FILE_MODE))


def _parsed(line: str) -> Memo | None:
    try:
        return Memo.model_validate_json(line.encode("utf-8", "surrogateescape"))
    except ValidationError:
        return None
