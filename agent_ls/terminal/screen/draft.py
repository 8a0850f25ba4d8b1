"""Holds the message that the user is writing, with its chips, its completion and its history."""

import os
import re
from collections.abc import AsyncGenerator, Awaitable, Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from prompt_toolkit.buffer import Buffer, CompletionState
from prompt_toolkit.completion import CompleteEvent, Completer, Completion
from prompt_toolkit.document import Document
from prompt_toolkit.filters import Condition
from prompt_toolkit.formatted_text import StyleAndTextTuples
from prompt_toolkit.history import FileHistory, InMemoryHistory
from prompt_toolkit.layout.processors import Processor, Transformation, TransformationInput
from prompt_toolkit.layout.utils import explode_text_fragments

from agent_ls.protocol.methods import Attachment, CompleteResult, ImageAttachment, OutputAttachment, PromptParams
from agent_ls.terminal.chat import FENCE, OWN_COMMANDS
from agent_ls.terminal.screen.pasting import dropped_images
from agent_ls.terminal.text import harmless
from agent_ls.wording import byte_size, plural

LONG_PASTE_LINES = 10
LONG_PASTE_CHARACTERS = 1000
_FIRST_CHIP = 0x10F000
"""A chip is one private-use character in the text, so that it is moved over and deleted as one."""
_WORTH_A_MENU = re.compile(r"\A/[\w.:-]*\Z|(?<![\w@])@\S*\Z")

Complete = Callable[[str], Awaitable[CompleteResult]]


@dataclass(frozen=True)
class Submission:
    text: str
    attachments: list[Attachment] = field(default_factory=list)
    pasted: list[str] = field(default_factory=list)
    """The user did not type these parts of the text."""


