"""Turns `--model` into a GGUF file on this machine."""

import hashlib
import os
import re
from dataclasses import dataclass
from pathlib import Path

from agent_ls.errors import DownloadError, UsageError
from agent_ls.models.local.model_files import check_gguf, model_in
from agent_ls.ports import ReportProgress
from agent_ls.providers import LOCAL

HUB_LINK = "https://huggingface.co/"
_REPOSITORY = re.compile(r"(?P<repository>\w[\w.-]*/\w[\w.-]*)(?:[:/](?P<selector>\w[\w./-]*))?", re.ASCII)


@dataclass(frozen=True)
class ModelSource:
    name: str
    models_folder: Path
    path: Path | None = None
    repository: str = ""
    selector: str = ""
    """This names a file in the repository, or a part of its name such as `Q8_0`."""

    @classmethod
    def parse(cls, given: str, models_folder: Path) -> "ModelSource":
        """Checks all that can be checked without the network or llama.cpp."""
        given = given.removeprefix(f"{LOCAL}:").strip()
        path = Path(os.path.abspath(os.path.expanduser(given)))
        if given and os.path.exists(path):
            path = model_in(path) if path.is_dir() else path
            if not path.is_dir():
                check_gguf(path)
            return cls(path.name.removesuffix(".gguf"), models_folder, path)
        address = given.removeprefix(HUB_LINK).partition("?")[0]
        match = _REPOSITORY.fullmatch(re.sub(r"/(?:blob|resolve|tree)/main(?=/|$)", "", address))
        if not match or match["repository"].lower().endswith(".gguf") or ".." in given:
            raise UsageError(
                f"There is no model at {given!r}. Give a GGUF file, a folder, a hub repository as OWNER/NAME, "
                "or a server's model together with --base-url."
            )
        selector = match["selector"] or ""
        name = selector if selector.endswith(".gguf") else match["repository"]
        return cls(name.rpartition("/")[2].removesuffix(".gguf"), models_folder, None, match["repository"], selector)

    @property
    def download_folder(self) -> Path:
        return self.models_folder / self.repository.replace("/", "--")

    def on_this_machine(self) -> Path | None:
        """Returns the GGUF file or the folder of safetensors, if it needs no download."""
        if self.path:
            return self.path
        from agent_ls.models.local.hub import find_copy

        return find_copy(self.repository, self.selector, self.download_folder)

    async def download(self, report: ReportProgress, *, offline: bool = False) -> Path:
        """What is on this machine already needs no network."""
        if path := self.on_this_machine():
            return path
        if offline:
            raise DownloadError(f"{self.repository} is not on this machine, and --offline forbids a download.")
        from agent_ls.models.local.hub import download_repository

        return await download_repository(self.repository, self.selector, self.download_folder, report)

    async def as_gguf(self, downloaded: Path, report: ReportProgress) -> Path:
        """Converts a folder of safetensors, unless that has been done before."""
        if not downloaded.is_dir():
            return downloaded
        is_our_download = self.path is None and downloaded == self.download_folder
        if is_our_download:  # There `on_this_machine` finds it, so the weights need not be kept.
            target = downloaded / f"{self.name}.gguf"
        else:
            target = self.models_folder / "converted" / f"{self.name}-{_fingerprint(downloaded)}.gguf"
        if not target.exists():
            from agent_ls.models.local.conversion import convert

            await convert(self.name, downloaded, target, report)
        if is_our_download:
            for weights in downloaded.glob("*.safetensors"):
                weights.unlink(missing_ok=True)
        return target


def _fingerprint(folder: Path) -> str:
    files = sorted(path for path in folder.iterdir() if path.suffix in (".safetensors", ".json", ".jinja"))
    facts = [(str(path), path.stat().st_size, path.stat().st_mtime_ns) for path in files]
    return hashlib.sha256(ascii(facts).encode()).hexdigest()[:12]
