"""The `agent/*` methods, with no transport. Every front end is a view of this."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from agent_ls import commands
from agent_ls.agent import asking
from agent_ls.agent.conversation import Conversation
from agent_ls.agent.turn import new_id
from agent_ls.commands import review
from agent_ls.commands.finding_files import find_files
from agent_ls.commands.registry import Invocation
from agent_ls.commands.starting import start_turn
from agent_ls.errors import AgentError, ConversationInUse, UsageError
from agent_ls.ports import Client, Editor, EditorFiles, Model
from agent_ls.protocol.base import Mode, StopReason, well_formed
from agent_ls.protocol.events import Status, TurnStarted
from agent_ls.protocol.limits import MAX_PROMPT_LENGTH, PROMPT_TOO_LONG
from agent_ls.protocol.methods import (
    CancelParams,
    CommandList,
    CompleteParams,
    CompleteResult,
    FindFilesParams,
    FoundFiles,
    PromptParams,
    PromptResult,
    ReviewParams,
    ReviewResult,
    RewriteParams,
    SessionList,
    SessionParams,
    Snapshot,
    TakeBackParams,
    UseModelParams,
    WarmUpParams,
    Withdrawn,
    WithdrawParams,
)
from agent_ls.sessions import rewriting, styles
from agent_ls.sessions.finding import find_conversation, holder_of
from agent_ls.sessions.prompting import Prompt, put_to_hooks, steer
from agent_ls.sessions.runs import new_run
from agent_ls.sessions.runtime import Runtime
from agent_ls.sessions.session import Session
from agent_ls.sessions.waiting import MAX_WAITING, Waiting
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
        self._sessions: list[Session] = []
        self._to_resume = settings.resume
        self.buffers = self._runtime.workspace.buffers

    def new_session(self) -> Snapshot:
        """Under `--resume`, the first session holds that stored conversation."""
        runtime = self._runtime
        wanted, self._to_resume = self._to_resume, None
        if not wanted:
            return self._attach(runtime.open_conversation())
        try:
            return self.load_session(SessionParams(session_id=wanted), fork=runtime.settings.fork)
        except ConversationInUse as error:
            raise ConversationInUse(f"{error} You can also add --fork to --resume.") from None

    def load_session(self, params: SessionParams, *, fork: bool = False) -> Snapshot:
        wanted = find_conversation(self._sessions, self._runtime.store, params.session_id)
        if not fork and (session := holder_of(self._sessions, wanted)):
            return self._loaded(session)
        return self._attach(self._runtime.open_conversation(wanted, fork=fork))

    def list_sessions(self) -> SessionList:
        return SessionList(sessions=self._runtime.store.list())

    def list_commands(self) -> CommandList:
        return CommandList(commands=commands.all_commands(self._runtime).listing())

    async def start_servers(self) -> None:
        """Starts the MCP servers now, for a front end that must list their prompts before the user types one."""
        await self._runtime.mcp.start()

    def is_command(self, text: str) -> bool:
        """A command is never the answer to a question."""
        return self._invocation(text) is not None

    def interrupts(self, text: str) -> bool:
        """Says whether this is a command that cannot run beside a turn."""
        invocation = self._invocation(text)
        return invocation is not None and not invocation.immediate

    async def complete(self, params: CompleteParams) -> CompleteResult:
        return await commands.complete(self._session(params), params.text)

    def prompt(self, params: PromptParams) -> PromptResult:
        if len(params.text) > MAX_PROMPT_LENGTH:
            raise UsageError(PROMPT_TOO_LONG)
        session = self._session(params)
        prompt = Prompt.of(params, session, self._runtime.workspace)
        if not (prompt.text.strip() or prompt.labels):
            raise UsageError("The prompt is empty.")
        invocation = self._invocation(prompt.text)
        is_a_message = invocation is None
        if is_a_message and self._runtime.settings.plan and prompt.text.strip():
            invocation = commands.planned(prompt.text)
        has_unused = (
            invocation
            and not invocation.takes_attachments
            and asking.labels(prompt.attachments, self._runtime.workspace.roots)
        )
        turn_id, running = new_id(), session.turns.running
        start = partial(start_turn, session, turn_id, params, invocation)
        result = PromptResult(turn_id=turn_id, attachments_unused=True if has_unused else None)
        if not running or params.delivery == "interrupt" or (invocation and invocation.immediate):
            start()
            return result
        if len(session.turns.waiting.all) >= MAX_WAITING:
            raise UsageError(f"{MAX_WAITING} messages are waiting already.")
        steering = partial(steer, session, params) if params.delivery == "steer" and is_a_message else None
        session.turns.waiting.all.append(Waiting(turn_id, params, prompt.labels, start, steering))
        asyncio.get_running_loop().call_soon(session.status_line.send)  # No event may overtake the answer.
        return result.model_copy(update={"waiting_id": turn_id, "turn_id": running.id if steering else turn_id})

    def withdraw(self, params: WithdrawParams) -> Withdrawn:
        session = self._session(params)
        taken = session.turns.waiting.withdraw(params.id)
        if taken:
            session.status_line.send()
        return Withdrawn(messages=[each.params for each in taken])

    def rewrite(self, params: RewriteParams, encoding: str = "utf-16", *, always_asks: bool = True) -> PromptResult:
        """The user is to see the change at the code before it is made, so by default it is asked about in any mode."""
        if len(params.instruction) > MAX_PROMPT_LENGTH:
            raise UsageError(PROMPT_TOO_LONG)
        session, instruction = self._session(params), well_formed(params.instruction).strip()
        if not instruction:
            raise UsageError("The instruction is empty.")
        turn = session.new_turn(None)
        turn.lists_its_changes = False  # The list would take the place of one that the user may still be reviewing.
        selection = rewriting.selection_now(turn.workspace, params.uri, params.range, encoding)
        labels = asking.labels([rewriting.as_attachment(selection)], turn.workspace.roots)

        async def work() -> StopReason:
            run = new_run(session, turn)
            await put_to_hooks(session, run, instruction)
            return await rewriting.rewrite(run, selection, instruction, always_asks=always_asks)

        session.turns.start(turn, TurnStarted(text=instruction, attachments=labels or None), work)
        return PromptResult(turn_id=turn.id)

    async def review(self, params: ReviewParams) -> ReviewResult:
        return await review.review(self._session(params), params.turn_id)

    def take_back(self, params: TakeBackParams) -> PromptResult:
        """It is a turn of its own. Several may wait for one another, but none for a turn that is at work."""
        session = self._session(params)
        if session.turns.running and session.turns.running.command != "undo":
            raise UsageError("A turn is running. Wait for its end, or stop it.")
        turn = session.new_turn("undo")
        path = turn.workspace.roots.resolve(params.uri, follow_link=False)
        started = TurnStarted(text=f"/undo {turn.workspace.roots.name(path)}", command=turn.command)
        session.turns.start(
            turn, started, lambda: review.take_back(session, turn, params.turn_id, path), interrupts=False
        )
        return PromptResult(turn_id=turn.id)

    async def find_files(self, params: FindFilesParams) -> FoundFiles:
        return await find_files(self._runtime.workspace, params.names)

    async def use_model(self, params: UseModelParams) -> Status:
        session = self._session(params)
        if any(each.turns.running for each in self._sessions):
            raise UsageError("A turn is using the model. Switch when it has ended.")
        await self._runtime.models.use(params.name)
        return session.status()

    def cancel(self, params: CancelParams) -> None:
        turns = self._session(params).turns
        if params.scope == "turn":
            turns.cancel()
        elif turns.running:
            turns.running.cancel_calls()

    def set_mode(self, params: SessionParams, mode: Mode) -> None:
        """Does what `/mode` does, for a front end that has a switch for it. It holds from the next call on."""
        session = self._session(params)
        session.choose_mode(mode)
        session.status_line.send()

    def prepare(self, params: SessionParams) -> PromptResult:
        """Chooses, fetches and loads the model now, instead of at the first question. It is a turn with no text."""
        session = self._session(params)
        turn = session.new_turn("model")

        async def work() -> None:
            await new_run(session, turn).model()
            self.warm_up(WarmUpParams(session_id=params.session_id))

        session.turns.start(turn, TurnStarted(text="", command=turn.command), work)
        return PromptResult(turn_id=turn.id)

    def warm_up(self, params: WarmUpParams, encoding: str = "utf-16") -> None:
        """The user has begun to type: a local model is loaded, and reads what it can already, in the background."""
        session, selection = self._session(params), None
        if params.uri and params.range:
            selection = rewriting.selection_now(self._runtime.workspace, params.uri, params.range, encoding)

        async def warm_up(model: Model) -> None:
            with suppress(AgentError):  # The turn that needs the model reports it.
                try:
                    await model.prepare(session.status_line.report)
                finally:
                    session.status_line.report(None)
                session.status_line.send()
                if selection:
                    await rewriting.read_ahead(new_run(session, session.new_turn(None)), selection)
                else:
                    await styles.read_ahead(session, model)

        self._runtime.models.in_background(warm_up, is_urgent=selection is not None)

    def require_model(self, *, for_a_brief: bool = False) -> None:
        """Raises if no model is chosen, for a front end that cannot ask. A brief needs only whoever carries it out."""
        if for_a_brief and self._runtime.settings.exec_binary:
            return
        models = self._runtime.exec_models if for_a_brief else self._runtime.models
        if models.current is None:
            raise models.none_chosen()

    def stored_id(self, params: SessionParams) -> str | None:
        """Says what to give `--resume`, if the session's conversation has been saved."""
        conversation = self._session(params).conversation
        return conversation.id if conversation.is_stored else None

    def add_tool(self, tool: type[Tool]) -> None:
        self._runtime.toolbox.add(tool)

    def set_folders(self, folders: Sequence[Path]) -> None:
        self._runtime.set_folders(folders)

    async def close(self) -> None:
        """Ends every turn, command and model process."""
        while self._sessions:
            await self._sessions.pop().close()
        await self._runtime.close()

    def _invocation(self, text: str) -> Invocation | None:
        is_worth_looking = text.lstrip().startswith("/")
        return commands.all_commands(self._runtime).find(text) if is_worth_looking else None

    def _attach(self, conversation: Conversation) -> Snapshot:
        session = Session(self._runtime, self._client, conversation, self._sessions)
        self._sessions.append(session)
        return self._loaded(session)

    def _loaded(self, session: Session) -> Snapshot:
        """From now on the front end knows the session by its conversation's id, which no other session may go by."""
        for each in self._sessions:
            if each is session or each.connection.session_id == session.conversation.id:
                each.connection.session_id = each.conversation.id
        return session.snapshot()

    def _session(self, params: SessionParams) -> Session:
        """Finds a session by the id that its front end knows, else by its conversation, else by its own id."""
        wanted = params.session_id
        matches = [
            *(session for session in self._sessions if session.connection.session_id == wanted),
            *(session for session in self._sessions if session.conversation.id == wanted),
            *(session for session in self._sessions if session.id == wanted),
        ]
        if matches:
            return matches[0]
        raise UsageError(
            f"There is no open session {params.session_id!r}. Call agent/session/new or agent/session/load."
        )
