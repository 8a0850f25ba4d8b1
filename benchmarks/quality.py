"""How many of the cases agent-ls solves, and how fast. Each request starts the command anew."""

import argparse
import statistics
import tempfile
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from benchmarks import cases
from benchmarks.asking import Response, ask
from benchmarks.cases import Case
from benchmarks.tools import benchmark_home
from tests.support.gateway import FIELDS, gateway

TIME_LIMIT_SECONDS = 300


@dataclass(frozen=True)
class Result:
    case: Case
    responses: list[Response]
    damage: list[str]
    failure: str | None

    @property
    def seconds(self) -> float:
        return sum(response.seconds for response in self.responses)


Agent = Callable[[Case, Path], list[Response]]
"""It gets a case's requests, in the folder that has the case's files."""


def ask_agent_ls(home: str, flags: Sequence[str], case: Case, folder: Path) -> list[Response]:
    if case.kind == "failing-test":
        flags = [*flags, "--allow-shell"]
    responses = list[Response]()
    for request in case.requests:
        resuming = ["--resume", "last"] if responses else []
        responses.append(ask(request, folder, home, [*flags, *resuming], TIME_LIMIT_SECONDS))
    return responses


def attempt(case: Case, agent: Agent) -> Result:
    with tempfile.TemporaryDirectory() as name:
        case.set_up(folder := Path(name))
        responses = agent(case, folder)
        if damage := case.damage(folder):
            return Result(case, responses, damage, "damaged a file")
        return Result(
            case, responses, [], None if case.is_done(folder, responses[-1].answer) else case.shortfall(folder)
        )


def measure(chosen: Sequence[Case], half: str, ids: Sequence[str], agent: Agent) -> None:
    results = []
    for number, case in enumerate((case for case in chosen if case.id in (ids or [case.id])), 1):
        result = attempt(case, agent)
        results.append(result)
        # Nothing is shown of an unseen case, so that it cannot be tuned for.
        name = case.id if half == "tuning" else f"case {number}"
        print(f"{result.seconds:4.0f} s  {name}: {result.failure or 'solved'}", flush=True)
        if half == "tuning" and result.failure:
            print(*result.damage, *(response.log for response in result.responses), sep="\n", flush=True)
    report(results)


def report(results: Sequence[Result]) -> None:
    for kind in dict.fromkeys(result.case.kind for result in results):
        solved = [result.failure is None for result in results if result.case.kind == kind]
        print(f"{kind}: {sum(solved)} of {len(solved)}")
    responses = [response for result in results for response in result.responses]
    seconds = [response.seconds for response in responses]
    print(f"failures: {dict(Counter(result.failure for result in results if result.failure))}")
    print(f"seconds a request: mean {statistics.mean(seconds):.1f}, median {statistics.median(seconds):.1f}")
    print(f"malformed calls: {sum(response.malformed_calls for response in responses)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("half", choices=["tuning", "unseen"])
    parser.add_argument("ids", nargs="*", help="only these cases")
    parser.add_argument("--everyday", action="store_true", help="only the everyday requests")
    parser.add_argument("--wordings", action="store_true", help="the wordings in five languages instead")
    parser.add_argument("--style", choices=["auto", "native", "guided"], help="else agent-ls's default")
    parser.add_argument("--base-url", help="use the model on this server instead")
    parser.add_argument(
        "--offering", action="append", choices=list(FIELDS), help="hide all of that llama-server but its chat, and this"
    )
    arguments = parser.parse_intermixed_args()
    chosen = cases.load(f"wordings/{arguments.half}" if arguments.wordings else arguments.half)
    chosen = [case for case in chosen if case.kind == "everyday" or not arguments.everyday]
    flags = ["--style", arguments.style] if arguments.style else []
    narrowed = gateway(arguments.base_url, arguments.offering) if arguments.offering else None
    with benchmark_home() as home, narrowed or nullcontext(arguments.base_url) as url:
        flags += ["--base-url", url] if url else []
        measure(chosen, arguments.half, arguments.ids, partial(ask_agent_ls, home, flags))


if __name__ == "__main__":
    main()
