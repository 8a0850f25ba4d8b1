"""Makes the user's skills and command files into commands."""

from collections import Counter

from agent_ls.agent.turn import Turn
from agent_ls.commands.registry import BUILT_IN, Command, Commands
from agent_ls.commands.starting import ask_the_model
from agent_ls.custom.expanding import expanded
from agent_ls.custom.prompt_files import PromptFile, PromptFiles
from agent_ls.errors import UsageError
from agent_ls.protocol.base import StopReason
from agent_ls.protocol.methods import CommandInfo
from agent_ls.sessions.session import Session
from agent_ls.wording import one_line
from agent_ls.workspace.roots import Roots

_HELP_CHARACTERS = 100
_THE_TERMINALS = ("run", "cls", "exit", "quit")


def commands_in(roots: Roots) -> Commands:
    """Gives the built-in commands with the user's own. A file may replace only one that is a prompt itself."""
    by_name, found = dict(BUILT_IN.by_name), PromptFiles.find(roots)
    reserved = {*_THE_TERMINALS, *(name for name, known in by_name.items() if not known.is_replaceable)}
    last_parts = Counter(name.rpartition(":")[2] for name in found.by_name)
    for name, file in found.by_name.items():
        short = name.rpartition(":")[2]
        aliases = [short] if short != name and last_parts[short] == 1 and short not in BUILT_IN.by_name else []
        if name in reserved:
            name = f"{'project' if file.is_the_projects else 'user'}:{name}"
        by_name |= dict.fromkeys([name, *aliases], _command_for(file, name, aliases))
    for name, problem in found.broken.items():
        by_name.setdefault(name, _broken(name, problem))
    return Commands(by_name)


def _command_for(file: PromptFile, name: str, aliases: list[str]) -> Command:
    async def handler(session: Session, turn: Turn, argument: str) -> StopReason:
        return await ask_the_model(session, turn, expanded(file, argument))

    hint = one_line(file.argument_hint, _HELP_CHARACTERS) or None
    help_line = one_line(file.description, _HELP_CHARACTERS)
    info = CommandInfo(name=name, aliases=aliases, argument=hint, help=help_line, immediate=False)
    return Command(info, handler, takes_attachments=True, is_a_prompt=True)


def _broken(name: str, problem: str) -> Command:
    async def handler(session: Session, turn: Turn, argument: str) -> None:
        raise UsageError(problem)

    info = CommandInfo(
        name=name, aliases=[], argument="[…]", help=one_line(problem, 2 * _HELP_CHARACTERS), immediate=True
    )
    return Command(info, handler)
