"""The project's files by name, and which of them a text names. Its methods may block."""

import os
import re
import unicodedata
from collections.abc import Collection, Iterable
from contextlib import suppress
from functools import cached_property
from pathlib import Path, PurePosixPath

from agent_ls.code.files import Files
from agent_ls.errors import StoreError, ToolError
from agent_ls.guided.looping import LOOP_FILE
from agent_ls.guided.passages import Passage, passages_of
from agent_ls.wording import one_line
from agent_ls.workspace.inventory import take_inventory
from agent_ls.workspace.skim import skim

MAX_SEARCHED_BYTES = 300_000
_GENERATED = re.compile(r"\.egg-info/|\.lock$|-lock\.(?:json|yaml)$|\.min\.\w+$|\.(?:map|svg|pot?)$")
_TEST = re.compile(r"(?i:(?:^|[/_.-])(?:tests?|specs?|conftest|testdata)(?:[/_.-]|$))|[a-z](?:Tests?|Spec)\.")
_LETTER = r"[^\W\u2e80-\ud7ff]"
"""Chinese, Japanese and Korean words touch a path, so their letters are no part of one."""
_PATH = re.compile(rf"(?:{_LETTER}|[.@+-])*[./](?:{_LETTER}|[./@+-])*{_LETTER}")
_KEY = re.compile(r"""^[ \t]*"?([A-Za-z_][\w.-]*)"?[ \t]*[:=]""", re.MULTILINE)
_PLACE = re.compile(r"""([\w./@+-]++)(?::|", line |\()(\d{1,7})""", re.ASCII)
"""Compilers and tracebacks name a line in one of these ways."""


def is_test(name: str) -> bool:
    return bool(_TEST.search(name))


def is_document(name: str) -> bool:
    return name.lower().endswith((".md", ".rst", ".adoc"))


def keys_in(text: str) -> list[str]:
    """Gives the keys that a text sets, in the form of JSON, YAML, TOML or an INI file."""
    return _KEY.findall(text)


def paths_in(text: str) -> list[str]:
    return list(dict.fromkeys(_PATH.findall(text)))


