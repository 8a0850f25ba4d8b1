"""Serves the service over the Agent Client Protocol, on standard input and output."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping, Sequence
from functools import wraps
from typing import Any, ParamSpec, TypeVar, cast

from acp import PROTOCOL_VERSION, Agent, RequestError, schema
from acp.connection import StreamDirection, StreamEvent
from acp.core import AgentSideConnection
from pydantic import ValidationError

from agent_ls import __version__
from agent_ls.acp import content
from agent_ls.acp.folders import Folders
from agent_ls.acp.peer import Peer
from agent_ls.acp.prompts import Block
from agent_ls.acp.session import Relay, Session
from agent_ls.acp.transport import Transport
from agent_ls.errors import UsageError, explain, validation_problems
from agent_ls.protocol.base import MODES
from agent_ls.protocol.methods import SessionParams
from agent_ls.service import Service
from agent_ls.settings import McpServer, load_settings

P = ParamSpec("P")
T = TypeVar("T")
OfferedServer = schema.HttpMcpServer | schema.SseMcpServer | schema.AcpMcpServer | schema.McpServerStdio


async def serve(flags: Mapping[str, Any]) -> int:
    transport = Transport()
    server = Server(flags, transport)
    # The SDK answers "method not found" for what an agent leaves out.
    link = AgentSideConnection(cast(Agent, server), transport, listening=False, observers=[server.observe])
    async with link:
        try:
            await link.listen()
        finally:
            await server.close()
    return 0


def _explaining_errors(handler: Callable[P, Awaitable[T]]) -> Callable[P, Awaitable[T]]:
    """Makes a handler explain its errors. The SDK would say only "Internal error", and most editors show no more."""

    @wraps(handler)
    async def answer(*arguments: P.args, **keywords: P.kwargs) -> T:
        try:
            return await handler(*arguments, **keywords)
        except Exception as error:
            kind = RequestError.invalid_params() if isinstance(error, UsageError) else RequestError.internal_error()
            raise RequestError(kind.code, explain(error)) from error

    return answer


class Server:
    _connection: AgentSideConnection

    def __init__(self, flags: Mapping[str, Any], transport: Transport) -> None:
        self._flags, self._transport = flags, transport
        self._initialized: Peer | None = None
        self._services: dict[tuple[Folders, str], Service] = {}
        """Sessions with the same folders and MCP servers share a service, and so its model and its standing answers."""
        self._sessions: dict[str, Session] = {}
        self._undrawn: dict[str, list[str]] = {}
        """The editor has yet to hear the ids of these new sessions. Each comes with its warnings."""

    def on_connect(self, connection: AgentSideConnection) -> None:
        self._connection = connection

    def observe(self, event: StreamEvent) -> None:
        """Draws a new session once its id is sent, because an editor drops updates for an unknown session."""
        result = event.message.get("result") if event.direction == StreamDirection.OUTGOING else None
        if result and (session_id := result.get("sessionId")) in self._undrawn:
            self._sessions[session_id].draw(self._undrawn.pop(session_id))

    async def close(self) -> None:
        await asyncio.gather(*(service.close() for service in self._services.values()))

    @_explaining_errors
    async def initialize(
        self, client_capabilities: schema.ClientCapabilities | None = None, **_: Any
    ) -> schema.InitializeResponse:
        self._initialized = Peer(self._connection, self._transport, client_capabilities or schema.ClientCapabilities())
        return schema.InitializeResponse(
            protocol_version=PROTOCOL_VERSION,
            agent_info=schema.Implementation(name="agent-ls", version=__version__),
            auth_methods=[],
            agent_capabilities=schema.AgentCapabilities(
                load_session=True,
                prompt_capabilities=schema.PromptCapabilities(embedded_context=True, image=True),
                mcp_capabilities=schema.McpCapabilities(http=True, sse=True),
                session_capabilities=schema.SessionCapabilities(
                    list=schema.SessionListCapabilities(),
                    additional_directories=schema.SessionAdditionalDirectoriesCapabilities(),
                ),
            ),
        )

    @_explaining_errors
    async def new_session(
        self, cwd: str, additional_directories: list[str] | None, mcp_servers: list[OfferedServer], **_: Any
    ) -> schema.NewSessionResponse:
        folders = Folders.of([cwd, *(additional_directories or ())])
        servers, warnings = _usable(mcp_servers)
        service = self._service(folders, servers)
        snapshot = service.new_session()
        session = Session(snapshot.session_id, self._peer, service, folders, snapshot)
        self._sessions[session.id], self._undrawn[session.id] = session, warnings
        return schema.NewSessionResponse(session_id=session.id, modes=_modes(session))

    @_explaining_errors
    async def load_session(
        self,
        session_id: str,
        cwd: str,
        additional_directories: list[str] | None,
        mcp_servers: list[OfferedServer],
        **_: Any,
    ) -> schema.LoadSessionResponse:
        servers, warnings = _usable(mcp_servers)
        if session_id not in self._sessions:
            folders = Folders.of([cwd, *(additional_directories or ())])
            service = self._service(folders, servers)
            snapshot = service.load_session(SessionParams(session_id=session_id))
            self._sessions[session_id] = Session(session_id, self._peer, service, folders, snapshot)
        self._sessions[session_id].draw(warnings)
        return schema.LoadSessionResponse(modes=_modes(self._sessions[session_id]))

    @_explaining_errors
    async def list_sessions(self, cwd: str | None, **_: Any) -> schema.ListSessionsResponse:
        """Lists the conversations of the named workspace, or else those of the workspaces in use."""
        found = []
        for folder in Folders.of([cwd]).paths if cwd else {folders.paths[0] for folders, _ in self._services}:
            service = Service(load_settings(self._flags), Relay(), [folder])
            try:
                found += [
                    schema.SessionInfo(
                        session_id=info.session_id,
                        cwd=str(folder),
                        title=content.title(info.title),
                        updated_at=info.updated_at,
                    )
                    for info in service.list_sessions().sessions
                ]
            finally:
                await service.close()
        return schema.ListSessionsResponse(sessions=found)

    @_explaining_errors
    async def set_session_mode(self, session_id: str, mode_id: str, **_: Any) -> None:
        if mode_id not in MODES:
            raise UsageError(f"There is no mode {mode_id!r}. The modes are {', '.join(MODES)}.")
        self._session(session_id).set_mode(mode_id)

    @_explaining_errors
    async def prompt(self, session_id: str, prompt: list[Block], **_: Any) -> schema.PromptResponse:
        return schema.PromptResponse(stop_reason=await self._session(session_id).prompt(prompt))

    async def cancel(self, session_id: str, **_: Any) -> None:
        if session := self._sessions.get(session_id):
            session.cancel()

    @property
    def _peer(self) -> Peer:
        if self._initialized is None:
            raise UsageError("Send initialize first.")
        return self._initialized

    def _session(self, session_id: str) -> Session:
        if session_id not in self._sessions:
            raise UsageError(f"There is no open session {session_id!r}. Call session/new or session/load.")
        return self._sessions[session_id]

    def _service(self, folders: Folders, servers: dict[str, McpServer]) -> Service:
        key = folders, repr(sorted(servers.items()))
        if key not in self._services:
            relay = Relay()
            # Writing to an editor that cannot be read would overwrite unsaved text unseen.
            files = relay if self._peer.can_read else None
            settings = load_settings(self._flags)
            # The user's own entry for a server may switch it off, or say which of its tools never ask.
            changes: dict[str, Any] = {"mcp_servers": servers | settings.mcp_servers}
            if self._services:
                changes["resume"] = None  # It is about the first session only.
            self._services[key] = Service(settings.model_copy(update=changes), relay, folders.paths, files=files)
        return self._services[key]


def _modes(session: Session) -> schema.SessionModeState:
    modes = [
        schema.SessionMode(id=mode, name=mode.capitalize(), description=text.removeprefix("it ").capitalize())
        for mode, text in MODES.items()
    ]
    return schema.SessionModeState(current_mode_id=session.view.mode, available_modes=modes)


def _usable(offered: Sequence[OfferedServer]) -> tuple[dict[str, McpServer], list[str]]:
    """Returns the editor's MCP servers as settings, and a warning for each that cannot be used."""
    servers, warnings = {}, []
    for server in offered:
        try:
            if isinstance(server, schema.McpServerStdio):
                env = {each.name: each.value for each in server.env}
                servers[server.name] = McpServer(command=server.command, args=server.args, env=env)
            elif isinstance(server, schema.HttpMcpServer | schema.SseMcpServer):
                headers = {each.name: each.value for each in server.headers}
                servers[server.name] = McpServer(type=server.type, url=server.url, headers=headers)
            else:
                warnings.append(f"The MCP server {server.name} is not used: only stdio, HTTP and SSE servers are.")
        except ValidationError as error:
            warnings.append(f"The MCP server {server.name} is not used ({validation_problems(error)}).")
    return servers, warnings
