"""Converts and quantises a model. Only the worker process imports this."""

import ctypes
import os
import re
import struct
from collections.abc import Callable
from functools import partial
from pathlib import Path

import llama_cpp as llama

from agent_ls.errors import ModelError, os_reason
from agent_ls.models.local import llama_log
from agent_ls.models.local.conversion import ADVICE
from agent_ls.models.local.to_gguf import write_gguf

QUANTISE_FROM_BYTES = 2 * 10**9
"""That is about a billion parameters. A smaller model is fast as it is, and loses too much at four bits."""
_TENSOR_BEGUN = re.compile(r"\[ *(\d+)/ *(\d+)\]")


def convert(folder: Path, result: Path, report: Callable[[str, float], None]) -> None:
    """Reports each stage with how far it is. An error's message is a clause that says why."""
    wide = result.with_name("16-bit.part")
    try:
        write_gguf(folder, wide, partial(report, "Converting"))
        if wide.stat().st_size < QUANTISE_FROM_BYTES:
            wide.replace(result)
        else:
            _quantise(wide, result, partial(report, "Quantising"))
        with result.open("rb") as file:
            os.fsync(file.fileno())  # The weights that it was made from may be deleted next.
    except OSError as error:
        raise ModelError(f"{os_reason(error)} ({error.filename or 'while writing'}).") from error
    except (KeyError, ValueError, TypeError, struct.error) as error:
        raise ModelError(f"its files are damaged or unusual ({error!r}). {ADVICE}") from error


def _quantise(source: Path, target: Path, on_progress: Callable[[float], None]) -> None:
    def on_message(message: str) -> None:
        if tensor := _TENSOR_BEGUN.match(message):
            on_progress((int(tensor[1]) - 1) / int(tensor[2]))

    llama_log.capture(on_message)
    options = llama.llama_model_quantize_default_params()
    options.ftype = llama.LLAMA_FTYPE_MOSTLY_Q4_K_M
    if llama.llama_model_quantize(os.fsencode(source), os.fsencode(target), ctypes.byref(options)):
        raise ModelError(f"llama.cpp could not quantise it ({llama_log.cause_of_failure()}).")
