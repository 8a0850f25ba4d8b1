"""Offers the code actions by which an editor with no plugin starts a turn. Listing them never runs the model."""

import re
from collections.abc import Iterator

from lsprotocol import types

from agent_ls.lsp.positions import LINE_END
from agent_ls.ports import Buffer
from agent_ls.protocol.base import Wire
from agent_ls.protocol.code import Position, Range
from agent_ls.protocol.methods import Attachment, CursorAttachment, SelectionAttachment
from agent_ls.wording import one_line

START, STOP = "agent-ls.startTurn", "agent-ls.stopTurn"
KINDS = [types.CodeActionKind.Empty, types.CodeActionKind.QuickFix, types.CodeActionKind.RefactorRewrite]
_MAX_PROBLEMS = 5
_COMMENT_LINE = re.compile(r"\s*(?:#+ |//+|--+ |/\*+|\* |<!--|;+ |%+ )\s*(\S.*)")
_TRAILING_COMMENT = re.compile(r"\s(?:#|//|--|/\*) +(\S.*)")


class TurnRequest(Wire):
    """This is the argument of the command that starts a turn. Lines count from 1."""

    text: str
    uri: str
    start_line: int
    end_line: int
    rewrites: bool = False
    """The model is to rewrite these lines in place."""

    @property
    def range(self) -> Range:
        return Range(start=Position(line=self.start_line - 1), end=Position(line=self.end_line))

    def attachments(self, buffer: Buffer | None) -> list[Attachment]:
        """The lines are read now, because the user may have typed since the action was listed."""
        lines = LINE_END.split(buffer.text)[self.start_line - 1 : self.end_line] if buffer else []
        if not lines:
            return [CursorAttachment(uri=self.uri, line=self.start_line)]
        text = "\n".join(lines)
        return [SelectionAttachment(uri=self.uri, text=text, start_line=self.start_line, end_line=self.end_line)]


def code_actions(params: types.CodeActionParams, buffer: Buffer | None, *, can_stop: bool) -> list[types.CodeAction]:
    actions = list(_for_buffer(params, buffer)) if buffer else []
    if can_stop:
        title = "agent-ls: Stop"
        actions.append(types.CodeAction(title, types.CodeActionKind.Empty, command=types.Command(title, STOP)))
    only = params.context.only
    return [action for action in actions if not only or any(_is_within(action.kind or "", kind) for kind in only)]


def _is_within(kind: str, wanted: str) -> bool:
    """Kinds form a tree by their dots, and the empty kind is its root."""
    return wanted in ("", kind) or kind.startswith(wanted + ".")


def _for_buffer(params: types.CodeActionParams, buffer: Buffer) -> Iterator[types.CodeAction]:
    def action(title: str, kind: types.CodeActionKind, text: str, span: range) -> types.CodeAction:
        rewrites = kind != types.CodeActionKind.Empty
        request = TurnRequest(
            text=text, uri=buffer.uri, start_line=span.start + 1, end_line=span.stop, rewrites=rewrites
        )
        title = f"agent-ls: {title}"
        return types.CodeAction(title, kind, command=types.Command(title, START, arguments=[request.to_wire()]))

    here = _lines_of(params.range)
    problems = params.context.diagnostics
    # Editors ask at every move of the cursor, and show a light bulb for any answer.
    asked_for = params.context.trigger_kind != types.CodeActionTriggerKind.Automatic
    if problems:
        spans = [_lines_of(problem.range) for problem in problems]
        said = (f"Line {each.range.start.line + 1}: {_message(each)}" for each in problems[:_MAX_PROBLEMS])
        span = range(min(each.start for each in spans), max(each.stop for each in spans))
        yield action("Fix this problem", types.CodeActionKind.QuickFix, "\n".join(["Fix this problem.", *said]), span)
    elif asked_for:  # Neovim and others pass a server only its own diagnostics.
        yield action("Fix this problem", types.CodeActionKind.QuickFix, "Fix the problem in these lines.", here)
    if asked_for or params.range.start != params.range.end:
        yield action("Explain", types.CodeActionKind.Empty, "What does this code do, and why?", here)
    if asked_for and (found := _comment_at(LINE_END.split(buffer.text), here.start)):
        comment, span = found
        text = f"Change the code as this comment says: {comment}"
        yield action("Do what this comment says", types.CodeActionKind.RefactorRewrite, text, span)


def _message(problem: types.Diagnostic) -> str:
    return one_line(getattr(problem.message, "value", problem.message), 500)


def _lines_of(span: types.Range) -> range:
    ends_before_its_line = span.end.character == 0 and span.end.line > span.start.line
    return range(span.start.line, span.end.line if ends_before_its_line else span.end.line + 1)


def _comment_at(lines: list[str], number: int) -> tuple[str, range] | None:
    """Returns the words of the comment on this line, with those that adjoin it, and the lines that it is about."""

    def words(index: int) -> str:
        match = _COMMENT_LINE.match(lines[index]) if 0 <= index < len(lines) else None
        return match[1].removesuffix("*/").removesuffix("-->").strip() if match else ""

    if not words(number):
        trailing = _TRAILING_COMMENT.search(lines[number]) if number < len(lines) else None
        return (trailing[1].removesuffix("*/").strip(), range(number, number + 1)) if trailing else None
    start, stop = number, number + 1
    while words(start - 1):
        start -= 1
    while words(stop):
        stop += 1
    return " ".join(map(words, range(start, stop))), range(start, _end_of_paragraph(lines, stop))


def _end_of_paragraph(lines: list[str], start: int) -> int:
    """The code that a comment is about ends at a blank line, unless what follows is indented within it."""

    def depth(number: int) -> int:
        return len(lines[number]) - len(lines[number].lstrip())

    end = start
    for number in (number for number in range(start, len(lines)) if lines[number].strip()):
        if depth(number) < depth(start - 1) or (number > end and depth(number) == depth(start - 1)):
            break
        end = number + 1
    return end
