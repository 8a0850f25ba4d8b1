"""Runs one turn for `--prompt`, `--no-interactive` or `run`. Only `run` may ask, because the others are for scripts."""

import json
import sys
from collections.abc import Sequence
from functools import partial

from agent_ls.ports import IN_PROCESS, NobodyToAsk
from agent_ls.posix.terminal import handling_signals
from agent_ls.protocol.methods import (
    ApproveParams,
    ApproveResult,
    AskParams,
    AskResult,
    Attachment,
    CancelParams,
    EventParams,
    PromptParams,
)
from agent_ls.service import Service
from agent_ls.settings import Settings
from agent_ls.terminal.lines import LineReader
from agent_ls.terminal.printer import Printer
from agent_ls.terminal.questions import Questions
from agent_ls.terminal.status import banner
from agent_ls.terminal.text import Writer
from agent_ls.terminal.turns import OpenTurn

DONE, FAILED, DENIED, INTERRUPTED = 0, 1, 3, 130


class OneShot:
    def __init__(self, as_json: bool, *, runs_a_brief: bool = False) -> None:
        self._as_json, self._runs_a_brief = as_json, runs_a_brief
        self._out, self._side = Writer(sys.stdout), Writer(sys.stderr)
        self._printer = Printer(self._out, self._side)
        self._reader = LineReader(sys.stdin, self._side) if runs_a_brief and sys.stdin else None
        self._turn: OpenTurn | None = None

    def event(self, params: EventParams) -> None:
        if self._turn and self._turn.id == params.turn_id:
            self._turn.track(params.event)
        if self._as_json:
            self._out.line(json.dumps(params.event.to_wire()))
        if not self._as_json or (params.event.type == "notice" and params.event.level == "error"):
            self._printer.show(params)

    async def approve(self, params: ApproveParams) -> ApproveResult:
        return await self._questions().approve(params)

    async def ask(self, params: AskParams) -> AskResult:
        return await self._questions().ask(params)

    async def run(
        self, settings: Settings, text: str, attachments: Sequence[Attachment] = (), *, is_typed: bool = False
    ) -> int:
        service = Service(settings, self)
        try:
            service.require_model(for_a_brief=self._runs_a_brief)
            snapshot = service.new_session()
            session_id, status = snapshot.session_id, snapshot.status
            # A provider's name, or a choice made long ago, does not show which host gets the code.
            if status.location not in (None, IN_PROCESS) and not settings.base_url:
                self._side.line(banner(status)[0], "dim")
            stop = partial(service.cancel, CancelParams(session_id=session_id))
            prompt = PromptParams(
                session_id=session_id, text=text, attachments=list(attachments), pasted=None if is_typed else [text]
            )
            with handling_signals(stop, stop):
                turn = self._turn = OpenTurn(service.prompt(prompt).turn_id)
                ended = await turn.wait()
        finally:
            await service.close()
        if ended.stop_reason == "cancelled":
            return INTERRUPTED
        if turn.denied and ended.stop_reason != "error":
            return DENIED
        return DONE if ended.stop_reason == "end_turn" else FAILED

    def _questions(self) -> Questions:
        if not self._reader:
            raise NobodyToAsk
        self._out.end_line()
        self._reader.set_aside_typing()
        return Questions(self._side, self._reader.read, switch_mode=lambda mode: None)
