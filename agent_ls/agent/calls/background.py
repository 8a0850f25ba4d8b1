"""Lets background jobs work while a checkpoint can see what they do."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from agent_ls.agent.calls.watching import Watch
from agent_ls.agent.run import Run
from agent_ls.cancelling import to_the_end
from agent_ls.errors import StoreError


@asynccontextmanager
async def jobs_at_work(run: Run) -> AsyncIterator[None]:
    """A confined job is paused at all other times, and stays so if there can be no checkpoint."""
    if not run.conversation.jobs.running:
        yield
        return
    watch = Watch(run, call_id=None)
    try:
        await watch.begin()
    except StoreError as error:
        for warning in run.system.not_yet_said([f"{error} Until that works, jobs in the sandbox stay paused."]):
            run.turn.warn(warning)
    else:
        if run.shell.has_confined_jobs:
            watch.expect_a_confined_command()
        try:
            async with run.shell.confined_jobs_running():
                yield
        finally:
            for warning in (await to_the_end(watch.end())).warnings:
                run.turn.warn(f"About the background jobs: {warning}")
        return
    yield
