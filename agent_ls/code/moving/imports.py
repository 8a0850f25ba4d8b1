"""Keeps Python's imports right when a module or a package moves."""

import posixpath
import re
from collections.abc import Iterator
from itertools import product

from agent_ls.code.moving.move import Move

_FROM = re.compile(r"^([ \t]*+)from (\.*+)([\w.]*+) import (\([^()]*+\)|[^#\n]*[^#\s])", re.MULTILINE)
_IMPORT = re.compile(r"^([ \t]*+)import ([^#\n]++)", re.MULTILINE)
_ENTRY = re.compile(r"([\w.]++)(?: as (\w++))?")


def after_move(name: str, text: str, move: Move) -> str:
    """`name` is the importing file's path after the move."""
    if not (move.is_a_folder or (move.old.endswith(".py") and move.new.endswith(".py"))):
        return text
    importer = _Importer(name, move)
    text = _FROM.sub(importer.from_line, importer.with_attributes_followed(text))
    text = _IMPORT.sub(importer.import_line, text)
    for old, new in importer.bound.items():
        text = _with_uses_renamed(text, old, new)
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

    def with_attributes_followed(self, code: str) -> str:
        """After `import shop`, code reaches `shop.cart` with no import that names it."""
        parts = self.modules.old.split("/")
        if f".{parts[-1]}." not in code:
            return code
        tails = [".".join(parts[start:]) for start in range(1, len(parts))]
        imported = {name for _, names in _IMPORT.findall(code) for name, _ in _ENTRY.findall(names)}
        lacking: dict[int, str] = {}
        for (line, local, dots, package), tail in product(_imported_names(code), tails):
            used, source = f"{local}.{tail}", self._source(dots, package)
            module = self._source(dots, f"{package}.{tail}")
            if module == f"{source}.{tail}" or _with_uses_renamed(code, used, "") == code:
                continue
            if module.startswith(f"{source}."):
                self.bound[used] = local + module.removeprefix(source)
                continue
            self.bound[used] = _dotted(self.modules.new).removeprefix("src.")
            if not any(f"{name}.".startswith(f"{used}.") for name in imported):
                lacking[line.start()] = f"{line[1]}import {self.bound[used]}\n"
        for position in sorted(lacking, reverse=True):
            code = code[:position] + lacking[position] + code[position:]
        return code

    def import_line(self, line: re.Match[str]) -> str:
        def entry(match: re.Match[str]) -> str:
            if (new := self.absolute(match[1])) != match[1] and not match[2]:
                self.bound[match[1]] = new
            return new + match[0].removeprefix(match[1])

        return f"{line[1]}import {_ENTRY.sub(entry, line[2])}"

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


def _imported_names(code: str) -> Iterator[tuple[re.Match[str], str, str, str]]:
    """Each with its line, and with the dots and the path of what it stands for."""
    for line in _IMPORT.finditer(code):
        for module, alias in _ENTRY.findall(line[2]):
            top = module.partition(".")[0]
            yield line, alias or top, "", module if alias else top
    for line in _FROM.finditer(code):
        for name, alias in _ENTRY.findall(re.sub("#.*", "", line[4])):
            yield line, alias or name, line[2], f"{line[3]}.{name}".lstrip(".")


def _with_uses_renamed(code: str, old: str, new: str) -> str:
    """Import lines are passed over: they have their new names, which may begin with the old one."""
    use = rf"""(?<![\w./"'-]){re.escape(old)}(?=\.(?!py\b)[A-Za-z_])"""
    return re.sub(rf"(?m)(^[ \t]*+(?:import [^#;\n]++|from \S++ import ))|{use}", lambda match: match[1] or new, code)


def _is_no_module(name: str, code: str) -> bool:
    """A package may export a function under the name of the module that holds it."""
    uses = re.findall(rf"(?<![\w.]){re.escape(name)}(\.\w|[(),\]])", _FROM.sub("", code))
    return bool(uses) and not any(use.startswith(".") for use in uses)


def _dotted(path: str) -> str:
    return path.replace("/", ".")
