from pydantic import Field

from agent_ls.permissions.needs import Category
from agent_ls.tools.base import DirectTool, Outcome, ToolContext
from agent_ls.wording import one_line


class Task(DirectTool):
    """Have a subagent search and read, and get only its answer. Use it for a question that takes many files. It sees
    nothing but the prompt, and cannot change or run anything. Several in one reply run at once.
    """

    name = "task"
    hook_name = "Task"
    category = Category.FILESYSTEM_READ
    call_kind = "search"
    call_label = "Looking into"
    is_extra = True

    prompt: str = Field(min_length=1)

    @property
    def subject(self) -> str:
        return one_line(self.prompt, 200)

    async def run(self, context: ToolContext) -> Outcome:
        return await context.delegate(self.prompt)
