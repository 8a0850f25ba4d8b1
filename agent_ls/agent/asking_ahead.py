"""Carries out `request_permission`. The model supplies only its reasons: what is granted is derived here."""

from agent_ls.agent.approval import ask_user, judge, remember, require_allowed
from agent_ls.agent.turn import Turn
from agent_ls.errors import ToolError
from agent_ls.permissions.gate import options_for
from agent_ls.permissions.ledger import SCOPE_WORDING, Rule, rules_for
from agent_ls.permissions.needs import Need
from agent_ls.protocol.events import ToolCall
from agent_ls.protocol.methods import PermissionRequest
from agent_ls.tools.base import Outcome
from agent_ls.tools.request_permission import RequestPermission

_VERBS = {"edit_file": "edit", "write_file": "write", "rename": "move", "delete": "delete"}


async def ask_ahead(turn: Turn, call: ToolCall, wish: RequestPermission) -> Outcome:
    tools = {name: tool for name, tool in turn.session.tools.items() if name != wish.name}
    if wish.tool not in tools:
        raise ToolError(f"There is no tool {wish.tool} to ask for. The tools are: {', '.join(tools)}.")
    needs = judge(turn, tools[wish.tool].needs_for(wish.target, turn.workspace)).to_ask
    if not needs:
        return Outcome("That is allowed already. Make the call.")
    if any(need.asks_each_time for need in needs):
        wish = wish.model_copy(update={"scope": "call"})
    if not (rules := rules_for(needs, "allow", wish.scope, by_path=True)):
        raise ToolError("That cannot be granted ahead. Make the call itself, and the user is asked then.")
    action = " and ".join(_action(rule, needs) for rule in rules)
    options = options_for(needs, by_path=True)
    options.sort(key=lambda option: (option.decision, option.scope) != ("allow", wish.scope))
    answer = await ask_user(
        turn,
        call,
        needs,
        summary=f"permission to {action}",
        categories=list(dict.fromkeys(str(need.category) for need in needs)),
        request=PermissionRequest(action=action, reason=wish.reason, fallback=wish.fallback, scope=wish.scope),
        options=options,
    )
    scope = answer.scope or (wish.scope if answer.decision == "allow" else "call")
    if answer.decision == "allow" and not rules_for(needs, "allow", scope, by_path=True):
        scope = "call"
    if answer.decision == "allow" or scope != "call":
        remember(turn, needs, answer.model_copy(update={"scope": scope}), by_path=True)
    require_allowed(answer)
    note = f"\nThe user's note: {answer.note}" if answer.note else ""
    granted = " and ".join(_action(rule, needs) for rule in rules_for(needs, "allow", scope, by_path=True))
    return Outcome(f"Granted: you may {granted}, {SCOPE_WORDING[scope]}.{note}")


def _action(rule: Rule, needs: list[Need]) -> str:
    if rule.tool == "run_command":
        return f"run `{rule.target}`" + " with any arguments" * any(need.target == rule.target for need in needs)
    return f"{_VERBS[rule.tool]} {rule.target}" if rule.tool in _VERBS else f"use {rule.subject}"
