"""Reads JSON that a server wrote. A field that is missing or has the wrong type counts as empty."""

from typing import Any

Json = dict[str, Any]


def object_at(value: object, *keys: str) -> Json:
    found = _follow(value, keys)
    return found if isinstance(found, dict) else {}


def objects_at(value: object, *keys: str) -> list[Json]:
    found = _follow(value, keys)
    return [item for item in found if isinstance(item, dict)] if isinstance(found, list) else []


def count_at(value: object, *keys: str) -> int:
    found = _follow(value, keys)
    return found if type(found) is int and 0 < found < 2**40 else 0


def text_at(value: object, *keys: str) -> str:
    found = _follow(value, keys)
    return found if isinstance(found, str) else ""


def _follow(value: object, keys: tuple[str, ...]) -> object:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value
