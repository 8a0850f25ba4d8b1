"""The same cases for aider, on the same weights behind llama-server.

It is told what agent-ls has to find out: which files to change, and which hold the answer to a question.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks import bugs, cases, quality
from benchmarks.asking import Response
from benchmarks.cases import Case
from benchmarks.tools import TOOLS, WINDOW, llama_server

PACKAGE = "aider-chat==0.86.2"
TIME_LIMIT_SECONDS = 1000
"""A small model's reply can repeat itself until the window is full. A cap on its length would also cut right ones."""
_PROGRAM = TOOLS / "aider/bin/aider"
_MODEL = "openai/local"
_UNATTENDED = ("--yes-always", "--no-git", "--no-pretty", "--no-fancy-input", "--no-suggest-shell-commands")
_OFFLINE = ("--no-check-update", "--no-show-release-notes", "--no-analytics", "--no-detect-urls")


def install() -> None:
    uv, folder = TOOLS / "uv/bin/uv", _PROGRAM.parents[1]
    subprocess.run([uv, "venv", "--quiet", "--allow-existing", "--python", sys.executable, folder], check=True)
    subprocess.run([uv, "pip", "install", "--quiet", "--python", folder, PACKAGE], check=True)


def ask(url: str, folder: Path, arguments: Sequence[str]) -> Response:
    with tempfile.TemporaryDirectory() as name:
        home = Path(name)
        facts = {"max_input_tokens": WINDOW, "litellm_provider": "openai", "mode": "chat"}
        (home / "model.json").write_text(json.dumps({_MODEL: facts}))
        options = {
            "--model": _MODEL,
            "--openai-api-base": f"{url}/v1",
            "--openai-api-key": "none",
            "--model-metadata-file": home / "model.json",
            "--input-history-file": home / "input",
            "--chat-history-file": home / "chat",
            "--llm-history-file": home / "requests",
        }
        command = ["timeout", str(TIME_LIMIT_SECONDS), str(_PROGRAM), *_UNATTENDED, *_OFFLINE, *arguments]
        command += [f"{flag}={value}" for flag, value in options.items()]
        environment = os.environ | {"HOME": name, "LITELLM_LOCAL_MODEL_COST_MAP": "True"}
        began = time.monotonic()
        done = subprocess.run(command, cwd=folder, env=environment, input="", capture_output=True, text=True)
        seconds = time.monotonic() - began
        if not (home / "requests").exists():
            sys.exit(f"aider asked the model nothing:\n{done.stdout}{done.stderr}")
        answer = re.findall(r"^ASSISTANT (.*)", (home / "requests").read_text().rpartition("LLM RESPONSE")[2], re.M)
    return Response([{"type": "text_delta", "text": "\n".join(answer)}], seconds)


def ask_everyday(url: str, case: Case, folder: Path) -> list[Response]:
    (request,) = case.requests
    if case.solution:
        return [ask(url, folder, [f"--message={request}", *_each("--file", case.solution_files)])]
    holders = [name for name, text in case.files.items() if any(re.search(each, text, re.I) for each in case.answer)]
    return [ask(url, folder, ["--chat-mode=ask", f"--message={request}", *_each("--read", holders or case.files)])]


def ask_to_fix(url: str, case: dict[str, Any], request: str, folder: Path) -> Response:
    """It gets the failure with the request, and runs the command again after each attempt.

    It is not given the test's file. A small model copies out every file that it is shown, which takes minutes.
    """
    failed = subprocess.run(case["command"], shell=True, cwd=folder, capture_output=True, text=True)
    message = f"{request}\n\n{failed.stdout}{failed.stderr}"
    files = _each("--file", case["fixed"])
    return ask(url, folder, [f"--message={message}", "--auto-test", f"--test-cmd={case['command']}", *files])


def _each(flag: str, names: Iterable[str]) -> list[str]:
    return [f"{flag}={name}" for name in names]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("half", choices=["tuning", "unseen"])
    parser.add_argument("ids", nargs="*", help="only these cases")
    parser.add_argument("--bugs", type=Path, help="this file of published bugs, instead of the everyday requests")
    parser.add_argument("--every", type=int, default=1, help="only every so many of the bugs")
    arguments = parser.parse_intermixed_args()
    install()
    with llama_server("--spec-type", "ngram-simple") as (url, _):
        if arguments.bugs:
            bugs.measure(arguments.bugs, arguments.half, arguments.ids, partial(ask_to_fix, url), arguments.every)
        else:
            everyday = [case for case in cases.load(arguments.half) if case.kind == "everyday"]
            quality.measure(everyday, arguments.half, arguments.ids, partial(ask_everyday, url))


if __name__ == "__main__":
    main()
