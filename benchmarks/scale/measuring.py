"""Times a job, and prints how it grows."""

import gc
import statistics
import time
import tracemalloc
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from agent_ls.wording import columns

SIZES = (10_000, 100_000)
MOST_ROUNDS = 5
SECONDS_FOR_ROUNDS = 1

Job = Callable[[], object]


class Cost(NamedTuple):
    seconds: float
    memory: int


def seconds_for(job: Job, clock: Callable[[], float] = time.perf_counter) -> float:
    gc.collect()
    began = clock()
    job()
    return clock() - began


def cost(job: Job, clock: Callable[[], float] = time.perf_counter) -> Cost:
    """The memory is the peak of Python's allocations, in a round of its own because tracing is slow."""
    rounds: list[float] = []
    while len(rounds) < MOST_ROUNDS and sum(rounds) < SECONDS_FOR_ROUNDS:
        rounds.append(seconds_for(job, clock))
    tracemalloc.start()
    job()
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return Cost(statistics.median(rounds), peak)


def milliseconds(seconds: float) -> str:
    return f"{seconds * 1000:,.{0 if seconds >= 0.01 else 1 if seconds >= 0.001 else 2}f} ms"


def megabytes(count: int) -> str:
    return f"{count / 10**6:,.1f} MB"


def verdict(is_met: bool) -> str:
    return "met" if is_met else "MISSED"


def print_table(rows: Sequence[Sequence[str]]) -> None:
    print(columns(rows), flush=True)


def print_growth(unit: str, by_size: Mapping[int, Mapping[str, Cost]]) -> None:
    (few, usual), (many, large) = by_size.items()
    rows = [[unit, f"{few:,}", f"{many:,}", "growth", f"{few:,}", f"{many:,}", "growth"]]
    for name in usual:
        small, big = usual[name], large[name]
        times = [milliseconds(small.seconds), milliseconds(big.seconds), f"{big.seconds / small.seconds:.1f}"]
        memory = [megabytes(small.memory), megabytes(big.memory), f"{big.memory / small.memory:.1f}"]
        rows.append([name, *times, *memory])
    print_table(rows)
