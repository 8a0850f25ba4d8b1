"""What the user is asking for: the kind of request, and the files that it is about."""

import json
import os
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

from agent_ls.agent.guided.locate import Project
from agent_ls.agent.guided.voice import Voice
from agent_ls.agent.history import Item, Question, Reply, Summary
from agent_ls.agent.prompts import prompt
from agent_ls.errors import ToolError
from agent_ls.ports import Message, Sample
from agent_ls.protocol.events import Focus
from agent_ls.workspace.roots import Roots

_EARLIER_QUESTIONS = 3
_EARLIER_CHARACTERS = 400
_SORTING = [Message("user", "Say what each of a programmer's messages calls for.")]


class Intent(StrEnum):
    """The words are those of the examples in `guided_intent.md`."""

    EDIT = " CHANGE"
    CREATE = " NEW"
    RENAME = " RENAME"
    DELETE = " DELETE"
    RUN = " RUN"
    EXPLAIN = " QUESTION"
    CHAT = " CHAT"


@dataclass(frozen=True)
class Request:
    text: str
    attached: str
    """Selections and command output."""
    focus: Sequence[Focus]
    named: list[str]
    """The existing files that the user named or attached."""
    unknown: list[str]
    """The words that look like paths, and are none yet."""
    earlier: list[Message]
    recent_files: list[str]

    @classmethod
    def latest(cls, items: Sequence[Item], project: Project, roots: Roots) -> "Request":
        position = max(index for index, item in enumerate(items) if isinstance(item, Question))
        question, before = items[position], items[:position]
        assert isinstance(question, Question)
        text, focus = question.asked.text, question.asked.focus or []
        named = [*(place.path for place in focus if place.attached), *project.named_in(text)]
        unknown: list[str] = []
        for word in project.path_like_words(text):
            if not any(f"/{name.lower()}".endswith(f"/{word.lower()}") for name in named):
                # An ignored file is not in the project's list.
                (named if _is_file(roots, word) else unknown).append(word)
        calls = [call for item in before[-8:] if isinstance(item, Reply) for call in item.calls]
        recent = [call.arguments.get("new_path") or call.arguments.get("path") for call in reversed(calls)]
        has_excerpt = not focus or any(place.attached and place.start_line for place in focus)
        return cls(
            text=text,
            attached=(question.asked.context or "")
            if has_excerpt or "I ran:" in (question.asked.context or "")
            else "",
            focus=focus,
            named=list(dict.fromkeys(named)),
            unknown=unknown,
            earlier=_earlier(before),
            recent_files=[name for name in dict.fromkeys(map(str, recent)) if name in project.texts],
        )

    @property
    def whole_text(self) -> str:
        return f"{self.text}\n\n{self.attached}".strip()

    def candidates(self, project: Project) -> list[str]:
        """The files that the request's words point to, the likeliest first."""
        active = [place.path for place in self.focus]
        ranked = project.ranked(self.whole_text)
        likely = [name for name in (*active, *self.recent_files) if name in ranked[:2]]
        return self.named or list(dict.fromkeys([*likely, *ranked[:3], *active]))

    def lines_in_focus(self, name: str) -> range | None:
        places = (place for place in self.focus if place.path == name and place.attached)
        return next((range(at.start_line - 1, at.end_line) for at in places if at.start_line and at.end_line), None)

    async def intent(self, voice: Voice) -> Intent:
        """The model's judgement, corrected by what the named paths allow."""
        chances = await voice.choose(_SORTING, self._as_example(), list(Intent))
        if self.named and self.unknown:
            chances[Intent.RENAME] *= 8
        if self.named and not self.unknown:
            chances[Intent.CREATE] /= 8
        if self.unknown:
            chances[Intent.CREATE] *= 2
        return Intent(max(chances, key=lambda intent: chances[intent]))

    async def new_name(self, voice: Voice, name: str) -> str:
        if self.unknown and not self.unknown[-1].endswith("/"):
            wanted = self.unknown[-1]
            return wanted if "/" in wanted else os.path.join(os.path.dirname(name), wanted)
        forced = f"{self._as_example()}{Intent.RENAME} file: {name} to"
        text, _ = await voice.sample(_SORTING, Sample(forced, ["\n"], max_tokens=40), activity="Thinking")
        return text.strip() + (os.path.basename(name) if text.strip().endswith("/") else "")

    def _as_example(self) -> str:
        return f"{prompt('guided_intent')}\n{json.dumps(' '.join(self.text.split())[:400], ensure_ascii=False)} ->"


def _is_file(roots: Roots, name: str) -> bool:
    try:
        return os.path.isfile(roots.resolve(name))
    except ToolError:
        return False


def _earlier(items: Sequence[Item]) -> list[Message]:
    """The last few exchanges in short, without their calls."""
    exchanges: list[list[str]] = []
    for item in items:
        if isinstance(item, Question):
            exchanges.append([item.asked.text, ""])
        elif isinstance(item, Reply) and exchanges:
            exchanges[-1][1] = f"{exchanges[-1][1]} {item.text}".strip()
    summary = [message for item in items if isinstance(item, Summary) for message in item.messages]
    return summary + [
        message
        for asked, answered in exchanges[-_EARLIER_QUESTIONS:]
        if answered
        for message in (
            Message("user", asked[:_EARLIER_CHARACTERS]),
            Message("assistant", answered[:_EARLIER_CHARACTERS]),
        )
    ]
