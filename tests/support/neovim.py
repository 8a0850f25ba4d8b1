"""A real, headless Neovim with the plugin, driven by keys as a user drives it."""

import os
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pynvim
import pytest

from tests.support.requirements import REPOSITORY, program

PLUGIN = REPOSITORY / "editors" / "neovim"
SERVER = [sys.executable, "-m", "agent_ls", "--stdio"]
CHAT, INPUT = "agent-ls://chat", "agent-ls://input"
on_both_versions = pytest.mark.parametrize("version", ["neovim", "neovim-oldest"])

_RECORD_MESSAGES = """
_G.notifications = {}
vim.notify = function(message) table.insert(_G.notifications, message) end
vim.ui.select = function(items, options, choose)
  _G.picker = { labels = vim.tbl_map(options.format_item or tostring, items) }
  _G.pick = function(index) _G.picker = nil; choose(items[index], index) end
end
"""


def _is_listening(address):
    """A socket's file appears a moment before the socket takes connections."""
    with socket.socket(socket.AF_UNIX) as probe:
        return probe.connect_ex(str(address)) == 0


class Neovim:
    patience = 60

    def __init__(self, version, root, state):
        executable = program("nvim", version)
        self._folder = tempfile.TemporaryDirectory()  # A socket's path must be short.
        address = Path(self._folder.name) / "nvim"
        places = {f"XDG_{kind}_HOME": str(state / kind.lower()) for kind in ("CONFIG", "DATA", "STATE", "CACHE")}
        # As the manual installs it.
        packages = state / "data/nvim/site/pack/agent-ls/opt"
        packages.mkdir(parents=True)
        (packages / "agent-ls").symlink_to(PLUGIN)
        self._process = subprocess.Popen(
            [executable, "--headless", "-n", "-i", "NONE", "--listen", address, "--cmd", "set columns=160 lines=50"],
            cwd=root,
            env=os.environ | places | {"PYTHONPATH": str(REPOSITORY)},
            stdin=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        self.until(lambda: _is_listening(address))
        self._nvim = pynvim.attach("socket", path=str(address))
        self.lua, self.command, self.eval = self._nvim.exec_lua, self._nvim.command, self._nvim.eval
        self.until(lambda: self.eval("v:vim_did_enter"))
        self.lua(_RECORD_MESSAGES)
        self.lua('vim.cmd.packadd("agent-ls")')

    def setup(self, **options):
        self.lua('require("agent-ls").setup(...)', options)

    def close(self):
        """Returns the errors that Neovim has shown."""
        servers = psutil.Process(self._process.pid).children(recursive=True)
        try:
            self._nvim.input("<C-\\><C-n>")
            return [line for line in self.messages.split("\n") if "rror" in line or ".lua" in line]
        finally:
            # pynvim closes its loop before the socket has closed, unless it has seen Neovim leave.
            with suppress(EOFError, OSError):
                self._nvim.command("qall!")
            self._nvim.close()
            for process in [self._process, *servers]:
                with suppress(psutil.NoSuchProcess):
                    process.kill()
            self._process.wait()
            self._folder.cleanup()

    def until(self, condition):
        deadline = time.monotonic() + self.patience
        while not (result := condition()):
            assert time.monotonic() < deadline, "\n".join(["Gave up.", self.chat, self.messages, *self.notifications])
            time.sleep(0.02)
        return result

    def keys(self, keys):
        """Neovim reads all typed keys before it serves the next call."""
        self._nvim.input(keys)
        self.eval("1")

    def paste(self, *chunks):
        """A terminal may deliver one paste in several chunks."""
        phases = [1, *[2] * (len(chunks) - 2), 3] if len(chunks) > 1 else [-1]
        for chunk, phase in zip(chunks, phases, strict=True):
            self._nvim.api.paste(chunk, True, phase)

    def text(self, name):
        return "\n".join(self.lua("return vim.fn.getbufline(vim.fn.bufnr('^' .. ... .. '$'), 1, '$')", name))

    @property
    def chat(self):
        return self.text(CHAT)

    @property
    def draft(self):
        return self.text(INPUT)

    @property
    def status(self):
        return self.lua('return require("agent-ls").statusline()')

    @property
    def messages(self):
        return self.eval("execute('messages')")

    @property
    def notifications(self):
        return self.lua("return _G.notifications")

    @property
    def windows(self):
        return self.eval("map(tabpagebuflist(), 'bufname(v:val)')")

    @property
    def current(self):
        return self.eval("bufname()")

    def winbar(self, name):
        script = """
        local window = vim.fn.bufwinid(...)
        return vim.api.nvim_eval_statusline(vim.wo[window].winbar, { winid = window, use_winbar = true }).str
        """
        return self.lua(script, name)

    def marks(self, line):
        """The highlight groups on the chat's first line that holds this text."""
        row = next(row for row, text in enumerate(self.chat.split("\n")) if line in text)
        script = """
        local row = ...
        return vim.api.nvim_buf_get_extmarks(vim.fn.bufnr("agent-ls://chat"), -1, {row, 0}, {row, -1}, {details = true})
        """
        return {mark[3].get("hl_group") for mark in self.lua(script, row)}

    def send(self, message):
        self.keys(f"<C-\\><C-n>:Agent<CR>{message}<C-s><Esc>")

    def sees(self, text):
        self.until(lambda: text in self.chat)

    def finishes(self, text):
        """Waits for this text, and for the end of the turn."""
        self.sees(text)
        self.until(lambda: self.lua('return next(require("agent-ls.session").running) == nil'))
        self.lua('require("agent-ls.chat.view").draw()')

    def go_to(self, name, line=None):
        self.keys("<C-\\><C-n>")
        self.lua("vim.api.nvim_set_current_win(vim.fn.bufwinid(...))", name)
        if line:
            assert self.lua("vim.fn.cursor(1, 1); return vim.fn.search('\\\\V' .. ..., 'c')", line)

    def pick(self, label):
        labels = self.until(lambda: self.lua("return _G.picker"))["labels"]
        self.lua("_G.pick(...)", next(number for number, each in enumerate(labels, 1) if label in each))

    def kill_server(self):
        (server,) = psutil.Process(self._process.pid).children()
        server.kill()


@pytest.fixture
def version():
    return "neovim"


@pytest.fixture
def nvim(version, root, model, tmp_path):
    """The server starts at the first `:Agent`, so a test may call `setup` again before that."""
    editor = Neovim(version, root, tmp_path / "xdg")
    editor.cmd = [*SERVER, "--base-url", model.url, "--allow-shell"]
    editor.setup(cmd=editor.cmd)
    yield editor
    assert editor.close() == []
