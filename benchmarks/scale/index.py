"""The index of outlines, asked through `find_definition`. Cold is a new service, and warm is its next question."""

import asyncio
import subprocess
import time
from pathlib import Path

from benchmarks.scale.in_process import User, expect, user_in
from benchmarks.scale.measuring import milliseconds, print_table, verdict
from tests.support.model_server import say

FILES = 5000
MOST_SECONDS = {"cold": 10, "warm": 1, "after one change": 1}
_TICK_SECONDS = 0.005
# Go, because for Python the call would go on to jedi.
_FUNCTION = """// Handle{0} answers request {0}.
func Handle{0}(request Request, store *Store) (*Record, error) {{
\trecord, err := store.Find(request.Key, {0})
\tif err != nil {{
\t\treturn nil, err
\t}}
\treturn Refresh(record), nil
}}


"""


def run(root: Path) -> None:
    for number in range(FILES):
        path = root / f"part{number // 200}/unit{number // 20}/file{number}.go"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("package shop\n" + "".join(_FUNCTION.format(20 * number + each) for each in range(20)))
    changing = root / "refresh.go"
    changing.write_text("package shop\nfunc Refresh(record *Record) *Record { return record }\n")
    subprocess.run(["git", "init"], cwd=root, capture_output=True, check=True)
    rows = [["name", "when", "time", "", "longest stall"]]
    for where, symbol in (("in one file", "Handle99990"), ("in every file", "Refresh")):
        with user_in(root, no_fs_write=True) as user:  # That flag also keeps a language server out.
            for when, most in MOST_SECONDS.items():
                if when == "after one change":
                    changing.write_text("\n" + changing.read_text())
                stall = _longest_stall_in_a_call(user, symbol)
                seconds = user.last_call_seconds
                rows.append([where, when, milliseconds(seconds), verdict(seconds < most), milliseconds(stall)])
    print_table(rows)


def _longest_stall_in_a_call(user: User, symbol: str) -> float:
    """A key press or a new prompt would wait this long for the event loop."""
    delays = [0.0]

    async def tick() -> None:
        while True:
            began = time.perf_counter()
            await asyncio.sleep(_TICK_SECONDS)
            delays.append(time.perf_counter() - began - _TICK_SECONDS)

    user.hears(say("Ready."))  # The first turn loads the HTTP client.
    ticking = user.runner.get_loop().create_task(tick())
    expect(f"func {symbol}(", user.calls("find_definition", symbol=symbol))
    ticking.cancel()
    return max(delays)
