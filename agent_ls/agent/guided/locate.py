"""Finds the files and the region that a request is about, without the model."""

import math
import re
from collections import Counter
from dataclasses import dataclass
from itertools import islice, pairwise
from pathlib import PurePosixPath

from agent_ls.workspace.roots import looks_secret
from agent_ls.workspace.workspace import Scan

MAX_FILES = 5000
MAX_INDEXED_BYTES = 300_000
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+|[^\W\dA-Za-z_]+")
_PATH = re.compile(r"[\w./-]*[\w-]\.[A-Za-z]\w{0,9}\b|(?<![\w/])\.[a-z]{3,}\b|[\w.-]+/[\w./-]*")
_FILLER = frozenset(
    "a an and are as at be but by can could do does for from has how i if in instead into is it its make me my not "
    "of on or please should so that the this to we what when where which why with would you".split()
)
_ENDINGS = frozenset(
    "py js jsx mjs ts tsx go rs c h cpp hpp java kt cs rb php swift lua sh sql html css md txt rst json toml yaml yml "
    "ini cfg xml csv env log".split()
)
_PROSE = (".md", ".txt", ".rst", ".lock")


def terms(text: str) -> list[str]:
    """Words, and the parts of identifiers, cut to a rough stem. Whole identifiers count too."""
    words = [word for word in map(str.lower, _WORD.findall(text)) if word not in _FILLER]
    stems = [re.sub(r"(?<=\w{3})(?:ing|ed|es|e|s)$", "", word)[:7] for word in words]
    return stems + [name.lower() for name in re.findall(r"\b\w+(?:_\w+|[a-z][A-Z]\w*)", text)]


@dataclass(frozen=True)
class Project:
    texts: dict[str, str]
    """By file name. Empty for a file that may not or cannot be searched."""

    @classmethod
    def read(cls, scan: Scan) -> "Project":
        texts = {}
        for path in islice(scan, MAX_FILES):
            searchable = path in scan.unsaved or (path.exists() and path.stat().st_size <= MAX_INDEXED_BYTES)
            texts[scan.roots.name(path)] = (scan.text(path) or "") if searchable and not looks_secret(path) else ""
        return cls(texts)

    def named_in(self, request: str) -> list[str]:
        """In the order of mention. Of several files of one name, the fullest match wins, then the shallowest."""
        lowered, found = request.lower(), dict[int, str]()
        for name in sorted(self.texts, key=lambda name: name.count("/")):
            parts = name.lower().split("/")
            if parts[-1] not in lowered or ("." not in parts[-1] and name.rpartition("/")[2] not in request):
                continue
            for start in range(len(parts)):
                suffix = re.escape("/".join(parts[start:]))
                for match in re.finditer(rf"(?<![\w./-])(?:\./)?{suffix}(?![\w/-]|\.\w)", lowered):
                    found.setdefault(match.start(), name)
        return list(dict.fromkeys(found[position] for position in sorted(found)))

    def path_like_words(self, request: str) -> list[str]:
        """`os.path` and `and/or` look like paths too, so a word needs a familiar ending, or to be a folder's."""
        endings = _ENDINGS | {name.rpartition(".")[2] for name in self.texts}
        words = dict.fromkeys(word.rstrip(".").removeprefix("./") for word in _PATH.findall(request))
        return [word for word in words if word.rpartition(".")[2] in endings or word[:1] == "." or word[-1:] == "/"]

    def ranked(self, request: str) -> list[str]:
        """By BM25, with a file's name and what it defines weighing more, and tests and prose less."""
        wanted = set(terms(request))
        counts = {name: Counter(terms(text)) for name, text in self.texts.items() if text}
        for name, count in counts.items():
            count.update(3 * terms(PurePosixPath(name).stem) + 2 * terms(" ".join(definitions(self.texts[name]))))
        scores = dict(zip(counts, _bm25(list(counts.values()), wanted), strict=True))
        for name in scores:
            if name.endswith(_PROSE) or ("test" in terms(name) and "test" not in wanted):
                scores[name] /= 2
        return sorted((name for name in scores if scores[name] > 0), key=lambda name: -scores[name])

    def containing(self, identifier: str) -> list[str]:
        pattern = re.compile(rf"\b{re.escape(identifier)}\b")
        return [name for name, text in self.texts.items() if pattern.search(text)]

    def listing(self, limit: int = 40) -> str:
        names = sorted(self.texts, key=lambda name: name.count("/"))
        return ", ".join(names[:limit]) + (", …" if len(names) > limit else "") or "none yet"


def definitions(code: str) -> list[str]:
    keywords = "def|class|function|fn|func|struct|enum|interface|trait|type|module|sub"
    return re.findall(rf"^[\w \t]*?\b(?:{keywords})[ \t]+(?:\([^)\n]*\) *)?([A-Za-z_]\w*)", code, re.MULTILINE)


def _bm25(documents: list[Counter[str]], wanted: set[str]) -> list[float]:
    average = sum(document.total() for document in documents) / max(len(documents), 1) or 1
    rarity = {term: math.log(1 + len(documents) / max(1, sum(term in each for each in documents))) for term in wanted}
    return [
        sum(rarity[term] * each[term] / (each[term] + 0.6 + 0.6 * each.total() / average) for term in wanted)
        for each in documents
    ]


def region(lines: list[str], request: str, max_characters: int, at: range | None = None) -> range:
    """All of a short file. In a long one, the blocks at `at`, or else the block that fits the request best."""
    if sum(map(len, lines)) <= max_characters:
        return range(len(lines))
    blocks = _blocks(lines, range(len(lines)), max_characters)
    if at and (touched := [block for block in blocks if block.start < at.stop and at.start < block.stop]):
        return range(touched[0].start, touched[-1].stop)
    texts = ["".join(lines[block.start : block.stop]) for block in blocks]
    counts = [Counter(terms(text) + 4 * terms(" ".join(definitions(text)[:1]))) for text in texts]
    # On a tie the last block wins: a request that matches nothing is usually an addition.
    return max(zip(_bm25(counts, set(terms(request))), blocks, strict=True), key=lambda pair: (pair[0], pair[1].start))[
        1
    ]


def _blocks(lines: list[str], span: range, max_characters: int) -> list[range]:
    """Cuts before the least indented lines that follow a blank one, and again where a piece is still too long."""
    if len(span) == 1 or sum(len(lines[index]) for index in span) <= max_characters:
        return [span]
    starts = [index for index in span[1:] if lines[index].strip() and not lines[index - 1].strip()]
    least = min((_indentation(lines[index]) for index in starts), default=0)
    cuts = [index for index in starts if _indentation(lines[index]) == least] or [span[len(span) // 2]]
    pieces = (range(start, stop) for start, stop in pairwise([span.start, *cuts, span.stop]))
    return [block for piece in pieces for block in _blocks(lines, piece, max_characters)]


def _indentation(line: str) -> int:
    return len(line) - len(line.lstrip())
