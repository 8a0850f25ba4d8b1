"""Reads a setting's value as people write it."""

import os
import re
from pathlib import Path
from typing import Annotated
from urllib.parse import urlsplit

from pydantic import AfterValidator, TypeAdapter, ValidationError

from agent_ls.errors import UsageError, os_errors_as
from agent_ls.providers import LOCAL, PROVIDERS
from agent_ls.workspace.text import TextFile

CLI_BRIDGE = "cli-bridge"
_SWITCH = TypeAdapter(bool)


def as_word(value: object) -> object:
    return value.strip().lower() if isinstance(value, str) else value


def is_on(value: object) -> bool:
    """Reads a switch that has not been validated yet. A variable gives it as text, such as `1` or `yes`."""
    try:
        return _SWITCH.validate_python(value)
    except ValidationError:
        return False


def as_words(value: object) -> object:
    items = [value] if isinstance(value, str) else value
    if isinstance(items, list) and all(isinstance(item, str) for item in items):
        return [word for item in items for word in item.lower().replace(",", " ").split()]
    return value


def checked_url(value: str) -> str:
    value = value.strip().rstrip("/").removesuffix("/chat/completions")
    parts = urlsplit(value)
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
        raise ValueError("it must look like http://localhost:8080/v1")
    return value


def checked_provider(name: str) -> str:
    name = {"gemini": "google"}.get(name, name)
    if name == CLI_BRIDGE:
        raise ValueError("it cannot plan or chat, only carry out a plan; give it as --exec-adapter")
    if name not in (LOCAL, *PROVIDERS):
        raise ValueError(f"it must be one of {', '.join([LOCAL, *PROVIDERS])}")
    return name


def checked_exec_adapter(name: str) -> str:
    return name if name == CLI_BRIDGE else checked_provider(name)


def absolute(path: Path) -> Path:
    return Path(os.path.abspath(os.path.expanduser(path)))


def as_share(value: object) -> object:
    """`0.7`, `70` and `70%` are the same."""
    try:
        number = float(str(value).strip().removesuffix("%"))
    except ValueError:
        return value
    return number / 100 if number > 1 or "%" in str(value) else number


def database_path(url: str) -> Path:
    return absolute(Path(url.strip().partition(":///")[2]))


def checked_database(url: str) -> str:
    if not re.fullmatch(r"sqlite:///.+", url.strip(), re.IGNORECASE):
        raise ValueError("it must look like sqlite:///FILE")
    if not os.path.isdir(folder := database_path(url).parent):
        raise ValueError(f"there is no folder {folder}; an absolute path makes four slashes")
    return url


def read_user_text(path: Path, what: str) -> str:
    """Reads a text file that the user wrote, however it was saved."""
    with os_errors_as(UsageError, f"Cannot read {what} {path}"):
        file = TextFile.decode(path.read_bytes())
    if file is None:
        raise UsageError(f"Cannot read {what} {path}: it is not a text file.")
    return file.text


def is_local_model(name: object) -> bool:
    return isinstance(name, str) and (name.lower().endswith(".gguf") or os.path.isfile(f"{name}/config.json"))


UserPath = Annotated[Path, AfterValidator(absolute)]
