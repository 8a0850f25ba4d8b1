"""This process holds llama.cpp, so that its crashes and its printing stay out of ours.

It reads one JSON request a line, and answers each with any number of lines, the last with `done` or `error`.
"""

import json
import os
import queue
import sys
import threading
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any

from llguidance import LLTokenizer

from agent_ls.errors import ContextOverflow, explain
from agent_ls.models.dialects import parser_for
from agent_ls.models.local import decoding, recall
from agent_ls.models.local.drafts import Drafter
from agent_ls.models.local.engine import Cancelled, Engine, Logits, shared_length
from agent_ls.models.local.grammar import CallGrammar
from agent_ls.models.local.native_reply import NativeReply
from agent_ls.models.local.reader import Prompt, PromptReader
from agent_ls.models.local.states import DiskStates
from agent_ls.models.local.template import ChatTemplate
from agent_ls.models.local.writing import Writing
from agent_ls.models.loose_json import Json
from agent_ls.protocol.base import Reasoning
from agent_ls.protocol.events import ReasoningDelta, TextDelta, ToolCall

SAVE_AFTER_SECONDS = 2
_ANY_QUESTION = {"role": "user", "content": "?"}
_OTHER_QUESTION = {"role": "user", "content": "\N{SNOWMAN}"}
MIN_REPLY_TOKENS = 32


