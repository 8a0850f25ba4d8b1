"""Knows what the editor at the other end can do, and sends everything to it in order."""

import asyncio
import logging
from collections.abc import Sequence

from acp import CLIENT_METHODS, RequestError, schema
from acp.core import AgentSideConnection
from acp.utils import serialize_params

from agent_ls.acp.transport import Transport
from agent_ls.acp.view import Update
from agent_ls.errors import ToolError, Unanswered
from agent_ls.protocol.base import well_formed
from agent_ls.wording import one_line

READ_SECONDS = 10
WRITE_SECONDS = 30
FAILURES = (RequestError, ConnectionError, TimeoutError, ValueError)
"""A request fails with one of these. A malformed answer is a ValueError."""

_log = logging.getLogger(__name__)


class Peer:
    def __init__(
        self, connection: AgentSideConnection, transport: Transport, capabilities: schema.ClientCapabilities
    ) -> None:
        self._connection, self._transport = connection, transport
        self.can_read = bool(capabilities.fs and capabilities.fs.read_text_file)
        self.can_write = bool(capabilities.fs and capabilities.fs.write_text_file)
        self.has_forms = bool(capabilities.elicitation and capabilities.elicitation.form)

    def send(self, session_id: str, update: Update) -> None:
        """Writes the update at once, so that nothing can overtake it. The SDK's own method has to be awaited."""
        params = serialize_params(schema.SessionNotification(session_id=session_id, update=update))
        self._transport.write({"method": CLIENT_METHODS["session_update"], "params": params})

    async def pick(
        self, session_id: str, call: schema.ToolCallUpdate, options: Sequence[tuple[str, schema.PermissionOptionKind]]
    ) -> int | None:
        """Returns the position of the chosen option, or None if the user stopped the turn."""
        ids = [str(position) for position in range(len(options))]
        offered = [
            schema.PermissionOption(option_id=option_id, name=well_formed(name), kind=kind)
            for option_id, (name, kind) in zip(ids, options, strict=True)
        ]
        outcome = (await self._connection.request_permission(session_id, call, offered)).outcome
        return ids.index(outcome.option_id) if isinstance(outcome, schema.AllowedOutcome) else None

    async def fill_in(self, session_id: str, message: str, choices: list[str] | None) -> str | None:
        """Shows a form with one field, and returns the answer, or None if the user dismissed it."""
        answer = schema.ElicitationStringPropertySchema(title="Answer", enum=choices)
        form = schema.ElicitationSchema(properties={"answer": answer}, required=["answer"])
        response = await self._connection.create_elicitation(
            well_formed(message), schema.ElicitationFormSessionMode(session_id=session_id, requested_schema=form)
        )
        values = response.content if isinstance(response, schema.AcceptElicitationResponse) else None
        text = (values or {}).get("answer")
        return text if isinstance(text, str) else None

    async def read(self, session_id: str, path: str) -> str | None:
        try:
            async with asyncio.timeout(READ_SECONDS):
                return (await self._connection.read_text_file(session_id, path)).content
        except FAILURES as error:  # Mostly there is no such file. The disk decides then.
            _log.info("The editor did not read %s: %r", path, error)
            return None

    async def write(self, session_id: str, path: str, text: str) -> None:
        try:
            async with asyncio.timeout(WRITE_SECONDS):
                await self._connection.write_text_file(session_id, path, text)
        except RequestError as error:
            reason = one_line(f"{error} {error.data or ''}", 200).rstrip(".")
            raise ToolError(f"The editor refused to write {path} ({reason}).") from error
        except FAILURES as error:
            raise Unanswered(f"The editor did not say whether it wrote {path}.", "Read the file again.") from error
