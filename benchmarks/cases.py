"""The benchmark's requests, and how their results are judged. Run this module to check the cases themselves.

Each TOML file in `cases/` is a small project: a table `files`, and an array `case` with the fields of `Case`.
"""

import os
import re
import subprocess
import sys
import tempfile
import tomllib
from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Literal

FOLDER = Path(__file__).parent / "cases"
PARTS = ("tuning", "unseen", "wordings/tuning", "wordings/unseen")
SPARE_LINES = 6
"""How many more of a file's lines may be changed than the reference solution changes."""
_BY_PRODUCTS = re.compile(r"(^|/)(\.git|__pycache__|build)(/|$)")

Files = dict[str, bytes]


@dataclass(frozen=True)
class Case:
    id: str
    kind: Literal["everyday", "long-file", "follow-up", "failing-test", "wording"]
    requests: list[str]
    """Sent one after the other, in one conversation."""
    files: dict[str, str]
    solution: str = ""
    """A shell script that does the job. The files that it touches may be changed."""
    may_also_change: list[str] = field(default_factory=list)
    """Glob patterns for other files that a right solution might touch."""
    check: str = ""
    """A shell script that succeeds once the job is done."""
    answer: list[str] = field(default_factory=list)
    """Regular expressions that must all occur in the last answer, in any letter case."""

    def set_up(self, folder: Path) -> None:
        for name, text in self.files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(text, "utf-8")

    def is_done(self, folder: Path, answer: str) -> bool:
        return all(re.search(each, answer, re.IGNORECASE) for each in self.answer) and succeeds(self.check, folder)

    def damage(self, folder: Path) -> list[str]:
        """The files that were changed unasked, or that lost many more lines than they had to."""
        before, after, damaged = {name: text.encode() for name, text in self.files.items()}, _read(folder), []
        for name in sorted(before.keys() | after.keys()):
            old, new, wanted = before.get(name), after.get(name), self._solved.get(name)
            allowed = wanted != old or any(map(Path(name).match, self.may_also_change))
            if new != old and (not allowed or _lost_lines(old, new) > _lost_lines(old, wanted) + SPARE_LINES):
                damaged.append(name)
        return damaged

    def shortfall(self, folder: Path) -> str:
        """In what way a job is not done."""
        if not self.solution:
            return "wrong answer"
        return (
            "changed nothing"
            if _read(folder) == {name: text.encode() for name, text in self.files.items()}
            else "wrong change"
        )

    def flaw(self) -> str | None:
        """What is wrong with the case itself."""
        with tempfile.TemporaryDirectory() as name:
            self.set_up(folder := Path(name))
            if self.is_done(folder, "") and (self.solution or self.answer):
                return "it passes with nothing done"
            if not (succeeds(self.solution, folder) and succeeds(self.check, folder)):
                return "its own solution fails"
            return f"its check leaves {damage} behind" if (damage := self.damage(folder)) else None

    @property
    def solution_files(self) -> list[str]:
        """The reference solution changes, makes or removes these."""
        before = {name: text.encode() for name, text in self.files.items()}
        return sorted({name for name, _ in before.items() ^ self._solved.items()})

    @cached_property
    def _solved(self) -> Files:
        with tempfile.TemporaryDirectory() as name:
            self.set_up(Path(name))
            succeeds(self.solution, Path(name))
            return _read(Path(name))


def load(half: str) -> list[Case]:
    projects = (tomllib.loads(path.read_text("utf-8")) for path in sorted((FOLDER / half).glob("*.toml")))
    return [Case(files=project["files"], **case) for project in projects for case in project["case"]]


def succeeds(script: str, folder: Path) -> bool:
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": "1"}
    command = ["timeout", "30", "bash", "-e", "-c", script]
    return subprocess.run(command, cwd=folder, env=environment, input=b"", capture_output=True).returncode == 0


def _read(folder: Path) -> Files:
    paths = {path.relative_to(folder).as_posix(): path for path in folder.rglob("*") if path.is_file()}
    return {name: path.read_bytes() for name, path in paths.items() if not _BY_PRODUCTS.search(name)}


def _lost_lines(old: bytes | None, new: bytes | None) -> int:
    old_lines, new_lines = (Counter(filter(None, map(bytes.strip, (data or b"").splitlines()))) for data in (old, new))
    return (old_lines - new_lines).total()


if __name__ == "__main__":
    cases = [case for half in sys.argv[1:] or PARTS for case in load(half)]
    flaws = [f"{case.id}: {flaw}" for case in cases if (flaw := case.flaw())]
    print(*flaws, dict(Counter(case.kind for case in cases)), sep="\n")
    sys.exit(bool(flaws))
