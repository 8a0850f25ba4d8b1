"""Converts Llama-architecture safetensors to GGUF."""

import json
import os
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from numpy.typing import NDArray

from agent_ls.errors import ModelError, os_reason

_ELEMENT_TYPES = {"F32": "<f4", "F16": "<f2", "BF16": "<u2"}
_ADVICE = "Use a GGUF build of the model instead."

Json = dict[str, Any]


def read_config(folder: Path) -> Json:
    try:
        config = _json(folder / "config.json")
    except (OSError, ValueError) as error:
        raise ModelError(f"{folder} has no readable config.json, which a safetensors model needs.") from error
    if config.get("model_type") != "llama":
        raise ModelError(f"Only the Llama architecture is converted, and this is {config.get('model_type')}. {_ADVICE}")
    return config


def convert(folder: Path, target: Path) -> None:
    config = read_config(folder)
    partial = target.with_name(f"{target.name}.{os.getpid()}.part")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        writer = gguf.GGUFWriter(partial, "llama", use_temp_file=True)
        try:
            _add_shape(writer, config)
            _add_tokenizer(writer, folder, config)
            for name, tensor in _tensors(folder, config):
                writer.add_tensor(name, tensor)
            writer.write_header_to_file()
            writer.write_kv_data_to_file()
            writer.write_tensors_to_file()
        finally:
            writer.close()
            if writer.temp_file:
                writer.temp_file.close()
        partial.replace(target)
    except OSError as error:
        raise ModelError(f"Cannot convert {folder}: {os_reason(error)} ({error.filename}).") from error
    except (KeyError, ValueError, TypeError, struct.error) as error:
        raise ModelError(f"Cannot convert {folder}: its files are damaged or unusual ({error!r}). {_ADVICE}") from error
    finally:
        partial.unlink(missing_ok=True)


def _json(path: Path) -> Json:
    return dict(json.loads(path.read_bytes()))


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
    elif rope["rope_type"] == "llama3":
        writer.add_tensor("rope_freqs.weight", _llama3_rope_factors(rope, _head_size(config)))
    elif rope["rope_type"] != "default":
        raise ModelError(f"The {rope['rope_type']} kind of position scaling is not converted. {_ADVICE}")


def _llama3_rope_factors(rope: Json, head_size: int) -> NDArray[np.float32]:
    """Long wavelengths are stretched by the full factor, short ones not at all, and those between in part."""
    wavelengths = 2 * np.pi * rope["rope_theta"] ** (np.arange(0, head_size, 2) / head_size)
    low, high = rope["low_freq_factor"], rope["high_freq_factor"]
    kept = np.clip((rope["original_max_position_embeddings"] / wavelengths - low) / (high - low), 0, 1)
    return np.asarray(1 / ((1 - kept) / rope["factor"] + kept), np.float32)


def _add_tokenizer(writer: gguf.GGUFWriter, folder: Path, config: Json) -> None:
    tokenizer = _json(folder / "tokenizer.json")
    added = {token["id"]: token for token in tokenizer.get("added_tokens", ())}
    texts = {index: text for text, index in tokenizer["model"]["vocab"].items()}
    texts |= {index: token["content"] for index, token in added.items()}
    tokens = [texts.get(index, f"[PAD{index}]") for index in range(config["vocab_size"])]
    kinds = [gguf.TokenType.NORMAL if index in texts else gguf.TokenType.UNUSED for index in range(len(tokens))]
    for index in added.keys() & range(len(tokens)):
        kinds[index] = gguf.TokenType.CONTROL if added[index].get("special") else gguf.TokenType.USER_DEFINED
    pieces = bool(tokenizer["model"].get("byte_fallback"))
    if pieces:  # SentencePiece, which merges the pieces with the lowest ids first.
        writer.add_tokenizer_model("llama")
        writer.add_token_scores([-float(index) for index in range(len(tokens))])
        kinds = [
            gguf.TokenType.BYTE if len(t) == 6 and t.startswith("<0x") else k
            for t, k in zip(tokens, kinds, strict=True)
        ]
    else:
        writer.add_tokenizer_model("gpt2")
        writer.add_tokenizer_pre(_pre_tokenizer(json.dumps(tokenizer.get("pre_tokenizer"))))
    writer.add_token_list(tokens)
    writer.add_token_types(kinds)
    gguf.SpecialVocab(folder, load_merges=not pieces).add_to_gguf(writer, quiet=True)


def _pre_tokenizer(description: str) -> str:
    if r"\\p{N}{1,3}" in description:
        return "llama-bpe"
    if "ByteLevel" in description and '"Split"' not in description:
        return "smollm" if '"Digits"' in description else "gpt-2"
    raise ModelError(f"This model's tokenizer is of a kind that is not converted. {_ADVICE}")


def _tensors(folder: Path, config: Json) -> Iterator[tuple[str, NDArray[Any]]]:
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for path in sorted(folder.glob("*.safetensors")):
        for name, tensor in _read_safetensors(path):
            if name.endswith("rotary_emb.inv_freq"):
                continue
            if ".q_proj." in name or ".k_proj." in name:
                # llama.cpp rotates neighbouring rows of a head, where the original rotates its two halves.
                halves = tensor.reshape(-1, 2, _head_size(config) // 2, *tensor.shape[1:])
                tensor = halves.swapaxes(1, 2).reshape(tensor.shape)
            if (new_name := names.get_name(name, try_suffixes=(".weight", ".bias"))) is None:
                raise KeyError(name)
            yield new_name, tensor.astype(np.float32 if tensor.ndim == 1 else np.float16)


def _read_safetensors(path: Path) -> Iterator[tuple[str, NDArray[Any]]]:
    """The safetensors package cannot give bfloat16 to numpy."""
    data = np.memmap(path, np.uint8, "r")
    (header_size,) = struct.unpack("<Q", data[:8].tobytes())
    body = data[8 + header_size :]
    for name, entry in json.loads(data[8 : 8 + header_size].tobytes()).items():
        if name != "__metadata__":
            start, end = entry["data_offsets"]
            tensor = body[start:end].view(_ELEMENT_TYPES[entry["dtype"]]).reshape(entry["shape"])
            yield name, (tensor.astype(np.uint32) << 16).view(np.float32) if entry["dtype"] == "BF16" else tensor
