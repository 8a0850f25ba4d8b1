"""Writes a safetensors model with Llama's tensors as a 16-bit GGUF file."""

import json
import struct
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from numpy.typing import NDArray

from agent_ls.errors import ModelError
from agent_ls.models.local.conversion import ADVICE, read_config
from agent_ls.models.loose_json import Json

_ELEMENT_TYPES = {"F32": "<f4", "F16": "<f2", "BF16": "<u2"}


@dataclass(frozen=True)
class _Tensor:
    gguf_name: str
    stored: NDArray[Any]
    """This is mapped from the file, so it takes no memory until it is converted. bfloat16 comes as whole numbers."""

    @property
    def element_type(self) -> np.dtype[Any]:
        return np.dtype(np.float32 if self.stored.ndim == 1 else np.float16)

    def converted(self, head_size: int) -> NDArray[Any]:
        values = self.stored
        if values.dtype == np.uint16:
            values = (values.astype(np.uint32) << 16).view(np.float32)
        if ".attn_q." in self.gguf_name or ".attn_k." in self.gguf_name:
            # llama.cpp rotates neighbouring rows of a head, where the original rotates its two halves.
            halves = values.reshape(-1, 2, head_size // 2, *values.shape[1:])
            values = halves.swapaxes(1, 2).reshape(values.shape)
        return values.astype(self.element_type)


def write_gguf(folder: Path, target: Path, on_progress: Callable[[float], None]) -> None:
    """One tensor at a time is in memory, and nothing but the target is written."""
    config = read_config(folder)
    tensors = list(_tensors(folder, config))
    with closing(gguf.GGUFWriter(target, config["model_type"])) as writer:
        _add_shape(writer, config)
        _add_tokenizer(writer, folder, config)
        for tensor in tensors:
            size = tensor.stored.size * tensor.element_type.itemsize
            writer.add_tensor_info(tensor.gguf_name, tensor.stored.shape, tensor.element_type, size)
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_ti_data_to_file()
        for done, tensor in enumerate(tensors):
            on_progress(done / len(tensors))
            writer.write_tensor_data(tensor.converted(_head_size(config)))


def _head_size(config: Json) -> int:
    return int(config.get("head_dim") or config["hidden_size"] // config["num_attention_heads"])


def _rope(config: Json) -> Json:
    given = config.get("rope_parameters") or config.get("rope_scaling") or {}
    return {"rope_theta": config.get("rope_theta", 10000.0), "rope_type": given.get("type", "default"), **given}


def _add_shape(writer: gguf.GGUFWriter, config: Json) -> None:
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_F16)
    writer.add_vocab_size(config["vocab_size"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config.get("num_key_value_heads") or config["num_attention_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    for add_length in (writer.add_key_length, writer.add_value_length, writer.add_rope_dimension_count):
        add_length(_head_size(config))
    rope = _rope(config)
    writer.add_rope_freq_base(rope["rope_theta"])
    if rope["rope_type"] == "linear":
        writer.add_rope_scaling_type(gguf.RopeScalingType.LINEAR)
        writer.add_rope_scaling_factor(rope["factor"])
    elif rope["rope_type"] not in ("default", "llama3"):
        raise ModelError(f"the {rope['rope_type']} kind of position scaling is not converted. {ADVICE}")


def _llama3_rope_factors(rope: Json, head_size: int) -> NDArray[np.float32]:
    """Long wavelengths are stretched by the full factor, short ones not at all, and those between in part."""
    wavelengths = 2 * np.pi * rope["rope_theta"] ** (np.arange(0, head_size, 2) / head_size)
    low, high = rope["low_freq_factor"], rope["high_freq_factor"]
    kept = np.clip((rope["original_max_position_embeddings"] / wavelengths - low) / (high - low), 0, 1)
    return np.asarray(1 / ((1 - kept) / rope["factor"] + kept), np.float32)


def _add_tokenizer(writer: gguf.GGUFWriter, folder: Path, config: Json) -> None:
    tokenizer = dict(json.loads((folder / "tokenizer.json").read_bytes()))
    added = {token["id"]: token for token in tokenizer.get("added_tokens", ())}
    texts = {index: text for text, index in tokenizer["model"]["vocab"].items()}
    texts |= {index: token["content"] for index, token in added.items()}
    tokens = [texts.get(index, f"[PAD{index}]") for index in range(config["vocab_size"])]
    kinds = [gguf.TokenType.NORMAL if index in texts else gguf.TokenType.UNUSED for index in range(len(tokens))]
    for index in added.keys() & range(len(tokens)):
        kinds[index] = gguf.TokenType.CONTROL if added[index].get("special") else gguf.TokenType.USER_DEFINED
    is_sentencepiece = bool(tokenizer["model"].get("byte_fallback"))
    if is_sentencepiece:  # It merges the pieces with the lowest ids first.
        writer.add_tokenizer_model("llama")
        writer.add_token_scores([-float(index) for index in range(len(tokens))])
        for index, token in enumerate(tokens):
            if len(token) == 6 and token.startswith("<0x"):
                kinds[index] = gguf.TokenType.BYTE
    else:
        writer.add_tokenizer_model("gpt2")
        writer.add_tokenizer_pre(_pre_tokenizer(json.dumps(tokenizer.get("pre_tokenizer"))))
    writer.add_token_list(tokens)
    writer.add_token_types(kinds)
    special = gguf.SpecialVocab(folder, load_merges=not is_sentencepiece)
    # Where the tokenizer's files ask for no start token, llama.cpp would go by the tokenizer's family.
    special.add_special_token.setdefault("bos", is_sentencepiece)
    special.add_to_gguf(writer, quiet=True)


def _pre_tokenizer(description: str) -> str:
    if r"\\p{N}{1,3}" in description:
        return "llama-bpe"
    if "ByteLevel" in description and '"Split"' not in description:
        return "smollm" if '"Digits"' in description else "gpt-2"
    raise ModelError(f"its tokenizer is of a kind that is not converted. {ADVICE}")


def _tensors(folder: Path, config: Json) -> Iterator[_Tensor]:
    if (rope := _rope(config))["rope_type"] == "llama3":
        yield _Tensor("rope_freqs.weight", _llama3_rope_factors(rope, _head_size(config)))
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for path in sorted(folder.glob("*.safetensors")):
        for name, stored in _read_safetensors(path):
            if name.endswith("rotary_emb.inv_freq"):
                continue
            if (new_name := names.get_name(name, try_suffixes=(".weight", ".bias"))) is None:
                raise KeyError(name)
            yield _Tensor(new_name, stored)


def _read_safetensors(path: Path) -> Iterator[tuple[str, NDArray[Any]]]:
    """The safetensors package cannot give bfloat16 to numpy."""
    data = np.memmap(path, np.uint8, "r")
    (header_size,) = struct.unpack("<Q", data[:8].tobytes())
    body = data[8 + header_size :]
    for name, entry in json.loads(data[8 : 8 + header_size].tobytes()).items():
        if name != "__metadata__":
            start, end = entry["data_offsets"]
            yield name, body[start:end].view(_ELEMENT_TYPES[entry["dtype"]]).reshape(entry["shape"])
