"""Has the model write code as raw text, and tries again until the result passes the checks."""

import re
import textwrap
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from agent_ls.agent.context import estimate
from agent_ls.guided import adding, docstrings, review, tidy
from agent_ls.guided.outline import definitions, opening_words, outline
from agent_ls.guided.project import is_prose, whole_word
from agent_ls.guided.prompts import prompt
from agent_ls.guided.ranking import terms
from agent_ls.guided.units import Unit, language_of, unit_at
from agent_ls.guided.voice import Voice
from agent_ls.ports import Message, Sample
from agent_ls.wording import fence_for, fenced
from agent_ls.workspace.diff import split_lines

ATTEMPTS = 3
NEW_CODE_TOKENS = 1000
_PLAN_OPENING = "To do this, I will"
_BUG_OPENING = "The cause is that"
_SHORT_FILE_CHARACTERS = 1000
_WANTS_MORE_CODE = re.compile(r"\b(?:add|new|create|write|extract|split|remove|delete|test|use|call)\b", re.IGNORECASE)
_ADDS_A_DEFINITION = re.compile(r"\b(?:add|create|define)\b.{0,30}\b(?:function|method|class|constant|import)", re.I)
_ABOUT_DOCUMENTATION = re.compile(r"docstring|\bdocs\b|\bdocument(?:ation| it| th)|comment|typo|example|spell", re.I)


@dataclass(frozen=True)
class Rewrite:
    text: str
    objection: str | None
    reply: str = ""
    """What the model wrote for it."""


@dataclass(frozen=True)
class Denial:
    rewrite: Rewrite
    note: str

    @property
    def exchange(self) -> list[Message]:
        """A small model overlooks a note that is merely added to the request."""
        return [Message("assistant", self.rewrite.reply), Message("user", prompt("note").format(note=self.note))]


@dataclass(frozen=True)
class Task:
    request: str
    """The user's own words, against which the result is checked."""
    instruction: str
    background: Sequence[str] = ()
    """Code and changes to know of. Earlier turns stay out: a small model would make their changes again."""
    is_bug: bool = False
    to_keep: Sequence[str] = ()
    """Lines that the last turn added, when this one asks for more of the same."""
    denials: Sequence[Denial] = ()

    def after(self, denial: Denial) -> "Task":
        return replace(self, request=f"{self.request}\n{denial.note}", denials=[*self.denials, denial])


@dataclass(frozen=True)
class _Way:
    """How an attempt opens, and what becomes of the text that the model goes on with."""

    sample: Sample
    judged: Callable[[str], Rewrite]


