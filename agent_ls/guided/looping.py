"""What the guided steps know of `/loop`."""

from typing import NamedTuple

LOOP_FILE = "AGENT-LOOP.md"
CHECK_TOOL = "run_check"


class LoopCheck(NamedTuple):
    """The user's command that must pass for a loop to end. The steps may run it, as `CHECK_TOOL`."""

    command: str
    is_failing: bool
