"""Renames a function, class or variable. The program puts the new name in, and so cannot mistype it."""

import re
from collections.abc import Callable
from functools import partial
from pathlib import PurePosixPath

from agent_ls.guided import editing, scoping, variables
from agent_ls.guided.following import follow
from agent_ls.guided.outline import definitions, outline
from agent_ls.guided.project import Project, is_prose, whole_word
from agent_ls.guided.work import GiveUp, Work

_JAVASCRIPT_METHODS = (
    "catch concat delete filter has includes log map match parse push reduce set shift slice test then"
)
_BUILT_IN_METHODS = frozenset(
    [*dir(dict), *dir(list), *dir(set), *dir(str), *"open close read write".split(), *_JAVASCRIPT_METHODS.split()]
)
_STRING = r'''"""(?s:.*?)"""|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*\''''
_Judge = Callable[[str], object]
"""Tells by the text before a name whether it is the one to rename."""


async def rename(work: Work, old: str, new: str) -> None:
    project, request = work.project, work.request
    everywhere = project.containing(old)
    is_distinctive = bool(re.search(r"_|[a-z][A-Z]", old))
    defined = [each for name in everywhere for each in outline(project.texts[name]) if each.name == old]
    if not defined and await scoping.rename(work, old, new):
        return None
    if not (is_distinctive or defined):  # It may be a local variable, and a common word.
        return await editing.edit(work)
    is_limited = request.targets and re.search(r"\b(?:only|just) in\b|\S\.\w+`? only\b", request.text, re.IGNORECASE)
    files = [name for name in everywhere if name not in request.spared and (name in request.targets or not is_limited)]
    for name in files:
        if new in definitions(project.texts[name]):
            raise GiveUp(f"I did not rename {old}: {name} has a {new} already.")
    is_ambiguous = old in _BUILT_IN_METHODS
    classes = [each.within[-1] for each in defined if each.within]
    modules = [PurePosixPath(name).stem for name in everywhere]

    def renamed(name: str, text: str) -> str:
        if is_ambiguous:
            is_ours = _is_a_method_of(classes, name, text) if classes else _is_a_function_of(modules)
            return with_identifier_renamed(name, text, old, new, is_ours)
        return whole_word(old).sub(new, text) if is_distinctive else with_identifier_renamed(name, text, old, new)

    if not (changed := await follow(work, files, renamed)):
        raise GiveUp(f"I found no use of {old} as a name there.")
    work.voice.say(f"I renamed {old} to {new} in {', '.join(changed)}.")
    if left := [name for name in files if is_ambiguous and f".{old}(" in project.texts[name]]:
        work.voice.say(f"Please check the calls of .{old}() in {', '.join(left)}: they may be another type's.")
    return None


def is_defined(project: Project, word: str) -> bool:
    files = [name for name in project.containing(word) if not is_prose(name)]
    assignment = re.compile(rf"\b{re.escape(word)} *=(?!=)")
    texts = (project.texts[name] for name in files)
    return any(variables.called(word, project, files)) or any(
        word in definitions(text) or assignment.search(text) for text in texts
    )


def _is_a_method_of(classes: list[str], name: str, text: str) -> _Judge:
    any_class = "|".join(map(re.escape, classes))
    instances = re.findall(rf"\b(\w++)(?: = (?:new )?|: )(?:{any_class})\b", text)
    receivers = "|".join(["self", "this", "cls", rf"\w*(?:{any_class})(?:\([^()]*\))?", *instances])
    alone = r"\bdef $" if name.endswith(".py") else r"(?<!\.)$"  # Python has an `open` and a `format` of its own.
    return re.compile(rf"\b(?:{receivers})\.$|{alone}", re.IGNORECASE).search


def _is_a_function_of(modules: list[str]) -> _Judge:
    return re.compile(rf"\b(?:{'|'.join(map(re.escape, modules))}|exports)\.$|(?<!\.)$").search


def with_identifier_renamed(name: str, text: str, old: str, new: str, is_ours: _Judge | None = None) -> str:
    """For a name that is a common word too: prose, comments and strings keep it, unless they quote it as code."""

    def replacing(pattern: str) -> Callable[[str], str]:
        def replacement(match: re.Match[str]) -> str:
            return new if not is_ours or is_ours(match.string[max(0, match.start() - 60) : match.start()]) else old

        return partial(re.sub, pattern, replacement)

    word = whole_word(old).pattern
    quoted = rf"(?<=`){word}|{word}(?=\()"
    if is_prose(name):
        return replacing(quoted)(text)
    comment = r"#.*" if name.endswith((".py", ".sh", ".rb", ".toml", ".yml", ".yaml")) else r"//.*|/\*(?s:.*?)\*/"
    template = r"`(?:\\.|[^`\\])*`" if re.search(r"\.[cm]?[jt]sx?$", name) else "(?!)"
    in_code, in_prose = replacing(word), replacing(quoted)
    pieces = re.split(rf"({comment}|{template}|{_STRING})", text)
    for index, piece in enumerate(pieces):
        if index % 2 == 0:
            pieces[index] = in_code(piece)
        elif piece[0] == "`" or re.search(r"\b(?:r?f|fr)$", pieces[index - 1][-3:], re.IGNORECASE):
            field = r"\$\{[^{}]*\}" if piece[0] == "`" else r"(?<!\{)\{[^{}]*\}"
            pieces[index] = re.sub(field, lambda match: in_code(match[0]), piece)
        else:
            pieces[index] = in_prose(piece)
    return "".join(pieces)
