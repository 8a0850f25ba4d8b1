"""The model's process, its server or the editor goes away, or talks nonsense."""

import asyncio
import json
import queue
import socket
import struct
import subprocess
import sys
import threading

import psutil
import pytest

from tests.support.model_server import call, delta, say
from tests.support.processes import WORKER, children_running, is_gone
from tests.support.requirements import REPOSITORY
from tests.support.tiny_model import WITHOUT_END, write_tiny_model
from tests.support.user import until

PIPE = subprocess.PIPE


def framed(body):
    body = body if isinstance(body, bytes) else json.dumps({"jsonrpc": "2.0", **body}).encode()
    return b"Content-Length: %d\r\n\r\n%s" % (len(body), body)


class RawClient:
    """Writes any bytes, and takes nothing but well-formed frames back."""

    def __init__(self, process):
        self.process, self.messages, self._last_id = process, queue.Queue(), 1000
        self.reader = threading.Thread(target=self._read)
        self.reader.start()

    def _read(self):
        output = self.process.stdout
        while header := output.readline():
            assert header.startswith(b"Content-Length: "), header
            while output.readline().strip():
                pass
            self.messages.put(json.loads(output.read(int(header[16:]))))

    def write(self, data):
        self.process.stdin.write(data)
        self.process.stdin.flush()

    def until(self, is_last):
        received = [self.messages.get(timeout=30)]
        while not is_last(received[-1]):
            received.append(self.messages.get(timeout=30))
        return received

    def request(self, method, **params):
        """All that comes up to and including the answer."""
        self._last_id += 1
        self.write(framed({"id": self._last_id, "method": method, "params": params}))
        return self.until(lambda message: message.get("id") == self._last_id)

    def begin(self, **params):
        self.request("initialize", capabilities={"experimental": {"agent": {}}}, **params)
        return self.request("agent/session/new")[-1]["result"]["sessionId"]


@pytest.fixture
def raw(root):
    clients = []

    def raw(*flags, wrapper=()):
        command = [*wrapper, sys.executable, "-m", "agent_ls", "--stdio", *flags]
        clients.append(RawClient(subprocess.Popen(command, cwd=root, stdin=PIPE, stdout=PIPE)))
        return clients[-1]

    yield raw
    for client in clients:
        with client.process:
            client.process.stdin.close()
            client.reader.join(30)


MALFORMED = [
    (framed(b""), None, -32700),
    (framed(b"\xff\xfe{"), None, -32700),
    (framed(b"[" * 100_000), None, -32700),
    (framed(b"null"), None, -32600),
    (framed(b"{}"), None, -32600),
    (framed({"id": {}, "method": "agent/commands"}), None, -32600),
    (framed({"id": True, "method": "agent/commands"}), None, -32600),
    (framed({"id": 1, "method": 7}), 1, -32600),
    (framed({"id": 2, "method": ["agent/commands"]}), 2, -32600),
    (framed({"id": 3, "method": "agent/prompt", "params": [1]}), 3, -32602),
    (framed({"id": "\ud800", "method": "agent/prompt", "params": "x"}), "\ud800", -32602),
    (framed({"id": 4, "method": "textDocument/codeAction"}), 4, -32602),
    (framed({"id": 5, "method": "workspace/executeCommand", "params": {"command": "nope"}}), 5, -32602),
    (framed({"id": 6, "method": "initialize", "params": {"capabilities": {}}}), 6, -32600),
    (b'Content-Length: 9\r\n\r\n{"jsonrpc":"2.0","id":7,"method":"agent/commands"}', None, -32700),
    (b"Content-Length: many\r\n\r\n{}", None, -32700),
    (b"Content-Length: -2\r\n\r\n{}", None, -32700),
    (b"Content-Length: 99999999999999999999\r\n\r\n{}", None, -32700),
    (b"Content-Type: text/plain\r\n\r\n{}", None, -32700),
    (b'{"jsonrpc":"2.0","id":8,"method":"agent/commands"}\n', None, -32700),
]
UNANSWERABLE = [
    {"id": "never asked", "result": 1},
    {"id": "never asked", "error": 5},
    {"id": None, "error": {"code": -32700, "message": "The client could not parse something."}},
    {"method": "textDocument/didChange", "params": {"textDocument": 1}},
    {"method": "$/cancelRequest", "params": {"id": []}},
    {"method": "nope"},
]


