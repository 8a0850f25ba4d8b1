"""Tokens in one answer. Times are processor time; for a process of its own, the memory is its resident peak."""

import time
from functools import partial
from pathlib import Path
from typing import Any

from agent_ls.terminal.screen.formatter import Formatter
from agent_ls.terminal.screen.markdown import MarkdownStream
from benchmarks.scale.front_ends import Interactive, LanguageServer, Repl
from benchmarks.scale.in_process import scripted_model, user_in
from benchmarks.scale.measuring import Cost, cost, milliseconds, print_growth, print_table, verdict
from benchmarks.scale.samples import answer, one_line
from tests.support.model_server import Reply, say

SIZES = (2_000, 20_000)
PACES = (50, 200)
PACED_SECONDS = 3
MOST_SECONDS_A_TOKEN = 0.002
FRONT_ENDS = (LanguageServer, Repl)


def run(root: Path) -> None:
    print_growth("tokens, all at once", {size: _costs(root, size) for size in SIZES})
    rows = [["", "tokens a second", "for each token", f"under {milliseconds(MOST_SECONDS_A_TOKEN)}"]]
    for kind in FRONT_ENDS:
        for pace in PACES:
            tokens = answer(pace * PACED_SECONDS)
            paced = Reply([step for frame in say(*tokens).frames for step in (frame, 1 / pace)])
            each = _cost_in(kind, root, paced).seconds / len(tokens)
            rows.append([kind.title, str(pace), milliseconds(each), verdict(each < MOST_SECONDS_A_TOKEN)])
    print_table(rows)


def _costs(root: Path, size: int) -> dict[str, Cost]:
    reply = say(*answer(size))
    with user_in(root) as user:
        costs = {"service": cost(lambda: user.hears(reply), time.thread_time)}
    costs |= {kind.title: _cost_in(kind, root, reply) for kind in FRONT_ENDS}
    return costs | {
        "Markdown alone": cost(partial(_render, answer(size))),
        "Markdown, one endless line": cost(partial(_render, one_line(size))),
    }


def _cost_in(kind: type[LanguageServer | Repl], root: Path, reply: Any) -> Cost:
    """Of the second turn: the first one loads what is imported on first use."""
    with scripted_model() as model:
        model.script(say(*answer(200)), reply)
        front_end: Interactive
        with kind(root, model.url) as front_end:
            front_end.wait_for_turn_end()
            before = front_end.cpu_seconds
            front_end.send()
            front_end.wait_for_turn_end()
            return Cost(front_end.cpu_seconds - before, front_end.peak_resident)


def _render(tokens: list[str]) -> None:
    stream = MarkdownStream(Formatter(lambda: 100, colour=True))
    for token in tokens:
        stream.feed(token)
    stream.finish()
