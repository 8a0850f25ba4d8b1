"""Presents the editor at the other end of the connection as the service's `Client` and `Editor`."""

import asyncio
import logging
from collections.abc import Sequence
from pathlib import Path
from typing import TypeVar

from lsprotocol import types
from pygls.exceptions import JsonRpcException

from agent_ls.lsp.messages import MessageView
from agent_ls.lsp.positions import Positions
from agent_ls.lsp.transport import Protocol
from agent_ls.ports import Buffer, NobodyToAsk, Splice
from agent_ls.protocol.base import Wire
from agent_ls.protocol.code import (
    CodeParams,
    CodeResult,
    DiagnosticsParams,
    DiagnosticsResult,
    FileEvent,
    FilesChangedParams,
)
from agent_ls.protocol.events import Status, TurnEnded
from agent_ls.protocol.methods import (
    ApproveParams,
    ApproveResult,
    AskParams,
    AskResult,
    EventParams,
    SaveResult,
    UrisParams,
)

EDIT_SECONDS = 30
SAVE_SECONDS = 10
DIAGNOSTICS_SECONDS = 1
_BLIND_WAIT_MS = 1500
"""A plugin that does not share its servers cannot tell a busy one from one with nothing to say."""
_MAX_DIFF_LINES = 30
Result = TypeVar("Result", bound=Wire)


