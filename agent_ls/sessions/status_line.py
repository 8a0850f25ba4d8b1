"""Sends the status whenever there is news of what the user is waiting for."""

import time
from collections.abc import Callable
from typing import Any

from agent_ls.ports import Progress, Speed
from agent_ls.protocol.events import Status

_SECONDS_BETWEEN_REPORTS = 0.1


class StatusLine:
    def __init__(self, status: Callable[[], Status], emit: Callable[[Status, str | None], None]) -> None:
        self.progress: Progress | None = None
        self._status, self._emit = status, emit
        self._speed: Speed | None = None
        self._reported_at = 0.0

    def activity(self) -> dict[str, Any]:
        """Gives the fields of `Status` that say what is going on."""
        fields: dict[str, Any] = {}
        if self.progress:
            activity, fraction, is_long = self.progress
            fields.update(activity=activity, progress=fraction, activity_is_long=is_long)
        if self._speed:
            fields.update(tokens_per_second=round(self._speed.tokens_per_second, 1))
        return fields

    def send(self, turn_id: str | None = None) -> None:
        self._emit(self._status(), turn_id)

    def report(self, progress: Progress | None, turn_id: str | None = None) -> None:
        before, self.progress = self.progress, progress
        if progress and progress.fraction is not None:  # A model that is reading a prompt is not writing.
            self._speed = None
        goes_on = before and progress and before.activity == progress.activity
        is_too_soon = time.monotonic() - self._reported_at < _SECONDS_BETWEEN_REPORTS
        if progress != before and not (goes_on and is_too_soon):
            self._reported_at = time.monotonic()
            self.send(turn_id)

    def report_speed(self, speed: Speed | None, turn_id: str | None) -> None:
        if speed != self._speed:
            self._speed = speed
            self.send(turn_id)
