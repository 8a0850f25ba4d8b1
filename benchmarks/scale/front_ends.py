"""The real command in each of its modes, with as little as possible at the other end."""

import json
import os
import re
import subprocess
import sys
import termios
from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any, ClassVar, Self

import psutil

_LIBRARIES_OF_ALL = (
    "asyncio, httpx2, httpcore2, anyio._backends._asyncio, filelock, pathspec, platformdirs; "
    "from pydantic import BaseModel, Field"
)
_PACKAGE_FOLDER = str(Path(__file__).parents[2])


class FrontEnd(ABC):
    """It is launched with a first prompt, and sends that as soon as it can."""

    title: ClassVar[str]
    imports: ClassVar[str]
    """Of the libraries that this mode cannot do without."""
    _output: int

    def __init__(self, root: Path, flags: list[str], **streams: Any) -> None:
        environment = os.environ | {"TERM": "xterm-256color", "PYTHONPATH": _PACKAGE_FOLDER}
        command = [sys.executable, "-m", "agent_ls", "--auto", "--allow-shell", *flags]
        self._process = subprocess.Popen(command, cwd=root, env=environment, bufsize=0, **streams)
        self._unread = b""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._process.terminate()
        with self._process:
            pass

    @property
    def cpu_seconds(self) -> float:
        times = psutil.Process(self._process.pid).cpu_times()
        return times.user + times.system

    @property
    def peak_resident(self) -> int:
        status = Path(f"/proc/{self._process.pid}/status").read_text()
        return 1024 * int(status.partition("VmHWM:")[2].split()[0])

    def wait_for(self, pattern: bytes) -> re.Match[bytes]:
        while not (match := re.search(pattern, self._unread)):
            if not (data := os.read(self._output, 2**16)):
                raise RuntimeError(f"{self.title} ended before it wrote {pattern!r}.")
            self._unread = self._unread[-1000:] + data
        self._unread = self._unread[match.end() :]
        return match


class OneShot(FrontEnd):
    title = "one-shot"
    imports = f"import {_LIBRARIES_OF_ALL}"

    def __init__(self, root: Path, url: str) -> None:
        super().__init__(root, ["--base-url", url, "--prompt", "Go."], stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
        assert self._process.stdout
        self._output = self._process.stdout.fileno()


class Interactive(FrontEnd):
    @abstractmethod
    def send(self) -> None: ...

    @abstractmethod
    def cancel(self) -> None: ...

    @abstractmethod
    def wait_for_turn_end(self) -> None: ...


class Repl(Interactive):
    title = "REPL"
    imports = f"import prompt_toolkit, rich.console, rich.table, markdown_it, {_LIBRARIES_OF_ALL}"

    def __init__(self, root: Path, url: str) -> None:
        self._output, theirs = os.openpty()
        termios.tcsetwinsize(theirs, (40, 100))
        super().__init__(root, ["--base-url", url], stdin=theirs, stdout=theirs, stderr=theirs)
        os.close(theirs)
        self.wait_for(b"/exit leaves")
        self.send()

    def __exit__(self, *error: object) -> None:
        os.close(self._output)
        super().__exit__(*error)

    def send(self) -> None:
        os.write(self._output, b"Go.\r")

    def cancel(self) -> None:
        os.write(self._output, b"\x1b")

    def wait_for_turn_end(self) -> None:
        self.wait_for(rb"tool calls?\x1b")  # In the spinner, a bracket follows.


class LanguageServer(Interactive):
    title = "language server"
    imports = f"import pygls.lsp.server, {_LIBRARIES_OF_ALL}"

    def __init__(self, root: Path, url: str) -> None:
        super().__init__(root, ["--base-url", url, "--stdio"], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        assert self._process.stdout
        self._output, self._requests = self._process.stdout.fileno(), 0
        self._request("initialize", {"rootUri": root.as_uri(), "capabilities": {"experimental": {"agent": {}}}})
        self._request("agent/session/new", {})
        self._session = {"sessionId": self.wait_for(rb'"sessionId": ?"([^"]+)"')[1].decode()}
        self.send()

    def send(self) -> None:
        self._request("agent/prompt", self._session | {"text": "Go."})

    def cancel(self) -> None:
        self._request("agent/cancel", self._session)

    def wait_for_turn_end(self) -> None:
        self.wait_for(b'"turn_ended"')

    def _request(self, method: str, params: object) -> None:
        self._requests += 1
        body = json.dumps({"jsonrpc": "2.0", "id": self._requests, "method": method, "params": params}).encode()
        assert self._process.stdin
        self._process.stdin.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
