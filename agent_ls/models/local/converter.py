"""This process converts and quantises a model into its working folder. If it fails, its last line says why."""

import ctypes
import os
import re
import struct
import sys
from functools import partial
from pathlib import Path

from agent_ls.errors import ModelError, os_reason
from agent_ls.models.local.conversion import ADVICE, PROGRESS_MARK, RESULT_NAME
from agent_ls.models.local.to_gguf import write_gguf

QUANTISE_FROM_BYTES = 2 * 10**9
"""That is about a billion parameters. A smaller model is fast as it is, and loses too much at four bits."""
_TENSOR_BEGUN = re.compile(r"\[ *(\d+)/ *(\d+)\]")


def report(stage: str, fraction: float) -> None:
    print(PROGRESS_MARK, stage, fraction, flush=True)


def _report_tensor(message: str) -> None:
    if tensor := _TENSOR_BEGUN.match(message):
        report("Quantising", (int(tensor[1]) - 1) / int(tensor[2]))


def quantise(source: Path, target: Path) -> None:
    import llama_cpp as llama

    from agent_ls.models.local import llama_log

    llama_log.capture(_report_tensor)
    options = llama.llama_model_quantize_default_params()
    options.ftype = llama.LLAMA_FTYPE_MOSTLY_Q4_K_M
    if llama.llama_model_quantize(os.fsencode(source), os.fsencode(target), ctypes.byref(options)):
        raise ModelError(f"llama.cpp could not quantise it ({llama_log.cause_of_failure()}).")


def convert(folder: Path, result: Path) -> None:
    wide = result.with_name("16-bit.part")
    write_gguf(folder, wide, partial(report, "Converting"))
    if wide.stat().st_size < QUANTISE_FROM_BYTES:
        wide.replace(result)
    else:
        quantise(wide, result)
    with result.open("rb") as file:
        os.fsync(file.fileno())  # The weights that it was made from may be deleted next.


def main() -> None:
    try:
        convert(Path(sys.argv[1]), Path(RESULT_NAME))
    except ModelError as error:
        sys.exit(str(error))
    except OSError as error:
        sys.exit(f"{os_reason(error)} ({error.filename or 'while writing'}).")
    except (KeyError, ValueError, TypeError, struct.error) as error:
        sys.exit(f"its files are damaged or unusual ({error!r}). {ADVICE}")


if __name__ == "__main__":
    main()
