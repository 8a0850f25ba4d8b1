"""Says whether a request that has failed for no clear reason may be too long."""

from agent_ls.models.remote.base import Request

_BYTES_PER_TOKEN = 3
_LEAST_OVERFLOW_TOKENS = 1500


class Lengths:
    """Remembers how much a server has taken."""

    def __init__(self) -> None:
        self._most_taken = 0

    def note_taken(self, request: Request) -> None:
        self._most_taken = max(self._most_taken, _conversation_bytes(request) + _fixed_bytes(request))

    def may_overflow(self, request: Request) -> bool:
        """A request is not too long if one as long was taken, or if it is far from filling the window."""
        said = _conversation_bytes(request)
        whole = said + _fixed_bytes(request)
        if whole <= self._most_taken:
            return False
        if request.window is None:
            return said // _BYTES_PER_TOKEN >= _LEAST_OVERFLOW_TOKENS
        return whole // _BYTES_PER_TOKEN >= request.window // 2


def _conversation_bytes(request: Request) -> int:
    said = [message for message in request.messages if message.role != "system"]
    return sum(_bytes_in(each.text, each.reasoning, *(call.arguments for call in each.calls)) for each in said)


def _fixed_bytes(request: Request) -> int:
    return _bytes_in(request.system, *map(vars, request.tools))


def _bytes_in(*values: object) -> int:
    """Characters would not do: one in Chinese takes about as many tokens as three in English."""
    return sum(len(str(value).encode(errors="replace")) for value in values)
