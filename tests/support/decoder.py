"""A scripted stand-in for the local model, for the guided style."""

import json
from collections import deque

from agent_ls.models.calls import make_call
from agent_ls.ports import IN_PROCESS, Finish, Fork, ModelInfo
from agent_ls.protocol.events import TextDelta


class ScriptedDecoder:
    """`kinds` has a label with its arguments for each sentence, as in "a move: a -> b | a change"."""

    is_calibrated = True

    def __init__(self, kinds, samples, parameters=10**9):
        self.info, self.decoder = ModelInfo("scripted", IN_PROCESS, 8000, parameters), self
        self.kinds = deque(kinds.split(" | "))
        self.samples, self.calls = deque(samples), deque()
        self.prompts = []
        """These are the last messages of the requests for code or for an answer."""
        self.heard = []
        """This is all that it was given."""
        self.restatement = None
        """Without one, the message is its own restatement."""
        self.plan = " see to it"
        self.prefers = []
        """Of other options, it picks those that start with one of these words."""
        self.doubts = []
        """As a judge, it would leave these alone."""
        self.when = " right away"
        """As a judge, it says that a file is to be deleted then."""
        self.line_forks = []
        self.replies = deque()
        """These are the parts of each native reply. When there are none left, every call fails."""
        self._arguments = ""

    async def prepare(self, report=None, *_):
        pass

    close = read_ahead = prepare

    async def choose(self, messages, forced, options):
        self.heard.append((messages, forced, options))
        if " a question" in options:
            label, _, self._arguments = self.kinds[0].partition(":")
            self.kinds.rotate(-1)
            return [float(option.strip(" :") == label) for option in options]
        if " left" in options:
            subject = forced.rpartition(" So now ")[2]
            is_doubted = any(each in subject for each in self.doubts)
            return [float((option == " left") == is_doubted) for option in options]
        if " right away" in options:
            return [float(option == self.when) for option in options]
        weights = [1 + 1000 * option.startswith(tuple(self.prefers)) for option in options]
        return [weight / sum(weights) for weight in weights]

    async def sample(self, messages, sample):
        self.heard.append((messages, sample))
        yield TextDelta(text=self._text_after(messages, sample.forced))
        yield Finish()

    async def forks(self, messages, dictation):
        self.heard.append((messages, dictation))
        self.dictation = dictation
        for line, text in self.line_forks:
            if line in dictation.open_lines:
                yield Fork(line, text, 0.1)
        yield Finish()

    async def call(self, messages, tools):
        yield self.calls.popleft()

    async def stream(self, messages, tools):
        failing = [make_call("edit_file", {"path": f"missing-{len(messages)}"})]
        reply = self.replies.popleft() if self.replies else failing
        for part in reply:
            yield part
        if not any(isinstance(part, Finish) for part in reply):
            yield Finish()

    def _text_after(self, messages, forced):
        if forced.endswith("In short:"):
            message, _ = json.JSONDecoder().raw_decode(forced.rpartition("\nMessage: ")[2])
            return self.restatement or message
        if forced.endswith(":"):
            return self._arguments
        if forced.endswith(("I will", "is that")):
            return self.plan
        self.prompts.append(messages[-1].text)
        begun = forced.rpartition("```")[2].partition("\n")[2]
        return self.samples.popleft().removeprefix(begun) if self.samples else ""
