"""Finds skills and command files. Both are prompts that a user calls as `/NAME`, and a model may pick a skill."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from typing import Self

from agent_ls.custom import front_matter
from agent_ls.custom.instruction_files import filled_file
from agent_ls.custom.places import Place, home_place, project_places
from agent_ls.errors import UsageError, os_errors_as
from agent_ls.wording import one_line
from agent_ls.workspace.roots import Roots

SKILL_FOLDERS = (".agents/skills", ".claude/skills")
COMMAND_FOLDERS = (".agents/commands", ".claude/commands", ".opencode/commands", ".opencode/command")
HOME_COMMAND_FOLDERS = (".config/opencode/commands", ".config/opencode/command")
MAX_DESCRIPTION = 1024
MAX_DEPTH = 3
_NAME = re.compile(r"\w[\w.-]{0,63}")


@dataclass(frozen=True)
class PromptFile:
    name: str
    description: str
    body: str
    location: str
    """`read_file` takes this name for it."""
    is_the_projects: bool
    argument_hint: str = ""
    skill_folder: Path | None = None
    is_for_the_model: bool = False


@dataclass
class PromptFiles:
    by_name: dict[str, PromptFile] = field(default_factory=dict)
    broken: dict[str, str] = field(default_factory=dict)
    """Each name leads to a sentence that says what is wrong with its file."""

    @classmethod
    def find(cls, roots: Roots) -> Self:
        """Of two with one name, the nearer to the workspace wins, and there a skill wins over a command."""
        found = cls()
        for place in [*reversed(project_places(roots)), home_place(roots)]:
            for written, path, is_a_skill in _listed(place):
                name = re.sub(r"[^\w.:-]+", "-", written).lower()
                try:
                    file = _loaded(place, name, path, is_a_skill)
                    found.by_name.setdefault(file.name, file)
                except UsageError as error:
                    found.broken.setdefault(name, f"{place.name(path)} is not used. {error}")
        return found

    @property
    def skills(self) -> list[PromptFile]:
        return [each for each in self.by_name.values() if each.skill_folder]


def _listed(place: Place) -> Iterator[tuple[str, Path, bool]]:
    for folder in SKILL_FOLDERS:
        yield from ((path.parent.name, path, True) for path in _skills_in(place.folder / folder))
    for folder in (*COMMAND_FOLDERS, *(HOME_COMMAND_FOLDERS if place.is_home else ())):
        top = place.folder / folder
        yield from ((":".join(path.relative_to(top).with_suffix("").parts), path, False) for path in _commands_in(top))


def _skills_in(folder: Path, depth: int = 1) -> Iterator[Path]:
    for entry in _entries(folder):
        if skill := filled_file(entry, "SKILL.md"):
            yield skill
        elif depth < MAX_DEPTH:
            yield from _skills_in(entry, depth + 1)


def _commands_in(folder: Path, depth: int = 1) -> Iterator[Path]:
    for entry in _entries(folder):
        if entry.suffix.lower() == ".md" and entry.stem.upper() != "README":
            yield entry
        elif depth < MAX_DEPTH:
            yield from _commands_in(entry, depth + 1)


def _entries(folder: Path) -> list[Path]:
    try:
        return [folder / name for name in sorted(os.listdir(folder)) if not name.startswith(".")]
    except OSError:
        return []


def _loaded(place: Place, name: str, path: Path, is_a_skill: bool) -> PromptFile:
    with os_errors_as(UsageError, "It cannot be read"):
        status = path.stat()
    stamp = (status.st_ino, status.st_mtime_ns, status.st_size)
    return _read(place, name, path, is_a_skill, stamp)


@lru_cache(maxsize=4096)  # Each key of a completion lists them anew, so that a new file works at once.
def _read(place: Place, name: str, path: Path, is_a_skill: bool, stamp: object) -> PromptFile:
    document = front_matter.parse(place.read(path))
    description = document.text("description")
    if is_a_skill and not description:
        raise UsageError("It has no description in its front matter.")
    if not (document.body or description):
        raise UsageError("It is empty.")
    file = PromptFile(
        name,
        one_line(description or document.body.partition("\n")[0].lstrip("# "), MAX_DESCRIPTION),
        document.body or description,
        place.name(path),
        is_the_projects=not place.is_home,
        argument_hint=document.text("argument-hint"),
    )
    if not is_a_skill:
        return file
    own_name = document.text("name")
    return replace(
        file,
        name=own_name.lower() if _NAME.fullmatch(own_name) else name,  # Some give a title there.
        skill_folder=place.real(path.parent),
        is_for_the_model=document.text("disable-model-invocation").lower() not in ("true", "yes"),
    )
