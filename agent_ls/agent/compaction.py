"""Keeps the history within the model's window, and within `--memory-tokens`."""

import math
from collections.abc import Sequence

from agent_ls.agent.context import estimate_items, measure
from agent_ls.agent.history import Item, Question, Summary, carried_over
from agent_ls.agent.run import Run
from agent_ls.agent.summarising import Summariser
from agent_ls.errors import ContextOverflow, ModelError
from agent_ls.ports import IN_PROCESS
from agent_ls.protocol.events import Compacted, Usage
from agent_ls.wording import plural

_WORTHWHILE_GAIN = 0.1
_KEPT_BY_WINDOW_MODE = 0.75
"""Dropping more than is needed lets the next requests share their start, which is cached."""
_SHORTEST_RESULT = 100


async def compact_all(run: Run, focus: str) -> str:
    """Replaces the whole history by a summary, and says so in a sentence. After a ModelError nothing is replaced."""
    return await _summarise(run, Summariser(run, focus), run.history.items, [], None)


class Compactor:
    """A compactor serves one run. All sizes are in tokens, and leave out the system prompt and the tools."""

    def __init__(self, run: Run) -> None:
        window = run.models.window or math.inf
        self._run = run
        self._fixed = run.fixed_tokens
        self._window_room = window - min(window / 8, 4096) - self._fixed
        self._memory = run.memory.most_tokens or math.inf
        self._hard_limit = min(self._window_room, self._memory)
        self._compact_above = min(window * run.memory.compact_at - self._fixed, self._hard_limit)
        self._summarising = run.memory.summarises

    @property
    def _items(self) -> list[Item]:
        return self._run.history.items

    @property
    def _used(self) -> int:
        by_count = measure(self._items, self._fixed).tokens - self._fixed
        # A small budget would be swamped by the error in the estimate of the fixed part.
        return by_count if self._memory == math.inf else max(by_count, estimate_items(self._items))

    async def make_room(self) -> None:
        if self._used > self._compact_above:
            await self._refuse_an_oversized_question()
            await self._shrink()

    async def recover(self) -> bool:
        """Reacts to a request that the model has refused as too long, and says whether the history is shorter now."""
        before = estimate_items(self._items)
        self._compact_above = self._hard_limit = self._window_room = min(self._hard_limit, before / 2, self._used / 2)
        await self._shrink()
        return estimate_items(self._items) < before

    async def _shrink(self) -> None:
        if self._summarising:
            await self._try_summary()
        limit = self._hard_limit if self._run.memory.summarises else self._compact_above
        if self._used > limit:
            self._drop_oldest()

    async def _try_summary(self) -> None:
        live = self._live_turn()
        task = f"what the agent needs to finish this request: {live[0].messages[0].text}" if len(live) > 2 else ""
        summariser = Summariser(self._run, task)
        latest = [item for item in live[1:] if isinstance(item, Question) or item is live[-1]]
        keep, result_limit = _fitted([live[0], *latest], self._window_room - summariser.limit)
        gone = [item for item in self._items if item.seq not in {kept.seq for kept in keep}]
        left = estimate_items([*keep, *(item for item in gone if isinstance(item, Summary))])
        worthwhile = self._used > self._hard_limit or self._used - left > _WORTHWHILE_GAIN * max(
            self._compact_above, self._used
        )
        if worthwhile and not all(isinstance(item, Summary) for item in gone):
            try:
                report = await _summarise(self._run, summariser, gone, keep, result_limit)
                self._run.turn.say(report, "compaction")
            except ModelError as error:
                self._summarising = False
                self._run.turn.warn(f"The conversation could not be summarised. {error}")

    def _drop_oldest(self) -> None:
        """Whole turns go first. The live turn loses steps only if the window cannot hold it."""
        items, live = self._items, self._live_turn()
        scale = max(1, self._used / max(estimate_items(items), 1))
        start = len(items) - len(live)
        size = estimate_items(live)
        for position in reversed(range(start)):
            size += estimate_items(items[position : position + 1])
            if size * scale > self._compact_above * _KEPT_BY_WINDOW_MODE:
                break
            if isinstance(items[position], Question | Summary):
                start = position
        keep, result_limit = _fitted(items[start:], self._window_room)
        if len(keep) == len(items) and not result_limit:
            return
        turns = sum(isinstance(item, Question | Summary) for item in items[:start])
        self._run.turn.emit(Compacted(keep=[item.seq for item in keep], result_limit=result_limit))
        what = f"the oldest {plural(turns, 'turn')}" if turns else "some of this turn's results"
        self._run.turn.say(f"To make room, the model no longer sees {what}.", "compaction")

    def _live_turn(self) -> list[Item]:
        items = self._items
        questions = [(position, item.asked) for position, item in enumerate(items) if isinstance(item, Question)]
        openers = [position for position, asked in questions if not asked.steers]
        return items[openers[-1] if openers else questions[0][0] :]

    async def _refuse_an_oversized_question(self) -> None:
        """Some servers cut a prompt without a word. Our own engine counts exactly, and refuses by itself."""
        info = (await self._run.model()).info
        at_least = (self._fixed + estimate_items(self._live_turn()[:1])) * 3 // 4
        if info.window and at_least > info.window and info.location != IN_PROCESS:
            raise ContextOverflow(
                f"This message and the system prompt take about {at_least:,} tokens, and the window has "
                f"{info.window:,}. Send less, or raise --ctx-size. /undo takes the message back."
            )


def _fitted(items: Sequence[Item], room: float) -> tuple[list[Item], int | None]:
    """Keeps the first item, and as much as fits of the rest: the oldest go first, and then results are cut."""
    kept = list(items)
    for item in items[1:-1]:
        is_a_correction = isinstance(item, Question) and item.asked.steers
        if not is_a_correction and estimate_items(kept) > room:
            kept = [each for each in kept if each is not item]
    if estimate_items(kept) <= room:
        return kept, None
    limit = max(len(message.text) for item in kept for message in item.messages)
    while (limit := limit * 3 // 4) >= _SHORTEST_RESULT:
        cut = carried_over(kept, limit)
        if estimate_items(cut) <= room:
            return cut, limit
    return kept[:1], None


async def _summarise(
    run: Run, summariser: Summariser, gone: Sequence[Item], keep: Sequence[Item], result_limit: int | None
) -> str:
    before = measure(run.history.items, run.fixed_tokens).tokens
    summary = await summariser.summarise(gone)
    seqs = [item.seq for item in keep]
    usage = Usage.total(summariser.usages)
    run.turn.emit(Compacted(summary=summary, keep=seqs, result_limit=result_limit, usage=usage))
    after = measure(run.history.items, run.fixed_tokens).tokens
    return f"Summarised the conversation: from about {before:,} to about {after:,} tokens. /history shows it."
