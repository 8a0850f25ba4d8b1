"""Finds the command that a step is about, and runs one."""

import asyncio
import json
import posixpath
import re
import shlex
import shutil
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from agent_ls.guided.project import Project, is_test
from agent_ls.guided.prompts import prompt
from agent_ls.guided.steps import THE_TESTS, Kind, Manner, Step
from agent_ls.guided.work import GiveUp, NoStep, Work
from agent_ls.permissions.shell_syntax import parse
from agent_ls.ports import Message
from agent_ls.tools.run_command import RunCommand
from agent_ls.wording import fenced, one_line

_MOST_WORDS = 300
_CODE_SPAN = re.compile(r"`([^`\n]+)`")
_COMMAND_LINE = re.compile(r"^[ \t]*(?:\$ )?((?:[a-z.]|\w+=)[^`\n#]*)", re.MULTILINE)
_MAKEFILES = ("GNUmakefile", "makefile", "Makefile")
_TEST_TARGET = re.compile(r"^(?:[\w./-]+ +)*test(?: +[\w./-]+)* *:(?!:*=)", re.MULTILINE)
_NPMS_PLACEHOLDER = "no test specified"
_WORDS_OF_PROSE = frozenset({"the", "to"})
_WORDS_OF_OTHER_WORK = frozenset({"install", "add", "git", "rm", "mv", "cp", "mkdir", "touch", "chmod", "ls", "cat"})


async def run(work: Work, step: Step) -> None:
    command = await asyncio.to_thread(named_command, work, step)
    if command is None and step.subject == THE_TESTS:
        command = await asyncio.to_thread(test_command, work)
    elif command is None and await asyncio.to_thread(_is_runnable, work, step.subject):
        command = step.subject
    if command is None:
        raise NoStep("I could not work out a command for that. Please give it, in backticks.")
    if RunCommand.name not in work.run.tools:
        raise GiveUp(f"You can run this; I could too, with --allow-shell.\n\n{fenced(command, 'sh')}")
    result = await work.attempt(RunCommand(command=command))
    if result.is_error:
        raise GiveUp(f"It failed. {result.headline}")
    work.say("It succeeded.")


def with_evidence_of_failure(steps: list[Step], work: Work) -> list[Step]:
    """A bug that comes with a command or a test can be repaired by trying, which is surer than any edit."""
    about_the_bug = [step for step in steps if step.kind == Kind.PASS or step.manner == Manner.FIX]
    if not about_the_bug or any(
        step.kind != Kind.RUN and step.changes_files for step in set(steps) - set(about_the_bug)
    ):
        return steps
    step = next((each for each in about_the_bug if each.kind == Kind.PASS), about_the_bug[0])
    command = named_command(work, step if step.kind == Kind.PASS else Step(Kind.PASS))
    if command is None and step.kind != Kind.PASS and not any(map(is_test, work.request.named)):
        return steps
    # Fixes are tried on a copy, so what is to run after the fix has yet to run.
    afterwards = [each for each in steps[steps.index(about_the_bug[-1]) :] if each.kind == Kind.RUN]
    return [replace(step, kind=Kind.PASS, subject=command or THE_TESTS), *afterwards]


def named_command(work: Work, step: Step) -> str | None:
    """Gives a command that the user has written or attached. The model's copy only says which, or where it ends."""
    request = work.request
    quoted = [each.strip() for each in _CODE_SPAN.findall(request.with_previous)]
    copied = [step.subject] if step.subject and step.subject in request.with_previous else []
    found = [each for each in (*quoted, *request.commands, *copied) if each != THE_TESTS and _is_runnable(work, each)]
    if step.kind == Kind.PASS:  # A function may be called as a program is, such as `sort`.
        found = [each for each in found if each in request.commands or not _is_defined(work.project, each)]
    return next((each for each in found if step.subject in each), next(iter(found), None))


def _is_defined(project: Project, word: str) -> bool:
    holders = (name for name in project.names if word in project.searched_text(name))
    return word.isidentifier() and bool(project.files.defining(map(project.path, holders), word))


async def failing_command(work: Work, step: Step) -> str | None:
    """Without backticks it is not plain where a command starts, so the model picks among those that could run."""
    if named := await asyncio.to_thread(named_command, work, step):
        return named
    written = await asyncio.to_thread(_unquoted_commands, work)
    options = list(dict.fromkeys(filter(None, [*written, await asyncio.to_thread(test_command, work)])))
    if len(options) < 2:
        return next(iter(options), None)
    question = prompt("command").format(request=one_line(work.request.with_previous, 600))
    picked = await work.model.pick([Message("user", question)], "`", [f"{each}`" for each in options])
    return picked.removesuffix("`")


