"""What the levels of `--reasoning` come to, for chat templates and for whatever takes a number of tokens."""

from typing import Any

from agent_ls.protocol.base import Reasoning

HOSTED_BUDGETS: dict[Reasoning, int] = {"off": 0, "low": 1024, "medium": 4096, "high": 16384}
LOCAL_BUDGETS: dict[Reasoning | None, int] = {"off": 0, "low": 256, "medium": 1024}
"""Smaller, because a laptop writes about ten tokens a second. At other levels the model takes what it wants."""


def template_variables(reasoning: Reasoning | None) -> dict[str, Any]:
    """Each family has its own name for the switch, and ignores the others."""
    if reasoning is None:
        return {}
    if reasoning == "off":
        return {"enable_thinking": False, "thinking": False, "thinking_budget": 0, "reasoning_effort": "low"}
    return {"enable_thinking": True, "thinking": True, "reasoning_effort": reasoning}
