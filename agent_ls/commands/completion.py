"""Completes a draft: commands, their arguments, `@paths`, and the prompts and resources of MCP servers."""

import asyncio
import heapq
import re
import threading
from collections.abc import Iterable
from itertools import islice, takewhile

from agent_ls.commands.known import all_commands
from agent_ls.commands.mcp_prompts import prefixes
from agent_ls.commands.registry import Command, Commands
from agent_ls.errors import AgentError
from agent_ls.protocol.methods import CompleteResult, Completion
from agent_ls.sessions.mcp_servers import McpServers
from agent_ls.sessions.session import Session
from agent_ls.wording import one_line
from agent_ls.workspace.workspace import Scan

MAX_ITEMS = 50
MAX_SCANNED = 500_000
_COMMAND = re.compile(r"/([\w.:-]*)(?: +(.*))?")
_MENTION = re.compile(r'(?<![\w@])@(?:"([^"\n]*)|([^\s"]*))\Z')


async def complete(session: Session, draft: str) -> CompleteResult:
    if mention := _MENTION.search(draft):
        return CompleteResult(replaces=mention[0], items=await _mentions(session, mention[1] or mention[2] or ""))
    match = _COMMAND.fullmatch(draft)
    if not match:
        return CompleteResult()
    if match[2] is None:
        return CompleteResult(replaces=draft, items=await _commands(session, match[1].lower()))
    command = (await asyncio.to_thread(all_commands, session.runtime)).named(match[1])
    if command and command.complete:
        return await command.complete(session, match[2])
    return CompleteResult(replaces=match[2], items=await _arguments(session, command, match[2].lower()))


async def _commands(session: Session, typed: str) -> list[Completion]:
    runtime = session.runtime
    for word in runtime.mcp.words:
        ours, claude_codes = prefixes(word)
        if typed.startswith(claude_codes):
            typed = ours + typed.removeprefix(claude_codes)
    found = list(_starting_with(await asyncio.to_thread(all_commands, runtime), typed))
    if _means_a_server(runtime.mcp, typed, has_other_matches=bool(found)):
        await runtime.mcp.start()
        found = list(_starting_with(await asyncio.to_thread(all_commands, runtime), typed))
    return found


def _starting_with(known: Commands, start: str) -> Iterable[Completion]:
    for info in known.listing():
        if name := next((name for name in (info.name, *info.aliases) if name.startswith(start)), None):
            yield Completion(text=f"/{name}", description=info.help)


def _means_a_server(servers: McpServers, typed: str, *, has_other_matches: bool) -> bool:
    """Starting the servers takes seconds, which completing anything else must not wait for."""
    word, colon, _ = typed.lower().partition(":")
    if colon:
        return word in servers.words
    return bool(word) and not has_other_matches and any(each.startswith(word) for each in servers.words)


async def _mentions(session: Session, typed: str) -> list[Completion]:
    servers = session.runtime.mcp
    found = dict.fromkeys(await _files(session.runtime.workspace.scan(), typed), "")
    if _means_a_server(servers, typed, has_other_matches=bool(found)):
        await servers.start()
    found |= _resources(servers, typed.lower())
    return [
        Completion(text=f'@"{name}"' if re.search(r"\s", name) else f"@{name}", description=about)
        for name, about in islice(found.items(), MAX_ITEMS)
    ]


def _resources(servers: McpServers, typed: str) -> dict[str, str]:
    start, colon, wanted = typed.partition(":")
    return {
        f"{word}:{uri}": one_line(about, 100)
        for word, server in servers.by_word.items()
        if word == start or (not colon and word.startswith(start))
        for uri, about in server.catalog.addresses.items()
        if wanted in f"{uri} {about}".lower()
    }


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
