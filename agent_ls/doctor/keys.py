"""Checks which keys are in the environment."""

import os

from agent_ls.doctor.report import Findings, fine, warning
from agent_ls.providers import KEY_VARIABLES
from agent_ls.settings import Settings

_SHORTEST_SECRET = 8
"""Local servers are given placeholders such as `x`, and hiding those would garble the report."""


def check_keys(settings: Settings | None) -> Findings:
    keys = _keys(settings)
    yield fine(f"Set: {', '.join(keys)}." if keys else "None is set. Only a hosted model needs one.")
    if _named_variable(settings) not in ("", *keys):
        yield warning("The variable that --api-key-env names is not set.", "Give a variable's name, and export it.")


def key_values(settings: Settings | None) -> list[str]:
    values = list(_keys(settings).values())
    name = _named_variable(settings)
    if name not in os.environ and not name.isupper():  # Likely a key, given in place of its variable's name.
        values.append(name)
    return sorted((value for value in values if len(value) >= _SHORTEST_SECRET), key=len, reverse=True)


def _keys(settings: Settings | None) -> dict[str, str]:
    values = {name: os.environ.get(name, "").strip() for name in (*KEY_VARIABLES, _named_variable(settings))}
    return {name: value for name, value in values.items() if value}


def _named_variable(settings: Settings | None) -> str:
    return settings.api_key_env if settings and settings.api_key_env else ""
