"""Takes out a function that nothing uses. Asked to leave something out, a small model tends to copy it anyway."""

import re

from agent_ls.guided.outline import outline
from agent_ls.guided.project import Project, is_prose, whole_word
from agent_ls.workspace.diff import split_lines

_VERB = r"\b(?:remove|delete|drop|get rid of)"
_NOUN = r"(?: function| method| helper)?"
_END = r"(?: (?:from|in) \S+)?(?: please)? *(?:[.,;!?](?:\s|$)|$)"
_OF_THE_NAME = rf"{_VERB} (?:(?:the|unused|old|dead|function|method|helper) )*`?{{name}}(?:\(\))?`?{_NOUN}{_END}"
_OF_IT = rf"(?:`{{name}}`|\b{{name}}\(\))(?:[^(`]*[.,;] )(?:so |please )*{_VERB} it{_END}"
_UNUSED = re.compile(
    r"\bno(?:thing|body| one) (?:calls|uses)|[)`] is (?:unused|dead|(?:never|no longer) (?:used|called))", re.IGNORECASE
)
"""Without these words, "it" may be something inside the function."""
_KIND = re.compile(r"\b(?:function|method|helper)\b|\(\)|`|_|[a-z][A-Z]")
_LEADS_IN = re.compile(r"\s*(?:@|#(?![a-z])|//|/\*|\*)")
_EXPORTS = re.compile(r"^(?:module\.exports = |export |__all__ = )[{\[][^{}\[\]]*[}\]]", re.MULTILINE)


def without_function(project: Project, file: str, request: str) -> tuple[str, str] | None:
    """The function's name and the file without it. None if more or less is asked for, or if something uses it."""
    text = project.texts[file]
    unwanted = [each for each in outline(text) if not each.is_group and _is_to_go(each.name, request)]
    if len(unwanted) != 1:
        return None
    name, lines = unwanted[0].name, split_lines(text)
    start, stop = unwanted[0].span.start, unwanted[0].span.stop
    while start and _LEADS_IN.match(lines[start - 1]):
        start -= 1
    gap_before = len(lines[:start]) - len(split_lines("".join(lines[:start]).rstrip()))
    gap_after = next((count for count, line in enumerate(lines[stop:]) if line.strip()), 0)
    start, stop = (start - gap_before, stop) if gap_before else (start, stop + gap_after)
    entry = rf"""["']?{whole_word(name).pattern}["']?"""
    rest = "".join([*lines[:start], *lines[stop:]])
    rest = _EXPORTS.sub(
        lambda listing: re.sub(rf"{entry},\s*(?=[\w\"'])|,\s*{entry}(?=,?\s*[}}\]])", "", listing[0]), rest
    )
    users = [each for each in project.containing(name) if each != file and not is_prose(each)]
    return None if users or whole_word(name).search(rest) else (name, rest)


def _is_to_go(name: str, request: str) -> bool:
    """A plain word may be a function's name by chance, so it has to be marked as one."""
    if name not in request or re.search(r"\b(?:and|then|instead)\b|n['’]t (?:remove|delete|drop)", request, re.I):
        return False
    patterns = [_OF_THE_NAME, _OF_IT] if _UNUSED.search(request) else [_OF_THE_NAME]
    found = (re.search(each.format(name=re.escape(name)), request, re.IGNORECASE) for each in patterns)
    return any(match and _KIND.search(match[0]) for match in found)
