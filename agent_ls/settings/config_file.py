"""Reads and writes the user's `config.toml`."""

import os
import re
import tomllib
import unicodedata
from pathlib import Path
from typing import Any

from agent_ls.errors import UsageError
from agent_ls.settings.fields import flag_name
from agent_ls.settings.values import read_user_text
from agent_ls.store.home import Home
from agent_ls.workspace import disk

SETTINGS_VERSION = 1
_PER_RUN = ("resume", "fork", "root")


def read_config(path: Path) -> dict[str, Any]:
    if not os.path.exists(path):
        return {}
    text = read_user_text(path, "the settings file")
    try:
        config = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise UsageError(f"{path} is not valid TOML: {error}.{_toml_hint(text, str(error))}") from error
    if str(config.pop("version", SETTINGS_VERSION)).strip().removesuffix(".0") != str(SETTINGS_VERSION):
        raise UsageError(f"{path} is for a newer agent-ls: this one reads version {SETTINGS_VERSION}.")
    for key in config.keys() & _PER_RUN:
        raise UsageError(f"{key} in {path} would hold for every project. Give it as {flag_name(key)}.")
    return config


def _toml_hint(text: str, problem: str) -> str:
    """Explains the mistakes that cannot be seen, or that look right."""
    if not (place := re.search(r"line (\d+), column (\d+)", problem)):
        return ""
    line = text.split("\n")[int(place[1]) - 1]
    character = line[int(place[2]) - 1 :][:1]
    if not character.isascii():
        return f" The character there is a {unicodedata.name(character, 'control character').lower()}."
    return " Put text that holds a backslash in single quotes." if "\\" in line else ""


def remember_setting(home: Home, key: str, value: str) -> None:
    """Raises OSError. The file's comments, layout and encoding are kept."""
    import tomlkit

    path = home.settings_file.resolve()
    before = disk.read(path) or disk.Content(f"version = {SETTINGS_VERSION}\n".encode())
    document = tomlkit.parse(before.text or "")
    document[key] = value
    disk.write(path, before.with_text(tomlkit.dumps(document)))
