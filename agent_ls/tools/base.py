"""What a tool is. Its fields are its arguments, and its docstring is what the model is told."""

import inspect
import json
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, ClassVar, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from agent_ls.code.code import Code
from agent_ls.errors import ToolError, validation_problems
from agent_ls.permissions.needs import Category, Need, path_needs
from agent_ls.ports import ToolSpec
from agent_ls.protocol.base import ToolKind
from agent_ls.protocol.events import FileDiff, FileRecord, ShownLines
from agent_ls.protocol.parts import ImagePart
from agent_ls.store.scratch import Scratch
from agent_ls.tools.background import BackgroundJobs
from agent_ls.tools.seen import Seen
from agent_ls.tools.shell import Shell
from agent_ls.workspace.change import Change
from agent_ls.workspace.workspace import Workspace


@dataclass
class ToolContext:
    workspace: Workspace
    seen: Seen
    shell: Shell
    output_limit: int
    """A result may have this many characters at most."""
    show_output: Callable[[str], None]
    require: Callable[[str, list[Need]], Awaitable[object]]
    """This takes something further through the gate, with these words for it. A denial ends the call."""
    partial_output: str = ""
    """A tool that is interrupted leaves here what it had so far."""
    code: Callable[[], Code] = field(kw_only=True)
    """This gives the code as it stands now, for questions about symbols and problems."""
    scratch: Scratch = field(kw_only=True)
    jobs: BackgroundJobs = field(kw_only=True)
    delegate: Callable[[str], Awaitable["Outcome"]] = field(kw_only=True)
    why_blind: str | None = field(kw_only=True)
    """This sentence says that the model cannot see images, if it cannot."""


@dataclass(frozen=True)
class Outcome:
    content: str
    is_error: bool = False
    headline: str | None = None
    """A screen shows this line, or without it the first line of the content."""
    shown: dict[Path, str] = field(default_factory=dict)
    """The model now knows these texts of files."""
    changes: list[FileDiff] | None = None
    records: list[FileRecord] | None = None
    new_errors: list[str] | None = None
    shown_lines: dict[str, ShownLines] | None = None
    """It says, by path, which lines of the `shown` texts the model was given."""
    images: list[ImagePart] | None = None

    def followed_by(self, text: str) -> "Outcome":
        return replace(self, content=self.content + text)


class Tool(BaseModel, ABC):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)

    name: ClassVar[str]
    category: ClassVar[str] = "other"
    """A category that the gate does not know always asks."""
    # These names start with `call_`, so that a tool can still have arguments such as `kind` and `label`.
    call_kind: ClassVar[ToolKind] = "other"
    """Screens choose an icon by it, and the loop tells from it whether a turn has done more than look."""
    call_label: ClassVar[str | None] = None
    """These words go before the subject while a plan runs, as in "Reading app.py"."""
    call_verb: ClassVar[str | None] = None
    """This word goes before a path when the model asks ahead, as in "permission to edit app.py"."""
    hook_name: ClassVar[str | None] = None
    """Hooks that were written for other agents know such a tool by this name."""
    removes_files: ClassVar[bool] = False
    """This is set if every call deletes or moves a file."""
    is_extra: ClassVar[bool] = False
    """A model in-process is told of such a tool only on request, because it pays for each token."""

    @classmethod
    def spec(cls) -> ToolSpec:
        schema = cls.model_json_schema()
        parameters = _compact(schema, schema.get("$defs", {}))
        return ToolSpec(cls.name, " ".join(inspect.cleandoc(cls.__doc__ or "").split()), parameters)

    @classmethod
    def short_form(cls) -> type["Tool"]:
        """A model in-process is told of this one."""
        return cls

    @classmethod
    def parse(cls, arguments: dict[str, Any]) -> Self:
        try:
            return cls.model_validate({key: value for key, value in arguments.items() if value is not None})
        except ValidationError as error:
            raise ToolError(
                f"Wrong arguments for {cls.name} ({validation_problems(error)}).",
                f"It takes: {', '.join(cls.model_fields)}.",
            ) from error

    @classmethod
    def needs_for(cls, target: str, workspace: Workspace) -> list[Need]:
        """Says what a call on this target would need, so that the model can ask ahead."""
        if not cls.category.startswith("filesystem_"):
            return [Need(cls.name, cls.category, cls.name)]
        path = workspace.roots.resolve(target)
        if target.endswith("/") or path.is_dir():
            raise ToolError("A folder cannot be granted ahead.", "Name one file, or make the call itself.")
        return path_needs(cls.name, cls.category, path, workspace.roots)

    @classmethod
    def may_change_files(cls) -> bool:
        """Nobody knows what a tool from outside does, so it is taken to."""
        return cls.category not in (Category.FILESYSTEM_READ, Category.HTTP_FETCH)

    @classmethod
    def only_reads(cls) -> bool:
        """Such calls may run side by side."""
        return issubclass(cls, DirectTool) and cls.category == Category.FILESYSTEM_READ

    @property
    def subject(self) -> str:
        """Says what the call is about. The user approves by it, so it leaves out nothing that matters."""
        return json.dumps(self.model_dump(), ensure_ascii=False, default=str)

    @property
    def main_file(self) -> str | None:
        """Names the one file that the call is about. The gate judges it, and an editor may open it."""
        return None

    @property
    def time_limit(self) -> float | None:
        return None


class DirectTool(Tool):
    """A direct tool does its work itself, once the gate has let it through."""

    def check(self, context: ToolContext) -> None:
        """Raises ToolError if the call cannot work, so that the user is not asked in vain."""

    def needs(self, workspace: Workspace) -> list[Need]:
        """Says what the gate must allow. A main file that looks like a secret needs the user's leave."""
        if self.main_file is None:
            return [Need(self.name, self.category, self.name)]
        roots = workspace.roots
        # A link may lead to a secret, or be named like one.
        resolve = roots.resolve if self.may_change_files() else roots.resolve_to_read
        paths = dict.fromkeys([resolve(self.main_file), resolve(self.main_file, follow_link=False)])
        return [need for path in paths for need in path_needs(self.name, self.category, path, roots)]

    @abstractmethod
    async def run(self, context: ToolContext) -> Outcome: ...


class ChangingTool(Tool):
    hook_name = "Edit"

    @abstractmethod
    async def propose(self, context: ToolContext) -> Change: ...


def decode_if_json(value: object) -> object:
    """Some models send a nested argument as a string of JSON."""
    try:
        return json.loads(value) if isinstance(value, str) else value
    except (ValueError, RecursionError):
        return value


def _compact(schema: dict[str, Any], definitions: dict[str, Any]) -> dict[str, Any]:
    """Keeps what a model needs, in the subset that every provider accepts. Each token costs a local model time."""
    if "$ref" in schema:
        return _compact(definitions[schema["$ref"].rpartition("/")[2]], definitions)
    if "anyOf" in schema:
        return _compact(schema["anyOf"][0], definitions)
    compact: dict[str, Any] = {key: schema[key] for key in ("type", "enum") if key in schema}
    if "items" in schema:
        compact["items"] = _compact(schema["items"], definitions)
    if "properties" in schema:
        # A small model fills in whatever comes before an argument that it must give.
        names = sorted(schema["properties"], key=lambda name: name not in schema.get("required", ()))
        compact["properties"] = {name: _compact(schema["properties"][name], definitions) for name in names}
    return compact | ({"required": schema["required"]} if "required" in schema else {})
