"""Reads the list of MCP servers."""

import json
import re
import tomllib
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, field_validator, model_validator

from agent_ls.settings.mcp_spellings import as_listed_in, as_our_entry, list_in, with_our_keys
from agent_ls.settings.values import absolute, checked_url, read_user_text

_COMMENT = r"//[^\n]*+|/\*(?>.*?\*/)"
_STRING_OR_BEYOND_JSON = re.compile(rf'("(?:\\.|[^"\\])*")|{_COMMENT}|,(?=(?:\s|{_COMMENT})*+[]}}])', re.DOTALL)

Names = Annotated[
    list[str], BeforeValidator(lambda given: given.replace(",", " ").split() if isinstance(given, str) else given)
]


class McpOAuth(BaseModel):
    """Most servers need none of this, because they register a client when asked."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    enabled: bool = True
    client_id: str | None = None
    client_secret: str | None = None
    issuer: str | None = None
    scopes: Names | None = None
    callback_port: int = Field(0, ge=0, le=65535)

    @model_validator(mode="before")
    @classmethod
    def _in_our_spelling(cls, given: object) -> object:
        return with_our_keys(given) if isinstance(given, dict) else given


class McpServer(BaseModel):
    """Its texts may hold variables, which `mcp_variables.py` fills in. Keys that it does not know are ignored."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    command: str | None = None
    args: list[str] = []
    env: dict[str, str] = {}
    env_file: str | None = None
    cwd: str | None = None
    url: str | None = None
    type: Literal["http", "sse"] | None = None
    """Without it, a `url` is tried in both ways."""
    headers: dict[str, str] = {}
    oauth: McpOAuth = McpOAuth()
    allow: Names = []
    """These tools never ask."""
    enabled_tools: Names | None = None
    disabled_tools: Names = []
    timeout: float = Field(300, gt=0)
    """One call may take this many seconds."""
    start_timeout: float = Field(20, gt=0)
    disabled: bool = False

    @model_validator(mode="before")
    @classmethod
    def _in_our_spelling(cls, given: object) -> object:
        return as_our_entry(given) if isinstance(given, dict) else given

    @field_validator("url")
    @classmethod
    def _is_an_address(cls, url: str | None) -> str | None:
        if url and "{" not in url:  # One with a variable is checked when that has been filled in.
            checked_url(url)
        return url and url.strip()

    @field_validator("headers")
    @classmethod
    def _can_be_sent(cls, headers: dict[str, str]) -> dict[str, str]:
        headers = {name.strip(): value.strip() for name, value in headers.items()}
        for name, value in headers.items():
            if not ((name + value).isascii() and (name + value).isprintable()):
                raise ValueError(f"the header {name} may hold only printable ASCII characters")
        return headers

    @model_validator(mode="after")
    def _has_one_transport(self) -> Self:
        if bool(self.command) == bool(self.url):
            raise ValueError("a server needs either a command or a url")
        return self

    def offers(self, tool: str) -> bool:
        return tool not in self.disabled_tools and (self.enabled_tools is None or tool in self.enabled_tools)


def as_mcp_servers(value: object) -> object:
    """Accepts a table, JSON text, or the path of a JSON or TOML file."""
    file = None
    if isinstance(value, str) and value.lstrip().startswith("{"):
        value = _parsed(value, "it")
    elif isinstance(value, str):
        file = absolute(Path(value))
        text = read_user_text(file, "the list of MCP servers")
        value = _parsed(text, f"the file {value}", is_toml=file.suffix.lower() == ".toml")
    if not isinstance(value, dict):
        return value
    return {name: as_listed_in(file, entry) if file else entry for name, entry in list_in(value).items()}


def is_a_relative_path(value: object) -> bool:
    return isinstance(value, str) and not value.lstrip().startswith(("{", "/", "~"))


def _parsed(text: str, source: str, *, is_toml: bool = False) -> object:
    try:
        if is_toml:
            return tomllib.loads(text)
        # Editors allow comments and trailing commas. Blanking them keeps the line numbers.
        return json.loads(_STRING_OR_BEYOND_JSON.sub(lambda found: found[1] or re.sub(".", " ", found[0]), text))
    except ValueError as error:
        raise ValueError(f"{source} is not valid {'TOML' if is_toml else 'JSON'} ({error})") from error
