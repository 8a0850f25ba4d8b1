"""Completes a draft: commands, their arguments, and `@paths`."""

import asyncio
import heapq
import re
import threading
from collections.abc import Iterable
from itertools import islice, takewhile

from agent_ls.commands.prompt_files import commands_in
from agent_ls.commands.registry import Command, Commands
from agent_ls.errors import AgentError
from agent_ls.protocol.methods import CompleteResult, Completion
from agent_ls.sessions.session import Session
from agent_ls.workspace.workspace import Scan

MAX_ITEMS = 50
MAX_SCANNED = 500_000
_COMMAND = re.compile(r"/([\w.:-]*)(?: +(.*))?")
_MENTION = re.compile(r'(?<![\w@])@(?:"([^"\n]*)|([^\s"]*))\Z')


async def complete(session: Session, draft: str) -> CompleteResult:
    if mention := _MENTION.search(draft):
        names = await _files(session.runtime.workspace.scan(), mention[1] or mention[2] or "")
        items = [Completion(text=f'@"{name}"' if re.search(r"\s", name) else f"@{name}") for name in names]
        return CompleteResult(replaces=mention[0], items=items)
    match = _COMMAND.fullmatch(draft)
    if not match:
        return CompleteResult()
    known = await asyncio.to_thread(commands_in, session.runtime.workspace.roots)
    if match[2] is None:
        return CompleteResult(replaces=draft, items=list(_commands(known, match[1].lower())))
    return CompleteResult(replaces=match[2], items=await _arguments(session, known.named(match[1]), match[2].lower()))


def _commands(known: Commands, start: str) -> Iterable[Completion]:
    for info in known.listing():
        if name := next((name for name in (info.name, *info.aliases) if name.startswith(start)), None):
            yield Completion(text=f"/{name}", description=info.help)


async def _arguments(session: Session, command: Command | None, typed: str) -> list[Completion]:
    try:
        choices = await command.choices(session) if command and command.choices else {}
    except AgentError:
        return []  # The command itself says what is wrong.
    found = [name for name in choices if name.lower().startswith(typed)]
    found = found or [name for name, label in choices.items() if typed in f"{name} {label}".lower()]
    return [Completion(text=name, description=choices[name]) for name in found[:MAX_ITEMS]]


async def _files(scan: Scan, typed: str) -> list[str]:
    """Paths that start with it come first, then file names that do, and then the shallowest."""
    typed = typed.lower().removeprefix("./")

    def rank(name: str) -> tuple[bool, bool, int, str]:
        lower = name.lower()
        return not lower.startswith(typed), not lower.rpartition("/")[2].startswith(typed), name.count("/"), lower

    abandoned = threading.Event()  # Each key asks anew, and the walks must not pile up.
    paths = takewhile(lambda _: not abandoned.is_set(), islice(scan.paths(), MAX_SCANNED))
    names = (name for name in map(scan.roots.name, paths) if typed in name.lower())
    try:
        return await asyncio.to_thread(lambda: heapq.nsmallest(MAX_ITEMS, names, key=rank))
    finally:
        abandoned.set()
