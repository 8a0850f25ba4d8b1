"""What kind of work a message calls for. The model continues a list of examples, which it reads only once."""

import json
import re
from enum import StrEnum

from agent_ls.guided.prompts import prompt
from agent_ls.guided.request import Request
from agent_ls.guided.voice import Voice
from agent_ls.ports import Decoder, Message, Sample
from agent_ls.wording import one_line

_SORTING = [
    Message("system", "You sort messages."),
    Message("user", "Say what each of a programmer's messages to their assistant calls for."),
]
_STRONG_HINT = 8
_ENDS_IN_A_QUESTION = (
    r"(?:^|[.,:!?]\s+)(?:(?:on|at|in|to) )?"
    r"(?:which|where|when|who|what(?! about)|how (?:many|much|long|often)|should i)\b(?:[^.?]|\.\w)*+\?\s*$"
)


class Intent(StrEnum):
    """The words are those of the examples in `guided_intent.md`."""

    EDIT = " CHANGE"
    FIX = " BUG"
    CREATE = " NEW"
    RENAME = " RENAME"
    DELETE = " DELETE"
    RUN = " RUN"
    FIX_TESTS = " TESTS"
    EXPLAIN = " QUESTION"
    CHAT = " CHAT"
    SAME = " SAME"


async def read_examples(decoder: Decoder) -> None:
    await decoder.read_ahead(_SORTING, (), f'{prompt("intent")}\n"')


async def judge(voice: Voice, request: Request) -> Intent:
    """The model's judgement, corrected by what the named files and the conversation allow."""
    await voice.thinking(read_examples(voice.decoder))
    chances = await voice.choose(_SORTING, _as_example(request.text), list(Intent))
    for intent, factor in _hints(request).items():
        chances[intent] *= factor
    chances[Intent.SAME] *= request.previous is not None
    as_bug = chances.pop(Intent.FIX)  # The two kinds of edit must not split their vote.
    is_bug, chances[Intent.EDIT] = as_bug > chances[Intent.EDIT], as_bug + chances[Intent.EDIT]
    best = Intent(max(chances, key=lambda intent: chances[intent]))
    return Intent.FIX if best == Intent.EDIT and is_bug else best


def _hints(request: Request) -> dict[Intent, float]:
    def says(pattern: str) -> bool:
        return bool(re.search(pattern, request.text, re.IGNORECASE))

    names = (re.escape(name.rpartition("/")[2]) for name in request.named)
    is_inside_a_file = any(says(rf"\b(?:from|in|to)\s+(?:the\s+)?`?\S*{name}") for name in names)
    is_to_be_kept = says(r"\b(?:move|rename|put|archive)\b") and not says(r"\b(?:delete|remove|drop|rid|trash)\b")
    has_two_paths = bool(request.named and request.unknown) and not says(r"\b(?:copy|duplicate|create|write)\b")
    asks_for_a_fact = says(_ENDS_IN_A_QUESTION) and not says(r"\b(?:fix|please|instead|supposed)\b")
    return {
        Intent.CREATE: _STRONG_HINT if request.unknown else 1 / _STRONG_HINT,
        Intent.RENAME: _STRONG_HINT ** (says(r"\brename\b") + has_two_paths),
        Intent.FIX: _STRONG_HINT if says(r"\bfix (?:it|that|this)\b") else 1,
        Intent.DELETE: 0 if is_to_be_kept else 1 / _STRONG_HINT if is_inside_a_file else 1,
        Intent.FIX_TESTS: 1 if says(r"test|spec|green|red\b|check") else 1 / _STRONG_HINT,
        Intent.EXPLAIN: _STRONG_HINT**2 if asks_for_a_fact else 1,  # Editing by mistake is worse than answering.
    }


async def renaming(voice: Voice, request: Request, old: str | None) -> tuple[str, str]:
    """What is to be renamed, unless that is known, and its new name. Neither has been checked."""
    start = f" {old} to" if old else ""
    sample = Sample(f"{_as_example(request.text)}{Intent.RENAME}{start}", ["\n"], 40, draft=request.text)
    text, _ = await voice.sample(_SORTING, sample, activity="Thinking")
    old, _, new = (start + text).partition(" to ")
    return (old.split() or [""])[-1].strip("`'\"()"), (new.split() or [""])[0].strip("`'\"(),").rstrip(".")


def _as_example(text: str) -> str:
    return f"{prompt('intent')}\n{json.dumps(one_line(text, 400), ensure_ascii=False)} ->"
