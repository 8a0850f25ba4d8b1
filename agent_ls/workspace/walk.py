"""Lists the files that belong to a project. Paths are strings here: a `Path` costs more than finding its file."""

import os
import re
from collections.abc import Callable, Iterator
from operator import attrgetter
from pathlib import Path

from pathspec import GitIgnoreSpec

from agent_ls.workspace import disk
from agent_ls.workspace.ignore_file import IgnoreFile, parsed
from agent_ls.workspace.roots import Roots

SKIPPED_FOLDERS = frozenset(
    {".git", ".hg", ".svn", "node_modules", "target", "__pycache__", ".venv", "venv", ".tox", ".nox"}
    | {".mypy_cache", ".pytest_cache", ".ruff_cache", ".hypothesis", ".gradle", ".next", ".idea", ".cache"}
)
_IGNORE_FILES = {".git": ".git/info/exclude", ".gitignore": ".gitignore"}
"""The weaker first, each under the name that gives it away in a listing."""

Rules = list[tuple[str, IgnoreFile]]
"""Outermost first, each with the folder that it speaks for."""


def _compile(lines: list[str]) -> GitIgnoreSpec:
    """Like git, passes over patterns that make no sense."""
    usable = []
    for line in lines:
        try:
            GitIgnoreSpec.from_lines([line])
        except (ValueError, re.error):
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


def walk(roots: Roots, start: Path) -> Iterator[str]:
    """The files under `start` in name order, a folder's own first. `start` itself is never skipped."""
    stack, private = [(str(start), inherited_rules(start))], set(map(str, roots.private))
    while stack:
        folder, rules = stack.pop()
        entries, subfolders = entries_of(folder), []
        rules = rules + rules_among(folder, entries)
        for entry in entries:
            name, path = entry.name, entry.path
            if path in private:
                continue
            if entry.is_file(follow_symlinks=False) or _links_to_a_file_inside(roots, entry):
                if name != ".git" and not is_ignored(rules, path, name, is_folder=False):
                    yield path
            elif entry.is_dir(follow_symlinks=False) and not (
                name in SKIPPED_FOLDERS or is_ignored(rules, path, name, is_folder=True)
            ):
                subfolders.append((path, rules))
        stack += reversed(subfolders)


def rules_among(folder: str, entries: list[os.DirEntry[str]]) -> Rules:
    """The rules that the folder's own ignore files add."""
    names = (_IGNORE_FILES[entry.name] for entry in entries if entry.name in _IGNORE_FILES)
    return [rule for name in names for rule in _rules_in(folder, name)]


def entries_of(folder: str) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(folder) as entries:
            return sorted(entries, key=attrgetter("name"))
    except OSError:
        return []


def _links_to_a_file_inside(roots: Roots, entry: os.DirEntry[str]) -> bool:
    return entry.is_symlink() and os.path.isfile(entry.path) and roots.contains(Path(os.path.realpath(entry.path)))


def inherited_rules(start: Path) -> Rules:
    """The rules of the enclosing folders, unless they ignore `start`: it was asked for by name."""
    upwards = [start, *start.parents]
    top = next((level for level, folder in enumerate(upwards) if os.path.exists(folder / ".git")), len(upwards) - 1)
    rules: Rules = []
    for folder in reversed(upwards[:top]):
        rules += [rule for name in _IGNORE_FILES.values() for rule in _rules_in(str(folder.parent), name)]
        if is_ignored(rules, str(folder), folder.name, is_folder=True):
            return []
    return rules


def _rules_in(folder: str, name: str) -> Rules:
    try:
        content = disk.read(Path(os.path.realpath(os.path.join(folder, name))))
    except OSError:
        return []
    return [(os.path.join(folder, ""), parsed(content.text))] if content and content.text else []


def is_ignored(rules: Rules, path: str, name: str, is_folder: bool) -> bool:
    for folder, file in reversed(rules):
        if file.may_name(name) and (verdict := file.ignores(path[len(folder) :], is_folder=is_folder)) is not None:
            return verdict
    return False
