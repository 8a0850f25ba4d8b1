"""Puts the user's question, with what they attached, into the history."""

import asyncio
import base64
import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from itertools import islice
from pathlib import Path

from agent_ls.agent.nested_instructions import instructions_for
from agent_ls.agent.problems import problems_at
from agent_ls.agent.run import Run
from agent_ls.errors import ToolError, UsageError
from agent_ls.protocol.base import path_from_uri
from agent_ls.protocol.events import Focus, ShownLines, UserMessage
from agent_ls.protocol.methods import (
    Attachment,
    CursorAttachment,
    FileAttachment,
    ImageAttachment,
    OutputAttachment,
    SelectionAttachment,
    TextAttachment,
)
from agent_ls.protocol.parts import (
    PIPED,
    AttachmentsPart,
    CursorPart,
    FilePart,
    ImagePart,
    MessagePart,
    OutputPart,
    SelectionPart,
    TextPart,
    is_named_like_an_image,
)
from agent_ls.tools.long_output import head_and_tail
from agent_ls.tools.read_file import MAX_LINES, outlined_excerpt
from agent_ls.wording import fenced, shortened
from agent_ls.workspace.images import image_part
from agent_ls.workspace.roots import Roots
from agent_ls.workspace.text import normalise

_MAX_LISTED = 300


def labels(attachments: Sequence[Attachment], roots: Roots) -> list[str]:
    """Gives one for each attachment but the cursor."""
    found = []
    for attachment in attachments:
        if isinstance(attachment, OutputAttachment):
            found.append("piped text" if attachment.command == PIPED else f"output of {attachment.command}")
        elif isinstance(attachment, ImageAttachment | TextAttachment):
            found.append(attachment.name)
        elif not isinstance(attachment, CursorAttachment):
            name = _name_of(attachment.uri, roots)
            if isinstance(attachment, SelectionAttachment):
                name += f":{attachment.start_line}-{attachment.end_line}"
            found.append(name)
    return found


async def record_question(
    run: Run,
    text: str,
    attachments: Sequence[Attachment] = (),
    instructions: Sequence[MessagePart] = (),
    *,
    steers: bool = False,
) -> UserMessage:
    """A workflow may add `instructions` to the question. An `@` in the text attaches nothing here."""
    if any(map(_is_an_image, attachments)):
        await run.model()
        if reason := run.models.why_blind:
            raise UsageError(f"{reason} Nothing was sent. Leave the image out, or switch with /model.")
    news = [TextPart(text=each) for each in run.system.news]
    run.system.news.clear()
    draft = _Draft(run, text, [*news, *instructions])
    attachments = list(dict.fromkeys(attachments))
    shares = sum(not isinstance(attachment, CursorAttachment) for attachment in attachments)
    try:
        if shares:  # Their room depends on the window, which is known once the model is.
            await run.model()
        limit = 2 * run.output_limit // max(shares, 1)
        for attachment in attachments:
            try:
                await draft.attach(attachment, limit)
            except ToolError as error:
                if not isinstance(attachment, CursorAttachment):
                    run.turn.warn(f"Not attached: {error.problem}")
        draft.parts += await problems_at(run, draft.focus)
        attached = [run.workspace.roots.anchored(each.path) for each in draft.focus if each.attached]
        draft.parts += instructions_for(run, attached)
    finally:
        message = UserMessage(
            text=draft.text,
            parts=draft.parts or None,
            context="\n\n".join(part.as_text() for part in draft.parts) or None,
            focus=draft.focus or None,
            seen=run.conversation.seen_now().keep(draft.shown),
            shown_lines=draft.shown_lines or None,
            steers=steers or None,
            sent_at=now(),
        )
        run.turn.emit(message)
    return message


def now() -> str:
    return datetime.now().astimezone().isoformat(timespec="seconds")


