"""Builds llama.cpp into this environment when a local model first needs it."""

import asyncio
import hashlib
import importlib
import os
import platform
import re
import shutil
import sys
import sysconfig
from importlib import metadata
from pathlib import Path

from packaging.specifiers import SpecifierSet

from agent_ls.cancelling import to_the_end, was_cancelled
from agent_ls.errors import ModelError, os_reason
from agent_ls.models.local.jobs import JobFailed, run_job, scratch_folder
from agent_ls.ports import Progress, ReportProgress

PACKAGE = "llama-cpp-python"
VERSION = "0.3.38"
"""This version is built. A later one of its series, which the user has installed, is used as it is."""

_ACTIVITY = "Building llama.cpp, which takes some minutes once"
_PIP = (sys.executable, "-P", "-m", "pip", "--disable-pip-version-check", "--no-input")
_ONLY_THE_ENGINE = (
    "--config-settings=cmake.define.LLAVA_BUILD=OFF",
    f"--config-settings=cmake.define.CMAKE_PROJECT_INCLUDE={Path(__file__).with_name('only_the_engine.cmake')}",
)
_NINJA_STEP = re.compile(r"\[(\d+)/(\d+)\]")
_MAKE_STEP = re.compile(r"\[ *(\d+)%\]")
_OR_HOSTED = "A hosted model, or one behind --base-url, needs no build."


def is_built() -> bool:
    importlib.invalidate_caches()
    try:
        return metadata.version(PACKAGE) in SpecifierSet(f"~={VERSION}")
    except metadata.PackageNotFoundError:
        return False


def check_buildable(wheels_folder: Path, *, offline: bool) -> None:
    """Finds what would stop the build, before gigabytes of a model are fetched for it."""
    if is_built():
        return
    if offline:
        raise ModelError("llama.cpp is not built yet, and --offline forbids fetching it. Run once without --offline.")
    packages = sysconfig.get_path("platlib")
    is_virtual = sys.prefix != sys.base_prefix
    if is_virtual and not os.access(packages, os.W_OK):  # Elsewhere pip falls back to the user's own folder.
        raise ModelError(f"llama.cpp cannot be installed, because {packages} is read-only. Install agent-ls with pipx.")
    may_be_prebuilt = os.environ.get("PIP_EXTRA_INDEX_URL") or _wheel_in(_folder_for_this_machine(wheels_folder))
    if not (may_be_prebuilt or _has_compiler()):
        raise ModelError(
            "A local model needs llama.cpp, and there is no C++ compiler to build it with. Install one "
            f"(apt install g++, dnf install gcc-c++ or xcode-select --install), and try again. {_OR_HOSTED}"
        )


async def build_if_needed(wheels_folder: Path, report: ReportProgress) -> None:
    """The wheel is kept, so that a new environment on this machine compiles nothing."""
    if is_built():
        return
    report(Progress(_ACTIVITY, 0, is_long=True))
    folder = _folder_for_this_machine(wheels_folder)
    try:
        async with scratch_folder(folder) as scratch:
            if not is_built():  # Another process may have done it while this one waited.
                wheel = _wheel_in(folder) or await _compile(scratch, folder, report)
                await _install(wheel, scratch)
    except OSError as error:
        raise ModelError(f"llama.cpp cannot be built in {wheels_folder}: {os_reason(error)}.") from error
    except JobFailed as failure:
        raise _explained(failure, wheels_folder / "failed-build.log") from failure


def fraction_built(line: str) -> float | None:
    """Says how far the build is, if this line of its output tells."""
    if step := _NINJA_STEP.match(line):
        return int(step[1]) / int(step[2])
    if step := _MAKE_STEP.match(line):
        return int(step[1]) / 100
    return None


def _has_compiler() -> bool:
    chosen = os.environ.get("CXX", "").split()[:1]
    return any(map(shutil.which, chosen or ("c++", "g++", "clang++")))


def _folder_for_this_machine(wheels_folder: Path) -> Path:
    """A wheel is compiled for one processor, and a home folder may be shared by several."""
    processors = Path("/proc/cpuinfo")
    features = re.findall(rb"(?m)^(?:flags|Features).*", processors.read_bytes())[:1] if processors.exists() else []
    options = [os.environ.get(name) for name in ("CMAKE_ARGS", "PIP_EXTRA_INDEX_URL")]
    facts = ascii([VERSION, platform.system(), platform.machine(), features, options])
    return wheels_folder / hashlib.sha256(facts.encode()).hexdigest()[:12]


def _wheel_in(folder: Path) -> Path | None:
    return next(folder.glob("*.whl"), None)


async def _compile(scratch: Path, folder: Path, report: ReportProgress) -> Path:
    def show(line: str) -> None:
        if (fraction := fraction_built(line)) is not None:
            report(Progress(_ACTIVITY, fraction, is_long=True))

    # pip's own cache would hand out a wheel that was built with other CMAKE_ARGS.
    options = ["--verbose", "--no-deps", "--no-cache-dir", "--wheel-dir", str(scratch), *_ONLY_THE_ENGINE]
    cores = os.environ.get("CMAKE_BUILD_PARALLEL_LEVEL") or str(os.cpu_count() or 1)
    command = [*_PIP, "wheel", *options, f"{PACKAGE}=={VERSION}"]
    await run_job(command, scratch, show, {"CMAKE_BUILD_PARALLEL_LEVEL": cores})
    (wheel,) = scratch.glob("*.whl")
    folder.mkdir(exist_ok=True)
    return wheel.replace(folder / wheel.name)


async def _install(wheel: Path, scratch: Path) -> None:
    """Installing takes seconds, and is seen through, because half a package would pass for a whole one."""
    await to_the_end(run_job([*_PIP, "install", str(wheel)], scratch, lambda _: None))
    if was_cancelled():
        raise asyncio.CancelledError


def _explained(failure: JobFailed, log: Path) -> ModelError:
    log.write_text("\n".join(failure.last_lines), encoding="utf-8")
    complaints = (line for line in failure.last_lines if re.search(r"\berror[: ]", line, re.IGNORECASE))
    cause = next(complaints, f"exit code {failure.status}")[:300]
    return ModelError(f"llama.cpp could not be built ({cause}). The end of the output is in {log}. {_OR_HOSTED}")