class Worker:
    _engine: Engine
    _template: ChatTemplate
    _reader: PromptReader
    _role_tokens: set[int]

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
    def _guidance(self) -> Future[LLTokenizer]:
        """The grammar's tokenizer takes about a second to build, so that happens while the prompt is read."""
        return self._background.submit(self._engine.guidance_tokenizer)

    def _do_load(self, path: str, window: int | None, threads: int, states: str | None, state_bytes: int) -> Json:
        engine = self._engine = Engine(path, window, threads, lambda: self._cancelled >= self._current)
        self._template = ChatTemplate(engine.template_source, engine.bos, engine.eos, engine.special_tokens())
        self._role_tokens = {engine.tokenize(text)[-1] for text in self._template.role_tokens}
        self._reader = PromptReader(engine, DiskStates(Path(states), engine.identity, state_bytes) if states else None)
        return {
            "window": engine.window,
            "parameter_count": engine.parameter_count,
            "calls_tools": self._template.takes_tools,
            "has_gpu": engine.has_gpu,
            "problem": self._template.problem,
        }

    def _do_save(self) -> Json:
        if hasattr(self, "_reader"):
            self._reader.keep_conversation()
        return {}

    def _do_read_ahead(
        self, messages: list[Json], tools: list[Json], forced: str | None, reasoning: Reasoning | None
    ) -> Json:
        if forced is None:
            tokens = self._tokens(self._template.render([*messages, _ANY_QUESTION], tools, reasoning))
            other = self._tokens(self._template.render([*messages, _OTHER_QUESTION], tools, reasoning))
            fixed = self._fixed_length(tokens, messages, tools, reasoning)
            self._read(Prompt(tokens[: shared_length(tokens, other) + 1], fixed, is_conversation=True))
        else:
            tokens = self._dictated(messages, forced)
            self._read(Prompt(tokens, len(tokens) - 1))
        return {}

    def _do_chat(
        self,
        messages: list[Json],
        tools: list[Json],
        temperature: float,
        must_call: bool,
        reasoning: Reasoning | None,
        is_small: bool,
    ) -> Json:
        dialect = self._template.dialect
        opening = dialect.opening if must_call else ""
        reasoning = "off" if must_call else reasoning
        prompt = self._template.render(messages, tools, reasoning)
        tokens = self._tokens(prompt + opening)
        schemas = {tool["function"]["name"]: tool["function"]["parameters"] for tool in tools}
        grammar = CallGrammar(self._engine, self._guidance.result, dialect, schemas) if tools else None
        fixed = self._fixed_length(tokens, messages, tools, reasoning)
        logits, reused = self._read(Prompt(tokens, fixed, is_conversation=bool(tools)))
        tends_to_call_needlessly = is_small and tools and reasoning == "off" and not must_call
        if tends_to_call_needlessly and messages[-1]["role"] == "user":
            if led := self._led_to_recall(prompt + dialect.answer_opening):
                tokens = led
                opening = dialect.answer_opening
            logits, _ = self._read(Prompt(tokens, fixed, is_conversation=True))

        def picks(after: Logits) -> Iterator[tuple[int, float]]:
            drafter = Drafter(tokens if tools else (), shortest_match=4)
            return decoding.generate(self._engine, after, temperature, drafter, (), grammar)

        writing = self._writing()
        budget = self._template.reasoning_budget(reasoning)
        parser = parser_for(dialect, schemas, thinking=self._template.leaves_thinking(prompt))
        reply = NativeReply(writing, parser, grammar, budget, self._send_parts)
        reply.dictate(opening)
        reply.write(picks(logits))
        to_the_answer = [*tokens, *writing.tokens, *self._engine.tokenize(dialect.end_of_reasoning)]
        if reply.needs_leading_to_an_answer and self._has_room(to_the_answer):
            reply.dictate(dialect.end_of_reasoning)
            logits, _ = self._read(Prompt(to_the_answer, is_conversation=bool(tools)))
            reply.write(picks(logits))
        reply.finish()
        return _ending(writing, len(tokens), reused, is_cut_off=reply.has_run_out) | {"has_looped": reply.has_looped}

    def _do_sample(self, messages: list[Json], temperature: float, sample: Json) -> Json:
        tokens = self._dictated(messages, sample["forced"])
        logits, reused = self._read(Prompt(tokens, self._fixed_length(tokens, messages, [], "off")))
        drafter = Drafter(self._engine.tokenize(self._template.escape(sample["draft"])))
        picks = decoding.generate(self._engine, logits, temperature, drafter, sample["banned"], None)
        writing = self._writing(sample["stop"])
        for piece in writing.pieces(islice(picks, sample["max_tokens"])):
            self._send_text(piece)
        self._send_text(writing.held)
        return _ending(writing, len(tokens), reused, is_cut_off=not writing.has_ended)

    def _do_choose(self, messages: list[Json], forced: str, options: list[str]) -> Json:
        return {"chances": self._chances([self._dictated(messages, forced + option) for option in options])}

    def _chances(self, prompts: list[list[int]]) -> list[float]:
        chances = decoding.choose(lambda tokens: self._read(Prompt(tokens))[0], dict(enumerate(prompts)))
        return [chances[index] for index in range(len(prompts))]

    def _led_to_recall(self, prompt: str) -> list[int] | None:
        """Adds the start of a plain reply to the prompt, if the conversation holds the answer."""

        def choose(start: str, options: Sequence[str]) -> list[float]:
            return self._chances([self._engine.tokenize_prompt(prompt + start + option) for option in options])

        led = self._engine.tokenize_prompt(prompt + recall.LEAD_TO_THE_ANSWER)
        return led if self._has_room(led) and recall.is_asked_to_recall(choose) else None

    def _tokens(self, prompt: str) -> list[int]:
        tokens = self._engine.tokenize_prompt(prompt)
        if not self._has_room(tokens):
            raise ContextOverflow(
                f"The request takes {len(tokens):,} tokens, and the window has {self._engine.window:,}. "
                "Send less, or raise --ctx-size."
            )
        return tokens

    def _has_room(self, tokens: list[int]) -> bool:
        return len(tokens) + MIN_REPLY_TOKENS <= self._engine.window

    def _dictated(self, messages: list[Json], forced: str) -> list[int]:
        prompt = self._template.render(messages, [], "off") + self._template.dialect.answer_opening
        return self._tokens(prompt + self._template.escape(forced))

    def _fixed_length(
        self, tokens: list[int], messages: list[Json], tools: list[Json], reasoning: Reasoning | None
    ) -> int:
        """Counts the tokens at the start of the prompt that would be the same with any other question."""
        system = [message for message in messages[:1] if message["role"] == "system"]
        other = self._template.render([*system, _OTHER_QUESTION], tools, reasoning)
        return shared_length(tokens, self._engine.tokenize_prompt(other))

    def _read(self, prompt: Prompt) -> tuple[Logits, int]:
        return self._reader.read(prompt, lambda done, total: self._send(read=done, total=total))

    def _writing(self, stops: Sequence[str] = ()) -> Writing:
        all_stops = [*stops, *self._template.role_texts]
        return Writing(self._engine, self._role_tokens, all_stops, lambda speed: self._send(speed=speed))

    def _send_text(self, text: str) -> None:
        if text:
            self._send_parts([TextDelta(text=text)])

    def _send_parts(self, parts: Iterable[object]) -> None:
        for part in parts:
            assert isinstance(part, TextDelta | ReasoningDelta | ToolCall)
            self._send(kind=type(part).__name__, part=part.to_wire())


def _ending(writing: Writing, prompt_tokens: int, reused: int, *, is_cut_off: bool) -> Json:
    return {
        "reason": "max_tokens" if is_cut_off else "end_turn",
        "usage": {"input_tokens": prompt_tokens, "output_tokens": writing.count, "cached_tokens": reused},
        "doubts": writing.doubts,
    }


if __name__ == "__main__":
    Worker().serve()
