"""A model server that sends too much, or nothing."""

import asyncio
import gzip
import json
import sys
import threading
import tracemalloc
from dataclasses import replace

import pytest

from agent_ls.models.endpoint import Endpoint
from agent_ls.models.remote import silence
from agent_ls.providers import PROVIDERS
from agent_ls.settings import load_settings
from agent_ls.terminal.one_shot import OneShot
from tests.support.model_server import DONE, Reply, delta, fail, say, stall
from tests.support.user import until

MEGABYTE = b"no good " * 2**17
PACKED = {"Content-Encoding": "gzip"}


def flood(status, *, packed):
    return Reply([gzip.compress(MEGABYTE * 100, 4)], status, PACKED) if packed else Reply([MEGABYTE] * 100, status)


async def measured_turn(user):
    """The turn, and the peak of its allocations in megabytes."""
    tracemalloc.start()
    try:
        return await user.says("hi"), tracemalloc.get_traced_memory()[1] / 2**20
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("packed", [False, True])
async def test_a_huge_error_is_read_in_bounded_memory(start, model, packed):
    model.script(flood(500, packed=packed))
    turn, peak = await measured_turn(start())
    assert "answered 500: no good" in turn.notices
    assert peak < 20


@pytest.mark.parametrize("packed", [False, True])
@pytest.mark.parametrize("status", [200, 500])
async def test_a_huge_list_of_models_is_done_without(start, model, packed, status):
    model.pages["/v1/models"] = flood(status, packed=packed)
    model.script(say("ok"))
    turn, peak = await measured_turn(start())
    assert turn.text == "ok"
    assert peak < 50


async def test_packed_answers_are_read(start, model):
    text = "word " * 50_000
    model.pages["/v1/models"] = Reply([gzip.compress(b'{"data": [{"id": "packed"}]}')], headers=PACKED)
    stream = f"data: {json.dumps(delta('stop', content=text))}\n\n".encode() + DONE
    model.script(Reply([gzip.compress(stream)], headers=PACKED))
    assert (await start().says("hi")).text == text
    assert model.requests[0]["model"] == "packed"


async def test_an_error_that_cannot_be_unpacked_keeps_its_status(start, model):
    model.script(Reply([b"not gzip"], 401, PACKED))
    assert "answered 401" in (await start().says("hi")).notices


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(silence, "NOTICE_SECONDS", 0.05)
    monkeypatch.setattr(silence, "DEADLINE_SECONDS", 0.05)


@pytest.fixture
def hosted(monkeypatch, model):
    """The flags of a provider whose own address is the scripted server's."""
    monkeypatch.setitem(PROVIDERS, "xai", replace(PROVIDERS["xai"], url=model.url))
    monkeypatch.setenv("XAI_API_KEY", "a-key")
    model.pages["/v1/models"] = {"data": [{"id": PROVIDERS["xai"].model}]}
    return {"provider": "xai", "base_url": None}


async def test_a_silent_server_of_ones_own_is_reported_and_waited_for(start, model, impatient):
    user, go_on = start(), threading.Event()
    model.script(Reply([go_on, *say("late").frames]))
    turn_id = await user.send("hi")
    await until(lambda: "has sent nothing" in user.events().notices)
    go_on.set()
    assert (await user.ended(turn_id)).text == "late"


async def test_a_failure_after_the_notice_is_still_tried_again(start, model, impatient):
    user, go_on = start(retries=1), threading.Event()
    model.script(Reply([go_on, *fail(503, "busy").frames], 503, {"Retry-After": "0"}), say("ok"))
    turn_id = await user.send("hi")
    await until(lambda: model.requests and "has sent nothing" in user.events().notices)
    go_on.set()
    assert (await user.ended(turn_id)).text == "ok"


@pytest.mark.parametrize(
    "reply",
    [
        stall(),
        stall("Half an ans"),
        Reply([threading.Event()], 500),
        Reply([b": keep-alive\n\n", {"type": "ping"}, 0.005] * 10_000),
    ],
    ids=["at once", "midway", "in an error", "with keep-alives"],
)
async def test_a_silent_hosted_model_ends_the_turn(start, model, impatient, hosted, reply):
    model.script(reply)
    (ended,) = (await start(**hosted).says("hi")).of("turn_ended")
    assert "has sent nothing for 0.05 seconds. Try /retry" in ended["error"]


async def test_one_turn_shows_the_notice_beside_the_answer(root, model, impatient, capsys):
    go_on = threading.Event()
    model.script(Reply([delta(content="Half an ans"), go_on, *say("wer").frames]))
    shot = asyncio.create_task(OneShot(as_json=False).run(load_settings({"base_url": model.url, "root": root}), "hi"))
    await until(lambda: sys.stdout.getvalue() and "has sent nothing" in sys.stderr.getvalue())
    go_on.set()
    await shot
    assert capsys.readouterr().out == "Half an answer\n"


@pytest.mark.parametrize(
    ("host", "is_hosted"),
    [("localhost", False), ("[::1]", False), ("192.168.1.9", False), ("100.64.0.9", False), ("[2600::1]", True)],
)
async def test_the_address_tells_whether_a_server_is_hosted(host, is_hosted):
    endpoint = Endpoint(PROVIDERS["openai-compat"], f"http://{host}:8080/v1", "m", "", "")
    assert await silence.is_hosted(endpoint) == is_hosted  # Nothing is sent there.
