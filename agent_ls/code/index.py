"""Keeps what the grammars have found in each file, for as long as the file's text stays the same.

Nothing is built ahead. A question first reads the files, and parses only those that hold the name in question.
"""

from dataclasses import dataclass, field
from pathlib import Path

from agent_ls.code.languages import parse
from agent_ls.code.outline import Definition, outline
from agent_ls.code.spellings import Spelling, spellings, words

MAX_PARSED_CHARACTERS = 2_000_000
MAX_MEAN_LINE_LENGTH = 5000
"""A file beyond these limits is generated or minified, as a rule, and would take seconds."""
_NAMES_KEPT = 4


def is_parsed(text: str) -> bool:
    return len(text) <= min(MAX_PARSED_CHARACTERS, MAX_MEAN_LINE_LENGTH * (text.count("\n") + 10))


@dataclass
class _Entry:
    text_hash: int
    definitions: list[Definition]
    spellings: dict[str, list[Spelling]] = field(default_factory=dict)


class Index:
    """Its methods block, and may be called from several threads."""

    def __init__(self) -> None:
        self._entries: dict[Path, _Entry] = {}

    def definitions(self, path: Path, text: str) -> list[Definition]:
        return self._entry(path, text, None).definitions

    def spellings(self, path: Path, text: str, name: str) -> list[Spelling]:
        return self._entry(path, text, name).spellings[name]

    def _entry(self, path: Path, text: str, name: str | None) -> _Entry:
        known = self._entries.get(path)
        if known and known.text_hash != hash(text):
            known = None
        if known and (name is None or name in known.spellings):
            return known
        parsed = parse(path, text) if is_parsed(text) else None
        if known:
            entry = _Entry(known.text_hash, known.definitions, dict(list(known.spellings.items())[1 - _NAMES_KEPT :]))
        else:
            entry = _Entry(hash(text), outline(parsed) if parsed else [])
        if name:
            entry.spellings[name] = spellings(parsed, name) if parsed else words(text, name)
        self._entries[path] = entry
        return entry
