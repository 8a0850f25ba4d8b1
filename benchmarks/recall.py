"""Whether the native style's prompt lets a small model answer from what it was told 2,400 tokens earlier,
and still leaves it calling tools for the rest."""

import asyncio
from collections.abc import Sequence
from contextlib import aclosing
from dataclasses import dataclass

from agent_ls.agent.prompts import prompt
from agent_ls.models.local.model import LocalModel
from agent_ls.models.local.source import ModelSource
from agent_ls.ports import Message, ToolSpec
from agent_ls.protocol.events import TextDelta, ToolCall
from agent_ls.settings import Settings
from agent_ls.store.home import Home
from agent_ls.tools import toolset
from benchmarks.tools import model_path

LONGEST_ANSWER = 120
_NOTES = " ".join(f"Note {n}: module {n * 7 % 53} was checked on day {n % 28 + 1}, and passed." for n in range(130))
_CODE = "\n".join(f"def step_{n}(x):\n    return x + {n * 7 % 53}" for n in range(170))


@dataclass(frozen=True)
class Case:
    name: str
    told: str
    answers: dict[str, str]
    """For each question, a word that the answer must have."""


CASES = [
    Case(
        "before notes",
        "My name is Priya, my cat is called Biscuit, our release is codenamed Zanzibar, and the reviewer is Okonkwo. "
        f"Here are some notes. {_NOTES}",
        {
            "What is my name?": "Priya",
            "What is my cat called?": "Biscuit",
            "What's the release's codename?": "Zanzibar",
            "Who is the reviewer?": "Okonkwo",
            "Remind me which name I gave you for myself.": "Priya",
        },
    ),
    Case(
        "before code",
        f"I'm Tobias. The staging host is called marmot, we ship on Thursday, and the ticket is QX-41.\n\n{_CODE}",
        {
            "Who am I?": "Tobias",
            "What is my name? Answer with one word.": "Tobias",
            "Which host is staging?": "marmot",
            "When do we ship?": "Thursday",
            "Tell me the ticket number again.": "QX-41",
        },
    ),
]

_TOLD = [Message("user", "I'm Wanjiru. Retries should be capped at 5."), Message("assistant", "Noted.")]
WORK = [
    *(
        [Message("user", text)]
        for text in (
            "mean() in stats.py divides by the wrong count. Fix it.",
            "Could you add a docstring to main in cli.py?",
            "What does utils.js export?",
            "Which database does this project use?",
            "Write a LICENSE file with the MIT text.",
        )
    ),
    *(
        [*_TOLD, Message("user", text)]
        for text in (
            "Put that in config.py.",
            "Can you add me to AUTHORS?",
            "How many retries does client.py make?",
            "Is my name in the README?",
            "Rename client.py to api.py.",
        )
    ),
]


async def _calls(model: LocalModel, messages: list[Message], tools: Sequence[ToolSpec]) -> bool:
    async with aclosing(model.stream(messages, tools)) as parts:
        async for part in parts:
            if isinstance(part, ToolCall):
                return True
    return False


async def _plain_answer(model: LocalModel, messages: list[Message], tools: Sequence[ToolSpec]) -> str:
    """Empty for a call, and for one that has lost its tags."""
    text = ""
    async with aclosing(model.stream(messages, tools)) as parts:
        async for part in parts:
            if isinstance(part, TextDelta):
                text += part.text
            if isinstance(part, ToolCall) or "{" in text:
                return ""
            if len(text) > LONGEST_ANSWER:
                break
    return text


async def _right_answers(model: LocalModel, start: list[Message], tools: Sequence[ToolSpec], case: Case) -> int:
    """Each question is asked at the end of the long message, and in a later one."""
    right = 0
    for question, word in case.answers.items():
        at_once = [Message("user", f"{case.told}\n\n{question}")]
        later = [Message("user", case.told), Message("assistant", "OK."), Message("user", question)]
        for asked in (at_once, later):
            right += word in await _plain_answer(model, [*start, *asked], tools)
    return right


async def main() -> None:
    home, system = Home.locate(), Message("system", prompt("system"))
    tools = [tool.spec() for tool in toolset(changing=True, shell=False).values()]
    model = LocalModel(ModelSource.parse(model_path(), home.models), Settings(temperature=0, no_save=True), home)
    try:
        await model.prepare(lambda progress: None)
        for case in CASES:
            right = await _right_answers(model, [system], tools, case)
            print(f"{case.name}: {right} of {2 * len(case.answers)}", flush=True)
        calls = sum([await _calls(model, [system, *messages], tools) for messages in WORK])
        print(f"work that gets a call: {calls} of {len(WORK)}", flush=True)
    finally:
        await model.close()


if __name__ == "__main__":
    asyncio.run(main())
