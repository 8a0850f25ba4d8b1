"""How many of the cases agent-ls solves, and how fast. Each request starts the command anew."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from benchmarks import cases
from benchmarks.cases import Case
from benchmarks.tools import model_path

TIME_LIMIT_SECONDS = 120


@dataclass(frozen=True)
class Response:
    answer: str
    log: str
    malformed_calls: int = 0


@dataclass(frozen=True)
class Result:
    case: Case
    solved: bool
    damage: list[str]
    malformed_calls: int
    seconds: float
    failure: str


Agent = Callable[[Case, int, Path], Response]
"""Sends the request with this number, in this folder."""


def _output(command: Sequence[str], folder: Path, **variables: str) -> str:
    limited = ["timeout", "--signal=INT", "--kill-after=5", str(TIME_LIMIT_SECONDS), *command]
    done = subprocess.run(limited, cwd=folder, env=os.environ | variables, input="", capture_output=True, text=True)
    return done.stdout


def ask(flags: Sequence[str], home: str, case: Case, number: int, folder: Path) -> Response:
    command = [sys.executable, "-m", "agent_ls", "--model", model_path(), "--auto", "--json", *flags]
    # Nobody is there to approve a deletion, and a wrong one is to count as damage.
    command += ["--allow", "filesystem_delete"]
    if number:
        command += ["--resume", "last"]
    if case.kind == "failing-test":
        command.append("--allow-shell")
    output = _output([*command, "--prompt", case.requests[number]], folder, AGENT_LS_HOME=home)
    events = [json.loads(line) for line in output.splitlines()]
    results = [event for event in events if event["type"] == "tool_result"]
    diffs = [change["diff"] for result in results for change in result.get("changes", ())]
    answer = "".join(event["text"] for event in events if event["type"] == "text_delta")
    notes = [event.get("summary") or event["text"] for event in events if event["type"] in ("tool_started", "notice")]
    return Response(answer, "\n".join([answer, *notes, *diffs]), sum("malformed" in result for result in results))


def attempt(agent: Agent, case: Case, *, verbose: bool) -> Result:
    with tempfile.TemporaryDirectory() as name:
        case.set_up(folder := Path(name))
        began = time.monotonic()
        responses = [agent(case, number, folder) for number in range(len(case.requests))]
        seconds, damage = time.monotonic() - began, case.damage(folder)
        solved = not damage and case.is_done(folder, responses[-1].answer)
        failure = "" if solved else "damaged a file" if damage else case.shortfall(folder)
    print(
        f"{'solved' if solved else 'FAILED'}  {seconds:4.0f} s  {case.id}",
        *(f"damaged {each}" for each in damage),
        sep="  ",
        flush=True,
    )
    if verbose and not solved:
        print(*(response.log for response in responses), sep="\n", flush=True)
    return Result(case, solved, damage, sum(response.malformed_calls for response in responses), seconds, failure)


def report(results: Sequence[Result]) -> None:
    for kind in dict.fromkeys(result.case.kind for result in results):
        of_kind = [result.solved for result in results if result.case.kind == kind]
        print(f"{kind}: {sum(of_kind)} of {len(of_kind)}")
    solved, seconds = sum(result.solved for result in results), sum(result.seconds for result in results)
    print(f"all: {solved} of {len(results)} in {seconds:.0f} s, {seconds / max(solved, 1):.0f} s for each one solved")
    print(f"failures: {dict(Counter(result.failure for result in results if result.failure))}")
    print(f"cases of {TIME_LIMIT_SECONDS} s or more: {sum(result.seconds >= TIME_LIMIT_SECONDS for result in results)}")
    print(f"malformed calls: {sum(result.malformed_calls for result in results)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("half", choices=["tuning", "unseen"])
    parser.add_argument("ids", nargs="*", help="only these cases")
    parser.add_argument("--everyday", action="store_true", help="only the everyday requests")
    parser.add_argument("--style", choices=["auto", "native", "guided"], help="else agent-ls's default")
    arguments = parser.parse_args()
    chosen = [case for case in cases.load(arguments.half) if case.id in (arguments.ids or [case.id])]
    if arguments.everyday:
        chosen = [case for case in chosen if case.kind == "everyday"]
    with tempfile.TemporaryDirectory() as home:
        agent = partial(ask, ["--style", arguments.style] if arguments.style else [], home)
        # What went wrong on the unseen half is not shown, so that it cannot be tuned for.
        report([attempt(agent, case, verbose=arguments.half == "tuning") for case in chosen])


if __name__ == "__main__":
    main()
