"""Carries out `request_permission`. The model supplies only its reasons: what is granted is derived here."""

from agent_ls.agent.calls.approval import ask_user, category_names, judge, remember, require_allowed
from agent_ls.agent.calls.call import Call
from agent_ls.errors import ToolError
from agent_ls.permissions.gate import options_for
from agent_ls.permissions.ledger import SCOPE_WORDING, Rule, rules_for
from agent_ls.permissions.needs import Need
from agent_ls.protocol.base import Scope
from agent_ls.protocol.methods import PermissionRequest
from agent_ls.tools.base import Outcome, Tool
from agent_ls.tools.request_permission import RequestPermission


async def ask_ahead(call: Call, wish: RequestPermission) -> Outcome:
    run = call.run
    tools = {name: tool for name, tool in run.tools.items() if name != wish.name}
    if wish.tool not in tools:
        raise ToolError(f"There is no tool {wish.tool} to ask for. The tools are: {', '.join(tools)}.")
    tool = tools[wish.tool]
    needs = judge(run, tool.needs_for(wish.target, run.workspace)).to_ask
    if not needs:
        return Outcome("That is allowed already. Make the call.")
    wished_scope = "call" if any(need.asks_each_time for need in needs) else wish.scope
    action = _what_is_granted(tool, needs, wished_scope)
    if not action:
        raise ToolError("That cannot be granted ahead.", "Make the call itself, and the user is asked then.")
    options = options_for(needs, by_path=True)
    options.sort(key=lambda option: (option.decision, option.scope) != ("allow", wished_scope))
    answer = await ask_user(
        run,
        needs,
        **call.description | {"summary": f"permission to {action}"},
        categories=category_names(needs),
        request=PermissionRequest(action=action, reason=wish.reason, fallback=wish.fallback, scope=wished_scope),
        options=options,
    )
    if answer.decision != "allow" and answer.scope not in (None, "call"):
        remember(run, needs, answer, by_path=True)
    require_allowed(answer)
    scope = answer.scope or wished_scope
    if not _what_is_granted(tool, needs, scope):
        scope = "call"
    remember(run, needs, answer.model_copy(update={"scope": scope}), by_path=True)
    note = f"\nThe user's note: {answer.note}" if answer.note else ""
    return Outcome(f"Granted: you may {_what_is_granted(tool, needs, scope)}, {SCOPE_WORDING[scope]}.{note}")


def _what_is_granted(tool: type[Tool], needs: list[Need], scope: Scope) -> str:
    """Puts a grant into words. They are empty if there can be no such grant."""
    rules = rules_for(needs, "allow", scope, by_path=True)
    return " and ".join(_action(tool, rule, needs) for rule in rules)


def _action(tool: type[Tool], rule: Rule, needs: list[Need]) -> str:
    if tool.call_kind != "execute":
        return f"{tool.call_verb} {rule.target}" if tool.call_verb else f"use {rule.subject}"
    if any(need.target == rule.target for need in needs):
        return f"run `{rule.target}` with any arguments"
    return f"run `{rule.target}`"
