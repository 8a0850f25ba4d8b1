"""Takes over llama.cpp's log, which is the only place where it says why something failed."""

import ctypes
import sys
from collections.abc import Callable

import llama_cpp as llama

_ERROR_LEVEL = 4
_errors: list[str] = []
_listeners: list[Callable[[str], None]] = []


@llama.llama_log_callback  # type: ignore[untyped-decorator]
def _receive(level: int, data: bytes, _: object) -> None:
    text = data.decode("utf-8", "replace").strip()
    if level == _ERROR_LEVEL:
        _errors.append(text)
        print(text, file=sys.stderr)
    for listener in _listeners:
        listener(text)


def capture(*listeners: Callable[[str], None]) -> None:
    """From now on only errors are printed. The listeners get every message."""
    _listeners[:] = listeners
    llama.llama_log_set(_receive, ctypes.c_void_p(0))


def cause_of_failure() -> str:
    """The first error names the cause, and the later ones its consequences."""
    return _errors[0].rpartition("model: ")[2] if _errors else "no reason given"
