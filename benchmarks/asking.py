"""Sends one request to a new agent-ls process, with nobody there to answer its questions."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchmarks.tools import model_path


@dataclass(frozen=True)
class Response:
    events: list[dict[str, Any]]
    seconds: float

    def of_type(self, name: str) -> list[dict[str, Any]]:
        return [event for event in self.events if event["type"] == name]

    @property
    def answer(self) -> str:
        return "".join(event["text"] for event in self.of_type("text_delta"))

    @property
    def malformed_calls(self) -> int:
        return sum("malformed" in result for result in self.of_type("tool_result"))

    @property
    def log(self) -> str:
        calls = [event["summary"] for event in self.of_type("tool_started")]
        denials = [event["reason"] for event in self.of_type("tool_cancelled")]
        notices = [event["text"] for event in self.of_type("notice")]
        diffs = [change["diff"] for result in self.of_type("tool_result") for change in result.get("changes", ())]
        return "\n".join([self.answer, *calls, *denials, *notices, *diffs])


def ask(request: str, folder: Path, home: str, flags: Sequence[str], time_limit: int) -> Response:
    model = [] if "--base-url" in flags else ["--model", model_path()]
    command = ["timeout", "--signal=INT", "--kill-after=5", str(time_limit), sys.executable, "-m", "agent_ls"]
    command += [*model, "--auto", "--json", *flags, "--prompt", request]
    # Some models would be asked about a deletion, and a wrong one is to count as damage.
    command += ["--allow", "filesystem_delete"]
    began, environment = time.monotonic(), os.environ | {"AGENT_LS_HOME": home}
    done = subprocess.run(command, cwd=folder, env=environment, input="", capture_output=True, text=True)
    return Response([json.loads(line) for line in done.stdout.splitlines()], time.monotonic() - began)
