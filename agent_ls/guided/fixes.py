"""Thinks up fixes for a failure, the cheapest and likeliest first.

A small model cannot write a fix on demand. But made to repeat the faulty code, it hesitates at the fault.
"""

from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from agent_ls.code.prose import prose_lines
from agent_ls.guided.passages import Passage, language_tag, passage_at
from agent_ls.guided.prompts import prompt
from agent_ls.guided.rewriting import write_code
from agent_ls.guided.suspects import Failure, is_a_check
from agent_ls.guided.tidying import with_standard_imports
from agent_ls.guided.work import Work
from agent_ls.ports import Dictation, Fork, Message, Sample
from agent_ls.wording import fenced
from agent_ls.workspace.diff import split_lines

FORKS_OF_THE_FIRST = 24
FORKS_OF_ANOTHER = 10
_DEEP_FORKS = 3
_WHOLE_FILE_CHARACTERS = 1500
_COMMENT_MARKS = ("#", "//", "/*", '"""', "```")
_OPENING = "Here is the corrected code:\n\n"


class Fix(NamedTuple):
    file: str
    text: str
    """This is the new text of the whole file."""


async def fixes_for(work: Work, failure: Failure, texts: dict[str, str]) -> AsyncGenerator[Fix, None]:
    suspects = [_Suspect(work, failure, passage, texts[passage.file]) for passage in failure.suspects]
    suspects = [each for each in suspects if each.has_code]
    if len(suspects) > 1:
        suspects = await suspects[0].sorted_by_blame(suspects)
    ways = [
        each.single_lines(FORKS_OF_ANOTHER if number else FORKS_OF_THE_FIRST) for number, each in enumerate(suspects)
    ]
    ways[2:2] = [suspects[0].rewrites()] if suspects else []
    ways += [each.rewrites() for each in suspects[1:]]
    for way in ways:
        async with aclosing(way) as fixes:
            async for fix in fixes:
                yield fix


class _Suspect:
    def __init__(self, work: Work, failure: Failure, passage: Passage, whole: str) -> None:
        self._work, self._failure, self._passage, self._whole = work, failure, passage, whole
        self._lines = split_lines(whole)
        prose = prose_lines(Path(passage.file), whole)
        self._code_lines = [line for line in passage.lines if line not in prose]
        """Only these are dictated, because each token takes time and a comment holds no fault."""
        self._forks: list[Fork] = []
        self._shown = passage_at(passage.file, whole) if len(whole) <= _WHOLE_FILE_CHARACTERS else passage

    @property
    def has_code(self) -> bool:
        return any(self._lines[line].strip() for line in self._code_lines)

    async def sorted_by_blame(self, suspects: list["_Suspect"]) -> list["_Suspect"]:
        """The model can tell only if it sees them all. Its prompt is then read already for what follows."""
        if self._shown == self._passage or any(each._passage.file != self._passage.file for each in suspects):
            return suspects
        names = [f"{next(iter(each._passage.names), each._passage.label)}`" for each in suspects]
        chances = await self._work.model.chances(self._chat("it"), "The bug is in `", names)
        return sorted(suspects, key=lambda each: -chances[suspects.index(each)])

    async def single_lines(self, most: int) -> AsyncGenerator[Fix, None]:
        """Each fork is tried in place of the old line, and then before it."""
        code = [self._lines[line] for line in self._code_lines]
        open_lines = [number for number, line in enumerate(code) if not is_a_check(line)]
        forced = f"{_OPENING}```{language_tag(self._passage.file)}\n"
        dictation = Dictation(forced, "".join(code), open_lines, _COMMENT_MARKS, most)
        activity = f"Looking for the fault in {self._passage.label}"
        async with aclosing(self._work.model.forks(self._chat(), dictation, activity)) as forks:
            async for fork in forks:
                self._forks.append(fork)
                line, new = self._code_lines[fork.line], f"{fork.text}\n"
                yield self._fix(range(line, line + 1), new)
                yield self._fix(range(line, line), new)

    async def rewrites(self) -> AsyncGenerator[Fix, None]:
        """The model goes on from its likeliest forks, then from a diagnosis, and at last without the old body."""
        chat, first = self._chat(), self._code_lines[0]
        likeliest_by_line: dict[int, Fork] = {}
        for fork in (each for each in self._forks if each.line):  # Another first line is another function.
            likeliest_by_line.setdefault(fork.line, fork)
        for fork in list(likeliest_by_line.values())[:_DEEP_FORKS]:
            start = "".join(self._lines[first : self._code_lines[fork.line]]) + f"{fork.text}\n"
            if fix := await self._rewritten(chat, _OPENING, start):
                yield fix
        body = next((line for line in self._code_lines[1:] if self._lines[line].strip()), first + 1)
        head = "".join(self._lines[first:body])
        diagnosis = await self._work.model.write(chat, Sample("The bug is that", ["\n"], 80), "Thinking")
        if fix := await self._rewritten(chat, f"The bug is that{diagnosis.text}\n\n{_OPENING}", head):
            yield fix
        if self._passage.is_a_definition:
            emptied = "".join([*self._lines[self._shown.lines.start : body], "    ...\n"])
            question = prompt("write").format(
                code=replace(self._shown, text=emptied).quoted, test=fenced(self._failure.test)
            )
            if fix := await self._rewritten([Message("user", question)], "", head):
                yield fix

    async def _rewritten(self, chat: list[Message], plan: str, start: str) -> Fix | None:
        span = range(self._code_lines[0], self._passage.lines.stop)
        old = passage_at(self._passage.file, self._whole, span)
        code = await write_code(self._work, chat, plan, old, start, may_be_cut=True)
        if code and self._passage.is_a_definition:
            code = _first_block(code)
        return self._fix(span, code.rstrip() + "\n") if code else None

    def _chat(self, what: str = "") -> list[Message]:
        test = f"This test fails:\n{fenced(self._failure.test)}\n\n" if self._failure.test else ""
        what = what or (f"`{self._passage.within.name}`" if self._passage.within else "this code")
        question = prompt("repair").format(
            code=self._shown.quoted, test=test, output=fenced(self._failure.output), what=what
        )
        return [Message("user", question)]

    def _fix(self, span: range, new: str) -> Fix:
        name = self._passage.file
        text = passage_at(name, self._whole, span).replaced_in(self._whole, new)
        return Fix(name, with_standard_imports(name, self._whole, text))


def _first_block(code: str) -> str:
    """Leaves out what the model has written after the function, such as a test or the next function."""
    lines = split_lines(code)
    margin = len(lines[0]) - len(lines[0].lstrip())
    for number, line in enumerate(lines[2:], 2):
        if line.strip() and not line[: margin + 1].isspace() and not lines[number - 1].strip():
            return "".join(lines[:number])
    return code
