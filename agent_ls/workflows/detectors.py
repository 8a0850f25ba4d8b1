"""Reads a model's last words for signs that the job is not done."""

import re
from collections.abc import Iterable

from agent_ls.protocol.events import Event, ToolResult
from agent_ls.workflows.intents import INTENTS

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
_WITHOUT_EFFECT = ("read_file", "grep", "list_files", "request_permission")


def declared_blocker(text: str) -> str | None:
    return (match[1] or match[2] or "").strip() or "no reason is given" if (match := _BLOCKER.search(text)) else None


def claims_without_a_call(text: str, events: Iterable[Event]) -> bool:
    """A command or an outside tool may have done anything, so it backs any claim."""
    results = [event for event in events if isinstance(event, ToolResult) and not event.malformed]
    acts = [result for result in results if result.tool not in (*_WITHOUT_EFFECT, *INTENTS)]
    has_run = any(act.tool == "run_command" or not (act.changes or act.is_error) for act in acts)
    has_changed = has_run or any(act.changes for act in acts)
    return bool((_CHANGED.search(text) and not has_changed) or (_RAN.search(text) and not has_run))