class Rewriter:
    """Each attempt at one unit gives another result."""

    def __init__(self, voice: Voice, task: Task, unit: Unit, whole_text: str) -> None:
        self._voice, self._task, self._unit, self._whole = voice, task, unit, whole_text
        self._folds = unit.file.endswith(".py") and not _ABOUT_DOCUMENTATION.search(task.request)
        question = prompt("edit").format(
            background="".join(f"{part}\n\n" for part in task.background),
            code=replace(unit, text=self._shown(unit)).quoted,
            request=task.instruction,
        )
        self._chat = _with_denials([Message("user", question)], task.denials)
        self._ways: list[_Way] = []
        self._spelt_out: str | None = None
        self._doubts: list[tuple[int, int]] = []

    async def plan(self) -> str:
        """Saying what must change usually helps. Where the plan is wrong, the model may do better without it.

        Each further call gives another plan.
        """
        unit, opening = self._unit, self._opening()
        draft, is_first = f"{self._task.instruction}\n{self._shown(unit)}", not self._ways
        planning = Sample(opening, ["\n", "```", ". "], 80, draft, tuple(self._doubts))
        sentence, ending = await self._voice.sample(self._chat, planning, echo=opening.removeprefix("To do this, "))
        self._doubts += ending.doubts[:1]
        plan = f"{opening}{sentence.rstrip(' .:')}."
        self._voice.go_on(plan[len(opening + sentence) :])
        # After a denial, the plan starts from the denied code and not from the file.
        self._spelt_out = None if self._task.denials else _spelt_out(plan, self._shown(unit), self._task.request)
        self._ways = [self._way(f"{plan}\n\n", unit), *[self._way("", unit)] * is_first]
        first_plan = self._task.denials[0].rewrite.reply.partition("\n")[0] if self._task.denials else plan
        if neighbour := adding.neighbour_for(unit, self._whole, self._task.request, first_plan):
            self._ways.insert(0, self._way_of_adding(plan, neighbour))
        elif part := self._only_part_named(plan):
            self._ways.insert(0, self._way(f"{plan} Here is the updated function:\n\n", part))
        return plan

    async def best(self, attempts: int = ATTEMPTS) -> Rewrite:
        if not self._ways:
            await self.plan()
        text, self._spelt_out = self._spelt_out, None
        if text and not (rewrite := self._judged(self._unit, text)).objection:
            return replace(rewrite, reply=fenced(text.rstrip(), language_of(self._unit.file)))
        return await _best_of(self._voice, self._chat, self._ways, f"Rewriting {self._unit.file}", attempts)

    def _opening(self) -> str:
        """Left to itself, a small model would rather add a new function than change the one that the user named."""
        if self._task.denials:
            return _PLAN_OPENING
        if self._task.is_bug:
            return _BUG_OPENING
        request = self._task.request
        # In a whole file, a plain word such as "report" may be a function's name by chance.
        defined = (name for name in definitions(self._unit.text) if whole_word(name).search(request))
        named = [
            name for name in defined if re.search(r"_|[a-z][A-Z]", name) or (name.islower() and not self._unit.is_whole)
        ]
        is_the_subject = len(set(named)) == 1 and not _WANTS_MORE_CODE.search(request)
        return f"{_PLAN_OPENING} change the `{named[0]}` function to" if is_the_subject else _PLAN_OPENING

    def _only_part_named(self, plan: str) -> Unit | None:
        """Rewriting one function of several is quicker, and cannot damage the others."""
        if self._task.is_bug and len(self._unit.text) < _SHORT_FILE_CHARACTERS:  # Its diagnosis is often just beside.
            return None
        held = [each for each in outline(self._whole) if each.span.start in self._unit.span]
        named = [each.span for each in held if f"`{each.name}`" in plan or f"`{each.name}(" in plan]
        if len(named) != 1 or _ADDS_A_DEFINITION.search(plan) or 3 * len(named[0]) >= 2 * len(self._unit.span):
            return None
        return unit_at(self._unit.file, self._whole, named[0]) if named[0].stop <= self._unit.span.stop else None

    def _way_of_adding(self, plan: str, neighbour: Unit) -> _Way:
        old, start = self._shown(neighbour), adding.opening_words(neighbour, self._task.request)
        opening = f"{plan} Here is only the new code:\n\n```{language_of(neighbour.file)}\n{start}"

        def judged(rest: str) -> Rewrite:
            return self._judged(neighbour, adding.with_what_is_new(old, start + rest, neighbour, self._whole))

        return _Way(Sample(opening, ["\n```"], NEW_CODE_TOKENS // 2, draft=old), judged)

    def _way(self, plan: str, unit: Unit) -> _Way:
        """The code's first words are dictated, or the model might begin with some other part of the prompt."""
        old = self._shown(unit)
        fence, start = fence_for(old), "" if is_prose(unit.file) or unit.file.endswith(".txt") else opening_words(old)
        most = estimate(old) + NEW_CODE_TOKENS // 3
        sample = Sample(
            f"{plan}{fence}{language_of(unit.file)}\n{start}", [f"\n{fence}"], most, draft=old[len(start) :]
        )
        return _Way(sample, lambda rest: self._judged(unit, start + rest))

    def _shown(self, unit: Unit) -> str:
        return docstrings.folded(_dedented(unit)) if self._folds else _dedented(unit)

    def _judged(self, unit: Unit, new: str) -> Rewrite:
        old, lines, request = _dedented(unit), split_lines(self._whole), self._task.request
        margin = unit.text[: len(unit.text.partition("\n")[0]) - len(old.partition("\n")[0])]
        new = tidy.tidied(self._shown(unit), new, request)
        new = textwrap.indent(docstrings.unfolded(new, old) if self._folds else new, margin)
        # Lines of only spaces do not come through dedenting unchanged.
        new = tidy.tidied(unit.text, new, request) if margin else new
        whole = "".join([*lines[: unit.span.start], new, *lines[unit.span.stop :]])
        whole = tidy.with_standard_imports(unit.file, self._whole, tidy.keeping(self._task.to_keep, self._whole, whole))
        objection = review.objection(unit.file, self._whole, whole, request)
        return Rewrite(whole, _as_before(whole, self._task.denials) or objection)


def _with_denials(chat: Sequence[Message], denials: Sequence[Denial]) -> list[Message]:
    return [*chat, *(message for denial in denials for message in denial.exchange)]


def _as_before(text: str, denials: Sequence[Denial]) -> str | None:
    return "it was what you had denied" if any(text == denial.rewrite.text for denial in denials) else None


def _spelt_out(plan: str, code: str, request: str) -> str | None:
    """The changed code, if the plan is one replacement and it is clear where. Then nothing has to be rewritten."""
    found = re.search(r"(?:from|replace|change(?: the line)?) `([^`]+)` (?:to|with) `([^`]+)`\.$", plan)
    if not found or re.search(r"\b(?:and|all|every\w*|both|each)\b", request, re.IGNORECASE):
        return None
    lines, words = split_lines(code), set(terms(plan.replace(found[1], "")))
    pattern = whole_word(found[1])
    merits = {number: len(words.intersection(terms(line))) for number, line in enumerate(lines) if pattern.search(line)}
    best = [number for number, merit in merits.items() if merit == max(merits.values())]
    if len(best) != 1 or len(pattern.findall(lines[best[0]])) != 1 or (len(merits) > 1 and found[1].isidentifier()):
        return None
    lines[best[0]] = pattern.sub(lambda match: found[2], lines[best[0]])
    return "".join(lines)


def _dedented(unit: Unit) -> str:
    return unit.text if unit.file.endswith((".yml", ".yaml")) else textwrap.dedent(unit.text)


async def write_new(
    voice: Voice, chat: Sequence[Message], forced: str, name: str, denials: Sequence[Denial]
) -> Rewrite:
    fence = "````" if language_of(name) == "markdown" else "```"
    sample = Sample(f"{forced}\n\n{fence}{language_of(name)}\n", [f"\n{fence}"], NEW_CODE_TOKENS)

    def judged(new: str) -> Rewrite:
        text = tidy.with_standard_imports(name, "", tidy.without_demonstration(new).rstrip() + "\n")
        return Rewrite(text, _as_before(text, denials) or review.objection(name, "", text, ""))

    return await _best_of(voice, _with_denials(chat, denials), [_Way(sample, judged)], f"Writing {name}", ATTEMPTS)


async def _best_of(voice: Voice, chat: Sequence[Message], ways: list[_Way], activity: str, attempts: int) -> Rewrite:
    for _ in range(attempts):
        way = ways.pop(0)
        new, ending = await voice.sample(chat, way.sample, activity=activity)
        # The next try in this way must turn off at the token where the model was least sure.
        ways.append(replace(way, sample=replace(way.sample, banned=[*way.sample.banned, *ending.doubts[:1]])))
        result = Rewrite(new, "it ran out of tokens") if ending.reason == "max_tokens" else way.judged(new)
        if not result.objection:
            break
    return replace(result, reply=way.sample.forced + new + way.sample.stop[0])
