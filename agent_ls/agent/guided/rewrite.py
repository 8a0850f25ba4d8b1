"""Has the model write code as raw text, and tries again until the result passes the checks."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import PurePosixPath

from agent_ls.agent.context import estimate
from agent_ls.agent.guided import review
from agent_ls.agent.guided.request import Request
from agent_ls.agent.guided.voice import Voice
from agent_ls.agent.prompts import prompt
from agent_ls.ports import Message, Sample
from agent_ls.wording import fence_for, fenced
from agent_ls.workspace.diff import split_lines

ATTEMPTS = 3
NEW_CODE_TOKENS = 1500
_LANGUAGES = {"py": "python", "js": "javascript", "ts": "typescript", "rs": "rust", "rb": "ruby", "md": "markdown"}


@dataclass(frozen=True)
class Rewrite:
    text: str
    objection: str | None


def language_of(name: str) -> str:
    suffix = PurePosixPath(name).suffix[1:]
    return _LANGUAGES.get(suffix, suffix)


def quoted(name: str, lines: Sequence[str], span: range) -> str:
    where = name if len(span) == len(lines) else f"{name}, lines {span.start + 1}-{span.stop}"
    return f"{where}:\n{fenced(''.join(lines[span.start : span.stop]).rstrip(), language_of(name))}"


async def rewrite_region(voice: Voice, request: Request, name: str, text: str, span: range) -> Rewrite:
    lines = split_lines(text)
    before, old, after = (
        "".join(part) for part in (lines[: span.start], lines[span.start : span.stop], lines[span.stop :])
    )
    unit = "file" if len(span) == len(lines) else "excerpt"
    question = prompt("guided_edit").format(code=quoted(name, lines, span), request=request.whole_text, unit=unit)
    # Earlier turns stay out: a small model would make their changes again.
    chat = [Message("user", question)]
    sentence, _ = await voice.sample(chat, Sample("To do this, I will", ["\n", "```"], max_tokens=80), echo="I will")
    fence = fence_for(old)
    bare = Sample(f"{fence}{language_of(name)}\n", [f"\n{fence}"], estimate(old) + NEW_CODE_TOKENS // 2, draft=old)
    planned = replace(bare, forced=f"To do this, I will{sentence.rstrip()}\n\n{bare.forced}")

    def judged(new: str) -> Rewrite:
        whole = before + review.tidied(old, new) + after
        return Rewrite(whole, review.objection(name, text, whole, request.text + sentence))

    # Saying what must change usually helps. Where the plan was wrong, the model may do better without it.
    return await _best_of_attempts(voice, chat, [planned, bare], f"Rewriting {name}", judged)


async def write_new(voice: Voice, chat: Sequence[Message], forced: str, name: str) -> Rewrite:
    fence = "````" if language_of(name) == "markdown" else "```"
    sample = Sample(f"{forced}\n\n{fence}{language_of(name)}\n", [f"\n{fence}"], NEW_CODE_TOKENS)

    def judged(new: str) -> Rewrite:
        return Rewrite(new.rstrip() + "\n", None if review.is_well_formed(name, new) else "it had a syntax error")

    return await _best_of_attempts(voice, chat, [sample], f"Writing {name}", judged)


async def _best_of_attempts(
    voice: Voice, chat: Sequence[Message], openings: list[Sample], activity: str, judged: Callable[[str], Rewrite]
) -> Rewrite:
    for attempt in range(ATTEMPTS):
        sample = openings.pop(0)
        if attempt == 1:
            voice.say("That did not work, so I am trying another way.")
        new, ending = await voice.sample(chat, sample, activity=activity)
        if ending.reason == "max_tokens":
            return Rewrite(new, "it ran out of tokens")
        result = judged(new)
        if not result.objection:
            break
        # The next try with this opening must go another way at the token where the model was least sure.
        openings.append(replace(sample, banned=[*sample.banned, *ending.doubts[:1]]))
    return result
