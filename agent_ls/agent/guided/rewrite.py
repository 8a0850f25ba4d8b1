"""Has the model write code as raw text, and tries again until the result passes the checks."""

import textwrap
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from agent_ls.agent.context import estimate
from agent_ls.agent.guided import review, tidy
from agent_ls.agent.guided.units import Unit, language_of
from agent_ls.agent.guided.voice import Voice
from agent_ls.agent.prompts import prompt
from agent_ls.ports import Message, Sample
from agent_ls.wording import fence_for
from agent_ls.workspace.diff import split_lines

ATTEMPTS = 3
NEW_CODE_TOKENS = 1000
_PLAN_OPENING = "To do this, I will"


@dataclass(frozen=True)
class Task:
    request: str
    """The user's own words, against which the result is checked."""
    instruction: str
    background: Sequence[str] = ()
    """Code and changes to know of. Earlier turns stay out: a small model would make their changes again."""


@dataclass(frozen=True)
class Rewrite:
    text: str
    objection: str | None


class Rewriter:
    """Each attempt at one unit gives another result."""

    def __init__(self, voice: Voice, task: Task, unit: Unit, whole_text: str) -> None:
        self._voice, self._task, self._unit, self._whole = voice, task, unit, whole_text
        self._old = textwrap.dedent(unit.text) if unit.file.rpartition(".")[2] not in ("yml", "yaml") else unit.text
        self._chat = [
            Message(
                "user",
                prompt("guided_edit").format(
                    background="".join(f"{part}\n\n" for part in task.background),
                    code=replace(unit, text=self._old).quoted,
                    request=task.instruction,
                    unit=f"file {unit.file}" if unit.is_whole else "code",
                ),
            )
        ]
        self._openings: list[Sample] = []

    async def best(self, attempts: int = ATTEMPTS) -> Rewrite:
        self._openings = self._openings or await self._plan()
        activity = f"Rewriting {self._unit.file}"
        return await best_of_attempts(self._voice, self._chat, self._openings, activity, self._judged, attempts)

    async def _plan(self) -> list[Sample]:
        """Saying what must change usually helps. Where the plan was wrong, the model may do better without it."""
        planning = Sample(_PLAN_OPENING, ["\n", "```", ". "], 70, draft=f"{self._task.instruction}\n{self._old}")
        sentence, _ = await self._voice.sample(self._chat, planning, echo="I will")
        fence = fence_for(self._old)
        most = estimate(self._old) + NEW_CODE_TOKENS // 3
        bare = Sample(f"{fence}{language_of(self._unit.file)}\n", [f"\n{fence}"], most, draft=self._old)
        return [replace(bare, forced=f"{_PLAN_OPENING}{sentence.rstrip(' .:')}.\n\n{bare.forced}"), bare]

    def _judged(self, new: str) -> Rewrite:
        unit, lines, request = self._unit, split_lines(self._whole), self._task.request
        margin = unit.text[: len(unit.text.partition("\n")[0]) - len(self._old.partition("\n")[0])]
        new = textwrap.indent(tidy.tidied(self._old, textwrap.dedent(new) if margin else new, request), margin)
        # Lines of only spaces do not come through dedenting unchanged.
        new = tidy.tidied(unit.text, new, request) if margin else new
        whole = "".join([*lines[: unit.span.start], new, *lines[unit.span.stop :]])
        whole = tidy.with_standard_imports(unit.file, self._whole, whole)
        return Rewrite(whole, review.objection(unit.file, self._whole, whole, request))


async def write_new(voice: Voice, chat: Sequence[Message], forced: str, name: str) -> Rewrite:
    fence = "````" if language_of(name) == "markdown" else "```"
    sample = Sample(f"{forced}\n\n{fence}{language_of(name)}\n", [f"\n{fence}"], NEW_CODE_TOKENS)

    def judged(new: str) -> Rewrite:
        text = tidy.with_standard_imports(name, "", tidy.without_demonstration(new).rstrip() + "\n")
        return Rewrite(text, review.objection(name, "", text, ""))

    return await best_of_attempts(voice, chat, [sample], f"Writing {name}", judged, ATTEMPTS)


async def best_of_attempts(
    voice: Voice,
    chat: Sequence[Message],
    openings: list[Sample],
    activity: str,
    judged: Callable[[str], Rewrite],
    attempts: int,
) -> Rewrite:
    for _ in range(attempts):
        sample = openings.pop(0)
        new, ending = await voice.sample(chat, sample, activity=activity)
        # The next try with this opening must go another way at the token where the model was least sure.
        openings.append(replace(sample, banned=[*sample.banned, *ending.doubts[:1]]))
        if ending.reason == "max_tokens":
            return Rewrite(new, "it ran out of tokens")
        if not (result := judged(new)).objection:
            break
    return result
