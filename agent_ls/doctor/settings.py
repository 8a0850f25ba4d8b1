"""Checks that the settings load, and that what they name exists."""

import os
from collections.abc import Mapping
from typing import Any

from agent_ls.doctor.report import Findings, fine, problem, warning
from agent_ls.errors import UsageError
from agent_ls.settings import Settings, load_settings, read_user_text
from agent_ls.store.home import Home

_REMEDY = "Correct that setting, or remove it. agent-ls --help lists them all."


def usable_settings(flags: Mapping[str, Any]) -> Settings | None:
    try:
        return load_settings(flags)
    except Exception:  # `check_settings` reports it.
        return None


def check_settings(flags: Mapping[str, Any], home: Home) -> Findings:
    try:
        settings = load_settings(flags)
    except UsageError as error:
        yield problem(str(error), _REMEDY)
        return
    try:
        load_settings({})
    except UsageError as error:
        yield warning(f"Without these flags, agent-ls would not start: {error}", _REMEDY)
    else:
        path = home.settings_file
        yield fine(f"{path} is valid." if os.path.exists(path) else f"There is no {path}, and none is needed.")
    if settings.root and not os.path.isdir(settings.root):
        yield problem(f"The workspace {settings.root} is not a folder.", _REMEDY)
    if settings.system_file:
        try:
            read_user_text(settings.system_file, "the system prompt")
        except UsageError as error:
            yield problem(str(error), _REMEDY)
