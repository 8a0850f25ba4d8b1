"""Takes the start of a language server through the gate. A no does not end the call: the next source answers."""

import shlex
from dataclasses import dataclass
from typing import Any

from agent_ls.agent.calls.approval import Denied, pass_gate
from agent_ls.agent.run import Run
from agent_ls.code.servers.catalog import Program
from agent_ls.permissions.needs import Category, Need


@dataclass(frozen=True)
class ServerLeave:
    run: Run
    description: dict[str, Any]

    def is_given(self, program: Program) -> bool:
        verdict = self.run.judge([_need(program)])
        return not (verdict.to_ask or verdict.denied_by or self.run.confinement.is_required)

    async def ask(self, program: Program) -> str | None:
        if self.run.confinement.is_required:
            return "it would run outside the sandbox"
        description = self.description | {"summary": f"start {program.name}, for {self.description['summary']}"}
        warning = (
            f"{shlex.join(program.command)} runs outside the sandbox until agent-ls exits, and may run the project's "
            "code. Without it, the answers are less exact."
        )
        try:
            await pass_gate(self.run, description, [_need(program)], warnings=[warning])
        except Denied as denial:
            if denial.stops_turn:
                raise
            return " ".join(filter(None, [denial.reason.replace("this call", "it"), denial.note]))
        return None


def _need(program: Program) -> Need:
    """It is not plain, because a remembered yes would let later changes to the project run unconfined and unasked."""
    return Need(program.name, Category.LANGUAGE_SERVER, program.name, plain=False)