class Draft(Processor):
    def __init__(self, complete: Complete, history: Path | None) -> None:
        self.buffer = Buffer(
            completer=_ServiceCompleter(complete),
            history=_PrivateHistory(history) if history else InMemoryHistory(),
            complete_while_typing=Condition(self._wants_menu),
        )
        self._chips: dict[str, tuple[str, str | Attachment]] = {}
        """Each chip's character leads to its label and to what it stands for."""
        self._inserted: list[str] = []
        """These texts came into the draft without being typed, and are not chips."""
        self._sent_pastes: dict[str, list[str]] = {}
        """The pasted parts of each sent message are kept, so that they are known when it is recalled."""
        self.buffer.on_text_changed += self._track_pastes

    @property
    def in_open_fence(self) -> bool:
        first, *rest = self.buffer.text.strip().split("\n")
        return first.strip() == FENCE and FENCE not in map(str.strip, rest)

    @property
    def shown(self) -> str:
        return "".join(self._chips.get(character, (character,))[0] for character in self.buffer.text)

    def paste(self, text: str) -> None:
        text = re.sub(r"\r\n?", "\n", text)
        lines = text.removesuffix("\n").count("\n") + 1
        if images := dropped_images(text):
            for image in images:
                self.attach(image)
        elif lines > LONG_PASTE_LINES or len(text) > LONG_PASTE_CHARACTERS:
            size = byte_size(len(text.encode("utf-8", "replace")))
            self._insert_chip(f"[ Pasted: {plural(lines, 'line')} · {size} ]", text)
        else:
            self.buffer.insert_text(text, fire_event=False)
            self._inserted.append(text)

    def attach(self, attachment: Attachment) -> None:
        self._insert_chip(_label(attachment), attachment)
        self.buffer.insert_text(" ")

    def take_back(self, messages: list[PromptParams]) -> None:
        """Puts messages that were waiting before what the user has typed since."""
        texts = []
        for message in messages:
            text = message.text
            for attachment in message.attachments or ():
                text = text.replace(_label(attachment), self._new_chip(_label(attachment), attachment), 1)
            texts.append(text)
        if texts:
            pasted = [*self._inserted, *(part for message in messages for part in message.pasted or ())]
            self.buffer.document = Document("\n".join(filter(None, [*texts, self.buffer.text])))
            self._inserted = pasted

    async def edit_with(self, edit: Callable[[str], Awaitable[str]]) -> None:
        """The editor gets each chip as its label. One that is still there afterwards is a chip again."""
        chips = [character for character in self.buffer.text if character in self._chips]
        text = await edit(self.shown)
        for character in chips:
            text = text.replace(self._chips[character][0], character, 1)
        self.buffer.document = Document(text)

    def append(self, text: str, separator: str = " ") -> None:
        self.buffer.document = Document(separator.join(filter(None, (self.buffer.text, text))))

    def append_code(self, code: str) -> None:
        self.append(code, "\n")
        self._inserted.append(code)

    @property
    def can_be_completed(self) -> bool:
        return self._wants_menu() or self.buffer.complete_state is not None

    async def complete_first(self) -> None:
        """Takes the first completion. The buffer's own way ignores a Tab that comes while it is still searching."""
        buffer, document = self.buffer, self.buffer.document
        found = [each async for each in buffer.completer.get_completions_async(document, CompleteEvent())]
        if found and buffer.document == document:
            buffer.complete_state = CompletionState(document, found)
            buffer.go_to_completion(0)

    def take(self) -> Submission:
        """Empties the draft, and gives what to send."""
        text, attachments, pasted = "", [], list(self._inserted)
        for character in self.buffer.text:
            if character not in self._chips:
                text += character
                continue
            label, content = self._chips[character]
            if not isinstance(content, str):
                attachments.append(content)
            pasted.append(content if isinstance(content, str) else label)
            text += pasted[-1]
        lines = text.strip().split("\n")
        fenced = len(lines) > 1 and lines[0].strip() == lines[-1].strip() == FENCE
        text = "\n".join(lines[1:-1]) if fenced else text.rstrip()
        self.buffer.text = text
        for attachment in attachments:  # Recalled, a label would be sent as mere text.
            self.buffer.text = self.buffer.text.replace(_label(attachment), "").strip()
        if pasted:
            self._sent_pastes[self.buffer.text] = pasted
        self.clear(keep_in_history=bool(self.buffer.text.strip()))
        return Submission(text, attachments, pasted)

    def clear(self, *, keep_in_history: bool = False) -> None:
        self.buffer.reset(append_to_history=keep_in_history)
        self._inserted = []

    def apply_transformation(self, transformation_input: TransformationInput) -> Transformation:
        """Shows each chip as its label, and a tab as spaces."""
        fragments: StyleAndTextTuples = []
        starts = [0]
        for style, character, *_ in explode_text_fragments(transformation_input.fragments):
            shown = self._chips[character][0] if character in self._chips else character.replace("\t", "    ")
            fragments.append(("class:chip" if character in self._chips else style, shown))
            starts.append(starts[-1] + len(shown))
        return Transformation(
            fragments,
            source_to_display=lambda position: starts[min(position, len(starts) - 1)],
            display_to_source=lambda column: sum(start <= column for start in starts) - 1,
        )

    def _track_pastes(self, buffer: Buffer) -> None:
        if not buffer.text or buffer.text in self._sent_pastes:
            self._inserted = list(self._sent_pastes.get(buffer.text, ()))

    def _insert_chip(self, label: str, content: str | Attachment) -> None:
        self.buffer.insert_text(self._new_chip(label, content), fire_event=False)

    def _new_chip(self, label: str, content: str | Attachment) -> str:
        character = chr(_FIRST_CHIP + len(self._chips))
        self._chips[character] = label, content
        return character

    def _wants_menu(self) -> bool:
        return bool(_WORTH_A_MENU.search(self.buffer.document.text_before_cursor))


def _label(attachment: Attachment) -> str:
    if isinstance(attachment, ImageAttachment):
        return f"[ Image: {harmless(attachment.name)} ]"
    assert isinstance(attachment, OutputAttachment)
    return attachment.placeholder or ""


class _ServiceCompleter(Completer):
    def __init__(self, complete: Complete) -> None:
        self._complete = complete

    def get_completions(self, document: Document, complete_event: CompleteEvent) -> Iterable[Completion]:
        typed = document.text_before_cursor
        own = (name for name in OWN_COMMANDS if typed and name.startswith(typed.lower()))
        return [Completion(name, -len(typed), display_meta=OWN_COMMANDS[name]) for name in own]

    async def get_completions_async(
        self, document: Document, complete_event: CompleteEvent
    ) -> AsyncGenerator[Completion, None]:
        found = await self._complete(document.text_before_cursor)
        for item in found.items:
            yield Completion(item.text, -len(found.replaces), harmless(item.text), harmless(item.description))
        for completion in self.get_completions(document, complete_event):
            yield completion


class _PrivateHistory(FileHistory):
    """Only the user can read the history file, and a failure to write it never stops a message."""

    def load_history_strings(self) -> Iterable[str]:
        with suppress(OSError):
            return super().load_history_strings()
        return []

    def store_string(self, string: str) -> None:
        with suppress(OSError, UnicodeError):
            path = Path(os.fsdecode(self.filename))
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            path.touch(mode=0o600)
            super().store_string(string)
