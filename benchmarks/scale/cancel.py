"""From the cancel to the end of the turn on the screen, and the processor time that is spent after that."""

import threading
import time
from pathlib import Path
from typing import Any

from benchmarks.scale.front_ends import LanguageServer, Repl
from benchmarks.scale.in_process import scripted_model
from benchmarks.scale.measuring import milliseconds, print_table, verdict
from benchmarks.scale.samples import answer, source
from tests.support.model_server import Reply, call, say, stall

ROUNDS = 3
MOST_SECONDS = 0.2
SECONDS_BEFORE_CANCEL = 0.3
SECONDS_WATCHED = 0.3


def run(root: Path) -> None:
    for number in range(400):
        (root / f"big{number}.py").write_text(source(2000))
    replies = {
        "a silent model": stall(),
        "a stream of 200 tokens a second": Reply([step for each in say(*answer(999)).frames for step in (each, 0.005)]),
        "a stream at full speed": stall(*answer(100_000)),
        "a command that floods": call("run_command", command="yes"),
        # With `(?x)`, ripgrep is not used.
        "a slow grep": call("grep", pattern=r"(?x)(?<=\w)\w*\s+\w+\s+\d{9}"),
    }
    rows = [["", "during", f"worst of {ROUNDS}", "spent after", f"under {milliseconds(MOST_SECONDS)}"]]
    for kind in (LanguageServer, Repl):
        with scripted_model() as model:
            model.script(say(*answer(200)))
            with kind(root, model.url) as front_end:
                front_end.wait_for_turn_end()
                for name, reply in replies.items():
                    wait, after = max((_cancelled(front_end, model, reply) for _ in range(ROUNDS)), key=sum)
                    figures = [milliseconds(wait), milliseconds(after), verdict(wait + after < MOST_SECONDS)]
                    rows.append([kind.title, name, *figures])
    print_table(rows)


def _cancelled(front_end: LanguageServer | Repl, model: Any, reply: Any) -> tuple[float, float]:
    cancelled_at = []

    def cancel() -> None:
        cancelled_at.append(time.perf_counter())
        front_end.cancel()

    model.script(reply)
    front_end.send()
    threading.Timer(SECONDS_BEFORE_CANCEL, cancel).start()
    front_end.wait_for_turn_end()
    if not cancelled_at:
        raise RuntimeError("The turn ended before it was cancelled.")
    wait, before = time.perf_counter() - cancelled_at[0], front_end.cpu_seconds
    time.sleep(SECONDS_WATCHED)
    return wait, front_end.cpu_seconds - before
