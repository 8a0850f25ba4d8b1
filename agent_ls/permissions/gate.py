"""The one gate. It decides from the mode and the ledger, and says what is left to ask the user."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from agent_ls.permissions.ledger import SCOPE_WORDING, Ledger, Rule, rules_for
from agent_ls.permissions.needs import FILE_CHANGES, INSIDE_WORKSPACE, Category, Need
from agent_ls.protocol.base import Mode, Scope
from agent_ls.protocol.methods import ApprovalOption, ApproveResult


@dataclass(frozen=True)
class Verdict:
    denied_by: Rule | None
    to_ask: list[Need]
    granted_by: list[Rule]


@dataclass(frozen=True)
class Gate:
    ledger: Ledger

    def judge(
        self, needs: list[Need], mode: Mode, grants: Sequence[Rule] = (), *, guards_files: bool = False
    ) -> Verdict:
        """`grants` hold beside the ledger's, and like those they yield to a denial.

        With `guards_files`, auto mode does not cover deleting or moving a file, unless deleting is allowed.
        """
        rules = [*grants, *self.ledger.rules()]
        if guards_files:  # Leave to run commands is no leave to delete with them.
            removals = [need for need in needs if need.removes_files and need.category == Category.SHELL_EXEC]
            needs = [*needs, *map(_as_deletion, removals)]
        denial = next((rule for rule in rules for need in needs if rule.denies(need)), None)
        # A standing grant comes first, so that a one-call grant is kept for when it is needed.
        rules.sort(key=lambda rule: rule.scope == "call")
        to_ask, granted_by = [], []
        for need in needs:
            is_removal = need.removes_files and need.category in FILE_CHANGES
            is_guarded = guards_files and is_removal and not _may_delete(need, rules)
            is_covered = mode == "auto" and need.category in INSIDE_WORKSPACE and not is_guarded
            if is_covered or need.category == Category.FILESYSTEM_READ:
                continue
            grant = next((rule for rule in rules if rule.allows(need)), None)
            if grant is None:
                to_ask.append(need)
            elif grant not in granted_by:
                granted_by.append(grant)
        return Verdict(denial, to_ask, granted_by)

    def use_up(self, verdict: Verdict) -> None:
        """The call is going to run."""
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


def _as_deletion(need: Need) -> Need:
    return replace(need, category=Category.FILESYSTEM_DELETE)


def _may_delete(need: Need, rules: list[Rule]) -> bool:
    return any(rule.scope != "call" and rule.allows(_as_deletion(need)) for rule in rules)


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