class LspClient:
    def __init__(self, protocol: Protocol, capabilities: types.ClientCapabilities, encoding: str) -> None:
        self._protocol, self._capabilities, self._encoding = protocol, capabilities, encoding
        experimental = capabilities.experimental
        plugin = experimental.get("agent") if isinstance(experimental, dict) else None
        self.has_plugin = plugin not in (None, False)
        self._shares_its_servers = isinstance(plugin, dict) and bool(plugin.get("code"))
        edits = capabilities.workspace and capabilities.workspace.workspace_edit
        # Operations on files exist only within `documentChanges`, so announcing them announces that too.
        self.checks_versions = self.has_plugin or bool(edits and (edits.document_changes or edits.resource_operations))
        self._activities: dict[str, tuple[str, str]] = {}
        """Each session that shows progress has its token and its title here."""
        self._messages = MessageView(protocol, capabilities)
        self.unwatched_turns: set[str] = set()
        """These turns are running, and no plugin draws them."""

    def event(self, params: EventParams) -> None:
        event, unwatched = params.event, params.turn_id in self.unwatched_turns
        if unwatched:
            self._messages.show(event, params.turn_id)
        else:
            self._protocol.notify("agent/event", params.to_wire())
        if isinstance(event, Status):
            self._show_progress(params, event.activity or ("Working" if unwatched else None), event.progress)
        elif isinstance(event, TurnEnded) and unwatched:
            self.unwatched_turns.discard(params.turn_id or "")
            self._show_progress(params, None, None)

    def close(self) -> None:
        self._messages.close()

    async def approve(self, params: ApproveParams) -> ApproveResult:
        if self.has_plugin:
            return ApproveResult.model_validate(await self._protocol.request("agent/approve", params.to_wire()))
        options = {option.label: option for option in params.options}
        option = options.get(await self._pick(_as_message(params), list(options)) or "")
        return ApproveResult(decision=option.decision, scope=option.scope) if option else ApproveResult(decision="deny")

    async def ask(self, params: AskParams) -> AskResult:
        try:
            if self.has_plugin:
                return AskResult.model_validate(await self._protocol.request("agent/ask", params.to_wire()) or {})
            return AskResult(text=await self._pick(params.markdown, params.choices or []))
        except (JsonRpcException, ValueError) as error:
            raise NobodyToAsk from error

    async def edit(self, buffer: Buffer, splices: Sequence[Splice]) -> bool | None:
        positions = Positions(buffer.text, self._encoding)
        edits = [
            types.TextEdit(types.Range(positions.position(start), positions.position(end)), text)
            for start, end, text in splices
        ]
        if not self.checks_versions:
            return await self._apply_edit(types.WorkspaceEdit(changes={buffer.uri: edits}))
        document = types.OptionalVersionedTextDocumentIdentifier(uri=buffer.uri, version=buffer.version)
        return await self._apply(types.TextDocumentEdit(document, edits))

    async def rename(self, buffer: Buffer, new_path: Path) -> bool | None:
        return self._can("rename") and await self._apply(types.RenameFile(buffer.uri, new_path.as_uri()))

    async def delete(self, buffer: Buffer) -> bool | None:
        return self._can("delete") and await self._apply(types.DeleteFile(buffer.uri))

    async def save(self, buffer: Buffer) -> bool:
        result = await self._ask_plugin("agent/save", UrisParams(uris=[buffer.uri]), SaveResult, SAVE_SECONDS)
        return result is not None and buffer.uri in result.saved

    async def ask_about_code(self, params: CodeParams) -> CodeResult | None:
        if not self._shares_its_servers:
            return None
        return await self._ask_plugin("agent/code", params, CodeResult, None)

    async def diagnostics(self, params: DiagnosticsParams) -> DiagnosticsResult | None:
        if not self._shares_its_servers:  # Such a plugin knows only the files that it has open.
            closed = {document.uri for document in params.documents or ()}
            uris = [uri for uri in params.uris if uri not in closed]
            if not uris:
                return None
            params = DiagnosticsParams(uris=uris, wait_ms=min(params.wait_ms, _BLIND_WAIT_MS))
        seconds = params.wait_ms / 1000 + DIAGNOSTICS_SECONDS
        result = await self._ask_plugin("agent/diagnostics", params, DiagnosticsResult, seconds)
        return DiagnosticsResult(late=params.uris) if self.has_plugin and result is None else result

    def tell_of_changes(self, changes: Sequence[FileEvent]) -> None:
        if self._shares_its_servers and changes:
            self._protocol.notify("agent/filesChanged", FilesChangedParams(changes=list(changes)).to_wire())

    def _can(self, operation: str) -> bool:
        edits = self._capabilities.workspace and self._capabilities.workspace.workspace_edit
        return bool(edits and operation in (edits.resource_operations or ()))

    async def _apply(self, change: types.TextDocumentEdit | types.RenameFile | types.DeleteFile) -> bool | None:
        return await self._apply_edit(types.WorkspaceEdit(document_changes=[change]))

    async def _apply_edit(self, edit: types.WorkspaceEdit) -> bool | None:
        """Gives None if the editor stays silent: it may yet make the change."""
        params = types.ApplyWorkspaceEditParams(edit, label="agent-ls")
        try:
            result = await asyncio.wait_for(self._protocol.request(types.WORKSPACE_APPLY_EDIT, params), EDIT_SECONDS)
        except (JsonRpcException, TimeoutError) as error:
            logging.getLogger(__name__).warning("%s failed: %r", types.WORKSPACE_APPLY_EDIT, error)
            return None if isinstance(error, TimeoutError) else False
        return bool(result and result.applied)

    async def _ask_plugin(self, method: str, params: Wire, kind: type[Result], seconds: float | None) -> Result | None:
        """Returns None if there is no plugin, or if it fails, stays silent or gives a malformed answer."""
        if not self.has_plugin:
            return None
        try:
            answer = await asyncio.wait_for(self._protocol.request(method, params.to_wire()), seconds)
            return kind.model_validate(answer)
        except (JsonRpcException, TimeoutError, ValueError) as error:
            logging.getLogger(__name__).warning("%s failed: %r", method, error)
            return None

    async def _pick(self, question: str, labels: list[str]) -> str | None:
        actions = [types.MessageActionItem(label) for label in labels]
        params = types.ShowMessageRequestParams(types.MessageType.Info, question, actions)
        picked = await self._protocol.request(types.WINDOW_SHOW_MESSAGE_REQUEST, params)
        return picked.title if picked else None

    def _show_progress(self, params: EventParams, activity: str | None, fraction: float | None) -> None:
        if not (self._capabilities.window and self._capabilities.window.work_done_progress):
            return
        token, title = self._activities.pop(params.session_id, ("", None))
        percentage = None if fraction is None else round(100 * fraction)
        if title and title != activity:
            self._protocol.progress.end(token, types.WorkDoneProgressEnd())
        if not activity:
            return
        if title == activity:
            self._protocol.progress.report(token, types.WorkDoneProgressReport(percentage=percentage))
        else:
            token = f"agent-ls/{params.session_id}/{params.seq}"
            self._protocol.send_request(
                types.WINDOW_WORK_DONE_PROGRESS_CREATE, types.WorkDoneProgressCreateParams(token)
            )
            self._protocol.progress.begin(token, types.WorkDoneProgressBegin(title=activity, percentage=percentage))
        self._activities[params.session_id] = token, activity


def _as_message(params: ApproveParams) -> str:
    asked = f"{params.question} {params.summary}" if params.question else f"allow {params.summary}?"
    lines = [f"agent-ls: {asked}"]
    if params.request:
        lines += [f"Reason: {params.request.reason}", f"If denied: {params.request.fallback}"]
    diff = "".join(file.diff for file in params.changes or ()).split("\n")
    lines += [*(params.warnings or ()), *diff[:_MAX_DIFF_LINES]]
    if len(diff) > _MAX_DIFF_LINES:
        lines.append(f"… and {len(diff) - _MAX_DIFF_LINES} more lines")
    return "\n".join(lines).rstrip()
