"""Takes out of a rewrite what small models put in or leave out by accident."""

import re
import sys
from collections.abc import Sequence

from agent_ls.guided.outline import definitions
from agent_ls.guided.project import whole_word
from agent_ls.guided.review import asks_for_removal
from agent_ls.guided.syntax import undefined_names
from agent_ls.guided.units import blocks
from agent_ls.workspace.diff import Hunk, apply_hunks, find_hunks, split_lines

_DEMONSTRATION = re.compile(
    r"\n+(?:#|//|/\*) *(?:example|usage|test(?:ing|s)? (?:the|case))[^\n]*\n.*\Z", re.I | re.DOTALL
)
_COMMENT = re.compile(r'\s*(?:#(?![a-z])|//|/\*|\*|--|""")')
_REMARK = (
    r"(?:#|//) (?:Change(?:d|:| here| this)|Added|Updated|Fixed|Modified|Corrected|New (?:line|function|code))[^\n]*"
)
_SELF_REMARK = re.compile(rf"^[ \t]*{_REMARK}\n|[ \t]+{_REMARK}", re.MULTILINE)
_IN_ITS_PLACE = re.compile(r"^[ \t]*+(?:#|//) (?:remov|delet)(?:ed|ing)\b.*\n", re.MULTILINE | re.IGNORECASE)
_ABOUT_FORM = re.compile(r"quotes|indent|reformat|whitespace|blank line|comment|docstring", re.IGNORECASE)
_TIGHT_DEFINITION = re.compile(r"(?<=\S)\n\n(?=def |class )")
_IMPORT = re.compile(r"(?:import|from) \S+[^(\\]*\n")


def without_demonstration(new: str, old: str = "") -> str:
    match = _DEMONSTRATION.search(new)
    return new[: match.start()] if match and match[0].strip().partition("\n")[0] not in old else new


def tidied(old: str, new: str, request: str) -> str:
    old_lines, body = split_lines(old), old.rstrip()
    new = _SELF_REMARK.sub(lambda match: match[0] if match[0] in old else "", without_demonstration(new, old))
    new = new.rstrip() + (old[len(body) :] if body else "\n")
    may_remove, is_about_form = asks_for_removal(request), bool(_ABOUT_FORM.search(request))
    if may_remove and not is_about_form:
        new = _IN_ITS_PLACE.sub(lambda match: match[0] if match[0] in old else "", new)
    new = new if may_remove else _with_omitted_definitions(old, new)
    if "\n\n\n" in old and not _TIGHT_DEFINITION.search(old):
        new = _TIGHT_DEFINITION.sub("\n\n\n", new)
    new_lines = set(map(str.strip, split_lines(new)))

    def is_meant(hunk: Hunk) -> bool:
        gone = old_lines[hunk.start : hunk.end]
        if is_about_form:
            return [line.rstrip() for line in gone] != [line.rstrip() for line in hunk.lines]
        if not (may_remove or "".join(hunk.lines).strip()):
            lost = [line for line in gone if line.strip() not in new_lines and not _COMMENT.match(line)]
            is_at_edge = hunk.start == 0 or hunk.end == len(old_lines)
            if len(lost) > 2 or (lost and is_at_edge) or _declares_what_is_used(lost, new):
                return False
        uncommented = [line for line in gone if may_remove or not _COMMENT.match(line)]
        return _substance(hunk.lines) not in (_substance(gone), _substance(uncommented))

    hunks = [hunk if is_about_form else _within_blank_lines(hunk, old_lines) for hunk in find_hunks(old, new)]
    return apply_hunks(old, [part for hunk in hunks for part in _line_by_line(hunk) if is_meant(part)])


