"""The driver for a model that makes its own calls. Each request holds the whole history."""

from contextlib import aclosing
from dataclasses import replace
from typing import Literal

from agent_ls.agent import context, history
from agent_ls.agent.compaction import Compactor
from agent_ls.agent.driver import Driver, Ending
from agent_ls.agent.repeats import Repeats
from agent_ls.agent.run import Run
from agent_ls.errors import ContextOverflow
from agent_ls.ports import Finish, Message, Model, Parts


class NativeDriver(Driver):
    def __init__(self, run: Run, model: Model, *, must_call: Literal["never", "first", "always"] = "never") -> None:
        """`must_call` says which replies must be calls. Only our own engine can make sure of that."""
        self._run, self._model = run, model
        self._must_call = must_call
        self._compactor = Compactor(run)

    @property
    def can_be_steered(self) -> bool:
        return True

    async def make_room(self) -> None:
        await self._run.system.look_around(self._run.models, self._run.workspace.roots)
        await self._compactor.make_room()

    async def step(self) -> Parts:
        must_call = self._must_call != "never"
        if self._must_call == "first":
            self._must_call = "never"
        for is_last_try in (False, True):
            try:
                async with aclosing(self._request(must_call)) as parts:
                    async for part in parts:
                        yield _with_history_size(part) if isinstance(part, Finish) else part
                return
            except ContextOverflow:
                if is_last_try or not await self._compactor.recover():
                    raise

    def ending_after_calls(self, repeats: Repeats) -> Ending | None:
        return Ending("max_turn_requests", stuck=True) if repeats.stuck else None

    def _request(self, must_call: bool) -> Parts:
        run = self._run
        messages = history.to_messages(run.system.text(run.models), run.history.items)
        if messages[-1].role == "assistant":  # The other style has spoken.
            messages.append(Message("user", history.GO_ON))
        if self._model.info.is_blind:  # An earlier model may have seen them.
            messages = [each.without_images() for each in messages]
        specs = context.tool_specs(run.offered_tools)
        if must_call and self._model.decoder:
            return self._model.decoder.call(messages, specs)
        return self._model.stream(messages, specs)


def _with_history_size(finish: Finish) -> Finish:
    if finish.usage is None:
        return finish
    return replace(finish, history_tokens=finish.usage.input_tokens + finish.usage.output_tokens)
