"""This process holds llama.cpp, so that its crashes and its printing stay out of ours.

It answers each request with any number of parts, and then with `Done` or an error. `process.py` is the other end.
"""

import os
import queue
import sys
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import cached_property
from itertools import islice
from pathlib import Path

from llguidance import LLTokenizer

from agent_ls.errors import ContextOverflow, ModelError, explain
from agent_ls.models.dialects import parser_for
from agent_ls.models.local import decoding, recall
from agent_ls.models.local.drafts import Drafter
from agent_ls.models.local.engine import Cancelled, Engine, Logits, describe_build, load_model, shared_length
from agent_ls.models.local.forks import find_forks
from agent_ls.models.local.grammar import CallGrammar
from agent_ls.models.local.native_reply import NativeReply
from agent_ls.models.local.reader import Prompt, PromptReader
from agent_ls.models.local.states import DiskStates
from agent_ls.models.local.template import ChatTemplate
from agent_ls.models.local.wire import Done, as_line, from_line
from agent_ls.models.local.writing import Writing
from agent_ls.models.loose_json import Json
from agent_ls.ports import IN_PROCESS, Dictation, Finish, Looped, ModelInfo, Progress, Sample, Speed
from agent_ls.protocol.base import Reasoning
from agent_ls.protocol.events import TextDelta, Usage

SAVE_AFTER_SECONDS = 2
_ANY_QUESTION = {"role": "user", "content": "?"}
_OTHER_QUESTION = {"role": "user", "content": "\N{SNOWMAN}"}
MIN_REPLY_TOKENS = 32


