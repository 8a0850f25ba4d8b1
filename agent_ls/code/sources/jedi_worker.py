"""Reads one job of `jedi.py` as JSON, and prints the definitions of its places. It imports nothing of ours."""

import json
import os
import sys
import sysconfig
import time
from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

import jedi

Place = tuple[str, int, int]


class Resolver:
    def __init__(self, job: dict[str, Any]) -> None:
        jedi.settings.cache_directory = job["cache"]
        jedi.settings.auto_import_modules = []
        self._name: str = job["name"]
        self._texts: dict[str, str] = job["texts"]
        self._project = jedi.Project(job["root"], sys_path=_import_folders(Path(job["root"]), self._texts))
        self._script_of = lru_cache(maxsize=1)(lambda path: self._script(path, self._texts[path]))
        for path in job["preload"]:  # That puts its text into jedi's cache, where imports look before the disk.
            self._script_of(path)

    def definitions(self, path: str, line: int, column: int, is_quoted: bool) -> list[Place]:
        if not is_quoted:
            return _places(self._script_of(path).goto(line + 1, column + 1, follow_imports=True))
        # jedi does not look into strings, so the name is resolved at the end of a copy of the file.
        copy = str(Path(path).with_name("_copy_.py"))
        found = _places(self._script(copy, f"{self._texts[path]}\n{self._name}").goto(follow_imports=True))
        return [(path if where == copy else where, line, column) for where, line, column in found]

    def in_the_same_file(self, path: str, line: int, column: int) -> list[Place]:
        """Going to a definition gives only the assignments that can reach a place. This gives the others too."""
        return _places(self._script_of(path).get_references(line + 1, column + 1, scope="file"))

    def _script(self, path: str, text: str) -> Any:
        # Any other environment would mean running its interpreter, which may lie in the workspace.
        return jedi.Script(text, path=path, project=self._project, environment=jedi.InterpreterEnvironment())


def _places(names: Iterable[Any]) -> list[Place]:
    return [(str(name.module_path), name.line - 1, name.column) for name in names if name.module_path and name.line]


def _import_folders(root: Path, paths: Iterable[str]) -> list[str]:
    """Our own libraries are left out, because one of them may have the project's name."""
    folders = [root / "src"]
    for path in map(Path, paths):
        packages = [folder for folder in path.parents if (folder / "__init__.py").exists()]
        folders += [package.parent for package in packages[-1:]]
    standard_library = Path(sysconfig.get_path("stdlib"))
    folders += [standard_library, standard_library / "lib-dynload"]
    active = filter(None, map(os.environ.get, ("VIRTUAL_ENV", "CONDA_PREFIX")))
    for environment in (root / ".venv", root / "venv", *map(Path, active)):
        folders += environment.glob("lib/python*/site-packages")
    return list(dict.fromkeys(map(str, folders)))


def main() -> None:
    job = json.load(sys.stdin)
    resolver = Resolver(job)
    answers: list[list[Place]] = []
    deadline = None
    for path, line, column, is_quoted in job["places"]:
        answers.append([])
        with suppress(Exception):  # jedi fails on some code. Such a place counts as unresolved.
            answers[-1] += resolver.definitions(path, line, column, is_quoted)
            if job["withItsFile"] and len(answers) == 1:
                answers[-1] += resolver.in_the_same_file(path, line, column)
        deadline = deadline or time.monotonic() + job["seconds"]  # The first question has also loaded the builtins.
        if time.monotonic() > deadline:
            break
    json.dump(answers, sys.stdout)


if __name__ == "__main__":
    main()
