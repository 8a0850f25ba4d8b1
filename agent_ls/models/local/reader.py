"""Brings the model to the end of a prompt, reading as little of it as the saved states allow."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from agent_ls.models.local.engine import Engine, Logits, shared_length
from agent_ls.models.local.states import DiskStates, MemoryStates, Tokens

WORTH_SAVING = 48
WORTH_RESTORING = 8
_UNSETTLED_END = 8
"""The last tokens of a prompt open the reply, and may be rendered otherwise once that is in the history."""


class Prompt(NamedTuple):
    tokens: Sequence[int]
    fixed_length: int = 0
    """This many tokens start every prompt of this kind."""
    is_conversation: bool = False
    """A conversation is saved on disk, because a later run may resume it."""


class PromptReader:
    def __init__(self, engine: Engine, disk: DiskStates | None) -> None:
        self._engine = engine
        self._memory = MemoryStates()
        self._lasting_states = disk or self._memory
        self._fixed: set[Tokens] = set()
        self._holds_conversation = False

    def read(self, prompt: Prompt, on_progress: Callable[[int, int], None]) -> tuple[Logits, int]:
        """Returns the logits that follow the prompt, and how many of its tokens did not have to be read."""
        engine = self._engine
        tokens = prompt.tokens
        self._go_towards(tokens[:-1])  # The last token is always read again: only that yields logits.
        reused = len(engine.cached)
        self._holds_conversation = prompt.is_conversation

        def read_up_to(end: int) -> Logits:
            unread = tokens[len(engine.cached) : end]
            return engine.read(unread, lambda: on_progress(len(engine.cached) - reused, len(tokens) - reused))

        if prompt.fixed_length >= WORTH_SAVING:
            self._fixed.add(tuple(tokens[: prompt.fixed_length]))
            if reused < prompt.fixed_length < len(tokens):
                read_up_to(prompt.fixed_length)
                self._save(self._lasting_states)
        if not engine.can_roll_back and len(engine.cached) < len(tokens) - _UNSETTLED_END:
            read_up_to(len(tokens) - _UNSETTLED_END)
            self._save(self._lasting_states if prompt.is_conversation else self._memory)
        return read_up_to(len(tokens)), reused

    def keep_conversation(self) -> None:
        """Saves the conversation on disk. Call it when there is time, and before the end."""
        if self._holds_conversation and self._engine.can_roll_back and self._lasting_states is not self._memory:
            self._save(self._lasting_states)
        self._holds_conversation = False

    def _go_towards(self, tokens: Sequence[int]) -> None:
        engine = self._engine
        if engine.can_roll_back and len(engine.cached) - self._usable(engine.cached, tokens) >= WORTH_SAVING:
            self._save(self._lasting_states if self._holds_conversation else self._memory)
        engine.roll_back(shared_length(engine.cached, tokens))
        if len(tokens) - len(engine.cached) < WORTH_RESTORING:
            return
        saved = [(store, each) for store in {self._memory, self._lasting_states} for each in store.listing()]
        # Of two that share as much, the shorter is quicker to load.
        for store, each in sorted(saved, key=lambda pair: (-self._usable(pair[1], tokens), len(pair[1]))):
            if self._usable(each, tokens) < len(engine.cached) + WORTH_RESTORING:
                return
            if (state := store.load(each)) and engine.restore_state(each, state):
                engine.roll_back(shared_length(each, tokens))

    def _usable(self, saved: Sequence[int], wanted: Sequence[int]) -> int:
        shared = shared_length(saved, wanted)
        return shared if self._engine.can_roll_back or shared == len(saved) else 0

    def _save(self, store: MemoryStates | DiskStates) -> None:
        tokens = tuple(self._engine.cached)
        saved = list(store.listing())
        if tokens in saved:
            return
        store.add(tokens, self._engine.save_state())
        if self._engine.can_roll_back:  # Then the new state can stand in for the earlier ones of its conversation.
            for older in saved:
                if older not in self._fixed and len(older) - shared_length(older, tokens) < WORTH_SAVING:
                    store.remove(older)
