"""Turns a call as a model wrote it into one that can be stored, answered and sent again."""

import json
import re
import secrets
import string
from typing import Any

from agent_ls.protocol.base import well_formed
from agent_ls.protocol.events import ToolCall
from agent_ls.protocol.limits import MAX_NESTING

CUT_OFF = "The reply reached the token limit in the middle of this call, so it did not run. Send less at a time."


def new_call_id() -> str:
    """An id has nine letters and digits, because Mistral accepts nothing else."""
    return "".join(secrets.choice(string.ascii_letters + string.digits) for _ in range(9))


def make_call(name: object, arguments: object, call_id: object = None, *, cut_off: bool = False) -> ToolCall:
    """`cut_off` says that the reply ended at the token limit, and this was its last call."""
    parsed, problem = _parse(arguments)
    if cut_off and (problem or not arguments):
        problem = CUT_OFF
    usable_id = isinstance(call_id, str) and re.fullmatch(r"[\w.:-]{1,64}", call_id, re.ASCII)
    return ToolCall(
        id=str(call_id) if usable_id else new_call_id(),
        name=re.sub(r"[^\w-]", "_", str(name or "").strip(), flags=re.ASCII)[:64] or "unnamed",
        arguments=parsed,
        problem=problem,
    )


def _parse(arguments: object) -> tuple[dict[str, Any], str | None]:
    try:
        for _ in range(2):  # Some servers encode the arguments twice.
            if isinstance(arguments, str):
                arguments = json.loads(arguments, strict=False) if arguments.strip() else {}
        if not isinstance(arguments, dict | None):
            raise ValueError("it is not an object")
        if _is_deeper(arguments, MAX_NESTING):
            return {}, f"The arguments are nested more than {MAX_NESTING} levels deep, so the call did not run."
        return json.loads(well_formed(json.dumps(arguments or {}, ensure_ascii=False, allow_nan=False))), None
    except (ValueError, RecursionError) as error:
        return {}, f"The arguments were not valid JSON ({error}), so the call did not run. Send it again."


def _is_deeper(value: object, levels: int) -> bool:
    if not isinstance(value, dict | list):
        return False
    parts = value.values() if isinstance(value, dict) else value
    return levels == 0 or any(_is_deeper(part, levels - 1) for part in parts)
