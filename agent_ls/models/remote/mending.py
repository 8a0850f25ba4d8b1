"""Finds out by trying what a server has refused a request for, since no two servers word that alike.

The conversation is tried in its other forms. Parameters and tools are tried with a short message in its place, which
costs little if the server takes it. If the server takes all but the conversation, that may be too long.
"""

import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import aclosing, suppress
from dataclasses import replace

from agent_ls.errors import ContextOverflow, ModelError
from agent_ls.models.loose_json import Json
from agent_ls.models.remote.base import Api, Request
from agent_ls.models.remote.concessions import Concessions, Parameters
from agent_ls.models.remote.failures import BadRequest, NotFound, UnknownModel
from agent_ls.models.remote.overflow import Lengths
from agent_ls.models.remote.plain_schemas import has_alternatives, with_plain_schema
from agent_ls.ports import Message, Part, Parts, ToolSpec
from agent_ls.protocol.base import Reasoning
from agent_ls.protocol.parts import ImagePart

Attempt = Callable[[Request], Parts]

MAX_TRIALS = 40
_QUOTED_CHARACTERS = 1000
_SIMPLEST_TOOL = ToolSpec("note", "Take a note.", {"type": "object", "properties": {"text": {"type": "string"}}})
_TINY_IMAGE = ImagePart(
    name="white.png",
    media_type="image/png",
    data="iVBORw0KGgoAAAANSUhEUgAAACAAAAAgCAIAAAD8GO2jAAAAKElEQVR42u3NQQEAAAQEMPTvfErw2wqs"
    "k9SnqWcCgUAgEAgEAoHgygLH8QM9BsqtpQAAAABJRU5ErkJggg==",
)
"""It has 32 pixels a side, because some models refuse fewer than 28."""


class _OutOfTrials(Exception):
    """What has been found so far is kept, so the next request goes on from there."""


