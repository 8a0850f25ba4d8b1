"""Checks that stored state can be written and read, and says how large it is. `_kinds` lists the kinds of files."""

import os
import shutil
import tempfile
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from agent_ls.doctor.report import Finding, Findings, fine, problem, warning
from agent_ls.errors import AgentError, StoreError, os_reason
from agent_ls.permissions.ledger import ProjectRules
from agent_ls.store.documents import DocumentFile
from agent_ls.store.home import Home
from agent_ls.store.memory import Memory
from agent_ls.store.sessions import SessionStore
from agent_ls.wording import byte_size, plural
from agent_ls.workflows import briefs
from agent_ls.workflows.learning import PROFILE, Profile

LOW_SPACE_BYTES = 100_000_000
MAX_NAMED_FILES = 10


@dataclass(frozen=True)
class Kind:
    title: str
    folder: Path
    pattern: str
    read: Callable[[Path], object] | None = None
    """It raises AgentError for a file that is damaged or too new."""
    remedy: str = ""
    """A remedy is needed if that error does not say what to do."""


def _kinds(home: Home) -> list[Kind]:
    projects = home.data / "projects"
    return [
        Kind("Conversations", home.sessions, "*.ndjson", _read_conversation, "If an upgrade is no help, move it away."),
        Kind("Copies for undo", home.sessions, "*.files/*"),
        Kind("Standing answers", projects, "*/grants.json", lambda path: DocumentFile(path, ProjectRules).read()),
        Kind("Memory", projects, "*/memory.jsonl", _read_memory, "Mend or delete those lines."),
        Kind("Learned profiles", projects, f"*/{PROFILE}", lambda path: DocumentFile(path, Profile).read()),
        Kind("Briefs", home.briefs, "*.md", briefs.load, "Mend it or delete it."),
        Kind("Models", home.models, "**/*"),
        Kind("What models have read", home.model_states, "**/*"),
        Kind("The log", home.data, f"{home.log_file.name}*"),
    ]


def _read_conversation(path: Path) -> None:
    if skipped := SessionStore(path.parent, Path()).read(path.stem).skipped_lines:
        raise StoreError(f"{path} opens without {plural(skipped, 'line')}, damaged or from a newer agent-ls.")


def _read_memory(path: Path) -> None:
    for trouble in Memory(path).read()[1]:
        raise StoreError(trouble)


def check_state(home: Home) -> Findings:
    kinds = _kinds(home)
    yield from _check_folders([home.config, home.data, home.cache], (kind.folder for kind in kinds))
    for kind in kinds:
        yield from _check_files(kind)


def _check_folders(tops: list[Path], inner: Iterable[Path]) -> Findings:
    tried: dict[Path, Finding | None] = {}
    for folder in dict.fromkeys([*tops, *inner]):
        # Folders are made on first use, so a missing one depends on the nearest that exists.
        nearest = next(each for each in (folder, *folder.parents) if os.path.lexists(each))
        if nearest not in tried:
            tried[nearest] = _try_writing(nearest)
            yield from filter(None, [tried[nearest]])
        if folder in tops and not tried[nearest]:
            free = shutil.disk_usage(nearest).free
            told = f"{folder} is writable, with {byte_size(free)} free."
            yield fine(told) if free >= LOW_SPACE_BYTES else warning(told, "Make room on that disk.")


def _try_writing(folder: Path) -> Finding | None:
    try:
        with tempfile.TemporaryFile(dir=folder, buffering=0) as file:
            file.write(b"\n")
        os.scandir(folder).close()
    except OSError as error:
        return problem(
            f"Cannot store anything in {folder}: {os_reason(error)}.",
            "Make it a folder that you can read and write, or set AGENT_LS_HOME to another.",
        )
    return None


def _check_files(kind: Kind) -> Findings:
    sizes: dict[Path, int] = {}
    with suppress(OSError):  # The folder's own check has said why.
        for path in sorted(kind.folder.glob(kind.pattern)):
            with suppress(OSError):
                if path.is_file():
                    sizes[path] = path.stat().st_size
    if sizes:
        yield fine(f"{kind.title}: {plural(len(sizes), 'file')}, {byte_size(sum(sizes.values()))}, in {kind.folder}.")
    faults = []
    for path in sizes:
        try:
            if kind.read:
                kind.read(path)
        except AgentError as error:
            faults.append(problem(str(error), kind.remedy))
    yield from faults[:MAX_NAMED_FILES]
    if unnamed := len(faults[MAX_NAMED_FILES:]):
        yield problem(f"{kind.title}: {unnamed:,} more cannot be read.", "Deal with those above, and run this again.")
