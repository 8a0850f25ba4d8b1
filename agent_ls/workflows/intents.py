"""The four calls by which a planning model says what it intends."""

from typing import Annotated

from pydantic import BeforeValidator, Field, StringConstraints

from agent_ls.permissions.needs import Category
from agent_ls.tools.base import Tool, decode_if_json

Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
Texts = Annotated[list[Text], BeforeValidator(decode_if_json)]


class Intent(Tool):
    category = Category.FILESYSTEM_READ
    call_kind = "think"


class AskClarification(Intent):
    """Ask the user one to four questions. If their last answer was an unrelated request, put it in for_later."""

    name = "ask_clarification"

    questions: Texts = Field(min_length=1, max_length=4)
    for_later: str = ""


class ProposePlan(Intent):
    """Show the user a plan. categories is what it needs, such as filesystem_write, filesystem_delete or shell_exec.
    If the user's last answer was an unrelated request, put it in for_later, and not in the plan."""

    name = "propose_plan"

    summary: Text
    steps: Texts = Field(min_length=1)
    categories: Texts
    for_later: str = ""


class StartExecution(Intent):
    """Carry out your latest plan, after the user has said yes to it."""

    name = "start_execution"


class SummarizeResult(Intent):
    """End with a short summary. remember may be one lasting fact about the project, if you have learnt one."""

    name = "summarize_result"

    summary: Text
    remember: str = ""


INTENTS: dict[str, type[Intent]] = {
    each.name: each for each in (AskClarification, ProposePlan, StartExecution, SummarizeResult)
}