def keeping(lines: Sequence[str], old: str, new: str) -> str:
    """Asked for the same again, a model tends to write the second case over the first."""
    hunks, old_lines = find_hunks(old, new) if lines else [], split_lines(old)

    def beside(hunk: Hunk) -> Hunk:
        gone = old_lines[hunk.start : hunk.end]
        is_overwritten = gone and not hunk.growth and "".join(gone).strip() == "".join(lines).strip()
        # A line that still holds all its words has been extended.
        is_extended = set(re.findall(r"\w+", "".join(gone))) <= set(re.findall(r"\w+", "".join(hunk.lines)))
        return Hunk(hunk.end, hunk.end, hunk.lines) if is_overwritten and not is_extended else hunk

    return apply_hunks(old, list(map(beside, hunks))) if hunks else new


def with_standard_imports(name: str, old: str, new: str) -> str:
    """A model that sees one function cannot add the import that it needs."""
    missing = (undefined_names(name, new) - undefined_names(name, old)) & sys.stdlib_module_names
    if not missing:
        return new
    lines = split_lines(new)
    imports = [number for number, line in enumerate(lines) if _IMPORT.fullmatch(line) and "__future__" not in line]
    added = [f"import {module}\n" for module in sorted(missing)]
    opening = re.match(r'(?:#.*\n|\n|"""(?s:.*?)"""\n|from __future__.*\n)*', new)
    at = imports[0] if imports else opening[0].count("\n") if opening else 0
    return "".join([*lines[:at], *added, *([] if imports else ["\n"]), *lines[at:]])


def _declares_what_is_used(lines: Sequence[str], code: str) -> bool:
    declared = re.findall(r"^\s*(?:const|let|var)\b([^=]+)=", "".join(lines), re.MULTILINE)
    return any(whole_word(name).search(code) for name in re.findall(r"\w+", " ".join(declared)))


def _substance(lines: Sequence[str]) -> list[str]:
    """Without blank lines, spaces at the ends of lines, and the choice between the two kinds of quotes."""
    quoted = (re.sub(r"'([^'\"$`\\]*)'", r'"\1"', line) for line in lines)
    return [line.rstrip() for line in quoted if line.strip()]


def _within_blank_lines(hunk: Hunk, old_lines: Sequence[str]) -> Hunk:
    """Where code is replaced by code, the blank lines around it stay as they were."""
    old = [number for number in range(hunk.start, hunk.end) if old_lines[number].strip()]
    new = [number for number, line in enumerate(hunk.lines) if line.strip()]
    if not (old and new):
        return hunk
    start, end = new[0] if old[0] > hunk.start else 0, new[-1] + 1 if old[-1] + 1 < hunk.end else len(hunk.lines)
    return Hunk(old[0], old[-1] + 1, hunk.lines[start:end])


def _line_by_line(hunk: Hunk) -> list[Hunk]:
    if hunk.growth:
        return [hunk]
    return [Hunk(number, number + 1, (line,)) for number, line in enumerate(hunk.lines, hunk.start)]


def _with_omitted_definitions(old: str, new: str) -> str:
    """If the model gave only the definitions that it changed or added, they are put into the old text."""
    if set(definitions(old)) <= set(definitions(new)):
        return new
    merged, position = named_blocks(old), None
    names = [name for name, _ in merged]
    given = [(name, text) for name, text in named_blocks(new) if name]
    if not given or sum(name in names for name, _ in given) == sum(map(bool, names)):
        return new
    for name, text in given:
        if name in names:
            position = names.index(name)
            merged[position] = name, text.rstrip() + _ending(merged[position][1])
        else:
            position = max(number for number, each in enumerate(names) if each) if position is None else position
            last_name, last = merged[position]
            gap = "\n\n\n" if "\n\n\n" in old else "\n\n"
            merged[position] = last_name, last.rstrip() + gap + text.rstrip() + _ending(last)
    return "".join(text for _, text in merged)


def named_blocks(text: str) -> list[tuple[str | None, str]]:
    """The outermost blocks, each with what it defines."""
    lines, found = split_lines(text), list[str]()
    for span in blocks(lines, range(len(lines))):
        block = "".join(lines[span.start : span.stop])
        found[-1:] = [found[-1] + block] if found and block[:1].isspace() else [*found[-1:], block]
    return [(next(iter(definitions(block)), None), block) for block in found]


def _ending(text: str) -> str:
    return text[len(text.rstrip()) :]
