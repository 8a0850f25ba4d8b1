"""`kill -9` at any moment loses nothing."""

import json
import os
import random
import re
import shutil
import signal
import subprocess
import sys
from collections import Counter

import pytest

from agent_ls.tools.base import Tool
from tests.support.killer import SPEC_BUILT_ONCE
from tests.support.model_server import call, calls, say
from tests.support.processes import running
from tests.support.requirements import REPOSITORY
from tests.support.user import until

KILLS = 220
BIG = b"more than one buffer\n" * 500
BEFORE = {
    "edited": b"\xef\xbb\xbfone\r\ntwo\r\n",
    "replaced": BIG,
    "linked": b"a long first line\nend\n",
    "old/moved": b"moved\n",
    "doomed/a": b"\0binary",
    "doomed/b": b"b\n",
    "patched": b"x\n",
    "dropped": b"gone\n",
}
PATCH = (
    "--- a/patched\n+++ b/patched\n@@\n-x\n+y\n--- a/edited\n+++ b/edited\n@@\n-two\n+2\n"
    "--- /dev/null\n+++ b/made/by patch\n@@\n+p\n--- a/dropped\n+++ /dev/null\n@@\n-gone\n"
)
TURNS = {
    "first": [
        *(("read_file", {"path": name}) for name in ("edited", "replaced", "linked", "patched", "dropped")),
        ("edit_file", {"path": "edited", "old_string": "one", "new_string": "one more"}),
        ("write_file", {"path": "replaced", "content": BIG.upper().decode()}),
        ("write_file", {"path": "new/deep/file", "content": "new\n"}),
        ("rename", {"path": "old", "new_path": "renamed"}),
    ],
    "second": [
        ("apply_patch", {"patch": PATCH}),
        ("edit_file", {"path": "linked", "old_string": "a long first line", "new_string": "short"}),
        ("delete", {"path": "doomed"}),
    ],
}
AFTER = {
    "first": BEFORE
    | {"edited": b"\xef\xbb\xbfone more\r\ntwo\r\n", "replaced": BIG.upper(), "new/deep/file": b"new\n"}
    | {"old/moved": None, "renamed/moved": b"moved\n"}
}
AFTER["second"] = (
    AFTER["first"]
    | {
        "edited": b"\xef\xbb\xbfone more\r\n2\r\n",
        "patched": b"y\n",
        "made/by patch": b"p\n",
        "linked": b"short\nend\n",
    }
    | dict.fromkeys(("dropped", "doomed/a", "doomed/b"))
)


def files(root):
    return {str(path.relative_to(root)): path.read_bytes() for path in root.rglob("*") if path.is_file()}


def tree(root):
    return files(root), {path.relative_to(root): path.stat().st_mode for path in root.rglob("*")}


def existing(state):
    return {name: data for name, data in state.items() if data is not None}


def torn(state):
    """The files that hold what they never should, litter among them."""
    versions = (BEFORE, *AFTER.values())
    return [name for name in {*state, *BEFORE} if state.get(name) not in [each.get(name) for each in versions]]


def reply(request):
    last = request["messages"][-1]
    return calls(*TURNS[last["content"]], text="On it.") if last["content"] in TURNS else say("Do", "ne.")


def lay_out(folder):
    shutil.rmtree(folder, ignore_errors=True)
    root = folder / "project"
    for name, data in BEFORE.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(data)
    (root / "doomed/empty").mkdir()
    (root / "doomed").chmod(0o700)
    os.link(root / "linked", folder / "twin")
    return root


class Killer:
    """Runs both turns and an undo in a fresh workspace."""

    def __init__(self, process, model, folder, monkeypatch):
        self._process, self._model, self._folder, self._monkeypatch = process, model, folder, monkeypatch
        (folder / "typed").write_text("first\nsecond\n/undo\n")

    def survey(self):
        root = self._begin(0)
        states = json.loads(self._process.stdout.readline())
        assert files(root) == existing(AFTER["first"])
        return states

    def kills(self, lines):
        """The workspace after each kill, and what the model had been asked. The next run goes on meanwhile."""
        roots = (self._begin(number % 2, line=line) for number, line in enumerate(lines))
        upcoming = next(roots)
        while root := upcoming:
            assert json.loads(self._process.stdout.readline()) == -signal.SIGKILL
            sent = (request["messages"] for request in list(self._model.requests))
            asked = {each[-1]["content"] for each in sent} & TURNS.keys()
            upcoming = next(roots, None)
            self._monkeypatch.setenv("AGENT_LS_HOME", str(root.parent / "home"))
            yield root, asked

    def _begin(self, number, **more):
        root = lay_out(self._folder / str(number))
        self._model.requests.clear()
        flags = ["--repl", "--auto", "--tool", "apply_patch", "--base-url", self._model.url]
        request = {"folder": str(root.parent), "input": str(self._folder / "typed"), "flags": flags, **more}
        print(json.dumps(request), file=self._process.stdin, flush=True)
        return root


