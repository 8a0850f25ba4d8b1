"""`/plan`: agree on a plan, run it, and sum up."""

from dataclasses import replace

from agent_ls.agent import loop
from agent_ls.agent.asking import record_question
from agent_ls.agent.drivers import Driver, is_guided
from agent_ls.agent.history import Summary
from agent_ls.agent.prompts import prompt
from agent_ls.agent.terms import Terms
from agent_ls.agent.turn import Turn
from agent_ls.errors import AgentError
from agent_ls.ports import Progress
from agent_ls.protocol.base import StopReason
from agent_ls.protocol.events import Compacted, Focus, ReplyEnded, TextDelta, UserMessage
from agent_ls.workflows import bridge, briefs
from agent_ls.workflows.answers import confirms
from agent_ls.workflows.brief import Brief, flattened
from agent_ls.workflows.intake import Intake, unfinished
from agent_ls.workflows.intents import SummarizeResult
from agent_ls.workflows.planner import PLANNING, READING, Drift, Planner, PlanningDriver, Stopped
from agent_ls.workflows.running import STOP_REASONS, Run

_SUM_UP = "Call summarize_result, in words for someone who does not program."


async def plan_and_run(turn: Turn, request: str) -> StopReason:
    """With no request, the last planning is resumed."""
    intake = Intake(turn, request) if request else unfinished(turn)
    bridge.command_line(turn.runtime.settings)  # A wrong path should show before any planning is wasted.
    try:
        return await _plan_and_run(turn, intake)
    finally:
        for each in intake.for_later:
            turn.say(f"You also asked for this, which is not done: {flattened(each)}")


async def _plan_and_run(turn: Turn, intake: Intake) -> StopReason:
    session, start = turn.session, turn.session.conversation.last_seq
    turn.enter("intake", "Working out a plan. Nothing is changed until you say yes.")
    await record_question(turn, intake.request, turn.attachments, prompt("plan"))
    focus = (question.asked.focus or []) if (question := session.history.last_question) else []
    if not (driver := await _driver(turn, intake)):
        with turn.under(Terms(tools=READING)):
            return await loop.answer(turn)
    session.warn_of_instructions(turn)
    with turn.under(PLANNING):
        agreed = await intake.agree(planner := Planner(turn, driver))
    if isinstance(agreed, SummarizeResult):
        await _conclude(turn, agreed)
        return "end_turn"
    if not isinstance(agreed, Brief):
        return agreed
    # The run starts from the brief, as a replay does, and not from the talk that led to it.
    turn.emit(
        Compacted(keep=[item.seq for item in session.history.items if item.seq <= start or isinstance(item, Summary)])
    )
    run = Run(turn, replace(_with_places(agreed, focus), **briefs.origin(session)))
    outcome = await run.perform()
    if outcome == "completed" and driver.sends_history and not turn.runtime.settings.exec_binary:
        await _sum_up(turn, planner, run.facts)
    if not turn.runtime.settings.no_save:
        turn.say("To keep this plan as a brief that agent-ls run can repeat, type /save NAME.")
    return STOP_REASONS[outcome]


async def _driver(turn: Turn, intake: Intake) -> Driver | None:
    """None if a small model is asked a mere question, which needs no plan."""
    model = await turn.model()
    if not (model.decoder and is_guided(turn.runtime.settings.style, model)):
        return PlanningDriver(turn, model)
    from agent_ls.agent.guided.driver import intent_of
    from agent_ls.agent.guided.intent import Intent
    from agent_ls.agent.guided.voice import Voice
    from agent_ls.agent.guided.work import Work
    from agent_ls.workflows.guided_planner import GuidedPlanner

    turn.report(Progress("Thinking"))
    work = await Work.begin(turn, Voice.of(turn, model.decoder))
    intent = await intent_of(work)
    return None if intent in (Intent.EXPLAIN, Intent.CHAT) else GuidedPlanner(work, intent, intake)


async def _sum_up(turn: Turn, planner: Planner, facts: str) -> None:
    """The work is done and its facts are shown, so a model that fails here spoils nothing."""
    turn.emit(UserMessage(text=f"{facts} {_SUM_UP}", automatic=True))
    try:
        with turn.under(PLANNING):
            call, intent = await planner.intent()
        if not isinstance(intent, SummarizeResult):
            raise Drift(f"called {call.name} instead of summing up")
        planner.answer(call, "Shown to the user.", "Done.")
        await _conclude(turn, intent)
    except Drift as drift:
        turn.warn(f"The model {drift}.", "drift")
    except (Stopped, AgentError) as error:
        turn.warn(f"There is no summary. {error}".strip())
    finally:
        for outcome in turn.session.history.unanswered_calls():
            turn.emit(outcome)


async def _conclude(turn: Turn, result: SummarizeResult) -> None:
    turn.emit(TextDelta(text=result.summary))
    turn.emit(ReplyEnded())
    fact = flattened(result.remember)
    may_ask = fact and not (turn.runtime.settings.no_save or turn.aborting)
    if may_ask and await confirms(turn, f"Remember this for the project? {fact}"):
        try:
            turn.say(turn.session.remember("knowledge", fact))
        except AgentError as error:
            turn.warn(str(error))


def _with_places(brief: Brief, focus: list[Focus]) -> Brief:
    """A brief has no attachments, so it says what "this" was."""
    places = [
        each.path + f", lines {each.start_line}-{each.end_line}" * bool(each.start_line)
        for each in focus
        if each.attached
    ]
    places = [place for place in places if place not in brief.objective]
    return replace(brief, objective=f"{brief.objective}\n\nThis is about {'; '.join(places)}.") if places else brief
