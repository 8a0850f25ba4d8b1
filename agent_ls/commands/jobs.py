"""The command that shows and stops background jobs."""

import re
from collections.abc import Mapping

from agent_ls.agent.turn import Turn
from agent_ls.commands.registry import command
from agent_ls.errors import UsageError
from agent_ls.sessions.session import Session
from agent_ls.wording import columns, one_line


async def _arguments(session: Session) -> Mapping[str, str]:
    known = session.conversation.jobs
    shown = {str(each.number): one_line(each.command, 60) for each in known.all}
    return shown | {f"stop {each.number}": shown[str(each.number)] for each in known.running}


@command("jobs", "[N|stop N]", immediate=True, choices=_arguments)
async def jobs(session: Session, turn: Turn, argument: str) -> None:
    """List the background jobs, show the latest output of one, or stop it."""
    known = session.conversation.jobs
    if not argument:
        rows = [[str(each.number), one_line(each.command, 60), each.state] for each in known.all]
        turn.answer(columns(rows) or "This conversation has no background job.")
        return
    if not (asked := re.fullmatch(r"(stop\s+)?(\d{1,9})", argument.lower())):
        raise UsageError("Give it as /jobs, /jobs N or /jobs stop N.")
    job = known.get(int(asked[2]))
    if asked[1]:
        await job.stop()
        session.system.news.append(f"(I have stopped job {job.number}.)")
    turn.answer("\n".join(filter(None, ["" if asked[1] else job.latest_output, f"Job {job.number} {job.state}."])))
