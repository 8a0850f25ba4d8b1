"""Reads the list of MCP servers, as other programs write it."""

import json
import re
from pathlib import Path
from typing import Annotated, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, field_validator, model_validator

from agent_ls.settings.values import absolute, checked_url, read_user_text

_COMMENT = r"//[^\n]*+|/\*(?>.*?\*/)"
_STRING_OR_BEYOND_JSON = re.compile(rf'("(?:\\.|[^"\\])*")|{_COMMENT}|,(?=(?:\s|{_COMMENT})*+[]}}])', re.DOTALL)


class McpServer(BaseModel):
    """The further keys that other programs write, such as `type`, are ignored."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    command: str | None = None
    args: list[str] = []
    env: dict[str, str] = {}
    url: Annotated[str, AfterValidator(lambda url: checked_url(url) and url)] | None = None
    headers: dict[str, str] = {}
    allow: list[str] = []
    """These tools never ask."""
    timeout: float = Field(300, gt=0)
    """One call may take this many seconds."""
    disabled: bool = False

    @model_validator(mode="before")
    @classmethod
    def _without_nulls(cls, given: object) -> object:
        return {key: value for key, value in given.items() if value is not None} if isinstance(given, dict) else given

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


def as_mcp_servers(value: object) -> object:
    """Accepts a table, JSON text, or the path of a JSON file."""
    if isinstance(value, str):
        is_json = value.lstrip().startswith("{")
        text = value if is_json else read_user_text(absolute(Path(value)), "the list of MCP servers")
        try:
            # Editors allow comments and trailing commas. Blanking them keeps the line numbers.
            value = json.loads(_STRING_OR_BEYOND_JSON.sub(lambda found: found[1] or re.sub(".", " ", found[0]), text))
        except ValueError as error:
            source = "it" if is_json else f"the file {value}"
            raise ValueError(f"{source} is not valid JSON ({error})") from error
    return value.get("mcpServers", value.get("servers", value)) if isinstance(value, dict) else value
