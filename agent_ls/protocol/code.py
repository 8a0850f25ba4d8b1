"""What we ask of other language servers, whether an editor runs them or we do. Lines and columns count from 0."""

from typing import Literal

from pydantic import Field

from agent_ls.protocol.base import Wire
from agent_ls.protocol.columns import Encoding


class Position(Wire):
    line: int = Field(description="Counted from 0, as in LSP.")
    character: int = 0


class Range(Wire):
    start: Position
    end: Position | None = None


class Document(Wire):
    """A server must know this file before it is asked. An editor that has it open uses its own text."""

    uri: str
    language_id: str = Field(description="Empty if agent-ls does not know the language.")
    text: str


class CodeParams(Wire):
    question: Literal["definition", "references", "rename"]
    documents: list[Document] = Field(description="The question is about the first one.")
    positions: list[Position] = Field(description="It is asked at each of them. They count UTF-16 units.")
    new_name: str | None = None


class Span(Wire):
    uri: str
    range: Range
    new_text: str | None = Field(None, description="A rename puts this text in its place.")


class CodeResult(Wire):
    answers: list[list[Span]] | None = Field(None, description="One for each position. Left out if no server answers.")
    server: str | None = Field(None, description="The name of the server, if the editor knows it.")
    position_encoding: Encoding = "utf-16"
    refusal: str | None = Field(None, description="Why the server will not do the rename.")


class DiagnosticsParams(Wire):
    uris: list[str]
    wait_ms: int = Field(0, description="Wait up to this long for diagnostics that are about the present text.")
    documents: list[Document] | None = Field(None, description="Those of the files that the editor does not have open.")
    all_files: bool | None = Field(None, description="Add what is known about any other file.")


class Diagnostic(Wire):
    """This is an LSP diagnostic, with its file."""

    uri: str
    range: Range
    severity: int = Field(1, description="1 is an error.")
    message: str
    source: str | None = None


class DiagnosticsResult(Wire):
    diagnostics: list[Diagnostic] = []
    checked: list[str] = Field([], description="Something has checked these files, even if it has found nothing.")
    late: list[str] = Field([], description="A checker has not finished these files in time.")


class FileEvent(Wire):
    uri: str
    type: Literal[1, 2, 3] = Field(description="As in LSP, 1 is created, 2 changed and 3 deleted.")

    @classmethod
    def of(cls, uri: str, *, existed: bool, exists: bool) -> "FileEvent":
        if not exists:
            return cls(uri=uri, type=3)
        return cls(uri=uri, type=2 if existed else 1)


class FilesChangedParams(Wire):
    changes: list[FileEvent]
