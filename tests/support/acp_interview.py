"""agent-ls with one more command, which asks a question and repeats the answer."""

from agent_ls.cli import main
from agent_ls.commands.registry import command


@command("interview", "[choices]")
async def interview(session, turn, choices):
    """Ask."""
    turn.say(f"Heard {await turn.ask('Which one?', choices.split() or None)}.")


if __name__ == "__main__":
    main()
