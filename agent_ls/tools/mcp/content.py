"""Turns what a server gives, in a result, a prompt or a resource, into text and images."""

import base64
import json
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Self

from mcp import types

from agent_ls.protocol.methods import ImageAttachment
from agent_ls.tools.base import decode_if_json
from agent_ls.wording import byte_size, one_line

MAX_IMAGES = 8

Resource = types.TextResourceContents | types.BlobResourceContents


@dataclass
class Content:
    paragraphs: list[str] = field(default_factory=list)
    images: list[ImageAttachment] = field(default_factory=list)

    @property
    def text(self) -> str:
        return "\n".join(self.paragraphs)

    @classmethod
    def of_result(cls, result: types.CallToolResult) -> Self:
        content = cls()
        for block in result.content:
            content.add(block)
        texts = [block.text for block in result.content if isinstance(block, types.TextContent)]
        if result.structured_content is not None and not _says_the_same(result.structured_content, texts):
            data = json.dumps(result.structured_content, ensure_ascii=False)
            for image in content.images:
                data = data.replace(image.data, "…") if image.data else data
            content.paragraphs.append(data)
        return content

    @classmethod
    def of_prompt(cls, messages: Iterable[types.PromptMessage]) -> Self:
        """All of it becomes one message, because the history must not hold replies that the model never gave."""
        content, role = cls(), "user"
        for message in messages:
            if message.role != role:
                role = message.role
                content.paragraphs.append(f"\n({role.capitalize()}:)")
            content.add(message.content)
        return content

    @classmethod
    def of_resource(cls, parts: list[Resource]) -> Self:
        content = cls()
        for part in parts:
            content._add_resource(part, is_named=len(parts) > 1)
        return content

    def add(self, block: types.ContentBlock) -> None:
        match block:
            case types.TextContent():
                self.paragraphs.append(block.text)
            case types.ImageContent():
                self._add_image(f"image {len(self.images) + 1}", block.data)
            case types.EmbeddedResource():
                self._add_resource(block.resource, is_named=True)
            case types.ResourceLink():
                about = [block.title or block.name, block.mime_type, one_line(block.description or "", 300)]
                self.paragraphs.append(f"[Link to the resource {block.uri}: {', '.join(filter(None, about))}]")
            case _:
                self.paragraphs.append(f"[Left out: {block.type}, which cannot be passed on.]")

    def _add_resource(self, part: Resource, *, is_named: bool) -> None:
        media_type = part.mime_type or "binary data"
        is_an_image = media_type.startswith("image/") and media_type != "image/svg+xml"
        if isinstance(part, types.BlobResourceContents) and is_an_image:
            self._add_image(part.uri, part.blob)
        elif (text := _text_of(part)) is not None:
            self.paragraphs.append(f"The resource {part.uri}:\n{text}" if is_named else text)
        elif isinstance(part, types.BlobResourceContents):
            size = byte_size(len(part.blob.rstrip("=")) * 3 // 4)
            self.paragraphs.append(f"[Left out: {part.uri}, which is {size} of {media_type}.]")

    def _add_image(self, name: str, data: str) -> None:
        if len(self.images) < MAX_IMAGES:
            self.images.append(ImageAttachment(name=name, data=data))
        else:
            self.paragraphs.append(f"[Left out: an image beyond the first {MAX_IMAGES}.]")


def _text_of(part: Resource) -> str | None:
    if isinstance(part, types.TextResourceContents):
        return part.text
    with suppress(ValueError):
        text = base64.b64decode(part.blob).decode()
        return None if "\0" in text else text
    return None


def _says_the_same(structured: object, texts: list[str]) -> bool:
    """Servers are meant to repeat structured content as text, and the model should not pay for it twice."""
    forms = [structured]
    if isinstance(structured, dict) and len(structured) == 1:  # An SDK wraps a value that is no object.
        forms += structured.values()
    values = [decode_if_json(text) for text in texts]
    return bool(texts) and any(form in (*texts, *values, texts, values) for form in forms)
