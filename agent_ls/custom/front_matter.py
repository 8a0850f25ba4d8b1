"""Splits a Markdown file into its YAML front matter and its body."""

import re
import textwrap
from typing import NamedTuple

from agent_ls.errors import UsageError

_OPENING = re.compile(r"\s*---[^\S\n]*\n")
_CLOSING = re.compile(r"^(?:---|\.\.\.)[^\S\n]*$", re.MULTILINE)
_KEY = re.compile(r"""^["']?([A-Za-z][\w-]*)["']?[^\S\n]*:""", re.MULTILINE)


class Document(NamedTuple):
    entries: dict[str, str]
    """Each value is as it was written. Only those that are used have to make sense."""
    body: str

    def text(self, key: str) -> str:
        """Gives a value on one line. Other agents take it as it stands if it is no YAML, as with a bare colon."""
        import yaml

        written = self.entries.get(key, "")
        try:
            value = yaml.load(f"key: {written}", yaml.BaseLoader)["key"]
        except (yaml.YAMLError, RecursionError):
            if _is_unclosed(written.strip()):
                raise UsageError(f"Its {key} opens a quotation or a bracket, and does not close it.") from None
            value = written
        return " ".join((value if isinstance(value, str) else written).split())


def parse(text: str) -> Document:
    """Raises UsageError."""
    opening = _OPENING.match(text)
    if not opening:
        return Document({}, text.strip())
    closing = _CLOSING.search(text, opening.end())
    if not closing:
        raise UsageError("Its front matter has no closing --- line.")
    _, *pairs = _KEY.split(textwrap.dedent(text[opening.end() : closing.start()]))
    keys = (key.lower().replace("_", "-") for key in pairs[::2])
    return Document(dict(zip(keys, pairs[1::2], strict=True)), text[closing.end() :].strip())


def _is_unclosed(value: str) -> bool:
    closer = {'"': '"', "'": "'", "[": "]", "{": "}"}.get(value[:1])
    return closer is not None and closer not in value[1:]
