"""Prints what the checks find."""

import os
import platform
import re
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Literal

from agent_ls import __version__
from agent_ls.errors import AgentError
from agent_ls.wording import plural

_URL_CREDENTIALS = re.compile(r"(?<=://)[^/\s]+@")


@dataclass(frozen=True)
class Finding:
    level: Literal["ok", "warning", "problem"]
    text: str
    remedy: str = ""
    """It is empty where the text says what to do, as our errors do."""


Findings = Iterator[Finding]
fine = partial(Finding, "ok")
warning = partial(Finding, "warning")
problem = partial(Finding, "problem")


class Report:
    def __init__(self, secrets: Sequence[str]) -> None:
        self._secrets = secrets
        self._counts = Counter[str]()
        self._print(f"agent-ls {__version__}, Python {platform.python_version()}, {sys.platform} {platform.machine()}")

    def section(self, title: str, findings: Findings) -> None:
        """A check runs as its findings are taken. One that fails does not stop the others."""
        self._print("")
        self._print(title)
        try:
            for finding in findings:
                self._add(finding)
        except AgentError as error:
            self._add(problem(str(error)))
        except Exception as error:
            self._add(problem(f"This check failed ({type(error).__name__}: {error}).", "Report this as a bug."))

    def finish(self) -> int:
        problems, warnings = self._counts["problem"], self._counts["warning"]
        self._print("")
        self._print(f"{plural(problems, 'problem')}, {plural(warnings, 'warning')}.")
        return 1 if problems else 0

    def _add(self, finding: Finding) -> None:
        self._counts[finding.level] += 1
        self._print(f"  {finding.level:<7}  {finding.text}")
        if finding.remedy:
            self._print(f"  {'':<7}  {finding.remedy}")

    def _print(self, line: str) -> None:
        """People paste this report in public, and it quotes files, servers and other programs."""
        for secret in self._secrets:
            line = line.replace(secret, "[key]")
        line = _URL_CREDENTIALS.sub("", line)
        try:
            print("".join(each if each.isprintable() else ascii(each)[1:-1] for each in line), flush=True)
        except BrokenPipeError:  # The reader has gone, as `head` does.
            os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
