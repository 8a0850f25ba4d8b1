"""Checks a rewrite before anyone sees it."""

import asyncio
import re
import sys
from collections import Counter
from collections.abc import Collection
from functools import lru_cache
from pathlib import Path

from agent_ls.agent.run import Run
from agent_ls.code.files import Place, Symbol
from agent_ls.code.languages import language_of, parse
from agent_ls.code.outline import Definition, outline
from agent_ls.code.python_names import imported_modules, undefined_names
from agent_ls.code.references import find_uses, places_in_words
from agent_ls.code.syntax import syntax_errors
from agent_ls.guided.passages import Passage
from agent_ls.guided.project import Project, keys_in
from agent_ls.guided.search import words
from agent_ls.guided.steps import Manner
from agent_ls.wording import plural
from agent_ls.workspace.diff import split_lines
from agent_ls.workspace.placeholders import stand_in_for_code

_MAX_FOLLOWED_DEFINITIONS = 3
_NAME = re.compile(r"[\w$]+", re.ASCII)
_SUBCLASS = re.compile(r"\bclass \w+(?:\(\w|[^{\n]* extends )")


def objection(name: str, old: str, new: str, may_go: Collection[str] = ()) -> str | None:
    """Says what is wrong with `new` as the file's text. The definitions in `may_go` need not stay. It blocks."""
    if new == old:
        return "it changed nothing"
    if old.strip() and not new.strip():
        return "it left nothing"
    if _is_broken(name, old, new):
        return "it had a syntax error"
    if stand_in_for_code(Path(name), old, new):
        return "it put a placeholder where code was"
    if unknown := undefined_names(name, new) - undefined_names(name, old):
        return f"it used `{min(unknown)}`, which is not defined"
    if invented := _own_members(new) - set(_NAME.findall(old)) - {each.name for each in definitions_in(name, new)}:
        return f"it called `{min(invented)}`, which the class does not have"
    before, after = _definition_counts(name, old), _definition_counts(name, new)
    if repeated := [each for each, count in after.items() if count > max(1, before[each])]:
        return f"it defined `{repeated[0][-1]}` twice"
    kept = {each.name for each in definitions_in(name, new) if each.kind != "declaration"}
    lost = [each for each in functions_and_types_in(name, old) if each.name not in kept]
    if dropped := [each.name for each in lost if {each.name, *each.within}.isdisjoint(may_go)]:
        return f"it dropped `{dropped[0]}`"
    return None


def about_size(passage: Passage, old: str, new: str, manner: Manner) -> str | None:
    """Outside code no parser says what is lost, and a model may have answered with only the part that it changed."""
    if manner == Manner.REMOVE and len(new) > len(old):
        return "it removed nothing"
    size, lost = _line_count(passage.text), _line_count(old) - _line_count(new)
    is_code = language_of(passage.file, old) is not None
    if manner == Manner.REMOVE and not is_code and set(words(new)) - set(words(old)):
        return "it added words of its own"
    if manner in (Manner.ADD, Manner.DEFINE) and not is_code and (keys := set(keys_in(old)) - set(keys_in(new))):
        return f"it dropped `{min(keys)}`"
    allowed = {
        Manner.REMOVE: size if is_code else max(3, size // 2),
        Manner.CHANGE: max(3, size // 3) if is_code else 1,
        Manner.FIX: 3 if is_code else 1,
    }
    return f"it dropped {plural(lost, 'line')}" if lost > allowed.get(manner, 0) else None


def about_imports(project: Project, name: str, old: str, new: str, request: str) -> str | None:
    """A model may make up a library that does the job for it."""
    for module in sorted(imported_modules(name, new) - imported_modules(name, old) - sys.stdlib_module_names):
        texts = (f"{each} {project.searched_text(each)}" for each in project.names)
        if module.casefold() not in request.casefold() and not any(module in text for text in texts):
            return f"it imported `{module}`, which the project does not have"
    return None


def _own_members(text: str) -> set[str]:
    """Gives the methods that a class calls on itself. One that inherits may have them from anywhere."""
    return set() if _SUBCLASS.search(text) else set(re.findall(r"\b(?:self|this)\.(\w+)\(", text))


def _line_count(text: str) -> int:
    return sum(bool(line.strip()) for line in text.split("\n"))


def _is_broken(name: str, old: str, new: str) -> bool:
    errors = syntax_errors(Path(name), new)
    return bool(errors) and len(errors) > len(syntax_errors(Path(name), old))


def may_go(name: str, text: str, manner: Manner, request: str) -> set[str]:
    """Gives the definitions that a rewrite may drop: those that the request names, unless it only adds."""
    if manner in (Manner.ADD, Manner.DEFINE):
        return set()
    named = set(_NAME.findall(request))
    return {each.name for each in definitions_in(name, text) if each.name in named}


async def about_callers(run: Run, name: str, old: str, new: str) -> list[str]:
    """Warns of the uses, in other files, of each function that is gone or has a new first line."""
    first_lines = set(map(str.strip, split_lines(new)))
    old_lines, kept = split_lines(old), await asyncio.to_thread(definitions_in, name, new)
    functions = functions_and_types_in(name, old)
    affected = [each for each in functions if old_lines[each.line].strip() not in first_lines]
    warnings = []
    with run.code() as code:
        path = run.workspace.roots.resolve(name)
        for each in affected[:_MAX_FOLLOWED_DEFINITIONS]:
            _, uses = await find_uses(code, Symbol(each.name, Place(path, each.line, each.column)))
            places = [place for place in uses.found if place.path != path or place.line not in each.lines]
            places = [place for place in places if place.path != path or old_lines[place.line].strip() in first_lines]
            if places:
                is_kept = any(other.qualified_name == each.qualified_name for other in kept)
                fate = "gets a new first line" if is_kept else "goes"
                where = places_in_words(code.files, places)
                warnings.append(f"`{each.name}` {fate}, and these uses stay as they are: {where}.")
    return warnings


@lru_cache(maxsize=4)  # Each check asks about the same two texts.
def definitions_in(name: str, text: str) -> list[Definition]:
    parsed = parse(Path(name), text)
    return outline(parsed) if parsed else []


def functions_and_types_in(name: str, text: str) -> list[Definition]:
    return [each for each in definitions_in(name, text) if not each.is_a_value]


def _definition_counts(name: str, text: str) -> Counter[tuple[str, ...]]:
    """Overloads share a name but not a first line, and a property's setter has another decorator than its getter."""
    lines, language = split_lines(text), language_of(name)
    has_namesakes = language is not None and language.family not in ("python", "javascript", "shell")

    def mark(definition: Definition) -> str:
        before = lines[definition.lines.start : definition.line]
        decorators = [line for line in before if f"@{definition.name}." in line or line.strip().endswith("overload")]
        return lines[definition.line] if has_namesakes else "".join(decorators)

    return Counter((mark(each), *each.within, each.name) for each in functions_and_types_in(name, text))
