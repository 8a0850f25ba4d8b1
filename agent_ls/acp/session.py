"""Runs one session of the editor: its prompts, and the questions that its turns put to the user."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from acp import schema

from agent_ls.acp import content
from agent_ls.acp.folders import Folders
from agent_ls.acp.peer import FAILURES, Peer
from agent_ls.acp.prompts import Block, Prompt
from agent_ls.acp.view import View, new_row_id
from agent_ls.errors import AgentError
from agent_ls.ports import NobodyToAsk, is_this_machine, model_and_place
from agent_ls.protocol.base import Mode, well_formed
from agent_ls.protocol.events import ConversationChanged, Notice, TurnEnded, TurnStarted
from agent_ls.protocol.methods import (
    ApprovalOption,
    ApproveParams,
    ApproveResult,
    AskParams,
    AskResult,
    CancelParams,
    CommandInfo,
    EventParams,
    PromptParams,
    SessionParams,
    Snapshot,
)
from agent_ls.service import Service

_OTHER = "Something else"
_current_session: ContextVar["Session"] = ContextVar("current_session")
"""This is the session whose request is being served. A turn's tasks inherit it."""


@dataclass
class _Turn:
    id: str
    is_command: bool = False
    cancelled: bool = False
    pause: asyncio.Future[TurnEnded | None] = field(default_factory=asyncio.Future)
    """This ends the editor's prompt: with the turn's end, or with None when the turn needs the next prompt."""
    next_prompt: asyncio.Future[str] | None = None


