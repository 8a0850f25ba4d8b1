"""Starts the server of `mcp_notes.py`."""

import json
import subprocess
import sys
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlencode
from urllib.request import ProxyHandler, build_opener

import pytest

_REPOSITORY = str(Path(__file__).parents[2])
_MODULE = ["-m", "tests.support.mcp_notes"]
ALL_TOOLS = ["append", "about", "report", "unlock", "read_resource"]


def over_stdio(*words, **env):
    env = {"PYTHONPATH": _REPOSITORY} | env
    return {"command": sys.executable, "args": [*_MODULE, "stdio", *words], "env": env, "allow": ALL_TOOLS}


def offered(request):
    return [name for tool in request["tools"] if "__" in (name := tool["function"]["name"])]


@dataclass
class Served:
    origin: str
    entry: dict

    def control(self, **orders):
        with build_opener(ProxyHandler({})).open(f"{self.origin}/control?{urlencode(orders)}") as response:
            return json.load(response)


@pytest.fixture
def serve():
    with ExitStack() as stack:

        def serve(kind, *words):
            command = [sys.executable, *_MODULE, kind, *words]
            process = stack.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE, cwd=_REPOSITORY))
            stack.callback(process.kill)
            origin = f"http://127.0.0.1:{int(process.stdout.readline())}"
            return Served(origin, {"url": f"{origin}/{'sse' if kind == 'sse' else 'mcp'}", "allow": ALL_TOOLS})

        yield serve
