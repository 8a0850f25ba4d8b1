"""Commands for longer work. The workflows load on first use."""

from collections.abc import Mapping

from agent_ls.agent.turn import Turn
from agent_ls.commands.registry import command
from agent_ls.protocol.base import StopReason
from agent_ls.sessions.finding import find_conversation
from agent_ls.sessions.session import Session


async def _briefs(session: Session) -> Mapping[str, str]:
    from agent_ls.workflows import briefs

    return dict.fromkeys(briefs.names(session.runtime.home), "")


@command("loop", "[--every 5m] [--max 20] [--check 'cmd'] task", takes_attachments=True)
async def loop(session: Session, turn: Turn, argument: str) -> StopReason:
    """Work on a task step by step, with nobody typing."""
    from agent_ls.workflows.loop_options import LoopOptions
    from agent_ls.workflows.looping import run_loop

    return await run_loop(session, turn, LoopOptions.parse(argument))


@command("plan", "[request]", takes_attachments=True)
async def plan(session: Session, turn: Turn, request: str) -> StopReason:
    """Agree on a plan first, and then run it. Alone, it resumes the planning."""
    from agent_ls.workflows.planning import plan_and_run

    return await plan_and_run(session, turn, request)


@command("replay", "brief", choices=_briefs, takes_attachments=True)
async def replay(session: Session, turn: Turn, argument: str) -> StopReason:
    """Run a brief, given by its name or path."""
    from agent_ls.workflows.execution import replay_brief

    return await replay_brief(session, turn, argument.strip("'\""))


@command("inspect", "[id|last]", immediate=True)
async def inspect(session: Session, turn: Turn, argument: str) -> None:
    """Show the phases, calls, approvals, grants, detectors and timings."""
    from agent_ls.workflows.trace import as_text, trace

    conversation, store = session.conversation, session.runtime.store
    wanted = find_conversation(session.peers, store, argument) if argument else conversation.id
    entries = conversation.entries if wanted == conversation.id else store.read(wanted).entries
    turn.answer(as_text(trace(wanted, entries)))
