"""`/plan`: agree on a plan, run it, and sum up."""

from dataclasses import replace

from agent_ls.agent.asking import record_question
from agent_ls.agent.driver import Driver
from agent_ls.agent.history import Summary
from agent_ls.agent.native import NativeDriver
from agent_ls.agent.prompts import prompt
from agent_ls.agent.run import Run
from agent_ls.agent.turn import Turn
from agent_ls.errors import AgentError
from agent_ls.ports import Decoder
from agent_ls.protocol.base import StopReason
from agent_ls.protocol.events import Compacted, Focus, ReplyEnded, TextDelta, UserMessage
from agent_ls.protocol.parts import TextPart
from agent_ls.sessions.answering import answer
from agent_ls.sessions.remembering import remember
from agent_ls.sessions.runs import new_run
from agent_ls.sessions.session import Session
from agent_ls.sessions.styles import is_guided
from agent_ls.workflows import bridge, briefs
from agent_ls.workflows.answers import confirms
from agent_ls.workflows.brief import Brief, flattened
from agent_ls.workflows.execution import STOP_REASONS, Execution
from agent_ls.workflows.intake import Intake, unfinished
from agent_ls.workflows.intents import SummarizeResult
from agent_ls.workflows.planner import PLANNING, READING, Drift, Planner, Stopped

_SUM_UP = "Call summarize_result, in words for someone who does not program."


async def plan_and_run(session: Session, turn: Turn, request: str) -> StopReason:
    """With no request, the last planning is resumed."""
    intake = Intake(turn, session.runtime, request) if request else unfinished(session, turn)
    bridge.command_line(session.runtime.settings)  # A wrong path should show before any planning is wasted.
    try:
        return await _plan_and_run(session, turn, intake)
    finally:
        for each in intake.for_later:
            turn.say(f"You also asked for this, which is not done: {flattened(each)}")


async def _plan_and_run(session: Session, turn: Turn, intake: Intake) -> StopReason:
    settings = session.runtime.settings
    run = replace(new_run(session, turn), tools=PLANNING)
    start = run.conversation.last_seq
    turn.enter("intake", "Working out a plan. Nothing is changed until you say yes.")
    asked = await record_question(run, intake.request, turn.attachments, [TextPart(text=prompt("plan"))])
    model = await run.model()
    guided = is_guided(settings.style, model)
    guided_planner = await _guided_planner(run, model.decoder, intake) if guided and model.decoder else None
    if guided and not guided_planner:
        return await answer(replace(run, tools=READING))

    async def start_driver(run: Run) -> Driver:
        return guided_planner or NativeDriver(run, model, must_call="always")

    run.warn_of_instructions()
    planner = Planner(replace(run, start_driver=start_driver))
    agreed = await intake.agree(planner)
    if isinstance(agreed, SummarizeResult):
        await _conclude(session, turn, agreed)
        return "end_turn"
    if not isinstance(agreed, Brief):
        return agreed  # It says why there is no plan.
    # The execution starts from the brief, as a replay does, and not from the talk that led to it.
    earlier = [item.seq for item in run.history.items if item.seq <= start or isinstance(item, Summary)]
    turn.emit(Compacted(keep=earlier))
    execution = Execution(session, turn, replace(_with_places(agreed, asked.focus or []), **briefs.origin(session)))
    outcome = await execution.perform()
    if outcome == "completed" and not (guided or settings.exec_binary):
        await _sum_up(session, turn, planner, execution.facts)
    if not settings.no_save:
        turn.say("To keep this plan as a brief that agent-ls run can repeat, type /save NAME.")
    return STOP_REASONS[outcome]


async def _guided_planner(run: Run, decoder: Decoder, intake: Intake) -> Driver | None:
    """Gives None if the request is a mere question, which needs no plan."""
    from agent_ls.workflows.guided_planner import GuidedPlanner

    planner = await GuidedPlanner.begin(run, decoder, intake)
    return None if all(step.only_talks for step in planner.steps) else planner


async def _sum_up(session: Session, turn: Turn, planner: Planner, facts: str) -> None:
    """The work is done and its facts are shown, so a model that fails here spoils nothing."""
    turn.emit(UserMessage(text=f"{facts} {_SUM_UP}", automatic=True))
    try:
        call, intent = await planner.intent()
        if not isinstance(intent, SummarizeResult):
            raise Drift(f"called {call.name} instead of summing up")
        planner.answer(call, "Shown to the user.", "Done.")
        await _conclude(session, turn, intent)
    except Drift as drift:
        turn.warn(f"The model {drift}.", "drift")
    except (Stopped, AgentError) as error:
        turn.warn(f"There is no summary. {error}".strip())
    finally:
        planner.close_open_calls()


async def _conclude(session: Session, turn: Turn, result: SummarizeResult) -> None:
    turn.emit(TextDelta(text=result.summary))
    turn.emit(ReplyEnded())
    fact = flattened(result.remember)
    may_ask = fact and not (session.runtime.settings.no_save or turn.aborting)
    if may_ask and await confirms(turn, f"Remember this for the project? {fact}"):
        try:
            turn.say(remember(session, "knowledge", fact))
        except AgentError as error:
            turn.warn(str(error))


def _with_places(brief: Brief, focus: list[Focus]) -> Brief:
    """A brief has no attachments, so it says what "this" was."""
    places = [
        f"{each.path}, lines {each.start_line}-{each.end_line}" if each.start_line else each.path
        for each in focus
        if each.attached
    ]
    places = [place for place in places if place not in brief.objective]
    return replace(brief, objective=f"{brief.objective}\n\nThis is about {'; '.join(places)}.") if places else brief
