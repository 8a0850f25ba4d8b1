"""Fills in the variables in an MCP server's entry, and finds the values there that may be secrets."""

import os
import re
import shlex
import shutil
from collections.abc import Container, Iterator
from dataclasses import dataclass, field
from io import StringIO
from itertools import pairwise
from pathlib import Path
from urllib.parse import parse_qsl

from dotenv.parser import Original, parse_stream
from pydantic import ValidationError

from agent_ls.errors import UsageError, validation_problems
from agent_ls.settings.mcp_servers import McpServer
from agent_ls.settings.values import read_user_text
from agent_ls.wording import listed

_VARIABLE = re.compile(
    r"""
    \$(?P<escaped>\$\{)
    | \$\{input:(?P<input>[^{}]*)\}
    | (?:\$\{(?:env:)? | \{env:) (?P<name>[A-Za-z_]\w*|/) (?::-(?P<default>(?:[^{}]|\{[^{}]*\})*))? \}
    """,
    re.VERBOSE,
)
_BARE_VARIABLE = re.compile(r"\A(\w+ )?\$([A-Z_][A-Z\d_]*)\Z")
"""It counts only as a whole value, or after a word such as Bearer, because a password may hold a `$`."""
_NAMED_ARGUMENT = re.compile(r"-*([\w.-]+)[=:] ?(?:\w+ )?(\S+)")
"""It is like `--token=X`, or like the header `Authorization: Bearer X`."""
_SECRETS_NAME = re.compile(r"(?i)token|secret|pass|key|auth")
_CREDENTIALS = re.compile(r"\w+://[^\s/]+@")


def filled_in(entry: McpServer, workspace: Path) -> McpServer:
    """Raises UsageError, whose message is a clause that says what is missing."""
    variables = _Variables(workspace)
    # Not the workspace, where `python -m` or `npx` would find the project's own code first.
    folder = Path.home() / os.path.expanduser(variables.fill(entry.cwd or ""))
    env = {name: variables.fill_value(value) for name, value in entry.env.items()}
    if entry.env_file:
        file = folder / os.path.expanduser(variables.fill(entry.env_file))
        variables.check()
        env = _assignments(file) | env
    command, *arguments = _words(variables.fill(entry.command or ""), folder)
    values = entry.model_dump() | {
        "command": command,
        "args": [*arguments, *(variables.fill(each, left_to_the_program=env) for each in entry.args)],
        "env": env,
        "cwd": str(folder),
        "url": entry.url and variables.fill(entry.url),
        "headers": {name: variables.fill_value(value) for name, value in entry.headers.items()},
        "oauth": {key: variables.fill(value) if isinstance(value, str) else value for key, value in entry.oauth},
    }
    variables.check()
    try:
        return McpServer.model_validate(values)
    except ValidationError as error:
        raise UsageError(validation_problems(error)) from None


def named_values(entry: McpServer) -> Iterator[tuple[str, str]]:
    """Gives each value with the name that it goes by, from which a secret can be told."""
    yield from entry.env.items()
    for name, value in entry.headers.items():
        yield name, value.rpartition(" ")[2]  # A token may turn up without its "Bearer".
    pairs = parse_qsl((entry.url or "").partition("?")[2])
    for before, argument in pairwise(["", *entry.args]):
        if pair := _NAMED_ARGUMENT.fullmatch(argument):
            pairs.append((pair[1], pair[2]))
        if before.startswith("-") and not argument.startswith("-"):
            pairs.append((before.lstrip("-"), argument))
    # An argument that only looks random is more often an id, which the model needs.
    yield from (pair for pair in pairs if _SECRETS_NAME.search(pair[0]))
    for text in (entry.url or "", *entry.args):
        yield from (("password", found) for found in _CREDENTIALS.findall(text))
    if entry.oauth.client_secret:
        yield "client_secret", entry.oauth.client_secret


@dataclass
class _Variables:
    workspace: Path
    unset: list[str] = field(default_factory=list)

    def fill(self, text: str, left_to_the_program: Container[str] = ()) -> str:
        def value_of(found: re.Match[str]) -> str:
            if found["escaped"]:
                return found["escaped"]
            if found["input"] is not None:
                raise UsageError(f"only VS Code can ask for {found[0]}, so write ${{VARIABLE}} in its place")
            value = self._value(found["name"])
            if not value and found["default"] is not None:
                return self.fill(found["default"])
            if value is None and found["name"] not in left_to_the_program:
                self.unset.append(found["name"])
            return found[0] if value is None else value

        return _VARIABLE.sub(value_of, text)

    def fill_value(self, text: str) -> str:
        return self.fill(_BARE_VARIABLE.sub(r"\1${\2}", text))

    def check(self) -> None:
        if names := list(dict.fromkeys(self.unset)):
            subject = f"variables {listed(names)} are" if names[1:] else f"variable {names[0]} is"
            raise UsageError(f"the {subject} not set")

    def _value(self, name: str) -> str | None:
        of_editors = {
            "workspaceFolder": str(self.workspace),
            "workspaceFolderBasename": self.workspace.name,
            "userHome": str(Path.home()),
            "pathSeparator": os.sep,
            "/": os.sep,
        }
        return of_editors.get(name, os.environ.get(name))


def _words(command: str, folder: Path) -> list[str]:
    """Some lists have a whole command line as the `command`."""
    command = os.path.expanduser(command.strip())
    if shutil.which(command) or os.path.exists(folder / command):
        return [command]
    try:
        return shlex.split(command) or [""]
    except ValueError:
        return [command]


def _assignments(file: Path) -> dict[str, str]:
    try:
        text = read_user_text(file, "its env_file")
    except UsageError as error:
        raise UsageError(str(error).replace("Cannot", "cannot", 1).rstrip(".")) from error
    assignments = list(parse_stream(StringIO(text)))
    for assignment in assignments:
        if assignment.error:  # The line is not quoted, because it may hold a secret.
            raise UsageError(f"line {_first_line(assignment.original)} of {file} is not NAME=value")
    return {each.key: each.value for each in assignments if each.key and each.value is not None}


def _first_line(original: Original) -> int:
    """The parser counts from the blank lines that come before."""
    return original.line + original.string.removesuffix(original.string.lstrip()).count("\n")
