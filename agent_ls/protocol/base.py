"""The wire conventions: camelCase, nulls left out, unknown fields ignored."""

import re
from pathlib import Path
from typing import Any, Literal
from urllib.parse import unquote, urlsplit

from pydantic import BaseModel, ConfigDict
from pydantic.alias_generators import to_camel

PROTOCOL_VERSION = 1

Mode = Literal["manual", "edits", "auto"]
Scope = Literal["call", "session", "project"]
Decision = Literal["allow", "deny", "cancel"]
Delivery = Literal["interrupt", "steer", "queue"]
Phase = Literal["intake", "execution", "blocked", "waiting_for_permission", "completion"]
Detector = Literal["drift", "blocker", "repeat", "unbacked_claim"]
RunOutcome = Literal["completed", "blocked", "stopped", "failed"]
ToolKind = Literal["read", "search", "edit", "move", "delete", "execute", "fetch", "think", "other"]
AskTopic = Literal["plan", "clarification", "goal"]
NoticeKind = Literal["remark", "answer", "retry", "compaction", "recovery"]
Reasoning = Literal["off", "low", "medium", "high"]
StopReason = Literal["end_turn", "cancelled", "max_tokens", "max_turn_requests", "refusal", "error"]

MODES: dict[Mode, str] = {
    "manual": "it asks before every change, and before commands that do more than read",
    "edits": "it changes files in the workspace unasked, and asks before commands that do more than read",
    "auto": "it runs commands in a sandbox, and asks only about secrets, .git, and what reaches beyond the workspace",
}
_SURROGATE = re.compile("[\ud800-\udfff]")


class Wire(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, populate_by_name=True, frozen=True, defer_build=True)

    def to_wire(self) -> dict[str, Any]:
        # Python mode, because pydantic's JSON mode refuses the lone surrogates of undecodable file names.
        return self.model_dump(by_alias=True, exclude_none=True)


def well_formed(text: str) -> str:
    """Join surrogate pairs and replace lone halves, which UTF-8 cannot carry."""
    if not _SURROGATE.search(text):
        return text
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def path_from_uri(uri: str) -> Path | None:
    parts = urlsplit(uri)
    return Path(unquote(parts.path, errors="surrogateescape")) if parts.scheme == "file" else None
