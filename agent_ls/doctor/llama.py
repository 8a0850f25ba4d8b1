"""Checks what llama.cpp can do here. It is asked in a worker process, which a bad build may crash."""

import asyncio
import platform
import re
import sys
from contextlib import aclosing
from pathlib import Path
from typing import Any

from agent_ls.doctor.report import Finding, Findings, fine, problem, warning
from agent_ls.errors import ModelError
from agent_ls.models.local import building
from agent_ls.models.local.process import WorkerEnded, WorkerProcess
from agent_ls.wording import byte_size

PROBE_SECONDS = 60
_NOT_GPUS = ("CPU", "BLAS", "RPC")
_REBUILD = (
    f"Compile it on this machine: {sys.executable} -m pip install --force-reinstall --no-deps --no-cache-dir "
    "--no-binary llama-cpp-python llama-cpp-python"
)


def check_llama(wheels_folder: Path, *, is_needed: bool) -> Findings:
    if not building.is_built():
        yield _not_built(wheels_folder, is_needed=is_needed)
        return
    try:
        build = asyncio.run(_ask_worker("describe_build"))
    except WorkerEnded as error:
        finding = problem if is_needed else warning
        yield finding(f"llama.cpp does not start ({error.cause}): no local model runs.", _REBUILD)
        return
    backends = _backends(build["system"])
    pin = f"=={build['version']}"
    features = backends.get("CPU", [])
    yield fine(f"llama-cpp-python {build['version']}. CPU features: {', '.join(features) or 'none'}.")
    if (vectors := processor_vectors()) and vectors not in features:
        yield warning(f"This processor has {vectors} and the build does not use it, which is slow.", _REBUILD + pin)
    gpus = ", ".join(name for name in backends if name not in _NOT_GPUS)
    if build["has_gpu"]:
        yield fine(f"GPU: {gpus or 'found'}. All layers are offloaded.")
    elif gpus:
        yield warning(f"The build is for {gpus}, but finds no such GPU.", "Check the GPU's driver.")
    else:
        yield fine("GPU: none is used. Models run on the CPU.")


def _not_built(wheels_folder: Path, *, is_needed: bool) -> Finding:
    try:
        building.check_buildable(wheels_folder, offline=False)
    except ModelError as error:
        return problem(str(error)) if is_needed else fine("Not built, and not needed for this model.")
    return fine("Not built yet. That happens when a local model is first used, and takes some minutes.")


def check_model_file(path: Path) -> Finding:
    """Raises ModelError if llama.cpp refuses the file."""
    described = f"{path} ({byte_size(path.stat().st_size)})"
    if not building.is_built():
        return fine(f"{described} is there.")
    try:
        asyncio.run(_ask_worker("check", path=str(path)))
    except WorkerEnded as error:
        remedy = "If it starts (see below), choose another model."
        return problem(f"llama.cpp failed on {described}: {error.cause}.", remedy)
    return fine(f"{described} is there, and llama.cpp knows its format.")


def processor_vectors() -> str | None:
    """Gives llama.cpp's name for the instructions that its speed depends on, if this processor has them."""
    if platform.machine().lower() in ("arm64", "aarch64"):
        return "NEON"
    try:
        return "AVX2" if "avx2" in Path("/proc/cpuinfo").read_text("ascii", "replace").split() else None
    except OSError:
        return None


def _backends(system: str) -> dict[str, list[str]]:
    """Reads each backend's features from a line such as `CUDA : ARCHS = 890 | CPU : AVX2 = 1 | FMA = 1 |`."""
    _, *parts = re.split(r"(\w+) : ", system)
    return {name: re.findall(r"(\w+) = (?!0 )", facts) for name, facts in zip(parts[::2], parts[1::2], strict=True)}


async def _ask_worker(operation: str, **arguments: Any) -> Any:
    async with aclosing(await WorkerProcess.start()) as worker:
        try:
            return await asyncio.wait_for(worker.result(operation, **arguments), PROBE_SECONDS)
        except TimeoutError:
            raise WorkerEnded(f"no answer in {PROBE_SECONDS} seconds") from None
