"""Reads a glob as `.gitignore` does, and also in the other ways in which people mean one."""

import os
import re
import unicodedata
from contextlib import suppress
from pathlib import Path

from pathspec import GitIgnoreSpec

from agent_ls.workspace.roots import Roots

_MOST_READINGS = 100
_CHOICE = re.compile(r"\{([^{},]*,[^{}]*)\}")
_BRACKETS = re.compile(r"(?<!\\)\[")


class Glob:
    """A glob may start at the root of the workspace, or at the folder that is searched."""

    def __init__(self, text: str, roots: Roots, folder: str) -> None:
        self._roots, self._folder = roots, os.path.join(folder, "")
        parts = [part.strip() for choice in _choices(text) for part in choice.split(",") if part.strip()]
        self.parts = [part.removeprefix("./") for part in parts if part not in (".", "./")] or ["*"]
        self.is_negated = self.parts[0].startswith("!")
        whole_name = re.sub(r"([][*?#\\])", r"\\\1", text)
        readings = ["*" if self.is_negated else whole_name]
        for part in self.parts:
            readings += _bracket_readings(part) + _bracket_readings(self._through_links(part))
        self._spec = GitIgnoreSpec([])
        for reading in dict.fromkeys(readings):
            with suppress(ValueError, re.error):  # Like git, we pass over a glob that makes no sense.
                self._spec += GitIgnoreSpec.from_lines([_comparable(reading)])

    def matches(self, path: str) -> bool:
        names = {self._roots.name(path)}
        if path.startswith(self._folder):
            names.add(path.removeprefix(self._folder))
        return any(self._spec.match_file(_comparable(name)) for name in names)

    def why_nothing(self) -> str:
        written, real = self._leading_folder(self.parts[0])
        if real and not self._roots.contains(Path(real)):
            return f"The glob matches no file, because {written} is outside the workspace."
        if real:
            return f"The glob matches no file. If {written} is ignored, give it as path."
        if written:
            return f"The glob matches no file, because there is no folder {written}. Start with **/ for any depth."
        return "The glob matches no file. Ignored files are left out, and case matters."

    def _through_links(self, glob: str) -> str:
        """Files are listed under their real folders, so a linked or absolute folder is replaced by its real name."""
        written, real = self._leading_folder(glob)
        if not real:
            return glob
        return "/" + (self._roots.name(real) + glob.removeprefix(written)).removeprefix("./")

    def _leading_folder(self, glob: str) -> tuple[str, str | None]:
        """Gives the folder before the first wildcard as it is written, and its real path if it exists."""
        written = re.split(r"[*?]", glob)[0].rpartition("/")[0]
        for path in (os.path.join(self._folder, written), self._roots.anchored(written)):
            if written and os.path.isdir(path):
                return written, os.path.realpath(path)
        return written, None


def _choices(glob: str) -> list[str]:
    """Expands `{a,b}`. As in a shell, braces without a comma stand for themselves."""
    globs = [glob]
    while len(globs) < _MOST_READINGS and (braces := _CHOICE.search(globs[0])):
        first = globs.pop(0)
        globs += [first[: braces.start()] + choice.strip() + first[braces.end() :] for choice in braces[1].split(",")]
    return globs


def _bracket_readings(glob: str) -> list[str]:
    """In each part of a path, `[team]` may be a set of characters or a real name."""
    readings = [""]
    for part in glob.split("/"):
        spellings = {part, _BRACKETS.sub(r"\\[", part)}
        readings = [f"{start}/{spelling}" for start in readings for spelling in spellings][:_MOST_READINGS]
    return [reading[1:] for reading in readings]


def _comparable(name: str) -> str:
    """An accent has two spellings in Unicode, and pathspec's wildcards stop at a newline."""
    return unicodedata.normalize("NFC", name).replace("\n", "\N{SYMBOL FOR NEWLINE}")
