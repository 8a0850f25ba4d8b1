"""Commands about what the agent may do."""

from collections.abc import Mapping

from agent_ls.agent.runtime import Runtime
from agent_ls.agent.session import Session
from agent_ls.agent.turn import Turn
from agent_ls.commands.registry import command
from agent_ls.errors import UsageError
from agent_ls.permissions.gate import Verdict
from agent_ls.permissions.ledger import SCOPE_WORDING, Rule
from agent_ls.permissions.needs import Category, Need
from agent_ls.protocol.base import MODES
from agent_ls.wording import columns


async def _modes(session: Session) -> Mapping[str, str]:
    return {str(name): text for name, text in MODES.items()}


async def _rules(session: Session) -> Mapping[str, str]:
    return {rule.id: _described(rule) for rule in session.runtime.gate.ledger.rules()}


@command("mode", "[manual|edits|auto]", immediate=True, choices=_modes)
async def mode(turn: Turn, argument: str) -> None:
    """Show or set which work inside the workspace is asked about."""
    session, wanted = turn.session, argument.lower()
    if wanted in MODES:
        session.mode = wanted
    elif wanted:
        raise UsageError(f"There is no mode {argument!r}. Use /mode manual, edits or auto.")
    turn.say(_mode_line(session))


@command("tools", immediate=True)
async def tools(turn: Turn, argument: str) -> None:
    """List the model's tools, and whether each asks."""
    runtime = turn.runtime
    await runtime.outside_tools.ready(turn.report, turn.warn)
    rows = [
        [name, _treatment(turn, Need(name, tool.category, name, removes_files=tool.removes_files))]
        for name, tool in runtime.tools.items()
    ]
    lines = [columns(rows), "Secrets, writes under .git and commands that reach outside ask in any mode."]
    lines += _about_small_models(turn.session)
    if runtime.settings.no_fs_write:
        lines.append("--no-fs-write has removed the tools that change files.")
    if "run_command" not in runtime.tools:
        lines.append("The shell is off. Start agent-ls with --allow-shell to offer run_command.")
    else:
        lines.append(await _about_commands(runtime))
    turn.say("\n".join(lines))


@command("grants", immediate=True)
async def grants(turn: Turn, argument: str) -> None:
    """List the standing answers, with their ids."""
    turn.say(await _ledger(turn.session))


@command("policy", immediate=True)
async def policy(turn: Turn, argument: str) -> None:
    """Show how each category is treated, and the standing answers."""
    categories = columns([[category, _treatment(turn, Need("", category))] for category in Category])
    turn.say(f"{_mode_line(turn.session)}\n\n{categories}\n\n{await _ledger(turn.session)}")


@command("revoke", "id|all", immediate=True, choices=_rules)
async def revoke(turn: Turn, argument: str) -> None:
    """Remove a standing answer, so that the agent asks again."""
    ledger = turn.runtime.gate.ledger
    rules, wanted = {rule.id: rule for rule in ledger.rules()}, argument.lower().replace(",", " ").split()
    wanted = list(rules) if wanted == ["all"] else list(dict.fromkeys(wanted))
    if unknown := [each for each in wanted if each not in rules]:
        raise UsageError(f"There is no standing answer {unknown[0]!r}, so nothing was revoked. /grants lists them.")
    for each in wanted:
        ledger.remove(rules[each])
    turn.say("\n".join(f"Revoked {each}: {_described(rules[each])}" for each in wanted) or "There was none to revoke.")


async def _about_commands(runtime: Runtime) -> str:
    settings, problem = runtime.settings, await runtime.sandbox_problem()
    if problem and (settings.sandbox or settings.no_fs_write):
        return runtime.refusal_without_sandbox(problem)
    if problem:
        return f"Commands are not confined, because {problem}." + " So each one asks." * (not settings.no_sandbox)
    if settings.no_fs_write:
        return "Commands run in a sandbox, and can only read."
    which = "Every command runs" if settings.sandbox else "A command that is not asked about runs"
    return f"{which} in a sandbox. One that only reads there never asks."


def _mode_line(session: Session) -> str:
    during_a_run = " The plan that is running keeps to its own limits." * session.terms.is_run
    sentences = [f"The mode is {session.mode}: {MODES[session.mode]}.", *_about_small_models(session)]
    return " ".join(sentences) + during_a_run


def _about_small_models(session: Session) -> list[str]:
    model = session.models.current
    if session.mode == "manual" or model is None:
        return []
    if model.info.is_yet_to_load:
        return ["The model has not loaded yet. If it is small, it also asks before deleting or moving a file."]
    return ["This model is small, so it also asks before deleting or moving a file."] if model.info.is_small else []


def _treatment(turn: Turn, need: Need) -> str:
    verdict: Verdict = turn.session.judge([need])
    if verdict.denied_by:
        return f"denied ({verdict.denied_by.id})"
    if verdict.to_ask:
        return "asks"
    return "does not ask" + "".join(f" ({rule.id})" for rule in verdict.granted_by)


def _described(rule: Rule) -> str:
    return f"{rule.effect} {rule.subject} {SCOPE_WORDING[rule.scope]}" + (f" (note: {rule.note})" if rule.note else "")


async def _ledger(session: Session) -> str:
    if rules := await _rules(session):
        return f"{columns(list(rules.items()))}\n/revoke ID removes one."
    return "There are no standing answers."
