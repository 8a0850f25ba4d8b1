"""Translates the levels of `--reasoning` for chat templates, and for whatever takes a number of tokens."""

from agent_ls.models.loose_json import Json
from agent_ls.protocol.base import Reasoning

HOSTED_BUDGETS: dict[Reasoning, int] = {"off": 0, "low": 1024, "medium": 4096, "high": 16384}
LOCAL_BUDGETS: dict[Reasoning | None, int] = {"off": 0, "low": 256, "medium": 1024}
"""These are smaller, because a laptop writes about ten tokens a second. Other levels set no limit."""


def template_variables(reasoning: Reasoning | None) -> Json:
    """Each family has its own name for the switch, and ignores the others."""
    if reasoning is None:
        return {}
    if reasoning == "off":
        return {"enable_thinking": False, "thinking": False, "thinking_budget": 0, "reasoning_effort": "low"}
    return {"enable_thinking": True, "thinking": True, "reasoning_effort": reasoning}
