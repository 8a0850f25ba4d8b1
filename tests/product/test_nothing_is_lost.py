"""Edits, commands, the user's own saves, undo, redo and kills, in any order, never lose a byte."""

import random
import shutil
import subprocess
import sys
import time
from itertools import count

import psutil
import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import invariant, rule

from tests.support.commands import state
from tests.support.model_server import calls, say
from tests.support.processes import is_gone
from tests.support.requirements import program
from tests.support.state_machine import ServiceMachine
from tests.support.user import ServiceUser, until

NAMES = st.sampled_from(["a", "b", "dir/c", "run.log"])
LINES = st.sampled_from(
    [
        *("echo {word} >> {one}", "sed -i '1s/$/ {word}/' {one}", "rm {one}", "mv {one} {other}", "cp {one} {other}"),
        *("chmod +x {one}", "rm -r dir", "mkdir -p dir/{word}", "printf '{word}\\r\\n\\377' > {one}"),
    ]
)
STEPS = st.tuples(st.sampled_from(["write", "edit", "delete", "rename"]) | LINES, NAMES, NAMES)


class Work(ServiceMachine):
    """What is expected comes from looking at the disk, and not from the product's records."""

    def __init__(self):
        program("bwrap")
        super().__init__()
        (self.root / "dir").mkdir()
        for name, text in {"a": "a\n1\n2\n3\n", "dir/c": "c\r\n1\r\n2\r\n", ".gitignore": "*.log\n"}.items():
            (self.root / name).write_bytes(text.encode())
        self.numbers = count()
        self.before_turns, self.before_undos = [], []
        """The files at each such moment, or None if the user has saved something since."""
        self.saved = set()
        """The user's words that no later turn has removed."""
        self.runner.run(self.open())

    async def open(self, resume=None):
        self.user = ServiceUser([self.root], base_url=self.model.url, auto=True, allow_shell=True, resume=resume)

    def says(self, text):
        return self.runner.run(self.user.says(text))

    def contents(self):
        return b" ".join(data for data, _ in state(self.root).values() if data)

    def calls_for(self, kind, one, other):
        word = f"w{next(self.numbers)}"
        changes = {
            "write": ("write_file", {"path": one, "content": f"{word}\n1\n2\n"}),
            "edit": ("edit_file", {"path": one, "old_string": "1\n", "new_string": f"1\n{word}\n"}),
            "delete": ("delete", {"path": one}),
            "rename": ("rename", {"path": one, "new_path": other}),
        }
        command = "run_command", {"command": kind.format(word=word, one=one, other=other)}
        return [("read_file", {"path": one}), changes.get(kind, command)]

    @rule(steps=st.lists(STEPS, min_size=1, max_size=3))
    def turn(self, steps):
        self.before_turns.append(state(self.root))
        self.before_undos.clear()
        self.model.script(*(calls(*self.calls_for(*step)) for step in steps), say("ok"))
        self.says("go")
        self.saved = {word for word in self.saved if word in self.contents()}

    @rule(name=NAMES)
    def save(self, name):
        word, path = f"<mine {next(self.numbers)}>".encode(), self.root / name
        path.parent.mkdir(exist_ok=True)
        with path.open("ab") as file:
            file.write(word + b"\n")
        self.saved.add(word)
        self.forget_states()

    def forget_states(self):
        self.before_turns = [None] * len(self.before_turns)
        self.before_undos = [None] * len(self.before_undos)

    def go(self, command, source, target):
        now = state(self.root)
        turn = self.says(command)
        if turn.stop_reason == "error":
            assert source[-1] is None, turn.notices
            assert state(self.root) == now
        elif source:
            expected = source.pop()
            assert expected is None or state(self.root) == expected
            target.append(now if expected else None)

    @rule()
    def undo(self):
        self.go("/undo", self.before_turns, self.before_undos)

    @rule()
    def redo(self):
        self.go("/redo", self.before_undos, self.before_turns)

    @rule(name=NAMES)
    def undo_a_path_and_redo_it(self, name):
        now = self.contents()
        if self.says(f"/undo {name}").stop_reason == "end_turn":
            self.the_users_words_are_there()
            assert self.says("/redo").stop_reason == "end_turn"
            if None in self.before_turns:
                self.forget_states()
            else:
                assert sorted(self.contents().split()) == sorted(now.split())

    @rule()
    def resume(self):
        async def again():
            await self.user.close()
            await self.open("last" if list(self.folder.glob("home/sessions/*.ndjson")) else None)

        self.runner.run(again())

    @invariant()
    def the_users_words_are_there(self):
        assert [word for word in self.saved if word not in self.contents()] == []
        assert "Internal error" not in str(self.user.envelopes)


TestWork = Work.TestCase
TestWork.settings = settings(max_examples=20, stateful_step_count=20)

KILLS = 60
TURN = [
    ("read_file", {"path": "a.txt"}),
    ("edit_file", {"path": "a.txt", "old_string": "mine", "new_string": "edited"}),
    ("run_command", {"command": "git commit -qam second; for f in notes/*; do echo x > $f; sleep 0.01; done"}),
    ("rename", {"path": "notes", "new_path": "moved"}),
    ("run_command", {"command": "git clean -fdxq; git reset -q --hard HEAD~; touch new"}),
]


@pytest.mark.slow
@pytest.mark.usefixtures("repository")
async def test_kills_at_random_moments_lose_nothing(start, model, write, root, home, sh):
    program("bwrap")
    for name in ("a.txt", "run.log", *(f"notes/{number}" for number in range(8))):
        write(name, f"mine in {name}\n")
    model.fallback = lambda request: calls(*TURN) if request["messages"][-1]["role"] == "user" else say("Done.")
    original, chance, outcomes = state(root), random.Random(1), set()

    async def run(seconds):
        """It is killed so long after its first request. Returns how long it ran from then on."""
        shutil.rmtree(home, ignore_errors=True)
        model.requests.clear()
        flags = ["--auto", "--allow-shell", "--base-url", model.url, "--prompt", "go"]
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        with subprocess.Popen([sys.executable, "-m", "agent_ls", *flags], cwd=root, **quiet) as process:
            await until(lambda: model.requests)
            began = time.monotonic()
            await until(lambda: len(model.requests) > 1 or time.monotonic() > began + seconds)
            lasted, children = time.monotonic() - began, psutil.Process(process.pid).children(recursive=True)
            process.kill()
        await until(lambda: all(is_gone(child.pid) for child in children if "read line" not in _line(child)))
        outcomes.add(str(sorted(state(root).items())))
        user = start(resume="last")
        assert (await user.says("/undo")).stop_reason == "end_turn"
        await user.close()
        assert state(root) == original
        assert sh("git fsck --no-dangling 2>&1") == ""
        sh("git reset -q $(git rev-list --max-parents=0 HEAD)")
        return lasted

    whole = await run(15)
    for _ in range(KILLS):
        await run(chance.uniform(0, whole))
    assert len(outcomes) >= 4


def _line(process):
    try:
        return " ".join(process.cmdline())
    except psutil.Error:
        return ""
