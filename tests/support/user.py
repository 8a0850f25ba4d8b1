"""A user at a front end: sends prompts, answers questions from a script, and keeps the events."""

import asyncio
import inspect
from collections import deque

from agent_ls.protocol.methods import ApproveResult, AskResult, CancelParams, PromptParams, SessionParams
from agent_ls.service import Service
from agent_ls.settings import load_settings

ALLOW, DENY = {"decision": "allow"}, {"decision": "deny"}


async def until(condition, seconds=20):
    async with asyncio.timeout(seconds):
        while not (found := condition()):
            await asyncio.sleep(0.005)
    return found


async def never(params):
    await asyncio.Event().wait()


class Turn(list):
    """The events of one turn, as they cross the wire."""

    def of(self, kind):
        return [event for event in self if event["type"] == kind]

    @property
    def text(self):
        return "".join(event["text"] for event in self.of("text_delta"))

    @property
    def notices(self):
        return "\n".join(event["text"] for event in self.of("notice"))

    @property
    def stop_reason(self):
        (ended,) = self.of("turn_ended")
        return ended["stopReason"]


class User:
    """Subclasses supply the transport."""

    patience = 20

    def __init__(self):
        self.session_id = None
        self.envelopes, self.approvals, self.asks = [], [], []
        self.answers = deque()
        """Each is an answer, or a function from the question to one. With none left, the answer is no."""

    def will_answer(self, *answers):
        self.answers.extend(answers)

    def events(self, turn_id=None):
        return Turn(each["event"] for each in self.envelopes if turn_id in (None, each.get("turnId")))

    async def ended(self, turn_id):
        await until(lambda: self.events(turn_id).of("turn_ended"), self.patience)
        return self.events(turn_id)

    async def sees(self, kind):
        return await until(lambda: self.events().of(kind), self.patience)

    async def says(self, text, **more):
        return await self.ended(await self.send(text, **more))

    async def answer(self, questions, params, default):
        questions.append(params)
        answer = self.answers.popleft() if self.answers else default
        answer = answer(params) if callable(answer) else answer
        return await answer if inspect.isawaitable(answer) else answer


class ServiceUser(User):
    """Calls the service in this process."""

    def __init__(self, folders, **flags):
        super().__init__()
        self.service = Service(load_settings(flags), self, folders)
        self.snapshot = self.service.new_session().to_wire()
        self.session_id = self.snapshot["sessionId"]

    def event(self, params):
        self.envelopes.append(params.to_wire())

    async def approve(self, params):
        return ApproveResult.model_validate(await self.answer(self.approvals, params.to_wire(), DENY))

    async def ask(self, params):
        return AskResult.model_validate(await self.answer(self.asks, params.to_wire(), {}))

    async def send(self, text, **more):
        return self.service.prompt(PromptParams(session_id=self.session_id, text=text, **more)).turn_id

    async def cancel(self, scope="turn"):
        self.service.cancel(CancelParams(session_id=self.session_id, scope=scope))

    async def load(self, session_id=None):
        return self.service.load_session(SessionParams(session_id=session_id or self.session_id)).to_wire()

    async def close(self):
        await self.service.close()
