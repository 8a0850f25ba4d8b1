"""Conversations as readable Markdown, and back.

Only heading lines carry structure, so an editor that changes line ends or trims spaces does no harm.
"""

import re
from dataclasses import dataclass

from agent_ls.errors import UsageError
from agent_ls.protocol.events import (
    AskResolved,
    Compacted,
    Event,
    Notice,
    Redone,
    ReplyEnded,
    Rewound,
    TextDelta,
    ToolCancelled,
    ToolResult,
    ToolStarted,
    TurnEnded,
    UserMessage,
)
from agent_ls.wording import fenced, one_line
from agent_ls.workspace.text import normalise

VERSION = 1
_REDONE = "and redone"
_STEERS = "during the turn"
_KINDS = "agent-ls transcript|You|Attached|Agent|Call|Note|Undone|Retried"
_HEADING_LINE = rf"#{{1,3}}[ \t\xa0]+({_KINDS})[ \t\xa0]*+(?:\((.*)\))?[ \t\xa0]*$"
_HEADING = re.compile(f"^{_HEADING_LINE}", re.MULTILINE)
_LOOKS_LIKE_ONE = re.compile(rf"^(?=\\*{_HEADING_LINE})", re.MULTILINE)
_ESCAPED = re.compile(rf"^\\(?=\\*{_HEADING_LINE})", re.MULTILINE)
_TITLE_DETAILS = re.compile(r"format\s+(\d+)\s*,\s*conversation\s+(\S+)", re.IGNORECASE)


def is_a_transcript(text: str) -> bool:
    heading = _HEADING.match(normalise(text).lstrip())
    return heading is not None and heading[1] == "agent-ls transcript"


def title(conversation_id: str) -> str:
    return f"# agent-ls transcript (format {VERSION}, conversation {conversation_id})\n"


class TranscriptRenderer:
    """It gives the Markdown for each event in turn. A reply is held back until it is whole."""

    def __init__(self) -> None:
        self._reply = ""
        self._summaries: dict[str, str] = {}

    def render(self, event: Event) -> str:
        if isinstance(event, TextDelta):
            self._reply += event.text
        elif isinstance(event, ToolStarted):
            self._summaries[event.call_id] = event.summary
        section = self._section(event)
        if section or isinstance(event, ReplyEnded | TurnEnded):
            return self.flush() + section
        return ""

    def flush(self) -> str:
        reply, self._reply = self._reply, ""
        return _section("## Agent", reply) if reply.strip() else ""

    def _section(self, event: Event) -> str:
        match event:
            case UserMessage(repeats=int()):
                return self._section(Rewound(to_seq=0, reason="retry"))
            case UserMessage():
                return _message_section(event)
            case AskResolved(markdown=str(question), answer=str(answer)):
                return _section("### Note", f"{question}\n\nYour answer: {answer}")
            case ToolResult():
                return _section("### Call", fenced(event.content), self._summaries.pop(event.call_id, event.tool))
            case ToolCancelled():
                note = f" Your note: {event.note}" if event.note else ""
                return _section("### Call", f"No result. {event.reason}{note}", event.summary)
            case Notice(level="warning" | "error"):
                return _section("### Note", event.text)
            case Compacted(summary=str(summary)):
                return _section("### Note", f"The model goes on from this summary:\n\n{summary}")
            case Rewound(reason="undo"):
                return _section("### Undone", "The last turn was taken back.")
            case Redone(is_of_a_turn=True):
                return _section("### Undone", "The turn was brought back.", _REDONE)
            case Rewound():
                return _section("### Retried", "The last answer was taken back.")
        return ""


def _message_section(message: UserMessage) -> str:
    if message.automatic:
        return _section("### Note", f"The model was told: {message.text}")
    if message.steers:
        return _section("## You", "\n\n".join(filter(None, [message.text, message.context])), _STEERS)
    asked = _section("## You", message.text, message.sent_at and message.sent_at.replace("T", " "))
    return asked + (_section("### Attached", message.context) if message.context else "")


def _section(heading: str, body: str, details: str | None = None) -> str:
    heading += f" ({one_line(details, 200)})" if details else ""
    escaped = _LOOKS_LIKE_ONE.sub(r"\\", normalise(body).strip("\n"))
    return f"\n{heading}\n\n{escaped}\n".replace("\0", "\ufffd")  # With a NUL, the file would count as binary.


@dataclass
class Exchange:
    question: str
    sent_at: str | None = None
    attached: str = ""
    answer: str = ""


def parse(text: str, name: str) -> list[Exchange]:
    """Gives the questions and answers of the conversation that was written to the transcript last."""
    conversations: dict[str, list[Exchange]] = {}
    exchanges: list[Exchange] | None = None
    undone: list[Exchange] = []
    parts = _HEADING.split(normalise(text))
    for kind, details, body in zip(parts[1::3], parts[2::3], parts[3::3], strict=True):
        if kind.lower() == "agent-ls transcript" and (found := _TITLE_DETAILS.search(details or "")):
            if found[1] != str(VERSION):
                raise UsageError(f"{name} was saved by a newer agent-ls, so nothing was loaded. Upgrade to open it.")
            exchanges = conversations.setdefault(found[2], [])
        elif exchanges is not None and kind.lower() == "undone":
            source, target = (undone, exchanges) if details == _REDONE else (exchanges, undone)
            if source:
                target.append(source.pop())
        elif exchanges is not None:
            _read_section(exchanges, kind.lower(), details, _ESCAPED.sub("", _without_blank_ends(body)))
    if exchanges is None:
        raise UsageError(f"{name} is not an agent-ls transcript, so nothing was loaded.")
    exchanges = [each for each in exchanges if each.question or each.attached]
    if not exchanges:
        raise UsageError(f"{name} holds no question, so nothing was loaded.")
    return exchanges


def _without_blank_ends(body: str) -> str:
    lines = body.split("\n")
    filled = [number for number, line in enumerate(lines) if line.strip()]
    return "\n".join(lines[filled[0] : filled[-1] + 1]) if filled else ""


def _read_section(exchanges: list[Exchange], kind: str, details: str | None, body: str) -> None:
    if kind == "you" and details == _STEERS and exchanges:  # An undo takes both messages back.
        exchanges[-1].question += f"\n\n{body}"
    elif kind == "you":
        exchanges.append(Exchange(body, details and details.replace(" ", "T")))
    elif not exchanges:
        return
    elif kind == "attached":
        exchanges[-1].attached = body
    elif kind == "agent":
        exchanges[-1].answer = "\n\n".join(filter(None, (exchanges[-1].answer, body)))
    elif kind == "retried":
        exchanges[-1].answer = ""
