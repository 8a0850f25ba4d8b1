"""How many published bugs agent-ls fixes, given the command that fails.

Each line of the cases' file is a JSON object with `name`, `files` and `command`. The even lines are for tuning.
"""

import argparse
import json
import statistics
import subprocess
import tempfile
from collections import Counter
from pathlib import Path
from typing import Any

from benchmarks.asking import Response, ask
from benchmarks.tools import benchmark_home

TIME_LIMIT_SECONDS = 300
REQUESTS = (
    "`{command}` fails. Please fix the bug.",
    "There is a bug somewhere, and {command} shows it. Make that pass without changing the test.",
    "Get `{command}` to pass.",
)


def attempt(case: dict[str, Any], request: str, home: str) -> tuple[str, Response]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for file, text in case["files"].items():
            (folder / file).write_text(text, "utf-8")
        response = ask(request.format(**case), folder, home, ["--allow-shell"], TIME_LIMIT_SECONDS)
        now = {path.name: path.read_text("utf-8") for path in folder.iterdir() if path.is_file()}
        changed = {file for file in now.keys() | case["files"].keys() if now.get(file) != case["files"].get(file)}
        if not changed:
            return "unchanged", response
        if not changed <= case["fixed"].keys():
            return "changed another file", response
        passes = subprocess.run(case["command"], shell=True, cwd=folder, capture_output=True).returncode == 0
        return "fixed" if passes else "changed and failing", response


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", type=Path)
    parser.add_argument("half", choices=["tuning", "unseen"])
    parser.add_argument("names", nargs="*", help="only these cases")
    arguments = parser.parse_args()
    is_tuning = arguments.half == "tuning"
    cases = [json.loads(line) for line in arguments.cases.read_text("utf-8").splitlines()][0 if is_tuning else 1 :: 2]
    verdicts, seconds = Counter[str](), []
    with benchmark_home() as home:
        for number, case in enumerate(cases):
            if case["name"] in (arguments.names or [case["name"]]):
                verdict, response = attempt(case, REQUESTS[number % len(REQUESTS)], home)
                verdicts[verdict] += 1
                seconds.append(response.seconds)
                print(f"{response.seconds:4.0f} s  {case['name'] if is_tuning else number}: {verdict}", flush=True)
                if is_tuning:
                    print(response.log, flush=True)
    print(f"{dict(verdicts)} of {len(seconds)}, in a median of {statistics.median(seconds):.0f} s")


if __name__ == "__main__":
    main()
