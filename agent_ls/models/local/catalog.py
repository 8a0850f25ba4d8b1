"""The models to offer a user who has not chosen one."""

import os
from dataclasses import dataclass
from pathlib import Path

from agent_ls.models.local.source import is_language_model
from agent_ls.wording import byte_size

MAX_FOUND = 8
_MIN_MODEL_BYTES = 10_000_000


@dataclass(frozen=True)
class Offer:
    model: str
    """As `--model` takes it."""
    size: int
    remark: str

    @property
    def label(self) -> str:
        return f"{Path(self.model).stem} ({byte_size(self.size)}, {self.remark})"


DOWNLOADS = (
    Offer(
        "unsloth/Qwen3-4B-Instruct-2507-GGUF/Qwen3-4B-Instruct-2507-Q4_K_M.gguf",
        2_497_281_120,
        "to download; recommended",
    ),
    Offer(
        "Qwen/Qwen2.5-Coder-1.5B-Instruct-GGUF/qwen2.5-coder-1.5b-instruct-q4_k_m.gguf",
        1_117_320_768,
        "to download; for slow machines",
    ),
)


def offers(models_folder: Path) -> list[Offer]:
    """What agent-ls, the hub's client, llama.cpp and LM Studio have stored, then the downloads."""
    from huggingface_hub.constants import HF_HUB_CACHE

    home = Path.home()
    cache = Path(os.environ.get("XDG_CACHE_HOME") or home / ".cache")
    folders = (models_folder, Path(HF_HUB_CACHE), cache / "llama.cpp", home / ".lmstudio/models", home / "models")
    found: dict[str, Offer] = {}
    for path in (path for folder in folders for path in sorted(folder.rglob("*.gguf"))):
        if is_language_model(path.name) and path.is_file() and (size := path.stat().st_size) >= _MIN_MODEL_BYTES:
            found.setdefault(path.name, Offer(str(path), size, "on this machine"))
    return [*list(found.values())[:MAX_FOUND], *(offer for offer in DOWNLOADS if Path(offer.model).name not in found)]
