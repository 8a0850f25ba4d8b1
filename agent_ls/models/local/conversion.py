"""Has a folder of safetensors converted to one GGUF file, which appears whole or not at all."""

import json
import shutil
from contextlib import aclosing
from pathlib import Path

from agent_ls import posix
from agent_ls.errors import ModelError, os_errors_as
from agent_ls.models.local.jobs import scratch_folder
from agent_ls.models.local.process import WorkerEnded, WorkerProcess
from agent_ls.models.loose_json import Json
from agent_ls.ports import Progress, ReportProgress
from agent_ls.wording import byte_size

ARCHITECTURES = ("llama", "smollm3")
"""These have the same tensors, and llama.cpp knows them by the same names as the hub."""
ADVICE = "Use a GGUF build of the model instead."


def read_config(folder: Path) -> Json:
    try:
        config = dict(json.loads((folder / "config.json").read_bytes()))
    except (OSError, ValueError, TypeError) as error:
        raise ModelError(f"{folder} has no readable config.json, which a safetensors model needs.") from error
    if (kind := config.get("model_type")) not in ARCHITECTURES:
        raise ModelError(f"Only the Llama and SmolLM3 architectures are converted, and this is {kind}. {ADVICE}")
    return config


def space_to_convert(weight_bytes: int) -> int:
    """A 16-bit copy and the quantised one are there at the same time."""
    return weight_bytes * 4 // 3


def require_space(folder: Path, needed: int, job: str) -> None:
    if (free := shutil.disk_usage(folder).free) < needed:
        raise ModelError(f"{job} needs {byte_size(needed)} of disk space, and {folder} has {byte_size(free)} free.")


async def convert(name: str, folder: Path, target: Path, report: ReportProgress) -> None:
    report(Progress(f"Converting {name}", 0, is_long=True))
    with os_errors_as(ModelError, f"Cannot convert {folder} into {target.parent}"):
        async with scratch_folder(target) as scratch:
            if target.exists():  # Another process made it while this one waited.
                return
            weight_bytes = sum(path.stat().st_size for path in folder.glob("*.safetensors"))
            require_space(target.parent, space_to_convert(weight_bytes), f"Converting {name}")
            result = scratch / "result.part"
            await _have_converted(name, folder, result, report)
            result.replace(target)


async def _have_converted(name: str, folder: Path, result: Path, report: ReportProgress) -> None:
    """If agent-ls is killed, so is the worker, and the result's folder goes too."""
    try:
        async with aclosing(await WorkerProcess.start()) as worker:
            with posix.ending_with_us(worker.pid, litter=result.parent):
                await worker.result("convert", report, name=name, folder=folder, result=result)
    except WorkerEnded as error:
        raise ModelError(f"Cannot convert {folder}: the converter ended ({error.cause}).") from error
    except ModelError as error:
        raise ModelError(f"Cannot convert {folder}: {error}") from error