def test_each_malformed_message_gets_one_error_and_the_next_request_its_answer(raw, model):
    client = raw("--base-url", model.url)
    session_id = client.begin()
    cases = [(data, [(request_id, code)]) for data, request_id, code in MALFORMED]
    for data, expected in [*cases, *((framed(message), []) for message in UNANSWERABLE)]:
        client.write(data)
        *earlier, answer = client.request("agent/session/load", sessionId=session_id)
        replies = [(each["id"], each["error"]["code"]) for each in earlier if "method" not in each]
        assert replies == expected, data[:90]
        assert "result" in answer, data[:90]
        assert "Traceback" not in str(earlier), data[:90]
    client.request("shutdown")
    assert client.request("agent/commands")[-1]["error"]["code"] == -32600


def test_requests_are_answered_while_a_model_loads_and_it_ends_with_the_editor(raw, tmp_path):
    client = raw("--model", str(write_tiny_model(tmp_path / "tiny", follows=WITHOUT_END)))
    client.request("agent/prompt", sessionId=client.begin(), text="hi")
    answered = 0
    while '"text_delta"' not in (received := json.dumps(client.request("agent/session/list"))):
        assert '"turn_ended"' not in received
        answered += 1
    children = psutil.Process(client.process.pid).children()
    client.process.stdin.close()
    assert answered > 1
    assert len(children) == 1
    assert client.process.wait(30) == 0
    assert is_gone(children[0].pid)


@pytest.mark.parametrize("how", ["hangs up", "is killed while its pipe stays open"])
async def test_an_editor_that_vanishes_at_a_question_leaves_no_process_and_a_conversation_that_resumes(
    raw, start, model, root, how
):
    mcp = {"s": {"command": sys.executable, "args": [str(REPOSITORY / "tests/support/mcp_server.py")]}}
    flags = ["--base-url", model.url, "--allow-shell", "--allow", "shell_exec"]
    flags += ["--mcp-servers", json.dumps(mcp)] if how == "hangs up" else []
    client = raw(*flags, wrapper=["sh", "-c", '"$@"; exit', "the editor"])
    model.script(call("run_command", command="sleep 60 &"), call("write_file", path="f", content=""), say("ok"))
    client.request("agent/prompt", sessionId=client.begin(processId=client.process.pid), text="go")
    client.until(lambda message: message.get("method") == "agent/approve")
    ours = [each.pid for each in psutil.process_iter(["cwd"]) if each.info["cwd"] == str(root)]
    assert len(ours) >= 4
    client.process.stdin.close() if how == "hangs up" else client.process.kill()
    await until(lambda: all(map(is_gone, ours)))
    await start(resume="last").says("go on")
    assert json.loads(model.results[-1])["status"] == "cancelled"
    assert list(root.iterdir()) == []


async def test_a_worker_that_dies_mid_answer_fails_the_turn_and_keeps_the_text(start, tmp_path):
    # Its answer outgrows the pipe, so it cannot be over before the kill.
    tiny = write_tiny_model(tmp_path / "tiny", follows=WITHOUT_END, max_position_embeddings=32768)
    user = start(base_url=None, model=str(tiny), style="native", no_fs_write=True, ctx_size=32768)
    record = user.event

    def kill_at_the_first_word(params):
        record(params)
        if params.event.type == "text_delta" and len(user.events().of("text_delta")) == 1:
            children_running(WORKER)[0].kill()

    user.event = kill_at_the_first_word
    turn = await user.says("hi")
    assert turn.stop_reason == "error"
    assert "The next message starts it again" in turn.notices
    assert {"type": "text_delta", "text": turn.text} in [each["event"] for each in (await user.load())["events"]]
    turn_id = await user.send("again")
    await until(lambda: user.events(turn_id).text)


@pytest.mark.parametrize("reset", [False, True])
async def test_a_server_that_dies_mid_answer_fails_the_turn_and_runs_no_half_call(start, model, root, reset):
    async def serve(reader, writer):
        if (await reader.readuntil(b"\r\n\r\n")).startswith(b"POST"):
            writer.write(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n")
            for frame in (delta(content="so far"), *call("write_file", path="f", content="x").frames[:2]):
                data = f"data: {json.dumps(frame)}\n\n".encode()
                writer.write(b"%x\r\n%s\r\n" % (len(data), data))
            await user.sees("text_delta")
            writer.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", reset, 0))
        writer.close()

    async with await asyncio.start_server(serve, "127.0.0.1", 0) as server:
        user = start(base_url=f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/v1", auto=True, retries=3)
        turn = await user.says("one")
    assert turn.stop_reason == "error"
    assert turn.text == "so far"
    assert "broke" in turn.notices
    assert list(root.iterdir()) == []
    await user.close()
    model.script(say("ok"))
    await start(resume="last").says("two")
    assert model.dialogue == [("user", "one"), ("assistant", "so far"), ("user", "two")]
