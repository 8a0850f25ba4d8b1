"""Forks the real command from a warm interpreter, and has it SIGKILL itself at a chosen line of the code that writes.

Each line of input is a JSON request, and gets one JSON line back.
"""

import gc
import json
import os
import signal
import sys
import threading
from bisect import bisect
from contextlib import suppress
from functools import cache
from itertools import count
from pathlib import Path

from agent_ls import cli
from agent_ls.store import copies, sessions
from agent_ls.tools.base import Tool
from agent_ls.workspace import disk

WRITERS = {module.__file__ for module in (sessions, copies, disk)}
SPEC_BUILT_ONCE = classmethod(cache(Tool.spec.__func__))
"""Building the tools' schemas would take most of each start."""


def _on_disk(top):
    paths = (os.path.join(folder, name) for folder, folders, files in os.walk(top) for name in folders + files)
    return {
        # A write in place changes nothing but the bytes.
        path: (status.st_ino, status.st_size, status.st_mode, path.endswith("twin") and Path(path).read_bytes())
        for path in paths
        if (status := os.lstat(path))
    }


def _run(request, at_each_line, at_each_event):
    """Tracing is slow, so it begins only once `at_each_event` returns true."""

    def trace(frame, event, argument):
        if event == "line" and tracing.is_set():
            at_each_line()
        return trace

    def enter(frame, event, argument):
        return trace if frame.f_code.co_filename in WRITERS else None

    def append(log, entries):
        if at_each_event():
            tracing.set()
            sys.settrace(enter)
        plain_append(log, entries)

    top, tracing, plain_append = Path(request["folder"]), threading.Event(), sessions.LogFile.append
    os.chdir(top / "project")
    os.environ["AGENT_LS_HOME"] = str(top / "home")
    threading.settrace(enter)
    with open(request["input"]) as sys.stdin, open(os.devnull, "w") as sys.stdout, suppress(SystemExit):
        sessions.LogFile.append = append
        cli.main(request["flags"])
    sys.settrace(None)
    sys.stdout, sessions.LogFile.append = sys.__stdout__, plain_append


def _survey(request, event_lines):
    """Runs to the end. For each line: the number of the disk's state, and whether the workspace has litter."""
    states, last, number = [], None, 0

    def note():
        nonlocal last, number
        before, last = last, _on_disk(request["folder"])
        number += before != last
        states.append((number, any("/project/.agent-ls-" in path for path in last)))

    _run(request, note, lambda: event_lines.append(len(states)) or True)
    return states


def _kill(request, event_lines):
    """The exit code of a run that dies at that line."""
    last_event = bisect(event_lines, request["line"]) - 1
    events, lines = count(), count(event_lines[last_event])

    def die_at_the_line():
        if next(lines) == request["line"]:
            os.kill(os.getpid(), signal.SIGKILL)

    if not (child := os.fork()):
        try:
            _run(request, die_at_the_line, lambda: next(events) == last_event)
        finally:
            os._exit(0)
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])


if __name__ == "__main__":
    Tool.spec = SPEC_BUILT_ONCE
    event_lines = []  # The line at which the writing of each event begins.
    for request in map(json.loads, sys.__stdin__):
        print(json.dumps((_kill if "line" in request else _survey)(request, event_lines)), flush=True)
        gc.freeze()  # Or a collection in each child would copy all of the memory.
