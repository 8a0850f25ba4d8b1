"""Commands about what the agent may do."""

from agent_ls.agent.session import Turn
from agent_ls.commands.registry import command
from agent_ls.errors import UsageError

_MODES = {
    "manual": "it asks before every change and command",
    "auto": "it asks only about secrets, .git, and what reaches beyond the workspace",
}


@command("mode", "[manual|auto]", immediate=True)
async def mode(turn: Turn, argument: str) -> None:
    """Show or set whether work inside the workspace is asked about."""
    session, wanted = turn.session, argument.lower()
    if wanted not in ("", *_MODES):
        raise UsageError(f"There is no mode {argument!r}. Use /mode manual or /mode auto.")
    if wanted:
        session.mode = "auto" if wanted == "auto" else "manual"
    turn.say(f"The mode is {session.mode}: {_MODES[session.mode]}.")