class Mending:
    """A mending serves one request."""

    def __init__(
        self,
        attempt: Attempt,
        api: Api,
        concessions: Concessions,
        lengths: Lengths,
        request: Request,
        level: Reasoning | None,
    ) -> None:
        self._attempt = attempt
        self._concessions = concessions
        self._lengths = lengths
        self._level = level
        self._forms = api.reasoning_forms(level) if level else []
        self._forms_for_off = api.reasoning_forms("off")
        self._wanted = replace(request, reasoning=self._forms[0] if self._forms else {})
        self._reasoning_for_tools: Json = {}
        self._trials_left = MAX_TRIALS

    async def stream(self) -> Parts:
        first, rest = await self._begin()
        async with aclosing(rest):
            for notice in self._concessions.take_notices():
                yield notice
            yield first
            async for part in rest:
                yield part

    async def is_too_long(self) -> bool:
        """Tells whether a failure that came with no reason is one of length. Without a window, that is a guess."""
        request = self._request
        with suppress(ModelError, _OutOfTrials):
            if request.window and self._lengths.may_overflow(request):
                return not await self._refusal_of(request)
        return False

    @property
    def _request(self) -> Request:
        return self._concessions.made_in(self._wanted, self._level)

    async def _begin(self) -> tuple[Part, Parts]:
        """Gives the first part of the reply, which shows that the server has taken the request, and the rest."""
        while True:
            sent = self._request
            try:
                return await self._send_in_any_form(sent)
            except BadRequest as refusal:
                with suppress(_OutOfTrials):
                    if await self._refusal_of(sent):
                        await self._find_faults()
                    elif self._lengths.may_overflow(sent):
                        raise ContextOverflow(str(refusal)) from refusal
                if self._request == sent:
                    raise

    async def _send(self, request: Request) -> tuple[Part, Parts]:
        parts = self._attempt(request)
        first = await anext(parts)
        self._lengths.note_taken(request)
        return first, parts

    async def _send_in_any_form(self, request: Request) -> tuple[Part, Parts]:
        try:
            return await self._send(request)
        except BadRequest as refusal:
            with suppress(_OutOfTrials):
                # This comes first, because a server with one slot takes no trial while it answers.
                is_blind = bool(request.images and await self._refusal_of(request, _TINY_IMAGE))
                for other in _other_forms(request, is_blind=is_blind):
                    with suppress(BadRequest):
                        begun = await self._send(other)
                        self._keep_form(request, other, refusal, is_blind=is_blind)
                        return begun
            raise

    def _keep_form(self, refused: Request, taken: Request, refusal: BadRequest, *, is_blind: bool) -> None:
        concessions = self._concessions
        if taken.echoes_reasoning != refused.echoes_reasoning:
            concessions.echoes_reasoning = taken.echoes_reasoning
            sent = "sent" if taken.echoes_reasoning else "left out"
            concessions.tell(f"The field reasoning_content is {sent} from now on.", refusal, "info")
        if taken.images == refused.images:
            return
        if is_blind:
            concessions.takes_images = False
            concessions.tell(f"{taken.model} gets no images from now on.", refusal)
        else:
            concessions.leave_out(refused.images, refusal)

    async def _refusal_of(self, request: Request, *images: ImagePart) -> BadRequest | None:
        """Tries the request with a short message. That quotes the last one, which a content filter may have refused."""
        if not self._trials_left:
            raise _OutOfTrials
        self._trials_left -= 1
        quoted = request.messages[-1].text[-_QUOTED_CHARACTERS:]
        short = Message("user", f"{quoted}\n\nIgnore the above, and reply only with OK.", images=images)
        try:
            _, rest = await self._send(replace(request, messages=[short]))
        except BadRequest as refusal:
            return refusal
        await rest.aclose()
        return None

    async def _find_faults(self) -> None:
        """Starts from a bare request, and adds what matters most first. So two things that clash cost only one."""
        if refusal := await self._refusal_of_tools([]):
            if isinstance(refusal, NotFound):
                raise UnknownModel(str(refusal)) from refusal
            return
        if refusal := await self._refusal_of_tools(self._request.tools):
            await self._find_faulty_tools(refusal)
            if await self._refusal_of_tools(self._request.tools):
                return
        reasoning = await self._accepted_reasoning()
        self._concessions.parameters[self._level] = Parameters(reasoning, await self._refused_optional(reasoning))

    async def _accepted_reasoning(self) -> Json:
        refusal = None
        for form in self._forms:
            refusal = await self._refusal_of(replace(self._request, reasoning=form, optional={}))
            if not refusal:
                return form
        if refusal:
            self._concessions.tell(f"Reasoning cannot be set to {self._level} for this model.", refusal)
        return self._reasoning_for_tools

    async def _refused_optional(self, reasoning: Json) -> list[str]:
        accepted: Json = {}
        for name, value in self._wanted.optional.items():
            trial = replace(self._request, reasoning=reasoning, optional=accepted | {name: value})
            if refusal := await self._refusal_of(trial):
                self._concessions.tell(f"The parameter {name} is left out from now on.", refusal)
            else:
                accepted[name] = value
        return [name for name in self._wanted.optional if name not in accepted]

    async def _refusal_of_tools(self, tools: Sequence[ToolSpec]) -> BadRequest | None:
        return await self._refusal_of(
            replace(self._wanted, tools=tools, reasoning=self._reasoning_for_tools, optional={})
        )

    async def _takes_any_tool(self) -> bool:
        """Some models take tools only if they are told how much to reason, and mostly that must be not at all."""
        refusal = await self._refusal_of_tools([_SIMPLEST_TOOL])
        if not refusal:
            return True
        for form in self._forms + [each for each in self._forms_for_off if each not in self._forms]:
            if not await self._refusal_of(replace(self._wanted, tools=[_SIMPLEST_TOOL], reasoning=form, optional={})):
                self._reasoning_for_tools = form
                what = f"{self._wanted.model} takes tools only with {json.dumps(form)}, so that is sent from now on."
                self._concessions.tell(what, refusal)
                return True
        return False

    async def _find_faulty_tools(self, refusal: BadRequest) -> None:
        concessions = self._concessions
        if not await self._takes_any_tool():
            concessions.takes_tools = False
            concessions.tell(f"{self._wanted.model} gets no tools from now on.", refusal)
            return
        # One MCP server may have dozens of these, and finding each would take too many trials.
        alike = [
            tool for tool in self._wanted.tools if has_alternatives(tool) and concessions.stand_in_for(tool) is tool
        ]
        if alike and await self._refusal_of_tools(alike[:1]):
            await self._make_plain(alike, refusal)
        await self._find_among([tool for tool in self._wanted.tools if concessions.stand_in_for(tool)])

    async def _find_among(self, tools: Sequence[ToolSpec]) -> None:
        """A tool is blamed only if it is refused alone. When all together are just too many, none is."""
        refusal = await self._refusal_of_tools(self._concessions.tools_for(tools))
        if not refusal:
            return
        if len(tools) > 1:
            middle = len(tools) // 2
            await self._find_among(tools[:middle])
            await self._find_among(tools[middle:])
        elif not await self._make_plain(tools, refusal):
            self._concessions.replace_tool(tools[0], None)
            self._concessions.tell(f"The tool {tools[0].name} is left out from now on.", refusal)

    async def _make_plain(self, tools: Sequence[ToolSpec], refusal: BadRequest) -> bool:
        plain = list(map(with_plain_schema, tools))
        if await self._refusal_of_tools(plain):
            return False
        for tool, stand_in in zip(tools, plain, strict=True):
            self._concessions.replace_tool(tool, stand_in)
        names = ", ".join(tool.name for tool in tools)
        self._concessions.tell(f"A simpler schema is sent for {names} from now on.", refusal, "info")
        return True


def _other_forms(request: Request, *, is_blind: bool) -> Iterator[Request]:
    """Lists the other ways to put the conversation, with those that lose nothing first."""
    forms = [request]
    if request.echoes_reasoning is not None and any(message.role == "assistant" for message in request.messages):
        forms.append(replace(request, echoes_reasoning=not request.echoes_reasoning))
    yield from forms[1:]
    if request.images:
        yield from (form.without_images() if is_blind else form.without(request.images) for form in forms)
