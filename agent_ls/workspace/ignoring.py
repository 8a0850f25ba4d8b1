"""Finds out what the ignore files say, in a repository or not. Git is asked, or dulwich where git does not run."""

import codecs
import io
import os
import tempfile
from contextlib import suppress
from operator import attrgetter
from pathlib import Path
from typing import TYPE_CHECKING

from agent_ls.workspace import disk
from agent_ls.workspace.git import Git, Repository, enclosing_entry
from agent_ls.workspace.roots import Roots

if TYPE_CHECKING:
    from dulwich.ignore import Pattern

CACHES_AND_DEPENDENCIES = frozenset(
    {"node_modules", "__pycache__", ".mypy_cache", ".pytest_cache", ".ruff_cache", ".hypothesis", ".tox", ".nox"}
)
_IGNORE_FILES = (".git/info/exclude", ".gitignore")


class Ignored:
    """Follows a walk down from `start`, and learns which paths are ignored. What is tracked makes no difference."""

    def __init__(self, git: Git, roots: Roots, start: Path) -> None:
        self.paths: set[str] = set()
        self._git, self._start = git, start
        self._answered_by_git: set[str] = set()
        self._rules: dict[str, list[tuple[str, Pattern]]] = {}
        entry = enclosing_entry(start)
        tops = [entry.parent] if entry else roots.outermost
        for folder in reversed(start.parents):
            if any(map(folder.is_relative_to, tops)):
                self.enter(str(folder), entries_of(str(folder)))
        if self.paths.intersection(map(str, (start, *start.parents))):  # It was asked for by name.
            self.paths, self._answered_by_git, self._rules = set(), set(), {}

    def enter(self, folder: str, entries: list[os.DirEntry[str]]) -> None:
        """Makes `paths` complete for these entries. The folder's parent must have been entered before."""
        names, parent = {entry.name for entry in entries}, os.path.dirname(folder)
        rules = [] if ".git" in names else self._rules.get(parent, [])
        has_own_rules = ".git" in names or (".gitignore" in names and os.path.isfile(f"{folder}/.gitignore"))
        is_answered = ".git" not in names and parent in self._answered_by_git
        if is_answered or (has_own_rules and not rules and self._ask_git(Path(folder))):
            self._answered_by_git.add(folder)
            return
        self._rules[folder] = rules = _rules_of(folder) + rules if has_own_rules else rules
        if rules:
            self.paths.update(entry.path for entry in entries if _is_ignored(rules, entry))

    def _ask_git(self, top: Path) -> bool:
        """Lends the folder an empty repository, whose config and index have no say. Returns whether git answered."""
        place = self._start if self._start.is_relative_to(top) else top
        with suppress(OSError), tempfile.TemporaryDirectory() as name:
            empty = Path(name)
            for part in ("objects", "refs", "info"):
                (empty / part).mkdir()
            (empty / "HEAD").write_text("ref: refs/heads/main\n")
            # Git would spend its time in these, and no walk enters them.
            (empty / "info/exclude").write_text("".join(f"{cache}/\n" for cache in CACHES_AND_DEPENDENCIES))
            excludes = top / _IGNORE_FILES[0]
            setting = f"core.excludesFile={excludes if excludes.is_file() else os.devnull}"
            status = ("status", "--porcelain", "-z", "--ignored=matching", "--untracked-files=normal", "--", place)
            listed = Repository(self._git, top, empty, empty).run("-c", setting, "--literal-pathspecs", *status)
            lines = (listed or "").split("\0")
            self.paths.update(os.path.join(top, line[3:].rstrip("/")) for line in lines if line.startswith("!! "))
            return listed is not None
        return False


def entries_of(folder: str) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(folder) as entries:
            return sorted(entries, key=attrgetter("name"))
    except OSError:
        return []


def _rules_of(folder: str) -> "list[tuple[str, Pattern]]":
    """Gives the folder's own patterns, the strongest first, each with the folder that it speaks for."""
    from dulwich.ignore import IgnoreFilter, read_ignore_patterns

    lines: list[bytes] = []
    for name in _IGNORE_FILES:
        with suppress(OSError):
            if content := disk.read(Path(folder, name)):
                lines += read_ignore_patterns(io.BytesIO(content.data.removeprefix(codecs.BOM_UTF8)))
    return [(os.path.join(folder, ""), pattern) for pattern in reversed(IgnoreFilter(lines).patterns)]


def _is_ignored(rules: "list[tuple[str, Pattern]]", entry: os.DirEntry[str]) -> bool:
    is_folder = entry.is_dir(follow_symlinks=False)
    for folder, pattern in rules:
        if pattern.matches(os.fsencode(entry.path.removeprefix(folder)), is_folder):
            return pattern.is_exclude
    return False
