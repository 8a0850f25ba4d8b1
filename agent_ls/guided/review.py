"""Checks a rewrite before anyone sees it, and turns it into exact edits."""

import re
from collections import Counter
from pathlib import Path

from agent_ls.code.syntax import syntax_errors
from agent_ls.guided.outline import definitions, outline
from agent_ls.guided.syntax import undefined_names
from agent_ls.workspace.diff import Hunk, apply_hunks, find_hunks, split_lines
from agent_ls.workspace.placeholders import placeholder_in

NO_CHANGE = "it changed nothing"
_REMOVES = re.compile(r"\b(?:remov|delet|drop|rid\b|strip|simplif|refactor|rewrit|replac|merg|inlin|short|clean)", re.I)
_MOST_LINES_LOST = 4
_WITH_OVERLOADS = (".rs", ".go", ".java", ".cs", ".cpp", ".cc", ".hpp")
_ELISION = re.compile(r"rest of the|remains? (?:the same|unchanged)|existing code", re.IGNORECASE)


def asks_for_removal(request: str) -> bool:
    return bool(_REMOVES.search(request))


def objection(name: str, old: str, new: str, request: str) -> str | None:
    """What is wrong with `new` as the whole text of the file, if anything."""
    if new == old:
        return NO_CHANGE
    if len(syntax_errors(Path(name), new)) > len(syntax_errors(Path(name), old)):
        return "it had a syntax error"
    hunks = find_hunks(old, new)
    if placeholder_in(hunks) or len(_ELISION.findall(new)) > len(_ELISION.findall(old)):
        return "it replaced code by a placeholder"
    if unknown := undefined_names(name, new) - undefined_names(name, old):
        return f"it used {min(unknown)}, which is not defined"
    counts, old_counts = _definition_counts(name, new), _definition_counts(name, old)
    if any(count > max(1, old_counts[each]) for each, count in counts.items()):
        return "it repeated a definition"
    lost = set(definitions(old)) - set(definitions(new))
    unasked = [definition for definition in lost if definition.lower() not in request.lower()]
    shrinks = (
        not asks_for_removal(request) and sum(-hunk.growth for hunk in hunks if hunk.growth < 0) > _MOST_LINES_LOST
    )
    if shrinks or (old.strip() and not new.strip()) or (unasked and not (asks_for_removal(request) and len(lost) == 1)):
        return "it dropped code"
    return None


def _definition_counts(name: str, text: str) -> Counter[tuple[str, ...]]:
    """Where a name may be defined many times, as an overload or for a trait, the whole first line tells them apart."""
    lines, path, counts = split_lines(text), list[str](), Counter[tuple[str, ...]]()
    for each in outline(text):
        path[len(each.within) :] = [lines[each.span.start].strip() if name.endswith(_WITH_OVERLOADS) else each.name]
        counts[tuple(path)] += 1
    return counts


def as_edits(old: str, new: str) -> list[dict[str, str]]:
    """Arguments for edit_file. Each edit takes in neighbouring lines until it is unique at its turn."""
    edits, text, shift = [], old, 0
    for hunk in find_hunks(old, new):
        lines, start, end = split_lines(text), hunk.start + shift, hunk.end + shift
        for margin in range(len(lines) + 1):
            before, after = "".join(lines[max(0, start - margin) : start]), "".join(lines[end : end + margin])
            wanted = before + "".join(lines[start:end]) + after
            if text.find(wanted) == text.rfind(wanted):
                break
        edits.append({"old_string": wanted, "new_string": before + "".join(hunk.lines) + after})
        text, shift = apply_hunks(text, [Hunk(start, end, hunk.lines)]), shift + hunk.growth
    return edits
