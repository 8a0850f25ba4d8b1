"""Whether agent-ls finds the place of a real commit, given only its subject.

The commits are picked by rule from the clones that are named. Those whose hash ends in an even digit are for tuning.
"""

import argparse
import re
import statistics
import subprocess
import tempfile
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from agent_ls.code.languages import language_of, parse
from agent_ls.code.outline import enclosing, outline
from agent_ls.code.prose import prose_lines
from agent_ls.guided.project import is_test
from agent_ls.workspace.diff import find_hunks
from benchmarks.asking import Response, ask
from benchmarks.tools import benchmark_home

BEFORE = "2025-07-01"
MOST_CHANGED_LINES = 12
TIME_LIMIT_SECONDS = 180


@dataclass(frozen=True)
class Commit:
    repository: Path
    hash: str
    subject: str
    file: str
    lines: frozenset[int]
    """These lines, counted from 0, are those of the functions that the author has changed."""

    def set_up(self, folder: Path) -> None:
        subprocess.run(["tar", "-x", "-C", folder], input=git(self.repository, "archive", f"{self.hash}^"), check=True)


def git(repository: Path, *arguments: str) -> bytes:
    return subprocess.run(["git", "-C", repository, *arguments], capture_output=True, check=True).stdout


def small_commits(repository: Path, half: str) -> Iterator[Commit]:
    """Gives, newest first, each commit with a subject of three words or more that changes a few lines of one source."""
    log = git(repository, "log", "--no-merges", f"--before={BEFORE}", "--format=%x00%H %s", "--name-status").decode()
    for entry in log.split("\0")[1:]:
        heading, *changes = filter(None, entry.split("\n"))
        name, _, subject = heading.partition(" ")
        sources = [each.split("\t") for each in changes if language_of(each) and not is_test(each.split("\t")[-1])]
        is_of_the_half = (int(name[-1], 16) % 2 == 0) == (half == "tuning")
        if is_of_the_half and len(subject.split()) >= 3 and [each[0] for each in sources] == ["M"]:
            file = sources[0][1]
            old, new = (
                git(repository, "show", f"{name}{parent}:{file}").decode(errors="replace") for parent in ("^", "")
            )
            if lines := _changed_functions(Path(file), old, new):
                yield Commit(repository, name, re.sub(r" \(#\d+\)$", "", subject), file, lines)


def _changed_functions(path: Path, old: str, new: str) -> frozenset[int]:
    """Gives none unless the change is small, and changes code in one or two functions."""
    hunks, parsed = find_hunks(old, new), parse(path, old)
    if parsed is None or sum(max(len(hunk.lines), hunk.end - hunk.start) for hunk in hunks) > MOST_CHANGED_LINES:
        return frozenset()
    functions = [each for each in outline(parsed) if each.kind in ("function", "method")]
    prose = prose_lines(path, old)
    changed = {enclosing(functions, hunk.start) for hunk in hunks if hunk.start not in prose} - {None}
    return frozenset(line for each in changed if each for line in each.lines) if len(changed) <= 2 else frozenset()


def attempt(commit: Commit, home: str) -> tuple[str, Response]:
    with tempfile.TemporaryDirectory() as name:
        commit.set_up(folder := Path(name))
        old = (folder / commit.file).read_text("utf-8")
        response = ask(commit.subject, folder, home, [], TIME_LIMIT_SECONDS)
        new = (folder / commit.file).read_text("utf-8") if (folder / commit.file).exists() else ""
    if any(hunk.start in commit.lines or hunk.start - 1 in commit.lines for hunk in find_hunks(old, new)):
        return "changed there", response
    if any(result.get("changes") for result in response.of_type("tool_result")):
        return "changed elsewhere", response
    offered = re.findall(r"^(\S+):(\d+) ", response.answer, re.MULTILINE)
    if any(file == commit.file and int(line) - 1 in commit.lines for file, line in offered):
        return "offered", response
    return "offered others" if offered else "did nothing", response


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("half", choices=["tuning", "unseen"])
    parser.add_argument("repositories", nargs="+", type=Path)
    parser.add_argument("--each", type=int, default=8, help="how many commits to take from each repository")
    arguments = parser.parse_args()
    verdicts, seconds = Counter[str](), []
    with benchmark_home() as home:
        for repository in arguments.repositories:
            for commit in islice(small_commits(repository, arguments.half), arguments.each):
                verdict, response = attempt(commit, home)
                verdicts[verdict] += 1
                seconds.append(response.seconds)
                print(f"{response.seconds:4.0f} s  {verdict}", flush=True)
                if arguments.half == "tuning":
                    print(commit.subject, f"{commit.file}:{min(commit.lines) + 1}", response.log, sep="\n", flush=True)
    print(f"{dict(verdicts)} of {len(seconds)}, in a median of {statistics.median(seconds):.0f} s")


if __name__ == "__main__":
    main()
