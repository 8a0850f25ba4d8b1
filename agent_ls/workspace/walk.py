"""Lists the files that belong to a project."""

import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path

from pathspec import GitIgnoreSpec

from agent_ls.workspace.roots import Roots
from agent_ls.workspace.text import TextFile

SKIPPED_FOLDERS = frozenset(
    {".git", ".hg", ".svn", "node_modules", "target", "__pycache__", ".venv", "venv", ".tox", ".nox"}
    | {".mypy_cache", ".pytest_cache", ".ruff_cache", ".hypothesis", ".gradle", ".next", ".idea", ".cache"}
)

_Rules = list[tuple[str, GitIgnoreSpec]]
"""Ignore files, outermost first, each with the folder that it speaks for."""


def _compile(lines: list[str]) -> GitIgnoreSpec:
    """Like git, passes over patterns that make no sense."""
    usable = []
    for line in lines:
        try:
            GitIgnoreSpec.from_lines([line])
        except ValueError:
            continue
        usable.append(line)
    return GitIgnoreSpec.from_lines(usable)


def glob_matcher(glob: str | None) -> Callable[[str], bool]:
    """Globs work as in `.gitignore`, plus `{a,b}`."""
    globs = [(glob or "*").removeprefix("./")]
    while len(globs) < 100 and (braces := re.search(r"\{([^{}]*)\}", globs[0])):
        first = globs.pop(0)
        globs += [first[: braces.start()] + choice + first[braces.end() :] for choice in braces[1].split(",")]
    return _compile(["*", *globs] if globs[0].startswith("!") else globs).match_file


def walk(roots: Roots, start: Path) -> Iterator[Path]:
    """The files under `start` in name order, a folder's own first. `start` itself is never skipped."""
    stack = [(start, _inherited_rules(start))]
    while stack:
        folder, rules = stack.pop()
        rules = rules + _rules_in(folder, ".git/info/exclude") + _rules_in(folder, ".gitignore")
        subfolders = []
        for entry in _entries(folder):
            if entry.is_dir(follow_symlinks=False):
                path = Path(entry.path)
                if not (entry.name in SKIPPED_FOLDERS or _ignored(rules, entry.path + "/") or roots.is_private(path)):
                    subfolders.append((path, rules))
            elif entry.name != ".git" and _is_reachable_file(roots, entry) and not _ignored(rules, entry.path):
                yield Path(entry.path)
        stack += reversed(subfolders)


def _entries(folder: Path) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(folder) as entries:
            return sorted(entries, key=lambda entry: entry.name)
    except OSError:
        return []


def _is_reachable_file(roots: Roots, entry: os.DirEntry[str]) -> bool:
    if entry.is_symlink():
        return os.path.isfile(entry.path) and roots.contains(Path(os.path.realpath(entry.path)))
    return entry.is_file()


def _inherited_rules(start: Path) -> _Rules:
    """The rules of the enclosing folders, unless they ignore `start`: it was asked for by name."""
    rules: _Rules = []
    for folder in (start, *start.parents):
        if folder != start:
            rules = _rules_in(folder, ".git/info/exclude") + _rules_in(folder, ".gitignore") + rules
        if os.path.exists(folder / ".git"):
            break
    return [] if _ignored(rules, f"{start}/") else rules


def _rules_in(folder: Path, name: str) -> _Rules:
    try:
        file = TextFile.decode((folder / name).read_bytes())
    except OSError:
        return []
    return [(os.path.join(folder, ""), _compile(file.text.split("\n")))] if file else []


def _ignored(rules: _Rules, path: str) -> bool:
    for folder, spec in reversed(rules):
        if (verdict := spec.check_file(path[len(folder) :]).include) is not None:
            return verdict
    return False
