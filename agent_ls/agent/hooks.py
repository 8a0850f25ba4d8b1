"""Runs the user's hooks, and reads their answers, as Claude Code and Codex do."""

import asyncio
import json
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any

from agent_ls import posix
from agent_ls.agent.turn import Turn
from agent_ls.cancelling import to_the_end
from agent_ls.errors import os_reason
from agent_ls.models.loose_json import object_at, text_at
from agent_ls.ports import Progress
from agent_ls.settings.hooks import Hook, HookEvent, HookTable
from agent_ls.tools.shell import Shell, shell_arguments
from agent_ls.wording import one_line, shortened

MAX_CHARACTERS = 10_000
_MAX_READ_BYTES = 2**20
_BLOCKS = 2
_WITH_PLAIN_CONTEXT = ("UserPromptSubmit", "SessionStart")


@dataclass
class Answer:
    """This is what all the hooks of one event have said."""

    objection: str | None = None
    question: str | None = None
    allows: bool = False
    context: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Hooks:
    table: HookTable
    shell: Shell
    turn: Turn
    conversation_id: str

    def matching(self, event: HookEvent, names: Collection[str] = ()) -> list[Hook]:
        groups = [each for each in self.table.get(event, ()) if not names or any(map(each.matcher.fullmatch, names))]
        return [hook for group in groups for hook in group.hooks if hook.type == "command"]

    async def run(self, event: HookEvent, names: Collection[str] = (), **facts: Any) -> Answer:
        """A hook that fails is reported, and stops nothing."""
        answer, folder = Answer(), self.turn.workspace.roots.primary
        facts |= {"session_id": self.conversation_id, "cwd": str(folder), "hook_event_name": event}
        for hook in self.matching(event, names):
            self.turn.report(Progress(f"Running a {event} hook"))
            try:
                problem = self._heed(answer, event, *await self._start(hook, folder, facts))
            except TimeoutError:
                problem = f"it took over {hook.timeout:g} seconds, and was stopped"
            except OSError as error:
                problem = os_reason(error)
            finally:
                self.turn.report(None)
            if problem:
                self.turn.warn(f"The {event} hook `{one_line(hook.command, 60)}` failed: {problem}.")
        return answer

    async def _start(self, hook: Hook, folder: Path, facts: Mapping[str, Any]) -> tuple[int, str, str]:
        environment = self.shell.environment(self.turn.workspace.roots) | {"CLAUDE_PROJECT_DIR": str(folder)}
        # A child that it leaves in the background would hold a pipe open.
        with TemporaryFile() as given, TemporaryFile() as output, TemporaryFile() as complaint:
            given.write(json.dumps(facts).encode())
            given.seek(0)
            process = await posix.start_in_own_session(
                *shell_arguments(hook.command),
                cwd=folder,
                env=environment,
                stdin=given,
                stdout=output,
                stderr=complaint,
            )
            try:
                with posix.ending_with_us(process.pid):
                    status = await asyncio.wait_for(process.wait(), hook.timeout)
            except BaseException:
                posix.signal_group(process.pid, posix.KILL)
                await to_the_end(process.wait())
                raise
            return status, _text_in(output), shortened(_text_in(complaint), MAX_CHARACTERS)

    def _heed(self, answer: Answer, event: HookEvent, status: int, output: str, complaint: str) -> str | None:
        """Adds what one hook has said to the answer, or says how it has failed."""
        if status == _BLOCKS:
            answer.objection = complaint or "It gave no reason."
            return None
        if status:
            return ", ".join(filter(None, [f"exit code {status}", one_line(complaint, 300).rstrip(".")]))
        said = {}
        with suppress(ValueError, RecursionError):
            said = object_at(json.loads(output))
        specific = object_at(said, "hookSpecificOutput")
        decision = text_at(specific, "permissionDecision") or text_at(said, "decision")
        reason = text_at(specific, "permissionDecisionReason") or text_at(said, "reason") or text_at(said, "stopReason")
        if said.get("continue") is False:
            self.turn.abort()
        if decision in ("deny", "block") or said.get("continue") is False:
            answer.objection = shortened(reason, MAX_CHARACTERS) or "It gave no reason."
        elif "updatedInput" in specific:
            answer.question = "It wants to change this call, which agent-ls does not do."
        elif decision == "ask":
            answer.question = reason or "It gave no reason."
        answer.allows |= decision in ("allow", "approve")
        plain = output if not said and event in _WITH_PLAIN_CONTEXT else ""
        if context := text_at(specific, "additionalContext") or plain:
            answer.context.append(shortened(context, MAX_CHARACTERS))
        if message := text_at(said, "systemMessage"):
            self.turn.say(shortened(message, MAX_CHARACTERS))
        return None


def _text_in(file: IO[bytes]) -> str:
    file.seek(0)
    return file.read(_MAX_READ_BYTES).decode("utf-8", "replace").strip()
