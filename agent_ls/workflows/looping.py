"""`/loop`: the same message again and again, with nobody typing."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from agent_ls.agent import loop
from agent_ls.agent.asking import now, record_question
from agent_ls.agent.calls import run_own_call
from agent_ls.agent.changes import changes_made, net_changes
from agent_ls.agent.drivers import is_guided
from agent_ls.agent.prompts import prompt
from agent_ls.agent.terms import CHECK_TOOL, LOOP_FILE, Terms
from agent_ls.agent.turn import Turn
from agent_ls.errors import AgentError, UsageError, explain
from agent_ls.permissions.needs import Need
from agent_ls.ports import Progress
from agent_ls.protocol.base import StopReason
from agent_ls.protocol.events import Compacted, ToolResult, ToolStarted
from agent_ls.protocol.methods import Attachment, OutputAttachment
from agent_ls.tools.run_command import RunCommand
from agent_ls.wording import one_line, plural
from agent_ls.workflows.answers import confirms
from agent_ls.workflows.loop_file import Note, clear_notes_of_another_task
from agent_ls.workflows.loop_options import LoopOptions
from agent_ls.workspace.workspace import Scan, Workspace

MARKER = "<<TASK_COMPLETE>>"
MAX_SECONDS = 2 * 3600
MAX_IDLE_STEPS = 3
CHECK_SECONDS = 1800
_SWITCH = (
    "A loop works with nobody typing, so it needs **auto** mode, where changes inside the workspace are not asked "
    "about. Use auto until the loop ends?"
)


class _Check(RunCommand):
    """The user typed it, so there is nothing to ask. It is confined if it can be: it runs what the model wrote."""

    name = CHECK_TOOL

    def needs(self, workspace: Workspace) -> list[Need]:
        return []


class _Over(Exception):
    def __init__(self, reason: StopReason, why: str) -> None:
        self.reason, self.why = reason, why


async def run_loop(turn: Turn, options: LoopOptions) -> StopReason:
    session, runtime = turn.session, turn.runtime
    if runtime.settings.no_fs_write:
        raise UsageError(f"A loop keeps its memory in {LOOP_FILE}, so it cannot go with --no-fs-write.")
    sandbox_problem = await runtime.sandbox_problem() if options.check else None
    if sandbox_problem and runtime.settings.sandbox:
        raise UsageError(runtime.refusal_without_sandbox(sandbox_problem))
    if options.every >= MAX_SECONDS:
        raise UsageError("A loop ends after two hours, so --every must be shorter than that.")
    mode = session.mode
    if mode != "auto" and not await confirms(turn, _SWITCH):
        raise AgentError("The loop did not start, because it needs auto mode.")
    session.mode = "auto"
    try:
        return await _Loop(turn, options, is_guided(runtime.settings.style, await turn.model()), sandbox_problem).run()
    finally:
        if session.mode == "auto":  # Otherwise the user has chosen another meanwhile.
            session.mode = mode


@dataclass
class _Loop:
    turn: Turn
    options: LoopOptions
    guided: bool
    """Then the program keeps the file and decides the ending, since a small model won't."""
    sandbox_problem: str | None
    steps: int = 0
    failure: OutputAttachment | None = None
    """Of the check, for the next step."""

    async def run(self) -> StopReason:
        self.turn.say(self._opening())
        try:
            async with asyncio.timeout(MAX_SECONDS):
                over = await self._steps()
        except TimeoutError:
            over = _Over("max_turn_requests", "it has run for two hours")
        except asyncio.CancelledError:
            over = _Over("cancelled", "you stopped it")
        except Exception as error:
            raise AgentError(self._last_line(f"an error stopped it. {explain(error).removesuffix('.')}")) from error
        (self.turn.say if over.reason == "end_turn" else self.turn.warn)(self._last_line(over.why))
        return over.reason

    def _opening(self) -> str:
        options = self.options
        line = f"Looping for up to {plural(options.max, 'step')} or two hours, with {LOOP_FILE} as the only memory."
        if not options.check:
            return line
        place = f"unconfined, because {self.sandbox_problem}" if self.sandbox_problem else "in the sandbox"
        return f"{line} The check `{options.check}` may run code that the model has edited, and runs {place}."

    def _last_line(self, why: str) -> str:
        return f"The loop ended after {plural(self.steps, 'step')}: {why}."

    async def _steps(self) -> _Over:
        turn, options, idle = self.turn, self.options, 0
        await clear_notes_of_another_task(turn, options.task)
        try:
            while self.steps < options.max:
                files = await asyncio.to_thread(_stamps, turn.workspace.scan())
                await self._pause()
                self.steps, since = self.steps + 1, turn.session.conversation.last_seq
                turn.say(f"Step {self.steps} of {options.max}.")
                ending = await self._work()
                if self.guided:  # Its steps always read, and take back what did not help.
                    is_active = bool(
                        await asyncio.to_thread(net_changes, changes_made(turn.session.conversation, since))
                    )
                else:
                    is_active = self._called(since) or files != await asyncio.to_thread(_stamps, turn.workspace.scan())
                if await self._is_complete(ending):
                    return _Over("end_turn", "the task is complete" + ", and the check passes" * bool(options.check))
                if (idle := 0 if is_active else idle + 1) == MAX_IDLE_STEPS:
                    return _Over("max_turn_requests", f"{MAX_IDLE_STEPS} steps in a row did nothing")
        except _Over as over:
            return over
        return _Over("max_turn_requests", "that is its limit, and the task is not complete")

    async def _pause(self) -> None:
        if self.steps and self.options.every:
            self.turn.report(Progress("Pausing between steps"))
            await self.turn.pause(self.options.every)
            self.turn.report(None)
        if self.turn.aborting:
            raise _Over("cancelled", "you stopped it")

    async def _work(self) -> loop.Ending:
        turn, check = self.turn, self.options.check
        attachments: Sequence[Attachment] = [*turn.attachments, *filter(None, [self.failure])]
        instruction, terms = prompt("loop").format(file=LOOP_FILE, marker=MARKER), Terms()
        if self.guided and check:
            terms = Terms({**turn.runtime.tools, CHECK_TOOL: _Check}, check=check, check_fails=bool(self.failure))
        elif self.failure:
            instruction += "\nThe task is not done until the command below succeeds. It has just failed."
        turn.emit(Compacted())
        await record_question(turn, self.options.task, attachments, instruction)
        with turn.under(terms):
            ending = await loop.work(turn)
        if ending.reason == "cancelled":
            raise _Over("cancelled", "you stopped it")
        if ending.reason == "refusal":
            raise _Over("refusal", "the model refused")
        if ending.stuck:
            turn.warn("The model kept making the same call, so this step is over.", "repeat")
        if ending.looped:
            turn.warn("The model only repeated itself, so this step is over.", "repeat")
        return ending

    def _called(self, since: int) -> bool:
        entries = self.turn.session.conversation.entries
        return any(isinstance(entry.event, ToolStarted) for entry in entries if entry.seq > since)

    async def _is_complete(self, ending: loop.Ending) -> bool:
        self.failure = None
        if self.turn.aborting:
            raise _Over("cancelled", "you stopped it")
        if not self.guided:
            return MARKER in map(str.strip, ending.text.split("\n")) and await self._check_passes()
        is_complete = await self._check_passes() and ending.reason == "end_turn" and not ending.gave_up
        verdict = "The task is complete." if is_complete else "The check fails." if self.failure else "Not done."
        heading = f"# {one_line(self.options.task, 200)}\n\n" * (self.steps == 1)
        note = f"{heading}## Step {self.steps}, {now()}\n\n{ending.text.strip()}\n\n{verdict}\n"
        await run_own_call(self.turn, Note(text=note))
        return is_complete

    async def _check_passes(self) -> bool:
        if not (check := self.options.check):
            return True
        outcome = await run_own_call(self.turn, _Check(command=check, timeout=CHECK_SECONDS))
        if not isinstance(outcome, ToolResult):
            raise _Over("cancelled", "you stopped its check")
        self.failure = OutputAttachment(command=check, text=outcome.content) if outcome.is_error else None
        return not outcome.is_error


def _stamps(scan: Scan) -> dict[str, tuple[int, int]]:
    """They change with anyone's work, and a loop may be waiting for someone else's."""
    found = {}
    for path in scan:
        with suppress(OSError):
            status = path.lstat()
            found[str(path)] = status.st_size, status.st_mtime_ns
    return found
