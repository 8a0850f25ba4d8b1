"""Checks what llama.cpp can do here. It is asked in another process, which a bad build may crash."""

import json
import platform
import re
import signal
import subprocess
import sys
from pathlib import Path
from typing import Any

from agent_ls.doctor.report import Finding, Findings, fine, problem, warning
from agent_ls.errors import ModelError
from agent_ls.models.local import building
from agent_ls.screen_text import screen_text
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
        build = _probe()
    except ModelError as error:
        yield (problem if is_needed else warning)(f"llama.cpp does not start ({error}): no local model runs.", _REBUILD)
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
    described = f"{path} ({byte_size(path.stat().st_size)})"
    if not building.is_built():
        return fine(f"{described} is there.")
    try:
        reason = _probe(str(path)).get("error")
    except ModelError as error:
        return problem(f"llama.cpp failed on {described}: {error}.", "If it starts (see below), choose another model.")
    if reason:
        return problem(f"llama.cpp cannot load {described}: {reason}.", "Download it again, or choose another.")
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


def _probe(*arguments: str) -> dict[str, Any]:
    # -P keeps the current folder, which is the user's project, off the import path.
    command = [sys.executable, "-P", "-m", "agent_ls.models.local.probe", *arguments]
    try:
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=PROBE_SECONDS)
    except subprocess.TimeoutExpired:
        raise ModelError(f"no answer in {PROBE_SECONDS} seconds") from None
    if done.returncode < 0:
        raise ModelError(f"it crashed: {signal.strsignal(-done.returncode)}")
    if done.returncode:
        last_line = screen_text(done.stderr.decode("utf-8", "replace")).rpartition("\n")[2]
        raise ModelError(last_line or f"exit code {done.returncode}")
    # A GPU's driver may print before the answer.
    return dict(json.loads(done.stdout.splitlines()[-1]))
