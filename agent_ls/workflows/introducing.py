"""`/init`: has the model write `AGENTS.md`. It is shown the project's shape, so that a small one can do that too."""

import asyncio
from itertools import islice
from pathlib import Path

from agent_ls.agent.asking import record_question
from agent_ls.agent.prompts import prompt
from agent_ls.agent.turn import Turn
from agent_ls.custom.instruction_files import filled_file
from agent_ls.errors import UsageError
from agent_ls.protocol.base import StopReason
from agent_ls.protocol.parts import AttachmentsPart
from agent_ls.sessions.answering import answer
from agent_ls.sessions.runs import new_run, run_with_all_tools
from agent_ls.sessions.session import Session
from agent_ls.wording import fenced, listed
from agent_ls.workspace.workspace import Scan

_TELLING = "readme contributing makefile justfile pyproject package cargo go pom build cmakelists gemfile tox".split()
_MAX_SCANNED = 5000
_ROOM_IN_PROCESS = 1200
"""Given more, a small model copies the README for minutes."""
_CHARACTERS_FOR_A_NAME = 50


async def write_instructions(session: Session, turn: Turn, wish: str) -> StopReason:
    if session.runtime.settings.no_fs_write:
        raise UsageError("AGENTS.md cannot be written, because agent-ls was started with --no-fs-write.")
    run, folder = new_run(session, turn), turn.workspace.roots.primary
    await run.model()
    request = "Create the file AGENTS.md."
    if existing := filled_file(folder, "AGENTS.md"):
        request = f"Improve the file {existing.name}, and keep what still holds in it."
    elif filled_file(folder, "CLAUDE.md"):  # It is no longer read once there is an AGENTS.md.
        wish += ' Its last line must be "@CLAUDE.md", which imports that file. Repeat nothing from there.'
    room = run.output_limit // 2 if run.models.has_room else _ROOM_IN_PROCESS
    sketch = await asyncio.to_thread(_sketch, turn.workspace.scan(), room)
    parts = [AttachmentsPart(text=sketch), AttachmentsPart(text=f"{prompt('init')} {wish.strip()}".strip())]
    await record_question(run, request, turn.attachments, parts)
    return await answer(await run_with_all_tools(session, turn))


def _sketch(scan: Scan, room: int) -> str:
    """Gives the shallowest files by name, and the start of those that say how the project is built."""
    paths = sorted(islice(scan, _MAX_SCANNED), key=lambda path: len(path.parts))
    telling = [path for path in paths if path.parent in scan.starts and _is_telling(path)]
    texts = {scan.roots.name(path): text for path in telling if (text := scan.text(path))}
    starts = [f"{name}:\n{fenced(text[: room // len(texts)])}" for name, text in texts.items()]
    return "\n\n".join(
        [
            f"The project's files: {listed(map(scan.roots.name, paths), room // _CHARACTERS_FOR_A_NAME) or 'none'}",
            *starts,
        ]
    )


def _is_telling(path: Path) -> bool:
    return path.stem.lower() in _TELLING and path.suffix not in (".lock", ".sum")
