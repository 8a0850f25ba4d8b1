"""Wraps llama.cpp's model and context. Only the worker process imports this."""

import ctypes
import os
from collections.abc import Callable, Sequence
from typing import Any

import llama_cpp as llama
import numpy as np
from llguidance import LLTokenizer
from llguidance.llamacpp import lltokenizer_from_vocab
from numpy.typing import NDArray

from agent_ls.errors import ModelError
from agent_ls.models.local import llama_log
from agent_ls.models.local.template import BREAK

DEFAULT_WINDOW = 16384
BATCH_TOKENS = 256
_SPECIAL = llama.LLAMA_TOKEN_ATTR_CONTROL | llama.LLAMA_TOKEN_ATTR_USER_DEFINED

Logits = NDArray[np.float32]


class Cancelled(Exception):
    """The owner has cancelled the request."""


def _start_backend() -> None:
    llama_log.capture()
    llama.llama_backend_init()


def describe_build() -> dict[str, Any]:
    _start_backend()
    return {
        "version": llama.__version__,
        "system": llama.llama_print_system_info().decode("utf-8", "replace"),
        "has_gpu": bool(llama.llama_supports_gpu_offload()),
    }


def load_model(path: str, *, with_weights: bool = True) -> Any:
    """Even without the weights, this finds a cut file or an unknown architecture."""
    _start_backend()
    parameters = llama.llama_model_default_params()  # By default every layer goes to the GPU, where the build has one.
    parameters.vocab_only = not with_weights
    if model := llama.llama_model_load_from_file(os.fsencode(path), parameters):
        return model
    reason = llama_log.cause_of_failure()
    raise ModelError(f"llama.cpp cannot load {path}: {reason}. Download it again, or choose another.")


