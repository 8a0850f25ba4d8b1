"""What the user has asked for, with the files and the earlier turn that it is about."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import PurePosixPath

from agent_ls.agent.history import History, Question, Reply, Summary
from agent_ls.errors import ToolError
from agent_ls.guided.project import Project, is_prose, is_settings, is_test
from agent_ls.guided.ranking import terms
from agent_ls.ports import Message
from agent_ls.protocol.events import FileDiff, Focus, ToolResult
from agent_ls.protocol.parts import CursorPart, FilePart, TextPart
from agent_ls.wording import shortened
from agent_ls.workspace.roots import Roots

_EARLIER_QUESTIONS = 3
_EARLIER_CHARACTERS = 400
_AS_A_MODEL = (
    r"\b(?:like|as in|as with|same as|similar to|based on|according to|see|matches|match|using|"
    r"(?:defined|described|documented|listed|given|shown|explained|specified) in)\s+(?:in |the )*`?\S*{name}"
    r"|\b(?:use|take|read|import|reuse|call|print|show|get|load|return)s?\b[^.,;]{{0,40}}\bfrom (?:the )?`?\S*{name}"
    r"|{name}`? (?:says|shows|explains|describes|already)\b"
)
_TO_TAKE_OUT_OF = (
    r"\b(?:remove|delete|drop|rid|strip|move|extract|cut|out|away|stop)\b[^.,;]{{0,60}}\bfrom (?:the )?`?\S*{name}"
)
_TO_BE_SPARED = (
    r"(?:n['’]t|\bnot|\bnever|\bwithout|\bno need to) (?:touch|chang|edit|modif|alter|updat)\w* "
    r"(?:\S+ ){{0,2}}?\S*{name}"
    r"|\b(?:leave|keep) (?:the )?\S*{name}`? (?:alone|as|un\w+ed|the same)\b"
    r"|{name}`? (?:is (?:right|fine|correct)|(?:must|should) (?:not change|stay|remain))"
    r"|\b(?:add|list|mention|include|import|remove|drop|link to) `?\S*{name}`? (?:to|in|into|from) (?:the )?`?"
    r"(?:\S*\.\w|makefile|readme|docs)"
)
_ASKS_FOR_WORK = re.compile(
    r"\b(?:add|update|mention|document|note|put|declare|say|write|list|describe|adjust|change|set|fix|make)\b",
    re.I,
)
_LOOKS_BACK = re.compile(
    r"^\W*(?:and|now|also|actually|no|oh|ok|good|great)\b|\b(?:same|too|as well|again|likewise)\b", re.I
)
_QUOTATION = re.compile(
    r"""["“]([^"”\n]{4,})["”] | `([^`\n]{4,})` | (?<!\w)'([^'\n]{4,})'(?!\w) | (?<![\w-])(--\w[\w-]+)
    | \b(?:instead\ of|rather\ than|from|not)\ (\d[\d.]*\d)\b""",
    re.VERBOSE,
)
_REWORDING = re.compile(
    r"""(?P<before>[^"“\n]*\b(?:change|replace|reword)\b[^"“\n]*)["“](?P<old>[^"”\n]+)["”]\ (?:to|with|into)
    \ ["“](?P<new>[^"”'\\\n]+)["”](?:\ in\ \S+)?[.!]?""",
    re.IGNORECASE | re.VERBOSE,
)
_A_CONDITION = re.compile(r"\b(?:and|only|except|first|second|third|last|when|if|\d+)\b", re.IGNORECASE)
_FORBIDS = re.compile(r"\b(?:not|no|never|without|leave|keep)\b|n't", re.IGNORECASE)
_IN_THE_DOCS = re.compile(r"\b(?:in|to|from|update) (?:the|our) (?:readme|docs|documentation|manual)\b", re.IGNORECASE)
_THE_DOCS_TOO = re.compile(
    r"\b(?:in|from|of|update|fix) (?:the |our )?`?(?:readme|docs|documentation)\b|\breadme (?:line|entry|section)",
    re.IGNORECASE,
)
_DOCS_AS_A_SOURCE = re.compile(
    r"\b(?:code|implement\w*|according|as in|like in|(?:described|documented|listed|shown|promised) in)\b",
    re.IGNORECASE,
)
_A_NEW_TEST = re.compile(r"(?:please )?(?:add|write) (?:an? |some )?(?:\w+ )?tests? (?:for|that|of)\b", re.IGNORECASE)
_SWEEP = re.compile(
    r"\b(?:remove|delete|replace) (?:all|every) (?:the )?(?:`([\w.]+)|(\w+[._][\w.]*\w))", re.IGNORECASE
)
_KINDS_OF_FILE = (
    (r"\bheader\b", lambda name: name.endswith((".h", ".hpp"))),
    (r"\b(?:readme|docs?|documentation|document it)\b", is_prose),
    (r"\b(?:an?|the|its) tests?\b", is_test),
    (r"\b(?:config|configuration|settings)\b", is_settings),
)


@dataclass(frozen=True)
class Previous:
    """The turn before."""

    text: str
    changes: list[FileDiff]


@dataclass(frozen=True)
class Request:
    text: str
    attached: str
    """Selections and command output."""
    focus: Sequence[Focus]
    named: list[str]
    """The existing files that the user named or attached, in order."""
    unknown: list[str]
    """The words that look like paths, and are none yet."""
    earlier: list[Message]
    previous: Previous | None
    follows_up: bool = False
    reports_a_bug: bool = False

    @classmethod
    def latest(cls, history: History, project: Project, roots: Roots, room: int) -> "Request":
        question = history.last_question
        assert question
        text, focus = shortened(question.asked.text, room), question.asked.focus or []
        named = [*(place.path for place in focus if place.attached), *project.named_in(text)]
        unknown: list[str] = []
        for word in project.path_like_words(text):
            if not any(f"/{name.lower()}".endswith(f"/{word.lower()}") for name in named):
                # An ignored file is not in the project's list.
                (named if is_file(roots, word) else unknown).append(word)
        parts = question.asked.parts or []
        excerpts = [part.as_text() for part in parts if not isinstance(part, TextPart | FilePart | CursorPart)]
        previous = _previous(history, question) if len(history.items) > 1 else None
        return cls(
            text=text,
            attached=shortened("\n\n".join(excerpts), room),
            focus=focus,
            named=list(dict.fromkeys(named)),
            unknown=unknown,
            earlier=_earlier(history, question),
            previous=previous,
            follows_up=bool(previous and previous.changes and _LOOKS_BACK.search(text)),
        )

    @property
    def whole_text(self) -> str:
        return f"{self.text}\n\n{self.attached}".strip()

    @property
    def query(self) -> dict[str, float]:
        """The terms to search for, each with its weight."""
        before = self.previous.text if self.follows_up and self.previous else ""
        return dict.fromkeys(terms(f"{before} {self.attached}"), 0.4) | dict.fromkeys(terms(self.text), 1.0)

    @property
    def quotations(self) -> list[str]:
        """What may stand in a file just so: quoted text, flags, and a number that is to go."""
        return ["".join(groups) for groups in _QUOTATION.findall(self.text)]

    @property
    def new_wording(self) -> tuple[str, str] | None:
        """The old words and the new, if all that is asked is to put one quoted phrase for another."""
        found = _REWORDING.fullmatch(self.text.strip())
        is_plain = found and not _A_CONDITION.search(found["before"])
        return (found["old"], found["new"]) if found and is_plain and " " in found["old"] else None

    @property
    def examples(self) -> list[str]:
        """The files that are named only as something to imitate, or to take a fact from."""
        return [name for name in self._named_as(_AS_A_MODEL) if name not in self._named_as(_TO_TAKE_OUT_OF)]

    @property
    def is_for_the_docs(self) -> bool:
        """Whether the documentation is the first place to change, and not a source or an afterthought."""
        first = _clauses(self.text)[0]
        return bool(_IN_THE_DOCS.search(first)) and not (self.reports_a_bug or _DOCS_AS_A_SOURCE.search(self.text))

    @property
    def is_for_the_tests(self) -> bool:
        return bool(_A_NEW_TEST.match(self.text)) and not any(map(is_test, self.named))

    @property
    def swept_word(self) -> str | None:
        """What is to go from every file, as in "remove all console.log calls"."""
        found = _SWEEP.search(self.text)
        return found[1] or found[2] if found and not self.named else None

    @property
    def spared(self) -> list[str]:
        """The files that are named as ones to leave alone or to mention elsewhere, and a test that is failing."""
        is_failing = re.search(r"\b(?:fail\w*|pass|red|green)\b", self.text, re.IGNORECASE)
        wants_a_test = re.search(r"\b(?:add|write|update|fix) (?:an?|the|that|this) (?:\w+ )?test", self.text, re.I)
        tests = filter(is_test, self.named if is_failing and not wants_a_test else ())
        return [*self._named_as(_TO_BE_SPARED), *tests]

    @property
    def targets(self) -> list[str]:
        return [name for name in self.named if name not in (*self.examples, *self.spared)]

    def _named_as(self, pattern: str) -> list[str]:
        patterns = {name: pattern.format(name=re.escape(PurePosixPath(name).name)) for name in self.named}
        return [name for name in self.named if re.search(patterns[name], self.text, re.IGNORECASE)]

    @property
    def mentions_the_docs(self) -> bool:
        """In a later clause, as something to bring up to date."""
        return any(_THE_DOCS_TOO.search(clause) and not _FORBIDS.search(clause) for clause in _clauses(self.text)[1:])

    def with_note(self, note: str) -> "Request":
        return replace(self, text=f"{self.text}\n{note}")

    def lines_in_focus(self, name: str, *, or_cursor: bool = False) -> range | None:
        places = (place for place in self.focus if place.path == name and (place.attached or or_cursor))
        return next((range(at.start_line - 1, at.end_line) for at in places if at.start_line and at.end_line), None)

    def further_kinds(self, project: Project) -> list[list[str]]:
        """For each later part such as "and say so in the docs", the files of that kind."""
        clauses = _clauses(self.text)[1:]
        wishes = " ".join(clause for clause in clauses if _ASKS_FOR_WORK.search(clause) and not _FORBIDS.search(clause))
        kinds = (is_one for words, is_one in _KINDS_OF_FILE if re.search(words, wishes, re.IGNORECASE))
        free = [name for name in project.texts if name not in (*self.examples, *self.spared)]
        return [names for is_one in kinds if (names := list(filter(is_one, free)))]


def _clauses(text: str) -> list[str]:
    return re.split(r"[.;!?]\s+|,?\s+(?:and|then|plus)\s+", text)


def is_file(roots: Roots, name: str) -> bool:
    try:
        return os.path.isfile(roots.resolve(name))
    except ToolError:
        return False


def _previous(history: History, live: Question) -> Previous | None:
    before = [item for item in history.whole if item.seq < live.seq]
    if not (question := next((item for item in reversed(before) if isinstance(item, Question)), None)):
        return None
    replies = [item for item in before if isinstance(item, Reply) and item.seq > question.seq]
    results = [outcome for reply in replies for outcome in reply.outcomes.values() if isinstance(outcome, ToolResult)]
    changes = [change for result in results for change in result.changes or ()]
    return Previous(shortened(question.asked.text, _EARLIER_CHARACTERS), changes)


def _earlier(history: History, live: Question) -> list[Message]:
    """The summary, and the last few exchanges in short, without their calls."""
    summary: list[Message] = []
    exchanges: list[list[str]] = []
    for item in history.items:
        if isinstance(item, Summary):
            summary = item.messages
        elif item.seq >= live.seq:
            break
        elif isinstance(item, Question):
            exchanges.append([item.asked.text, ""])
        elif exchanges:
            exchanges[-1][1] = f"{exchanges[-1][1]} {item.text}".strip()
    return summary + [
        message
        for asked, answered in exchanges[-_EARLIER_QUESTIONS:]
        if answered
        for message in (
            Message("user", asked[:_EARLIER_CHARACTERS]),
            Message("assistant", answered[:_EARLIER_CHARACTERS]),
        )
    ]
