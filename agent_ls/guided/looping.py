"""What the guided steps know of `/loop`."""

from typing import NamedTuple

LOOP_FILE = "AGENT-LOOP.md"


class LoopCheck(NamedTuple):
    """This command must pass for a loop to end. The user has typed it, so running it needs no approval."""

    command: str
    is_failing: bool
