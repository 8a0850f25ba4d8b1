"""The languages that have a grammar. Each grammar is a package that is installed with the product."""

import re
from dataclasses import dataclass
from functools import cache
from importlib import import_module, resources
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import tree_sitter


@dataclass(frozen=True)
class Language:
    id: str
    """This is LSP's name for the language."""
    family: str
    """Files of one family can use each other's symbols."""
    suffixes: str
    grammar: str
    """It names a module, without `tree_sitter_`, and the function in it that gives the grammar."""
    queries: str
    """These files in `queries/` find the definitions."""
    has_overloads: bool = False


LANGUAGES = (
    Language("python", "python", ".py .pyi .pyw", "python.language", "python"),
    Language("javascript", "javascript", ".js .mjs .cjs", "javascript.language", "ecmascript javascript"),
    Language("javascriptreact", "javascript", ".jsx", "javascript.language", "ecmascript javascript"),
    Language("typescript", "javascript", ".ts .mts .cts", "typescript.language_typescript", "ecmascript typescript"),
    Language("typescriptreact", "javascript", ".tsx", "typescript.language_tsx", "ecmascript typescript"),
    Language("go", "go", ".go", "go.language", "go"),
    Language("rust", "rust", ".rs", "rust.language", "rust"),
    Language("java", "java", ".java", "java.language", "java", has_overloads=True),
    Language("c", "c", ".c .h", "c.language", "c"),
    Language("cpp", "c", ".cpp .cc .cxx .hpp .hh .hxx .ipp", "cpp.language", "c cpp", has_overloads=True),
    Language("csharp", "csharp", ".cs", "c_sharp.language", "csharp", has_overloads=True),
    Language("ruby", "ruby", ".rb .rake .gemspec", "ruby.language", "ruby"),
    Language("lua", "lua", ".lua", "lua.language", "lua"),
    Language("shellscript", "shell", ".sh .bash", "bash.language", "shell"),
)
_BY_SUFFIX = {suffix: language for language in LANGUAGES for suffix in language.suffixes.split()}
_LINKAGE_GUARD = re.compile(rb'^#\s*if.*__cplusplus.*\s+(?:extern "C"\s*\{|\}).*\s+#\s*endif', re.MULTILINE)
"""Most C headers have this, and no grammar can read a brace that opens in one `#if` and closes in another."""
_SUFFIX_BY_INTERPRETER = {"python": ".py", "node": ".js", "ruby": ".rb", "lua": ".lua", "sh": ".sh", "bash": ".sh"}


def language_of(path: Path | str, text: str = "") -> Language | None:
    """A script without a suffix is known by its first line, if the text is given."""
    _, dot, ending = str(path).rpartition("/")[2].rpartition(".")
    if dot:
        return _BY_SUFFIX.get(f".{ending.lower()}")
    first_line = text[:200].partition("\n")[0]
    words = first_line.replace("/", " ").split() if first_line.startswith("#!") else []
    suffixes = (_SUFFIX_BY_INTERPRETER.get(word.rstrip("0123456789.")) for word in words)
    return next((_BY_SUFFIX[suffix] for suffix in suffixes if suffix), None)


@dataclass(frozen=True)
class Parsed:
    language: Language
    source: bytes
    root: "tree_sitter.Node"

    def text(self, node: "tree_sitter.Node") -> str:
        return self.source[node.start_byte : node.end_byte].decode("utf-8", "replace")

    def column(self, offset: int) -> int:
        """Gives the column of a byte, in characters."""
        line_start = self.source.rfind(b"\n", 0, offset) + 1
        return len(self.source[line_start:offset].decode("utf-8", "replace"))

    def captured(self, patterns: str) -> list["tree_sitter.Node"]:
        from tree_sitter import Query, QueryCursor

        captures = QueryCursor(Query(_grammar(self.language.grammar), patterns)).captures(self.root)
        return [node for nodes in captures.values() for node in nodes]

    def errors(self) -> list["tree_sitter.Node"]:
        found, nodes = [], [self.root]
        while nodes:
            node = nodes.pop()
            if node.is_error or node.is_missing:
                found.append(node)
            else:
                nodes += [child for child in reversed(node.children) if child.has_error]
        return found


def parse(path: Path, text: str) -> Parsed | None:
    language = language_of(path, text)
    if language is None:
        return None
    source = text.encode("utf-8", "replace")
    if language.family == "c":
        source = _LINKAGE_GUARD.sub(lambda guard: re.sub(rb"\S", b" ", guard[0]), source)
    parsed = _parsed(language, source)
    if path.suffix == ".h" and parsed.root.has_error:  # Only its text tells whether a header is C or C++.
        return min(parsed, _parsed(_BY_SUFFIX[".cpp"], source), key=_unreadable_bytes)
    return parsed


@cache
def definitions_query(language: Language) -> "tree_sitter.Query":
    from tree_sitter import Query

    folder = resources.files(__package__) / "queries"
    patterns = [(folder / f"{name}.scm").read_text("utf-8") for name in language.queries.split()]
    return Query(_grammar(language.grammar), "\n".join(patterns))


def _parsed(language: Language, source: bytes) -> Parsed:
    from tree_sitter import Parser

    # A parser of its own, because calls that run side by side parse in threads.
    return Parsed(language, source, Parser(_grammar(language.grammar)).parse(source).root_node)


def _unreadable_bytes(parsed: Parsed) -> int:
    return sum(1 + node.end_byte - node.start_byte for node in parsed.errors())


@cache
def _grammar(name: str) -> "tree_sitter.Language":
    import tree_sitter

    module, _, function = name.partition(".")
    return tree_sitter.Language(getattr(import_module(f"tree_sitter_{module}"), function)())