class Session:
    def __init__(self, session_id: str, peer: Peer, service: Service, folders: Folders, snapshot: Snapshot) -> None:
        self.id, self.peer, self.folders, self._service = session_id, peer, folders, service
        self._held = SessionParams(session_id=snapshot.session_id)
        """The service's name for the session. It changes with `/reset`, and the editor's cannot."""
        self.view = View(partial(peer.send, self.id), folders, snapshot.status)
        self._turns: dict[str | None, _Turn] = {}
        self._commands: list[CommandInfo] = []
        self._starting_servers: asyncio.Task[None] | None = None

    def draw(self, warnings: Sequence[str]) -> None:
        """Sends the conversation so far, the warnings and the commands."""
        self.view.replay(snapshot := self._service.load_session(self._held))
        if (status := snapshot.status).location and not is_this_machine(status.location):
            self.view.say(content.verbatim(f"The model is {model_and_place(status.model, status.location)}."))
        self._warn(warnings)
        self._commands = []
        self._send_commands()
        self._starting_servers = self._starting_servers or asyncio.create_task(self._start_servers())

    async def prompt(self, blocks: Sequence[Block]) -> schema.StopReason:
        prompt = Prompt.of(blocks, self.folders, sees_buffers=self.peer.can_read)
        self.view.start_message()
        self._warn(prompt.warnings)
        turn = self._resume(prompt) or self._start(prompt)
        try:
            ended = await asyncio.shield(turn.pause)
        except asyncio.CancelledError:  # The editor withdrew the request.
            self.cancel()
            raise
        if turn.cancelled or not ended:
            return "cancelled" if turn.cancelled else "end_turn"
        if ended.stop_reason != "error":
            return ended.stop_reason
        if turn.is_command:  # Its notice has said what was wrong, and an editor would offer to send it again.
            return "end_turn"
        raise AgentError(ended.error)

    def cancel(self) -> None:
        """Stops the running turns. One that waits for the next prompt stays, since the editor thinks it is over."""
        if running := [turn for turn in self._turns.values() if not turn.pause.done()]:
            for turn in running:
                turn.cancelled = True
            self._service.cancel(CancelParams(session_id=self._held.session_id))

    def set_mode(self, mode: Mode) -> None:
        _current_session.set(self)
        self._service.set_mode(self._held, mode)

    def event(self, params: EventParams) -> None:
        event, turn = params.event, self._turns.get(params.turn_id)
        self.view.show(event)
        if isinstance(event, ConversationChanged):
            self._held = SessionParams(session_id=event.conversation_id)
            self._service.load_session(self._held)
        elif turn and isinstance(event, TurnStarted):
            turn.is_command = event.command is not None
        elif turn and isinstance(event, TurnEnded):
            del self._turns[turn.id]
            self._send_commands()
            if not turn.pause.done():
                turn.pause.set_result(event)

    async def approve(self, params: ApproveParams) -> ApproveResult:
        options = [(option.label, _kind(option)) for option in params.options]
        position = await self.peer.pick(self.id, self.view.propose(params), options)
        if position is None:
            return ApproveResult(decision="cancel")
        return ApproveResult(decision=params.options[position].decision, scope=params.options[position].scope)

    async def ask(self, params: AskParams) -> AskResult:
        self.view.say(params.markdown)  # A form's message and a request's title are not drawn as Markdown.
        caption, choices = _caption(params.markdown), params.choices and [*params.choices, _OTHER]
        if self.peer.has_forms:
            with suppress(*FAILURES):
                text = await self.peer.fill_in(self.id, caption, choices)
                return AskResult(text=await self.peer.fill_in(self.id, caption, None) if text == _OTHER else text)
        if choices and (text := await self._choose(caption, choices)) != _OTHER:
            return AskResult(text=text)
        return AskResult(text=await self._wait_for_next_prompt())

    async def _start_servers(self) -> None:
        """An editor completes only the commands that it has been sent, and MCP servers add their prompts."""
        await self._service.start_servers()
        self._send_commands()

    def _send_commands(self) -> None:
        """Sends them if they have changed."""
        before, self._commands = self._commands, self._service.list_commands().commands
        if self._commands != before:
            available = [_available(info) for info in self._commands]
            self.peer.send(self.id, schema.AvailableCommandsUpdate(available_commands=available))

    def _warn(self, warnings: Sequence[str]) -> None:
        for warning in warnings:
            self.view.show(Notice(level="warning", text=warning))

    def _start(self, prompt: Prompt) -> _Turn:
        params = PromptParams(
            session_id=self._held.session_id, text=prompt.text, attachments=prompt.attachments, pasted=prompt.names
        )
        _current_session.set(self)
        turn = _Turn(self._service.prompt(params).turn_id)
        self._turns[turn.id] = turn
        return turn

    def _resume(self, prompt: Prompt) -> _Turn | None:
        """Gives the prompt to the turn that waits for it. A slash command is no answer."""
        for turn in self._turns.values():
            if turn.next_prompt and not turn.next_prompt.done() and not self._service.is_command(prompt.text):
                if prompt.attachments:
                    self._warn(["An answer takes only text, so nothing was attached."])
                turn.next_prompt.set_result(well_formed(prompt.text))
                turn.pause = asyncio.Future()
                return turn
        return None

    async def _wait_for_next_prompt(self) -> str:
        self.view.say("Your next message is the answer.")
        turn = self._turns[self._service.load_session(self._held).running_turn_id]
        turn.next_prompt = asyncio.Future()
        turn.pause.set_result(None)
        return await turn.next_prompt

    async def _choose(self, question: str, choices: list[str]) -> str | None:
        options: list[tuple[str, schema.PermissionOptionKind]] = [
            (choice, "reject_once" if choice == "no" else "allow_once") for choice in choices
        ]
        if "no" not in choices:
            options.append(("Cancel", "reject_once"))
        row_id, title, answer = new_row_id(), content.title(question), None
        self.peer.send(self.id, schema.ToolCallStart(tool_call_id=row_id, title=title, status="pending"))
        try:
            position = await self.peer.pick(self.id, schema.ToolCallUpdate(tool_call_id=row_id, title=title), options)
            answer = None if position is None or position == len(choices) else choices[position]
        except FAILURES as error:
            raise NobodyToAsk from error
        finally:
            status: schema.ToolCallStatus = "completed" if answer else "failed"
            self.peer.send(self.id, schema.ToolCallProgress(tool_call_id=row_id, status=status))
        return answer


def _available(info: CommandInfo) -> schema.AvailableCommand:
    hint = schema.AvailableCommandInput(schema.UnstructuredCommandInput(hint=info.argument)) if info.argument else None
    return schema.AvailableCommand(name=info.name, description=info.help, input=hint)


def _kind(option: ApprovalOption) -> schema.PermissionOptionKind:
    if option.decision == "allow":
        return "allow_once" if option.scope == "call" else "allow_always"
    return "reject_once" if option.scope == "call" else "reject_always"


def _caption(markdown: str) -> str:
    """Returns what to put on a dialog. A longer text, such as a plan, stands in the chat just above it."""
    return "Please answer the message above." if "\n" in markdown.strip() else markdown.strip()


class Relay:
    """This is the `Client` and the `EditorFiles` of every service. It passes each call to the session being served."""

    def event(self, params: EventParams) -> None:
        _current_session.get().event(params)

    async def approve(self, params: ApproveParams) -> ApproveResult:
        return await _current_session.get().approve(params)

    async def ask(self, params: AskParams) -> AskResult:
        return await _current_session.get().ask(params)

    @property
    def can_write(self) -> bool:
        return _current_session.get().peer.can_write

    async def read(self, path: Path) -> str | None:
        session = _current_session.get()
        return await session.peer.read(session.id, session.folders.editor_path(path))

    async def write(self, path: Path, text: str) -> None:
        session = _current_session.get()
        await session.peer.write(session.id, session.folders.editor_path(path), text)
