"""The process that holds llama.cpp, so that its crashes and its printing stay out of ours.

It reads one JSON request a line, and answers each with any number of lines, the last with `done` or `error`.
"""

import codecs
import json
import os
import queue
import sys
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from agent_ls.errors import ContextOverflow, explain
from agent_ls.models.dialects.reply_parser import unfinished_length
from agent_ls.models.local import decoding
from agent_ls.models.local.drafts import Drafter
from agent_ls.models.local.engine import Cancelled, Engine, Logits, shared_length
from agent_ls.models.local.grammar import CallGrammar
from agent_ls.models.local.reader import Prompt, Reader
from agent_ls.models.local.states import DiskStates
from agent_ls.models.local.template import ChatTemplate

if TYPE_CHECKING:
    from llguidance import LLTokenizer

SAVE_AFTER_SECONDS = 2
_ANY_QUESTION = {"role": "user", "content": "?"}
_OTHER_QUESTION = {"role": "user", "content": "\N{SNOWMAN}"}
MIN_REPLY_TOKENS = 32
REPORTED_DOUBTS = 8

Json = dict[str, Any]


class Worker:
    _engine: Engine
    _template: ChatTemplate
    _reader: Reader

    def __init__(self) -> None:
        self._out = os.fdopen(os.dup(1), "w", encoding="utf-8")
        os.dup2(2, 1)
        self._requests: queue.Queue[Json] = queue.Queue()
        self._current = self._cancelled = 0
        self._background = ThreadPoolExecutor(1)

    def serve(self) -> None:
        threading.Thread(target=self._listen, daemon=True).start()
        while True:
            request = self._next_request()
            self._current = request["id"]
            try:
                self._send(done=getattr(self, f"_do_{request['operation']}")(**request["arguments"]))
            except Cancelled:
                self._send(done={})
            except Exception as error:
                self._send(error=explain(error), overflow=isinstance(error, ContextOverflow))

    def _next_request(self) -> Json:
        with suppress(queue.Empty):
            return self._requests.get(timeout=SAVE_AFTER_SECONDS)
        self._do_save()
        return self._requests.get()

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

    @cached_property
    def _guidance(self) -> "Future[LLTokenizer]":
        """Built while the prompt is read."""
        return self._background.submit(self._engine.guidance_tokenizer)

    def _do_load(self, path: str, window: int | None, threads: int, states: str | None, state_bytes: int) -> Json:
        engine = self._engine = Engine(path, window, threads, lambda: self._cancelled >= self._current)
        self._template = ChatTemplate(engine.template_source, *engine.bos_and_eos, engine.special_tokens())
        self._reader = Reader(engine, DiskStates(Path(states), engine.identity, state_bytes) if states else None)
        return {
            "window": engine.window,
            "parameter_count": engine.parameter_count,
            "calls_tools": self._template.takes_tools,
            "dialect": self._template.dialect_name,
            "problem": self._template.problem,
        }

    def _do_save(self) -> Json:
        if hasattr(self, "_reader"):
            self._reader.keep_conversation()
        return {}

    def _do_read_ahead(self, messages: list[Json], tools: list[Json], forced: str | None) -> Json:
        if forced is None:
            tokens = self._tokens(self._template.render([*messages, _ANY_QUESTION], tools))
            shared = shared_length(tokens, self._tokens(self._template.render([*messages, _OTHER_QUESTION], tools)))
            self._read(Prompt(tokens[: shared + 1], self._fixed_length(tokens, messages, tools), lasting=True))
        else:
            tokens = self._dictated(messages, forced)
            self._read(Prompt(tokens, len(tokens) - 1))
        return {}

    def _do_chat(self, messages: list[Json], tools: list[Json], temperature: float, must_call: bool) -> Json:
        template, dialect = self._template, self._template.dialect
        opening = dialect.opening if must_call else ""
        prompt = (template.render_for_answer if must_call else template.render)(messages, tools)
        tokens, thinking, grammar = self._tokens(prompt + opening), template.leaves_thinking(prompt), None
        if tools:
            schemas = {tool["function"]["name"]: tool["function"]["parameters"] for tool in tools}
            grammar = CallGrammar(self._engine, self._guidance.result, dialect, schemas, thinking)
        logits, reused = self._read(Prompt(tokens, self._fixed_length(tokens, messages, tools), lasting=bool(tools)))
        self._send(started=True, thinking=thinking)
        self._send(text=opening)
        if grammar:
            grammar.follow(None, opening)
        drafter = Drafter(tokens if tools else (), shortest_match=4)
        picks = decoding.generate(self._engine, logits, temperature, drafter, (), grammar)
        return self._write(picks, _Text(dialect.stops), None, grammar, len(tokens), reused)

    def _do_sample(self, messages: list[Json], temperature: float, sample: Json) -> Json:
        tokens = self._dictated(messages, sample["forced"])
        logits, reused = self._read(Prompt(tokens, self._fixed_length(tokens, messages, [])))
        drafter = Drafter(self._engine.tokenize(self._template.escape(sample["draft"])))
        picks = decoding.generate(self._engine, logits, temperature, drafter, sample["banned"], None)
        return self._write(picks, _Text(sample["stop"]), sample["max_tokens"], None, len(tokens), reused)

    def _do_choose(self, messages: list[Json], forced: str, options: list[str]) -> Json:
        prompts = {index: self._dictated(messages, forced + option) for index, option in enumerate(options)}
        chances = decoding.choose(lambda tokens: self._read(Prompt(tokens))[0], prompts)
        return {"chances": [chances[index] for index in range(len(options))]}

    def _tokens(self, prompt: str) -> list[int]:
        tokens = self._engine.tokenize_prompt(prompt)
        if len(tokens) + MIN_REPLY_TOKENS > self._engine.window:
            raise ContextOverflow(
                f"The request takes {len(tokens):,} tokens, and the window has {self._engine.window:,}. "
                "Send less, or raise --ctx-size."
            )
        return tokens

    def _dictated(self, messages: list[Json], forced: str) -> list[int]:
        template = self._template
        prompt = template.render_for_answer(messages, []) + template.dialect.answer_opening
        return self._tokens(prompt + template.escape(forced))

    def _fixed_length(self, tokens: list[int], messages: list[Json], tools: list[Json]) -> int:
        """How far the prompt would be the same with any other question."""
        system = [message for message in messages[:1] if message["role"] == "system"]
        other = self._template.render([*system, _OTHER_QUESTION], tools)
        return shared_length(tokens, self._engine.tokenize_prompt(other))

    def _read(self, prompt: Prompt) -> tuple[Logits, int]:
        return self._reader.read(prompt, lambda done, total: self._send(read=done, total=total))

    def _write(
        self,
        picks: Iterator[tuple[int, float]],
        text: "_Text",
        max_tokens: int | None,
        grammar: CallGrammar | None,
        prompt_tokens: int,
        reused: int,
    ) -> Json:
        leads: list[tuple[float, int, int]] = []
        reason = "max_tokens"
        for token, lead in picks:
            leads.append((lead, len(leads), token))
            ended = self._engine.ends_reply(token)
            if piece := text.add(b"" if ended else self._engine.piece(token)):
                self._send(text=piece)
            if ended or text.stopped:
                reason = "end_turn"
            if reason == "end_turn" or len(leads) == max_tokens:
                break
            if grammar:
                grammar.follow(token, piece)
        if text.held:
            self._send(text=text.held)
        return {
            "reason": reason,
            "usage": {"input_tokens": prompt_tokens, "output_tokens": len(leads), "cached_tokens": reused},
            "doubts": [doubt[1:] for doubt in sorted(leads)[:REPORTED_DOUBTS]],
        }


class _Text:
    """Decodes pieces, and holds back whatever may be the start of a stop string."""

    def __init__(self, stops: Sequence[str]) -> None:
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
