"""Shows what a chat template makes of sample messages. That is how its model was trained to write them."""

import re
from dataclasses import dataclass
from itertools import takewhile
from typing import Any

from agent_ls.models.dialects.jinja_template import JinjaTemplate
from agent_ls.models.loose_json import Json

MARKER = r"<[^<>\s]+>|\[/?[A-Z_]+\]"
"""This pattern matches what looks like a tag or a special token."""

NAME, CALL_ID = "probe_tool", "probeCall"
QUESTION, NEXT_QUESTION = "probe_question", "probe_next"
THOUGHT, ANSWER, RESULT = "probe_thought", "probe_answer", "probe_result"
TEXT_KEY, NUMBER_KEY, OTHER_TEXT_KEY = "key_b", "key_a", "key_c"
ARGUMENTS = {NUMBER_KEY: 4711, TEXT_KEY: "probe_value", OTHER_TEXT_KEY: "probe_other"}
PARAMETERS = {
    "type": "object",
    "properties": {
        key: {"type": "string" if isinstance(value, str) else "integer", "description": "-"}
        for key, value in ARGUMENTS.items()
    },
    "required": [],
}
TOOL = {"type": "function", "function": {"name": NAME, "description": "-", "parameters": PARAMETERS}}
ASKED = {"role": "user", "content": QUESTION}
ANSWERED = {"role": "assistant", "content": ANSWER, "reasoning_content": ""}


def pieces(text: str) -> list[str]:
    """Splits the text into markers, words and single characters."""
    return re.findall(rf"{MARKER}|\w+|.", text, re.DOTALL)


def shared_start(one: str, other: str) -> str:
    """The shared start never ends inside a marker or a word."""
    return "".join(_while_alike(pieces(one), pieces(other)))


def shared_end(one: str, other: str) -> str:
    backwards = _while_alike(pieces(one)[::-1], pieces(other)[::-1])
    return "".join(backwards[::-1])


def _while_alike(one: list[str], other: list[str]) -> list[str]:
    pairs = takewhile(lambda pair: pair[0] == pair[1], zip(one, other, strict=False))
    return [piece for piece, _ in pairs]


def text_between(text: str, first: str, second: str) -> str:
    """The result is empty unless the second text comes after the first."""
    between, found, _ = text.partition(first)[2].partition(second)
    return between if found else ""


def reply_with_calls(*arguments: Json, thought: str = "") -> Json:
    calls = [{"id": CALL_ID, "type": "function", "function": {"name": NAME, "arguments": each}} for each in arguments]
    message = {"role": "assistant", "content": "", "tool_calls": calls, "reasoning_content": thought}
    return message | ({"thinking": thought} if thought else {})


@dataclass(frozen=True)
class Samples:
    template: JinjaTemplate
    tools_variable: str = "tools"

    def prompt(self) -> str:
        return self._fill([ASKED])

    def answer(self) -> str:
        """Renders a reply without calls, with all that stands around it."""
        return self._after_the_question(ANSWERED)

    def before_an_answer(self, thought: str) -> str:
        """Returns what the model itself writes between the prompt and the first word of its answer."""
        reply = self._after_the_question(ANSWERED | {"reasoning_content": thought})
        prompted = shared_start(reply, self.prompt().partition(QUESTION)[2])
        return reply.removeprefix(prompted).partition(ANSWER)[0]

    def call(self, *arguments: Json) -> str:
        """Renders a call for each set of arguments, without what opens and ends every reply. It may be empty."""
        with_call = self._after_the_question(reply_with_calls(*arguments))
        with_answer = self.answer()
        call = with_call.removeprefix(shared_start(with_call, with_answer))
        call = call.removesuffix(shared_end(call, with_answer.partition(ANSWER)[2]))
        return call.strip() if NAME in call else ""

    def round_with_a_call(self) -> str:
        """Renders a question, a reply with a thought and a call, and the call's result."""
        result = {"role": "tool", "content": RESULT, "tool_call_id": CALL_ID, "name": NAME}
        return self._fill([ASKED, reply_with_calls(ARGUMENTS, thought=THOUGHT), result])

    def between_turns(self) -> str:
        """Returns the text from the end of an answer to the start of the user's next message."""
        chat = self.template.try_to_fill([ASKED, ANSWERED, {"role": "user", "content": NEXT_QUESTION}])
        return text_between(chat, ANSWER, NEXT_QUESTION)

    def _after_the_question(self, reply: Json) -> str:
        return self._fill([ASKED, reply], add_generation_prompt=False).partition(QUESTION)[2]

    def _fill(self, messages: list[Json], **options: Any) -> str:
        return self.template.try_to_fill(messages, **{self.tools_variable: [TOOL]}, **options)
