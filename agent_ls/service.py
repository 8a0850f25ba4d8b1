"""The `agent/*` methods, with no transport. Every front end is a view of this."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from agent_ls import commands
from agent_ls.agent import asking, drivers, loop
from agent_ls.agent.conversation import Conversation
from agent_ls.agent.mentions import mentioned_files
from agent_ls.agent.runtime import Runtime
from agent_ls.agent.session import Session
from agent_ls.agent.turn import Turn
from agent_ls.errors import AgentError, UsageError
from agent_ls.ports import Client, Editor, EditorFiles, Model
from agent_ls.protocol.base import Mode, StopReason, well_formed
from agent_ls.protocol.events import TurnStarted
from agent_ls.protocol.limits import MAX_PROMPT_LENGTH, PROMPT_TOO_LONG
from agent_ls.protocol.methods import (
    Attachment,
    CancelParams,
    CommandList,
    CompleteParams,
    CompleteResult,
    PromptParams,
    PromptResult,
    SessionList,
    SessionParams,
    Snapshot,
)
from agent_ls.settings import Settings
from agent_ls.store.home import Home
from agent_ls.tools.base import Tool


class Service:
    def __init__(
        self,
        settings: Settings,
        client: Client,
        folders: Sequence[Path] = (),
        editor: Editor | None = None,
        files: EditorFiles | None = None,
    ) -> None:
        self._runtime = Runtime(settings, Home.locate(), folders, editor, files)
        self._client = client
        self._sessions = self._runtime.sessions
        self._to_resume = settings.resume
        self.buffers = self._runtime.workspace.buffers

    def new_session(self) -> Snapshot:
        """Under `--resume`, the first one is that stored conversation."""
        runtime, wanted, self._to_resume = self._runtime, self._to_resume, None
        if wanted:
            return self.load_session(SessionParams(session_id=wanted), fork=runtime.settings.fork)
        return self._attach(runtime.open_conversation())

    def load_session(self, params: SessionParams, *, fork: bool = False) -> Snapshot:
        wanted = self._runtime.find_conversation(params.session_id)
        if not fork and (session := self._runtime.session_holding(wanted)):
            session.id = wanted
            return session.snapshot()
        return self._attach(self._runtime.open_conversation(wanted, fork=fork))

    def list_sessions(self) -> SessionList:
        return SessionList(sessions=self._runtime.store.list())

    def list_commands(self) -> CommandList:
        return CommandList(commands=commands.listing())

    def is_command(self, text: str) -> bool:
        """Such text is never the answer to a question."""
        return commands.find(text) is not None

    async def complete(self, params: CompleteParams) -> CompleteResult:
        return await commands.complete(self._session(params), params.text)

    def prompt(self, params: PromptParams) -> PromptResult:
        if len(params.text) > MAX_PROMPT_LENGTH:
            raise UsageError(PROMPT_TOO_LONG)
        session, text, attachments = self._session(params), well_formed(params.text), params.attachments or []
        labels = list(filter(None, map(asking.label, attachments)))
        if not (text.strip() or labels):
            raise UsageError("The prompt is empty.")
        pasted = [well_formed(part) for part in params.pasted or ()]
        wants_a_plan = self._runtime.settings.plan and text.strip()
        invocation = commands.find(text) or (commands.planned(text) if wants_a_plan else None)
        takes_attachments = invocation is None or invocation.takes_attachments

        async def work(turn: Turn) -> StopReason | None:
            mentioned = await mentioned_files(turn, text, pasted) if takes_attachments else []
            attached: list[Attachment] = [*attachments, *mentioned]
            if invocation:
                return await invocation.run(attached, turn)
            await asking.record_question(turn, text, attached)
            return await loop.answer(turn)

        used = labels if takes_attachments else []
        started = TurnStarted(text=text, command=invocation.name if invocation else None, attachments=used or None)
        turn_id = session.start(started, work, immediate=bool(invocation and invocation.immediate))
        return PromptResult(turn_id=turn_id, attachments_unused=used != labels or None)

    def cancel(self, params: CancelParams) -> None:
        if turn := self._session(params).turn:
            (turn.cancel_call if params.scope == "tool" else turn.cancel)()

    def set_mode(self, params: SessionParams, mode: Mode) -> None:
        """Like `/mode`, for a front end that has a switch for it. It holds from the next call on."""
        session = self._session(params)
        session.mode = mode
        session.emit(session.status())

    def prepare(self, params: SessionParams) -> PromptResult:
        """Chooses, fetches and loads the model now, instead of at the first question. It is a turn with no text."""

        async def work(turn: Turn) -> None:
            await turn.model()
            self.warm_up(params)

        return PromptResult(turn_id=self._session(params).start(TurnStarted(text="", command="model"), work))

    def warm_up(self, params: SessionParams) -> None:
        """The user has begun to type: a local model is loaded, and reads its fixed prompt, in the background."""
        session = self._session(params)

        async def warm_up(model: Model) -> None:
            with suppress(AgentError):  # The turn that needs the model reports it.
                try:
                    await model.prepare(lambda progress: session.report(progress, None))
                finally:
                    session.report(None, None)
                session.emit(session.status())
                await drivers.read_ahead(session, model)

        self._runtime.models.in_background(warm_up)

    def require_model(self, *, for_a_brief: bool = False) -> None:
        """For a front end that does not ask which model to use. A brief needs only whoever carries it out."""
        if for_a_brief and self._runtime.settings.exec_binary:
            return
        models = self._runtime.exec_models if for_a_brief else self._runtime.models
        if models.current is None:
            raise models.none_chosen()

    def stored_id(self, params: SessionParams) -> str | None:
        """What to give `--resume`, if the session's conversation has been saved."""
        conversation = self._session(params).conversation
        return conversation.id if conversation.is_stored else None

    def add_tool(self, tool: type[Tool]) -> None:
        self._runtime.add_tool(tool)

    def set_folders(self, folders: Sequence[Path]) -> None:
        self._runtime.set_folders(folders)

    async def close(self) -> None:
        """Ends every turn, command and model process."""
        await self._runtime.close()

    def _attach(self, conversation: Conversation) -> Snapshot:
        for other in self._sessions:
            if other.id == conversation.id:
                other.id = other.conversation.id
        self._sessions.append(Session(self._runtime, self._client, conversation))
        return self._sessions[-1].snapshot()

    def _session(self, params: SessionParams) -> Session:
        for session in self._sessions:
            if params.session_id in (session.id, session.conversation.id):
                return session
        raise UsageError(
            f"There is no open session {params.session_id!r}. Call agent/session/new or agent/session/load."
        )
