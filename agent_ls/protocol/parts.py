"""The parts of a user's message. Each knows how a model reads it, so nobody has to parse that text again."""

import mimetypes
from typing import Annotated, Literal

from pydantic import Field

from agent_ls.protocol.base import Wire
from agent_ls.wording import fenced

PIPED = "-"
"""This stands for the command whose output was piped to agent-ls."""


def is_named_like_an_image(name: str) -> bool:
    media_type = "image/webp" if name.lower().endswith(".webp") else mimetypes.guess_type(name)[0] or ""
    return media_type.startswith("image/") and media_type != "image/svg+xml"


class TextPart(Wire):
    """agent-ls adds these words, which may be a workflow's instructions."""

    type: Literal["text"] = "text"
    text: str

    def as_text(self) -> str:
        return self.text


class StepsPart(Wire):
    """The user has agreed to these steps of a plan."""

    type: Literal["steps"] = "steps"
    text: str

    def as_text(self) -> str:
        return f"The agreed steps:\n{self.text}"


class FilePart(Wire):
    type: Literal["file"] = "file"
    path: str
    text: str = Field(description="The start of the file, with line numbers.")

    def as_text(self) -> str:
        return f"{self.path}, as read_file gives it:\n{self.text}"


class SelectionPart(Wire):
    type: Literal["selection"] = "selection"
    path: str
    start_line: int
    end_line: int
    text: str

    def as_text(self) -> str:
        return f"Selected in {self.path}, lines {self.start_line}-{self.end_line}:\n{fenced(self.text)}"


class OutputPart(Wire):
    type: Literal["output"] = "output"
    command: str
    text: str

    def as_text(self) -> str:
        if self.command == PIPED:
            return fenced(self.text)
        return f"I ran:\n{fenced(self.command, 'sh')}\noutput:\n{fenced(self.text)}"


class CursorPart(Wire):
    type: Literal["cursor"] = "cursor"
    path: str
    line: int

    def as_text(self) -> str:
        return f"(My cursor is in {self.path}, line {self.line}.)"


class ProblemsPart(Wire):
    """These were in the selection or the active file when the message was sent."""

    type: Literal["problems"] = "problems"
    path: str
    problems: list[str] = Field(description="Each is a line of the form `path:line: message`.")

    def as_text(self) -> str:
        return "\n".join([f"Problems reported in {self.path}:", *self.problems])


class AttachmentsPart(Wire):
    """This attachment is only text: a named one, the list of a folder's files, or all that a transcript kept."""

    type: Literal["attachments"] = "attachments"
    text: str

    def as_text(self) -> str:
        return self.text


class InstructionsPart(Wire):
    """These hold in a subfolder, where a file has just been touched."""

    type: Literal["instructions"] = "instructions"
    path: str
    text: str

    def as_text(self) -> str:
        return f"The project's instructions for this folder, from {self.path}:\n{self.text}"


class ImagePart(Wire):
    type: Literal["image"] = "image"
    name: str
    media_type: str
    data: str = Field(description="In base64.")

    @property
    def url(self) -> str:
        return f"data:{self.media_type};base64,{self.data}"

    def as_text(self) -> str:
        return f"[Image: {self.name}]"


MessagePart = Annotated[
    TextPart
    | InstructionsPart
    | ImagePart
    | AttachmentsPart
    | StepsPart
    | FilePart
    | SelectionPart
    | OutputPart
    | CursorPart
    | ProblemsPart,
    Field(discriminator="type"),
]
