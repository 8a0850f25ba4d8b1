"""The command that shows the MCP servers, restarts one, and signs in or out."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from agent_ls.agent.turn import Turn
from agent_ls.commands.registry import command
from agent_ls.errors import UsageError
from agent_ls.ports import Progress
from agent_ls.sessions.mcp_servers import McpServers, as_a_word
from agent_ls.sessions.session import Session
from agent_ls.wording import columns, listed, plural

if TYPE_CHECKING:
    from agent_ls.tools.mcp.server import Server

_ACTIONS = {"login": "sign in", "logout": "sign out", "restart": "start it again"}


async def _actions(session: Session) -> Mapping[str, str]:
    servers = session.runtime.mcp
    return {
        f"{action} {word}": meaning
        for action, meaning in _ACTIONS.items()
        for word, name in servers.words.items()
        if action == "restart" or servers.settings.mcp_servers[name].url
    }


@command("mcp", "[login|logout|restart NAME]", immediate="when bare", choices=_actions)
async def mcp(session: Session, turn: Turn, argument: str) -> None:
    """Show the MCP servers, sign in to one or out of it, or restart it."""
    servers = session.runtime.mcp
    if not argument:
        await servers.start_for(turn)
        turn.answer(await _overview(servers))
        return
    action, _, name = argument.partition(" ")
    action, word = action.lower(), _word_for(servers, name.strip())
    if action not in _ACTIONS:
        raise UsageError("Give it as /mcp, /mcp login NAME, /mcp logout NAME or /mcp restart NAME.")
    was_started = word in servers.by_word
    await servers.start_for(turn)
    server = servers.by_word[word]
    if action == "logout":
        turn.answer(await _sign_out(servers, server))
        return
    if action == "login":
        await servers.sign_in(server, turn)
    elif was_started:
        turn.report(Progress(f"Starting {server.name}"))
        await server.start()
    if server.problem:
        raise UsageError(server.problem)
    turn.answer(f"The MCP server {server.name} is {await _state(server)}.")
    servers.warn_of(server, turn)


def _word_for(servers: McpServers, name: str) -> str:
    words = {name: word for word, name in servers.words.items()}
    word = words.get(name, as_a_word(name))
    if word in servers.words:
        return word
    if not name and len(words) == 1:
        return next(iter(servers.words))
    raise UsageError(f"Name one of the MCP servers: {listed(words)}." if words else "No MCP server is switched on.")


async def _sign_out(servers: McpServers, server: "Server") -> str:
    if server.account is None:
        raise UsageError(server.problem or f"The MCP server {server.name} has no sign-in: it does not use OAuth.")
    if server.is_running and not server.needs_sign_in and not await server.account.is_signed_in():
        return f"You are not signed in to {server.name}."
    were_revoked = await servers.sign_out(server)
    return f"You are signed out of {server.name}." + ("" if were_revoked else " The server has revoked no token.")


async def _overview(servers: McpServers) -> str:
    started = {server.name: server for server in servers.by_word.values()}
    rows = [
        [name, await _state(started[name]) if name in started else "disabled"] for name in servers.settings.mcp_servers
    ]
    problems = [server.sign_in_needed if server.needs_sign_in else server.problem for server in started.values()]
    none = "There is no MCP server. List them in config.toml, or give --mcp-servers FILE."
    return "\n".join([columns(rows) or none, *filter(None, problems)])


async def _state(server: "Server") -> str:
    if server.needs_sign_in:
        return "signed out"
    if server.problem:
        return "not running"
    if not server.is_running:
        return f"stopped ({server.why_it_stopped}), and starts again when it is needed"
    catalog = server.catalog
    tools = [each for each in catalog.tools if server.entry.offers(each.name)]
    counts = {"tool": len(tools), "prompt": len(catalog.prompts), "resource": len(catalog.addresses)}
    what = ", ".join(plural(count, name) for name, count in counts.items() if count) or "nothing to offer"
    is_signed_in = server.account and await server.account.is_signed_in()
    return f"running and signed in, with {what}" if is_signed_in else f"running, with {what}"
