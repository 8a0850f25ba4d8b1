"""Turns the several shapes of a server's answers into ours. Each function raises `NoAnswer` for a malformed one."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from agent_ls.code.sources.base import NoAnswer
from agent_ls.protocol.code import Diagnostic, Position, Range, Span


@contextmanager
def _well_formed() -> Iterator[None]:
    try:
        yield
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise NoAnswer("gave a malformed answer") from error


@_well_formed()
def locations(answer: Any) -> list[Span]:
    found = [answer] if isinstance(answer, dict) else answer or []
    return [
        Span(uri=each.get("targetUri") or each["uri"], range=each.get("targetSelectionRange") or each["range"])
        for each in found
    ]


@_well_formed()
def text_edits(answer: Any) -> list[Span]:
    answer = answer or {}
    by_document = [(change["textDocument"]["uri"], change["edits"]) for change in answer.get("documentChanges") or ()]
    return [
        Span(uri=uri, range=edit["range"], new_text=edit["newText"])
        for uri, edits in by_document or (answer.get("changes") or {}).items()
        for edit in edits
    ]


@_well_formed()
def diagnostics(uri: str, items: Any) -> list[Diagnostic]:
    return [
        Diagnostic(uri=uri, range=item["range"], severity=item.get("severity") or 1, message=item["message"])
        for item in items
    ]


@_well_formed()
def pulled_diagnostics(uri: str, answer: Any) -> list[Diagnostic]:
    return diagnostics(uri, answer["items"])


@_well_formed()
def tsserver_diagnostics(uri: str, answer: Any) -> list[Diagnostic]:
    return [
        Diagnostic(
            uri=uri,
            range=Range(start=Position(line=item["start"]["line"] - 1), end=Position(line=item["end"]["line"] - 1)),
            severity=1 if item["category"] == "error" else 2,
            message=item["text"],
        )
        for item in answer["body"]
    ]
