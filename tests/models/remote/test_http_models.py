"""OpenAI-compatible servers, and their dialects."""

import json
import re
import socket

import httpx2
import pytest

from agent_ls.models.endpoint import endpoint_for
from agent_ls.models.remote.encoding import RequestEncoder
from agent_ls.models.remote.model import RemoteModel
from agent_ls.ports import Message
from agent_ls.settings import load_settings
from tests.support.model_server import DONE, Reply, call, calls, delta, fail, say


def whole_call(finish="tool_calls", arguments='{"pattern": "x"}', **fields):
    return Reply(
        [delta(tool_calls=[{"function": {"name": "grep", "arguments": arguments}, **fields}]), delta(finish), DONE]
    )


async def test_missing_and_reused_ids_are_replaced(start, model):
    model.script(whole_call(), whole_call(id="same12345", arguments={"pattern": "y"}))
    model.script(whole_call(id="same12345", arguments='{"pattern": "z"}'), say("ok"))
    await start().says("find")
    sent = [call for message in model.messages for call in message.get("tool_calls", ())]
    assert [json.loads(call["function"]["arguments"])["pattern"] for call in sent] == ["x", "y", "z"]
    assert [bool(re.fullmatch("[A-Za-z0-9]{9}", call["id"])) for call in sent] == 3 * [True]
    assert sent[1]["id"] == "same12345" != sent[2]["id"]


@pytest.mark.parametrize(
    ("reply", "requests"), [(whole_call("stop"), 2), (whole_call(None), 2), (calls(text="none"), 1)]
)
async def test_calls_drive_the_loop_not_the_finish_reason(start, model, reply, requests):
    model.script(reply, say("ok"))
    assert (await start().says("find")).stop_reason == "end_turn"
    assert len(model.requests) == requests


@pytest.mark.parametrize(
    ("ending", "told"),
    [
        (b'data: {"error":{"message":"boom"}}\n\n', "boom"),
        (b'error: {"message":"boom"}\n\n', "boom"),
        (b"event: error\ndata: boom\n\n", "boom"),
        (b'{"error":{"message":"boom"}}\n', "boom"),
        (b'data: {"choices": [{"del', "cut off"),
        (b"", "closed the connection"),
    ],
)
async def test_an_error_inside_a_stream_fails_the_turn_and_keeps_the_text(start, model, ending, told):
    user = start()
    model.script(Reply([delta(content="so far"), whole_call().frames[0], ending]), say("ok"))
    turn = await user.says("one")
    assert turn.stop_reason == "error"
    assert told in turn.notices
    assert turn.of("tool_started") == []
    await user.says("two")
    assert model.dialogue == [("user", "one"), ("assistant", "so far"), ("user", "two")]


async def test_odd_framing_and_split_characters(start, model):
    raw = b": ping\r\n\r\ndata:\r\n\r\ndata: ping\n\n"
    raw += b'data:{"choices":[{"delta":{"content":"p\xe2\x80\xa8q\xc2\x85r"}}]}\r\r'
    halves = [delta(content="\ud83d"), delta(content="\ude00"), {"choices": None}, delta("stop")]
    model.script(Reply([*(bytes([byte]) for byte in raw), *halves]))
    assert (await start().says("hi")).text == "p\u2028q\x85r😀"


async def test_reasoning_is_kept_apart_and_sent_back_after_resume(start, model):
    first = start()
    model.script(Reply([delta(reasoning_content="think"), *whole_call().frames]), say("answer"), say("ok"))
    turn = await first.says("one")
    assert turn.text == "answer"
    assert turn.of("reasoning_delta")[0]["text"] == "think"
    await first.close()
    await start(resume="last").says("two")
    assert [each["reasoning_content"] for each in model.messages if each["role"] == "assistant"] == ["think", ""]


@pytest.mark.parametrize(
    ("pages", "window"),
    [
        ({"/v1/models": {"data": [{"id": "m", "max_model_len": 8192}]}}, 8192),
        ({"/props": {"default_generation_settings": {"n_ctx": 4096}}}, 4096),
        ({}, None),
    ],
)
async def test_usage_is_real_and_the_window_is_the_servers_or_left_out(start, model, pages, window):
    model.pages |= pages
    model.script(say("hi", tokens=(700, 20, 600)))
    turn = await start().says("hi")
    status = turn.of("status")[-1]
    assert status["contextTokens"] == 720
    assert not status["contextEstimated"]
    assert status.get("contextWindow") == window
    assert turn.of("reply_ended")[0]["usage"] == {"inputTokens": 700, "outputTokens": 20, "cachedTokens": 600}
    assert len(model.requests) == 1


async def test_a_server_that_cuts_the_prompt_is_found_out(start, model):
    model.script(say("hi", tokens=(2000,)))
    assert "OLLAMA_CONTEXT_LENGTH" in (await start().says("word " * 7500)).notices


async def test_the_key_is_sent_and_never_shown(start, model, monkeypatch):
    monkeypatch.setenv("OPENAI_COMPAT_API_KEY", "sk-secret\n")
    model.script(fail(401, "bad key sk-secret"))
    turn = await start(model="big", temperature=0).says("hi")
    assert model.headers[0]["Authorization"] == "Bearer sk-secret"
    assert model.requests[0]["model"] == "big"
    assert model.requests[0]["temperature"] == 0
    assert "OPENAI_COMPAT_API_KEY" in turn.notices
    assert "sk-secret" not in json.dumps(turn)


