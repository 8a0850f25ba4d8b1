"""Sandboxed commands share a network and a process table, so that one can call or kill another's server."""

import asyncio
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from agent_ls import posix
from agent_ls.errors import ToolError
from agent_ls.wording import one_line

# When agent-ls dies, the supervisors get a second to record that. This process then takes all others with it.
_HOLD = "echo; read line; command -p sleep 1"
_START_SECONDS = 30
_LISTENING = re.compile(r"^ *\d+: \w+:(\w{4}) \w+:\w{4} 0A ", re.MULTILINE)


@dataclass(frozen=True)
class Attempts:
    """Holds the kernel's counts of connections that have failed."""

    to_other_machines: int
    refused_here: int

    def since(self, earlier: "Attempts") -> "Attempts":
        return Attempts(self.to_other_machines - earlier.to_other_machines, self.refused_here - earlier.refused_here)


@dataclass(frozen=True)
class Namespaces:
    """A process holds them open. It confines no files: each command gets mounts of its own."""

    holder: asyncio.subprocess.Process
    first: psutil.Process
    nsenter: str
    has_network: bool

    @classmethod
    async def open(cls, bwrap: str, nsenter: str, *, has_network: bool) -> "Namespaces":
        options = ["--dev-bind", "/", "/", "--proc", "/proc", "--unshare-user", "--unshare-pid", "--as-pid-1"]
        if not has_network:
            options.append("--unshare-net")
        pipe = asyncio.subprocess.PIPE
        holder = await posix.start_in_own_session(
            bwrap, *options, "/bin/sh", "-c", _HOLD, cwd="/", env={}, stdin=pipe, stdout=pipe, stderr=pipe
        )
        assert holder.stdout
        try:
            if await asyncio.wait_for(holder.stdout.readline(), _START_SECONDS) == b"\n":
                return cls(holder, psutil.Process(holder.pid).children()[0], nsenter, has_network)
        except BaseException:
            posix.signal_group(holder.pid, posix.KILL)
            await holder.communicate(b"")
            raise
        _, complaint = await holder.communicate(b"")
        raise ToolError(one_line(complaint.decode("utf-8", "replace"), 300) or "bwrap failed")

    @property
    def is_open(self) -> bool:
        return self.holder.returncode is None

    @property
    def entry(self) -> list[str]:
        """These words go before a program, so that it runs in the namespaces."""
        network = [] if self.has_network else ["--net"]
        target = f"--target={self.first.pid}"
        return [self.nsenter, target, "--preserve-credentials", "--user", "--mount", "--pid", *network, "--"]

    def attempts(self) -> Attempts:
        if self.has_network:  # The counts are then those of the whole machine.
            return Attempts(0, 0)
        counts = _counters(self.first.pid)
        # A lookup of a name goes to a resolver on loopback, on many systems.
        elsewhere = sum(counts.get(name, 0) for name in ("IpOutNoRoutes", "UdpNoPorts"))
        return Attempts(elsewhere, counts.get("TcpAttemptFails", 0))

    def has_server(self) -> bool:
        return not self.has_network and bool(listening_ports(self.first.pid))

    async def close(self) -> None:
        with suppress(psutil.NoSuchProcess):
            self.first.kill()
        await self.holder.communicate(b"")


def listening_ports(process: int | str = "self") -> set[int]:
    """Lists the TCP ports that have a server, in the network of that process."""
    return {int(port, 16) for name in ("tcp", "tcp6") for port in _LISTENING.findall(_table(process, name))}


def _counters(process: int) -> dict[str, int]:
    rows = [line.split() for line in _table(process, "snmp").splitlines()]
    counts: dict[str, int] = {}
    for (group, *names), (_, *values) in zip(rows[::2], rows[1::2], strict=False):
        counts |= {group.removesuffix(":") + name: int(value) for name, value in zip(names, values, strict=False)}
    return counts


def _table(process: int | str, name: str) -> str:
    try:
        return Path(f"/proc/{process}/net/{name}").read_text()
    except OSError:
        return ""
