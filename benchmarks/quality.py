"""How many of the cases an agent solves, and how fast. Each request starts the agent's command anew."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from benchmarks import cases
from benchmarks.cases import Case
from benchmarks.tools import AIDER, WINDOW, installed, llama_server, model_path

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


def agent_ls(home: str, case: Case, number: int, folder: Path) -> Response:
    flags = ["--resume", "last"] * bool(number) + ["--allow-shell"] * (case.kind == "failing-test")
    command = [sys.executable, "-m", "agent_ls", "--model", model_path(), "--auto", "--json", *flags]
    events = list(
        map(json.loads, _output([*command, "--prompt", case.requests[number]], folder, AGENT_LS_HOME=home).splitlines())
    )
    results = [event for event in events if event["type"] == "tool_result"]
    diffs = [change["diff"] for result in results for change in result.get("changes", ())]
    answer = "".join(event["text"] for event in events if event["type"] == "text_delta")
    notes = [event.get("summary") or event["text"] for event in events if event["type"] in ("tool_started", "notice")]
    return Response(answer, "\n".join([answer, *notes, *diffs]), sum("malformed" in result for result in results))


def aider(url: str, home: str, case: Case, number: int, folder: Path) -> Response:
    """In its whole-file format, which is its own choice for a model that it does not know."""
    if number == 0:
        git = ["git", "-c", "user.name=benchmark", "-c", "user.email=benchmark@localhost"]
        for words in (["init", "-q"], ["add", "-A"], ["commit", "-qm", "Start"]):
            subprocess.run([*git, *words], cwd=folder, check=True)
    # With these facts given, it has no reason to look anything up on the network.
    facts = {"openai/local": {"max_input_tokens": WINDOW, "litellm_provider": "openai", "mode": "chat"}}
    (metadata := Path(home, "metadata.json")).write_text(json.dumps(facts))
    command = [
        installed(AIDER),
        "--model",
        "openai/local",
        "--openai-api-base",
        f"{url}/v1",
        "--openai-api-key",
        "none",
    ]
    command += ["--model-metadata-file", str(metadata), "--yes-always", "--restore-chat-history"]
    switched_off = "auto-commits check-update analytics show-model-warnings show-release-notes gitignore pretty"
    command += [f"--no-{name}" for name in (*switched_off.split(), "detect-urls", "suggest-shell-commands")]
    command += ["--test-cmd", case.test_command, "--auto-test"] if case.test_command else []
    log = _output(
        [*command, "--message", case.requests[number]], folder, HOME=home, LITELLM_LOCAL_MODEL_COST_MAP="True"
    )
    return Response(log.partition("Repo-map:")[2].partition("\n")[2], log)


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
    parser.add_argument("--aider", action="store_true", help="run aider on llama-server instead of agent-ls")
    arguments = parser.parse_args()
    with ExitStack() as stack:
        home = stack.enter_context(tempfile.TemporaryDirectory())
        agent = (
            partial(aider, stack.enter_context(llama_server())[0], home) if arguments.aider else partial(agent_ls, home)
        )
        chosen = [case for case in cases.load(arguments.half) if case.id in (arguments.ids or [case.id])]
        # What went wrong on the unseen half is not shown, so that it cannot be tuned for.
        report([attempt(agent, case, verbose=arguments.half == "tuning") for case in chosen])


if __name__ == "__main__":
    main()
