"""What the user has sent, with the files that it names and the turn before it."""

import re
from dataclasses import dataclass, field

from agent_ls.agent.history import History, Question, Reply, Summary
from agent_ls.guided.project import Project
from agent_ls.ports import Message
from agent_ls.protocol.events import FileDiff, Focus
from agent_ls.protocol.parts import PIPED, CursorPart, FilePart, OutputPart, TextPart
from agent_ls.wording import shortened

_EARLIER_TURNS = 3
_EARLIER_CHARACTERS = 400
_QUOTATION = re.compile(r"""`([^`\n]+)`|"([^"\n]+)"|[„“«「]([^“”»」\n]+)[“”»」]|(?<!\w)'([^'\n]+)'(?!\w)""")
_NAME_AS_CODE = re.compile(r"[A-Za-z_$][\w$]*+(?=\()|\w*(?:[a-z0-9][A-Z]|_)\w*|(?<=\w\.)[A-Za-z]\w+", re.ASCII)
_CAPITALISED = re.compile(r"(?<=[\w,] )[A-Z]\w{2,}+(?!-)")


@dataclass
class EarlierTurn:
    text: str
    answer: str = ""
    changes: list[FileDiff] = field(default_factory=list)


@dataclass(frozen=True)
class Request:
    text: str
    attached: str = ""
    """This is the selection, the output and the problems that came with the text."""
    commands: tuple[str, ...] = ()
    """The user has attached the output of these commands."""
    focus: tuple[Focus, ...] = ()
    named: tuple[str, ...] = ()
    """The text names these files, or they are attached."""
    previous: EarlierTurn | None = None
    follows_up: bool = False
    """The text makes sense only after the previous one."""
    conversation: tuple[Message, ...] = ()
    """These are the last few turns, in short."""

    @classmethod
    def latest(cls, history: History, project: Project, room: int) -> "Request":
        question = history.last_question
        assert question
        asked, turns = question.asked, _earlier_turns(history)
        parts, focus = asked.parts or [], tuple(asked.focus or ())
        text = shortened(asked.text, room)
        return cls(
            text,
            "\n\n".join(part.as_text() for part in parts if not isinstance(part, TextPart | FilePart | CursorPart)),
            tuple(part.command for part in parts if isinstance(part, OutputPart) and part.command != PIPED),
            focus,
            tuple(dict.fromkeys([*project.named_in(text), *(each.path for each in focus if each.attached)])),
            turns[-1] if turns else None,
            conversation=_conversation(history, turns),
        )

    @property
    def with_attachments(self) -> str:
        return f"{self.text}\n\n{self.attached}".strip()

    @property
    def with_previous(self) -> str:
        return f"{self.previous.text} {self.text}" if self.follows_up and self.previous else self.text

    @property
    def answered_before(self) -> str:
        """What "that" means may stand only in the answer to the question that this request follows."""
        return self.previous.answer if self.follows_up and self.previous and not self.previous.changes else ""

    @property
    def changed_before(self) -> list[str]:
        """These files are what "it" may mean, because the request that this one follows has changed them."""
        changes = self.previous.changes if self.follows_up and self.previous else []
        return [change.new_path or change.path for change in changes if change.kind != "delete"]

    @property
    def open_file(self) -> str | None:
        return next((each.path for each in self.focus), None)

    @property
    def wish(self) -> str:
        """Calls are judged against these words. They say what "this" is."""
        if self.changed_before:  # The earlier words would draw the judge to what is done already.
            return f"(After a change to {', '.join(self.changed_before[:3])}:) {self.text}"
        if self.open_file and self.open_file not in self.text:
            return f"(About {self.open_file}:) {self.with_previous}"
        return self.with_previous

    @property
    def quotations(self) -> list[str]:
        return ["".join(groups).strip() for groups in _QUOTATION.findall(self.text)]

    @property
    def own_code_names(self) -> set[str]:
        """These words are written as only code is, so a definition of the same name is no accident."""
        return {*_NAME_AS_CODE.findall(self.text), *self.quotations}

    @property
    def capitalised(self) -> set[str]:
        """Within a sentence, such a word is a name if the project defines it."""
        return set(_CAPITALISED.findall(self.text))

    @property
    def own_names(self) -> set[str]:
        return self.own_code_names | self.capitalised

    @property
    def code_names(self) -> set[str]:
        """Those of the turn that this one follows count too."""
        return {*_NAME_AS_CODE.findall(f"{self.with_previous} {self.answered_before}"), *self.quotations}


def _earlier_turns(history: History) -> list[EarlierTurn]:
    """A turn that has been compacted away is not among them."""
    turns: list[EarlierTurn] = []
    for item in history.items:
        if item is history.last_question:
            break
        if isinstance(item, Question):
            turns.append(EarlierTurn(shortened(item.asked.text, _EARLIER_CHARACTERS)))
        elif isinstance(item, Reply) and turns:
            turns[-1].answer = item.text or turns[-1].answer
            turns[-1].changes += [change for result in item.results for change in result.changes or ()]
    return turns


def _conversation(history: History, turns: list[EarlierTurn]) -> tuple[Message, ...]:
    messages = [message for item in history.items if isinstance(item, Summary) for message in item.messages]
    for turn in turns[-_EARLIER_TURNS:]:
        answer = shortened(turn.answer, _EARLIER_CHARACTERS) or "(No answer.)"
        messages += [Message("user", turn.text), Message("assistant", answer)]
    return tuple(messages)
