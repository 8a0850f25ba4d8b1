"""Lets the jobs in the sandbox work while a checkpoint can see what they do. They are paused at all other times."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from agent_ls.agent.calls.watching import Watch
from agent_ls.agent.run import Run
from agent_ls.cancelling import to_the_end
from agent_ls.errors import StoreError


@asynccontextmanager
async def jobs_at_work(run: Run) -> AsyncIterator[None]:
    is_needed = any(each.job.is_paused for each in run.conversation.jobs.running)
    watch = await _begun(run) if is_needed else None
    if watch is None:
        yield
        return
    try:
        async with run.shell.confined_jobs_running():
            yield
    finally:
        for warning in (await to_the_end(watch.end())).warnings:
            run.turn.warn(f"About the background jobs: {warning}")


async def _begun(run: Run) -> Watch | None:
    watch = Watch(run, call_id=None)
    try:
        await watch.begin()
    except StoreError as error:
        for warning in run.system.not_yet_said([f"{error} Until that works, jobs in the sandbox stay paused."]):
            run.turn.warn(warning)
        return None
    watch.expect_a_confined_command()
    return watch
