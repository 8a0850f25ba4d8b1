"""Reads a model's last words for signs that the job is not done."""

import re
from collections.abc import Iterable

from agent_ls.protocol.events import Event, ToolResult

_BLOCKER = re.compile(
    r"^[*_#>\- \t]*+(?:blocked|blocker)[*_ ]*+:[*_ ]*+(?!(?:none|no|n/a)[.*_ ]*$)(.*)"
    r"|(?:^|[.!] )(I(?: am|['’]m) (?:blocked|stuck)\b.*"
    r"|I (?:cannot|can['’]t|am unable to) (?:go on|continue|proceed)\b.*)",
    re.IGNORECASE | re.MULTILINE,
)
_I_DID = r"(?:\bI(?: have|['’]ve)? |\b(?:has|have) been |\A(?:Done\. )?)(?:(?:now|just|also|successfully) )*+"
_CHANGED = re.compile(
    rf"{_I_DID}(?:added|changed|created|deleted|edited|fixed|implemented|modified|moved|removed|renamed|replaced|"
    r"updated|wrote|written)\b(?! no(?:thing)?\b)",
    re.IGNORECASE | re.MULTILINE,
)
_RAN = re.compile(
    r"\bI(?: have|['’]ve)? (?:(?:also|then) )?(?:ran|run|executed|committed|pushed|deployed|installed)\b(?! into| no)",
    re.IGNORECASE,
)


def declared_blocker(text: str) -> str | None:
    match = _BLOCKER.search(text)
    if not match:
        return None
    return (match[1] or match[2] or "").strip() or "no reason is given"


def claims_without_a_call(text: str, events: Iterable[Event]) -> bool:
    """A command or an outside tool may have done anything, so it backs any claim."""
    results = [event for event in events if isinstance(event, ToolResult) and not event.malformed]
    acts = [result for result in results if not result.only_looked]
    has_run = any(act.kind == "execute" or not (act.changes or act.is_error) for act in acts)
    has_changed = has_run or any(act.changes for act in acts)
    return bool((_CHANGED.search(text) and not has_changed) or (_RAN.search(text) and not has_run))
