"""A regular expression that backtracks without end holds the interpreter, so that not even Esc gets through."""

import ast
import importlib
import pkgutil
import re
import signal
from contextlib import suppress
from pathlib import Path

import agent_ls

RUNS = [*"*&=-#_ \t\n.:/\\`'\"<>[]()@|$a1A", "a ", "* ", "a.", "a/", "- ", "> ", "a_", "a,", "\\n", "aA", " \n"]
OPENINGS = ["", "def f(", "/", '"', "# "]
HANG_SECONDS = 20


def own_patterns():
    """Those that a module compiles, and those that stand as plain strings in a call to `re`."""
    for module in pkgutil.walk_packages(agent_ls.__path__, "agent_ls."):
        if module.name.endswith("__main__"):
            continue
        loaded = importlib.import_module(module.name)
        yield from (value for value in vars(loaded).values() if isinstance(value, re.Pattern))
        for node in ast.walk(ast.parse(Path(loaded.__file__).read_text("utf-8"))):
            if isinstance(node, ast.Call) and ast.unparse(node.func).startswith("re.") and node.args:
                with suppress(ValueError, TypeError, re.error):
                    yield re.compile(ast.literal_eval(node.args[0]), re.MULTILINE)


def test_no_pattern_hangs_on_a_ruled_line():
    def give_up(number, frame):
        raise TimeoutError

    patterns, hung = set(own_patterns()), []
    texts = [f"{opening}{run * 80}\0" for opening in OPENINGS for run in RUNS]
    handler = signal.signal(signal.SIGVTALRM, give_up)
    for pattern in patterns:
        signal.setitimer(signal.ITIMER_VIRTUAL, HANG_SECONDS)
        try:
            for text in texts:
                pattern.findall(text if isinstance(pattern.pattern, str) else text.encode())
        except TimeoutError:
            hung.append(pattern.pattern)
    signal.setitimer(signal.ITIMER_VIRTUAL, 0)
    signal.signal(signal.SIGVTALRM, handler)
    assert hung == []
    assert len(patterns) > 100
