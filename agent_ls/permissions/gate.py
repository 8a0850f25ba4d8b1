"""The one gate. It decides from the mode and the ledger, and says what is left to ask the user."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from agent_ls.permissions.ledger import SCOPE_WORDING, Ledger, Rule, rules_for
from agent_ls.permissions.needs import FILE_CHANGES, INSIDE_WORKSPACE, Category, Need
from agent_ls.protocol.base import Mode, Scope
from agent_ls.protocol.methods import ApprovalOption, ApproveResult

_COVERED: dict[Mode, frozenset[Category]] = {"manual": frozenset(), "edits": FILE_CHANGES, "auto": INSIDE_WORKSPACE}


@dataclass(frozen=True)
class Verdict:
    denied_by: Rule | None
    to_ask: list[Need]
    granted_by: list[Rule]
    unseen: list[Need]
    """A standing answer allows these commands, but it was given about other arguments."""

    def approves_ahead(self, needs: list[Need]) -> bool:
        """Says whether the user has seen this very command, and has allowed it once."""
        lines = {rule.line for rule in self.granted_by if rule.scope == "call"}
        return bool(lines) and not self.to_ask and all(need.line in lines for need in needs)


@dataclass(frozen=True)
class Gate:
    ledger: Ledger

    def judge(
        self, needs: list[Need], mode: Mode, grants: Sequence[Rule] = (), *, guards_files: bool = False
    ) -> Verdict:
        """`grants` hold beside the ledger's, and like those they yield to a denial.

        With `guards_files`, no mode covers deleting or moving a file, unless deleting is allowed.
        """
        rules = [*grants, *self.ledger.rules()]
        if guards_files:  # Leave to run commands is no leave to delete with them.
            removals = [need for need in needs if need.removes_files and need.category == Category.SHELL_EXEC]
            needs = [*needs, *map(_as_deletion, removals)]
        denial = next((rule for rule in rules for need in needs if rule.denies(need)), None)
        to_ask, granted_by, unseen = [], [], []
        for need in needs:
            is_removal = need.removes_files and need.category in FILE_CHANGES
            is_guarded = guards_files and is_removal and not _may_delete(need, rules)
            if (need.category in _COVERED[mode] and not is_guarded) or need.category == Category.FILESYSTEM_READ:
                continue
            if (grant := _best_grant(need, rules)) is None:
                to_ask.append(need)
                continue
            if not grant.has_seen(need):
                unseen.append(need)
            if grant not in granted_by:
                granted_by.append(grant)
        return Verdict(denial, to_ask, granted_by, unseen)

    def is_allowed_by_flag(self, category: str) -> bool:
        return any(rule.tool is None and rule.allows(Need("", category)) for rule in self.ledger.rules())

    def use_up(self, verdict: Verdict) -> None:
        """Removes the one-call grants of a call that is going to run."""
        for rule in verdict.granted_by:
            if rule.scope == "call":
                self.ledger.remove(rule)

    def remember(self, needs: list[Need], answer: ApproveResult, *, by_path: bool = False) -> list[Rule]:
        if answer.decision == "cancel":
            return []
        rules = rules_for(needs, answer.decision, answer.scope or "call", by_path=by_path)
        for rule in rules:
            self.ledger.add(rule.model_copy(update={"note": answer.note}))
        return rules


def _best_grant(need: Need, rules: list[Rule]) -> Rule | None:
    """A standing grant comes first, so that a one-call grant is kept for when it is needed."""
    grants = (rule for rule in rules if rule.allows(need))
    return min(grants, key=lambda rule: (not rule.has_seen(need), rule.scope == "call"), default=None)


def _as_deletion(need: Need) -> Need:
    return replace(need, category=Category.FILESYSTEM_DELETE)


def _may_delete(need: Need, rules: list[Rule]) -> bool:
    return any(rule.scope != "call" and rule.allows(_as_deletion(need)) for rule in rules)


def modes_beyond(present: Mode) -> list[Mode]:
    return [mode for mode, covered in _COVERED.items() if covered > _COVERED[present]]


def options_for(needs: list[Need], *, by_path: bool = False) -> list[ApprovalOption]:
    options = []
    lasting: tuple[Scope, ...] = ("session", "project")
    for effect, once, always in (("allow", "Allow once", "Always allow"), ("deny", "Deny", "Never allow")):
        options.append(ApprovalOption(decision=effect, label=once))
        for scope in lasting:
            if rules := rules_for(needs, effect, scope, by_path=by_path):  # type: ignore[arg-type]
                subjects = " and ".join(rule.subject for rule in rules)
                label = f"{always} {subjects} {SCOPE_WORDING[scope]}"
                options.append(ApprovalOption(decision=effect, scope=scope, label=label))
    return options
