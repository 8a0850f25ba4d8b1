"""Whole conversations that are never compacted, so that every request carries all earlier turns."""

import time
from functools import partial
from pathlib import Path

from benchmarks.scale.in_process import user_in
from benchmarks.scale.measuring import cost, print_growth
from benchmarks.scale.samples import source
from tests.support.model_server import read, say

SIZES = (30, 300)


def run(root: Path) -> None:
    (root / "a.py").write_text(source(50))
    jobs = {"a question and an answer": False, "with a read of 50 lines": True}
    # The thread's own clock leaves out the scripted model, which reads the whole request.
    costs = {
        size: {
            name: cost(partial(_converse, root, size, reads=reads), time.thread_time) for name, reads in jobs.items()
        }
        for size in SIZES
    }
    print_growth("turns", costs)


def _converse(root: Path, turns: int, *, reads: bool) -> None:
    with user_in(root) as user:
        for _ in range(turns):
            replies = [read("a.py")] if reads else []
            user.hears(*replies, say("Done. " * 20))
