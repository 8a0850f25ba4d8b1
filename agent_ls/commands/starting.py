"""Starts the turn for a prompt, which is a command or a message for the model."""

from agent_ls.agent import asking
from agent_ls.agent.turn import Turn
from agent_ls.commands.registry import Invocation
from agent_ls.protocol.base import StopReason
from agent_ls.protocol.events import TurnStarted
from agent_ls.protocol.methods import PromptParams
from agent_ls.sessions.answering import answer
from agent_ls.sessions.prompting import Prompt
from agent_ls.sessions.runs import new_run, run_with_all_tools
from agent_ls.sessions.session import Session


def start_turn(session: Session, turn_id: str, params: PromptParams, invocation: Invocation | None) -> None:
    turn = session.new_turn(invocation.name if invocation and not invocation.is_a_prompt else None)
    turn.id = turn_id
    prompt = Prompt.of(params, session, turn.workspace)  # A file that it mentions may have been made while it waited.
    takes_attachments = invocation is None or invocation.takes_attachments

    async def work() -> StopReason | None:
        if takes_attachments:
            turn.attachments = await prompt.admit(session, new_run(session, turn))
        if invocation:
            return await invocation.handler(session, turn, invocation.argument)
        return await ask_the_model(session, turn, prompt.text)

    labels = prompt.labels if takes_attachments else []
    started = TurnStarted(text=prompt.text, command=turn.command, attachments=labels or None)
    if invocation and invocation.immediate:
        session.turns.start_beside(turn, started, work)
    else:
        session.turns.start(turn, started, work)


async def ask_the_model(session: Session, turn: Turn, message: str) -> StopReason:
    await asking.record_question(new_run(session, turn), message, turn.attachments)
    return await answer(await run_with_all_tools(session, turn))
