"""The programs that the benchmarks start."""

import os
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from pathlib import Path

import httpx2

from agent_ls.models.local.model import physical_cores

TOOLS = Path(__file__).parents[1] / ".tools"
LLAMA_SERVER = TOOLS / "llama.cpp/build/bin/llama-server"
WINDOW = 16384


def model_path() -> str:
    return os.environ.get("AGENT_LS_TEST_MODEL") or sys.exit("Set AGENT_LS_TEST_MODEL to the path of a GGUF model.")


def benchmark_home() -> AbstractContextManager[str]:
    """Gives a folder for agent-ls's state. With a new one, the first request has to read the model's examples."""
    kept = os.environ.get("AGENT_LS_HOME")
    return nullcontext(kept) if kept else tempfile.TemporaryDirectory()


def installed(program: Path) -> str:
    return str(program) if program.exists() else sys.exit(f"{program} is missing. Run benchmarks/build-llama-server.")


@contextmanager
def llama_server(*flags: str) -> Iterator[tuple[str, int]]:
    """Its address and its process id."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    settings = {"--model": model_path(), "--port": port, "--threads": physical_cores(), "--ctx-size": WINDOW}
    settings["--reasoning"] = "off"  # As the in-process model's default on a CPU.
    command = [installed(LLAMA_SERVER), *(str(word) for pair in settings.items() for word in pair), "-np", "1", *flags]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            while not _is_up(url := f"http://127.0.0.1:{port}"):
                if process.poll() is not None:
                    sys.exit(f"llama-server did not start: {' '.join(command)}")
                time.sleep(0.1)
            yield url, process.pid
        finally:
            process.kill()


def _is_up(url: str) -> bool:
    with suppress(httpx2.HTTPError):
        return httpx2.get(f"{url}/health").is_success
    return False
