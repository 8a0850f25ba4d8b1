"""Each API's requests, checked against the request types of the provider's own SDK."""

import json
from collections.abc import Iterator

import pytest
from pydantic import TypeAdapter

from agent_ls.errors import UsageError
from agent_ls.models.endpoint import endpoint_for
from agent_ls.settings import load_settings
from tests.support.images import PNG, PNG_TEXT
from tests.support.model_server import DONE, Reply, call, calls, delta, say, usage
from tests.support.user import never, until

READ, DELETE = ("read_file", {"path": "a"}), ("delete", {"path": "a"})


def anthropic_reply(text, made, tag):
    blocks = [{"type": "thinking", "thinking": "Hm.", "signature": tag}, {"type": "text", "text": text}]
    blocks += [
        {"type": "tool_use", "id": f"t.{tag}{name}", "name": name, "input": arguments} for name, arguments in made
    ]
    starts = [
        {"type": "content_block_start", "index": index, "content_block": each} for index, each in enumerate(blocks)
    ]
    return Reply([*starts, {"type": "message_delta", "delta": {"stop_reason": "end_turn"}}])


def openai_reply(text, made, tag):
    items = [{"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": tag}]
    items += [{"type": "message", "phase": "commentary", "content": [{"type": "output_text", "text": text}]}]
    items += [
        {"type": "function_call", "call_id": tag + name, "name": name, "arguments": json.dumps(each)}
        for name, each in made
    ]
    done = [{"type": "response.output_item.done", "item": item} for item in items]
    return Reply([{"type": "response.output_text.delta", "delta": text}, *done, {"type": "response.completed"}])


def google_reply(text, made, tag):
    parts = [{"text": text}, *({"functionCall": {"name": name, "args": arguments}} for name, arguments in made)]
    parts[min(1, len(made))]["thoughtSignature"] = tag
    return Reply([{"candidates": [{"content": {"parts": parts}, "finishReason": "STOP"}]}])


def ollama_reply(text, made, tag):
    named = [{"function": {"name": name, "arguments": arguments}} for name, arguments in made]
    lines = [{"message": {"content": text, "thinking": tag, "tool_calls": named}, "done": False}, {"done": True}]
    return Reply([f"{json.dumps(line)}\n".encode() for line in lines])


def chat_reply(text, made, tag):
    details = [
        {"type": "reasoning.text", "index": 0, "text": "Hm."},
        {"type": "reasoning.text", "index": 0, "signature": tag},
    ]
    rest = calls(*made, text=text) if made else say(text)
    return Reply([*(delta(reasoning_details=[each]) for each in details), *rest.frames])


def assert_fits(kind, body):
    """Validating drops the keys that a type does not know, so nothing may go missing."""

    def whole(value):
        if isinstance(value, dict):
            return {key: whole(part) for key, part in value.items()}
        return [whole(part) for part in value] if isinstance(value, list | Iterator) else value

    adapter = TypeAdapter(kind)
    assert whole(adapter.validate_python(body)) == body


def check_anthropic(body):
    from anthropic.types.message_create_params import MessageCreateParamsStreaming

    assert_fits(MessageCreateParamsStreaming, body)
    assert [each["role"] for each in body["messages"]] == (["user", "assistant"] * 20)[: len(body["messages"])]
    assert "cache_control" in body["messages"][-1]["content"][-1]


def check_openai(body):
    from openai.types.responses.response_create_params import ResponseCreateParamsStreaming

    assert_fits(ResponseCreateParamsStreaming, body)
    assert body["store"] is False


def check_google(body):
    from google.genai import types

    for content in (*body["contents"], body.get("systemInstruction", {})):
        types.Content.model_validate_json(json.dumps(content))
    for tool in body.get("tools", ()):
        types.Tool.model_validate(tool)
    for content in body["contents"]:
        assert all(
            "thoughtSignature" in part for part in [each for each in content["parts"] if "functionCall" in each][:1]
        )


def check_ollama(body):
    from ollama._types import ChatRequest

    known = ChatRequest.model_validate(body).model_dump(exclude_none=True)
    assert known["messages"] == body["messages"]
    assert body["options"] == {"num_ctx": 16384}
    assert not body["truncate"]


def check_chat(body):
    from openai.types.chat.completion_create_params import CompletionCreateParamsStreaming

    # The reasoning fields are other providers' additions.
    messages = [{key: value for key, value in each.items() if "reasoning" not in key} for each in body["messages"]]
    assert_fits(CompletionCreateParamsStreaming, body | {"messages": messages})


