"""Recognises the files of a model."""

import re
from pathlib import Path

from agent_ls.errors import UsageError, os_errors_as

_COMPANION = re.compile(r"(mmproj|imatrix)[^/]*$|(^|/)(mmproj|mtp|eagle3|dflash|dspark)(-[^/]*$|/)", re.IGNORECASE)
"""These are the vision projectors, importance matrices and drafting heads that are published beside a model."""


def is_language_model(name: str) -> bool:
    """Tells a model's GGUF file from a companion, and from a later part of a split file."""
    is_a_later_part = re.search(r"-(?!00001)\d{5}-of-\d{5}", name)
    return name.endswith(".gguf") and not _COMPANION.search(name) and not is_a_later_part


def model_in(folder: Path) -> Path:
    """Returns the folder itself if it holds safetensors, and else its only GGUF file."""
    if any(folder.glob("*.safetensors")):
        return folder
    found = sorted(path for path in folder.glob("*.gguf") if is_language_model(path.name))
    if len(found) != 1:
        holds = f"several models ({', '.join(path.name for path in found)})" if found else "no GGUF or safetensors"
        raise UsageError(f"The folder {folder} holds {holds}. Give --model one file.")
    return found[0]


def check_gguf(path: Path) -> None:
    with os_errors_as(UsageError, f"Cannot read the model {path}"), path.open("rb") as file:
        start = file.read(32)
    if not start.startswith(b"GGUF"):
        hint = "Run `git lfs pull` there." if start.startswith(b"version https://git-lfs") else "Download it again."
        hint = "Give its folder instead." if path.suffix == ".safetensors" else hint
        raise UsageError(f"{path} is not a GGUF model file. {hint}")
