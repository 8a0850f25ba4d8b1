"""How long it takes from Enter to the diff, for a one-line change in a function of 25 lines."""

import asyncio
import statistics
import tempfile
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

from agent_ls.models.local.model import LocalModel
from agent_ls.ports import Message, Parts, Sample
from agent_ls.protocol.code import Position, Range
from agent_ls.protocol.events import TurnEnded
from agent_ls.protocol.methods import (
    ApproveParams,
    ApproveResult,
    AskParams,
    AskResult,
    EventParams,
    RewriteParams,
    WarmUpParams,
)
from agent_ls.service import Service
from agent_ls.settings import load_settings
from benchmarks.tools import model_path

ROUNDS = 3
TYPING_SECONDS = 8
INSTRUCTION = "Shipping is free from 80 now."
FUNCTION = '''def invoice_total(order, customer):
    """Adds up an order, with discounts, shipping and tax."""
    subtotal = 0
    for line in order.lines:
        if line.quantity <= 0:
            raise ValueError(f"bad quantity for {line.sku}")
        price = line.unit_price * line.quantity
        if line.quantity >= 10:
            price *= 0.95
        subtotal += price
    if customer.is_member:
        subtotal *= 0.9
    if order.coupon:
        subtotal -= min(order.coupon.value, subtotal)
    if subtotal >= 50:
        shipping = 0
    elif order.is_express:
        shipping = 12
    else:
        shipping = 5
    rate = TAX_RATES.get(customer.country, 0)
    tax = (subtotal + shipping) * rate
    total = subtotal + shipping + tax
    order.history.append(("priced", total))
    return round(total, 2)
'''


class User:
    """Rejects the diff as soon as it comes."""

    def __init__(self) -> None:
        self.diff, self.shown_at = "", 0.0
        self.has_ended = asyncio.Event()

    def event(self, params: EventParams) -> None:
        if isinstance(params.event, TurnEnded):
            self.has_ended.set()

    async def approve(self, params: ApproveParams) -> ApproveResult:
        self.diff, self.shown_at = "".join(each.diff for each in params.changes or ()), time.monotonic()
        return ApproveResult(decision="deny")

    async def ask(self, params: AskParams) -> AskResult:
        return AskResult()


async def seconds_to_the_diff(*, reads_ahead: bool, drafts: bool) -> float:
    """Each round has a new process with the model loaded, so that it finds nothing read."""
    sample = LocalModel.sample

    def sample_as_chosen(model: LocalModel, messages: Sequence[Message], wanted: Sample) -> Parts:
        return sample(model, messages, wanted if drafts else replace(wanted, draft=""))

    with tempfile.TemporaryDirectory() as folder, patch.object(LocalModel, "sample", sample_as_chosen):
        path, user = Path(folder, "billing.py").resolve(), User()
        path.write_text(f"from rates import TAX_RATES\n\n\n{FUNCTION}", "utf-8")
        span = Range(start=Position(line=3), end=Position(line=28))
        service = Service(load_settings({"model": model_path(), "no_save": True}), user, [path.parent])
        try:
            session_id = service.new_session().session_id
            await service._runtime.models.ready(lambda progress: None, _no_answer, print)
            if reads_ahead:
                service.warm_up(WarmUpParams(session_id=session_id, uri=path.as_uri(), range=span))
                await asyncio.sleep(TYPING_SECONDS)
            began = time.monotonic()
            service.rewrite(
                RewriteParams(session_id=session_id, uri=path.as_uri(), range=span, instruction=INSTRUCTION)
            )
            await user.has_ended.wait()
        finally:
            await service.close()
    if "+    if subtotal >= 80:" not in user.diff:
        raise SystemExit(f"The model did not make the change:\n{user.diff}")
    return user.shown_at - began


async def _no_answer(question: str, choices: list[str] | None) -> None:
    return None


async def main() -> None:
    ways = {"agent-ls": (True, True), "only reading ahead": (True, False), "plainly": (False, False)}
    seconds: dict[str, list[float]] = {name: [] for name in ways}
    for _ in range(ROUNDS):
        for name, (reads_ahead, drafts) in ways.items():
            seconds[name].append(await seconds_to_the_diff(reads_ahead=reads_ahead, drafts=drafts))
    for name, rounds in seconds.items():
        print(f"{name}: {statistics.median(rounds):.1f} s, of", *(f"{each:.1f}" for each in rounds))


if __name__ == "__main__":
    asyncio.run(main())
