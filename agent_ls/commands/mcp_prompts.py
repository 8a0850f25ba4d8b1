"""Makes the prompts of MCP servers into commands, as `/SERVER:PROMPT` or `/mcp__SERVER__PROMPT`."""

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from agent_ls.agent import asking
from agent_ls.agent.turn import Turn
from agent_ls.commands.registry import Command, Commands
from agent_ls.errors import UsageError
from agent_ls.protocol.base import StopReason
from agent_ls.protocol.methods import CommandInfo, CompleteResult, Completion
from agent_ls.sessions.answering import answer
from agent_ls.sessions.mcp_servers import McpServers, as_a_word
from agent_ls.sessions.runs import run_with_all_tools
from agent_ls.sessions.session import Session
from agent_ls.wording import listed, one_line

if TYPE_CHECKING:
    from mcp.types import Prompt

    from agent_ls.tools.mcp.server import Server

_HELP_CHARACTERS = 100


def with_server_prompts(known: Commands, servers: McpServers) -> Commands:
    """A prompt is a command by its server's name alone, because the server may not have started yet."""
    by_name = dict(known.by_name)
    for word, server in servers.by_word.items():
        from agent_ls.tools.mcp.prompts import usage

        for name, prompt in _prompts(server).items():
            command = _command_for(word, name)
            about = prompt.description or prompt.title or f"A prompt of {server.name}."
            details = {"argument": usage(prompt) or None, "help": one_line(about, _HELP_CHARACTERS)}
            by_name.setdefault(command.info.name, replace(command, info=command.info.model_copy(update=details)))
    by_prefix = {prefix: partial(_command_for, word) for word in servers.words for prefix in prefixes(word)}
    return Commands(by_name, by_prefix)


def prefixes(word: str) -> tuple[str, str]:
    return f"{word}:", f"mcp__{word}__"


def _prompts(server: "Server") -> dict[str, "Prompt"]:
    return {as_a_word(prompt.name): prompt for prompt in server.catalog.prompts}


def _command_for(word: str, name: str) -> Command:
    name = as_a_word(name)

    async def handler(session: Session, turn: Turn, argument: str) -> StopReason:
        run = await run_with_all_tools(session, turn)
        from agent_ls.tools.mcp.prompts import message_for

        server = session.runtime.mcp.by_word[word]
        prompts = _prompts(server)
        if name not in prompts:
            others = f"Its prompts are: {listed(prompts, 20)}." if prompts else "It has none."
            unknown = f"The MCP server {server.name} has no such prompt. {others}"
            raise UsageError(server.problem or unknown)
        message = await message_for(server, prompts[name], argument)
        await asking.record_question(run, message.text.strip(), [*turn.attachments, *message.images])
        return await answer(run)

    async def complete(session: Session, typed: str) -> CompleteResult:
        await session.runtime.mcp.start()
        from agent_ls.tools.mcp.prompts import suggestions

        server = session.runtime.mcp.by_word[word]
        prompt = _prompts(server).get(name)
        start, found = await suggestions(server, prompt, typed) if prompt else ("", [])
        return CompleteResult(replaces=start, items=[Completion(text=each) for each in found])

    info = CommandInfo(name=f"{word}:{name}", aliases=[], help="", immediate=False)
    return Command(info, handler, takes_attachments=True, is_a_prompt=True, complete=complete)
