"""Turns a request into JSON without encoding the whole history anew each time."""

import json
from itertools import chain, repeat

from agent_ls.models.loose_json import Json


class RequestEncoder:
    """Gives what `json.dumps` gives. An item of a list that is as in the last request keeps its bytes."""

    def __init__(self) -> None:
        self._last: dict[str, list[tuple[object, bytes]]] = {}

    def encode(self, body: Json) -> bytes:
        pieces = [b"{"]
        for key, value in body.items():
            pieces += [b", " if len(pieces) > 1 else b"", _encoded(key), b": "]
            pieces += [b"[", self._items(key, value), b"]"] if isinstance(value, list) else [_encoded(value)]
        return b"".join([*pieces, b"}"])

    def _items(self, key: str, items: list[object]) -> bytes:
        earlier = chain(self._last.get(key, ()), repeat(None))
        self._last[key] = [
            known if known and known[0] == item else (item, _encoded(item))
            for item, known in zip(items, earlier, strict=False)
        ]
        return b", ".join([encoded for _, encoded in self._last[key]])


def _encoded(value: object) -> bytes:
    # As ASCII, because a stored thought may hold half a surrogate pair, which UTF-8 cannot carry.
    return json.dumps(value).encode("ascii")
