"""Finds the files that the user has attached by typing `@path`."""

import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from agent_ls.agent.run import Run
from agent_ls.errors import ToolError
from agent_ls.permissions.needs import Category, Need
from agent_ls.ports import NobodyToAsk
from agent_ls.protocol.methods import FileAttachment
from agent_ls.tools.read_file import ReadFile
from agent_ls.workspace.roots import looks_secret

_MENTION = re.compile(r'(?<![\w@])@(?:"([^"\n]+)"|(\S+))')
_PUNCTUATION = ".,;:!?)'\"`"
_FENCED = re.compile(
    r"""
    ^[ \t>]*+ (?P<fence>`{3,}+(?![^\n]*`) | ~{3,}+) .*? (?:^[ \t>]*+(?P=fence)[`~]*+[ \t\r]*+$ | \Z)
    | (?P<ticks>`{3,}+) .*? (?:(?P=ticks) | \Z)  # In a chat, people also open a fence in the middle of a line.
    """,
    re.MULTILINE | re.DOTALL | re.VERBOSE,
)


async def mentioned_files(run: Run, text: str, pasted: Sequence[str]) -> list[FileAttachment]:
    """`pasted` holds the parts of the text that the user did not type. A secret is attached only with their leave."""
    names_by_file: dict[Path, list[str]] = {}
    for name in _typed_names(text, pasted):
        if existing := _existing(run, name):
            names_by_file.setdefault(run.workspace.roots.resolve(existing), []).append(existing)
    attachments = []
    for path, names in names_by_file.items():
        is_secret = looks_secret(path) or any(map(looks_secret, names))  # A link and its target may each give it away.
        if not is_secret or await _may_attach_secret(run, path):
            attachments.append(FileAttachment(uri=path.as_uri()))
    return attachments


def _names(text: str) -> Iterator[str]:
    return (match[1] or match[2] for match in _MENTION.finditer(text))


def _typed_names(text: str, pasted: Sequence[str]) -> list[str]:
    """Mentions are counted rather than located, because the user may edit around a paste and inside it."""
    if "@" not in text or text in pasted:
        return []
    typed = Counter(name.rstrip(_PUNCTUATION) for name in _names(text))
    typed.subtract(name.rstrip(_PUNCTUATION) for part in pasted for name in _names(part))
    outside_fences = dict.fromkeys(_names(_FENCED.sub(" ", text)))
    return [name for name in outside_fences if typed[name.rstrip(_PUNCTUATION)] > 0]


def _existing(run: Run, name: str) -> str | None:
    """`@name` is ordinary text unless there is such a file: it may be a decorator or a handle."""
    for candidate in (name, name.rstrip(_PUNCTUATION)):
        try:
            path = run.workspace.roots.resolve(candidate)
        except ToolError:
            continue
        if os.path.isfile(path) or run.workspace.buffers.get(path):
            return candidate
    return None


async def _may_attach_secret(run: Run, path: Path) -> bool:
    name = run.workspace.roots.name(path)
    verdict = run.judge([Need(ReadFile.name, Category.SECRET_FILE, name)])
    if rule := verdict.denied_by:
        run.turn.warn(f"Not attached: {name} looks like a secret, and rule {rule.id} forbids it.")
        return False
    if not verdict.to_ask:
        return True
    try:
        answer = await run.turn.ask(f"`{name}` looks like a secret. Send it to the model?", ["yes", "no"])
    except NobodyToAsk:
        run.turn.warn(f"Not attached: {name} looks like a secret. It would take --allow {Category.SECRET_FILE}.")
        return False
    is_allowed = (answer or "").lower() in ("y", "yes")
    if not is_allowed:
        run.turn.warn(f"Not attached: {name}.")
    return is_allowed