APIS = {
    "anthropic": (anthropic_reply, check_anthropic, "/v1/messages", "x-api-key"),
    "openai": (openai_reply, check_openai, "/v1/responses", "Authorization"),
    "google": (google_reply, check_google, "/v1/models/m:streamGenerateContent?alt=sse", "x-goog-api-key"),
    "ollama": (ollama_reply, check_ollama, "/api/chat", "Authorization"),
    "openrouter": (chat_reply, check_chat, "/v1/chat/completions", "Authorization"),
}


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::UserWarning")
@pytest.mark.parametrize("provider", APIS)
async def test_a_history_with_parallel_calls_a_denial_a_cancel_and_a_compaction(
    start, model, write, monkeypatch, provider
):
    (reply, check, path, header), flags = APIS[provider], {"provider": provider, "model": "m", "api_key_env": "MY_KEY"}
    monkeypatch.setenv("MY_KEY", "the-key")
    write("a", "text")
    user = start(**flags)
    model.script(reply("Both.", [READ, DELETE], "SIG1"), reply("Again.", [DELETE], "SIG2"))
    user.will_answer({"decision": "deny", "note": "no"}, never)
    await user.send("one")
    await until(lambda: len(user.approvals) == 2)
    await user.close()
    user = start(resume="last", **flags)
    model.script(reply("Fine.", [], "SIG3"), reply("SUMMARY", [], "SIG4"), reply("Done.", [], "SIG5"))
    await user.says("two")
    assert all(part in json.dumps(model.requests[-1]) for part in ("SIG1", "SIG2", "Both.", "cancelled"))
    await user.says("/compact")
    assert (await user.says("three")).text == "Done."
    assert "SUMMARY" in str(model.requests[-1])
    assert "SIG" not in str(model.requests[-1])
    assert set(model.posted_to) == {path}
    assert model.headers[-1][header].endswith("the-key")
    for body in model.requests:
        check(body)


@pytest.mark.parametrize("provider", ["anthropic", "openai", "google", "openrouter"])
async def test_signatures_go_back_only_to_the_model_that_made_them(start, model, write, provider):
    reply, user = APIS[provider][0], start(provider=provider, model="m")
    model.script(reply("Look.", [READ], "SIGN"), reply("Ok.", [], "SIGN"), reply("Other.", [], "NEXT"))
    await user.says("one")
    await user.says("/model other")
    await user.says("two")
    sent = json.dumps(model.requests[-1])
    assert '"SIGN"' not in sent
    assert "Look." in sent
    assert "read_file" in sent


async def test_anthropic_gets_no_thought_whose_past_has_been_compacted(start, model, write):
    write("a", "word " * 150)
    user = start(provider="anthropic", memory_tokens=400)
    model.script(*(anthropic_reply("", [READ], tag) for tag in ("SIG1", "SIG2")))
    model.script(anthropic_reply("SUMMARY", [], "x"), anthropic_reply("Done.", [], "x"))
    await user.says("one")
    assert '"SIG1"' in json.dumps(model.requests[1])
    assert '"SIG2"' not in json.dumps(model.requests[3])
    assert "t_SIG2read_file" in json.dumps(model.requests[3])


async def test_mistral_gets_ids_of_nine_characters_and_no_field_that_it_refuses(start, model):
    made = delta(
        "stop", reasoning_content="Hm.", tool_calls=[{"id": "call_long_id", "function": {"name": "list_files"}}]
    )
    model.script(Reply([made, DONE]), say("ok"))
    await start(provider="mistral").says("one")
    assert len(model.messages[-1]["tool_call_id"]) == 9
    assert "reasoning" not in str(model.requests[-1])


ALL_KEYS = {"XAI_API_KEY": "x", "GEMINI_API_KEY": "g", "OPENAI_API_KEY": "o", "ANTHROPIC_API_KEY": "a"}
OWN_KEY = 'model = "claude-x"\napi_key_env = "XAI_API_KEY"'
OWN_SERVER = 'base_url = "http://127.0.0.1:1/v1"\napi_key_env = "XAI_API_KEY"\nmodel = "mine"'


