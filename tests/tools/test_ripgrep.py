"""grep gives the same results with ripgrep and without it."""

import os

import psutil
import pytest
import regex
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from agent_ls.ports import Buffer
from agent_ls.tools import search
from agent_ls.tools.matching import matches_in_context
from agent_ls.tools.ripgrep import ruling_out
from agent_ls.workspace import disk
from agent_ls.workspace.skim import skim
from tests.support.git import commit_all
from tests.support.model_server import call
from tests.support.requirements import program
from tests.support.user import until

JAPANESE = "# ソースコードの表示をするためのテストです。\nneedle = '表示x'\n"
FILES = {
    "plain.py": "def f(x):\n    return {needle: 12345}\n",
    "other.py": "nothing here\n",
    "crlf.txt": "needle\r\nend\r\n",
    "cr.txt": "start\rneedle\rend",
    "marked.txt": "\ufeffneedle café\n",
    "western.txt": "needle café crème\n".encode("cp1252"),
    "japanese.txt": JAPANESE.encode("cp932"),
    "damaged.txt": "ééé needle caf".encode() + b"\xff\n",
    "kelvin.txt": "\u212aelvin ٣٣٣٣٣\n",
    "wide.txt": "needle café\n".encode("utf-16"),
    "wide-unmarked.txt": "needle café\n".encode("utf-16-be"),
    "wide-without-nul.txt": "表示表示".encode("utf-16"),
    "wider.txt": "needle\n".encode("utf-32"),
    "late-nul.txt": "x\n" * 5000 + "\0needle\n",
    "image.png": b"\x89PNG\0\0\0\rneedle",
    "-odd\nname": "needle\n",
    ".hidden": "needle\n",
    ".env": "needle\n",
    ".ignore": "plain.py\n",
    ".gitignore": "*.log\n{plain,x}.py\n",
    "a.log": "needle\n",
}
PATTERNS = [
    *("needle", "^needle$", r"\bneedle\b", "caf.$", r"caf\w", "café", "(?i)CAFÉ", "(?i)kelvin", r"\d{5}", "'..x'"),
    *("表示表示", "[^a-z ]{2}x", r"(?P<name>def|class) \w+\(", "{needle", r"ne++dle|nothing", "(?<=ne)edle"),
    *(r"(e)\1dle", r"\p{Han}", "[[:digit:]]{5}", "(?:neidle){e<=1}", r"needle\nend", "ne{,2}dle", "^|x"),
]


@pytest.fixture
def files_read(monkeypatch):
    """By name. The environment has ripgrep."""
    monkeypatch.setenv("PATH", os.path.dirname(program("rg")) + os.pathsep + os.environ["PATH"])
    names = []
    monkeypatch.setattr(search, "skim", lambda path: names.append(os.path.basename(path)) or skim(path))
    return names


def impostor(folder, script, monkeypatch):
    folder.mkdir(exist_ok=True)
    (folder / "rg").write_text(f"#!/bin/sh\n{script}\n")
    (folder / "rg").chmod(0o755)
    monkeypatch.setenv("PATH", f"{folder}{os.pathsep}{os.environ['PATH']}")


async def test_the_results_are_the_same_without_ripgrep(run, write, files_read, monkeypatch):
    for name, content in FILES.items():
        write(name, content)
    with_it = {pattern: await run("grep", pattern=pattern) for pattern in PATTERNS}
    monkeypatch.setenv("PATH", "")
    assert {pattern: await run("grep", pattern=pattern) for pattern in PATTERNS} == with_it
    assert [pattern for pattern, result in with_it.items() if "\n  " not in result] == []
    left_out = {name for name in FILES if f"{name}\n" not in with_it["needle"]}
    assert left_out == {
        *("other.py", "kelvin.txt", "wide-without-nul.txt", "image.png", ".env", ".ignore", ".gitignore", "a.log")
    }


def test_skimming_gives_the_text_that_reading_does(write):
    for name, content in FILES.items():
        path = write(name, content)
        assert skim(str(path)) == disk.read(path).text


