"""This is the one text layer. Everything above it sees LF line ends, and neither codec nor byte order mark."""

import codecs
import hashlib
import re
from bisect import bisect_left
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

from agent_ls import decoding
from agent_ls.errors import ToolError
from agent_ls.ports import Splice
from agent_ls.workspace.diff import minimal_splices

_LINE_END = re.compile(r"\r\n|\r|\n")
_UNDECODABLE = re.compile("[\ud800-\udfff]")
_EDITORS_CODECS = (
    "utf-8 cp1252 cp1251 cp1250 cp932 gb18030 cp949 big5 euc_jp koi8_r cp1253 cp1254 cp1255 cp1256 cp874 "
    "latin-1 iso8859_2 iso8859_5 iso8859_15 cp437 cp866 mac_roman"
).split()
"""An editor does not say in which codec it has read a file, so its text is compared with these readings."""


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
    """Returns the least edits that make `raw` read as `wanted`. A new line ends like the one it is put into."""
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
    """Returns the text with LF line ends, and with U+FFFD for each byte that could not be decoded."""
    return normalise(raw if raw.isascii() else _UNDECODABLE.sub("\ufffd", raw))


@dataclass(frozen=True)
class TextFile:
    """A text file keeps its bytes, so that an edit changes only those that it must."""

    body: bytes
    codec: str = "utf-8"
    bom: bytes = b""
    doubtful: bool = False
    """The codec is only a guess, so no new character outside ASCII may be written in it."""

    @classmethod
    def decode(cls, data: bytes) -> "TextFile | None":
        """Returns None if the data is binary."""
        found = decoding.detect(data)
        if found is None:
            return None
        file = cls(data.removeprefix(found.bom), found.codec, found.bom, found.doubtful)
        try:
            _ = file.raw
        except UnicodeDecodeError:  # UTF-16 that ends in half a character has no text to splice into.
            return None
        return file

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
        for codec in _EDITORS_CODECS:
            with suppress(UnicodeError):
                if raw.encode(codec) == self.body:
                    return TextFile(self.body, codec)
        return self

    def may_be_shown_as(self, shown: str) -> bool:
        """Tells whether an editor that has read these bytes, perhaps in another codec, could show this text."""
        if self.text == shown:
            return True
        is_sound_unicode = self.codec.startswith("utf") and "\ufffd" not in self.text
        if is_sound_unicode or self.text.count("\n") != shown.count("\n"):
            return False
        readings = (self.body.decode(codec, "replace") for codec in _EDITORS_CODECS)
        return any(normalise(reading).removeprefix("\ufeff") == shown for reading in readings)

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
        if self.doubtful and not text.isascii():
            self._refuse_new_characters(text)
        try:
            return text.encode(self.codec)
        except UnicodeEncodeError as error:
            raise ToolError(
                f"The file is encoded as {self.codec}, which cannot hold {text[error.start]!r}.",
                "Use another character, or an escape sequence.",
            ) from error

    def _refuse_new_characters(self, text: str) -> None:
        new = [character for character in set(text) - set(self.raw) if not character.isascii()]
        if new:
            raise ToolError(
                f"The file is not UTF-8 and its encoding is uncertain, so {min(new)!r} might come out garbled.",
                "Use ASCII or an escape sequence, or ask the user to save the file as UTF-8.",
            )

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
