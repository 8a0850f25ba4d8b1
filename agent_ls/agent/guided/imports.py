"""Keeps Python's imports right when a module or a package moves."""

import posixpath
import re

from agent_ls.agent.guided.move import Move

_FROM = re.compile(r"^([ \t]*+)from (\.*+)([\w.]*+) import (\([^()]*+\)|[^#\n]*[^#\s])", re.MULTILINE)
_IMPORT = re.compile(r"^([ \t]*+import )([^#\n]++)", re.MULTILINE)


def after_move(name: str, text: str, move: Move) -> str:
    """`name` is the importing file's path after the move."""
    if not (move.is_a_folder or (move.old.endswith(".py") and move.new.endswith(".py"))):
        return text
    importer = _Importer(name, move)
    text = _FROM.sub(importer.from_line, text)
    text = _IMPORT.sub(importer.import_line, text)
    for old, new in importer.bound.items():
        text = re.sub(
            rf"""(?<![\w./"'-]){re.escape(old)}(?=\.(?!py\b)[A-Za-z_])(?<!from {re.escape(old)})""", new, text
        )
    if "." in (old := _dotted(importer.modules.old).removeprefix("src.")):  # As `mock.patch` names its target.
        text = re.sub(rf"""(?<=["']){re.escape(old)}(?=[."':])""", importer.absolute(old), text)
    return text


class _Importer:
    """A module is a path here, without `.py`."""

    def __init__(self, name: str, move: Move) -> None:
        self.modules = Move(move.old.removesuffix(".py"), move.new.removesuffix(".py"))
        self.folder, self.old_folder = posixpath.dirname(name), posixpath.dirname(move.before(name))
        self.bound: dict[str, str] = {}
        """The names that the code uses for modules, where they change."""
        # A script imports its neighbours by their bare names.
        nearby = [self.old_folder] if move.has_namesake else [self.old_folder, posixpath.dirname(move.old)]
        self._roots = ["", "src", *([] if move.is_in_a_package else nearby)]

    def absolute(self, module: str) -> str:
        for root in self._roots:
            path = posixpath.join(root, module.replace(".", "/"))
            if self.modules.after(root) == root and (moved := self.modules.after(path)) != path:
                return _dotted(moved.removeprefix(f"{root}/" if root else ""))
        return module

    def import_line(self, line: re.Match[str]) -> str:
        def entry(match: re.Match[str]) -> str:
            if (new := self.absolute(match[1])) != match[1] and not match[2]:
                self.bound[match[1]] = new
            return new + (match[2] or "")

        return line[1] + re.sub(r"([\w.]++)( as \w++)?", entry, line[2])

    def from_line(self, line: re.Match[str]) -> str:
        indent, dots, package, names = line.groups()
        source, stem = self._source(dots, package), posixpath.basename(self.modules.old)
        entry = re.search(rf"(?<![\w.])(?<! as ){re.escape(stem)}\b( as \w+)?", names)
        module = self._source(dots, f"{package}.{stem}".lstrip("."))
        parent, _, new_stem = module.rpartition(".")
        parent += "." * (module[:1] == "." and not parent.strip("."))
        if not entry or (parent, new_stem) == (source, stem) or _is_no_module(stem, line.string):
            return f"{indent}from {source} import {names}"
        if not entry[1]:
            self.bound[stem] = new_stem
        before, renamed, after = names[: entry.start()], new_stem + (entry[1] or ""), names[entry.end() :]
        if parent == source:
            return f"{indent}from {source} import {before}{renamed}{after}"
        others = re.findall(r"\w+(?: as \w+)?", re.sub("#.*", "", before + after))
        kept = f"{indent}from {source} import {', '.join(others)}\n" if others else ""
        return f"{kept}{indent}from {parent} import {renamed}" if parent else f"{kept}{indent}import {renamed}"

    def _source(self, dots: str, package: str) -> str:
        """A relative import stays one while the module is in or below the package that it starts from."""
        if not dots:
            return self.absolute(package)
        up = [".."] * (len(dots) - 1)
        target = self.modules.after(posixpath.normpath(posixpath.join(self.old_folder, *up, *package.split("."))))
        path = posixpath.relpath(target, posixpath.join(self.folder, *up) or ".")
        return _dotted(target).removeprefix("src.") if path.startswith("..") else dots + _dotted(path).lstrip(".")


def _is_no_module(name: str, code: str) -> bool:
    """A package may export a function under the name of the module that holds it."""
    uses = re.findall(rf"(?<![\w.]){re.escape(name)}(\.\w|[(),\]])", _FROM.sub("", code))
    return bool(uses) and not any(use.startswith(".") for use in uses)


def _dotted(path: str) -> str:
    return path.replace("/", ".")
