"""Notices a rewrite that only gets round a setting or a function, which shows that this should change. It blocks."""

import re

from agent_ls.code.prose import prose_lines
from agent_ls.code.references import has_several_words
from agent_ls.guided.checks import definitions_in, functions_and_types_in
from agent_ls.guided.locating import with_its_short_file
from agent_ls.guided.passages import Passage, passage_at
from agent_ls.guided.project import Project, is_test, keys_in
from agent_ls.guided.proposing import Proposal
from agent_ls.guided.steps import Manner
from agent_ls.guided.work import Work
from agent_ls.workspace.diff import split_lines

_COMMENT = re.compile(r"\s(?:#|//) .*")
_NAME = re.compile(r"[A-Za-z_]\w*", re.ASCII)


def bypassed_place(work: Work, manner: Manner, passage: Passage, proposal: Proposal) -> Passage | None:
    """Gives the one place outside the passage that has what the rewrite gets round."""
    project, request = work.project, work.request
    if any(each.attached for each in request.focus):
        return None
    places = _functions_written_again(project, passage.file, proposal)
    if manner == Manner.CHANGE and not places:
        names = _bypassed_names(project, passage.file, proposal) - set(_NAME.findall(request.text))
        places = {place for each in filter(has_several_words, names) for place in _places_that_set(project, each)}
        places = {place for place in places if not (place.is_in_a_function or _is_within(place, passage))}
    return with_its_short_file(project, places.pop()) if len(places) == 1 else None


def redefined_value(passage: Passage, proposal: Proposal) -> Passage | None:
    """Gives a value of the file that the rewrite sets a second time, such as a table that was to get a row."""
    before = [each for each in definitions_in(passage.file, proposal.old) if not each.within]
    after = [each.name for each in definitions_in(passage.file, proposal.text) if not each.within]
    for value in before:
        is_set_once = sum(each.name == value.name for each in before) == 1
        if value.is_a_value and is_set_once and after.count(value.name) > 1 and value.line not in passage.lines:
            return passage_at(passage.file, proposal.old, value.lines)
    return None


def _functions_written_again(project: Project, name: str, proposal: Proposal) -> set[Passage]:
    """Gives the definitions, in other files, of what this file has used so far and now defines for itself."""
    had = {each.name for each in functions_and_types_in(name, proposal.old)}
    has = {each.name for each in functions_and_types_in(name, proposal.text) if not each.within}
    return {
        passage
        for function in (has - had).intersection(_NAME.findall(proposal.old))
        for passage in _passages_near(project, function)
        if passage.is_a_definition and passage.is_in_a_function and passage.names[0] == function
    }


def _is_within(place: Passage, passage: Passage) -> bool:
    return place.file == passage.file and place.lines.start in passage.lines


def _bypassed_names(project: Project, name: str, proposal: Proposal) -> set[str]:
    """The one new line of code may put a number in the place of names, or set a name that the file has already."""
    old_lines, prose = split_lines(proposal.old), prose_lines(project.path(name), proposal.text)
    new_lines, had = split_lines(proposal.text), set(old_lines)
    code_lines = [line for number, line in enumerate(new_lines) if number not in prose]
    added = [line for line in code_lines if line.strip() and line not in had]
    if len(added) != 1:
        return set()
    kept = set(new_lines)
    gone = "".join(line for line in old_lines if line not in kept)
    old_names, new_names = (set(_NAME.findall(_COMMENT.sub("", text))) for text in (gone, added[0]))
    if gone.strip():
        return old_names - new_names if new_names < old_names else set()
    overridden = set(keys_in(added[0])).intersection(_NAME.findall(proposal.old))
    sources = "".join(line for line in old_lines if overridden.intersection(keys_in(line)))
    return overridden.union(_NAME.findall(sources))


def _places_that_set(project: Project, setting: str) -> list[Passage]:
    passages = _passages_near(project, setting)
    return [each for each in passages if setting in keys_in(each.text) or _has_the_value(each, setting)]


def _passages_near(project: Project, word: str) -> list[Passage]:
    """Gives all passages of the files that have the word, but none of a test."""
    files = [each for each in project.names if not is_test(each) and word in project.searched_text(each)]
    return [each for file in files for each in project.passages(file)]


def _has_the_value(passage: Passage, name: str) -> bool:
    return any(each.is_a_value and each.name == name for each in passage.defines)
