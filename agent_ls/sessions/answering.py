"""An ordinary turn: the loop works on the question, and the user is told why it ended if that is not plain."""

from agent_ls.agent import loop
from agent_ls.agent.driver import Ending
from agent_ls.agent.effects import Effects
from agent_ls.agent.run import Run
from agent_ls.errors import ModelError
from agent_ls.protocol.base import StopReason
from agent_ls.protocol.events import UserMessage

MAX_STOP_OBJECTIONS = 5
HOW_TO_GO_ON = 'Say "continue" to go on.'


async def answer(run: Run) -> StopReason:
    turn = run.turn
    ending = await _work(run)
    if ending.looped:
        raise ModelError("The model only repeated itself, and was stopped. Try /retry, or another model.")
    if failure := _failure(ending, Effects.of(run.history)):
        raise ModelError(failure)
    if ending.stuck:
        turn.warn(f"Paused: the model keeps making the same call, with the same result. {HOW_TO_GO_ON}", "repeat")
    elif ending.reason == "max_turn_requests":
        turn.warn(f"Paused after {run.max_steps} steps. {HOW_TO_GO_ON}")
    elif ending.reason == "max_tokens":
        turn.warn(f"The answer was cut off at the model's token limit. {HOW_TO_GO_ON}")
    elif ending.reason == "end_turn" and not ending.last_words.strip():
        turn.warn("The model ended without saying what it has done.")
    return ending.reason


async def _work(run: Run) -> Ending:
    """An answer does not end the turn while a message waits to steer it, or while a Stop hook objects."""
    objections = 0
    while (ending := await loop.work(run)).reason == "end_turn" and not run.turn.aborting:
        if run.take_steering and await run.take_steering(run):
            continue
        answer = await run.hooks.run("Stop", stop_hook_active=objections > 0, last_assistant_message=ending.last_words)
        if not answer.objection or run.turn.aborting:
            break
        objections += 1
        if objections > MAX_STOP_OBJECTIONS:
            run.turn.warn(f"Your Stop hook still objects after {MAX_STOP_OBJECTIONS} rounds: {answer.objection}")
            break
        run.turn.say(f"Your Stop hook wants more: {answer.objection}")
        run.turn.emit(UserMessage(text=answer.objection, automatic=True, steers=True))
    return ending


def _failure(ending: Ending, effects: Effects) -> str | None:
    """Says why the turn neither answered nor did anything, if it did not."""
    if ending.reason not in ("end_turn", "max_tokens") or effects.has_acted or effects.was_denied:
        return None
    if ending.gave_up:
        return "The request was not carried out: nothing was changed or run."
    if ending.last_words.strip():
        return None
    if effects.replies[0].reasoning.strip():
        how_long = " until its token limit" if ending.reason == "max_tokens" else ""
        return f"The model only reasoned{how_long}, and gave no answer. Try /retry, after /reasoning off if need be."
    if ending.reason == "max_tokens":
        return "The model reached its token limit before it had said anything. Try /compact, and then /retry."
    after_what = " after its calls" if len(effects.replies) > 1 else ""
    return f"The model gave an empty answer{after_what}, and changed nothing. Try /retry, or another model."
