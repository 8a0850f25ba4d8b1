"""Holds what the model has written against what exists, and against what the user has written. It blocks."""

import posixpath
import re
from dataclasses import replace
from pathlib import PurePosixPath

from agent_ls.guided.project import Project, folded, is_test
from agent_ls.guided.request import Request
from agent_ls.guided.steps import THE_TESTS, Kind, Manner, Step

_AROUND_A_NAME = " `\"'?"


def grounded(step: Step, arguments: str, project: Project, request: Request, earlier: list[Step]) -> list[Step]:
    """Gives the step with its arguments, once for each subject. It gives none if they cannot be right."""
    subjects, *goals = arguments.split(" -> ")
    goal = posixpath.join(*goals) if goals and goals[0].endswith("/") else "".join(goals[-1:])
    steps = [
        replace(step, subject=each.strip(_AROUND_A_NAME), goal=goal.strip(_AROUND_A_NAME))
        for each in dict.fromkeys(subjects.split(", "))
    ]
    made = [
        each.goal or each.subject for each in earlier if each.kind in (Kind.CREATE, Kind.TOUCH, Kind.MOVE, Kind.COPY)
    ]
    match step.kind:
        case Kind.EDIT | Kind.ANSWER:
            return _about_named_files(step, project, request, made, is_the_first=not earlier)
        case Kind.PASS if not _could_be_a_test(arguments, project, request):
            return _about_named_files(
                replace(step, kind=Kind.EDIT, manner=Manner.FIX), project, request, made, is_the_first=not earlier
            )
        case Kind.RUN | Kind.PASS:
            return [replace(step, subject=arguments.strip("`"))]
        case Kind.CREATE | Kind.TOUCH:
            return [each for step in steps if step.subject for each in _of_a_new_file(step, project, request, made)]
        case Kind.DELETE:
            return [_of_an_old_file(each, project, request, made) for each in steps]
        case Kind.MOVE | Kind.COPY | Kind.RENAME:
            return [each for step in steps for each in _of_a_pair(step, project, request, made)]
        case Kind.IGNORE:
            return [each for each in steps if each.subject]
    return [step]


def _could_be_a_test(command: str, project: Project, request: Request) -> bool:
    is_the_users = bool(command) and command != THE_TESTS and command in request.with_previous
    has_tests = any(map(is_test, project.names)) or "Cargo.toml" in project.names  # Rust's are among the code.
    return is_the_users or has_tests or bool(request.commands) or "`" in request.text


def _about_named_files(
    step: Step, project: Project, request: Request, made: list[str], *, is_the_first: bool
) -> list[Step]:
    """The subject is a file that the user has pointed at. A name that only the model has come up with is none."""
    is_carried_over = any(name in step.gist and name not in request.named for name in request.changed_before)
    # The model tends to carry the last file over, even if the message names what only another file defines.
    if is_carried_over and project.is_defined_outside(request.own_code_names, request.changed_before):
        step = replace(step, gist=request.text)
    in_the_gist = [*project.named_in(step.gist), *(name for name in made if name in step.gist)]
    if not in_the_gist and step.manner in (Manner.ADD, Manner.DEFINE):
        new_paths = [path for path in project.new_paths_in(request.text) if posixpath.basename(path) in step.gist]
        if new_paths and new_paths[0] not in made:
            return [replace(step, kind=Kind.CREATE, subject=new_paths[0])]
    known = [*request.named, *project.documents_in(request.text), *request.changed_before, *made]
    named = [name for name in in_the_gist if name in known]
    if not in_the_gist and len(request.named) == 1 and is_the_first:
        named = list(request.named)
    return [replace(step, subject=named[0] if named else "")]


def _of_a_new_file(step: Step, project: Project, request: Request, made: list[str]) -> list[Step]:
    """The model may have dropped the folder, or have named the file that the new one is to be like."""
    ending = posixpath.splitext(step.subject)[1]
    wanted = [path for path in project.new_paths_in(request.text, ending) if path not in made]
    is_made_up = folded(PurePosixPath(step.subject).stem) not in re.split(r"[^\w-]", folded(request.text))
    is_miscopied = is_made_up and [posixpath.splitext(path)[1] for path in wanted] == [ending]
    existing = project.existing(step.subject)
    is_an_old_file = existing is not None and project.path(existing).is_file()
    in_full = [path for path in wanted if f"/{path}".endswith(f"/{step.subject}")]
    if in_full or is_miscopied or (is_an_old_file and len(wanted) == 1):
        return [replace(step, subject=(in_full or wanted)[0])]
    if existing and is_an_old_file and step.kind == Kind.CREATE:
        return [replace(step, kind=Kind.EDIT, subject=existing, manner=Manner.ADD)]
    is_a_plain_word = step.subject.isalpha() and step.subject.islower()
    return [] if is_a_plain_word else [step]


def _of_an_old_file(step: Step, project: Project, request: Request, made: list[str]) -> Step:
    """A path that the user has written is never replaced by another, even if there is no such file."""
    base = posixpath.basename(step.subject)
    is_only_in_the_last_message = base not in request.text and base in request.with_previous
    if is_only_in_the_last_message and len(request.changed_before) == 1 and not project.matching(step.subject):
        return replace(step, subject=request.changed_before[0])  # The last request has moved it there.
    if "*" in step.subject or step.subject in made or (step.subject and project.matching(step.subject)):
        return step
    is_the_users = "." in base[1:] and folded(base) in folded(request.with_previous)
    return step if is_the_users else replace(step, subject="")


def _of_a_pair(step: Step, project: Project, request: Request, made: list[str]) -> list[Step]:
    if not step.goal or step.goal == step.subject:
        return []
    is_a_path = bool(step.subject) and (step.subject in made or bool(project.matching(step.subject)))
    is_a_name = all(part.replace("$", "_").isidentifier() for part in step.subject.removesuffix("()").split("."))
    if step.kind == Kind.RENAME and is_a_name and (not is_a_path or step.subject in project.folders):
        return [step]
    if step.kind == Kind.RENAME and not (is_a_path or "." in step.goal):
        return []
    if step.kind == Kind.MOVE and is_a_name and not is_a_path and "." not in step.subject:  # It is a piece of code.
        return [replace(step, kind=Kind.OTHER)]
    kind = Kind.COPY if step.kind == Kind.COPY else Kind.MOVE
    return [_of_an_old_file(replace(step, kind=kind), project, request, made)]
