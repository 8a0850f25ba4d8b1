"""Files in the workspace. A tool's time is that of a whole turn which calls it."""

import os
import shutil
import statistics
import subprocess
import sys
from functools import partial
from pathlib import Path
from unittest.mock import patch

from benchmarks.scale.in_process import User, expect, user_in
from benchmarks.scale.measuring import (
    SIZES,
    Cost,
    cost,
    milliseconds,
    print_growth,
    print_table,
    seconds_for,
    verdict,
)
from benchmarks.scale.samples import grow_project

ROUNDS = 9
MOST_TIMES_RIPGREP = 1.3
# Each is found in one file only, so that the whole workspace is searched.
PATTERNS = ("handle_99990", r"def \w+_99990\(", r"(?i)\bLIMIT=(99990|99991)\b")


def run(root: Path) -> None:
    if not shutil.which("rg"):
        sys.exit("Install ripgrep, which grep is compared with.")
    costs = {}
    beside_ripgrep = [["files", "pattern", "turn", "grep", "rg", "ratio", f"at most {MOST_TIMES_RIPGREP}"]]
    for before, size in zip((0, *SIZES), SIZES, strict=False):
        grow_project(root, range(before, size))
        for command in ("init", "add ."):
            subprocess.run(["git", *command.split()], cwd=root, capture_output=True, check=True)
        os.sync()  # Or writing them back would run beside the timed jobs.
        with user_in(root) as user:
            costs[size] = _costs(user)
            beside_ripgrep += [[f"{size:,}", pattern, *_compared(user, root, pattern)] for pattern in PATTERNS]
    print_growth("files", costs)
    print_table(beside_ripgrep)


def _compared(user: User, root: Path, pattern: str) -> list[str]:
    """Times a whole turn, the call to grep within it, and plain ripgrep, taking turns."""
    rounds = []
    for _ in range(ROUNDS):
        turn = seconds_for(partial(_grep, user, pattern))
        rounds.append((turn, user.last_call_seconds, seconds_for(partial(_ripgrep, root, pattern))))
    turn, ours, theirs = map(statistics.median, zip(*rounds, strict=True))
    ratio = ours / theirs
    return [*map(milliseconds, (turn, ours, theirs)), f"{ratio:.2f}", verdict(ratio <= MOST_TIMES_RIPGREP)]


def _costs(user: User) -> dict[str, Cost]:
    costs = {
        "list_files": cost(lambda: expect("Stopped at", user.calls("list_files"))),
        "list_files, by a glob": cost(lambda: expect("module9999.py", user.calls("list_files", glob="*e9999.py"))),
        "@-completion": cost(lambda: expect("module9999.py", user.completes("@module9999.").items[0].text)),
        "grep": cost(lambda: _grep(user, PATTERNS[0])),
    }
    with patch("agent_ls.tools.search.program_outside", return_value=None):
        return costs | {"grep without ripgrep": cost(lambda: _grep(user, PATTERNS[0]))}


def _grep(user: User, pattern: str) -> None:
    expect("module9999.py", user.calls("grep", pattern=pattern))


def _ripgrep(root: Path, pattern: str) -> None:
    subprocess.run(["rg", "--no-config", "--line-number", pattern, "."], cwd=root, capture_output=True, check=True)