@pytest.fixture
def killer(model, tmp_path, monkeypatch):
    model.fallback, model.pages["/v1/models"] = reply, {"data": [{"id": "scripted", "max_model_len": 10**6}]}
    monkeypatch.setattr(Tool, "spec", SPEC_BUILT_ONCE)
    command, pipe = [sys.executable, "-m", "tests.support.killer"], subprocess.PIPE
    with subprocess.Popen(command, cwd=REPOSITORY, stdin=pipe, stdout=pipe, text=True) as process:
        yield Killer(process, model, tmp_path.resolve(), monkeypatch)


def spread(states):
    """Lines at random, but each in a state of the disk of its own, for as long as there are such states."""
    chance, lines = random.Random(1), list(range(len(states)))
    chance.shuffle(lines)
    taken, rank = Counter(), {}
    for line in lines:
        taken[states[line]] += 1
        rank[line] = taken[states[line]]
    return sorted(lines, key=rank.get)[:KILLS]


@pytest.mark.slow
async def test_a_kill_at_any_line_leaves_whole_files_and_a_conversation_that_resumes_and_undoes(
    killer, start, tmp_path
):
    states, original = [state for state, _ in killer.survey()], tree(lay_out(tmp_path / "original"))
    lines, outcomes, mended = spread(states), set(), set()
    assert len(lines) == KILLS
    assert len({states[line] for line in lines}) == min(KILLS, states[-1])
    for line, (root, asked) in zip(lines, killer.kills(lines), strict=True):
        mended.update(re.sub(r".*\.agent-ls-\w+\.tmp", "litter", name) for name in torn(files(root)))
        if not any(log.stat().st_size for log in root.parent.glob("home/sessions/*.ndjson")):
            assert tree(root) == original, line
            assert asked == set(), line
            continue
        user = start([root], resume="last", auto=True)
        left, stored = files(root), [entry["event"] for entry in user.snapshot["events"]]
        assert torn(left) == [], line
        assert len({"old/moved", "renamed/moved"} & left.keys()) == 1, line
        assert {event["text"] for event in stored if event["type"] == "user_message"} >= asked, line
        if stored and stored[-1]["stopReason"] == "cancelled":
            assert "ended in the middle of this turn" in stored[-2]["text"], line
        turn = await user.says("go on")
        assert turn.text == "Done.", line
        assert turn.of("tool_started") == [], line
        assert files(root) == left, line
        while "no turn to undo" not in (undone := await user.says("/undo")).notices:
            assert undone.stop_reason == "end_turn", (line, undone.notices)
        assert tree(root) == original, line
        await user.close()
        outcomes.add(frozenset(left.items()))
    assert len(outcomes) >= 12  # The files as they are after each single step.
    assert mended == {"litter", "linked"}  # Only a file with hard links is written in place.


async def test_the_diff_leaves_out_a_change_that_a_kill_prevented(killer, start):
    ((root, _),) = killer.kills([[has_litter for _, has_litter in killer.survey()].index(True)])
    user = start([root], resume="last", auto=True)
    assert (await user.says("/diff")).notices.endswith("This conversation leaves no file changed.")
    await user.says("first")
    assert (await user.says("/diff")).notices.count("+one more") == 1


async def test_the_diff_has_a_change_that_was_made_just_before_a_kill(killer, start):
    litter = [has_litter for _, has_litter in killer.survey()]
    ((root, _),) = killer.kills([litter.index(False, litter.index(True)) + 1])
    user = start([root], resume="last")
    assert [entry["event"]["type"] for entry in user.snapshot["events"]].count("tool_result") == 5  # The reads.
    assert "+one more" in (await user.says("/diff")).notices


async def test_a_new_conversation_clears_up_after_a_killed_one_and_says_so(killer, start):
    ((root, _),) = killer.kills([[has_litter for _, has_litter in killer.survey()].index(True)])
    assert len(torn(files(root))) == 1
    notices = (await start([root]).says("hello")).notices
    assert files(root) == BEFORE
    assert "while it was changing edited" in notices
    assert "/undo" in notices
    assert (await start([root]).says("hello")).notices == ""


@pytest.mark.parametrize("flags", [(), ("--no-sandbox",)])
async def test_a_command_does_not_outlive_a_killed_process(launch, model, flags):
    editor, nap = await launch("--auto", "--allow-shell", *flags), f"60.{os.getpid()}"
    model.script(call("run_command", command=f"trap '' TERM; setsid sleep {nap} & sleep {nap}"))
    await editor.send("run")
    await until(lambda: len(running(nap)) == 2)
    editor.process.kill()
    await until(lambda: not running(nap))


async def test_what_a_command_did_before_a_kill_is_undone_and_what_the_user_did_after_it_is_not(
    launch, start, model, write, root, home
):
    lost, later, editor = write("lost", "work"), write("later", "old"), await launch("--auto", "--allow-shell")
    model.script(call("run_command", command="rm lost; touch made; sleep 60"))
    await editor.send("run")
    await until((root / "made").exists)
    editor.process.kill()
    (mark,) = await until(lambda: list(home.glob("checkpoints/claims/*.ended")))
    await until(lambda: later.write_text("mine") and later.stat().st_ctime_ns > mark.stat().st_mtime_ns)
    await start(resume="last").says("/undo")
    assert files(root) == {lost.name: b"work", later.name: b"mine"}
