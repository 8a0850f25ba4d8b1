"""Masks secrets in every event. The model's history, the stored log and transcripts are all made from events."""

import os
from contextlib import suppress
from typing import Any, TypeVar

from agent_ls.protocol.base import Wire
from agent_ls.workspace.inventory import secrets_under
from agent_ls.workspace.roots import Roots
from agent_ls.workspace.secrets import Secrets

T = TypeVar("T")

_NOT_TEXT = frozenset(
    {"type", "kind", "topic", "id", "call_id", "seen", "records", "file", "files", "paths", "replay", "uri", "data"}
)
"""These fields only name things, or are signed. A change would break what refers to them."""


def learn_secrets(secrets: Secrets, roots: Roots) -> None:
    """Reads the secrets of the environment and the workspace. It blocks."""
    secrets.learn_environment(os.environ)
    secrets.learn_files(secrets_under(map(str, roots.outermost)))
    for config in (root / ".git/config" for root in roots.folders):
        with suppress(OSError):
            secrets.learn_addresses(config.read_text("latin-1") if config.is_file() else "")


def masked(value: T, secrets: Secrets) -> T:
    """Masks every text in the value. It gives the same object if that holds no secret."""
    result: Any = value
    if isinstance(value, str):
        result = secrets.mask(value)
    elif isinstance(value, list):
        result = [masked(item, secrets) for item in value]
    elif isinstance(value, dict):
        result = {key: masked(item, secrets) for key, item in value.items()}
    elif isinstance(value, Wire):
        fields = {name: item for name, item in vars(value).items() if name not in _NOT_TEXT}
        new_fields = masked(fields, secrets)
        if new_fields is not fields:
            result = value.model_copy(update=new_fields)
    return value if result == value else result
