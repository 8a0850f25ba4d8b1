"""An editor on the ACP SDK's own client, attached to the real `agent-ls --acp`."""

import asyncio
import inspect
import sys
from collections import deque
from pathlib import Path

import pytest
from acp import RequestError, connect_to_agent, schema

FILES = {"fs": {"readTextFile": True, "writeTextFile": True}}


def choose(label):
    """Answers a permission request with the first option whose name starts so."""

    def answer(request):
        option = next(each for each in request["options"] if each["name"].startswith(label))
        return {"outcome": "selected", "optionId": option["optionId"]}

    return answer


class Reply(list):
    """The updates that came before a request's answer."""

    stop_reason = None

    def of(self, kind):
        return [update for update in self if update["sessionUpdate"] == kind]

    def chunks(self, kind):
        return "".join(update["content"]["text"] for update in self.of(f"{kind}_chunk"))

    @property
    def text(self):
        return self.chunks("agent_message")

    @property
    def calls(self):
        """Each call as the editor ends up showing it."""
        rows = {}
        for update in self:
            if update["sessionUpdate"] == "tool_call":
                assert update["toolCallId"] not in rows
                rows[update["toolCallId"]] = dict(update)
            elif update["sessionUpdate"] == "tool_call_update":
                rows[update["toolCallId"]] |= update
        return list(rows.values())


class AcpEditor:
    """It shows a file with LF line ends and no byte order mark, and saves what it is given as UTF-8."""

    def __init__(self):
        self.frames = []
        """All that the agent has sent, in order."""
        self.unsaved, self.written = {}, []
        self.answers = deque()
        """Each is an answer, or a function from the request to one."""
        self.after_read = None
        self.saves = True

    async def start(self, flags, capabilities, program=("-m", "agent_ls")):
        pipe = asyncio.subprocess.PIPE
        self.process = await asyncio.create_subprocess_exec(
            sys.executable, *program, "--acp", *flags, stdin=pipe, stdout=pipe, stderr=pipe
        )
        self.agent = connect_to_agent(
            self, self.process.stdin, self.process.stdout, use_unstable_protocol=True, observers=[self._observe]
        )
        self.greeting = await self.agent.initialize(1, schema.ClientCapabilities.model_validate(capabilities))

    async def close(self):
        self.process.stdin.close()
        complaints = await self.process.stderr.read()
        status = await self.process.wait()
        await self.agent.close()
        assert status == 0
        assert complaints == b""

    async def open(self, folder, **more):
        self.opened = await self.agent.new_session(cwd=str(folder), **{"mcp_servers": []} | more)
        self.session_id = self.opened.session_id
        return self.session_id

    async def load(self, folder, session_id):
        self.session_id, start = session_id, len(self.frames)
        await self.agent.load_session(cwd=str(folder), session_id=session_id, mcp_servers=[])
        return self._reply(start, session_id, "modes")

    async def says(self, *blocks, session_id=None):
        session_id, start = session_id or self.session_id, len(self.frames)
        blocks = [{"type": "text", "text": block} if isinstance(block, str) else block for block in blocks]
        response = await self.agent.prompt(session_id=session_id, prompt=blocks)
        reply = self._reply(start, session_id, "stopReason")
        reply.stop_reason = response.stop_reason
        return reply

    def will_answer(self, *answers):
        self.answers.extend(answers)

    def asked(self, method):
        return [frame["params"] for frame in self.frames if frame.get("method") == method]

    @property
    def updates(self):
        return Reply(params["update"] for params in self.asked("session/update"))

    def _observe(self, event):
        if event.direction == "incoming":
            self.frames.append(event.message)

    def _reply(self, start, session_id, result_key):
        end = max(index for index, frame in enumerate(self.frames) if result_key in frame.get("result", {}))
        sent = [frame["params"] for frame in self.frames[start:end] if frame.get("method") == "session/update"]
        return Reply(params["update"] for params in sent if params["sessionId"] == session_id)

    async def _answer(self, method):
        answer = self.answers.popleft()
        answer = answer(self.asked(method)[-1]) if callable(answer) else answer
        return await answer if inspect.isawaitable(answer) else answer

    async def session_update(self, **_):
        """The frames have it."""

    async def request_permission(self, **_):
        return {"outcome": await self._answer("session/request_permission")}

    async def create_elicitation(self, **_):
        return await self._answer("elicitation/create")

    async def read_text_file(self, path, **_):
        path = Path(path)
        if path not in self.unsaved and not path.exists():
            raise RequestError.resource_not_found(str(path))
        text = self.unsaved[path] if path in self.unsaved else path.read_text("utf-8-sig", "replace")
        if self.after_read:
            self.after_read()
        return {"content": text}

    async def write_text_file(self, path, content, **_):
        path = Path(path)
        if path.name == "locked.py":
            raise RequestError(-32603, "The buffer is read-only")
        self.written.append(path.name)
        self.unsaved[path] = content
        if self.saves:
            path.write_bytes(self.unsaved.pop(path).encode())


@pytest.fixture
async def attach(root, model):
    """Starts the agent with an editor attached, and opens a session in `root`."""
    editors = []

    async def attach(*flags, capabilities=FILES, opens=True, **options):
        editors.append(editor := AcpEditor())
        source = () if "--provider" in flags else ("--base-url", model.url)
        await editor.start([*source, *flags], capabilities, **options)
        if opens:
            await editor.open(root)
        return editor

    yield attach
    for editor in editors:
        await editor.close()
