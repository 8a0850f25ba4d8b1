"""Checkpoints of a workspace in which five files have changed, and what they and the sandbox add to a command."""

import os
import statistics
import time
from functools import partial
from pathlib import Path

from agent_ls.store.checkpoints import Checkpoints
from agent_ls.store.home import Home
from agent_ls.store.sessions import SessionStore
from agent_ls.workspace.roots import Roots
from benchmarks.scale.in_process import expect, user_in
from benchmarks.scale.measuring import SIZES, milliseconds, print_table, seconds_for, verdict
from benchmarks.scale.samples import grow_project

ROUNDS = 9
MOST_SECONDS = 0.150


def run(root: Path) -> None:
    checkpoints = Checkpoints(SessionStore(Home.locate().sessions, root).objects, Roots([root]))
    rows = [["files", "storing the new ones", "a checkpoint", "a turn with `true`: auto", "manual"]]
    medians = []
    for before, size in zip((0, *SIZES), SIZES, strict=False):
        grow_project(root, range(before, size))
        time.sleep(0.1)  # A file that was written just now is read twice.
        first = seconds_for(checkpoints.take)
        os.sync()
        medians.append(statistics.median(_after_changes(checkpoints, root) for _ in range(ROUNDS)))
        turns = [_turn_with_a_command(root, mode) for mode in ("auto", "manual")]
        rows.append([f"{size:,}", *map(milliseconds, (first, medians[-1], *turns))])
    print_table(rows)
    print(f"Under {milliseconds(MOST_SECONDS)} for {SIZES[0]:,} files: {verdict(medians[0] < MOST_SECONDS)}")


def _after_changes(checkpoints: Checkpoints, root: Path) -> float:
    for number in range(1, 6):
        with (root / f"package0/part0/unit0/module{number}.py").open("a") as file:
            file.write("# changed\n")
    return seconds_for(checkpoints.take)


def _turn_with_a_command(root: Path, mode: str) -> float:
    with user_in(root, mode=mode, allow_shell=True) as user:
        turn = partial(user.calls, "run_command", command="true")
        expect("Exit code 0", turn())
        return statistics.median(seconds_for(turn) for _ in range(3))
