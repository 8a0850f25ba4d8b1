"""Stands before a real llama-server, and makes of it a plain chat server that offers less."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx2

FIELDS = {"grammar": {"grammar"}, "schema": {"response_format"}, "logprobs": {"logprobs", "top_logprobs"}}
_PATHS = ("/v1/models", "/v1/chat/completions")


@contextmanager
def gateway(url, offers):
    """Gives its address. It takes no begun reply, and overlooks the fields of whatever it does not offer."""
    with _Gateway(("127.0.0.1", 0), _Handler) as server:
        server.behind = url.removesuffix("/v1")
        server.overlooked = {field for name, fields in FIELDS.items() if name not in offers for field in fields}
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/v1"
        finally:
            server.shutdown()


class _Gateway(ThreadingHTTPServer):
    def handle_error(self, request, client_address):
        pass  # A client that has found its stop hangs up.


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *arguments):
        pass

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "{}")
        if self.path not in _PATHS:
            self.send_error(404)
        elif body and body["messages"][-1]["role"] == "assistant":
            self.send_error(400, "The last message must be the user's.")
        else:
            self._pass_on({field: value for field, value in body.items() if field not in self.server.overlooked})

    do_GET = do_POST  # noqa: N815

    def _pass_on(self, body):
        with httpx2.stream(self.command, self.server.behind + self.path, json=body or None, timeout=None) as answer:
            self.send_response(answer.status_code)
            self.send_header("Content-Type", answer.headers["Content-Type"])
            self.end_headers()
            for chunk in answer.iter_bytes():
                self.wfile.write(chunk)
