"""Downloads from the Hugging Face hub.

huggingface_hub supplies the address and credentials. The requests are ours, because its own can be neither cancelled
nor resumed by a later run, and would reach a mirror on this machine through a proxy.
"""

import asyncio
import hashlib
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import httpx2
from filelock import AsyncFileLock
from huggingface_hub import constants, get_token, hf_hub_url

from agent_ls import __version__
from agent_ls.errors import DownloadError, DownloadRefused, os_errors_as
from agent_ls.http_client import http_client
from agent_ls.models.local.conversion import read_config, require_space, space_to_convert
from agent_ls.models.local.model_files import is_language_model
from agent_ls.models.loose_json import count_at, objects_at, text_at
from agent_ls.ports import Progress, ReportProgress
from agent_ls.wording import byte_size

_PREFERRED = ("q4_k_m", "q4_k_s", "q5_k_m", "q4_0", "q8_0")
_CONVERSION_FILES = ("tokenizer.json", "tokenizer_config.json", "chat_template.jinja")
_LEAST_SHARE = 0.1
"""A usual quantisation has more than this share of the size of the largest. A drafting head has less."""
_TIMEOUT = httpx2.Timeout(60, connect=15)


@dataclass(frozen=True)
class _Remote:
    url: str
    size: int
    """The size is 0 if the hub does not give it."""
    sha256: str | None

    def partial(self, path: Path) -> Path:
        """A partial file is named after the content, so that a part of an older revision is never continued."""
        return path.with_name(f"{path.name}.{(self.sha256 or 'unknown')[:12]}.part")

    def bytes_received(self, path: Path) -> int:
        return self.partial(path).stat().st_size if self.sha256 and self.partial(path).exists() else 0


def find_copy(repository: str, selector: str, folder: Path) -> Path | None:
    """Looks for a whole GGUF file or folder of safetensors, in our `folder` and in the cache of the hub's client."""
    snapshots = Path(constants.HF_HUB_CACHE, f"models--{repository.replace('/', '--')}", "snapshots")
    for candidate in (folder, *snapshots.glob("*")):
        present = [path for path in candidate.rglob("*") if path.is_file() and path.suffix != ".part"]
        sizes = {path.relative_to(candidate).as_posix(): path.stat().st_size for path in present}
        if (names := _needed(sizes, selector)) and _is_complete(candidate, names):
            return _entry_point(candidate, names)
    return None


async def download_repository(repository: str, selector: str, folder: Path, report: ReportProgress) -> Path:
    report(Progress(f"Looking up {repository}"))
    remote = await _list_files(repository)
    names = _needed({name: file.size for name, file in remote.items()}, selector)
    if not names:
        offered = ", ".join(name for name in remote if is_language_model(name)) or "no GGUF file"
        like = f" like {selector}" if selector else ""
        raise DownloadError(f"{repository} has no model{like}. It has {offered}.")
    with os_errors_as(DownloadError, f"Cannot store the model in {folder}"):
        folder.mkdir(parents=True, exist_ok=True)
        async with AsyncFileLock(folder / ".lock"):
            if copy := find_copy(repository, selector, folder):  # Another process got it while this one waited.
                return copy
            files = {folder / name: remote[name] for name in names}
            require_space(folder, _space_needed(files), repository)
            await _download_all(repository, files, report)
    return _entry_point(folder, names)


def _needed(sizes: Mapping[str, int], selector: str) -> list[str]:
    """Lists the files to have, in the order to fetch them. The last one marks the set as whole."""
    names = sorted(name for name in sizes if ".." not in name and not name.startswith("/"))
    selected = re.compile(rf"(?<![a-z]){re.escape(selector)}", re.IGNORECASE)
    models = [name for name in names if is_language_model(name) and selected.search(name)]
    if selector in names and selector.endswith(".gguf"):
        models = [selector]
    if models:
        least = _LEAST_SHARE * max(sizes[name] for name in models)
        models = [name for name in models if sizes[name] >= least or "-00001-of-" in name]
        best = next((name for kind in _PREFERRED for name in models if kind in name.lower()), models[0])
        parts = re.search(r"-00001-of-(\d{5})", best)
        count = int(parts[1]) if parts else 1
        return [best.replace("-00001-of-", f"-{number:05}-of-") for number in range(count, 0, -1)]
    weights = [name for name in names if re.fullmatch(r"model[^/]*\.safetensors", name)]
    if selector or not weights or "config.json" not in names:
        return []
    return ["config.json", *(name for name in _CONVERSION_FILES if name in names), *weights]