async def test_a_dead_server_is_named(start):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        host = f"127.0.0.1:{unused.getsockname()[1]}"
        turn = await start(base_url=f"http://{host}/v1").says("hi")
    assert turn.stop_reason == "error"
    assert f"Cannot reach the model server at {host}" in turn.notices


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("some-model", 'Looking.<tool_call>{"name": "grep", "arguments": {"pattern": "x"}}</tool_call>'),
        (
            "Qwen3-Coder-30B",
            "Looking.<tool_call>\n<function=grep>\n<parameter=pattern>\nx\n</parameter>\n</function>\n</tool_call>",
        ),
        ("devstral", 'Looking.[TOOL_CALLS]grep[ARGS]{"pattern": "x"}'),
    ],
)
async def test_a_call_that_the_server_left_as_text_runs(start, model, name, text):
    model.script(say(*text), say("!"))
    turn = await start(model=name).says("hi")
    assert turn.text == "Looking.!"
    assert turn.of("tool_started")[0]["arguments"] == {"pattern": "x"}


async def test_a_passing_failure_is_tried_again_after_the_wait_that_the_server_names(start, model):
    model.script(
        Reply([b"busy"], 429, {"Retry-After": "1"}), Reply([b"oops"], 503, {"retry-after-ms": "10"}), say("ok")
    )
    turn = await start(retries=2).says("hi")
    assert turn.text == "ok"
    assert "Trying again in 1 s" in [each.get("activity") for each in turn]


async def test_the_countdown_can_be_cancelled(start, model):
    user = start(retries=1)
    model.script(Reply([b"busy"], 429, {"Retry-After": "100"}))
    turn_id = await user.send("hi")
    await user.sees("notice")
    await user.cancel()
    assert (await user.ended(turn_id)).stop_reason == "cancelled"
    assert len(model.requests) == 1


@pytest.mark.parametrize(
    ("reply", "told"),
    [
        (fail(429, "quota", type="insufficient_quota"), "run out of credit"),
        (fail(400, "API key not valid. Please pass a valid API key."), "Check the key"),
        (fail(404, "The model `old` does not exist"), "no model old. Pick one with /model or --model: scripted"),
        (fail(500, "tools param requires --jinja flag"), "with --jinja"),
        (Reply([b"busy"], 429, {"Retry-After": "3600"}), "wait of 3600 seconds"),
        (Reply([delta(content="half"), {"error": {"message": "overloaded"}}]), "overloaded"),
    ],
)
async def test_what_no_retry_cures_gets_its_own_sentence(start, model, reply, told):
    model.script(reply)
    assert told in (await start(retries=3, model="old").says("hi")).notices
    assert len(model.requests) == 1


async def test_a_server_that_demands_reasoning_gets_it_after_a_compaction_too(start, model):
    def strict(request):
        if any("reasoning_content" not in each for each in request["messages"] if each["role"] == "assistant"):
            return fail(400, "The reasoning_content in the thinking mode must be passed back.")
        answer = whole_call() if request["messages"][-1]["role"] == "user" and "tools" in request else say("said")
        return Reply([delta(reasoning_content="think"), *answer.frames])

    model.fallback = strict
    for resume, text in ((None, "one"), ("last", "/compact"), ("last", "two")):
        user = start(resume=resume)
        turn = await user.says(text)
        assert turn.stop_reason == "end_turn", turn.notices
        await user.close()
    assert [role for role, _ in model.dialogue] == ["user", "assistant", "user", "assistant", "tool"]


async def test_only_connecting_has_a_time_limit(model):
    def answer(request):
        limits.append(request.extensions["timeout"])
        return httpx2.Response(200, content=DONE)

    limits, settings = [], load_settings({"base_url": model.url})
    remote = RemoteModel(endpoint_for(settings, "m"), settings, httpx2.MockTransport(answer))
    async for _ in remote.stream([Message("user", "hi")], []):
        pass
    assert [(each["connect"], each["read"]) for each in limits] == [(10, None)]


async def test_a_server_that_refuses_its_own_reasoning_stops_getting_it(start, model):
    def strict(request):
        if "reasoning_content" in json.dumps(request):
            return fail(400, "property 'reasoning_content' is unsupported")
        return Reply([delta(reasoning="think"), *say("said").frames])

    user, model.fallback = start(), strict
    assert [(await user.says(text)).text for text in "123"] == 3 * ["said"]
    assert len(model.requests) == 4


async def test_a_late_turn_encodes_no_more_than_an_early_one(start, model, write, monkeypatch):
    def counting(value, **options):
        text = dumps(value, **options)
        encoded[-1] += len(text)
        return text

    write("a.txt", "a line\n" * 50)
    user, encoded, dumps = start(), [], json.dumps
    monkeypatch.setattr(json, "dumps", counting)
    for _ in range(30):
        encoded.append(0)
        model.script(call("read_file", path="a.txt"), say("ok"))
        await user.says("go")
    assert encoded[-1] < 1.05 * encoded[2]


def test_the_encoder_gives_plain_json_however_the_request_has_changed():
    encoder = RequestEncoder()
    for messages in ([{"a": "é"}], [{"a": "é"}, {"b": "\ud83d"}], [{"a": "other"}, {"b": "\ud83d"}], []):
        body = {"model": "m", "messages": messages, "stream": True}
        assert encoder.encode(body) == json.dumps(body).encode()
