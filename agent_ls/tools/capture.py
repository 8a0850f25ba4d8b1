"""Keeps a command's output in bounded memory."""

import asyncio
import codecs
import re
from collections.abc import Callable, Iterable

from agent_ls.screen_text import MAX_LINE_LENGTH, screen_text
from agent_ls.store.scratch import Scratch
from agent_ls.tools.long_output import OutputFile

KEPT_BYTES = 256 * 1024
LIVE_SECONDS = 0.05
LIVE_BYTES = 8192


class Capture:
    def __init__(self, show: Callable[[str], None], scratch: Scratch | None = None) -> None:
        """With `scratch`, output that has to be cut is kept whole in a file."""
        self._show = show
        self._file = OutputFile(scratch) if scratch else None
        self._head, self._tail, self._unshown = bytearray(), bytearray(), bytearray()
        self._total = 0
        self._skipped = False
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._timer: asyncio.TimerHandle | None = None

    def feed(self, data: bytes) -> None:
        self._total += len(data)
        room = KEPT_BYTES - len(self._head)
        self._head += data[:room]
        if self._file and data[room:]:
            self._file.add(data[room:] if self._tail else bytes(self._head) + data[room:])
        self._tail += data[room:]
        del self._tail[:-KEPT_BYTES]
        self._unshown += data
        if len(self._unshown) > LIVE_BYTES:
            del self._unshown[:-LIVE_BYTES]
            self._skipped = True
        self._timer = self._timer or asyncio.get_running_loop().call_later(LIVE_SECONDS, self._flush)

    def _flush(self) -> None:
        data, skipped = bytes(self._unshown), self._skipped
        self._unshown.clear()
        self._timer, self._skipped = None, False
        if data and not _is_binary(data):
            self._show(("\n[…]\n" if skipped else "") + self._decoder.decode(data))

    def finish(self, limit: int) -> str:
        """Returns the start and the end of the output, in at most about `limit` characters."""
        if self._timer:
            self._timer.cancel()
        self._flush()
        kept = bytes(self._head + self._tail)
        if _is_binary(kept):
            return f"[{self._total:,} bytes of binary output.]"
        if len(kept) == self._total:
            head = tail = _shown([kept])
            if len(head) <= limit:
                has_a_cut_line = any(len(line) > MAX_LINE_LENGTH for line in head.split("\n"))
                return head + (self._keep_file() if has_a_cut_line else "")
        else:  # More lines than characters cannot fit, and a cancel must not wait for them.
            head = _shown(self._head.split(b"\n", limit)[: limit // 3])
            tail = _shown(self._tail.rstrip().rsplit(b"\n", limit)[-(2 * limit // 3) :])
        # Errors and summaries come last, so the end gets the larger share.
        note = self._keep_file()
        limit = max(limit - len(note), limit // 2)
        head, tail = head[: limit // 3], tail[-(2 * limit // 3) :]
        head, tail = head.rpartition("\n")[0] or head, tail.partition("\n")[2] or tail
        omitted = self._total - len(head.encode()) - len(tail.encode())
        return f"{head}\n[{omitted:,} bytes omitted.]{note}\n{tail}"

    def _keep_file(self) -> str:
        if self._file and not self._tail:  # Most output is short, so the file begins only when it has to.
            self._file.add(bytes(self._head))
        return self._file.keep() if self._file else ""


def _shown(lines: Iterable[bytes | bytearray]) -> str:
    return screen_text(b"\n".join(lines).decode("utf-8", "replace"))


def _is_binary(data: bytes) -> bool:
    text = data[:8192].decode("utf-8", "replace")
    strange = len(re.findall(r"[\0-\x06\x0e-\x1a\x1c-\x1f]", text))
    return strange > len(text) / 20 and strange + text.count("\ufffd") > len(text) / 4