@pytest.mark.parametrize(
    ("keys", "config", "flags", "expected"),
    [
        (4, "", {}, None),
        (4, "", {"provider": "anthropic"}, ("api.anthropic.com", "a")),
        (4, 'model = "xai:grok-x"', {}, ("api.x.ai", "x")),
        (4, 'model = "xai:grok-x"', {"base_url": "http://127.0.0.1:1"}, ("127.0.0.1:1", "")),
        (4, 'model = "xai:grok-x"', {"model": "owner/repository"}, None),
        (4, 'model = "xai:grok-x"', {"offline": True}, None),
        (0, "", {}, None),
        (4, 'model = "owner/repository"', {}, None),
        (4, "", {"provider": "local"}, None),
        (4, OWN_SERVER, {"offline": True}, None),
        (4, "", {"model": "gpt-6-luna"}, ("api.openai.com", "o")),
        (4, "", {"model": "gpt-oss.gguf"}, None),
        (4, "", {"base_url": "http://127.0.0.1:1"}, ("127.0.0.1:1", "")),
        (4, 'provider = "openai"', {"base_url": "http://127.0.0.1:1"}, ("127.0.0.1:1", "")),
        (4, OWN_SERVER, {"adapter": "OpenAI"}, ("api.openai.com", "o")),
        (4, OWN_SERVER, {"model": "google:gemini-x"}, ("generativelanguage.googleapis.com", "g")),
        (4, OWN_KEY, {"provider": "openai"}, ("api.openai.com", "o")),
        (4, OWN_KEY, {"model": "gpt-6-luna"}, ("api.openai.com", "o")),
        (4, OWN_KEY, {}, ("api.anthropic.com", "x")),
        (4, 'model = "mine/mine"', {"provider": "openai"}, ("api.openai.com", "o")),
        (4, "", {"provider": "ollama", "model": "mistral:7b"}, ("localhost:11434", "")),
    ],
)
def test_where_code_goes_and_with_which_key(home, monkeypatch, keys, config, flags, expected):
    for name in list(ALL_KEYS)[:keys]:
        monkeypatch.setenv(name, ALL_KEYS[name])
    home.mkdir()
    (home / "config.toml").write_text(config)
    settings = load_settings(flags)
    endpoint = endpoint_for(settings, settings.model)
    assert (endpoint and (endpoint.host, endpoint.key)) == expected
    assert endpoint is None or "mine" not in endpoint.model


async def test_staying_local_is_guaranteed(start):
    with pytest.raises(UsageError, match="Set ANTHROPIC_API_KEY"):
        start(base_url=None, provider="anthropic")
    user = start(base_url=None, offline=True)
    assert "stay local" in (await user.says("/model openai:gpt")).notices
    assert "--offline forbids" in (await user.says("/model owner/absent")).notices


async def test_no_key_reaches_a_command_or_the_log(start, model, monkeypatch, write, home):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "sk-ant-0123456789")
    write("profile", "sk-ant-0123456789")
    model.script(call("run_command", command="env | grep -c ANTHROPIC_API; cat profile"), say("ok"))
    turn = await start(auto=True, allow_shell=True).says("go")
    assert model.results[0].startswith("0\n[secret:ANTHROPIC_API_KEY]")
    assert "sk-ant" not in str(turn) + next(home.glob("sessions/*.ndjson")).read_text()


def test_a_bare_name_stays_local_once_the_model_is():
    assert endpoint_for(load_settings({"provider": "ollama"}), "owner/repository", is_local_now=True) is None


async def test_a_server_on_this_machine_is_not_reached_through_a_proxy(start, model, monkeypatch):
    monkeypatch.setenv("HTTP_PROXY", model.url.removesuffix("/v1"))
    for name in ("NO_PROXY", "no_proxy", "http_proxy"):
        monkeypatch.delenv(name, raising=False)
    model.script(say("ok"))
    await start().says("hi")
    assert model.posted_to == ["/v1/chat/completions"]  # A proxy is sent the whole address.


def test_one_turn_says_where_a_provider_gets_the_code(cli, monkeypatch):
    monkeypatch.setenv("XAI_API_KEY", "x")
    assert "(remote, at api.x.ai)" in cli("--provider", "xai", "--prompt", "/help").stderr  # A command sends nothing.


@pytest.mark.parametrize("provider", APIS)
async def test_images_reach_every_api_from_the_user_and_from_a_call(start, model, write, provider):
    reply, check, *_ = APIS[provider]
    write("a.png", PNG)
    model.script(reply("Look.", [("read_file", {"path": "a.png"}), READ], "SIG1"), reply("Red.", [], "SIG2"))
    assert (await start(provider=provider, model="m").says("see @a.png")).stop_reason == "end_turn"
    check(model.requests[-1])
    assert [json.dumps(request).count(PNG_TEXT) for request in model.requests] == [1, 2]


@pytest.mark.parametrize(
    ("flags", "reported", "cost"),
    [
        ({"model": "gpt-4o"}, {}, 0.003),
        ({"model": "gpt-4o", "provider": "llama-server"}, {}, None),
        ({"model": "unheard-of", "provider": "mistral"}, {}, None),
        ({"model": "m", "provider": "openrouter"}, {"cost": 0.5}, 0.5),
    ],
)
async def test_the_cost_of_a_turn_and_of_a_conversation(start, model, flags, reported, cost):
    counts = usage(1000, 100, cached=400)
    counts["usage"] |= reported
    model.fallback = lambda request: Reply([delta("stop", content="ok"), counts, DONE])
    user = start(**flags)
    assert (await user.says("one")).of("turn_ended")[0]["usage"].get("cost") == cost
    await user.says("two")
    await user.close()
    assert start(resume="last", **flags).snapshot["status"]["usage"].get("cost") == (cost and 2 * cost)
