"""Turns `--model` into a GGUF file on this machine."""

import asyncio
import hashlib
import os
import re
from dataclasses import dataclass
from pathlib import Path

from agent_ls.errors import UsageError, os_reason
from agent_ls.ports import Progress, ReportProgress

_REPOSITORY = re.compile(r"(?P<repository>\w[\w.-]*/\w[\w.-]*)(?:[:/](?P<selector>\w[\w./-]*))?", re.ASCII)


@dataclass(frozen=True)
class ModelSource:
    name: str
    models_folder: Path
    path: Path | None = None
    repository: str = ""
    selector: str = ""
    """A file in the repository, or a part of its name such as `Q8_0`."""
    offline: bool = False

    @classmethod
    def parse(cls, given: str, models_folder: Path) -> "ModelSource":
        """Checks all that can be checked without the network or llama.cpp."""
        given = given.strip()
        path = Path(os.path.abspath(os.path.expanduser(given)))
        if given and os.path.exists(path):
            path = _model_in(path) if path.is_dir() else path
            if not path.is_dir():
                _check_gguf(path)
            return cls(path.name.removesuffix(".gguf"), models_folder, path)
        address = given.removeprefix("https://huggingface.co/").partition("?")[0]
        match = _REPOSITORY.fullmatch(re.sub(r"/(?:blob|resolve|tree)/main(?=/|$)", "", address))
        if not match or match["repository"].lower().endswith(".gguf") or ".." in given:
            raise UsageError(
                f"There is no model at {given!r}. Give a GGUF file, a folder, a hub repository as OWNER/NAME, "
                "or a server's model together with --base-url."
            )
        selector = match["selector"] or ""
        name = selector if selector.endswith(".gguf") else match["repository"]
        return cls(name.rpartition("/")[2].removesuffix(".gguf"), models_folder, None, match["repository"], selector)

    async def fetch(self, report: ReportProgress) -> Path:
        """Downloads and converts, as far as that has not been done before."""
        path = self.path
        if path is None:
            from agent_ls.models.local.hub import fetch_repository

            path = await fetch_repository(
                self.repository, self.selector, self.models_folder, report, offline=self.offline
            )
        if not path.is_dir():
            return path
        converted = self.models_folder / "converted" / f"{self.name}-{_fingerprint(path)}.gguf"
        if not converted.exists():
            from agent_ls.models.local.convert import convert

            report(Progress(f"Converting {self.name}"))
            await asyncio.to_thread(convert, path, converted)
        return converted


def is_language_model(name: str) -> bool:
    """Not a vision projector, and not a later part of a split file."""
    return name.endswith(".gguf") and "mmproj" not in name and not re.search(r"-(?!00001)\d{5}-of-\d{5}", name)


def _model_in(folder: Path) -> Path:
    if any(folder.glob("*.safetensors")):
        return folder
    found = sorted(path for path in folder.glob("*.gguf") if is_language_model(path.name))
    if len(found) != 1:
        holds = f"several models ({', '.join(path.name for path in found)})" if found else "no GGUF or safetensors"
        raise UsageError(f"The folder {folder} holds {holds}. Give --model one file.")
    return found[0]


def _check_gguf(path: Path) -> None:
    try:
        with path.open("rb") as file:
            start = file.read(32)
    except OSError as error:
        raise UsageError(f"Cannot read the model {path}: {os_reason(error)}.") from error
    if not start.startswith(b"GGUF"):
        hint = "Run `git lfs pull` there." if start.startswith(b"version https://git-lfs") else "Download it again."
        hint = "Give its folder instead." if path.suffix == ".safetensors" else hint
        raise UsageError(f"{path} is not a GGUF model file. {hint}")


def _fingerprint(folder: Path) -> str:
    files = sorted(path for path in folder.iterdir() if path.suffix in (".safetensors", ".json", ".jinja"))
    facts = [(str(path), path.stat().st_size, path.stat().st_mtime_ns) for path in files]
    return hashlib.sha256(ascii(facts).encode()).hexdigest()[:12]
