"""Tries out what a server can do for a decoder."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

from agent_ls.errors import ModelError
from agent_ls.models.remote.decoding.decoder import RemoteDecoder
from agent_ls.models.remote.failures import BadKey, NoNetwork, Unreachable, is_busy
from agent_ls.models.remote.patience import Patience
from agent_ls.ports import Message, Sample

_PROBE = [Message("user", "Count to twenty, with commas.")]
_START = "1, 2, 3, 4, 5, 6,"
_TOKENS = 3
_UNLIKELY = (" zebra", " walrus")
"""Only a model that is held to these goes on with one of them."""


@dataclass
class Probing:
    patience: Patience
    passing_failure: ModelError | None = None
    """After one, the server may be able to do more than was found."""

    async def first_that_works(self, ways: Sequence[RemoteDecoder]) -> RemoteDecoder | None:
        for way in ways:
            tried = replace(way, patience=self.patience)
            with self._doing_without():
                text = await tried.text(_PROBE, Sample(_START, max_tokens=_TOKENS), 0, _UNLIKELY)
                rest = text.removeprefix(_START)
                if _goes_on_as_it_must(way, rest):
                    lists_rivals = await self._lists_rivals(tried)
                    return replace(way, lists_rivals=lists_rivals, repeats_the_start=rest != text)
        return None

    async def _lists_rivals(self, decoder: RemoteDecoder) -> bool:
        with self._doing_without():
            return len(await decoder.next_tokens(_PROBE, _START, [" 7", " 8"])) > 1
        return False

    @contextmanager
    def _doing_without(self) -> Iterator[None]:
        """A server may answer anything to what it does not offer."""
        try:
            yield
        except (BadKey, Unreachable, NoNetwork):
            raise
        except ModelError as error:
            if is_busy(error):
                self.passing_failure = error


def _goes_on_as_it_must(way: RemoteDecoder, rest: str) -> bool:
    """A model whose reply was not begun for it would start to count at 1."""
    return rest in _UNLIKELY if way.continuer.holds_to_options else rest.lstrip().startswith("7")
