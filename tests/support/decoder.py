"""A scripted stand-in for the local model, for the guided style."""

from collections import deque

from agent_ls.models.calls import make_call
from agent_ls.ports import IN_PROCESS, Finish, ModelInfo, Sampled
from agent_ls.protocol.events import TextDelta


class ScriptedDecoder:
    def __init__(self, intent, samples, parameters=10**9):
        self.info, self.decoder = ModelInfo("scripted", IN_PROCESS, 8000, parameters), self
        self.intent, self.samples, self.prompts, self.calls = intent, deque(samples), [], deque()
        self.replies = deque()
        """The parts of each native reply. When there are none left, every call fails."""

    async def prepare(self, report=None, *_):
        pass

    close = read_ahead = prepare

    async def choose(self, messages, forced, options):
        return [1.0 if option.strip() == self.intent else 0.001 for option in options]

    async def sample(self, messages, sample):
        self.prompts.append(messages[-1].text)
        yield TextDelta(text=self.samples.popleft())
        yield Sampled()

    async def call(self, messages, tools):
        yield self.calls.popleft()

    async def stream(self, messages, tools):
        failing = [make_call("edit_file", {"path": f"missing-{len(messages)}"})]
        reply = self.replies.popleft() if self.replies else failing
        for part in reply:
            yield part
        if not any(isinstance(part, Finish) for part in reply):
            yield Finish()
