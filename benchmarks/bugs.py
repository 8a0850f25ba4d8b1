"""How many published bugs agent-ls fixes, given the command that fails.

Each line of the cases' file is a JSON object with `name`, `files` and `command`. The even lines are for tuning.
"""

import argparse
import json
import statistics
import tempfile
from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks.asking import Response, ask
from benchmarks.cases import succeeds
from benchmarks.tools import benchmark_home

TIME_LIMIT_SECONDS = 300
REQUESTS = (
    "`{command}` fails. Please fix the bug.",
    "There is a bug somewhere, and {command} shows it. Make that pass without changing the test.",
    "Get `{command}` to pass.",
)


Agent = Callable[[dict[str, Any], str, Path], Response]
"""It gets the case, the request, and the folder that has the case's files."""


def ask_agent_ls(home: str, case: dict[str, Any], request: str, folder: Path) -> Response:
    return ask(request, folder, home, ["--allow-shell"], TIME_LIMIT_SECONDS)


def attempt(case: dict[str, Any], request: str, agent: Agent) -> tuple[str, Response]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for file, text in case["files"].items():
            (folder / file).write_text(text, "utf-8")
        response = agent(case, request.format(**case), folder)
        now = {path.name: path.read_text("utf-8") for path in folder.iterdir() if path.is_file()}
        changed = {file for file in now.keys() | case["files"].keys() if now.get(file) != case["files"].get(file)}
        if not changed:
            return "unchanged", response
        if not changed <= case["fixed"].keys():
            return "changed another file", response
        passes = succeeds(case["command"], folder)
        return "fixed" if passes else "changed and failing", response


def measure(file: Path, half: str, names: Sequence[str], agent: Agent, every: int = 1) -> None:
    is_tuning = half == "tuning"
    cases = [json.loads(line) for line in file.read_text("utf-8").splitlines()][0 if is_tuning else 1 :: 2]
    verdicts, seconds = Counter[str](), []
    for number, case in list(enumerate(cases))[::every]:
        if case["name"] in (names or [case["name"]]):
            verdict, response = attempt(case, REQUESTS[number % len(REQUESTS)], agent)
            verdicts[verdict] += 1
            seconds.append(response.seconds)
            print(f"{response.seconds:4.0f} s  {case['name'] if is_tuning else number}: {verdict}", flush=True)
            if is_tuning:
                print(response.log, flush=True)
    print(f"{dict(verdicts)} of {len(seconds)}, in a median of {statistics.median(seconds):.0f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", type=Path)
    parser.add_argument("half", choices=["tuning", "unseen"])
    parser.add_argument("names", nargs="*", help="only these cases")
    arguments = parser.parse_args()
    with benchmark_home() as home:
        measure(arguments.cases, arguments.half, arguments.names, partial(ask_agent_ls, home))


if __name__ == "__main__":
    main()
