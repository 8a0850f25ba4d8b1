"""Reads the hooks in `config.toml`. They start programs, so no editor, variable or workspace can supply one."""

import re
from typing import Annotated, Literal

from pydantic import BaseModel, BeforeValidator, Field, TypeAdapter, ValidationError

from agent_ls.errors import UsageError, validation_problems
from agent_ls.settings.config_file import read_config
from agent_ls.store.home import Home

HookEvent = Literal["PreToolUse", "PostToolUse", "UserPromptSubmit", "SessionStart", "Stop"]


def _any_name_if_blank(matcher: object) -> object:
    return (matcher.strip().removeprefix("*") or ".*") if isinstance(matcher, str) else matcher


class Hook(BaseModel, defer_build=True):
    type: Literal["command"] = "command"
    command: str = Field(min_length=1)
    timeout: float = Field(60, gt=0, allow_inf_nan=False)


class HookGroup(BaseModel, extra="forbid", defer_build=True):
    matcher: Annotated[re.Pattern[str], BeforeValidator(_any_name_if_blank)] = re.compile(".*")
    hooks: list[Hook]


HookTable = dict[HookEvent, list[HookGroup]]


def load_hooks(home: Home) -> HookTable:
    given = read_config(home.settings_file).get("hooks")
    try:
        return TypeAdapter(HookTable).validate_python(given) if given else {}
    except ValidationError as error:
        raise UsageError(f"The hooks in {home.settings_file} are wrong ({validation_problems(error)}).") from error
