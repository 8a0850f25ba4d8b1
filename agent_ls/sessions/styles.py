"""Chooses the driver of a run. With `--style auto` each style may hand the run to the other, once."""

from dataclasses import dataclass, replace

from agent_ls.agent import context, history, judging
from agent_ls.agent.driver import Driver, Ending, GaveUp, NoStepFor
from agent_ls.agent.effects import Effects
from agent_ls.agent.native import NativeDriver
from agent_ls.agent.repeats import Repeats
from agent_ls.agent.run import Run
from agent_ls.guided.looping import LoopCheck
from agent_ls.ports import Decoder, Finish, Looped, Model, Parts
from agent_ls.protocol.events import TextDelta
from agent_ls.sessions.session import Session

FAILURES_UNTIL_GUIDED = 3


def is_guided(style: str, model: Model) -> bool:
    return model.decoder is not None and (style == "guided" or (style == "auto" and model.info.needs_guiding))


async def read_ahead(session: Session, model: Model) -> None:
    """Has a local model read what the first request will start with."""
    runtime = session.runtime
    if model.decoder and is_guided(runtime.settings.style, model):
        from agent_ls.guided import understanding

        if not model.info.is_tiny:
            await understanding.read_examples(model.decoder)
            await judging.read_examples(model.decoder)
    elif model.decoder:
        messages = history.to_messages(session.system.text(runtime.models), session.history.items)
        await model.decoder.read_ahead(messages, context.tool_specs(runtime.toolbox.offered_to(model)), None)


@dataclass(frozen=True)
class StyleChoice:
    style: str
    may_leave_guided: bool = False
    """A workflow judges an ending by the style that it began in, so there the guided steps keep the run."""
    check: LoopCheck | None = None

    async def start(self, run: Run) -> Driver:
        return _SwitchingDriver(run, await run.model(), self)


class _SwitchingDriver(Driver):
    def __init__(self, run: Run, model: Model, choice: StyleChoice) -> None:
        self._run, self._model, self._check = run, model, choice.check
        self._may_switch = choice.style == "auto"
        self._declined: NoStepFor | None = None
        self._driver: Driver
        if model.decoder and is_guided(choice.style, model):
            can_hand_over = choice.may_leave_guided and self._may_switch and model.info.calls_tools
            self._driver = self._guided(model.decoder, can_hand_over=can_hand_over)
        else:
            self._driver = NativeDriver(run, model)

    @property
    def can_be_steered(self) -> bool:
        return self._driver.can_be_steered

    async def make_room(self) -> None:
        await self._driver.make_room()

    def step(self) -> Parts:
        return self._driver.step()

    def ending_after_answer(self, finish: Finish, text: str) -> Ending | None:
        if finish.reason != "refusal" and self._switched_after_answer(finish, text):
            return None
        ending = self._driver.ending_after_answer(finish, text)
        # A request is handed over only if it calls for an act, so the model's word that it is done is not enough.
        if ending and self._declined and not self._effects.has_acted:
            return replace(ending, gave_up=True)
        return ending

    def ending_after_calls(self, repeats: Repeats) -> Ending | None:
        if self._switched_after_calls(repeats):
            repeats.forget()
        return self._driver.ending_after_calls(repeats)

    def close(self) -> None:
        self._driver.close()

    @property
    def _effects(self) -> Effects:
        return Effects.of(self._run.history)

    def _switched_after_answer(self, finish: Finish, text: str) -> bool:
        if isinstance(finish, NoStepFor):
            self._declined = finish
            self._run.turn.say("There are no guided steps for this, so the model works on its own.")
            # Left to itself, a small model often only says that it has done the work.
            self._switch_to(NativeDriver(self._run, self._model, must_call="first"))
            return True
        if isinstance(finish, Looped):
            return self._leave_native("The model only repeats itself")
        return not text.strip() and self._leave_native("The model gave no answer")

    def _switched_after_calls(self, repeats: Repeats) -> bool:
        if self._effects.failures_in_a_row >= FAILURES_UNTIL_GUIDED:
            return self._leave_native("The model's calls keep failing")
        return repeats.stuck and self._leave_native("The model keeps making the same call")

    def _leave_native(self, reason: str) -> bool:
        decoder = self._model.decoder
        if not (decoder and self._may_switch and isinstance(self._driver, NativeDriver)):
            return False
        # Starting over would do something twice, or ask again for what the user has denied.
        if self._effects.has_acted or self._effects.was_denied:
            return False
        if self._declined:
            self._run.turn.warn(f"{reason}.")
            self._switch_to(_DecliningDriver(self._declined.explanation))
        else:
            self._run.turn.warn(f"{reason}, so it is guided through the rest of this turn.")
            self._switch_to(self._guided(decoder, can_hand_over=False))
        return True

    def _guided(self, decoder: Decoder, *, can_hand_over: bool) -> Driver:
        from agent_ls.guided.driver import GuidedDriver

        return GuidedDriver(self._run, decoder, self._check, can_hand_over=can_hand_over)

    def _switch_to(self, driver: Driver) -> None:
        self._driver.close()
        self._driver = driver


@dataclass
class _DecliningDriver(Driver):
    """It says what the guided steps would have said, had they not handed the run over."""

    explanation: str

    async def step(self) -> Parts:
        yield TextDelta(text=self.explanation)
        yield GaveUp()
