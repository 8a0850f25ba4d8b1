"""The one ledger of standing answers."""

from itertools import count
from typing import Literal

from agent_ls.permissions.needs import COMMAND_TOOL, FILE_CHANGES, Category, Need
from agent_ls.protocol.base import Scope, Wire
from agent_ls.store.documents import Document, DocumentFile

SCOPE_WORDING = {"call": "once", "session": "until agent-ls exits", "project": "in this project"}


class Rule(Wire):
    id: str = ""
    effect: Literal["allow", "deny"]
    scope: Scope
    tool: str | None = None
    target: str | None = None
    categories: list[str]
    note: str | None = None
    line: str | None = None
    """The answer was given about this command, with these arguments."""

    def allows(self, need: Need) -> bool:
        if self.effect != "allow" or need.category not in self.categories:
            return False
        if self.tool is None:
            return True
        if (need.asks_each_time and self.scope != "call") or (need.destroys and self.target != need.line):
            return False
        return need.plain and self.tool == need.tool and self.target in (None, need.target, need.line)

    def has_seen(self, need: Need) -> bool:
        """A lasting answer about the same command with other arguments has not seen this one."""
        return self.tool is None or self.scope == "call" or need.line in (None, self.line)

    def denies(self, need: Need) -> bool:
        if self.effect != "deny" or self.tool != need.tool:
            return False
        if self.target is None:
            return need.category in self.categories
        return self.target == need.target or self.target in need.aliases

    @property
    def subject(self) -> str:
        if self.tool is None:
            return f"everything in {', '.join(self.categories)}"
        if self.target in (None, self.tool):
            return self.tool
        if self.tool != COMMAND_TOOL:
            return f"{self.tool} on {self.target}"
        beyond = [category for category in self.categories if category != Category.SHELL_EXEC]
        return f"`{self.target}`" + (f" ({', '.join(beyond)})" if beyond and self.effect == "allow" else "")


def rules_for(
    needs: list[Need], effect: Literal["allow", "deny"], scope: Scope, *, by_path: bool = False
) -> list[Rule]:
    """Gives the rules that remember an answer about `needs`, or none if it cannot be remembered.

    An answer about a file tool's change holds for its whole tool, unless it is `by_path`.
    """
    if effect == "allow" and not all(need.plain and need.target for need in needs):
        return []
    if effect == "allow" and scope != "call" and any(need.asks_each_time for need in needs):
        return []
    grouped: dict[tuple[str, str | None], list[str]] = {}
    lines: dict[tuple[str, str | None], str | None] = {}
    for need in needs:
        if need.target:
            whole_tool = need.category in FILE_CHANGES and not (by_path or need.tool == COMMAND_TOOL)
            target = need.line if scope == "call" and need.line else need.target
            key = need.tool, None if whole_tool else target
            lines[key] = need.line
            categories = grouped.setdefault(key, [])
            if need.category not in categories:
                categories.append(str(need.category))
    return [
        Rule(effect=effect, scope=scope, tool=tool, target=target, categories=categories, line=lines[tool, target])
        for (tool, target), categories in grouped.items()
    ]


class ProjectRules(Document):
    rules: list[Rule] = []
    last_number: int = 0


class Ledger:
    def __init__(self, project_file: DocumentFile[ProjectRules]) -> None:
        self._project_file = project_file
        self._rules: list[Rule] = []
        self._numbers = count(1)

    def rules(self) -> list[Rule]:
        # Read anew each time, so that a revocation in another window holds here too.
        return self._rules + self._project_file.read().rules

    def add(self, rule: Rule) -> None:
        if rule.scope != "project":
            self._rules.append(rule.model_copy(update={"id": f"s{next(self._numbers)}"}))
            return

        def appended(stored: ProjectRules) -> ProjectRules:
            number = stored.last_number + 1
            return ProjectRules(rules=[*stored.rules, rule.model_copy(update={"id": f"p{number}"})], last_number=number)

        self._project_file.update(appended)

    def remove(self, rule: Rule) -> None:
        if rule.scope != "project":
            self._rules = [kept for kept in self._rules if kept != rule]
            return
        self._project_file.update(
            lambda stored: stored.model_copy(update={"rules": [kept for kept in stored.rules if kept != rule]})
        )
