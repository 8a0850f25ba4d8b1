"""A server that goes on with a begun reply, as llama-server, Ollama or a bare chat server does, or that can be held."""

import ast
import json
import math
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

CONTINUATIONS = {"5, 6,": " 7, 8", "```\n": "a = 1\nb = 3\n```\nDone.", "is to be": " left alone"}
"""After a text with this end, the model writes that."""


def continuation(forced):
    for end, text in CONTINUATIONS.items():
        for written in range(len(text)):
            if forced.endswith(end + text[:written]):
                return re.findall(r" ?\w+|.", text[written:], re.DOTALL)
    return ["Hello"]


def _going_on(lead):
    return lead + "".join(continuation(lead))


def _rivals_of(token):
    listed = {token: 0.95, " deleted" if token != " deleted" else " left": 0.04, "?": 0.0001}
    return [{"token": each, "logprob": math.log(chance)} for each, chance in listed.items()]


def _chat_frames(body, tokens, rivals):
    choices = [*({"delta": {"content": each}} for each in tokens), {"finish_reason": "stop"}]
    return [{"choices": [each]} for each in (choices if body.get("stream") else [{"logprobs": {"content": rivals}}])]


class ContinuingServer(ThreadingHTTPServer):
    free_reply = "Sure.\n```\na = 1\nb = 3\n```\nDone."
    """A server that can be held writes this when it is not."""

    def __init__(self, kind, size=3 * 10**9, continues=True, repeats=False, probabilities=True, failing=None, picks=()):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.kind, self.size = kind, size
        self.continues, self.repeats, self.probabilities = continues, repeats, probabilities
        self.failing = failing or (lambda path, body: None)
        """Gives the status with which a request fails, if it does."""
        self.picks = (*picks, " left", " 7")
        self.requests = []
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.provider = "ollama" if kind == "ollama" else "openai-compat"
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def stop(self):
        self.shutdown()
        self.server_close()

    def handle_error(self, request, client_address):
        pass  # A client that has found its stop hangs up.

    def answer(self, path, body):
        match self.kind, path:
            case "ollama", "/api/tags":
                return [{"models": [{"name": "m", "details": {"parameter_size": "3B"}}]}]
            case "llama" | "chat" | "grammar" | "schema", "/v1/models":
                return [{"data": [{"id": "m", "meta": {"n_params": self.size}}]}]
            case "llama", "/apply-template":
                return [{"prompt": "<assistant>"}]
            case "llama", "/completion":
                tokens, rivals = self._written(body["prompt"])
                frames = [*({"content": each} for each in tokens), {"content": "", "stop": True, "stop_type": "eos"}]
                return frames if body.get("stream") else [{"completion_probabilities": rivals}]
            case "ollama", "/api/chat":
                tokens, rivals = self._written(body["messages"][-1]["content"])
                frames = [*({"message": {"content": each}} for each in tokens), {"done": True}]
                return frames if body["stream"] else [{"logprobs": rivals, "done": True}]
            case "chat", "/v1/chat/completions":
                tokens, rivals = self._written(body["messages"][-1]["content"])
                return _chat_frames(body, tokens, rivals)
            case "grammar" | "schema", "/v1/chat/completions":
                tokens = re.findall(r" ?\w+|.", self._held_reply(body), re.DOTALL)
                rivals = [{"token": each, "top_logprobs": _rivals_of(each)} for each in tokens]
                return _chat_frames(body, tokens, rivals if self.probabilities else None)
        return None

    def _held_reply(self, body):
        """llama-server leaves a line break before a reply, and lets the model put its JSON in a fence."""
        if self.kind == "grammar" and "grammar" in body:
            texts = [ast.literal_eval(each) for each in re.findall(r'"[^"]*"', body["grammar"])]
            reply = _going_on(texts[0]) if body["grammar"].endswith("*") else self._likeliest(texts)
            return f"\n{reply}" if body.get("stream") else reply
        if self.kind == "schema" and "response_format" in body:
            texts = body["response_format"]["json_schema"]["schema"]["properties"]["text"]["enum"]
            reply = json.dumps({"text": self._likeliest(texts)})
            return reply if body.get("stream") else f"```json\n{reply}\n```"
        _, is_asked, lead = body["messages"][-1]["content"].rpartition("line. Begin with exactly this:\n")
        return _going_on(lead) if is_asked and self.kind == "schema" else self.free_reply

    def _likeliest(self, texts):
        return next((text for text in texts if text.endswith(self.picks)), texts[0])

    def _written(self, forced):
        tokens = continuation(forced) if self.continues else ["1", ",", " 2"]
        rivals = [{"token": tokens[0], "top_logprobs": _rivals_of(tokens[0])}]
        return [forced, *tokens] if self.repeats else tokens, rivals if self.probabilities else None


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *arguments):
        pass

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "{}")
        self.server.requests.append(body)
        status = self.server.failing(self.path, body)
        frames = None if status else self.server.answer(self.path, body)
        self.send_response(status or (200 if frames else 404))
        self.send_header("Retry-After", "0")
        self.end_headers()
        is_an_event_stream = body.get("stream") and self.server.kind != "ollama"
        for frame in frames or ():
            self.wfile.write(
                (f"data: {json.dumps(frame)}\n\n" if is_an_event_stream else f"{json.dumps(frame)}\n").encode()
            )

    do_GET = do_POST  # noqa: N815
