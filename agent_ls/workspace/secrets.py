"""Knows the values of the user's secrets, and masks them in text."""

import json
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from io import StringIO
from pathlib import Path
from urllib.parse import unquote
from weakref import WeakSet

from dotenv.parser import parse_stream

from agent_ls.workspace import disk
from agent_ls.workspace.cut_secrets import without_cut_secrets

MAX_FILE_BYTES = 256 * 1024
SHORTEST = 8
_SURELY_NO_WORD = 16
_IN_THE_HOME_FOLDER = (
    *(".netrc", ".npmrc", ".pypirc", ".pgpass", ".git-credentials"),
    *(".aws/credentials", ".config/gh/hosts.yml"),
)

_PASSWORD_WORD = re.compile(r"(?i)(?:secret|token|passw(?:or)?d|passphrase|credentials?)(?![a-z])")
_KEY_WORD = re.compile(r"(?i)(?:key|pass|[_.-]pwd|auth|authorization|salt|_pat)(?:_?\d+)?$")
"""These mean too many other things to count anywhere but at the end of a name."""
_ABOUT_A_SECRET = re.compile(
    r"(?i)(?:ur[il]|path|file|dir|name|host|endpoint|type|prefix|header|field|model|ttl|user)$"
)
_URL_PASSWORD = re.compile(r"://(?:[^\s/:@]*:([^\s/]+)|(\w{20,}))@")
_ASSIGNMENT = re.compile(
    r"""(?<![\w.-])(?P<name>[\w.-]+)["']?(?:[ \t]*[=:][ \t]*|(?<=password)[ \t]+)
        (?:"(?P<double>(?:[^"\\\n]|\\.)*)"|'(?P<single>[^'\n]*)'|`(?P<ticked>[^`\n]*)`
        |(?!//)(?P<bare>[^\s"'{\[][^\n]*?)(?=[ \t]+\#|[ \t]*$))""",
    re.VERBOSE | re.MULTILINE,
)
_LINE_OF_A_KEY = re.compile(r"(?:^|\\n)[ \t]*([A-Za-z0-9+/]{32,}={0,2})(?=$|\\n)", re.MULTILINE)
_LINE_OF_PGPASS = re.compile(r"^[\w*./-]+:(?:\d+|\*):[^:\n]+:[^:\n]+:(.+)$", re.MULTILINE)
_LONE_TOKEN = re.compile(r"(?![A-Z\d_]+=|[a-z\d_]+=)([\w+/.-]+)=*")
"""A file such as `secret.key` holds a value and no name. `NAME=` is a name and no value."""
_PLACE_OR_REFERENCE = re.compile(
    r"[~.]{0,2}/[\w.-]+/[\w./-]*\Z|[\w./-]+\.(?:json|pem|key|p12|txt|ya?ml)\Z|\w+://|\$\{?[A-Z_]+\}?\Z|[\d.,:-]{,9}\Z"
)
_UUID = re.compile(r"(?i)[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_MASK = re.compile(r"\[secret:[\w.-]+\]")
_ALL: "WeakSet[Secrets]" = WeakSet()


def names_a_password(variable: str) -> bool:
    """Tells whether a variable holds a password, as `DB_PASSWORD` does and `PASSWORD_RESET_URL` does not."""
    return bool(_PASSWORD_WORD.search(variable)) and not _ABOUT_A_SECRET.search(variable)


def mask_all_known(text: str) -> str:
    """Masks the secrets of every workspace in this process, because they all share one log."""
    for secrets in list(_ALL):
        text = secrets.mask(text)
    return text


class Secrets:
    """A value that it has learned stays masked, also after its file has gone."""

    def __init__(self) -> None:
        self._masks: dict[str, str] = {}
        self._pattern: re.Pattern[str] | None = None
        self._read: dict[str, tuple[int, int]] = {}
        _ALL.add(self)

    def learn_environment(self, environment: Mapping[str, str]) -> None:
        for name, value in environment.items():
            self._learn(name, _secret_parts(name, value.strip(), in_secret_file=False))

    def learn_key(self, name: str, value: str) -> None:
        """Learns a value that is known to be a secret, whatever it is called."""
        self._learn(name, _secret_parts("key", value.strip(), in_secret_file=True))

    def learn_files(self, paths: Iterable[str | Path]) -> None:
        """Learns the values in these files and in the usual ones of the home folder. This call blocks."""
        for path in map(os.path.realpath, (*paths, *(Path.home() / name for name in _IN_THE_HOME_FOLDER))):
            with suppress(OSError):
                status = os.stat(path)
                stamp = status.st_ctime_ns, status.st_size
                if status.st_size <= MAX_FILE_BYTES and self._read.get(path) != stamp:
                    content = disk.read(Path(path))
                    self._read[path] = stamp
                    if content and content.text:
                        self.learn_text(content.text)

    def learn_text(self, text: str) -> None:
        """Learns the values in the text of a secret file."""
        for name, value in _assignments(text):
            self._learn(name, _secret_parts(name, value.strip(), in_secret_file=True))
        self.learn_addresses(text)
        for password in _LINE_OF_PGPASS.findall(text):
            self.learn_key("password", password)
            self.learn_key("password", re.sub(r"\\(.)", r"\1", password))
        if token := _LONE_TOKEN.fullmatch(text.strip()):
            self.learn_key("key", token[1])
        if "CERTIFICATE-----" not in text or "PRIVATE KEY-----" in text:
            self._learn("key", _LINE_OF_A_KEY.findall(text))

    def learn_addresses(self, text: str) -> None:
        self._learn("password", _passwords_in_addresses(text))

    def mask(self, text: str) -> str:
        pattern, masks = self._pattern, self._masks
        if pattern is None:
            return text
        return without_cut_secrets(pattern.sub(lambda match: masks[match[0]], text), masks)

    def restored(self, rewritten: str, original: str) -> str:
        """A model has rewritten `original` from its masked form. Each line that it has kept gets its secret back."""
        originals = defaultdict[str, list[str]](list)
        for line in map(str.strip, original.split("\n")):
            if (masked := self.mask(line)) != line:
                originals[masked].append(line)
        lines = rewritten.split("\n")
        for masked, real in originals.items():
            places = [number for number, line in enumerate(lines) if line.strip() == masked]
            if len(set(real)) == 1:
                real = real[:1] * len(places)
            if len(real) == len(places):  # Two secrets may have the same mask, and then only their order tells.
                for number, text in zip(places, real, strict=True):
                    lines[number] = lines[number].replace(masked, text)
        return "\n".join(lines)

    def masks_in(self, text: str) -> list[str]:
        known = set(self._masks.values())
        return [mask for mask in _MASK.findall(text) if mask in known]

    def _learn(self, name: str, values: Iterable[str]) -> None:
        mask = "[secret:" + re.sub(r"[^\w.-]", "_", name) + "]"
        if new := {each: mask for value in values for each in _spellings(value) if each not in self._masks}:
            self._masks = self._masks | new  # Another thread may be masking, so the masks come before their pattern.
            longest_first = sorted(self._masks, key=len, reverse=True)
            self._pattern = re.compile("|".join(map(re.escape, longest_first)))


def _spellings(value: str) -> list[str]:
    """An excerpt on one line has single spaces, and a quotation has escapes."""
    spaced = [value, " ".join(value.split())]
    escaped = [json.dumps(each, ensure_ascii=as_ascii)[1:-1] for each in spaced for as_ascii in (False, True)]
    return [value, *(each for each in spaced + escaped if len(each) >= SHORTEST)]


def _assignments(text: str) -> Iterator[tuple[str, str]]:
    """Gives each value as it is written, and as the programs that read such files take it."""
    for match in _ASSIGNMENT.finditer(text):
        yield match["name"], match["double"] or match["single"] or match["ticked"] or match["bare"] or ""
        before_a_hash = (match["bare"] or "").partition("#")[0]  # Node.js begins a comment there.
        if any(map(str.isdigit, before_a_hash)):  # Else it may be a mere prefix, such as `django-insecure-`.
            yield match["name"], before_a_hash
    for assignment in parse_stream(StringIO(text)):
        if assignment.key and assignment.value and not assignment.value.startswith(("`", "{", "[")):
            # A tool may put a number before each line.
            yield from ((assignment.key, line) for line in assignment.value.split("\n") if "-----" not in line)


def _secret_parts(name: str, value: str, *, in_secret_file: bool) -> Iterator[str]:
    """Gives only what cannot be ordinary text: masking `true` or `postgres` would garble the code."""
    yield from _passwords_in_addresses(value)
    if in_secret_file:
        yield from _UUID.findall(value)
    if (
        (names_a_password(name) or _KEY_WORD.search(name))
        and not _PLACE_OR_REFERENCE.match(value)
        and _is_no_word(value)
    ):
        yield value
    elif in_secret_file or not value.startswith("/"):
        runs = re.findall(r"[A-Za-z0-9]{16,}" if in_secret_file else r"[A-Za-z0-9]{24,}", value)
        random = [run for run in runs if _looks_random(run, hexadecimal_counts=in_secret_file)]
        is_one_token = re.fullmatch(r"[\w+/=.-]+", value) and not value.startswith("/")
        yield from [value] if random and is_one_token else random


def _passwords_in_addresses(text: str) -> Iterator[str]:
    for password, token in _URL_PASSWORD.findall(text):
        if _is_no_word(password or token):
            yield from (password or token, unquote(password or token))


def _is_no_word(value: str) -> bool:
    """A name such as `access_token` or `X-Api-Key` is a word too, unless it is long."""
    is_a_word = re.fullmatch(r"[A-Z]?[a-z]+(?:[ _.-][A-Za-z][a-z]*)*|[A-Z]+(?:[_-][A-Za-z]+)*", value)
    return len(value) >= (_SURELY_NO_WORD if is_a_word else SHORTEST)


def _looks_random(run: str, *, hexadecimal_counts: bool) -> bool:
    """In the environment, a hexadecimal number is more often a commit or an id."""
    has_both_cases = run.lower() != run != run.upper()
    return bool(re.search(r"\d", run) and re.search("[A-Za-z]", run)) and (has_both_cases or hexadecimal_counts)
