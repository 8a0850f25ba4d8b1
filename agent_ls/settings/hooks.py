"""Reads the hooks in `config.toml`. They start programs, so no editor, variable or workspace can supply one."""

import re
from typing import Annotated, Literal, Self, get_args

from pydantic import BaseModel, BeforeValidator, Field, TypeAdapter, ValidationError, model_validator

from agent_ls.errors import UsageError, validation_problems
from agent_ls.settings.config_file import read_config
from agent_ls.store.home import Home

HookEvent = Literal["PreToolUse", "PostToolUse", "UserPromptSubmit", "SessionStart", "Stop"]


def _any_name_if_blank(matcher: object) -> object:
    return (matcher.strip().removeprefix("*") or ".*") if isinstance(matcher, str) else matcher


class Hook(BaseModel, defer_build=True):
    type: str = "command"
    command: str = ""
    timeout: float = Field(60, gt=0, allow_inf_nan=False)

    @model_validator(mode="after")
    def _has_its_command(self) -> Self:
        if self.type == "command" and not self.command:
            raise ValueError("it has no command")
        return self


class HookGroup(BaseModel, extra="forbid", defer_build=True):
    matcher: Annotated[re.Pattern[str], BeforeValidator(_any_name_if_blank)] = re.compile(".*")
    hooks: list[Hook]


HookTable = dict[str, list[HookGroup]]


def load_hooks(home: Home) -> HookTable:
    given = read_config(home.settings_file).get("hooks")
    try:
        return TypeAdapter(HookTable).validate_python(given) if given else {}
    except ValidationError as error:
        raise UsageError(f"The hooks in {home.settings_file} are wrong ({validation_problems(error)}).") from error


def unused_hooks(table: HookTable) -> list[str]:
    """Settings that are copied from another agent may have more than agent-ls knows. That is no reason not to start."""
    events = get_args(HookEvent)
    kinds = {hook.type for groups in table.values() for group in groups for hook in group.hooks} - {"command"}
    return [
        *(f"Your {name} hooks never run. The events are {', '.join(events)}." for name in table if name not in events),
        *(f"Your hooks of the type {kind} never run. Only commands do." for kind in sorted(kinds)),
    ]