@dataclass
class _Draft:
    run: Run
    text: str
    parts: list[MessagePart]
    shown: dict[Path, str] = field(default_factory=dict)
    shown_lines: dict[str, ShownLines] = field(default_factory=dict)

    @property
    def focus(self) -> list[Focus]:
        return list(filter(None, map(_focus, self.parts)))

    async def attach(self, attachment: Attachment, limit: int) -> None:
        roots = self.run.workspace.roots
        match attachment:
            case OutputAttachment():
                text = head_and_tail(normalise(attachment.text), limit, self.run.scratch)
                self._add_output(OutputPart(command=attachment.command, text=text), attachment.placeholder)
            case TextAttachment():
                text = head_and_tail(normalise(attachment.text), limit, self.run.scratch)
                self.parts.append(AttachmentsPart(text=f"The content of {attachment.name}:\n{fenced(text)}"))
            case ImageAttachment():
                self.parts.append(await asyncio.to_thread(_decoded, attachment))
            case FileAttachment() if _is_an_image(attachment):
                self.parts.append(await self.run.workspace.read_image(roots.resolve(attachment.uri)))
            case SelectionAttachment(start_line=start, end_line=end):
                name = _name_of(attachment.uri, roots)
                text = shortened(self.run.secrets.mask(normalise(attachment.text)), limit)
                self.parts.append(SelectionPart(path=name, start_line=start, end_line=end, text=text))
            case CursorAttachment():
                self.parts.append(CursorPart(path=roots.name(roots.resolve(attachment.uri)), line=attachment.line))
            case FileAttachment():
                path = roots.resolve(attachment.uri)
                await (self._add_folder if os.path.isdir(path) else self._add_file)(path, limit)

    def _add_output(self, output: OutputPart, placeholder: str | None) -> None:
        if placeholder and placeholder in self.text:
            before, _, after = self.text.partition(placeholder)
            self.text = "\n\n".join(filter(None, (before.rstrip(), output.as_text(), after.lstrip())))
        else:
            self.parts.append(output)

    async def _add_file(self, path: Path, limit: int) -> None:
        workspace = self.run.workspace
        _, text = await workspace.read_text(path)
        with self.run.code() as code:
            read = await outlined_excerpt(code, path, text, 1, MAX_LINES, limit)
        self.parts.append(FilePart(path=workspace.roots.name(path), text=read.content))
        self.shown[path] = text
        self.shown_lines[str(path)] = read.whole_lines

    async def _add_folder(self, path: Path, limit: int) -> None:
        """The model gets the names of its files, and can read those that it needs."""
        scan = self.run.workspace.scan(path)
        names = await asyncio.to_thread(lambda: sorted(map(scan.roots.name, islice(scan.paths(), _MAX_LISTED + 1))))
        lines = [
            f"The files in {scan.roots.name(path)}/:",
            *names[:_MAX_LISTED],
            *(["And more."] if names[_MAX_LISTED:] else []),
        ]
        self.parts.append(AttachmentsPart(text=shortened("\n".join(lines), limit)))


def _is_an_image(attachment: Attachment) -> bool:
    is_a_file_of_one = isinstance(attachment, FileAttachment) and is_named_like_an_image(attachment.uri)
    return is_a_file_of_one or isinstance(attachment, ImageAttachment)


def _decoded(image: ImageAttachment) -> ImagePart:
    try:
        return image_part(image.name, base64.b64decode(image.data))
    except ValueError as error:
        raise ToolError(f"{image.name} is not in base64.") from error


def _name_of(uri: str, roots: Roots) -> str:
    path = path_from_uri(uri)
    return roots.name(Path(os.path.realpath(path))) if path else uri


def _focus(part: MessagePart) -> Focus | None:
    match part:
        case FilePart():
            return Focus(path=part.path)
        case SelectionPart():
            return Focus(path=part.path, start_line=part.start_line, end_line=part.end_line)
        case CursorPart():
            return Focus(path=part.path, start_line=part.line, end_line=part.line, attached=False)
    return None
