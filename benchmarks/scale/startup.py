"""From the launch to the first request, and the resident peak after a turn that searches, edits and answers."""

import statistics
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

from benchmarks.scale.front_ends import LanguageServer, OneShot, Repl
from benchmarks.scale.in_process import scripted_model
from benchmarks.scale.measuring import megabytes, milliseconds, print_table, verdict
from benchmarks.scale.samples import answer, source
from tests.support.model_server import call, edit, read, stall

ROUNDS = 5
MOST_EXTRA_SECONDS = 0.2
MOST_RESIDENT = 100 * 10**6

Mode = type[OneShot | Repl | LanguageServer]


def run(root: Path) -> None:
    targets = f"at most {milliseconds(MOST_EXTRA_SECONDS)}", f"under {megabytes(MOST_RESIDENT)}"
    rows = [["", "first request", "libraries", "more", targets[0], "resident", targets[1]]]
    for mode in (OneShot, Repl, LanguageServer):
        resident = _resident(mode, root)
        rounds = [(_until_first_request(mode, root), _until_imported(mode)) for _ in range(ROUNDS)]
        ours, libraries = map(statistics.median, zip(*rounds, strict=True))
        times = [*map(milliseconds, (ours, libraries, ours - libraries))]
        memory = [megabytes(resident), verdict(resident < MOST_RESIDENT)]
        rows.append([mode.title, *times, verdict(ours - libraries <= MOST_EXTRA_SECONDS), *memory])
    print_table(rows)


def _until_first_request(mode: Mode, root: Path) -> float:
    arrivals = []

    def note_arrival(request: object) -> Any:
        arrivals.append(time.perf_counter())
        return stall("Arrived.\n")

    with scripted_model() as model:
        model.fallback, began = note_arrival, time.perf_counter()
        with mode(root, model.url) as front_end:
            front_end.wait_for(b"Arrived")
    return arrivals[0] - began


def _until_imported(mode: Mode) -> float:
    began = time.perf_counter()
    subprocess.run([sys.executable, "-c", f"{mode.imports}; import os; os._exit(0)"], check=True)
    return time.perf_counter() - began


def _resident(mode: Mode, root: Path) -> int:
    (root / "a.py").write_text(source(1000))
    with scripted_model() as model:
        model.script(call("grep", pattern="limit=50"), read("a.py"), edit("a.py", "limit=50)", "limit=5)"))
        model.script(call("run_command", command="cat a.py"), stall(*answer(1000), "\n\n", "Finished.\n"))
        with mode(root, model.url) as front_end:
            front_end.wait_for(b"Finished")
            return front_end.peak_resident
