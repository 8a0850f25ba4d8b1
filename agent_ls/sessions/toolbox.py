"""The tools that the model is offered: the built-in ones, a program's own, and those of the user's MCP servers."""

import re
from collections.abc import Mapping

from agent_ls.errors import UsageError
from agent_ls.ports import Model
from agent_ls.settings import Settings
from agent_ls.tools import offered, toolset
from agent_ls.tools.base import Tool


class Toolbox:
    def __init__(self, settings: Settings) -> None:
        self.tools = toolset(
            changing=not settings.no_fs_write,
            shell=settings.allow_shell,
            fetch=settings.allow_fetch,
            extra=settings.tool,
        )
        self._settings = settings

    @property
    def has_shell(self) -> bool:
        return any(tool.call_kind == "execute" for tool in self.tools.values())

    def offered_to(self, model: Model | None) -> Mapping[str, type[Tool]]:
        return offered(self.tools, model, self._settings.tool)

    def add(self, tool: type[Tool]) -> None:
        name = getattr(tool, "name", "")
        is_taken = name in self.tools and not self.tools[name].is_extra  # A program may have its own `diagnostics`.
        if not re.fullmatch(r"[A-Za-z_][\w-]{0,63}", name, re.ASCII) or is_taken:
            raise UsageError(f"A tool needs a name of its own, of letters, digits, _ and -, unlike {name!r}.")
        self.tools[name] = tool
