"""A language server that misbehaves in the way that its first argument names."""

import json
import sys

from agent_ls.lsp.transport import message_bodies

FAULT = sys.argv[1]


def send(message):
    body = json.dumps({"jsonrpc": "2.0", **message})
    print(f"Content-Length: {len(body)}\r\n\r\n{body}", end="", flush=True)


def answer(request):
    if request["method"] == "initialize":
        return {"capabilities": {}}
    if FAULT == "malformed":
        return [{"range": 7}]
    if FAULT == "stale" and request["method"] in ("textDocument/references", "textDocument/rename"):
        uri = request["params"]["textDocument"]["uri"]
        span = {"start": {"line": 0, "character": 2}, "end": {"line": 0, "character": 5}}
        is_a_rename = request["method"] == "textDocument/rename"
        return {"changes": {uri: [{"range": span, "newText": "x"}]}} if is_a_rename else [{"uri": uri, "range": span}]
    return None


for body in message_bodies(sys.stdin.buffer):
    request = json.loads(body)
    method = request.get("method")
    if (FAULT, method) in (("dead", "initialize"), ("crashes", "textDocument/hover")) or method == "exit":
        sys.exit(1)
    if (FAULT, method) == ("indexing", "initialized"):
        send({"method": "$/progress", "params": {"token": 1, "value": {"kind": "begin", "title": "Indexing"}}})
    is_silent = FAULT == "mute" or (FAULT == "slow" and method != "initialize")
    if method and "id" in request and not is_silent:
        send({"id": request["id"], "result": answer(request)})
