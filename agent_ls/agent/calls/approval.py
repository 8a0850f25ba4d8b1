"""The decide stage: takes a call through the gate, and asks the user where the gate cannot decide."""

import logging
from collections.abc import Sequence
from typing import Any, NamedTuple

from agent_ls.agent import plain_words
from agent_ls.agent.run import Run
from agent_ls.agent.turn import new_id
from agent_ls.errors import StoreError
from agent_ls.permissions.gate import Verdict, options_for
from agent_ls.permissions.ledger import Rule
from agent_ls.permissions.needs import HOOK, NO_CHECKPOINT, UNCONFINED, UNREQUESTED, UNVERIFIED, Category, Need
from agent_ls.ports import NobodyToAsk
from agent_ls.protocol.events import ApprovalResolved
from agent_ls.protocol.methods import ApproveParams, ApproveResult
from agent_ls.workspace.change import Change
from agent_ls.workspace.placeholders import placeholder_in


class Denied(Exception):
    """The model is told the reason. The user gets the headline, unless they have just said no themselves."""

    def __init__(
        self, reason: str, note: str | None = None, *, stops_turn: bool = False, headline: str | None = None
    ) -> None:
        self.reason, self.note, self.stops_turn, self.headline = reason, note, stops_turn, headline


class Passed(NamedTuple):
    answer: ApproveResult
    granted_by: list[Rule]
    was_asked: bool


async def pass_gate(
    run: Run,
    description: dict[str, Any],
    needs: list[Need],
    change: Change | None = None,
    warnings: Sequence[str] = (),
    *,
    same_arguments_only: bool = False,
) -> Passed:
    """Raises `Denied` unless the call is allowed.

    With `same_arguments_only`, a standing answer covers a command only if it was given about the same arguments.
    """
    verdict = judge(run, needs)
    to_ask = verdict.to_ask + verdict.unseen if same_arguments_only else verdict.to_ask
    answer = ApproveResult(decision="allow")
    if to_ask:
        answer = await ask_user(
            run,
            to_ask,
            **description,
            categories=category_names([*needs, *to_ask]),
            warnings=[*warnings, *_warnings_about(change)] or None,
            changes=change.preview(run.workspace.roots) if change else None,
            options=options_for(to_ask),
            modes=run.modes_covering(to_ask) or None,
        )
        if answer.scope not in (None, "call"):
            remember(run, to_ask, answer)
        require_allowed(answer)
    run.gate.use_up(verdict)
    return Passed(answer, verdict.granted_by, was_asked=bool(to_ask))


def judge(run: Run, needs: list[Need]) -> Verdict:
    verdict = run.judge(needs)
    if rule := verdict.denied_by:
        ruling = f"ruled out {rule.subject} (rule {rule.id})."
        raise Denied(f"The user has {ruling}", rule.note, headline=f"You have {ruling}")
    return verdict


def category_names(needs: list[Need]) -> list[str]:
    return list(dict.fromkeys(str(need.category) for need in needs))


async def ask_user(run: Run, needs: list[Need], **fields: Any) -> ApproveResult:
    """Puts an approval with these fields to the user, and logs the answer."""
    turn = run.turn
    asked_at = turn.elapsed_ms
    if run.follows_a_plan:
        turn.enter("waiting_for_permission", "This goes beyond the plan, so I need your permission.")
        fields["question"] = plain_words.question(need.category for need in needs)
    fields["purpose"] = plain_words.purpose(fields["categories"])
    params = ApproveParams(session_id=turn.user.session_id, approval_id=new_id(), turn_id=turn.id, **fields)
    answer = ApproveResult(decision="cancel")
    try:
        answer = _checked(await turn.user.approve(params), params)
    except Exception as error:
        answer = ApproveResult(decision="deny")
        if isinstance(error, NobodyToAsk):
            raise Denied(f"There is nobody to ask for permission. {_way_out(needs, params)}") from error
        logging.getLogger(__name__).warning("No usable answer to an approval", exc_info=error)
        reason = "The request for permission got no usable answer."
        raise Denied(reason, headline=reason) from error
    finally:
        resolved = ApprovalResolved(
            approval_id=params.approval_id,
            call_id=params.call_id,
            summary=params.summary,
            duration_ms=turn.elapsed_ms - asked_at,
            **answer.model_dump(exclude={"note"}),
        )
        turn.emit(resolved)
    if run.follows_a_plan and answer.decision != "cancel":
        turn.enter("execution", "Going on." if answer.decision == "allow" else "Going on without it.")
    return answer


def require_allowed(answer: ApproveResult) -> None:
    if answer.decision == "cancel":
        raise Denied("The user stopped the turn.", answer.note, stops_turn=True)
    if answer.decision == "deny":
        raise Denied("The user denied this call.", answer.note)


def remember(run: Run, needs: list[Need], answer: ApproveResult, *, by_path: bool = False) -> None:
    try:
        if answer.decision != "cancel" and not run.gate.remember(needs, answer, by_path=by_path):
            run.turn.warn("An answer about this call cannot be remembered, so it holds for this call only.")
    except StoreError as error:
        run.turn.warn(f"{error} The answer holds for this call only.")


def _checked(answer: ApproveResult, params: ApproveParams) -> ApproveResult:
    if answer.decision != "allow" or answer.hunks is None or not params.changes:
        return answer.model_copy(update={"hunks": None})
    offered = {hunk.id for file in params.changes for hunk in file.hunks}
    if not offered.issuperset(answer.hunks):
        raise ValueError(f"unknown hunks in {answer.hunks}")
    return answer if answer.hunks else ApproveResult(decision="deny", note=answer.note)


def _way_out(needs: list[Need], params: ApproveParams) -> str:
    categories = dict.fromkeys(need.category for need in needs)
    if not categories.keys().isdisjoint((HOOK, NO_CHECKPOINT, UNVERIFIED, UNREQUESTED)):
        return " ".join(params.warnings or ())
    flags = {str(category): f"--allow {category}" for category in Category} | {UNCONFINED: "--no-sandbox"}
    return f"It would take {' '.join(flags.get(category, 'a grant by name') for category in categories)}."


def _warnings_about(change: Change | None) -> list[str]:
    if change is None:
        return []
    found = filter(None, (placeholder_in(file.hunks) for file in change.files))
    return [*change.warnings, *(f'Real code may be replaced by a placeholder: "{line}"' for line in found)]
