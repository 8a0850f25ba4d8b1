"""The process that holds llama.cpp, so that its crashes and its printing stay out of ours.

It reads one JSON request a line, and answers each with any number of lines, the last with `done` or `error`.
"""

import codecs
import json
import os
import queue
import sys
import threading
from typing import Any

from agent_ls.errors import ContextOverflow, explain
from agent_ls.models.local import decoding
from agent_ls.models.local.engine import Cancelled, Engine
from agent_ls.models.local.reply_parser import unfinished_length
from agent_ls.models.local.template import ChatTemplate

MIN_REPLY_TOKENS = 32
REPORTED_DOUBTS = 8

Json = dict[str, Any]


class Worker:
    _engine: Engine
    _template: ChatTemplate

    def __init__(self) -> None:
        self._out = os.fdopen(os.dup(1), "w", encoding="utf-8")
        os.dup2(2, 1)
        self._requests: queue.Queue[Json] = queue.Queue()
        self._current = self._cancelled = 0

    def serve(self) -> None:
        threading.Thread(target=self._listen, daemon=True).start()
        operations: dict[str, Any] = {"load": self._load, "generate": self._generate, "choose": self._choose}
        while True:
            request = self._requests.get()
            self._current = request["id"]
            try:
                self._send(done=operations[request["operation"]](**request["arguments"]))
            except Cancelled:
                self._send(done={})
            except Exception as error:
                self._send(error=explain(error), overflow=isinstance(error, ContextOverflow))

    def _listen(self) -> None:
        try:
            for line in sys.stdin.buffer:
                request = json.loads(line)
                if request["operation"] == "cancel":
                    self._cancelled = request["id"]
                else:
                    self._requests.put(request)
        finally:
            os._exit(0)  # The owner is gone. Leave at once, even in the middle of a batch.

    def _send(self, **fields: Any) -> None:
        print(json.dumps({"id": self._current, **fields}), file=self._out, flush=True)

    def _load(self, path: str, window: int | None, threads: int) -> Json:
        engine = self._engine = Engine(path, window, threads, lambda: self._cancelled >= self._current)
        self._template = ChatTemplate(engine.template_source, *engine.bos_and_eos, engine.special_tokens())
        return {
            "window": engine.window,
            "parameter_count": engine.parameter_count,
            "calls_tools": self._template.takes_tools,
            "problem": self._template.problem,
        }

    def _tokens(self, prompt: str) -> list[int]:
        tokens = self._engine.tokenize_prompt(prompt)
        if len(tokens) + MIN_REPLY_TOKENS > self._engine.window:
            raise ContextOverflow(
                f"The request takes {len(tokens):,} tokens, and the window has {self._engine.window:,}. "
                "Send less, or raise --ctx-size."
            )
        return tokens

    def _generate(self, messages: list[Json], tools: list[Json], temperature: float, sample: Json | None) -> Json:
        engine, steer = self._engine, sample or {}
        prompt = self._template.render(messages, tools, thinking=sample is None)
        tokens = self._tokens(prompt + self._template.escape(steer.get("forced", "")))
        logits, reused = engine.read(tokens, lambda done, total: self._send(read=done, total=total))
        self._send(started=True, thinking=prompt.rstrip().endswith("<think>"))
        draft = engine.tokenize(self._template.escape(steer.get("draft", "")))
        text = _Text(steer.get("stop", ()))
        leads: list[tuple[float, int, int]] = []
        reason = "max_tokens"
        for token, lead in decoding.generate(engine, logits, temperature, draft, steer.get("banned", ())):
            leads.append((lead, len(leads), token))
            ended = engine.ends_reply(token)
            if piece := text.add(b"" if ended else engine.piece(token)):
                self._send(text=piece)
            if ended or text.stopped:
                reason = "end_turn"
            if reason == "end_turn" or len(leads) == steer.get("max_tokens"):
                break
        if text.held:
            self._send(text=text.held)
        return {
            "reason": reason,
            "usage": {"input_tokens": len(tokens), "output_tokens": len(leads), "cached_tokens": reused},
            "doubts": [doubt[1:] for doubt in sorted(leads)[:REPORTED_DOUBTS]],
        }

    def _choose(self, messages: list[Json], forced: str, options: list[str]) -> Json:
        prompt = self._template.render(messages, [], thinking=False)
        prompts = [self._tokens(prompt + self._template.escape(forced + option)) for option in options]
        chances = decoding.choose(self._engine, dict(enumerate(prompts)))
        return {"chances": [chances[index] for index in range(len(options))]}


class _Text:
    """Decodes pieces, and holds back whatever may be the start of a stop string."""

    def __init__(self, stops: list[str]) -> None:
        self._stops = stops
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self.held = ""
        self.stopped = False

    def add(self, piece: bytes) -> str:
        text = self.held + self._decoder.decode(piece)
        if found := [text.find(stop) for stop in self._stops if stop in text]:
            self.held, self.stopped = "", True
            return text[: min(found)]
        ready = len(text) - unfinished_length(text, self._stops)
        self.held = text[ready:]
        return text[:ready]


if __name__ == "__main__":
    Worker().serve()
