"""Random conversations, in which no gated call may run without leave, and every request must be valid and fit."""

import asyncio
from collections import deque
from itertools import count

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import invariant, precondition, rule

from tests.support.model_server import calls, fail, request_tokens, say, stall
from tests.support.state_machine import ServiceMachine
from tests.support.user import ServiceUser, until

WINDOW = 3000
KINDS = st.sampled_from(["read", "write", "touch", "mkdir", "push"])
READS = st.sampled_from([["read"] * 3, ["read"] * 9])
SCOPES = st.sampled_from(["call", "call", "session", "project"])


class Conversation(ServiceMachine):
    """Each gated call leaves a file of its own, so what ran is read from the disk, not from the product's word."""

    def __init__(self):
        super().__init__()
        (self.root / "big.txt").write_text("some words on a line\n" * 500)
        self.model.fallback = self.reply
        self.steps, self.summary, self.stalled = deque(), "a summary", False
        self.numbers, self.kinds, self.excused = count(), {}, set()
        self.standing = set()
        """Of (decision, scope, kind)."""
        self.runner.run(self.open())

    async def open(self, resume=None):
        self.user = ServiceUser([self.root], base_url=self.model.url, ctx_size=WINDOW, allow_shell=True, resume=resume)
        self.user.answer = self.wait_for_answer
        self.auto, self.question, self.turn_id = False, None, None

    async def wait_for_answer(self, questions, params, default):
        self.question = params, asyncio.get_running_loop().create_future()
        try:
            return await self.question[1]
        finally:
            self.question = None

    def reply(self, request):
        if "tools" not in request:
            return fail(500, "boom") if self.summary is None else say(self.summary)
        step = self.steps.popleft() if self.steps else "done"
        if step == "stall":
            self.stalled = True
            return stall("half")
        return say(step) if isinstance(step, str) else calls(*map(self.make_call, step))

    def make_call(self, kind):
        name = f"ran-{next(self.numbers)}"
        self.kinds[name] = kind
        if kind == "read":
            return "read_file", {"path": "big.txt", "offset": len(self.kinds) % 300 + 1}
        if kind == "write":
            return "write_file", {"path": name, "content": "x"}
        return "run_command", {"command": f"touch {name} && git push" if kind == "push" else f"{kind} {name}"}

    def act(self, action):
        """Does something, and then lets the agent run until it is idle or waits for someone."""

        async def settle():
            await action()
            await until(lambda: self.idle or self.stalled or (self.question and not self.question[1].done()))

        self.runner.run(settle())
        self.check_what_ran()

    @property
    def idle(self):
        return self.turn_id is None or bool(self.user.events(self.turn_id).of("turn_ended"))

    def check_what_ran(self):
        for name in {path.name for path in self.root.glob("ran-*")} - self.excused:
            kind = self.kinds[name]
            held = {(decision, each) for decision, _, each in self.standing}
            assert ("deny", kind) not in held, name
            assert ("allow", kind) in held or (self.auto and kind != "push"), name
            self.excused.add(name)

    def send(self, text, steps=()):
        async def action():
            await self.stop()
            self.steps = deque(steps)
            self.turn_id = await self.user.send(text)

        self.act(action)

    async def stop(self):
        await self.user.cancel()
        await until(lambda: self.idle)
        self.stalled = False

    @rule(
        words=st.sampled_from([1, 1, 200, 900, 3000]),
        steps=st.lists(st.lists(KINDS, min_size=1, max_size=4) | READS, max_size=4),
        ending=st.sampled_from(["done", "", "long " * 500, "stall"]),
    )
    def prompt(self, words, steps, ending):
        self.send("word " * words, [*steps, ending])

    @precondition(lambda self: self.question)
    @rule(decision=st.sampled_from(["allow", "allow", "deny", "cancel"]), scope=SCOPES)
    def answer(self, decision, scope):
        params, future = self.question
        name = params["arguments"].get("path") or params["arguments"]["command"].split()[1]
        kind = self.kinds[name]
        if decision == "allow":
            self.excused.add(name)
        if scope != "call" and decision != "cancel":
            (label,) = (
                each["label"] for each in params["options"] if (each["decision"], each["scope"]) == (decision, scope)
            )
            self.standing.add((decision, scope, kind))
            if "`touch`" in label:
                self.standing.add((decision, scope, "touch"))

        async def action():
            future.set_result({"decision": decision, "scope": scope})

        self.act(action)

    @precondition(lambda self: not self.idle)
    @rule()
    def cancel(self):
        self.act(self.stop)

    @rule(summary=st.sampled_from(["a summary", "long " * 2000, "", None]), now=st.booleans())
    def compact(self, summary, now):
        self.summary = summary
        if now:
            self.send("/compact")

    @rule(word=st.sampled_from(["/undo", "/retry"]))
    def go_back(self, word):
        self.send(word, [["write", "read"]])

    @rule(auto=st.booleans())
    def set_mode(self, auto):
        self.act(lambda: self.user.says(f"/mode {'auto' if auto else 'manual'}"))
        self.auto = auto

    @precondition(lambda self: list(self.home.glob("sessions/*.ndjson")))
    @rule(lost=st.integers(0, 300))
    def crash_and_resume(self, lost):
        """The log stays as it was at this moment, less its last bytes."""
        (log,) = self.home.glob("sessions/*.ndjson")
        data = log.read_bytes()

        async def action():
            await self.user.close()
            log.write_bytes(data[: max(len(data) - lost, data.index(b"\n") + 1)])
            self.standing = {each for each in self.standing if each[1] == "project"}
            self.stalled = False
            await self.open("last")

        self.act(action)

    @invariant()
    def requests_are_valid_and_fit(self):
        assert self.model.problems == []
        assert [tokens for tokens in map(request_tokens, self.model.requests) if tokens > WINDOW] == []
        assert "Internal error" not in str(self.user.envelopes)
        self.model.requests.clear()


TestConversation = Conversation.TestCase
TestConversation.settings = settings(max_examples=40, stateful_step_count=30)
