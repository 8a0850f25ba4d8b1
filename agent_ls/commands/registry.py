"""The one list of slash commands. Help, completion and the reference page come from it."""

import difflib
import re
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from typing import Literal

from agent_ls.agent.turn import Turn
from agent_ls.errors import UsageError
from agent_ls.protocol.base import StopReason
from agent_ls.protocol.methods import CommandInfo, CompleteResult
from agent_ls.sessions.session import Session

Handler = Callable[[Session, Turn, str], Awaitable[StopReason | None]]

Choices = Callable[[Session], Awaitable[Mapping[str, str]]]
"""It gives values for a command's argument, each with a description."""


@dataclass(frozen=True)
class Command:
    info: CommandInfo
    handler: Handler
    choices: Choices | None = None
    only_shows_when_bare: bool = False
    takes_attachments: bool = False
    is_a_prompt: bool = False
    """It only words a message, so its turn is an ordinary one, and any text may follow its name."""
    is_replaceable: bool = False
    complete: Callable[[Session, str], Awaitable[CompleteResult]] | None = None
    """It completes an argument whose values cannot be listed beforehand."""


@dataclass(frozen=True)
class Invocation:
    name: str
    immediate: bool
    handler: Handler
    argument: str
    takes_attachments: bool = False
    is_a_prompt: bool = False


_INVOCATION = re.compile(r"\s*/(\w[\w.:-]*)(?:\s+(.*))?", re.DOTALL)


@dataclass(frozen=True)
class Commands:
    by_name: dict[str, Command]
    """It has the aliases too."""
    by_prefix: Mapping[str, Callable[[str], Command]] = field(default_factory=dict)
    """Any name that starts so is a command, which is made from the rest of the name."""

    def listing(self) -> list[CommandInfo]:
        return [known.info for name, known in sorted(self.by_name.items()) if name == known.info.name]

    def named(self, word: str) -> Command | None:
        word = word.lower()
        if word in self.by_name:
            return self.by_name[word]
        prefix = max(filter(word.startswith, self.by_prefix), key=len, default=None)
        return self.by_prefix[prefix](word.removeprefix(prefix)) if prefix else None

    def find(self, text: str) -> Invocation | None:
        """Gives None for text that is meant for the model, such as `/usr/bin/env python fails`."""
        match = _INVOCATION.fullmatch(text)
        if not match:
            return None
        word, argument = match[1].lower(), (match[2] or "").strip()
        if known := self.named(word):
            return _invocation(known, word, argument)
        close = difflib.get_close_matches(word, self.by_name, cutoff=0.7)
        near = [name for name in close if _one_slip_apart(word, name)]
        return _mistake(word, f"There is no /{word}. Did you mean /{near[0]}?") if near else None


BUILT_IN = Commands({})


def command(
    name: str,
    argument: str | None = None,
    *,
    aliases: tuple[str, ...] = (),
    immediate: bool | Literal["when bare"] = False,
    choices: Choices | None = None,
    takes_attachments: bool = False,
    is_a_prompt: bool = False,
    is_replaceable: bool = False,
) -> Callable[[Handler], Handler]:
    """The handler's docstring is the help line. An immediate command runs beside a turn without stopping it."""

    def register(handler: Handler) -> Handler:
        info = CommandInfo(
            name=name, aliases=list(aliases), argument=argument, help=handler.__doc__ or "", immediate=immediate is True
        )
        registered = Command(
            info,
            handler,
            choices,
            only_shows_when_bare=immediate == "when bare",
            takes_attachments=takes_attachments,
            is_a_prompt=is_a_prompt,
            is_replaceable=is_replaceable,
        )
        BUILT_IN.by_name.update(dict.fromkeys((name, *aliases), registered))
        return handler

    return register


def _invocation(known: Command, word: str, argument: str) -> Invocation:
    info = known.info
    if not known.is_a_prompt:
        if argument and not info.argument:
            return _mistake(word, f"/{word} takes no argument, so nothing was done.")
        if not argument and info.argument and not info.argument.endswith("]"):
            return _mistake(word, f"Give it as /{info.name} {info.argument}.")
    immediate = info.immediate or (known.only_shows_when_bare and not argument)
    return Invocation(info.name, immediate, known.handler, argument, known.takes_attachments, known.is_a_prompt)


def planned(text: str) -> Invocation:
    """Makes ordinary text a request to `/plan`, as `--plan` asks."""
    plan = BUILT_IN.by_name["plan"]
    return Invocation(plan.info.name, False, plan.handler, text.strip(), plan.takes_attachments)


def _one_slip_apart(word: str, name: str) -> bool:
    """If a letter was added, dropped, changed or swapped, dropping at most one from each makes them equal."""

    def shortened(text: str) -> set[str]:
        return {text, *(text[:index] + text[index + 1 :] for index in range(len(text)))}

    return bool(shortened(word) & shortened(name))


def _mistake(word: str, message: str) -> Invocation:
    async def complain(session: Session, turn: Turn, argument: str) -> None:
        raise UsageError(message)

    return Invocation(word, True, complain, "")