class Worker:
    _engine: Engine
    _info: ModelInfo
    _template: ChatTemplate
    _reader: PromptReader
    _role_tokens: set[int]

    def __init__(self) -> None:
        self._out = os.fdopen(os.dup(1), "wb")
        os.dup2(2, 1)
        self._requests: queue.Queue[tuple[int, str, Json]] = queue.Queue()
        self._current = self._cancelled = 0
        self._background = ThreadPoolExecutor(1)

    def serve(self) -> None:
        threading.Thread(target=self._listen, daemon=True).start()
        while True:
            self._current, operation, arguments = self._next_request()
            try:
                self._send(Done(getattr(self, f"_do_{operation}")(**arguments)))
            except Cancelled:
                pass  # Nobody waits for the reply.
            except Exception as error:
                self._send(error if isinstance(error, ModelError) else ModelError(explain(error)))

    def _next_request(self) -> tuple[int, str, Json]:
        with suppress(queue.Empty):
            return self._requests.get(timeout=SAVE_AFTER_SECONDS)
        self._do_save()
        return self._requests.get()

    def _listen(self) -> None:
        try:
            for request_id, (operation, arguments) in map(from_line, sys.stdin.buffer):
                if operation == "cancel":
                    self._cancelled = request_id
                else:
                    self._requests.put((request_id, operation, arguments))
        finally:
            os._exit(0)  # The owner is gone. Leave at once, even in the middle of a batch.

    def _send(self, *replies: object) -> None:
        self._out.writelines(as_line(self._current, reply) for reply in replies)
        self._out.flush()

    @cached_property
    def _guidance(self) -> Future[LLTokenizer]:
        """The grammar's tokenizer takes about a second to build, so that happens while the prompt is read."""
        return self._background.submit(self._engine.guidance_tokenizer)

    def _do_describe_build(self) -> Json:
        return describe_build()

    def _do_check(self, path: str) -> None:
        load_model(path, with_weights=False)

    def _do_convert(self, name: str, folder: Path, result: Path) -> None:
        from agent_ls.models.local.converter import convert

        convert(folder, result, lambda stage, fraction: self._send(Progress(f"{stage} {name}", fraction, is_long=True)))

    def _do_load(
        self, name: str, path: str, window: int | None, threads: int, states: Path | None, state_bytes: int
    ) -> tuple[ModelInfo, str | None]:
        """Returns the facts about the model, and what is wrong with its template."""
        engine = self._engine = Engine(path, window, threads, lambda: self._cancelled >= self._current)
        self._template = ChatTemplate(engine.template_source, engine.bos, engine.eos, engine.special_tokens())
        self._role_tokens = {engine.tokenize(text)[-1] for text in self._template.role_tokens}
        self._reader = PromptReader(engine, DiskStates(states, engine.identity, state_bytes) if states else None)
        # On a CPU a model reasons for minutes before its first word.
        reasoning: Reasoning | None = None if engine.has_gpu else "off"
        self._info = ModelInfo(
            name, IN_PROCESS, engine.window, engine.parameter_count, self._template.takes_tools, reasoning
        )
        return self._info, self._template.problem

    def _do_save(self) -> None:
        if hasattr(self, "_reader"):
            self._reader.keep_conversation()

    def _do_read_ahead(
        self, messages: list[Json], tools: list[Json], forced: str | None, reasoning: Reasoning | None
    ) -> None:
        reasoning = reasoning or self._info.default_reasoning
        if forced is None:
            tokens = self._tokens(self._template.render([*messages, _ANY_QUESTION], tools, reasoning))
            other = self._tokens(self._template.render([*messages, _OTHER_QUESTION], tools, reasoning))
            fixed = self._fixed_length(tokens, messages, tools, reasoning)
            self._read(Prompt(tokens[: shared_length(tokens, other) + 1], fixed, is_conversation=True))
        else:
            tokens = self._dictated(messages, forced)
            self._read(Prompt(tokens, len(tokens) - 1))

    def _do_chat(
        self, messages: list[Json], tools: list[Json], temperature: float, must_call: bool, reasoning: Reasoning | None
    ) -> Finish:
        dialect = self._template.dialect
        opening = dialect.opening if must_call else ""
        reasoning = "off" if must_call else reasoning or self._info.default_reasoning
        prompt = self._template.render(messages, tools, reasoning)
        tokens = self._tokens(prompt + opening)
        schemas = {tool["function"]["name"]: tool["function"]["parameters"] for tool in tools}
        grammar = CallGrammar(self._engine, self._guidance.result, dialect, schemas) if tools else None
        fixed = self._fixed_length(tokens, messages, tools, reasoning)
        logits, reused = self._read(Prompt(tokens, fixed, is_conversation=bool(tools)))
        tends_to_call_needlessly = self._info.is_small and tools and reasoning == "off" and not must_call
        if tends_to_call_needlessly and messages[-1]["role"] == "user":
            if led := self._led_to_recall(prompt + dialect.answer_opening):
                tokens = led
                opening = dialect.answer_opening
            logits, _ = self._read(Prompt(tokens, fixed, is_conversation=True))

        def picks(after: Logits) -> Iterator[int]:
            drafter = Drafter(tokens if tools else (), shortest_match=4)
            return decoding.generate(self._engine, after, temperature, drafter, grammar)

        writing = self._writing()
        budget = self._template.reasoning_budget(reasoning)
        parser = parser_for(dialect, schemas, thinking=self._template.leaves_thinking(prompt))
        reply = NativeReply(writing, parser, grammar, budget, self._send)
        reply.dictate(opening)
        reply.write(picks(logits))
        to_the_answer = [*tokens, *writing.tokens, *self._engine.tokenize(dialect.end_of_reasoning)]
        if reply.needs_leading_to_an_answer and self._has_room(to_the_answer):
            reply.dictate(dialect.end_of_reasoning)
            logits, _ = self._read(Prompt(to_the_answer, is_conversation=bool(tools)))
            reply.write(picks(logits))
        reply.finish()
        usage = Usage(input_tokens=len(tokens), output_tokens=writing.count, cached_tokens=reused)
        ending = Looped if reply.has_looped else Finish
        return ending("max_tokens" if reply.has_run_out else "end_turn", usage)

    def _do_sample(self, messages: list[Json], temperature: float, sample: Sample) -> Finish:
        tokens = self._dictated(messages, sample.forced)
        logits, reused = self._read(Prompt(tokens, self._fixed_length(tokens, messages, [], "off")))
        drafter = Drafter(self._engine.tokenize(self._template.escape(sample.draft)))
        picks = decoding.generate(self._engine, logits, temperature, drafter)
        writing = self._writing(sample.stop)
        for piece in writing.pieces(islice(picks, sample.max_tokens)):
            self._send_text(piece)
        self._send_text(writing.held)
        usage = Usage(input_tokens=len(tokens), output_tokens=writing.count, cached_tokens=reused)
        return Finish("end_turn" if writing.has_ended else "max_tokens", usage)

    def _do_forks(self, messages: list[Json], dictation: Dictation) -> Finish:
        prompt = self._dictated(messages, dictation.forced)
        size = len(self._dictated(messages, dictation.forced + dictation.text))  # It must fit the window too.
        logits, reused = self._read(Prompt(prompt, self._fixed_length(prompt, messages, [], "off")))
        tokens = self._engine.tokenize(self._template.escape(dictation.text))
        for fork in find_forks(self._engine, logits, tokens, dictation):
            self._send(fork)
        return Finish(usage=Usage(input_tokens=size, output_tokens=0, cached_tokens=reused))

    def _do_choose(self, messages: list[Json], forced: str, options: Sequence[str]) -> list[float]:
        return self._chances([self._dictated(messages, forced + option) for option in options])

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
        return self._reader.read(prompt, lambda done, total: self._send(Progress("Reading the prompt", done / total)))

    def _writing(self, stops: Sequence[str] = ()) -> Writing:
        all_stops = [*stops, *self._template.role_texts]
        return Writing(self._engine, self._role_tokens, all_stops, lambda speed: self._send(Speed(speed)))

    def _send_text(self, text: str) -> None:
        if text:
            self._send(TextDelta(text=text))


if __name__ == "__main__":
    Worker().serve()
