"""The tools. A changing tool only proposes: the gate decides, and the workspace applies."""

from collections.abc import Collection, Mapping

from agent_ls.ports import IN_PROCESS, Model
from agent_ls.tools.apply_patch import ApplyPatch
from agent_ls.tools.base import Tool
from agent_ls.tools.command_output import CommandOutput
from agent_ls.tools.diagnostics import Diagnostics
from agent_ls.tools.edit_file import EditFile
from agent_ls.tools.files import Delete, Rename, WriteFile
from agent_ls.tools.http_fetch import HttpFetch
from agent_ls.tools.read_file import ReadFile
from agent_ls.tools.request_permission import RequestPermission
from agent_ls.tools.run_command import RunCommand
from agent_ls.tools.search import Grep, ListFiles
from agent_ls.tools.symbols import FindDefinition, FindReferences, RenameSymbol
from agent_ls.tools.task import Task

_DEFAULT: tuple[type[Tool], ...] = (ReadFile, Grep, ListFiles, EditFile, WriteFile, Rename, Delete)
_CODE: tuple[type[Tool], ...] = (FindDefinition, FindReferences, RenameSymbol, Diagnostics)
_OPTIONAL: tuple[type[Tool], ...] = (RequestPermission, ApplyPatch, HttpFetch)


def toolset(*, changing: bool, shell: bool, fetch: bool = False, extra: Collection[str] = ()) -> dict[str, type[Tool]]:
    """Gives the built-in tools that are switched on, by name. `extra` names optional ones."""
    tools: list[type[Tool]] = [*_DEFAULT, *_CODE, Task]
    if shell:
        tools += [CommandOutput, RunCommand]
    tools += [tool for tool in _OPTIONAL if tool.name in extra or (fetch and tool is HttpFetch)]
    # Where nothing may change, the sandbox holds a command to reading.
    return {tool.name: tool for tool in tools if changing or tool is RunCommand or not tool.may_change_files()}


def offered(
    tools: Mapping[str, type[Tool]], model: Model | None, requested: Collection[str]
) -> Mapping[str, type[Tool]]:
    """Gives the tools that this model is told of."""
    if model is None or model.info.location != IN_PROCESS:
        return tools
    return {name: tool.short_form() for name, tool in tools.items() if not tool.is_extra or name in requested}


def reading_only(tools: Mapping[str, type[Tool]]) -> dict[str, type[Tool]]:
    return {name: tool for name, tool in tools.items() if tool.only_reads()}