def _unquoted_commands(work: Work) -> list[str]:
    """Gives each run of words that starts with a program and has only programs, options and paths, up to a file."""

    def is_a_file(word: str) -> bool:
        return work.project.existing(word.partition("::")[0]) is not None

    found = []
    words = [word.strip(",:;!?()").removesuffix(".") for word in work.request.with_previous.split()][:_MOST_WORDS]
    fitting = [word.startswith("-") or word.isdigit() or is_a_file(word) or _is_runnable(work, word) for word in words]
    for start, program in enumerate(words):
        if program != "test" and fitting[start] and _is_runnable(work, program):  # The shell has a `test` too.
            run_of_words = words[start : start + [*fitting[start:], False].index(False)]
            ends = [number for number, word in enumerate(run_of_words[1:], 2) if is_a_file(word)]
            found += [" ".join(run_of_words[: ends[-1]])] if ends else []
    return found


def test_command(work: Work) -> str | None:
    return next((each for each in _test_commands(work) if _is_runnable(work, each)), None)


def _test_commands(work: Work) -> Iterator[str]:
    """The likeliest comes first: that for a test file which the user has named, then what the project says."""
    project = work.project
    for name in filter(is_test, work.request.named):
        yield from _commands_for(project, name, is_alone=True)
    with suppress(ValueError, KeyError, TypeError):
        script = json.loads(project.text("package.json"))["scripts"]["test"]
        if script and _NPMS_PLACEHOLDER not in script:
            yield "npm test"
    if any(_TEST_TARGET.search(project.text(name)) for name in _MAKEFILES):
        yield "make test"
    for readme in (name for name in project.names if name.lower().startswith("readme")):
        yield from filter(_runs_tests, _documented_commands(readme, project.searched_text(readme)))
    if "Cargo.toml" in project.names:
        yield "cargo test"
    if "go.mod" in project.names:
        yield "go test ./..."
    tests = [name for name in project.names if is_test(name) and project.is_code(name)]
    for name in tests:
        yield from _commands_for(project, name, is_alone=len(tests) == 1)


def _documented_commands(name: str, text: str) -> Iterator[str]:
    for code in _code_in_markdown(text) if name.lower().endswith(".md") else [text, *_CODE_SPAN.findall(text)]:
        for line in _COMMAND_LINE.findall(code.replace("\\\n", " ")):
            yield " ".join(line.split())


def _code_in_markdown(text: str) -> Iterator[str]:
    """Leaves out the prose, where a line may start as a command does: "make sure that tests pass"."""
    from markdown_it import MarkdownIt

    for block in MarkdownIt("commonmark").disable("html_block").parse(text):
        for token in block.children or [block]:
            if token.type in ("fence", "code_block", "code_inline"):
                yield token.content


def _runs_tests(command: str) -> bool:
    words = command.split()
    if not (_WORDS_OF_PROSE | _WORDS_OF_OTHER_WORK).isdisjoint(words):
        return False
    program, *arguments = [word for word in words if "=" not in word or word.startswith("-")] or [""]
    if program == "cd" and len(arguments) == 1:
        return False
    # A lone `pytest` is as likely to name the library.
    has_an_option = bool(arguments) and arguments[0].startswith("-")
    return any(map(_is_about_tests, arguments[:3])) or (has_an_option and _is_about_tests(program))


def _is_about_tests(word: str) -> bool:
    return is_test(word.partition(":")[0]) or (word.endswith("test") and not word.endswith("latest"))


def _commands_for(project: Project, name: str, *, is_alone: bool) -> Iterator[str]:
    text, path = project.text(name), shlex.quote(name)
    if name.endswith(".py") and text.strip():
        python = next((each for each in (".venv/bin/python", "venv/bin/python") if project.path(each).exists()), None)
        if "unittest" in text and "TestCase" in text:
            folder = shlex.quote(posixpath.dirname(name) or ".")
            yield f"{python or 'python3'} -m unittest {path if is_alone else f'discover -s {folder}'}"
        elif not re.search(r"^(?:assert |test\w*\(|if __name__)", text, re.MULTILINE):
            yield f"{python or 'python3'} -m pytest -q -x {path if is_alone else ''}".strip()
        else:
            yield f"{python or 'python3'} {path}"
    elif name.endswith((".js", ".mjs", ".cjs")):
        yield f"node {path}" if is_alone else "node --test"
    elif name.endswith(".sh"):
        yield f"bash {path}"


def _is_runnable(work: Work, command: str) -> bool:
    """Says whether its first word is a program on the user's PATH, or one in the project."""
    commands = parse(command).commands
    program = next((word for word in commands[0] if "=" not in word), "") if commands else ""
    if "/" in program:
        return shutil.which(work.project.path(program)) is not None
    path = work.run.shell.environment(work.run.workspace.roots).get("PATH")
    return program == "cd" or bool(program and shutil.which(program, path=path))
