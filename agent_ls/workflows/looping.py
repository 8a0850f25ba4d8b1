"""`/loop`: the same message again and again, with nobody typing."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass, replace

from agent_ls.agent import loop
from agent_ls.agent.asking import now, record_question
from agent_ls.agent.calls.running import run_own_call
from agent_ls.agent.changes import changes_made, net_changes
from agent_ls.agent.driver import Ending
from agent_ls.agent.prompts import prompt
from agent_ls.agent.run import Run
from agent_ls.agent.turn import Turn
from agent_ls.errors import AgentError, UsageError, explain
from agent_ls.guided.looping import LOOP_FILE, LoopCheck
from agent_ls.permissions.needs import Need
from agent_ls.ports import Progress
from agent_ls.protocol.base import StopReason
from agent_ls.protocol.events import Compacted, ToolResult, ToolStarted
from agent_ls.protocol.methods import OutputAttachment
from agent_ls.protocol.parts import TextPart
from agent_ls.sessions.runs import run_with_all_tools
from agent_ls.sessions.runtime import Runtime
from agent_ls.sessions.session import Session
from agent_ls.sessions.styles import StyleChoice, is_guided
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

    name = "run_check"

    def needs(self, workspace: Workspace) -> list[Need]:
        return []


class _Over(Exception):
    def __init__(self, reason: StopReason, why: str) -> None:
        self.reason, self.why = reason, why


async def run_loop(session: Session, turn: Turn, options: LoopOptions) -> StopReason:
    runtime, confinement = session.runtime, session.runtime.confinement
    if runtime.settings.no_fs_write:
        raise UsageError(f"A loop keeps its memory in {LOOP_FILE}, so it cannot go with --no-fs-write.")
    sandbox_problem = await confinement.problem() if options.check else None
    if sandbox_problem and confinement.is_required:
        raise UsageError(confinement.refusal(sandbox_problem))
    if options.every >= MAX_SECONDS:
        raise UsageError("A loop ends after two hours, so --every must be shorter than that.")
    if session.mode != "auto" and not await confirms(turn, _SWITCH):
        raise AgentError("The loop did not start, because it needs auto mode. In a script, give --auto.")
    turn.own_mode = "auto"
    run = await run_with_all_tools(session, turn)
    guided = is_guided(runtime.settings.style, await run.model())
    return await _Loop(run, turn, runtime, options, guided, sandbox_problem).perform()


@dataclass
class _Loop:
    run: Run
    turn: Turn
    runtime: Runtime
    options: LoopOptions
    guided: bool
    """With guided steps the program keeps the file and decides the ending, since a small model won't."""
    sandbox_problem: str | None
    steps: int = 0
    failure: OutputAttachment | None = None
    """The next step is shown this failure of the check."""

    async def perform(self) -> StopReason:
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
        tell = self.turn.say if over.reason == "end_turn" else self.turn.warn
        tell(self._last_line(over.why))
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
        options = self.options
        idle_steps = 0
        await clear_notes_of_another_task(self.run, self.runtime, options.task)
        try:
            while self.steps < options.max:
                stamps = await asyncio.to_thread(_stamps, self.run.workspace.scan())
                await self._pause()
                self.steps += 1
                since = self.run.conversation.last_seq
                self.turn.say(f"Step {self.steps} of {options.max}.")
                ending = await self._work()
                idle_steps = 0 if await self._was_active(since, stamps) else idle_steps + 1
                if await self._is_complete(ending):
                    checked = ", and the check passes" if options.check else ""
                    return _Over("end_turn", f"the task is complete{checked}")
                if idle_steps == MAX_IDLE_STEPS:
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

    def _run_of_a_step(self) -> Run:
        check = None
        if self.guided and self.options.check:
            check = LoopCheck(self.options.check, is_failing=self.failure is not None)
        return replace(self.run, start_driver=StyleChoice(self.runtime.settings.style, check=check).start)

    async def _work(self) -> Ending:
        turn, run = self.turn, self._run_of_a_step()
        attachments = list(turn.attachments)
        instruction = prompt("loop").format(file=LOOP_FILE, marker=MARKER)
        if self.failure:
            attachments.append(self.failure)
        if self.failure and not self.guided:
            instruction += "\nThe task is not done until the command below succeeds. It has just failed."
        turn.emit(Compacted())
        task = "\n\n".join([self.options.task, *run.turn.corrections])
        await record_question(run, task, attachments, [TextPart(text=instruction)])
        ending = await loop.work(run)
        if ending.reason == "cancelled":
            raise _Over("cancelled", "you stopped it")
        if ending.reason == "refusal":
            raise _Over("refusal", "the model refused")
        if ending.stuck:
            turn.warn("The model kept making the same call, so this step is over.", "repeat")
        if ending.looped:
            turn.warn("The model only repeated itself, so this step is over.", "repeat")
        return ending

    async def _was_active(self, since: int, stamps: dict[str, tuple[int, int]]) -> bool:
        conversation = self.run.conversation
        if self.guided:  # Its steps always read.
            return bool(await asyncio.to_thread(net_changes, changes_made(conversation, since)))
        if any(isinstance(entry.event, ToolStarted) for entry in conversation.entries if entry.seq > since):
            return True
        return stamps != await asyncio.to_thread(_stamps, self.run.workspace.scan())

    async def _is_complete(self, ending: Ending) -> bool:
        self.failure = None
        if self.turn.aborting:
            raise _Over("cancelled", "you stopped it")
        if not self.guided:
            return MARKER in map(str.strip, ending.last_words.split("\n")) and await self._check_passes()
        is_complete = await self._check_passes() and ending.reason == "end_turn" and not ending.gave_up
        verdict = "The task is complete." if is_complete else "Not done."
        if self.failure:
            verdict = "The check fails."
        note = f"## Step {self.steps}, {now()}\n\n{ending.last_words.strip()}\n\n{verdict}\n"
        if self.steps == 1:
            note = f"# {one_line(self.options.task, 200)}\n\n{note}"
        await run_own_call(self.run, Note(text=note))
        return is_complete

    async def _check_passes(self) -> bool:
        check = self.options.check
        if not check:
            return True
        outcome = await run_own_call(self.run, _Check(command=check, timeout=CHECK_SECONDS))
        if not isinstance(outcome, ToolResult):
            raise _Over("cancelled", "you stopped its check")
        self.failure = OutputAttachment(command=check, text=outcome.content) if outcome.is_error else None
        return not outcome.is_error


def _stamps(scan: Scan) -> dict[str, tuple[int, int]]:
    """Gives each file's size and time. They change with anyone's work, and a loop may be waiting for someone else's."""
    found = {}
    for path in scan:
        with suppress(OSError):
            status = path.lstat()
            found[str(path)] = status.st_size, status.st_mtime_ns
    return found