class Engine:
    def __init__(self, path: str, window: int | None, threads: int, is_cancelled: Callable[[], bool]) -> None:
        model = load_model(path)
        self.window = window or min(llama.llama_model_n_ctx_train(model) or DEFAULT_WINDOW, DEFAULT_WINDOW)
        parameters = llama.llama_context_default_params()
        parameters.n_ctx = self.window
        parameters.n_batch = parameters.n_ubatch = BATCH_TOKENS
        parameters.n_threads = parameters.n_threads_batch = threads
        context = llama.llama_init_from_model(model, parameters)
        if not context:
            raise ModelError(f"There is not enough memory for a window of {self.window} tokens. Lower --ctx-size.")
        self._model = model
        self._context = context
        self._is_cancelled = is_cancelled
        self._memory = llama.llama_get_memory(context)
        self._vocabulary = llama.llama_model_get_vocab(model)
        self._vocabulary_size = llama.llama_vocab_n_tokens(self._vocabulary)
        self._batch = llama.llama_batch_init(BATCH_TOKENS, 0, 1)
        self._abort = llama.ggml_abort_callback(lambda _: is_cancelled())
        self._never_abort = llama.ggml_abort_callback()
        self.parameter_count: int = llama.llama_model_n_params(model)
        self.has_gpu = bool(llama.llama_supports_gpu_offload())
        self.can_roll_back = not (llama.llama_model_is_recurrent(model) or llama.llama_model_is_hybrid(model))
        self._sliding_window: int = llama.llama_model_n_swa(model)
        status = os.stat(path)
        build = (llama.__version__, llama.llama_print_system_info())
        self.identity = ascii((os.path.realpath(path), status.st_size, status.st_mtime_ns, build, self.window))
        """This names all that a saved state depends on, apart from its tokens."""
        self.cached: list[int] = []
        """These are the tokens that the context has read."""
        self.template_source: str = (llama.llama_model_chat_template(model, None) or b"").decode("utf-8", "replace")
        self.bos = self._text(llama.llama_vocab_bos(self._vocabulary))
        self.eos = self._text(llama.llama_vocab_eos(self._vocabulary))

    def special_tokens(self) -> list[str]:
        tokens = range(self._vocabulary_size)
        return [self._text(token) for token in tokens if llama.llama_vocab_get_attr(self._vocabulary, token) & _SPECIAL]

    def tokenize(self, text: str) -> list[int]:
        tokens: list[int] = []
        for piece in text.split(BREAK):
            data = piece.encode("utf-8", "replace")
            out = (llama.llama_token * (len(data) + 8))()
            tokens += out[: llama.llama_tokenize(self._vocabulary, data, len(data), out, len(out), False, True)]
        return tokens

    def tokenize_prompt(self, prompt: str) -> list[int]:
        tokens = self.tokenize(prompt)
        bos = llama.llama_vocab_bos(self._vocabulary)
        return [bos, *tokens] if llama.llama_vocab_get_add_bos(self._vocabulary) and tokens[:1] != [bos] else tokens

    def piece(self, token: int) -> bytes:
        out = ctypes.create_string_buffer(512)
        length = llama.llama_token_to_piece(self._vocabulary, token, out, len(out), 0, True)
        return out.raw[: max(length, 0)]

    def ends_reply(self, token: int) -> bool:
        return bool(llama.llama_vocab_is_eog(self._vocabulary, token))

    def read(self, tokens: Sequence[int], on_batch: Callable[[], None]) -> Logits:
        """Reads on from where the context ends. Returns the logits that follow."""
        llama.llama_set_abort_callback(self._context, self._abort, ctypes.c_void_p(0))
        try:
            for start in range(0, len(tokens), BATCH_TOKENS):
                on_batch()
                logits = self.extend(tokens[start : start + BATCH_TOKENS], outputs=1)
        finally:  # The callback runs for every graph node, which would slow down decoding.
            llama.llama_set_abort_callback(self._context, self._never_abort, ctypes.c_void_p(0))
        return logits[0]

    def extend(self, tokens: Sequence[int], outputs: int) -> list[Logits]:
        """Reads one batch. The logits of its last `outputs` tokens are valid until the next call."""
        if self._is_cancelled():
            raise Cancelled
        batch = self._batch
        wanted = range(len(tokens) - outputs, len(tokens))
        batch.n_tokens = len(tokens)
        for index, token in enumerate(tokens):
            batch.token[index] = token
            batch.pos[index] = len(self.cached) + index
            batch.n_seq_id[index] = 1
            batch.seq_id[index][0] = 0
            batch.logits[index] = index in wanted
        if status := llama.llama_decode(self._context, batch):
            self._forget_from(len(self.cached))
            raise Cancelled if self._is_cancelled() else ModelError(f"llama.cpp failed to decode (code {status}).")
        self.cached += tokens
        rows = (llama.llama_get_logits_ith(self._context, index) for index in wanted)
        return [np.ctypeslib.as_array(row, (self._vocabulary_size,)) for row in rows]

    def roll_back(self, length: int) -> None:
        if length < len(self.cached):
            self._forget_from(length)

    def save_state(self) -> bytearray:
        state = bytearray(llama.llama_state_seq_get_size(self._context, 0))
        llama.llama_state_seq_get_data(self._context, _as_array(state), len(state), 0)
        return state

    def restore_state(self, tokens: Sequence[int], state: bytearray) -> bool:
        """If restoring fails, the context is empty."""
        llama.llama_memory_clear(self._memory, False)
        restored: bool = llama.llama_state_seq_set_data(self._context, _as_array(state), len(state), 0) == len(state)
        if not restored:
            llama.llama_memory_clear(self._memory, False)
        self.cached = list(tokens) if restored else []
        return restored

    def guidance_tokenizer(self) -> LLTokenizer:
        return lltokenizer_from_vocab(self._vocabulary)

    def _forget_from(self, length: int) -> None:
        # A restored state holds only the last window of its sliding layers.
        has_past = llama.llama_memory_seq_pos_min(self._memory, 0) <= max(0, length - self._sliding_window)
        if not (self.can_roll_back and has_past and llama.llama_memory_seq_rm(self._memory, 0, length, -1)):
            llama.llama_memory_clear(self._memory, False)  # A recurrent state can only start over.
            length = 0
        del self.cached[length:]

    def _text(self, token: int) -> str:
        return llama.llama_vocab_get_text(self._vocabulary, token).decode("utf-8", "replace") if token >= 0 else ""


def _as_array(data: bytearray) -> "ctypes.Array[ctypes.c_uint8]":
    return (ctypes.c_uint8 * len(data)).from_buffer(data)


def shared_length(one: Sequence[int], other: Sequence[int]) -> int:
    pairs = enumerate(zip(one, other, strict=False))
    return next((index for index, (a, b) in pairs if a != b), min(len(one), len(other)))
