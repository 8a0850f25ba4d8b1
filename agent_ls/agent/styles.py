"""Which style works on a turn. With `--style auto` each may hand it to the other, once."""

from agent_ls.agent.drivers import Driver, GaveUp, NativeDriver, NoStepFor, guided_driver, is_guided
from agent_ls.agent.effects import Effects
from agent_ls.agent.turn import Turn
from agent_ls.ports import Finish, Looped, Model, Parts
from agent_ls.protocol.events import TextDelta

FAILURES_UNTIL_GUIDED = 3


class Styles:
    def __init__(self, turn: Turn, model: Model, *, may_leave_guided: bool) -> None:
        self._turn, self._model = turn, model
        self._is_ours_to_choose = turn.runtime.settings.style == "auto"
        self._declined: NoStepFor | None = None
        self.driver: Driver = NativeDriver(turn, model)
        if model.decoder and is_guided(turn.runtime.settings.style, model):
            can_hand_over = may_leave_guided and self._is_ours_to_choose and model.info.calls_tools
            self.driver = guided_driver(turn, model.decoder, can_hand_over=can_hand_over)

    def switched_after_reply(self, finish: Finish, text: str) -> bool:
        """For a reply without calls. True if the turn goes on, in the other style."""
        if isinstance(finish, NoStepFor):
            self._declined = finish
            self._turn.say("There are no guided steps for this, so the model works on its own.")
            return self._switch_to(NativeDriver(self._turn, self._model, must_start_with_a_call=True))
        if isinstance(finish, Looped):
            return self._leave_native("The model only repeats itself")
        return not text.strip() and self._leave_native("The model gave no answer")

    def switched_after_calls(self, *, is_stuck: bool) -> bool:
        if Effects.of(self._turn.session.history).failures_in_a_row >= FAILURES_UNTIL_GUIDED:
            return self._leave_native("The model's calls keep failing")
        return is_stuck and self._leave_native("The model keeps making the same call")

    def has_given_up(self, finish: Finish) -> bool:
        """A request is handed over only if it calls for an act. Then the model's word that it is done is not enough."""
        is_left_undone = self._declined is not None and not Effects.of(self._turn.session.history).has_acted
        return isinstance(finish, GaveUp) or is_left_undone

    def _leave_native(self, reason: str) -> bool:
        decoder, effects = self._model.decoder, Effects.of(self._turn.session.history)
        if not (decoder and self._is_ours_to_choose and isinstance(self.driver, NativeDriver)):
            return False
        # Starting over would do something twice, or ask again for what the user has denied.
        if effects.has_acted or effects.was_denied:
            return False
        if self._declined:
            self._turn.warn(f"{reason}.")
            return self._switch_to(_Declining(self._declined.explanation))
        self._turn.warn(f"{reason}, so it is guided through the rest of this turn.")
        return self._switch_to(guided_driver(self._turn, decoder, can_hand_over=False))

    def _switch_to(self, driver: Driver) -> bool:
        self.driver.close()
        self.driver = driver
        return True


class _Declining:
    """Says what the guided steps would have said, had they not handed the turn over."""

    sends_history = False

    def __init__(self, explanation: str) -> None:
        self._explanation = explanation

    async def step(self) -> Parts:
        yield TextDelta(text=self._explanation)
        yield GaveUp()

    def close(self) -> None:
        """It holds nothing."""
