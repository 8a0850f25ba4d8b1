"""Takes a call through the gate, asking the user where the gate cannot decide."""

import logging
from collections.abc import Sequence
from typing import Any, NamedTuple

from agent_ls.agent import plain_words
from agent_ls.agent.turn import Turn, new_id
from agent_ls.errors import StoreError
from agent_ls.permissions.gate import Verdict, options_for
from agent_ls.permissions.ledger import Rule
from agent_ls.permissions.needs import NO_CHECKPOINT, UNCONFINED, Category, Need
from agent_ls.ports import NobodyToAsk
from agent_ls.protocol.events import ApprovalResolved, ToolCall
from agent_ls.protocol.methods import ApproveParams, ApproveResult
from agent_ls.workspace.change import Change
from agent_ls.workspace.placeholders import placeholder_in


class Denied(Exception):
    def __init__(self, reason: str, note: str | None = None, *, stops_turn: bool = False) -> None:
        self.reason, self.note, self.stops_turn = reason, note, stops_turn


class Passed(NamedTuple):
    answer: ApproveResult
    granted_by: list[Rule]
    was_asked: bool


async def pass_gate(
    turn: Turn,
    call: ToolCall,
    summary: str,
    needs: list[Need],
    change: Change | None,
    warnings: Sequence[str] = (),
    *,
    strictly: bool = False,
) -> Passed:
    """Raises `Denied` unless the call is allowed. `strictly`, it also asks about what is `unseen`."""
    verdict = judge(turn, needs)
    to_ask = verdict.to_ask + verdict.unseen if strictly else verdict.to_ask
    answer = ApproveResult(decision="allow")
    if to_ask:
        categories = dict.fromkeys(str(need.category) for need in [*needs, *to_ask])
        details: dict[str, Any] = {"categories": list(categories), "warnings": [*warnings, *_warnings(change)] or None}
        if change:
            details["changes"] = change.preview(turn.workspace.roots)
        answer = await ask_user(turn, call, to_ask, summary=summary, **details)
        if answer.scope not in (None, "call"):
            remember(turn, to_ask, answer)
        require_allowed(answer)
    turn.runtime.gate.use_up(verdict)
    return Passed(answer, verdict.granted_by, bool(to_ask))


def judge(turn: Turn, needs: list[Need]) -> Verdict:
    verdict = turn.session.judge(needs)
    if rule := verdict.denied_by:
        raise Denied(f"The user has ruled out {rule.subject} (rule {rule.id}).", rule.note)
    return verdict


async def ask_user(turn: Turn, call: ToolCall, needs: list[Need], **details: Any) -> ApproveResult:
    session, asked_at = turn.session, turn.elapsed_ms
    if session.terms.is_run:
        turn.enter("waiting_for_permission", "This goes beyond the plan, so I need your permission.")
        details["question"] = plain_words.question(need.category for need in needs)
    tool = session.tools.get(call.name)
    params = ApproveParams(
        session_id=session.id,
        approval_id=new_id(),
        call_id=call.id,
        tool=call.name,
        kind=tool.call_kind if tool else "execute",
        path=tool.parse(call.arguments).main_file if tool else None,
        arguments=call.arguments,
        **{"options": options_for(needs)} | details,
    )
    session.pending_approvals[params.approval_id] = params
    answer = ApproveResult(decision="cancel")
    try:
        answer = _checked(await session.client.approve(params), params)
    except Exception as error:
        answer = ApproveResult(decision="deny")
        if isinstance(error, NobodyToAsk):
            raise Denied(f"There is nobody to ask for permission. {_way_out(needs, params)}") from error
        logging.getLogger(__name__).warning("No usable answer to an approval", exc_info=error)
        raise Denied("The request for permission got no usable answer.") from error
    finally:
        del session.pending_approvals[params.approval_id]
        fields = answer.model_dump(exclude={"note"})
        fields |= {"summary": params.summary, "duration_ms": turn.elapsed_ms - asked_at}
        turn.emit(ApprovalResolved(approval_id=params.approval_id, call_id=call.id, **fields))
    if session.terms.is_run and answer.decision != "cancel":
        turn.enter("execution", "Going on." if answer.decision == "allow" else "Going on without it.")
    return answer


def require_allowed(answer: ApproveResult) -> None:
    if answer.decision == "cancel":
        raise Denied("The user stopped the turn.", answer.note, stops_turn=True)
    if answer.decision == "deny":
        raise Denied("The user denied this call.", answer.note)


def remember(turn: Turn, needs: list[Need], answer: ApproveResult, *, by_path: bool = False) -> None:
    try:
        if answer.decision != "cancel" and not turn.runtime.gate.remember(needs, answer, by_path=by_path):
            turn.warn("An answer about this call cannot be remembered, so it holds for this call only.")
    except StoreError as error:
        turn.warn(f"{error} The answer holds for this call only.")


def _checked(answer: ApproveResult, params: ApproveParams) -> ApproveResult:
    if answer.decision != "allow" or answer.hunks is None or not params.changes:
        return answer.model_copy(update={"hunks": None})
    offered = {hunk.id for file in params.changes for hunk in file.hunks}
    if not offered.issuperset(answer.hunks):
        raise ValueError(f"unknown hunks in {answer.hunks}")
    return answer if answer.hunks else ApproveResult(decision="deny", note=answer.note)


def _way_out(needs: list[Need], params: ApproveParams) -> str:
    categories = dict.fromkeys(need.category for need in needs)
    if NO_CHECKPOINT in categories:
        return " ".join(params.warnings or ())
    flags = {str(category): f"--allow {category}" for category in Category} | {UNCONFINED: "--no-sandbox"}
    return f"It would take {' '.join(flags.get(category, 'a grant by name') for category in categories)}."


def _warnings(change: Change | None) -> list[str]:
    found = filter(None, (placeholder_in(file.hunks) for file in (change.files if change else ())))
    return [f'Real code may be replaced by a placeholder: "{line}"' for line in found]
