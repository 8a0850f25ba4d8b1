"""A process that asks llama.cpp about its build, or about a model file, and prints the answer as JSON."""

import ctypes
import json
import os
import sys

import llama_cpp as llama

_LOG_LEVEL_ERROR = 4
_errors: list[str] = []


@llama.llama_log_callback  # type: ignore[untyped-decorator]
def _log(level: int, text: bytes, _: object) -> None:
    if level == _LOG_LEVEL_ERROR:
        _errors.append(text.decode("utf-8", "replace").strip())


def _build() -> dict[str, object]:
    return {
        "version": llama.__version__,
        "system": llama.llama_print_system_info().decode("utf-8", "replace"),
        "has_gpu": bool(llama.llama_supports_gpu_offload()),
    }


def _model(path: str) -> dict[str, object]:
    parameters = llama.llama_model_default_params()
    parameters.vocab_only = True  # That reads no weights, and still finds a cut file or an unknown architecture.
    if llama.llama_model_load_from_file(os.fsencode(path), parameters):
        return {}
    return {"error": _errors[0].rpartition("model: ")[2] if _errors else "no reason given"}


if __name__ == "__main__":
    llama.llama_log_set(_log, ctypes.c_void_p(0))
    llama.llama_backend_init()
    print(json.dumps(_model(sys.argv[1]) if sys.argv[1:] else _build()))
