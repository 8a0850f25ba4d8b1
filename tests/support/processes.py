"""Looks at processes, any of which may end while it is being looked at."""

from contextlib import suppress

import psutil

WORKER = "agent_ls.models.local.worker"


def children_running(word):
    """This process's living children that have the word on their command line."""
    found = []
    for child in psutil.Process().children():
        with suppress(psutil.NoSuchProcess):
            found += [child] * (word in child.cmdline())
    return found


def running(word):
    """All living processes that have the word on their command line. A sandbox has process ids of its own."""
    return [each for each in psutil.process_iter(["cmdline"]) if word in (each.info["cmdline"] or ())]


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
