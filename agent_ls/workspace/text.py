"""The one text layer. Everything above it sees LF line ends, and neither codec nor byte order mark."""

import codecs
import hashlib
import re
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from agent_ls.errors import ToolError
from agent_ls.ports import Splice
from agent_ls.workspace import encoding
from agent_ls.workspace.diff import minimal_splices

_LINE_END = re.compile(r"\r\n|\r|\n")
_UNDECODABLE = re.compile("[\ud800-\udfff]")


def normalise(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def digest(text: str) -> str:
    return hashlib.sha256(text.encode("utf-8", "surrogatepass")).hexdigest()[:32]


def apply_splices(text: str, splices: Sequence[Splice]) -> str:
    pieces, position = [], 0
    for splice in splices:
        pieces += [text[position : splice.start], splice.text]
        position = splice.end
    return "".join([*pieces, text[position:]])


def splices_keeping_line_ends(raw: str, wanted: str) -> list[Splice]:
    """The least edits that make `raw` read as `wanted`. A new line ends like the one it is put into."""
    splices = minimal_splices(readable(raw), wanted)
    if "\r" not in raw:
        return splices
    # Where each CRLF is in the normalised text, in which it counts as one character.
    doubled = [match.start() - before for before, match in enumerate(re.finditer("\r\n", raw))]
    last = max(raw.rfind("\r"), raw.rfind("\n"))
    last_end = "\r\n" if raw.endswith("\r\n", 0, last + 1) else raw[last]
    moved = []
    for start, end, text in splices:
        start, end = start + bisect_left(doubled, start), end + bisect_left(doubled, end)
        line_end = _LINE_END.search(raw, start)
        moved.append(Splice(start, end, text.replace("\n", line_end[0] if line_end else last_end)))
    if readable(apply_splices(raw, moved)) != wanted:
        raise ToolError("The file mixes CR and LF line ends, and this change would fuse two of them.")
    return moved


def readable(raw: str) -> str:
    return normalise(raw if raw.isascii() else _UNDECODABLE.sub("\ufffd", raw))


@dataclass(frozen=True)
class TextFile:
    """Bytes, and the text that they spell."""

    body: bytes
    codec: str = "utf-8"
    bom: bytes = b""
    doubtful: bool = False
    """The codec is a guess from too few bytes."""

    @classmethod
    def decode(cls, data: bytes) -> "TextFile | None":
        """None for binary data."""
        if found := encoding.detect(data):
            bom, codec = found
            return cls(data[len(bom) :], codec, bom, encoding.is_doubtful(data, codec))
        return None

    @classmethod
    def of(cls, raw: str) -> "TextFile":
        return cls(_UNDECODABLE.sub("\ufffd", raw).encode())

    @property
    def data(self) -> bytes:
        return self.bom + self.body

    @cached_property
    def raw(self) -> str:
        return self.body.decode(self.codec, "surrogateescape")

    @cached_property
    def text(self) -> str:
        return readable(self.raw)

    def read_as(self, raw: str) -> "TextFile":
        """Takes the codec in which these bytes spell `raw`, if there is one: an editor knows better than a guess."""
        if self.bom or self.body.isascii():
            return self
        if self.raw == raw:
            return replace(self, doubtful=False) if self.doubtful else self
        codec = encoding.codec_that_spells(self.body, raw)
        return TextFile(self.body, codec) if codec else self

    def with_text(self, wanted: str) -> "TextFile":
        """Splices into the original bytes, because decoding and encoding again is lossy in some codecs."""
        splices = splices_keeping_line_ends(self.raw, wanted)
        if any("\ufffd" in text and _UNDECODABLE.search(self.raw, start, end) for start, end, text in splices):
            raise ToolError("This would rewrite bytes of the file that cannot be decoded. Make smaller edits.")
        offsets = self._byte_offsets([edge for splice in splices for edge in splice[:2]])
        pieces, position = [], 0
        for splice, start, end in zip(splices, offsets[::2], offsets[1::2], strict=True):
            pieces += [self.body[position:start], self._encode(splice.text)]
            position = end
        return replace(self, body=b"".join([*pieces, self.body[position:]]))

    def _encode(self, text: str) -> bytes:
        if self.doubtful and (new := [each for each in set(text) - set(self.raw) if not each.isascii()]):
            raise ToolError(
                f"The file is not UTF-8, and too short to tell its encoding, so {min(new)!r} might come out garbled. "
                "Use ASCII or an escape sequence, or ask the user to save the file as UTF-8."
            )
        try:
            return text.encode(self.codec)
        except UnicodeEncodeError as error:
            raise ToolError(
                f"The file is encoded as {self.codec}, which cannot hold {text[error.start]!r}. "
                "Use another character, or an escape sequence."
            ) from error

    def _byte_offsets(self, ascending: Sequence[int]) -> list[int]:
        decoder = codecs.getincrementaldecoder(self.codec)("surrogateescape")
        offsets, consumed, decoded = [], 0, 0
        for target in ascending:
            while decoded < target and consumed < len(self.body):
                # A character takes at least a byte, so this cannot overshoot by a whole one.
                piece = self.body[consumed : consumed + max(1, target - decoded - 3)]
                consumed += len(piece)
                decoded += len(decoder.decode(piece, final=consumed == len(self.body)))
            # Damaged bytes are held back, and only come out together with what follows them.
            excess = self.raw[target:decoded].encode(self.codec, "surrogateescape")
            offsets.append(consumed - len(decoder.getstate()[0]) - len(excess))
        return offsets
