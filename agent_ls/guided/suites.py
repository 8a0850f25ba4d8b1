"""Finds the command that runs a project's tests, and reads what it prints."""

import posixpath
import re
import shlex

from agent_ls.guided.project import Project, is_prose, is_test
from agent_ls.guided.request import Request
from agent_ls.guided.units import blocks
from agent_ls.wording import shortened
from agent_ls.workspace.diff import split_lines

_RUNNER = r"(?:python[\d.]*|pytest|node|npm|pnpm|yarn|make|cargo|go|bash|sh|uv|mvn|\./[\w./-]+)"
_ARGUMENT = r" +(?!\d)(?:-[mks] +[\w./]*\w|[\w./:=-]*[./:=_-][\w./:=-]*[\w/]|(?:tests?|run|check|discover|pytest)\b)"
_IN_PLAIN_WORDS = re.compile(rf"(?:\b(?:[Rr]un|with|using|via)|:) +({_RUNNER}(?:{_ARGUMENT})++|pytest\b)")
"""A command without backticks ends at the first word that looks like English."""
_NOISE = re.compile(
    r"^\s*(?:ok\b|✔|[-=.~^ ]*$|# (?:Subtest|tests|suites|pass|cancelled|skipped|todo|duration)|TAP version|1\.\.\d|> |"
    r"(?:duration_ms|failureType|code|name|operator|type|stack):|Traceback|Ran \d)|node:|site-packages|\.\.\. ok$"
)
_FAILURE_CHARACTERS = 800
_TEST_CHARACTERS = 900


def command_for(request: Request, project: Project) -> str | None:
    texts = project.texts
    if given := re.search(rf"`({_RUNNER}(?: [^`\n]*)?)`", request.text) or _IN_PLAIN_WORDS.search(request.text):
        return given[1]
    for readme in filter(is_prose, texts):
        for line in re.findall(rf"(?:^[ \t$]*|`)({_RUNNER}(?: [^`\n#]*)?)(?:`|#|$)", texts[readme], re.MULTILINE):
            if "test" in line and not re.search(r"\b(?:install|the|to)\b", line):
                return str(line).strip()
    manifests = (
        ("package.json", '"test"', "npm test"),
        ("Makefile", "\ntest:", "make test"),
        ("Cargo.toml", "", "cargo test"),
        ("go.mod", "", "go test ./..."),
    )
    for name, sign, command in manifests:
        if name in texts and sign in f"\n{texts[name]}":
            return command
    tests = [name for name in (*request.named, *texts) if is_test(name) and texts.get(name)]
    return next(filter(None, (_command_for_file(name, texts[name]) for name in tests)), None)


def _command_for_file(name: str, text: str) -> str | None:
    if name.endswith(".py") and "def test" in text:
        folder = shlex.quote(posixpath.dirname(name) or ".")
        return f"python3 -m unittest discover -s {folder}" if "unittest" in text else "python3 -m pytest -q"
    if name.endswith((".js", ".mjs")):
        return "node --test"
    return f"bash {shlex.quote(name)}" if name.endswith(".sh") else None


def failure_in(output: str, root: str) -> str:
    lines = (line.rstrip() for line in output.replace(f"{root}/", "").split("\n") if not _NOISE.search(line))
    return shortened("\n".join(line for line in lines if not line.startswith("[")), _FAILURE_CHARACTERS)


def failing_test(failure: str, project: Project) -> str:
    """The source of the test that the output points to, by its line or else by its words."""
    found: list[tuple[int, str]] = []
    for name in filter(is_test, project.texts):
        lines = split_lines(project.texts[name])
        numbers = re.findall(rf'{re.escape(posixpath.basename(name))}(?::|", line )(\d+)', failure)
        spans = blocks(lines, range(len(lines)))
        for span in (part for whole in spans for part in (blocks(lines, whole) if len(whole) > 15 else [whole])):
            text = "".join(lines[span.start : span.stop])
            phrases = re.findall(r"""(?:def |["'])([^"'\n(]{8,})""", text)
            merit = 3 * sum(int(number) - 1 in span for number in numbers) + sum(each in failure for each in phrases)
            found += [(merit, text)] if merit else []
    return shortened(max(found, default=(0, ""))[1].rstrip(), _TEST_CHARACTERS)
