"""The decoder of a model on a server. It does without what the server cannot do."""

from collections.abc import AsyncGenerator, Callable, Iterator, Sequence
from contextlib import aclosing
from dataclasses import dataclass
from functools import partial

from agent_ls.models.remote.decoding.choosing import by_probabilities, by_votes
from agent_ls.models.remote.decoding.continuing import Continuer
from agent_ls.models.remote.failures import TransientFailure
from agent_ls.models.remote.patience import Patience
from agent_ls.models.remote.silence import SilenceWatch
from agent_ls.ports import Dictation, Finish, Fork, Message, Part, Parts, Sample, ToolSpec
from agent_ls.protocol.events import TextDelta
from agent_ls.workspace.diff import find_hunks

VOTES = 5
_VOTES_IF_ALL_AGREE = 3
CANDIDATES = 4
_VARIED = 0.8


@dataclass(frozen=True)
class RemoteDecoder:
    continuer: Continuer
    _call: Callable[[Sequence[Message], Sequence[ToolSpec]], Parts]
    patience: Patience
    lists_rivals: bool = False
    repeats_the_start: bool = False

    @property
    def is_calibrated(self) -> bool:
        """Votes are too coarse, and a reply that is led has other probabilities than one that is begun."""
        return self.lists_rivals and not self.continuer.holds_to_options

    def sample(self, messages: Sequence[Message], sample: Sample) -> Parts:
        """No server takes a draft with a request. llama-server finds its own in the prompt, if it is started so."""
        return self.patience.stream(partial(self._sample, messages, sample, 0, ()))

    async def choose(self, messages: Sequence[Message], forced: str, options: Sequence[str]) -> list[float]:
        if self.lists_rivals:
            return await by_probabilities(partial(self._tokens_or_votes, messages), forced, options)
        return await self._votes(messages, forced, options)

    async def forks(self, messages: Sequence[Message], dictation: Dictation) -> AsyncGenerator[Fork | Part, None]:
        """No server scores a dictated text. So the model writes it several times, and each difference is a fork."""
        sample = Sample(dictation.forced, ["\n```"], max_tokens=50 + len(dictation.text) // 2)
        found: set[Fork] = set()
        for number in range(CANDIDATES):
            written = await self.text(messages, sample, _VARIED if number else 0)
            for fork in _differences(dictation, f"{written}\n"):
                if fork not in found and len(found) < dictation.most:
                    found.add(fork)
                    yield fork
        yield Finish()

    def call(self, messages: Sequence[Message], tools: Sequence[ToolSpec]) -> Parts:
        """Not every server can be made to call, so whoever asks must be ready for words."""
        own_way = self.continuer.calling(messages, tools)
        return self.patience.stream(lambda watch: own_way()) if own_way else self._call(messages, tools)

    async def read_ahead(self, messages: Sequence[Message], tools: Sequence[ToolSpec], forced: str | None) -> None:
        """A server keeps what it has read by itself."""

    async def text(
        self, messages: Sequence[Message], sample: Sample, temperature: float, among: Sequence[str] = ()
    ) -> str:
        return _text_in(await self.patience.whole(partial(self._sample, messages, sample, temperature, among)))

    async def next_tokens(self, messages: Sequence[Message], forced: str, among: Sequence[str]) -> dict[str, float]:
        tokens: dict[str, float] = {}

        async def ask(watch: SilenceWatch) -> Parts:
            tokens.update(await self.continuer.next_tokens(messages, forced, among))
            yield Finish()

        await self.patience.whole(ask)
        return tokens

    async def _tokens_or_votes(
        self, messages: Sequence[Message], forced: str, among: Sequence[str]
    ) -> dict[str, float]:
        """A server may list no rivals for some tokens, such as those that it has taken from a draft."""
        tokens = await self.next_tokens(messages, forced, among)
        return tokens or dict(zip(among, await self._votes(messages, forced, among), strict=True))

    async def _votes(self, messages: Sequence[Message], forced: str, options: Sequence[str]) -> list[float]:
        sample = Sample(forced, ["\n"], max_tokens=2 + max(map(len, options)) // 3)
        written = [await self._vote(messages, sample, options) for _ in range(_VOTES_IF_ALL_AGREE)]
        if len(set(written)) > 1:
            written += [await self._vote(messages, sample, options) for _ in range(VOTES - len(written))]
        return by_votes(written, options)

    async def _vote(self, messages: Sequence[Message], sample: Sample, options: Sequence[str]) -> str:
        parts = await self.patience.whole(partial(self._sample, messages, sample, _VARIED, options))
        is_cut_off = any(isinstance(part, Finish) and part.reason == "max_tokens" for part in parts)
        return _text_in(parts) + ("" if is_cut_off else "\n")

    async def _sample(
        self, messages: Sequence[Message], sample: Sample, temperature: float, among: Sequence[str], watch: SilenceWatch
    ) -> Parts:
        """The stops are looked for here, because a server that repeats the start might find one in that."""
        if sample.max_tokens == 0:
            yield Finish()
            return
        held, to_skip = "", len(sample.forced) if self.repeats_the_start else 0
        async with aclosing(self.continuer.write(messages, sample, temperature, among)) as parts:
            async for part in parts:
                watch.hear()
                if isinstance(part, TextDelta):
                    held, to_skip = held + part.text[to_skip:], max(0, to_skip - len(part.text))
                stops = [held.index(stop) for stop in sample.stop if stop in held]
                is_over = bool(stops) or isinstance(part, Finish)
                end = min(stops, default=len(held)) if is_over else _before_a_possible_stop(held, sample.stop)
                if end:
                    yield TextDelta(text=held[:end])
                held = held[end:]
                if is_over:
                    yield part if isinstance(part, Finish) else Finish()
                    return
        raise TransientFailure("The server closed the connection before the answer ended.")


def _differences(dictation: Dictation, written: str) -> Iterator[Fork]:
    unwanted = tuple(dictation.unwanted)
    for hunk in find_hunks(dictation.text, written):
        lines = [line for line in hunk.lines if line.strip() and not line.lstrip().startswith(unwanted)]
        if lines and hunk.start in dictation.open_lines:
            yield Fork(hunk.start, "".join(lines).rstrip("\n"), 1 / CANDIDATES)


def _text_in(parts: Sequence[Part]) -> str:
    return "".join(part.text for part in parts if isinstance(part, TextDelta))


def _before_a_possible_stop(text: str, stops: Sequence[str]) -> int:
    starts = range(max(0, len(text) - max(map(len, stops), default=0)), len(text))
    return next((start for start in starts if any(stop.startswith(text[start:]) for stop in stops)), len(text))
