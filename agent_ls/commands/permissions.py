"""Commands about what the agent may do."""

from collections.abc import Mapping

from agent_ls.agent.confinement import Confinement
from agent_ls.agent.run import Run
from agent_ls.agent.turn import Turn
from agent_ls.commands.registry import command
from agent_ls.errors import UsageError
from agent_ls.permissions.ledger import SCOPE_WORDING, Rule
from agent_ls.permissions.needs import Category, Need
from agent_ls.protocol.base import MODES
from agent_ls.sessions.runs import new_run, run_with_all_tools
from agent_ls.sessions.session import Session
from agent_ls.wording import columns


async def _modes(session: Session) -> Mapping[str, str]:
    return {str(name): text for name, text in MODES.items()}


async def _rules(session: Session) -> Mapping[str, str]:
    return {rule.id: _described(rule) for rule in session.runtime.gate.ledger.rules()}


@command("mode", "[manual|edits|auto]", immediate=True, choices=_modes)
async def mode(session: Session, turn: Turn, argument: str) -> None:
    """Show or set which work inside the workspace is asked about."""
    wanted = argument.lower()
    if wanted in MODES:
        session.choose_mode(wanted)
    elif wanted:
        raise UsageError(f"There is no mode {argument!r}. Use /mode manual, edits or auto.")
    turn.answer(_mode_line(session))


@command("tools", immediate=True)
async def tools(session: Session, turn: Turn, argument: str) -> None:
    """List the model's tools, and whether each asks."""
    runtime = session.runtime
    run = await run_with_all_tools(session, turn)
    rows = [
        [name, _treatment(run, Need(name, tool.category, name, removes_files=tool.removes_files))]
        for name, tool in run.offered_tools.items()
    ]
    lines = [columns(rows), "Secrets, writes under .git and commands that reach outside ask in any mode."]
    lines += _about_small_models(session)
    if runtime.settings.no_fs_write:
        lines.append("--no-fs-write has removed the tools that change files.")
    if not runtime.toolbox.has_shell:
        lines.append("The shell is off. Start agent-ls with --allow-shell to offer run_command.")
    else:
        lines.append(await _about_commands(runtime.confinement))
    turn.answer("\n".join(lines))


@command("grants", immediate=True)
async def grants(session: Session, turn: Turn, argument: str) -> None:
    """List the standing answers, with their ids."""
    turn.answer(await _ledger(session))


@command("policy", immediate=True)
async def policy(session: Session, turn: Turn, argument: str) -> None:
    """Show how each category is treated, and the standing answers."""
    run = new_run(session, turn)
    categories = columns([[category, _treatment(run, Need("", category))] for category in Category])
    turn.answer(f"{_mode_line(session)}\n\n{categories}\n\n{await _ledger(session)}")


@command("revoke", "id|all", immediate=True, choices=_rules)
async def revoke(session: Session, turn: Turn, argument: str) -> None:
    """Remove a standing answer, so that the agent asks again."""
    ledger = session.runtime.gate.ledger
    rules = {rule.id: rule for rule in ledger.rules()}
    wanted = argument.lower().replace(",", " ").split()
    wanted = list(rules) if wanted == ["all"] else list(dict.fromkeys(wanted))
    if unknown := [each for each in wanted if each not in rules]:
        raise UsageError(f"There is no standing answer {unknown[0]!r}, so nothing was revoked. /grants lists them.")
    for each in wanted:
        ledger.remove(rules[each])
    turn.answer(
        "\n".join(f"Revoked {each}: {_described(rules[each])}" for each in wanted) or "There was none to revoke."
    )


async def _about_commands(confinement: Confinement) -> str:
    problem = await confinement.problem()
    if problem and confinement.is_required:
        return confinement.refusal(problem)
    if problem and confinement.is_off:
        return f"Commands are not confined, because {problem}."
    if problem:
        return f"Commands are not confined, because {problem}. So each one asks."
    if confinement.is_read_only:
        return "Commands run in a sandbox, and can only read."
    which = "Every command runs" if confinement.is_for_every_command else "A command that is not asked about runs"
    return f"{which} in a sandbox. One that only reads there never asks."


def _mode_line(session: Session) -> str:
    sentences = [f"The mode is {session.mode}: {MODES[session.mode]}.", *_about_small_models(session)]
    if session.is_running_a_plan:
        sentences.append("The plan that is running keeps to its own limits.")
    return " ".join(sentences)


def _about_small_models(session: Session) -> list[str]:
    model = session.runtime.models.current
    if session.mode == "manual" or model is None:
        return []
    if model.info.is_yet_to_load:
        return ["The model has not loaded yet. If it is small, it also asks about what you may not have meant."]
    if not model.info.is_small:
        return []
    if model.decoder and model.decoder.is_calibrated and not model.info.is_tiny:
        return ["This model is small, so it also asks before doing what your message may not call for."]
    return ["This model is small, so it also asks before deleting or moving a file."]


def _treatment(run: Run, need: Need) -> str:
    verdict = run.judge([need])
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
