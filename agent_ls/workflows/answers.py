"""Tells a plain yes and a plain no from any other answer."""

from agent_ls.agent.turn import Turn
from agent_ls.ports import NobodyToAsk
from agent_ls.protocol.base import AskTopic

YES_OR_NO = ["yes", "no"]
_REFUSALS = {"n", "no", "nope", "nah", "not", "don't", "never", "stop", "cancel", "abort", "quit", "forget"}
_FILLERS = {"please", "thanks", "thank", "you", "do", "it", "that", "this", "now", "here", "just", "mind"}
_HALF_A_YES = ("ok", "okay", "sure", "yep", "yeah", "go", "go ahead", "do it", "fine", "looks good", "sounds good")


def _bare(answer: str | None) -> str:
    return " ".join((answer or "").lower().replace(",", " ").rstrip(".! ").split())


def is_yes(answer: str | None) -> bool:
    """Only a plain yes counts: "yes, but" is a change."""
    return _bare(answer) in ("y", "yes", "yes please")


def is_no(answer: str | None) -> bool:
    words = set(_bare(answer).replace("’", "'").replace(".", " ").split())
    return not words or bool(words & _REFUSALS and words <= _REFUSALS | _FILLERS)


async def ask_yes_or_no(turn: Turn, markdown: str, topic: AskTopic | None = None) -> str | None:
    """The answer may be neither. One that sounds like a yes is asked about again, instead of being guessed at."""
    answer = await turn.ask(markdown, YES_OR_NO, topic)
    while _bare(answer) in _HALF_A_YES:
        answer = await turn.ask("Only a plain **yes** counts. Is that a yes?", YES_OR_NO)
    return answer


async def confirms(turn: Turn, markdown: str) -> bool:
    try:
        return is_yes(await ask_yes_or_no(turn, markdown))
    except NobodyToAsk:
        return False
