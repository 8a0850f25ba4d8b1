"""Real VS Code for the tests: code-server with the packaged extension."""

import json
import os
import re
import shlex
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

from tests.support.requirements import REPOSITORY, program

EXTENSION = REPOSITORY / "editors" / "vscode"
PATIENCE_SECONDS = 60
TIDY_KEY = "Control+Alt+F9"

_SETTINGS = {
    "files.autoSave": "off",
    "files.hotExit": "off",
    "editor.autoClosingBrackets": "never",
    "editor.autoClosingQuotes": "never",
    "editor.autoSurround": "never",
    "editor.minimap.enabled": False,
    "editor.quickSuggestions": {"other": "off"},
    "terminal.integrated.gpuAcceleration": "off",  # Then its text is in the page.
    "remote.autoForwardPorts": False,
    "git.enabled": False,
    "telemetry.telemetryLevel": "off",
    "chat.disableAIFeatures": True,
    "extensions.autoCheckUpdates": False,
    "extensions.autoUpdate": False,
    "extensions.ignoreRecommendations": True,
    "json.schemaDownload.enable": False,
    "workbench.enableExperiments": False,
    "workbench.editor.useModal": "off",
    "workbench.quickOpen.closeOnFocusLost": False,  # A webview may take the keyboard a moment late.
    "workbench.startupEditor": "none",
    "workbench.secondarySideBar.defaultVisibility": "hidden",
}
_TIDY = [
    "workbench.action.files.saveFiles",
    "workbench.action.closeAllEditors",
    "workbench.action.terminal.killAll",
    "notifications.clearAll",
    "agentLs.newConversation",
]


def eventually(read, expected=True):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while (found := read()) != expected and time.monotonic() < deadline:
        time.sleep(0.05)
    assert found == expected, f"{found!r} is not {expected!r}"


def packaged_extension():
    """Builds it if it is missing or older than its sources."""
    package, installed = EXTENSION / "agent-ls.vsix", EXTENSION / "node_modules" / ".package-lock.json"
    lock = EXTENSION / "package-lock.json"
    sources = [path for name in ("src", "scripts", "media") for path in (EXTENSION / name).rglob("*")]
    if _is_stale(package, [*sources, lock, EXTENSION / "package.json"]):
        if _is_stale(installed, [lock]):
            subprocess.run([program("npm"), "ci"], cwd=EXTENSION, check=True)
        subprocess.run([program("npm"), "run", "package"], cwd=EXTENSION, check=True)
    return package


def _is_stale(product, sources):
    return not product.exists() or any(source.stat().st_mtime > product.stat().st_mtime for source in sources)


class CodeServer:
    def __init__(self, folder):
        self.folder = folder
        self.agent_program = folder / "agent-ls"
        self.url = None
        self._pid_file = folder / "agent.pid"
        self.agent_program.write_text(
            f"#!/bin/sh\necho $$ > {shlex.quote(str(self._pid_file))}\n"
            f'exec {shlex.quote(sys.executable)} -m agent_ls "$@"\n'
        )
        self.agent_program.chmod(0o755)
        (folder / "Machine").mkdir()
        (folder / "User").mkdir()
        (folder / "User" / "settings.json").write_text(json.dumps(_SETTINGS))
        tidy = {"key": TIDY_KEY.lower().replace("control", "ctrl"), "command": "runCommands"}
        (folder / "User" / "keybindings.json").write_text(json.dumps([tidy | {"args": {"commands": _TIDY}}]))

    def settings_text(self, settings):
        return json.dumps({"agentLs.serverPath": str(self.agent_program)} | settings)

    def configure(self, settings):
        """For the next window. It is a remote one, so the user's settings for this machine are the "remote" ones."""
        (self.folder / "Machine" / "settings.json").write_text(self.settings_text(settings))

    def kill_agent(self):
        os.kill(int(self._pid_file.read_text()), signal.SIGKILL)

    @contextmanager
    def running(self, *other_extensions, **variables):
        launcher = Path(program("code-server", "code-server"))
        environment = {name: value for name, value in os.environ.items() if not name.startswith("AGENT_LS_")} | {
            "PATH": f"{launcher.parent}{os.pathsep}{os.environ['PATH']}",  # The launcher needs its own node.
            "XDG_CONFIG_HOME": str(self.folder / "xdg"),
            "XDG_DATA_HOME": str(self.folder / "xdg"),
            "EXTENSIONS_GALLERY": "{}",
            "AGENT_LS_HOME": str(self.folder / "agent-home"),
            "PYTHONPATH": str(REPOSITORY),
            **variables,
        }
        command = [launcher, "--user-data-dir", self.folder, "--extensions-dir", self.folder / "extensions"]
        for package in (packaged_extension(), *other_extensions):
            subprocess.run([*command, "--install-extension", package], env=environment, check=True)
        command += ["--auth", "none", "--bind-addr", "127.0.0.1:0", "--disable-telemetry", "--disable-update-check"]
        command += ["--disable-proxy", "--disable-workspace-trust"]
        log = self.folder / "code-server.log"
        with log.open("w") as output:
            process = subprocess.Popen(command, env=environment, stdout=output, stderr=output, start_new_session=True)
        try:
            listening = re.compile(r"listening on (http://127\.0\.0\.1:\d+)")
            eventually(lambda: bool(listening.search(log.read_text())))
            self.url = listening.search(log.read_text())[1]
            yield self
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
