"""OpenAI-compatible servers, and their dialects."""

import json
import re
import socket

import pytest

from agent_ls.models.chat_completions import ReplyReader
from agent_ls.models.sse import read_frames
from agent_ls.protocol.events import TextDelta, ToolCall
from tests.support.model_server import DONE, Reply, calls, delta, fail, say
from tests.support.requirements import shared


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
    assert (turn.stop_reason, told in turn.notices, turn.of("tool_started")) == ("error", True, [])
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
    assert (turn.text, turn.of("reasoning_delta")[0]["text"]) == ("answer", "think")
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
    assert (status["contextTokens"], status["contextEstimated"], status.get("contextWindow")) == (720, False, window)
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
    assert (model.requests[0]["model"], model.requests[0]["temperature"]) == ("big", 0)
    assert "OPENAI_COMPAT_API_KEY" in turn.notices
    assert "sk-secret" not in json.dumps(turn)


async def test_a_dead_server_is_named(start):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        host = f"127.0.0.1:{unused.getsockname()[1]}"
        turn = await start(base_url=f"http://{host}/v1").says("hi")
    assert turn.stop_reason == "error"
    assert f"Cannot reach the model server at {host}" in turn.notices


@pytest.mark.parametrize("size", [7, 10**6])
async def test_recorded_streams(size):
    folder = shared("data/streams")
    recordings = {
        name: each
        for name, each in json.loads((folder / "expected.json").read_text()).items()
        if each["api"] == "openai"
    }
    assert len(recordings) > 10

    async def chunks(data):
        for offset in range(0, len(data), size):
            yield data[offset : offset + size]

    for name, expected in recordings.items():
        reader, frames = ReplyReader(), [frame async for frame in read_frames(chunks((folder / name).read_bytes()))]
        parts = [*(part for frame in frames for part in reader.read(frame)), *reader.finish()]
        found = [part for part in parts if isinstance(part, ToolCall)]
        assert {
            "name": name,
            "text": "".join(part.text for part in parts if isinstance(part, TextDelta)),
            "calls": [{"name": call.name, "arguments": None if call.problem else call.arguments} for call in found],
            "failed": any("error" in frame for frame in frames),
        } == {
            "name": name,
            "text": expected["text"],
            "calls": [{"name": call["name"], "arguments": call["arguments"]} for call in expected["tool_calls"]],
            "failed": bool(expected["error"]),
        }
