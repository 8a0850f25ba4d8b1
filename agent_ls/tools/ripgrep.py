"""Has ripgrep rule out the files that cannot match. Which files count, and what matches, is still decided by us."""

import os
import subprocess
from collections.abc import Callable, Container, Iterator
from contextlib import ExitStack, suppress
from dataclasses import dataclass

BATCH_BYTES = 400_000
"""Of arguments, well within what a system allows one command."""
_BYTES_BESIDE_A_PATH = 9
_POLL_SECONDS = 0.02
_FLAGS = ("--no-config", "--files-with-matches", "--null", "--text", "--encoding=none", "--no-messages", "--no-ignore")


@dataclass(frozen=True)
class Sieve:
    program: str
    byte_pattern: str
    unsaved: Container[str]
    """The disk says nothing about these."""
    check: Callable[[], None]
    """Raises if the search should stop."""

    def candidates(self, paths: Iterator[str]) -> Iterator[str]:
        """In the order given. The next batch is listed while ripgrep reads the last."""
        batch = _next_batch(paths)
        while batch:
            with ExitStack() as cleanup:
                process = self._start(batch, cleanup)
                following = _next_batch(paths)
                found = self._found_by(process) if process else None
            yield from (path for path in batch if found is None or path in found or path in self.unsaved)
            batch = following

    def _start(self, paths: list[str], cleanup: ExitStack) -> subprocess.Popen[bytes] | None:
        command = [self.program, *_FLAGS, "--regexp", self.byte_pattern, "--", *paths]
        try:
            process = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.PIPE
            )
        except OSError:
            return None
        cleanup.enter_context(process)
        cleanup.callback(process.kill)
        return process

    def _found_by(self, process: subprocess.Popen[bytes]) -> set[str] | None:
        """None if it has failed. Status 2 without a complaint only means that a file was unreadable."""
        while True:
            self.check()
            with suppress(subprocess.TimeoutExpired):
                names, complaint = process.communicate(timeout=_POLL_SECONDS)
                return None if complaint or process.returncode not in (0, 1, 2) else set(os.fsdecode(names).split("\0"))


def _next_batch(paths: Iterator[str]) -> list[str]:
    batch, room = [], BATCH_BYTES
    for path in paths:
        batch.append(path)
        room -= len(path) + _BYTES_BESIDE_A_PATH
        if room <= 0:
            break
    return batch
