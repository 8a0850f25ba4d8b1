import asyncio
import difflib
import re
from collections import Counter
from typing import Annotated, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, model_validator

from agent_ls.errors import ToolError
from agent_ls.permissions.needs import Category
from agent_ls.tools.base import ChangingTool, ToolContext, decode_if_json
from agent_ls.tools.read_file import numbered
from agent_ls.tools.seen import changed_since, refuse_cut_marks
from agent_ls.workspace.change import Change
from agent_ls.workspace.diff import Hunk, any_overlap, apply_hunks, find_hunks, split_lines
from agent_ls.workspace.disk import MAX_FILE_BYTES
from agent_ls.workspace.text import normalise

MAX_NAMED_MATCHES = 20
MAX_NEAREST_LINES = 20


class Edit(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)

    old_string: str
    new_string: str
    replace_all: bool = False

    def apply(self, text: str) -> str:
        old, new = normalise(self.old_string), normalise(self.new_string)
        if old == new:
            raise ToolError("old_string and new_string are the same, so there is nothing to change.")
        if not old and text:
            raise ToolError("old_string is empty.", "To insert text, give a neighbouring line and repeat it.")
        first = text.find(old)
        if first < 0:
            raise ToolError("old_string is not in the file.", _help_with_a_miss(text, old))
        if not self.replace_all and text.find(old, first + 1) >= 0:
            raise ToolError(
                f"old_string matches more than once, at lines {_matching_lines(text, old)}.",
                "Add neighbouring lines to make it unique, or set replace_all to true.",
            )
        if len(text) + text.count(old) * (len(new) - len(old)) > MAX_FILE_BYTES:
            raise ToolError(f"The file would be larger than {MAX_FILE_BYTES >> 20} megabytes.")
        return text.replace(old, new)


class EditFile(ChangingTool):
    """Replace exact text in a file that you have read. old_string must be unique, unless replace_all.
    For several, give edits."""

    name = "edit_file"
    category = Category.FILESYSTEM_WRITE
    call_kind = "edit"
    call_label = "Changing"
    call_verb = "edit"

    path: str
    old_string: str | None = None
    new_string: str | None = None
    replace_all: bool = False
    edits: Annotated[list[Edit], BeforeValidator(decode_if_json)] = []

    @model_validator(mode="after")
    def _one_form(self) -> Self:
        single = self.old_string is not None and self.new_string is not None
        if (self.edits and (self.old_string or self.new_string)) or not (self.edits or single):
            raise ValueError("give either old_string and new_string, or edits")
        return self

    @property
    def main_file(self) -> str:
        return self.path

    @property
    def subject(self) -> str:
        return self.path

    async def propose(self, context: ToolContext) -> Change:
        path = context.workspace.roots.resolve(self.path)
        content, text = await context.workspace.read_text(path)
        edits = self.edits or [
            Edit(old_string=self.old_string or "", new_string=self.new_string or "", replace_all=self.replace_all)
        ]
        touched = _lines_touched(text, edits)
        is_shown = touched is not None and all(context.seen.has_been_shown(path, passage) for passage in touched)
        known = text if is_shown else context.seen.require(path, self.path, text)
        for edit in edits:
            context.seen.refuse_line_numbers(edit.new_string, text)
        after = await asyncio.to_thread(lambda: content.with_text(self._edited(edits, text, known)))
        return Change.of(path, content, after)

    def _edited(self, edits: list[Edit], text: str, known: str) -> str:
        edited = text
        for number, edit in enumerate(edits, 1):
            if (old := normalise(edit.old_string)) in known and old not in text:
                raise changed_since(self.path)
            try:
                edited = edit.apply(edited)
            except ToolError as error:
                if len(edits) == 1:
                    raise
                problem = f"Edit {number} of {len(edits)} failed, so none was made. {error.problem}"
                raise ToolError(problem, error.advice) from error
        if edited == text:
            raise ToolError("The edits cancel each other out, so there is nothing to change.")
        refuse_cut_marks(text, edited)
        unseen = find_hunks(text, known)
        if unseen and any_overlap(find_hunks(text, edited), unseen):
            raise changed_since(self.path)
        return edited


def edits_between(old: str, new: str) -> list[Edit]:
    """Each edit takes in neighbouring lines until it is unique at its turn."""
    edits, text, shift = [], old, 0
    for hunk in find_hunks(old, new):
        lines, start, end = split_lines(text), hunk.start + shift, hunk.end + shift
        for margin in range(len(lines) + 1):
            before, after = "".join(lines[max(0, start - margin) : start]), "".join(lines[end : end + margin])
            wanted = before + "".join(lines[start:end]) + after
            if text.find(wanted) == text.rfind(wanted):
                break
        edits.append(Edit(old_string=wanted, new_string=before + "".join(hunk.lines) + after))
        text, shift = apply_hunks(text, [Hunk(start, end, hunk.lines)]), shift + hunk.growth
    return edits


def _lines_touched(text: str, edits: list[Edit]) -> set[str] | None:
    """Gives the whole lines around each old_string, or None if one is missing or there are very many."""
    passages = []
    for old in (normalise(edit.old_string) for edit in edits):
        if not (old and 0 < text.count(old) <= MAX_NAMED_MATCHES):
            return None
        for match in re.finditer(re.escape(old), text):
            end = text.find("\n", match.end() - 1)
            passages.append(text[text.rfind("\n", 0, match.start()) + 1 : len(text) if end < 0 else end])
    return set(passages)


def _matching_lines(text: str, old: str) -> str:
    numbers: list[str] = []
    position = text.find(old)
    while position >= 0 and len(numbers) < MAX_NAMED_MATCHES:
        numbers.append(str(text.count("\n", 0, position) + 1))
        position = text.find(old, position + 1)
    return ", ".join(numbers) + (" and more" if position >= 0 else "")


def _help_with_a_miss(text: str, old: str) -> str:
    lines, wanted = split_lines(text), split_lines(old)
    start = _nearest_start(lines, wanted)
    if start is None:
        return "Nothing like it is there either. Read the file again."
    nearest = lines[start : start + min(len(wanted), MAX_NEAREST_LINES)]
    hint = ""
    if all(re.match(r" *\d+\t", line) for line in wanted):
        hint = " Leave out the line numbers."
    elif any(line.startswith("\t") for line in nearest) and any(line.startswith(" ") for line in wanted):
        hint = " The file is indented with tabs, and old_string with spaces."
    elif "".join(old.split()) in "".join("".join(nearest).split()):
        hint = " Only white space differs."
    shown = "\n".join(numbered(number, line) for number, line in enumerate(nearest, start + 1))
    return f"{hint} The nearest lines are:\n{shown}\nCopy from them exactly.".lstrip()


def _nearest_start(lines: list[str], wanted: list[str]) -> int | None:
    """Each wanted line votes for the place where it, or the line most like it, stands."""
    places: dict[str, list[int]] = {}
    for index, line in enumerate(lines):
        places.setdefault(line.strip()[:200], []).append(index)
    votes: Counter[int] = Counter()
    for offset, line in enumerate(wanted[:MAX_NEAREST_LINES]):
        if probe := line.strip()[:200]:
            alike = [probe] if probe in places else difflib.get_close_matches(probe, places, n=1, cutoff=0.5)
            for index in places[alike[0]] if alike else ():
                votes[max(0, index - offset)] += len(probe)
    return votes.most_common(1)[0][0] if votes else None
