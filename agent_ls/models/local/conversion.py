"""Has a folder of safetensors converted to one GGUF file, which appears whole or not at all."""

import json
import shutil
import signal
import sys
from pathlib import Path

from agent_ls.errors import ModelError, os_reason
from agent_ls.models.local.jobs import JobFailed, run_job, scratch_folder
from agent_ls.models.loose_json import Json
from agent_ls.ports import Progress, ReportProgress
from agent_ls.wording import byte_size

ARCHITECTURES = ("llama", "smollm3")
"""These have the same tensors, and llama.cpp knows them by the same names as the hub."""
ADVICE = "Use a GGUF build of the model instead."
RESULT_NAME = "result.part"
"""The converter leaves its result under this name in its working folder."""
PROGRESS_MARK = "progress:"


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
    def show(line: str) -> None:
        if line.startswith(PROGRESS_MARK):
            _, stage, fraction = line.split()
            report(Progress(f"{stage} {name}", float(fraction), is_long=True))

    report(Progress(f"Converting {name}", 0, is_long=True))
    try:
        async with scratch_folder(target) as scratch:
            if target.exists():  # Another process made it while this one waited.
                return
            weight_bytes = sum(path.stat().st_size for path in folder.glob("*.safetensors"))
            require_space(target.parent, space_to_convert(weight_bytes), f"Converting {name}")
            await run_job([sys.executable, "-P", "-m", "agent_ls.models.local.converter", str(folder)], scratch, show)
            (scratch / RESULT_NAME).replace(target)
    except OSError as error:
        raise ModelError(f"Cannot convert {folder} into {target.parent}: {os_reason(error)}.") from error
    except JobFailed as failure:
        was_killed = failure.status < 0
        cause = f"the converter ended ({signal.strsignal(-failure.status)})." if was_killed else failure.last_lines[-1]
        raise ModelError(f"Cannot convert {folder}: {cause}") from failure
