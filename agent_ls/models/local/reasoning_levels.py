"""Finds out, by trying them, which levels of reasoning a chat template passes on to its model."""

from typing import get_args

from agent_ls.models.dialects.jinja_template import JinjaTemplate
from agent_ls.models.dialects.samples import ASKED
from agent_ls.models.loose_json import Json
from agent_ls.models.reasoning import LOCAL_BUDGETS, template_variables
from agent_ls.protocol.base import Reasoning


class ReasoningLevels:
    def __init__(self, template: JinjaTemplate) -> None:
        self._prompts: dict[Reasoning, str] = {
            level: template.try_to_fill([ASKED], **template_variables(level)) for level in get_args(Reasoning)
        }

    def variables(self, level: Reasoning | None) -> Json:
        """A template that refuses a level is told `high`, or else nothing, and the budget does the rest."""
        if level is None:
            return {}
        candidates: tuple[Reasoning, ...] = (level, "high")
        return template_variables(next((each for each in candidates if self._prompts[each]), None))

    def budget(self, level: Reasoning | None) -> int | None:
        """Says after how many tokens agent-ls ends the reasoning, unless the model itself is told how long to take."""
        if level is None:
            return None
        # A model that has levels may have no switch, and then it reasons a little even so.
        prompt = self._prompts["low" if level == "off" else level]
        efforts = [self._prompts["low"], self._prompts["medium"], self._prompts["high"]]
        is_passed_on = prompt != "" and efforts.count(prompt) == 1
        return None if is_passed_on else LOCAL_BUDGETS.get(level)
