"""A Llama model of random weights. It talks nonsense, but it converts, loads and decodes like a real one."""

import json
import struct

import numpy as np

WIDTH = 32
TEMPLATE = (
    "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}<|im_start|>assistant\n"
)
WITHOUT_END = {None: ("And on. ", "And more. ")}
"""As `follows`, for a model that never stops. Above a temperature of 0 it does not repeat itself."""


def _byte_tokens():
    printable = [*range(33, 127), *range(161, 173), *range(174, 256)]
    others = [byte for byte in range(256) if byte not in printable]
    return [chr(byte) if byte in printable else chr(256 + others.index(byte)) for byte in range(256)]


def _safetensors(tensors):
    header, body = {}, b""
    for name, tensor in tensors.items():
        data = (tensor.view(np.uint32) >> 16).astype("<u2").tobytes()
        header[name] = {"dtype": "BF16", "shape": tensor.shape, "data_offsets": [len(body), len(body) + len(data)]}
        body += data
    encoded = json.dumps(header).encode()
    return struct.pack("<Q", len(encoded)) + encoded + body


def _random_weights(token_count):
    shapes = {"model.embed_tokens.weight": [token_count, WIDTH], "model.norm.weight": [WIDTH]}
    for name in ("input_layernorm", "post_attention_layernorm"):
        shapes[f"model.layers.0.{name}.weight"] = [WIDTH]
    for name in (*(f"self_attn.{part}" for part in "qkvo"), "mlp.gate", "mlp.up", "mlp.down"):
        shapes[f"model.layers.0.{name}_proj.weight"] = [WIDTH, WIDTH]
    random = np.random.default_rng(1)
    return {name: random.standard_normal(shape, np.float32) for name, shape in shapes.items()}


def _scripted_weights(tokens, follows):
    """The layer adds nothing, so the next token depends on the last one alone. Each in `follows` has a dimension."""
    weights = {name: np.zeros_like(tensor) for name, tensor in _random_weights(len(tokens)).items()}
    weights["model.norm.weight"] += 1
    weights["lm_head.weight"] = np.zeros((len(tokens), WIDTH), np.float32)
    known = list(follows)
    for index, token in enumerate(tokens):
        weights["model.embed_tokens.weight"][index, known.index(token if token in follows else None)] = 1
    for dimension, successors in enumerate(follows.values()):
        for successor in successors:
            weights["lm_head.weight"][tokens.index(successor), dimension] = 10
    return weights


def tiny_model_files(template=TEMPLATE, follows=None, **overrides):
    """`follows` says which text the model writes after which, each being one token.

    None stands for any other text, and a tuple for an even choice.
    """
    follows = {text: after if isinstance(after, tuple) else (after,) for text, after in (follows or {}).items()}
    tokens = [*_byte_tokens(), "ab", "<|im_start|>", "<|im_end|>"]
    tokens += sorted(set(follows).union(*follows.values()) - {None, *tokens})
    config = {
        "model_type": "llama",
        "vocab_size": len(tokens),
        "hidden_size": WIDTH,
        "intermediate_size": WIDTH,
        "num_hidden_layers": 1,
        "num_attention_heads": 1,
        "max_position_embeddings": 4096,
        "rms_norm_eps": 1e-5,
        "bos_token_id": 257,
        "eos_token_id": 258,
        **overrides,
    }
    tokenizer = {
        "model": {"type": "BPE", "vocab": {text: index for index, text in enumerate(tokens)}, "merges": [["a", "b"]]},
        "pre_tokenizer": {"type": "ByteLevel"},
        "added_tokens": [
            {"id": index, "content": tokens[index], "special": index <= 258} for index in range(257, len(tokens))
        ],
    }
    documents = {
        "config.json": config,
        "tokenizer.json": tokenizer,
        "tokenizer_config.json": {"chat_template": template},
    }
    return {name: json.dumps(each).encode() for name, each in documents.items()} | {
        "model.safetensors": _safetensors(
            _scripted_weights(tokens, follows) if follows else _random_weights(len(tokens))
        )
    }


def write_tiny_model(folder, **options):
    folder.mkdir(parents=True)
    for name, data in tiny_model_files(**options).items():
        (folder / name).write_bytes(data)
    return folder
