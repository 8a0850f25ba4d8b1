"""Remembers what a server has refused, so that later requests do without it and the user is told once."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

from agent_ls.models.loose_json import Json
from agent_ls.models.remote.base import Request
from agent_ls.ports import ToolSpec
from agent_ls.protocol.base import Reasoning
from agent_ls.protocol.events import Notice
from agent_ls.protocol.parts import ImagePart


class Parameters(NamedTuple):
    reasoning: Json
    left_out: Sequence[str]
    """These are names of optional parameters, of which not every request has the same."""


@dataclass
class Concessions:
    takes_images: bool = True
    takes_tools: bool = True
    echoes_reasoning: bool | None = None
    """It stays None until the server has objected."""
    parameters: dict[Reasoning | None, Parameters] = field(default_factory=dict)
    """Each level has its own, because some servers take a temperature only while the model does not reason."""
    _refused_images: list[ImagePart] = field(default_factory=list)
    _stand_ins: dict[str, ToolSpec | None] = field(default_factory=dict)
    _told: set[str] = field(default_factory=set)
    _untold: list[Notice] = field(default_factory=list)

    def made_in(self, request: Request, level: Reasoning | None) -> Request:
        request = replace(request, tools=self.tools_for(request.tools))
        if level in self.parameters:
            reasoning, left_out = self.parameters[level]
            optional = {name: value for name, value in request.optional.items() if name not in left_out}
            request = replace(request, reasoning=reasoning, optional=optional)
        if self.echoes_reasoning is not None:
            request = replace(request, echoes_reasoning=self.echoes_reasoning)
        return request.without(self._refused_images) if self.takes_images else request.without_images()

    def tools_for(self, tools: Sequence[ToolSpec]) -> list[ToolSpec]:
        return list(filter(None, map(self.stand_in_for, tools)))

    def stand_in_for(self, tool: ToolSpec) -> ToolSpec | None:
        if not self.takes_tools:
            return None
        return self._stand_ins.get(repr(tool), tool) if self._stand_ins else tool

    def replace_tool(self, tool: ToolSpec, stand_in: ToolSpec | None) -> None:
        """This holds until the tool changes, as one of an MCP server may."""
        self._stand_ins[repr(tool)] = stand_in

    def leave_out(self, images: Sequence[ImagePart], refusal: Exception) -> None:
        """This is told each time, because pasted images may share a name."""
        self._refused_images += images
        names = ", ".join(image.name for image in images)
        self._untold.append(Notice(level="warning", text=f"The conversation is sent without {names}. {refusal}"))

    def tell(self, what: str, refusal: Exception, level: Literal["info", "warning"] = "warning") -> None:
        if what not in self._told:
            self._told.add(what)
            self._untold.append(Notice(level=level, text=f"{what} {refusal}"))

    def take_notices(self) -> list[Notice]:
        notices, self._untold = self._untold, []
        return notices
