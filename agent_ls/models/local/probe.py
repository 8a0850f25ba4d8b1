"""This process asks llama.cpp about its build, or about a model file, and prints the answer as JSON."""

import json
import os
import sys

import llama_cpp as llama

from agent_ls.models.local import llama_log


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
    return {"error": llama_log.cause_of_failure()}


if __name__ == "__main__":
    llama_log.capture()
    llama.llama_backend_init()
    print(json.dumps(_model(sys.argv[1]) if sys.argv[1:] else _build()))
