"""A Llama model of random weights. It talks nonsense, but it converts, loads and decodes like a real one."""

import json
import struct

import numpy as np

WIDTH = 32
TEMPLATE = (
    "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}<|im_start|>assistant\n"
)


def _byte_tokens():
    printable = [*range(33, 127), *range(161, 173), *range(174, 256)]
    others = [byte for byte in range(256) if byte not in printable]
    return [chr(byte) if byte in printable else chr(256 + others.index(byte)) for byte in range(256)]


def _safetensors(shapes):
    random, header, body = np.random.default_rng(1), {}, b""
    for name, shape in shapes.items():
        data = (random.standard_normal(shape, np.float32).view(np.uint32) >> 16).astype("<u2").tobytes()
        header[name] = {"dtype": "BF16", "shape": shape, "data_offsets": [len(body), len(body) + len(data)]}
        body += data
    encoded = json.dumps(header).encode()
    return struct.pack("<Q", len(encoded)) + encoded + body


def tiny_model_files(template=TEMPLATE, **overrides):
    tokens = [*_byte_tokens(), "ab", "<|im_start|>", "<|im_end|>"]
    shapes = {"model.embed_tokens.weight": [len(tokens), WIDTH], "model.norm.weight": [WIDTH]}
    for name in ("input_layernorm", "post_attention_layernorm"):
        shapes[f"model.layers.0.{name}.weight"] = [WIDTH]
    for name in (*(f"self_attn.{part}" for part in "qkvo"), "mlp.gate", "mlp.up", "mlp.down"):
        shapes[f"model.layers.0.{name}_proj.weight"] = [WIDTH, WIDTH]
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
        "added_tokens": [{"id": index, "content": tokens[index], "special": True} for index in (257, 258)],
    }
    documents = {
        "config.json": config,
        "tokenizer.json": tokenizer,
        "tokenizer_config.json": {"chat_template": template},
    }
    return {name: json.dumps(each).encode() for name, each in documents.items()} | {
        "model.safetensors": _safetensors(shapes)
    }


def write_tiny_model(folder, **options):
    folder.mkdir(parents=True)
    for name, data in tiny_model_files(**options).items():
        (folder / name).write_bytes(data)
    return folder
