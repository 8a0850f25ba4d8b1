"""What a workflow changes about the ordinary turn loop, for as long as it runs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from agent_ls.models.selection import ModelSelection
from agent_ls.permissions.ledger import Rule
from agent_ls.tools.base import Tool

LOOP_FILE = "AGENT-LOOP.md"
CHECK_TOOL = "run_check"
AGREED_STEPS = "The agreed steps:"


@dataclass(frozen=True)
class Terms:
    """None leaves a thing as it is."""

    tools: Mapping[str, type[Tool]] | None = None
    models: ModelSelection | None = None
    max_steps: int | None = None
    grants: Sequence[Rule] | None = None
    """Those of a plan or brief. With them, even with none, the mode is manual."""
    check: str | None = None
    """A loop's check. The guided steps may run it, as `CHECK_TOOL`."""
    check_fails: bool = False

    @property
    def is_run(self) -> bool:
        return self.grants is not None
