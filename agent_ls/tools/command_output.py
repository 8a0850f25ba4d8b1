from agent_ls.permissions.needs import Category
from agent_ls.tools.background import BackgroundJob
from agent_ls.tools.base import Outcome, Tool, ToolContext

WAIT_SECONDS = 10


class CommandOutput(Tool):
    """Get what a background job has printed since you last asked, waiting up to 10 seconds for that. stop ends it."""

    name = "command_output"
    hook_name = "BashOutput"
    category = Category.FILESYSTEM_READ
    call_kind = "read"
    call_label = "Looking at"
    is_extra = True

    id: int
    stop: bool = False

    @property
    def subject(self) -> str:
        return f"job {self.id}" + (", and stop it" if self.stop else "")

    async def run(self, context: ToolContext) -> Outcome:
        job = context.jobs.get(self.id)
        await (job.stop() if self.stop else job.wait_for_news(WAIT_SECONDS))
        return news_of(job, context)


def news_of(job: BackgroundJob, context: ToolContext) -> Outcome:
    output, state = job.take_output(context.output_limit), f"Job {job.number} {job.state}."
    if output:
        context.show_output(f"{output}\n")
    return Outcome(f"{output or '[No new output.]'}\n[{state}]", headline=state)
