"""Finds the files that the user has attached by typing `@path`, and the resources that `@SERVER:URI` names."""

import asyncio
import mimetypes
import os
import re
from collections import Counter
from collections.abc import Container, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from agent_ls.agent.run import Run
from agent_ls.code.languages import language_of
from agent_ls.errors import ToolError, os_errors_as
from agent_ls.permissions.needs import Category, Need
from agent_ls.ports import NobodyToAsk
from agent_ls.protocol.methods import Attachment, FileAttachment, ImageAttachment, SelectionAttachment
from agent_ls.protocol.parts import is_named_like_an_image
from agent_ls.tools.read_file import ReadFile
from agent_ls.wording import without_fenced_blocks
from agent_ls.workspace.diff import split_lines
from agent_ls.workspace.roots import looks_secret
from agent_ls.workspace.workspace import Workspace

_MENTION = re.compile(r'(?<![\w@])@(?:"([^"\n]+)"|(\S+))')
_PLACE = re.compile(r"(.+?)(?::|#L)(\d{1,9})(?:-L?(\d{1,9})|:\d+)?")
_PUNCTUATION = ".,;:!?)'\"`"


@dataclass(frozen=True)
class Mention:
    name: str
    """This is the path as the user has written it."""
    path: Path | None = None
    """There is none if the path leads out of the workspace."""
    exists: bool = False
    lines: tuple[int, int] | None = None
    """These are the first and the last, counted from 1."""

    @property
    def label(self) -> str:
        return f"{self.name}:{self.lines[0]}-{self.lines[1]}" if self.lines else self.name


@dataclass(frozen=True)
class ResourceMention:
    server: str
    typed: str
    """This follows the colon, and may end with the punctuation of the user's sentence."""

    @property
    def uri(self) -> str:
        return self.typed.rstrip(_PUNCTUATION)

    @property
    def label(self) -> str:
        return f"{self.server}:{self.uri}"


def find_mentions(
    workspace: Workspace, text: str, pasted: Sequence[str], servers: Container[str]
) -> tuple[list[Mention], list[ResourceMention]]:
    """`pasted` holds the parts of the text that the user did not type. A file wins over a server of its name."""
    files, resources = [], {}
    for name in _typed_names(text, pasted):
        file = _mention(workspace, name)
        server, _, rest = name.partition(":")
        resource = ResourceMention(server.lower(), rest)
        if resource.server in servers and resource.uri and not (file and file.exists):
            resources[resource.label] = resource
        elif file:
            files.append(file)
    return list(dict.fromkeys(files)), list(resources.values())


async def attachments_for(run: Run, mentions: Sequence[Mention]) -> list[Attachment]:
    """The user is told of each mention that attaches nothing. A secret is attached only with their leave."""
    attachments = []
    # A link and its target may each give a secret away.
    secrets = [each.path for each in mentions if each.path and (looks_secret(each.path) or looks_secret(each.name))]
    existing = {each.path for each in mentions if each.exists}
    refused = [path for path in dict.fromkeys(secrets) if path in existing and not await may_send_secret(run, path)]
    for mention in mentions:
        try:
            if mention.path not in refused:
                attachments.append(await _attachment(run.workspace, mention))
        except ToolError as error:
            run.turn.warn(f"Not attached: {error.problem}")
    return attachments


async def _attachment(workspace: Workspace, mention: Mention) -> Attachment:
    if mention.exists and mention.path is None:
        with os_errors_as(ToolError, f"Cannot read {mention.name}"):
            return await asyncio.to_thread(ImageAttachment.of_file, workspace.roots.anchored(mention.name))
    path = mention.path or workspace.roots.resolve(mention.name)
    if not mention.exists:
        raise workspace.roots.missing(path)
    if mention.lines is None:
        return FileAttachment(uri=path.as_uri())
    lines, (first, last) = split_lines((await workspace.read_text(path))[1]), mention.lines
    if not 1 <= first <= len(lines):
        raise ToolError(f"{mention.name} has no line {first}.")
    text = "".join(lines[first - 1 : last])
    return SelectionAttachment(uri=path.as_uri(), text=text, start_line=first, end_line=min(last, len(lines)))


def _names(text: str) -> Iterator[str]:
    return (match[1] or match[2] for match in _MENTION.finditer(text))


def _typed_names(text: str, pasted: Sequence[str]) -> list[str]:
    """Mentions are counted rather than located, because the user may edit around a paste and inside it."""
    if "@" not in text or text in pasted:
        return []
    typed = Counter(name.rstrip(_PUNCTUATION) for name in _names(text))
    typed.subtract(name.rstrip(_PUNCTUATION) for part in pasted for name in _names(part))
    outside_fences = dict.fromkeys(_names(without_fenced_blocks(text)))
    return [name for name in outside_fences if typed[name.rstrip(_PUNCTUATION)] > 0]


def _mention(workspace: Workspace, typed: str) -> Mention | None:
    """`@name` may be a decorator or a handle, so it counts only if it is a file, or is written as only a path is."""
    bare = typed.rstrip(_PUNCTUATION)
    place = _PLACE.fullmatch(bare)
    readings: list[tuple[str, tuple[int, int] | None]] = [(typed, None), (bare, None)]
    if place:
        numbers = int(place[2]), int(place[3] or place[2])
        readings.append((place[1], (min(numbers), max(numbers))))
    path = None
    for name, lines in readings:
        if _is_an_image_outside(workspace, name):
            return Mention(name, exists=True)
        with suppress(ToolError):
            path = workspace.roots.resolve(name)
            is_a_folder = "/" in name and os.path.isdir(path)
            if is_a_folder or os.path.isfile(path) or workspace.buffers.get(path):
                return Mention(name, path, exists=True, lines=lines)
    name = readings[-1][0]
    is_in_a_folder = "/" in name and (path is None or os.path.isdir(path.parent))
    is_a_path = place or is_in_a_folder or language_of(name) or mimetypes.guess_type(name)[0]
    return Mention(name, path) if is_a_path else None


def _is_an_image_outside(workspace: Workspace, name: str) -> bool:
    """A screenshot seldom lies in the project. The user must name it there: a link in the project may be a trap."""
    roots = workspace.roots
    path = Path(os.path.normpath(roots.anchored(name)))
    is_outside = is_named_like_an_image(name) and os.path.isfile(path) and not roots.contains(path)
    return is_outside and not roots.contains(path.parent.resolve()) and not roots.is_private(path.resolve())


async def may_send_secret(run: Run, path: Path) -> bool:
    name = run.workspace.roots.name(path)
    verdict = run.judge([Need(ReadFile.name, Category.SECRET_FILE, name)])
    if rule := verdict.denied_by:
        run.turn.warn(f"Not attached: {name} looks like a secret, and rule {rule.id} forbids it.")
        return False
    if not verdict.to_ask:
        return True
    try:
        answer = await run.turn.ask(f"`{name}` looks like a secret. Send it to the model?", ["yes", "no"])
    except NobodyToAsk:
        run.turn.warn(f"Not attached: {name} looks like a secret. It would take --allow {Category.SECRET_FILE}.")
        return False
    is_allowed = (answer or "").lower() in ("y", "yes")
    if not is_allowed:
        run.turn.warn(f"Not attached: {name}.")
    return is_allowed
