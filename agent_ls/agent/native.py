"""The driver for a model that makes its own calls. Each request holds the whole history."""

from contextlib import aclosing
from dataclasses import replace

from agent_ls.agent import context, history
from agent_ls.agent.compaction import Compactor
from agent_ls.agent.driver import Driver, Ending
from agent_ls.agent.repeats import Repeats
from agent_ls.agent.run import Run
from agent_ls.errors import ContextOverflow
from agent_ls.ports import Finish, Message, Model, Parts


class NativeDriver(Driver):
    def __init__(self, run: Run, model: Model, *, forced_calls: float = 0) -> None:
        """The first `forced_calls` replies must be calls. Only our own engine can make sure of that."""
        self._run, self._model = run, model
        self._forced_calls = forced_calls
        self._compactor = Compactor(run)

    async def make_room(self) -> None:
        await self._compactor.make_room()

    async def step(self) -> Parts:
        must_call = self._forced_calls > 0
        self._forced_calls -= 1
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
        messages = history.to_messages(run.system.text(run.models.window), run.history.items)
        if messages[-1].role == "assistant":  # The other style has spoken.
            messages.append(Message("user", history.GO_ON))
        specs = context.tool_specs(run.tools)
        if must_call and self._model.decoder:
            return self._model.decoder.call(messages, specs)
        return self._model.stream(messages, specs)


def _with_history_size(finish: Finish) -> Finish:
    if finish.usage is None:
        return finish
    return replace(finish, history_tokens=finish.usage.input_tokens + finish.usage.output_tokens)
