"""Takes out of a rewrite what a small model puts in or leaves out by accident. It blocks."""

import re
import sys
from collections import Counter
from pathlib import Path

from agent_ls.code.prose import prose_lines
from agent_ls.code.python_names import undefined_names, with_imports
from agent_ls.guided.checks import definitions_in, functions_and_types_in, may_go
from agent_ls.guided.project import is_test
from agent_ls.guided.steps import Manner
from agent_ls.workspace.diff import Hunk, apply_hunks, find_hunks, split_lines

_MOST_LINES_DROPPED = 3
_NAME = re.compile(r"[\w$]+")
_SINGLE_QUOTES = re.compile(r"'([^'\"$`\\]*)'")


def tidied(name: str, old: str, new: str, manner: Manner, request: str) -> str:
    new = without_demonstration(name, old, new)
    if manner == Manner.REMOVE:
        new = _without_new_comments(name, old, new)
    elif manner in (Manner.CHANGE, Manner.FIX):
        new = _without_idle_functions(name, old, new, request)
    old_lines, prose = split_lines(old), prose_lines(Path(name), old)
    lost = {each.qualified_name for each in definitions_in(name, old)}
    lost -= {each.qualified_name for each in definitions_in(name, new)}
    allowed = may_go(name, old, manner, request)
    needed = {
        each.line for each in definitions_in(name, old) if each.qualified_name in lost and each.name not in allowed
    }

    def is_of_form(hunk: Hunk) -> bool:
        gone = range(hunk.start, hunk.end)
        without_prose = [old_lines[line] for line in gone if manner == Manner.REMOVE or line not in prose]
        return _substance(hunk.lines) in (_substance([old_lines[line] for line in gone]), _substance(without_prose))

    def is_an_omission(hunk: Hunk) -> bool:
        if not needed.isdisjoint(range(hunk.start, hunk.end)):
            return not _substance(hunk.lines)
        if manner == Manner.REMOVE or _substance(hunk.lines):
            return False
        dropped = _substance(old_lines[hunk.start : hunk.end])
        if set(dropped) <= set(_substance(moved_here)):
            return False
        return manner in (Manner.ADD, Manner.DEFINE) or (manner == Manner.FIX and len(dropped) > _MOST_LINES_DROPPED)

    hunks = [part for hunk in find_hunks(old, new) for part in _line_by_line(hunk)]
    moved_here = [line for hunk in hunks for line in hunk.lines]
    meant = [_within_blank_lines(hunk, old_lines) for hunk in hunks if not (is_of_form(hunk) or is_an_omission(hunk))]
    if not meant and manner in (Manner.CHANGE, Manner.REMOVE):  # Then the form was the point.
        meant = [hunk for hunk in hunks if not is_an_omission(hunk)]
    return with_standard_imports(name, old, apply_hunks(old, meant))


def without_demonstration(name: str, old: str, new: str) -> str:
    """A model likes to end with a comment and a few calls that show its code at work."""
    hunks, lines = find_hunks(old, new), split_lines(new)
    if not hunks or hunks[-1].end < len(split_lines(old)) - 1:
        return new
    start_of_last = hunks[-1].start + sum(hunk.growth for hunk in hunks[:-1])
    functions = functions_and_types_in(name, new)
    after = max([start_of_last, *(each.lines.stop for each in functions)])
    comments = [line for line in sorted(prose_lines(Path(name), new)) if line >= after and not lines[line][0].isspace()]
    if not (functions and comments and start_of_last + len(hunks[-1].lines) == len(lines)):
        return new
    ending, kept = "".join(lines[comments[0] :]), "".join(lines[: comments[0]]).rstrip() + "\n"
    calls_a_function = any(f"{each.name}(" in ending for each in functions)
    is_all_new = not set(_substance(lines[comments[0] :])) & set(_substance(split_lines(old)))
    prints = re.search(r"\bprint\(|console\.log\(", ending)
    return kept if calls_a_function and prints and is_all_new and kept.strip() != old.strip() else new


def with_standard_imports(name: str, old: str, new: str) -> str:
    """A model that sees one function cannot add the import that it needs."""
    missing = (undefined_names(name, new) - undefined_names(name, old)) & sys.stdlib_module_names
    return with_imports(new, sorted(missing)) if missing else new


def _without_idle_functions(name: str, old: str, new: str, request: str) -> str:
    """A model that finds nothing to change writes a new function, which nothing calls and nobody has asked for."""
    mentions = Counter(_NAME.findall(f"{old} {new} {request}"))
    functions = [each for each in functions_and_types_in(name, new) if each.kind == "function" and not each.within]
    idle = {line for each in functions if mentions[each.name] == 1 for line in each.lines}
    if not idle or is_test(name):  # A test is called by its runner.
        return new
    lines, idle_or_prose = split_lines(new), idle | prose_lines(Path(name), new)
    kept, shift = [], 0
    for hunk in find_hunks(old, new):
        start = hunk.start + shift
        added = {line for line in range(start, start + len(hunk.lines)) if lines[line].strip()}
        if not (hunk.start == hunk.end and added & idle and added <= idle_or_prose):
            kept.append(hunk)
        shift += hunk.growth
    return apply_hunks(old, kept)


def _without_new_comments(name: str, old: str, new: str) -> str:
    """Asked to remove something, a model often leaves a comment in its place."""
    known, prose = set(map(str.strip, split_lines(old))), prose_lines(Path(name), new)
    lines = split_lines(new)
    kept = "".join(line for number, line in enumerate(lines) if number not in prose or line.strip() in known)
    changed = {line for hunk in find_hunks(old, new) for line in range(hunk.start, hunk.end)}
    removes_code = bool(changed - prose_lines(Path(name), old))
    return kept if removes_code else new


def _substance(lines: list[str] | tuple[str, ...]) -> list[str]:
    """Leaves out blank lines, spaces at the ends of lines, and the choice between the two kinds of quotes."""
    return [_SINGLE_QUOTES.sub(r'"\1"', line).rstrip() for line in lines if line.strip()]


def _line_by_line(hunk: Hunk) -> list[Hunk]:
    if hunk.growth:
        return [hunk]
    return [Hunk(number, number + 1, (line,)) for number, line in enumerate(hunk.lines, hunk.start)]


def _within_blank_lines(hunk: Hunk, old_lines: list[str]) -> Hunk:
    """Where code is replaced by code, the blank lines around it stay as they were."""
    old = [number for number in range(hunk.start, hunk.end) if old_lines[number].strip()]
    new = [number for number, line in enumerate(hunk.lines) if line.strip()]
    if not (old and new):
        return hunk
    start = new[0] if old[0] > hunk.start else 0
    end = new[-1] + 1 if old[-1] + 1 < hunk.end else len(hunk.lines)
    return Hunk(old[0], old[-1] + 1, hunk.lines[start:end])
