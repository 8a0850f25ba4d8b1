"""What kind of work a message calls for. The model continues a list of examples, which it reads only once."""

import json
import re
from enum import StrEnum

from agent_ls.agent.guided.request import Request
from agent_ls.agent.guided.voice import Voice
from agent_ls.agent.prompts import prompt
from agent_ls.ports import Decoder, Message, Sample
from agent_ls.wording import one_line

_SORTING = [
    Message("system", "You sort messages."),
    Message("user", "Say what each of a programmer's messages to their assistant calls for."),
]
_STRONG_HINT = 8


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
    await decoder.read_ahead(_SORTING, (), f'{prompt("guided_intent")}\n"')


async def judge(voice: Voice, request: Request) -> Intent:
    """The model's judgement, corrected by what the named files and the conversation allow."""
    await voice.thinking(read_examples(voice.decoder))
    chances = await voice.choose(_SORTING, _as_example(request.text), list(Intent))
    inside_a_file = any(
        re.search(rf"\b(?:from|in|to)\s+(?:the\s+)?`?\S*{re.escape(name.rpartition('/')[2])}", request.text)
        for name in request.named
    )
    hints = [
        (Intent.CREATE, bool(request.unknown)),
        *([(Intent.RENAME, True)] if re.search(r"\brename\b", request.text, re.IGNORECASE) else []),
        *([(Intent.RENAME, True)] if request.named and request.unknown else []),
        *([(Intent.DELETE, False)] if inside_a_file else []),
        *(
            [(Intent.FIX_TESTS, False)]
            if not re.search("test|spec|green|red\\b|check", request.text, re.IGNORECASE)
            else []
        ),
    ]
    for intent, is_likely in hints:
        chances[intent] *= _STRONG_HINT if is_likely else 1 / _STRONG_HINT
    chances[Intent.SAME] *= request.previous is not None
    as_bug = chances.pop(Intent.FIX)  # The two kinds of edit must not split their vote.
    is_bug, chances[Intent.EDIT] = as_bug > chances[Intent.EDIT], as_bug + chances[Intent.EDIT]
    best = Intent(max(chances, key=lambda intent: chances[intent]))
    return Intent.FIX if best == Intent.EDIT and is_bug else best


async def renaming(voice: Voice, request: Request, old: str | None) -> tuple[str, str]:
    """What is to be renamed, unless that is known, and its new name. Neither has been checked."""
    start = f" {old} to" if old else ""
    sample = Sample(f"{_as_example(request.text)}{Intent.RENAME}{start}", ["\n"], 40, draft=request.text)
    text, _ = await voice.sample(_SORTING, sample, activity="Thinking")
    old, _, new = (start + text).partition(" to ")
    return (old.split() or [""])[-1].strip("`'\"()"), (new.split() or [""])[0].strip("`'\"(),").rstrip(".")


def _as_example(text: str) -> str:
    return f"{prompt('guided_intent')}\n{json.dumps(one_line(text, 400), ensure_ascii=False)} ->"
