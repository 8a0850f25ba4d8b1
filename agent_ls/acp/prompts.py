"""Turns the content blocks of a prompt into the service's text and attachments."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from acp import schema

from agent_ls.acp.folders import Folders
from agent_ls.protocol.base import path_from_uri
from agent_ls.protocol.methods import Attachment, FileAttachment, ImageAttachment, SelectionAttachment

Block = (
    schema.TextContentBlock
    | schema.ImageContentBlock
    | schema.AudioContentBlock
    | schema.ResourceContentBlock
    | schema.EmbeddedResourceContentBlock
)
_FIRST_LINE = re.compile(r"#L([1-9]\d*)")


@dataclass
class Prompt:
    text: str = ""
    attachments: list[Attachment] = field(default_factory=list)
    names: list[str] = field(default_factory=list)
    """These stand in the text for resources. The user has not typed them."""
    warnings: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, blocks: Sequence[Block], folders: Folders, *, sees_buffers: bool) -> "Prompt":
        prompt = cls()
        for block in blocks:
            match block:
                case schema.TextContentBlock(text=text):
                    prompt._add_text(text)
                case schema.ResourceContentBlock(uri=uri):
                    prompt._add_name(uri, folders)
                    if (path := path_from_uri(uri)) and not os.path.isdir(path):
                        prompt.attachments.append(FileAttachment(uri=path.as_uri()))
                case schema.EmbeddedResourceContentBlock(resource=schema.TextResourceContents(uri=uri, text=text)):
                    prompt._add_name(uri, folders)
                    prompt.attachments.append(_embedded(uri, text, folders, sees_buffers))
                case schema.ImageContentBlock(data=data):
                    prompt.attachments.append(ImageAttachment(data=data))
                case schema.EmbeddedResourceContentBlock(
                    resource=schema.BlobResourceContents(uri=uri, blob=data, mime_type=str(media_type))
                ) if media_type.startswith("image/"):
                    prompt.attachments.append(ImageAttachment(name=uri.rpartition("/")[2], data=data))
                case _:
                    prompt.warnings.append(
                        f"Not attached: agent-ls reads only text and images, unlike this {block.type}."
                    )
        return prompt

    def _add_name(self, uri: str, folders: Folders) -> None:
        """An editor cuts the sentence where a file is mentioned, so the name must stand in that place."""
        path = path_from_uri(uri)
        self.names.append(folders.short_name(path) if path else uri)
        self._add_text(self.names[-1])

    def _add_text(self, text: str) -> None:
        runs_together = self.text[-1:].strip() and text[:1].strip(" \t\n.,;:!?)")
        self.text += f" {text}" if runs_together else text


def _embedded(uri: str, text: str, folders: Folders, sees_buffers: bool) -> Attachment:
    path, place = path_from_uri(uri), _FIRST_LINE.search(uri)
    if path and not place and sees_buffers and folders.contains(path):
        return FileAttachment(uri=path.as_uri())  # The same text, and it counts as read, which saves a call.
    first = int(place[1]) if place else 1
    return SelectionAttachment(
        uri=uri, text=text, start_line=first, end_line=first + text.removesuffix("\n").count("\n")
    )