def _is_complete(folder: Path, names: list[str]) -> bool:
    shards = re.search(r"-of-(\d+)\.safetensors$", names[-1])
    if names[-1].endswith(".safetensors"):
        weights = sum(name.endswith(".safetensors") for name in names)
        return "tokenizer.json" in names and weights == (int(shards[1]) if shards else 1)
    return all((folder / name).is_file() for name in names)


def _entry_point(folder: Path, names: list[str]) -> Path:
    return folder / names[-1] if names[-1].endswith(".gguf") else folder


def _client() -> httpx2.AsyncClient:
    # The library's `build_hf_headers` makes a request of its own, for its telemetry.
    headers = {"User-Agent": f"agent-ls/{__version__}"}
    if not constants.HF_HUB_DISABLE_IMPLICIT_TOKEN and (token := get_token()):
        headers["Authorization"] = f"Bearer {token}"
    return http_client(constants.ENDPOINT, headers=headers, timeout=_TIMEOUT, follow_redirects=True)


async def _list_files(repository: str) -> dict[str, _Remote]:
    if constants.HF_HUB_OFFLINE:
        raise DownloadError(f"{repository} is not on this machine, and HF_HUB_OFFLINE forbids a download.")
    try:
        async with _client() as http:
            response = await http.get(f"{constants.ENDPOINT}/api/models/{repository}", params={"blobs": True})
        info = response.raise_for_status().json()
        revision = text_at(info, "sha") or None
        return {
            name: _Remote(
                url=hf_hub_url(repository, name, revision=revision),
                size=count_at(file, "size"),
                sha256=text_at(file, "lfs", "sha256") or None,
            )
            for file in objects_at(info, "siblings")
            if (name := text_at(file, "rfilename"))
        }
    except httpx2.HTTPStatusError as error:
        raise _refusal(repository, error.response.status_code) from error
    except (httpx2.HTTPError, httpx2.InvalidURL, ValueError) as error:
        reason = str(error) or type(error).__name__
        raise DownloadError(f"Cannot reach {constants.ENDPOINT} to download {repository}: {reason}.") from error


def _refusal(repository: str, status: int) -> DownloadError:
    causes = {
        401: "it does not exist, or it is private and needs HF_TOKEN",
        403: "access is denied; a gated model needs HF_TOKEN and its licence accepted",
        404: "there is no such repository or file",
        429: "there were too many requests; try again later",
    }
    kind = DownloadRefused if status in (401, 403, 404) else DownloadError
    return kind(f"The hub refused {repository} (HTTP {status}): {causes.get(status, 'try again later')}.")


def _space_needed(files: dict[Path, _Remote]) -> int:
    """Counts the bytes that have not come yet, and those that a conversion takes."""
    to_come = sum(remote.size - remote.bytes_received(path) for path, remote in files.items() if not path.exists())
    weights = sum(remote.size for path, remote in files.items() if path.suffix == ".safetensors")
    return to_come + space_to_convert(weights)


async def _download_all(repository: str, files: dict[Path, _Remote], report: ReportProgress) -> None:
    async with _client() as http:
        for path, remote in files.items():
            try:
                if not path.exists():
                    await _download(http, remote, path, report)
            except httpx2.HTTPStatusError as error:
                raise _refusal(repository, error.response.status_code) from error
            except httpx2.HTTPError as error:
                raise DownloadError(
                    f"The download of {path.name} broke off ({str(error) or type(error).__name__}). "
                    "Trying again continues where it stopped."
                ) from error
            if path.name == "config.json":  # Before gigabytes of weights that could not be used.
                read_config(path.parent)


async def _download(http: httpx2.AsyncClient, remote: _Remote, path: Path, report: ReportProgress) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = remote.partial(path)
    have = remote.bytes_received(path)
    if not have or have < remote.size:
        async with http.stream("GET", remote.url, headers={"Range": f"bytes={have}-"} if have else {}) as response:
            response.raise_for_status()
            with partial.open("ab" if response.status_code == httpx2.codes.PARTIAL_CONTENT else "wb") as file:
                async for chunk in response.aiter_bytes():
                    file.write(chunk)
                    fraction = file.tell() / (remote.size or file.tell())
                    report(Progress(f"Downloading {path.name} ({byte_size(remote.size)})", fraction, is_long=True))
    if remote.sha256 and await asyncio.to_thread(_sha256, partial) != remote.sha256:
        partial.unlink()
        raise DownloadError(f"{path.name} arrived damaged: its checksum is wrong. Try again.")
    partial.replace(path)


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
