"""The sandbox, with what the user's flags demand of it."""

from dataclasses import dataclass

from agent_ls.sandbox.sandbox import Sandbox


@dataclass(frozen=True)
class Confinement:
    sandbox: Sandbox
    is_off: bool
    is_for_every_command: bool
    is_read_only: bool

    @property
    def is_required(self) -> bool:
        return self.is_for_every_command or self.is_read_only

    async def problem(self) -> str | None:
        """Says why commands are not confined, if they are not."""
        return "--no-sandbox was given" if self.is_off else await self.sandbox.problem()

    def refusal(self, problem: str) -> str:
        flag = "--no-fs-write" if self.is_read_only else "--sandbox"
        return f"No command runs, because {flag} needs bubblewrap's sandbox, and {problem}."