@pytest.mark.parametrize("pattern", ["needle", r"(?i)^\s*NE+[c-e]le\b|x{3}", "(?<=ne)edle"])
async def test_only_what_may_match_is_read_and_a_buffer_outranks_the_disk(run, write, root, files_read, pattern):
    write("hit", "needle\n")
    write("miss", "hay\n")
    await run("list_files")
    buffers = {write("typed", "hay\n"): "needle\n", write("erased", "needle\n"): "hay\n", root / "new": "needle\n"}
    for path, text in buffers.items():
        run.user.service.buffers.update(Buffer(path.as_uri(), text, 1))
    assert await run("grep", pattern=pattern) == "hit\n  1: needle\ntyped\n  1: needle\nnew\n  1: needle"
    assert files_read == ["hit"]


@pytest.mark.parametrize("script", ["echo 'unknown flag' >&2; exit 2", "kill -9 $$"])
async def test_a_failing_ripgrep_loses_nothing(run, write, tmp_path, monkeypatch, script):
    write("f", "needle\n")
    impostor(tmp_path / "bin", script, monkeypatch)
    assert await run("grep", pattern="needle") == "f\n  1: needle"


async def test_the_config_of_ripgrep_has_no_say(run, write, monkeypatch):
    write("f", "needle\n")
    monkeypatch.setenv("RIPGREP_CONFIG_PATH", str(write("../config", "--invert-match\n")))
    assert await run("grep", pattern="needle") == "f\n  1: needle"


@pytest.mark.parametrize("has_ripgrep", [True, False])
@pytest.mark.parametrize("name", ["-e", "a\nb/c", "[a]*.{b,c}", "cafe\u0301", "caf\udce9", ":(top)x", "a\\b"])
async def test_a_tracked_file_that_is_ignored_is_searched(run, write, root, monkeypatch, name, has_ripgrep):
    write(name, "needle\n")
    write(f"target/{name}", "needle\n")
    commit_all(root)
    write(".gitignore", "*\n")
    if not has_ripgrep:
        monkeypatch.setattr(search, "program_outside", lambda name, roots: None)
    shown = name.replace("\udce9", "\ufffd")
    assert await run("grep", pattern="needle") == f"{shown}\n  1: needle\ntarget/{shown}\n  1: needle"


async def test_a_ripgrep_in_the_workspace_is_not_started(run, write, root, monkeypatch):
    write("f", "needle\n")
    impostor(root / "bin", f"touch {root}/started", monkeypatch)
    assert await run("grep", pattern="needle") == "f\n  1: needle"
    assert not (root / "started").exists()


async def test_a_cancel_ends_ripgrep(start, model, write, tmp_path, monkeypatch):
    write("f", "needle\n")
    noted = tmp_path / "pid"
    impostor(tmp_path / "bin", f"echo $$ > {noted}; exec sleep 100", monkeypatch)
    model.script(call("grep", pattern="needle"))
    user = start()
    turn_id = await user.send("go")
    pid = int(await until(lambda: noted.exists() and noted.read_text()))
    await user.cancel()
    assert (await user.ended(turn_id)).stop_reason == "cancelled"
    await until(lambda: not psutil.pid_exists(pid))


SYNTAX = [
    *"ak.|()^$*+?{}[]-é表 ",
    *("(?:", "(?i)", "(?=", "(?!", "(?<=", "(?<!", "{2}", "{1,}", "{,2}", "[^a]", "[a-k]", "&&"),
    *(f"\\{each}" for each in "wWsSdbBAZn.(<"),
]


@settings(max_examples=300, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.lists(st.sampled_from(SYNTAX), min_size=1, max_size=5).map("".join),
    st.lists(st.text("aAk\u212a1 .({<&é表\u00a0\r\n", min_size=1, max_size=6), min_size=6, max_size=6),
)
def test_ripgrep_rules_out_no_file_that_matches(root, write, pattern, texts):
    try:
        compiled = regex.compile(pattern, regex.MULTILINE)
    except regex.error:
        return
    for number, text in enumerate(texts):
        for codec in ("utf-8", "utf-16", "gb18030"):
            write(f"{number}.{codec}", text.encode(codec))
    with ruling_out(program("rg"), pattern, [], [root], lambda: None) as ruled_out:
        for path in ruled_out():
            assert list(matches_in_context(compiled, skim(path) or "", 0)) == []
