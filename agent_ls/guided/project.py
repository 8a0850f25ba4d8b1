"""The project's files, and which of them a request names."""

import re
from dataclasses import dataclass
from itertools import islice
from pathlib import PurePosixPath

from agent_ls.guided.looping import LOOP_FILE
from agent_ls.workspace.roots import looks_secret
from agent_ls.workspace.workspace import Scan

MAX_FILES = 5000
MAX_INDEXED_BYTES = 300_000
_PATH = re.compile(r"[\w./-]*[\w-]\.[A-Za-z]\w{0,9}\b|(?<![\w/*)])\.[a-z]{3,}\b|[\w.-]+/[\w./-]*")
_ENDINGS = frozenset(
    "py js jsx mjs ts tsx go rs c h cpp hpp java kt cs rb php swift lua sh sql html css md txt rst json toml yaml yml "
    "ini cfg xml csv env log".split()
)
_GENERATED = re.compile(r"(?:^|/)PKG-INFO$|\.egg-info/|\.lock$|-lock\.(?:json|yaml)$|\.min\.\w+$|\.(?:map|svg|pot?)$")
"""They repeat the words of real files, and nobody wants them edited unasked."""
_DATA = re.compile(
    r"\.(?:[ct]sv|log|dat|jsonl|ndjson)$"
    r"|(?:^|/)(?:data|samples?|fixtures|testdata)/[^/]*\.(?!(?:py|[jt]s|sh|rb|go|rs|java|kt|cs|[ch]|cpp|sql)$)\w+$"
)
_TEST = re.compile(r"(^|[/_.-])(tests?|specs?)([/_.-]|$)", re.IGNORECASE)


def is_test(name: str) -> bool:
    return bool(_TEST.search(name))


def is_prose(name: str) -> bool:
    return name.lower().endswith((".md", ".rst", ".adoc", "readme", "readme.txt"))


def is_settings(name: str) -> bool:
    return bool(re.search(r"\.(json|toml|ya?ml|ini|cfg|conf|properties)$|config|settings", name, re.IGNORECASE))


def is_data(name: str) -> bool:
    return bool(_DATA.search(name))


@dataclass(frozen=True)
class Project:
    texts: dict[str, str]
    """By file name. Empty for a file that may not or cannot be searched."""

    @classmethod
    def read(cls, scan: Scan) -> "Project":
        texts = {}
        for path in islice(scan, MAX_FILES):
            name = scan.roots.name(path)
            is_small = path in scan.unsaved or (path.exists() and path.stat().st_size <= MAX_INDEXED_BYTES)
            is_searched = is_small and not (looks_secret(path) or _GENERATED.search(name))
            texts[name] = (scan.text(path) or "") if is_searched else ""
        texts.pop(LOOP_FILE, None)  # It repeats the request, so every search would find it first.
        return cls(texts)

    def named_in(self, request: str) -> list[str]:
        return list(dict.fromkeys(name for _, name in self.mentions(request)))

    def mentions(self, request: str) -> list[tuple[range, str]]:
        """In the order of mention. Of several files of one name, the fullest match wins, then the shallowest."""
        lowered, found = request.lower(), dict[int, tuple[range, str]]()
        for name in sorted(self.texts, key=lambda name: name.count("/")):
            parts = name.lower().split("/")
            if parts[-1] not in lowered or ("." not in parts[-1] and name.rpartition("/")[2] not in request):
                continue
            for start in range(len(parts)):
                suffix = re.escape("/".join(parts[start:]))
                for match in re.finditer(rf"(?<![\w./-])(?:\./)?{suffix}(?![\w/-]|\.\w)", lowered):
                    found.setdefault(match.start(), (range(*match.span()), name))
        return [found[position] for position in sorted(found)]

    def inside(self, folder: str) -> list[str]:
        return [name for name in self.texts if name.startswith(f"{folder.rstrip('/')}/")]

    def folder_called(self, words: str) -> str | None:
        """The folder of that path, or the only one whose path ends so."""
        path = words.removeprefix("./").rstrip("/")
        folders = {str(parent) for name in self.texts for parent in PurePosixPath(name).parents[:-1]}
        fitting = [path] if path in folders else [each for each in folders if each.endswith(f"/{path}")]
        return fitting[0] if len(fitting) == 1 else None

    def path_like_words(self, request: str) -> list[str]:
        """`os.path` and `and/or` look like paths too, so a word needs a familiar ending, or to be a folder's."""
        endings = _ENDINGS | {name.rpartition(".")[2] for name in self.texts}
        words = dict.fromkeys(word.rstrip(".").removeprefix("./") for word in _PATH.findall(request))
        return [word for word in words if word.rpartition(".")[2] in endings or word[:1] == "." or word[-1:] == "/"]

    def containing(self, word: str) -> list[str]:
        pattern = whole_word(word)
        return [name for name, text in self.texts.items() if word in text and pattern.search(text)]

    def listing(self, limit: int = 40) -> str:
        names = sorted(self.texts, key=lambda name: name.count("/"))
        return ", ".join(names[:limit]) + (", …" if len(names) > limit else "") or "none yet"


def whole_word(word: str) -> re.Pattern[str]:
    """A folder's slash ends it, whatever follows."""
    return re.compile(rf"(?<!\w){re.escape(word)}" + ("" if word.endswith("/") else r"(?!\w)"))
