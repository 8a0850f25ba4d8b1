"""Puts text, diffs and calls into ACP's forms. Its editors draw all text as Markdown."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from acp import schema

from agent_ls.acp.folders import Folders
from agent_ls.protocol.base import path_from_uri, well_formed
from agent_ls.protocol.events import FileDiff, ToolCancelled, ToolResult, ToolStarted
from agent_ls.protocol.methods import ApproveParams, ProposedFile
from agent_ls.wording import fenced, one_line

CallContent = (
    schema.ContentToolCallContent
    | schema.FileEditToolCallContent
    | schema.TerminalToolCallContent
    | schema.ToolCallContentSession
)
_TITLE_LENGTH = 200
_MARKUP = re.compile(r"[\\`*_<\[&~$\n\r]|^(?:[\s#>+=|-]|\d+[.)])")
_NO_LINE_END = "\n\\ No newline at end of file\n"


def text_block(markdown: str) -> schema.TextContentBlock:
    return schema.TextContentBlock(text=well_formed(markdown))


def verbatim(text: str, language: str = "") -> str:
    """Returns Markdown that shows just this text. A plain sentence needs no fence, and wraps better without."""
    return fenced(text, language) if _MARKUP.search(text) else text


def title(text: str) -> str:
    return well_formed(one_line(text, _TITLE_LENGTH))


def paragraph(markdown: str) -> CallContent:
    return schema.ContentToolCallContent(content=text_block(markdown))


def heading(call: ToolStarted | ToolResult | ToolCancelled | ApproveParams, folders: Folders) -> dict[str, Any]:
    """Returns the fields that say what a call is."""
    summary = call.tool if isinstance(call, ToolResult) else call.summary
    fields: dict[str, Any] = {"title": title(summary), "kind": call.kind}
    if isinstance(call, ToolStarted | ApproveParams):
        fields["raw_input"] = json.loads(well_formed(json.dumps(call.arguments, ensure_ascii=False)))
        if call.path:
            fields["locations"] = [schema.ToolCallLocation(path=well_formed(str(folders.locate(call.path))))]
    return fields


def outcome(call: ToolResult | ToolCancelled, folders: Folders) -> list[CallContent]:
    if isinstance(call, ToolResult):
        changes = [each for file in call.changes or () for each in file_change(file, folders)]
        return changes or [paragraph(fenced(call.content))]
    reason = paragraph(verbatim(call.reason))
    return [reason, paragraph(fenced(call.partial_output))] if call.partial_output else [reason]


def proposal(params: ApproveParams, folders: Folders) -> list[CallContent]:
    """Returns all that the user must see before they answer. A title may be cut short, so the summary is repeated."""
    texts = [params.question] if params.question else []
    texts += [f"Warning: {warning}" for warning in params.warnings or ()]
    if request := params.request:
        texts += [f"The model's reason: {request.reason}", f"If you refuse: {request.fallback}"]
    shown = [paragraph(verbatim(text)) for text in texts]
    if not params.changes:
        return [*shown, paragraph(fenced(params.summary))]
    return [*shown, *(each for file in params.changes for each in file_change(file, folders))]


def file_change(file: FileDiff, folders: Folders) -> Iterator[CallContent]:
    if file.kind in ("rename", "delete") or not file.diff:  # A diff alone would not say that.
        name = f"{file.path} → {file.new_path}" if file.new_path else file.path
        yield paragraph(verbatim(f"{file.kind.capitalize()} {name}"))
    path = folders.editor_path(path_from_uri(file.uri) or Path(file.path))
    whole = [(file.old_text or "", file.new_text or "")] if isinstance(file, ProposedFile) and file.diff else []
    for old, new in whole or _sections(file.diff):
        yield schema.FileEditToolCallContent(path=path, old_text=None if file.kind == "create" else old, new_text=new)


def _sections(diff: str) -> Iterator[tuple[str, str]]:
    """Yields the old and the new text of each `@@` section, because the log holds no whole texts."""
    for section in re.split(r"^@@ .* @@\n", diff, flags=re.MULTILINE)[1:]:
        lines = re.findall(rf"([ +-])(.*)(?:{re.escape(_NO_LINE_END)}|(\n))", section)
        yield (
            "".join(text + end for sign, text, end in lines if sign != "+"),
            "".join(text + end for sign, text, end in lines if sign != "-"),
        )
