"""A scripted Chat Completions server on loopback. It is as strict about requests as the strictest real one."""

import json
import threading
import time
from collections import deque
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count

_ids = count(1)


@dataclass
class Reply:
    """Each frame is an object to send, raw bytes, a number of seconds to wait, or an event to wait for."""

    frames: list = field(default_factory=list)
    status: int = 200
    headers: dict = field(default_factory=dict)


def delta(finish=None, **fields):
    return {"choices": [{"index": 0, "delta": fields, "finish_reason": finish}]}


def usage(prompt, completion=5, cached=0):
    details = {"prompt_tokens": prompt, "completion_tokens": completion}
    return {"choices": [], "usage": details | {"prompt_tokens_details": {"cached_tokens": cached}}}


DONE = b"data: [DONE]\n\n"


def say(*pieces, tokens=None):
    counted = [usage(*tokens)] if tokens else []
    return Reply([*(delta(content=piece) for piece in pieces), delta("stop"), *counted, DONE])


def stall(*pieces):
    """Says these, and then nothing until the client leaves."""
    return Reply([*(delta(content=piece) for piece in pieces), threading.Event()])


def calls(*named_arguments, text=None, finish="tool_calls"):
    frames = [delta(content=text)] if text else []
    for index, (name, arguments) in enumerate(named_arguments):
        encoded = arguments if isinstance(arguments, str) else json.dumps(arguments)
        head = {"index": index, "id": f"call{next(_ids):05}", "function": {"name": name, "arguments": encoded[:5]}}
        tail = {"index": index, "function": {"arguments": encoded[5:]}}
        frames += [delta(tool_calls=[head]), delta(tool_calls=[tail])]
    return Reply([*frames, delta(finish), DONE])


def call(name, **arguments):
    return calls((name, arguments))


def read(path):
    return call("read_file", path=path)


def edit(path, old, new, **more):
    return call("edit_file", path=path, old_string=old, new_string=new, **more)


def fail(status, message, **fields):
    return Reply([json.dumps({"error": {"message": message, **fields}}).encode()], status)


def refusing(refusal_of, reply=None):
    """Makes a fallback that refuses as a real server does: by what a request holds, however often it is sent."""
    return lambda request: refusal_of(request) or reply or say("ok")


def request_tokens(request):
    """Four bytes a token, which is about what real tokenizers reach."""
    return len(json.dumps([request["messages"], request.get("tools")], ensure_ascii=False).encode()) // 4


def request_problem(messages):
    roles, waiting, ids = "", [], set()
    for position, message in enumerate(messages):
        role = message["role"]
        if role != "user" and not isinstance(message["content"], str):
            return f"only a user's message may have images, unlike that at {position}"
        if role == "tool":
            if not waiting or message["tool_call_id"] != waiting.pop(0):
                return f"result without its call at {position}"
        elif waiting:
            return f"calls without results before {position}"
        elif role == "system" and position:
            return "a system message that is not the first"
        elif role != "system" and not (str(message["content"]).strip() or message.get("tool_calls")):
            return f"empty message at {position}"
        for each in message.get("tool_calls", ()):
            if each["id"] in ids or not isinstance(json.loads(each["function"]["arguments"]), dict):
                return f"reused id or bad arguments at {position}"
            ids.add(each["id"])
            waiting.append(each["id"])
        roles += role[0]
    if waiting or roles.endswith("a") or roles.lstrip("s")[:1] != "u" or any(p in roles for p in ("uu", "aa", "tu")):
        return f"roles out of order: {roles}"
    return None


class ModelServer(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.pages = {"/v1/models": {"data": [{"id": "scripted"}]}}
        self.replies = deque()
        self.fallback = None
        """Makes a reply from the request when the script has run out."""
        self.requests, self.headers, self.problems = [], [], []
        self.fetched, self.posted_to = [], []
        self.closing = threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def script(self, *replies):
        self.replies.extend(replies)

    @property
    def messages(self):
        return self.requests[-1]["messages"]

    @property
    def dialogue(self):
        """The last request without its system message."""
        return [(each["role"], each["content"]) for each in self.messages if each["role"] != "system"]

    @property
    def results(self):
        return [each["content"] for each in self.messages if each["role"] == "tool"]

    def stop(self):
        self.closing.set()
        self.shutdown()
        self.server_close()

    def handle_error(self, request, client_address):
        pass  # A client that cancels hangs up.


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *arguments):
        pass

    def do_GET(self):
        page = self.server.pages.get(self.path)
        self.server.fetched.append(self.path)
        self._send(page if isinstance(page, Reply) else Reply([json.dumps(page).encode()], 200 if page else 404))

    def do_POST(self):
        server, body = self.server, json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.path == "/api/show":
            self.do_GET()
            return
        server.posted_to.append(self.path)
        server.headers.append(dict(self.headers))
        server.requests.append(body)
        if self.path.partition("?")[0].endswith("/chat/completions") and (problem := request_problem(body["messages"])):
            server.problems.append(problem)
            self._send(fail(400, problem))
        elif server.replies:
            self._send(server.replies.popleft())
        elif server.fallback:
            self._send(server.fallback(body))
        else:  # A 400, or a 404 without this code, would be followed by trials.
            self._send(fail(404, "the script has run out", code="model_not_found"))

    def _send(self, reply):
        self.send_response(reply.status)
        for name, value in ({"Content-Type": "text/event-stream"} | reply.headers).items():
            self.send_header(name, value)
        self.end_headers()
        for frame in reply.frames:
            if isinstance(frame, threading.Event):
                while not (frame.wait(0.02) or self.server.closing.is_set()):
                    pass
            elif isinstance(frame, float):
                time.sleep(frame)
            else:
                self.wfile.write(frame if isinstance(frame, bytes) else f"data: {json.dumps(frame)}\n\n".encode())
