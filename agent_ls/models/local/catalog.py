"""Lists the local models to offer a user who has not chosen one."""

import os
from dataclasses import dataclass
from pathlib import Path

from agent_ls.models.local.model_files import is_language_model
from agent_ls.models.local.source import ModelSource
from agent_ls.wording import byte_size

MAX_FOUND = 8
_MIN_MODEL_BYTES = 10_000_000


@dataclass(frozen=True)
class Offer:
    model: str
    """The model is named as `--model` takes it."""
    name: str
    remark: str

    @property
    def label(self) -> str:
        return f"{self.name} ({self.remark})"


@dataclass(frozen=True)
class Download:
    model: str
    name: str
    size: int
    verdict: str


DOWNLOADS = (
    Download("HuggingFaceTB/SmolLM3-3B", "SmolLM3-3B", 6_167_000_000, "recommended, tested"),
    Download(
        "unsloth/Qwen3-4B-Instruct-2507-GGUF/Qwen3-4B-Instruct-2507-Q4_K_M.gguf",
        "Qwen3-4B-Instruct-2507",
        2_497_281_120,
        "rated higher at code, untested",
    ),
    Download(
        "Qwen/Qwen2.5-Coder-1.5B-Instruct-GGUF/qwen2.5-coder-1.5b-instruct-q4_k_m.gguf",
        "Qwen2.5-Coder-1.5B-Instruct",
        1_117_320_768,
        "for slow machines, untested",
    ),
)
"""Tested means that this version's tests and benchmarks run on it. docs/models.md has the rating's source."""


def offers(models_folder: Path) -> list[Offer]:
    """Offers the user's own files, and then the models that we know."""
    copies = {download: ModelSource.parse(download.model, models_folder).on_this_machine() for download in DOWNLOADS}
    own = [
        Offer(str(path), path.stem, f"{byte_size(path.stat().st_size)}, on this machine")
        for path in _stored(models_folder)
        if path not in copies.values()
    ]
    return [*own[:MAX_FOUND], *(_offer_of(download, is_here=bool(copy)) for download, copy in copies.items())]


def _offer_of(download: Download, *, is_here: bool) -> Offer:
    place = "on this machine" if is_here else f"{byte_size(download.size)} to download"
    return Offer(download.model, download.name, f"{place}; {download.verdict}")


def _stored(models_folder: Path) -> list[Path]:
    """Finds what agent-ls, the hub's client, llama.cpp and LM Studio have stored, each name once."""
    from huggingface_hub.constants import HF_HUB_CACHE

    home = Path.home()
    cache = Path(os.environ.get("XDG_CACHE_HOME") or home / ".cache")
    folders = (models_folder, Path(HF_HUB_CACHE), cache / "llama.cpp", home / ".lmstudio/models", home / "models")
    found: dict[str, Path] = {}
    for path in (path for folder in folders for path in sorted(folder.rglob("*.gguf"))):
        name = f"{path.parent.name}/{path.name}"
        if is_language_model(name) and path.is_file() and path.stat().st_size >= _MIN_MODEL_BYTES:
            found.setdefault(path.name, path)
    return list(found.values())
