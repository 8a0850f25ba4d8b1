"""`--prompt` and `--no-interactive`: one turn, with nobody to ask."""

import asyncio
import json
import signal
import sys

from agent_ls.ports import NobodyToAsk
from agent_ls.protocol.methods import (
    ApproveParams,
    ApproveResult,
    AskParams,
    AskResult,
    CancelParams,
    EventParams,
    PromptParams,
)
from agent_ls.service import Service
from agent_ls.settings import Settings
from agent_ls.terminal.printer import Printer
from agent_ls.terminal.text import Writer
from agent_ls.terminal.turns import TurnTracker

DONE, FAILED, USAGE, DENIED, INTERRUPTED = 0, 1, 2, 3, 130


class OneShot:
    def __init__(self, as_json: bool) -> None:
        self._as_json = as_json
        self._out = Writer(sys.stdout)
        self._printer = Printer(self._out, Writer(sys.stderr))
        self._turns = TurnTracker()

    def event(self, params: EventParams) -> None:
        self._turns.notice(params)
        if self._as_json:
            self._out.line(json.dumps(params.event.to_wire()))
        if not self._as_json or (params.event.type == "notice" and params.event.level == "error"):
            self._printer.show(params.event)

    async def approve(self, params: ApproveParams) -> ApproveResult:
        raise NobodyToAsk

    async def ask(self, params: AskParams) -> AskResult:
        raise NobodyToAsk

    async def run(self, settings: Settings, text: str) -> int:
        service = Service(settings, self)
        try:
            service.require_model()
            session_id = service.new_session().session_id
            for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
                asyncio.get_running_loop().add_signal_handler(
                    number, service.cancel, CancelParams(session_id=session_id)
                )
            ended = await self._turns.run(lambda: service.prompt(PromptParams(session_id=session_id, text=text)))
        finally:
            await service.close()
        if ended.stop_reason == "cancelled":
            return INTERRUPTED
        if self._turns.denied and ended.stop_reason != "error":
            return DENIED
        return DONE if ended.stop_reason == "end_turn" else FAILED
