"""Makes prompts with a GGUF's own chat template. What the template can do is found out by trying it."""

import re
from collections.abc import Iterable
from typing import Any

from jinja2 import TemplateError

from agent_ls.errors import ModelError
from agent_ls.models.dialects import DIALECTS
from agent_ls.models.dialects import samples as sample
from agent_ls.models.dialects.jinja_template import JinjaTemplate, to_json
from agent_ls.models.dialects.learning import dialect_of
from agent_ls.models.dialects.samples import Samples, text_between
from agent_ls.models.local.plain_history import calls_as_notes, calls_as_text, merged, one_call_at_a_time
from agent_ls.models.local.reasoning_levels import ReasoningLevels
from agent_ls.models.loose_json import Json
from agent_ls.protocol.base import Reasoning

BREAK = "\ufdd0"
"""The prompt is cut at this noncharacter before it is tokenised, so no special token can span it."""

CHATML = (
    "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}<|im_start|>assistant\n"
)
_FALLBACK = DIALECTS["Hermes"]
_TOOL_INSTRUCTIONS = (
    'To use a tool, write <tool_call>{"name": "…", "arguments": {…}}</tool_call> and stop. The tools are:\n'
)


class ChatTemplate:
    def __init__(self, source: str | None, bos: str, eos: str, special_tokens: Iterable[str]) -> None:
        specials = sorted((token for token in special_tokens if len(token.strip()) > 1), key=len, reverse=True)
        self.problem: str | None = None
        try:
            self._template = JinjaTemplate(source or "", bos, eos)
            if sample.QUESTION not in self._template.fill([sample.ASKED]):
                raise TemplateError("it is missing or empty")
        except Exception as error:  # A template is foreign code, and may raise anything.
            self.problem = f"The model's chat template is unusable ({error}), so ChatML is used instead."
            self._template = JinjaTemplate(CHATML)
        to_break = "|".join(map(re.escape, [*specials, *self._template.switches])) or "(?!)"
        self._special = re.compile(f"(?={to_break})(.)", re.DOTALL)
        # Some show the system message only while the user's is the last.
        with_system = [{"role": "system", "content": "probe_system"}, sample.ASKED, sample.ANSWERED]
        self._takes_system = "probe_system" in self._template.try_to_fill(with_system)
        self._levels = ReasoningLevels(self._template)

        listing = self._listing_of_tools()
        own_dialect = dialect_of(listing) if listing else None
        self.dialect = own_dialect or _FALLBACK
        self.takes_tools = listing is not None
        """This says whether the model was trained on tools."""
        self._writes_calls = bool(listing and own_dialect and sample.RESULT in listing.round_with_a_call())
        # A template's listing comes with its format, which is no use if we cannot read that.
        is_readable = listing and (own_dialect or _asks_for_hermes(listing.prompt()))
        self._tools_variable = listing.tools_variable if listing and is_readable else None

        samples = listing or Samples(self._template)
        self.role_tokens = self._role_tokens(samples, specials)
        """Only a prompt has these special tokens, between turns."""
        self.role_texts = self._role_texts(samples, eos)

    def render(self, messages: list[Json], tools: list[Json], reasoning: Reasoning | None = None) -> str:
        """Renders the prompt up to where the assistant speaks. Special tokens in the messages stay mere text."""
        messages = self._fitted(self.escape(messages), tools)
        tools = self.escape(tools)
        # Some refuse several calls in one message, a parameter with no description, or a reply with no reasoning.
        lenient = [{"reasoning_content": ""} | each if each["role"] == "assistant" else each for each in messages]
        for adapted in (messages, lenient, one_call_at_a_time(lenient), calls_as_notes(lenient)):
            listed = {self._tools_variable: tools} if tools and self._tools_variable else {}
            try:
                prompt = self._template.fill(merged(adapted), **listed, **self._levels.variables(reasoning))
            except Exception as error:
                refusal = error
                tools = _described(tools)
            else:
                thinks_regardless = reasoning == "off" and self.leaves_thinking(prompt)
                return prompt + self.dialect.end_of_reasoning if thinks_regardless else prompt
        raise ModelError(f"The model's chat template refused the conversation: {refusal}.") from refusal

    def reasoning_budget(self, reasoning: Reasoning | None) -> int | None:
        return self._levels.budget(reasoning)

    def leaves_thinking(self, prompt: str) -> bool:
        return prompt.rstrip().endswith(self.dialect.reasoning[0])

    def escape(self, value: Any) -> Any:
        if isinstance(value, str):
            return self._special.sub(rf"\1{BREAK}", value)
        if isinstance(value, dict):
            return {self.escape(key): self.escape(item) for key, item in value.items()}
        return [self.escape(item) for item in value] if isinstance(value, list) else value

    def _fitted(self, messages: list[Json], tools: list[Json]) -> list[Json]:
        """Whatever the template would leave out is put into the messages' text."""
        if tools and not self._tools_variable:
            listing = "\n".join(to_json(self.escape(tool["function"])) for tool in tools)
            at = 1 if messages[0]["role"] == "system" else 0
            messages.insert(at, {"role": "system", "content": _TOOL_INSTRUCTIONS + listing})
        if not self._writes_calls:
            messages = calls_as_text(messages) if tools and self.dialect is _FALLBACK else calls_as_notes(messages)
        if not self._takes_system:
            messages = [message | {"role": "user"} if message["role"] == "system" else message for message in messages]
        return messages

    def _listing_of_tools(self) -> Samples | None:
        """Nearly every template takes the tools as `tools`. Some have other names, one for each format."""
        other_names = sorted(name for name in self._template.variables if name.endswith("_tools"))
        candidates = (Samples(self._template, name) for name in ("tools", *other_names))
        listings = [samples for samples in candidates if sample.NAME in samples.prompt()]
        readable = (each for each in listings if each.tools_variable == "tools" or _asks_for_hermes(each.prompt()))
        return next(readable, None)

    def _role_texts(self, samples: Samples, eos: str) -> list[str]:
        """Finds the text that starts the user's turn, where no special token does."""
        heading = samples.between_turns().replace(eos, "").rstrip()
        stands_out = heading.startswith("\n") or re.search(sample.MARKER, heading)  # A bare "User:" occurs in code.
        return [heading] if stands_out and not any(token in heading for token in self.role_tokens) else []

    def _role_tokens(self, samples: Samples, specials: list[str]) -> set[str]:
        prompt = self._template.fill([sample.ASKED])
        around_turns = samples.between_turns() + prompt.partition(sample.QUESTION)[2]
        called = samples.round_with_a_call()
        within_a_reply = [
            text_between(called, sample.THOUGHT, sample.NAME),
            samples.call(sample.ARGUMENTS),
            *self.dialect.reasoning,
            self.dialect.answer_opening,
            samples.before_an_answer(thought=""),
            samples.before_an_answer(thought=sample.THOUGHT),
        ]
        return {token for token in specials if token in around_turns and token not in "".join(within_a_reply)}


def _asks_for_hermes(prompt: str) -> bool:
    return _FALLBACK.opening in prompt and '"arguments"' in prompt


def _described(value: Any) -> Any:
    if isinstance(value, dict):
        parts = {key: _described(part) for key, part in value.items()}
        if isinstance(value.get("type"), str):
            parts.setdefault("description", "")
        return parts
    return [_described(part) for part in value] if isinstance(value, list) else value
