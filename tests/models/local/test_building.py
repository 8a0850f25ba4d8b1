"""Getting llama.cpp when it is first needed. `test_install.py` sees that through in a real installation."""

import asyncio
import subprocess
import sys

import psutil
import pytest

from agent_ls.errors import ModelError
from agent_ls.models.local import building
from agent_ls.models.local.jobs import run_job, scratch_folder
from tests.support.user import until

# Like Ninja, it runs its work in another process group, and passes a request to end on to that.
BUILD_TOOL = """
import signal, subprocess, sys
work = subprocess.Popen(["sleep", "100"], process_group=0, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
signal.signal(signal.SIGTERM, lambda *_: work.kill())
open("half-made", "w").close()
print(work.pid, flush=True)
work.wait()
"""
OWNER = f"""
import asyncio, pathlib, sys
from agent_ls.models.local.jobs import run_job, scratch_folder
async def main():
    async with scratch_folder(pathlib.Path(sys.argv[1])) as scratch:
        await run_job([sys.executable, "-c", {BUILD_TOOL!r}], scratch, lambda line: print(line, flush=True))
asyncio.run(main())
"""


@pytest.fixture
def not_built(monkeypatch):
    monkeypatch.setattr(building, "VERSION", "0.0.1")
    monkeypatch.delenv("PIP_EXTRA_INDEX_URL", raising=False)


def unfinished(folder):
    return [path.name for path in folder.iterdir() if path.suffix != ".lock"]


def test_without_a_compiler_the_error_says_how_to_get_one(not_built, monkeypatch, tmp_path):
    monkeypatch.setenv("CXX", "no-such-compiler")
    with pytest.raises(ModelError, match=r"no C\+\+ compiler.*apt install g\+\+"):
        building.check_buildable(tmp_path, offline=False)


def test_offline_nothing_is_fetched_for_a_build(not_built, tmp_path):
    with pytest.raises(ModelError, match="--offline forbids"):
        building.check_buildable(tmp_path, offline=True)


async def test_a_failed_build_names_its_cause_and_keeps_the_output(not_built, monkeypatch, tmp_path):
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    with pytest.raises(ModelError, match=r"could not be built \(ERROR: Could not find a version"):
        await building.build_if_needed(tmp_path, lambda progress: None)
    assert unfinished(tmp_path) == ["failed-build.log"]


@pytest.mark.parametrize(
    ("line", "fraction"), [("[20/80] Building CXX", 0.25), ("[ 40%] Linking", 0.4), ("-- Configuring [1/2]", None)]
)
def test_progress_is_read_from_either_build_tool(line, fraction):
    assert building.fraction_built(line) == fraction


async def test_a_cancelled_job_leaves_no_process_and_no_file(tmp_path):
    printed = []

    async def make():
        async with scratch_folder(tmp_path / "thing") as scratch:
            await run_job([sys.executable, "-c", BUILD_TOOL], scratch, printed.append)

    making = asyncio.create_task(make())
    await until(lambda: printed)
    making.cancel()
    await asyncio.wait([making])
    assert unfinished(tmp_path) == []
    await until(lambda: not psutil.pid_exists(int(printed[0])))


async def test_a_killed_owner_leaves_no_process_and_no_file(tmp_path):
    with subprocess.Popen([sys.executable, "-c", OWNER, tmp_path / "thing"], stdout=subprocess.PIPE) as owner:
        work = int(owner.stdout.readline())
        assert len(unfinished(tmp_path)) == 1
        owner.kill()
    await until(lambda: not psutil.pid_exists(work) and not unfinished(tmp_path))