class Project:
    """This is the project at one moment. Make a new one after a change."""

    def __init__(self, files: Files) -> None:
        self.files = files
        self._roots = files.roots
        self._passages: dict[str, list[Passage]] = {}

    @cached_property
    def _paths(self) -> dict[str, str]:
        paths = {self._roots.name(path): path for path in self.files.paths}
        paths.pop(LOOP_FILE, None)  # It repeats the request, so every search would find it first.
        return paths

    @cached_property
    def names(self) -> list[str]:
        """The shallowest come first. Ignored files and secrets are not among them."""
        return sorted(self._paths, key=lambda name: (name.count("/"), name))

    @cached_property
    def names_with_ignored(self) -> list[str]:
        try:
            return sorted({*self.names, *map(self._roots.name, take_inventory(self._roots).files)})
        except StoreError:
            return self.names

    @cached_property
    def folders(self) -> set[str]:
        return {str(parent) for name in self.names for parent in PurePosixPath(name).parents[:-1]}

    def path(self, name: str) -> Path:
        return self._roots.anchored(name)

    def existing(self, written: str) -> str | None:
        """Gives the name of the file or folder at this path, if there is one in the workspace."""
        if written in self._paths:
            return written
        with suppress(ToolError, OSError, ValueError):
            path = self._roots.resolve(written, follow_link=False)
            if os.path.lexists(path) and path not in self._roots.folders:
                return self._roots.name(path)
        return None

    def matching(self, written: str) -> list[str]:
        """Gives what has this path, or else all whose path ends with it."""
        if exact := self.existing(written):
            return [exact]
        ending = folded(f"/{written.removeprefix('./').strip('/')}")
        found = [name for name in (*self.names, *sorted(self.folders)) if folded(f"/{name}").endswith(ending)]
        return found or [name for name in self.names_with_ignored if folded(f"/{name}").endswith(ending)]

    def named_in(self, text: str) -> list[str]:
        """Gives the files that the text names. A name that several files share stands for them all."""
        whole = folded(text)
        found: dict[int, list[tuple[int, bool, str]]] = {}
        for name in self.names:
            parts = folded(name).split("/")
            if parts[-1] not in whole:
                continue
            # Without an ending, only its folder or a capital tells a name from a word.
            base = name.rpartition("/")[2]
            stands_alone = "." in base or (base in text and not base.islower())
            for start in range(len(parts) if stands_alone else len(parts) - 1):
                written = re.escape("/".join(parts[start:]))
                before = r"(?<![a-z0-9_.-])" if start == 0 and "/" in name else r"(?<![a-z0-9_./-])(?:\./)?"
                for match in re.finditer(rf"{before}{written}(?![a-z0-9_/-]|\.[a-z0-9])", whole):
                    found.setdefault(match.end(), []).append((len(parts) - start, start == 0, name))
        fullest = [each[2] for _, tied in sorted(found.items()) for each in tied if each[:2] == max(tied)[:2]]
        unlisted = filter(None, map(self.existing, paths_in(text)))
        return list(dict.fromkeys([*fullest, *(name for name in unlisted if self.path(name).is_file())]))

    def documents_in(self, text: str) -> list[str]:
        """A name in capitals counts without its ending too. "README" means a file, but "TODO" may not."""
        capitals = set(re.findall(r"\b[A-Z][A-Z_]{2,}\b", text, re.ASCII))
        alluded_to = [name for name in self.names if PurePosixPath(name).stem in capitals]
        return [name for name in [*self.named_in(text), *alluded_to] if is_document(name) and name in self.names]

    def new_paths_in(self, text: str, ending: str = "") -> list[str]:
        """Gives the words that are written as a path, with this ending or one of the project's, and name no file."""
        endings = {ending, *(PurePosixPath(name).suffix for name in self.names)} - {""}
        words = (word.removeprefix("./") for word in paths_in(text))
        return [word for word in words if PurePosixPath(word).suffix in endings and not self.matching(word)]

    def places_in(self, text: str) -> list[Passage]:
        """Gives the passages at each `path:line` of the text, in its order."""
        found = []
        for written, line in dict.fromkeys(_PLACE.findall(text)):
            path = written.removeprefix("//")  # Node.js may give a file's URL.
            names = list(filter(None, [self.existing(path)])) or self.named_in(path)
            if len(names) == 1 and names[0] in self._paths:
                found += [each for each in self.passages(names[0]) if int(line) - 1 in each.lines]
        return list(dict.fromkeys(found))

    def is_defined_outside(self, words: Iterable[str], files: Collection[str]) -> bool:
        """Says whether one of the words is defined in the project, and none of these files has it."""
        for word in words:
            holders = [name for name in self.names if word in self.searched_text(name)]
            if set(holders).isdisjoint(files) and self.files.defining(map(self.path, holders), word):
                return True
        return False

    def text(self, name: str) -> str:
        return self.files.text(self.path(name))

    def searched_text(self, name: str) -> str:
        """It is empty for a file that is generated or very large. It is not kept, so that a search takes no memory."""
        path = self._paths[name]
        if Path(path) in self.files.unsaved:
            return self.text(name)
        with suppress(OSError):
            if not _GENERATED.search(name) and os.path.getsize(path) <= MAX_SEARCHED_BYTES:
                return skim(path) or ""
        return ""

    def passages(self, name: str) -> list[Passage]:
        if name not in self._passages:
            self._passages[name] = passages_of(name, self.text(name), self.files.definitions(self.path(name)))
        return self._passages[name]

    def summary(self, name: str) -> str:
        """Gives the names that the file defines, or the keys that it sets, or else its first words."""
        text = self.text(name)
        defined = [each.name for each in self.files.definitions(self.path(name))]
        keys = [] if is_document(name) else keys_in(text)
        first_words = " ".join(line for line in text[:200].split("\n") if not line.startswith("#!"))
        return one_line(", ".join(dict.fromkeys(defined or keys)), 90) or one_line(first_words, 50)

    def is_code(self, name: str) -> bool:
        return self.files.language(self.path(name)) is not None


def folded(text: str) -> str:
    return unicodedata.normalize("NFC", text).casefold()
