"""Puts the user's question, with what they attached, into the history."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

from agent_ls.agent.context import output_limit
from agent_ls.agent.turn import Turn
from agent_ls.errors import ToolError
from agent_ls.protocol.base import path_from_uri
from agent_ls.protocol.events import Focus, ShownLines, UserMessage
from agent_ls.protocol.methods import (
    Attachment,
    CursorAttachment,
    FileAttachment,
    OutputAttachment,
    SelectionAttachment,
)
from agent_ls.tools.read_file import MAX_LINES, excerpt
from agent_ls.wording import fenced, shortened
from agent_ls.workspace.diff import split_lines
from agent_ls.workspace.text import normalise


def label(attachment: Attachment) -> str | None:
    if isinstance(attachment, OutputAttachment):
        return f"output of {attachment.command}"
    name = (path_from_uri(attachment.uri) or Path(attachment.uri)).name
    if isinstance(attachment, SelectionAttachment):
        return f"{name}:{attachment.start_line}-{attachment.end_line}"
    return name if isinstance(attachment, FileAttachment) else None


async def record_question(turn: Turn, text: str, attachments: Sequence[Attachment], instruction: str = "") -> None:
    """`instruction` is what a workflow has to say about the question. An `@` in the text attaches nothing here."""
    attachments = list(dict.fromkeys(attachments))
    shares = sum(not isinstance(attachment, CursorAttachment) for attachment in attachments)
    parts = _Parts(turn, text, list(filter(None, [*turn.session.news, instruction])))
    turn.session.news = []
    try:
        if shares:  # Their room depends on the window, which is known once the model is.
            await turn.model()
        for attachment in attachments:
            try:
                await parts.add(attachment, 2 * output_limit(turn.session.window) // max(shares, 1))
            except ToolError as error:
                if not isinstance(attachment, CursorAttachment):
                    turn.warn(f"Not attached: {error}")
    finally:
        seen = turn.session.conversation.seen.keep(parts.shown)
        context = "\n\n".join(parts.texts) or None
        message = UserMessage(text=parts.question, context=context, focus=parts.focus or None, seen=seen, sent_at=now())
        turn.emit(message.model_copy(update={"shown_lines": parts.shown_lines or None}))


def now() -> str:
    return datetime.now().astimezone().isoformat(timespec="seconds")


@dataclass
class _Parts:
    turn: Turn
    question: str
    texts: list[str] = field(default_factory=list)
    focus: list[Focus] = field(default_factory=list)
    shown: dict[Path, str] = field(default_factory=dict)
    shown_lines: dict[str, ShownLines] = field(default_factory=dict)

    async def add(self, attachment: Attachment, limit: int) -> None:
        if isinstance(attachment, OutputAttachment):
            output = shortened(normalise(attachment.text), limit)
            told = f"I ran:\n{fenced(attachment.command, 'sh')}\noutput:\n{fenced(output)}"
            before, found, after = self.question.partition(attachment.placeholder or "\0")
            if found:
                self.question = "\n\n".join(filter(None, (before.rstrip(), told, after.lstrip())))
            else:
                self.texts.append(told)
        elif isinstance(attachment, SelectionAttachment):
            self._add_selection(attachment, limit)
        else:
            workspace = self.turn.workspace
            path = workspace.roots.resolve(attachment.uri)
            name = workspace.roots.name(path)
            if isinstance(attachment, CursorAttachment):
                self.texts.append(f"(My cursor is in {name}, line {attachment.line}.)")
                self.focus.append(
                    Focus(path=name, start_line=attachment.line, end_line=attachment.line, attached=False)
                )
                return
            _, text = await workspace.read_text(path)
            content, self.shown_lines[str(path)] = excerpt(split_lines(text), 1, MAX_LINES, limit)
            self.texts.append(f"{name}, as read_file gives it:\n{content}")
            self.focus.append(Focus(path=name))
            self.shown[path] = text

    def _add_selection(self, selection: SelectionAttachment, limit: int) -> None:
        roots, path = self.turn.workspace.roots, path_from_uri(selection.uri)
        name = roots.name(Path(os.path.realpath(path))) if path else selection.uri
        text = shortened(normalise(selection.text), limit)
        self.texts.append(f"Selected in {name}, lines {selection.start_line}-{selection.end_line}:\n{fenced(text)}")
        self.focus.append(Focus(path=name, start_line=selection.start_line, end_line=selection.end_line))
