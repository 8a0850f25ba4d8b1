"""Servers that refuse one thing in a request, in their own words or in none."""

import base64
import json
from contextlib import aclosing

import pytest

from agent_ls.errors import ContextOverflow, ModelError
from agent_ls.models.endpoint import endpoint_for
from agent_ls.models.remote.failures import TransientFailure
from agent_ls.models.remote.mending import MAX_TRIALS
from agent_ls.models.remote.model import RemoteModel
from agent_ls.ports import Message, ToolSpec
from agent_ls.protocol.events import Notice
from agent_ls.settings import load_settings
from tests.models.remote.test_providers import APIS, READ, anthropic_reply, check_anthropic, ollama_reply
from tests.support.images import PNG_TEXT, picture
from tests.support.model_server import DONE, Reply, calls, delta, fail, refusing, request_tokens, say

OBJECT = {"type": "object", "properties": {"a": {"type": "string"}}}
EITHER = {"type": "object", "anyOf": [OBJECT | {"required": ["a"]}, {"properties": {"b": {"type": "integer"}}}]}
NO_REASON = fail(400, "Bad request")


def tools(count):
    return [ToolSpec(f"tool_{number}", "Does it.", OBJECT) for number in range(count)]


def names_in(request):
    return [tool["function"]["name"] for tool in request.get("tools", ())]


@pytest.fixture
async def remote(model):
    """Opens a model, and gives a function that asks it and returns the notices."""
    opened = []

    def remote(**flags):
        settings = load_settings({"base_url": model.url} | flags)
        opened.append(RemoteModel(endpoint_for(settings, "m"), settings))

        async def ask(offered=(), text="hi"):
            async with aclosing(opened[-1].stream([Message("user", text)], offered)) as parts:
                return [part.text async for part in parts if isinstance(part, Notice)]

        return ask

    yield remote
    for each in opened:
        await each.close()


@pytest.mark.parametrize(
    ("provider", "parameter", "words"),
    [
        ("anthropic", "temperature", "`temperature` is deprecated for this model."),
        ("openai", "include", "Encrypted content is not supported with this model."),
        ("openai", "temperature", "Unsupported value"),
        ("google", "temperature", "Request contains an invalid argument."),
        ("openrouter", "stream_options", "Bad request"),
    ],
)
async def test_a_refused_parameter_is_left_out_and_named_once(start, model, provider, parameter, words):
    model.fallback = refusing(
        lambda request: f'"{parameter}"' in json.dumps(request | {"tools": None}) and fail(400, words),
        APIS[provider][0]("Hi.", [], "SIG"),
    )
    user = start(provider=provider, model="m", temperature=0.5)
    first = await user.says("one")
    assert first.text == "Hi."
    assert first.notices.startswith(f"The parameter {parameter} is left out")
    assert first.notices.count("left out") == 1
    sent = len(model.requests)
    assert (await user.says("two")).notices == ""
    assert len(model.requests) == sent + 1


async def test_several_faults_are_found_without_a_word_and_the_rest_is_kept(remote, model):
    model.fallback = refusing(
        lambda request: ("stream_options" in request or "tool_5" in names_in(request)) and NO_REASON
    )
    notices = await remote(temperature=0.5, reasoning="low")(tools(8))
    assert [each.partition(" is ")[0] for each in notices] == ["The tool tool_5", "The parameter stream_options"]
    assert len(names_in(model.requests[-1])) == 7
    assert model.requests[-1]["temperature"] == 0.5
    assert model.requests[-1]["reasoning_effort"] == "low"


async def test_a_temperature_that_clashes_with_reasoning_comes_back_without_it(start, model):
    model.fallback = refusing(
        lambda request: "temperature" in request and request["thinking"]["type"] != "disabled" and NO_REASON,
        anthropic_reply("Hi.", [], "SIG"),
    )
    user = start(provider="anthropic", temperature=0.5, reasoning="high")
    await user.says("one")
    assert model.requests[-1]["thinking"] == {"type": "adaptive"}
    await user.says("/reasoning off")
    await user.says("two")
    assert model.requests[-1]["temperature"] == 0.5


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::UserWarning")
async def test_schemas_with_alternatives_at_the_top_are_mended_all_at_once(remote, model):
    def as_anthropic(request):
        for position, tool in enumerate(request.get("tools", ())):
            if tool["input_schema"].keys() & {"oneOf", "anyOf", "allOf"}:
                problem = "input_schema does not support oneOf, allOf, or anyOf at the top level"
                return fail(400, f"tools.{position}.custom.input_schema: {problem}", type="invalid_request_error")
        return None

    model.fallback = refusing(as_anthropic, anthropic_reply("Hi.", [], "SIG"))
    ask, offered = (
        remote(provider="anthropic"),
        [*tools(100), *(ToolSpec(f"either_{n}", "", EITHER) for n in range(24))],
    )
    (notice,) = await ask(offered)
    assert "either_0, either_1" in notice
    assert len(model.requests) < 12
    check_anthropic(model.requests[-1])
    mended = model.requests[-1]["tools"][-1]
    assert mended["input_schema"]["properties"] == {"a": {"type": "string"}, "b": {"type": "integer"}}
    assert json.dumps(EITHER) in mended["description"]
    assert await ask(offered) == []


async def test_any_other_refused_schema_is_mended_until_its_tool_changes(remote, model):
    def has_a_pattern(request):
        return any("pattern" in json.dumps(tool["function"]["parameters"]) for tool in request.get("tools", ()))

    model.fallback = refusing(lambda request: has_a_pattern(request) and NO_REASON)
    ask = remote()
    odd = ToolSpec("odd", "", {"type": "object", "properties": {"a": {"type": "string", "pattern": "(?=x)"}}})
    (notice,) = await ask([*tools(200), odd])
    assert notice.startswith("A simpler schema is sent for odd")
    assert len(names_in(model.requests[-1])) == 201
    await ask([ToolSpec("odd", "New.", OBJECT)])
    assert model.requests[-1]["tools"][0]["function"]["description"] == "New."


async def test_no_tool_is_blamed_when_they_are_only_too_many(remote, model):
    model.fallback = refusing(lambda request: len(names_in(request)) > 128 and fail(400, "array too long"))
    ask = remote()
    with pytest.raises(ModelError, match="array too long"):
        await ask(tools(130))
    assert await ask(tools(128)) == []
    assert len(names_in(model.requests[-1])) == 128


async def test_the_trials_for_one_request_are_bounded(remote, model):
    model.fallback = refusing(lambda request: "tool_" in str(names_in(request)) and NO_REASON)
    with pytest.raises(ModelError, match="Bad request"):
        await remote()(tools(200))
    assert len(model.requests) == MAX_TRIALS + 2


async def test_a_server_that_refuses_everything_is_asked_little_and_nothing_is_given_up(remote, model):
    ask, model.fallback = remote(temperature=0.5), lambda request: NO_REASON
    with pytest.raises(ModelError, match="Bad request"):
        await ask(tools(3))
    assert len(model.requests) == 3
    model.script(say("ok"))
    await ask(tools(3))
    assert model.requests[-1] == model.requests[0]


async def test_a_model_that_takes_no_tools_still_answers(start, model):
    refusal = Reply([b'{"error": "registry.ollama.ai/library/m:latest does not support tools"}'], 400)
    model.fallback = refusing(lambda request: "tools" in request and refusal, ollama_reply("Hi.", [], ""))
    user = start(provider="ollama", model="m", style="native")
    turn = await user.says("hi")
    assert turn.text == "Hi."
    assert turn.notices.startswith("m gets no tools from now on.")
    assert not user.service._runtime.models.current.info.calls_tools


@pytest.mark.parametrize(
    "refusal",
    [
        Reply([b'{"error": "Trying to keep the first 10136 tokens when context the overflows."}'], 400),
        Reply([b'{"error": "The number of tokens to keep is greater than the context length"}'], 400),
        Reply([b'event: error\ndata: {"error": "Cannot truncate prompt with n_keep (15028) >= n_ctx (7424)"}\n\n']),
        fail(500, "Context size has been exceeded.", type="server_error"),
        Reply([b"<html>Request Entity Too Large</html>"], 413),
        fail(400, "输入过长"),
    ],
)
async def test_overflow_in_any_words_leads_to_compaction(start, model, refusal):
    user, model.fallback = start(), lambda request: say("ok")
    for _ in range(3):
        await user.says("word " * 1000)
    limit = request_tokens(model.requests[-1])
    model.fallback = refusing(lambda request: request_tokens(request) > limit and refusal)
    turn = await user.says("go on")
    assert turn.of("compacted")
    assert turn.text == "ok"
    assert model.requests[-1]["tools"] == model.requests[0]["tools"]


@pytest.mark.parametrize(
    ("flags", "text"),
    [({}, "word " * 2000 + "BANNED"), ({"ctx_size": 100_000}, "BANNED" + " word" * 2000)],
    ids=["its end is refused alone", "the window is far from full"],
)
async def test_a_conversation_that_is_refused_for_its_words_has_not_overflowed(remote, model, flags, text):
    model.fallback = refusing(lambda request: "BANNED" in str(request) and fail(400, "filtered"))
    with pytest.raises(ModelError, match="filtered") as caught:
        await remote(**flags)(text=text)
    assert not isinstance(caught.value, ContextOverflow)


async def overflows(ask, text):
    with pytest.raises(ModelError) as caught:
        await ask(text=text)
    return isinstance(caught.value, ContextOverflow)


@pytest.mark.parametrize(
    "words",
    [
        "Trying to keep the first 10136 tokens when context the overflows.",
        "Cannot truncate prompt with n_keep (15028) >= n_ctx (7424)",
        "The number of tokens to keep is greater than the context length",
    ],
)
async def test_a_known_wording_of_overflow_needs_no_trial(remote, model, words):
    model.script(fail(400, words))
    assert await overflows(remote(), "hi")


@pytest.mark.parametrize(
    ("status", "window", "taken", "text", "is_overflow"),
    [
        (500, 4000, "", "word " * 2000, True),
        (500, None, "", "word " * 2000, False),
        (500, 4000, "word " * 2000, "word " * 2000, False),
        (400, None, "word " * 2000, "word " * 2000, False),
        (400, None, "word " * 1900, "word " * 2000, True),
        (400, 4000, "", "字" * 3000, True),
    ],
    ids=["500", "500 without a window", "500 as long as before", "as long as before", "longer", "in bytes"],
)
async def test_what_counts_as_overflow_without_a_word(remote, model, status, window, taken, text, is_overflow):
    ask = remote(ctx_size=window)
    model.script(say("ok"), fail(status, "failed"), say("OK"))
    await ask(text=taken or "hi")
    assert await overflows(ask, text) == is_overflow


@pytest.mark.parametrize("frame", [{"error": {"code": 502, "message": "Failed"}}, {"object": "error", "code": 502}])
async def test_the_code_of_an_error_in_a_stream_is_its_status(remote, model, frame):
    model.script(Reply([frame]))
    with pytest.raises(TransientFailure, match="answered 502"):
        await remote()()


def pasted(data):
    return [{"type": "image", "data": data}]


async def test_a_refused_image_is_left_out_and_a_later_one_is_sent(start, model):
    large = base64.b64encode(picture((300, 300))).decode()
    user, model.fallback = start(), refusing(lambda request: large in str(request) and NO_REASON)
    assert "is sent without" in (await user.says("look", attachments=pasted(large))).notices
    model.requests.clear()
    assert (await user.says("and this", attachments=pasted(PNG_TEXT))).notices == ""
    (request,) = model.requests
    assert PNG_TEXT in str(request)
    assert "The server refused the image" in model.dialogue[0][1]


@pytest.mark.parametrize("status", [400, 404])
async def test_a_model_is_blind_if_a_tiny_image_is_refused_too(start, model, status):
    user, model.fallback = start(), refusing(lambda request: "image_url" in str(request) and fail(status, "No"))
    assert "gets no images from now on" in (await user.says("look", attachments=pasted(PNG_TEXT))).notices
    assert (await user.says("go on")).text == "ok"
    assert len(model.requests) == 4


@pytest.mark.parametrize(("level", "effort"), [(None, "none"), ("off", "none"), ("high", "none"), ("high", "high")])
async def test_tools_are_kept_with_the_reasoning_that_they_need(remote, model, level, effort):
    def refusal_of(request):
        clashes = "tools" in request and request.get("reasoning_effort") != effort
        return (clashes or "temperature" in request or "tool_1" in names_in(request)) and NO_REASON

    ask, model.fallback = remote(reasoning=level, temperature=0.5), refusing(refusal_of)
    assert "takes tools only with" in (await ask(tools(3)))[0]
    model.requests.clear()
    assert await ask(tools(3)) == []
    assert [names_in(request) for request in model.requests] == [["tool_0", "tool_2"]]


async def test_a_404_for_tools_is_mended(start, model):
    refusal = fail(404, "No endpoints found that support tool use.", code=404)
    model.fallback = refusing(lambda request: "tools" in request and refusal)
    turn = await start().says("hi")
    assert turn.text == "ok"
    assert "gets no tools from now on" in turn.notices


async def test_a_404_for_a_bare_request_too_means_an_unknown_model(start, model):
    model.fallback = lambda request: fail(404, "Nothing here")
    assert "Check --model" in (await start().says("hi")).notices
    assert len(model.requests) == 3


def ending_in(provider, reason):
    """A reply with half an answer and a call."""
    made = ("write_file", {"path": "new", "content": "x"})
    text = json.dumps(APIS[provider][0]("Half", [made], "SIG").frames, default=bytes.decode)
    if provider == "openrouter":
        return calls(made, text="Half", finish=reason)
    if provider == "ollama":
        last = json.dumps({"done": True, "done_reason": reason}).encode()
        return Reply([*ollama_reply("Half", [made], "").frames[:-1], last])
    if provider == "openai":
        last = {"type": "response.incomplete", "response": {"incomplete_details": {"reason": reason}}}
        return Reply([*json.loads(text)[:-1], last])
    return Reply(json.loads(text.replace("end_turn", reason).replace("STOP", reason)))


@pytest.mark.parametrize(
    ("provider", "reason", "stop_reason"),
    [
        ("openrouter", "error", "error"),
        ("openrouter", "insufficient_system_resource", "error"),
        ("openrouter", "abort", "error"),
        ("anthropic", "schema_enforcement_failed", "error"),
        ("openai", "reasoning_deadline_exceeded", "error"),
        ("google", "MALFORMED_FUNCTION_CALL", "error"),
        ("ollama", "unload", "error"),
        ("openrouter", "content_filter", "refusal"),
        ("openrouter", "CONTENT_FILTER", "refusal"),
        ("anthropic", "refusal", "refusal"),
        ("anthropic", "REFUSAL", "refusal"),
        ("openai", "content_filter", "refusal"),
        ("google", "SAFETY", "refusal"),
    ],
)
async def test_the_calls_of_a_failed_or_blocked_generation_do_not_run(start, model, provider, reason, stop_reason):
    model.script(ending_in(provider, reason))
    turn = await start(provider=provider, model="m", auto=True).says("write")
    assert turn.stop_reason == stop_reason
    assert turn.of("tool_started") == []


async def test_a_generation_that_failed_unseen_is_tried_again(start, model):
    model.script(calls(READ, finish="error"), say("ok"))
    turn = await start(retries=1).says("hi")
    assert turn.text == "ok"
    assert turn.of("tool_started") == []


@pytest.mark.parametrize("reason", ["model_length", "MAX_TOKENS"])
async def test_a_reply_that_filled_the_window_is_cut_off(start, model, reason):
    model.script(calls(text="Half", finish=reason))
    assert (await start(provider="mistral").says("hi")).stop_reason == "max_tokens"


async def test_a_signature_on_a_call_goes_back_with_it_after_resume_too(start, model):
    signed = {"extra_content": {"google": {"thought_signature": "SIG"}}}

    def as_gemini(request):
        firsts = [each["tool_calls"][0] for each in request["messages"] if "tool_calls" in each]
        is_signed = all(signed.items() <= each.items() for each in firsts) and "reasoning_details" not in str(request)
        return not is_signed and fail(400, "Function call is missing a thought_signature in functionCall parts.")

    made = [{"id": each, "function": {"name": "list_files", "arguments": "{}"}} for each in "ab"]
    model.script(Reply([delta(tool_calls=[made[0] | signed]), delta("stop", tool_calls=made[1:]), DONE]))
    user, model.fallback = start(), refusing(as_gemini)
    assert (await user.says("one")).text == "ok"
    await user.close()
    assert (await start(resume="last").says("two")).text == "ok"


async def test_moderation_is_not_taken_for_a_bad_key_nor_by_the_words_that_it_quotes(start, model, monkeypatch):
    monkeypatch.setenv("MY_KEY", "the-key")
    metadata = {"reasons": ["violence"], "flagged_input": "invalid api key"}
    model.script(fail(403, "Your input was flagged", code=403, metadata=metadata))
    turn = await start(provider="openrouter", api_key_env="MY_KEY").says("hi")
    assert turn.notices.endswith("answered 403: Your input was flagged.")


@pytest.mark.parametrize("path", ["", "/chat/completions"])
async def test_the_query_of_an_address_stays_behind_the_path(start, model, monkeypatch, path):
    monkeypatch.setenv("OPENAI_COMPAT_API_KEY", "the-key")
    model.script(say("ok"))
    deployment = model.url.replace("/v1", "/openai/deployments/mine")
    assert (await start(base_url=f"{deployment}{path}?api-version=2024-10-21").says("hi")).text == "ok"
    assert model.posted_to == ["/openai/deployments/mine/chat/completions?api-version=2024-10-21"]
    assert model.headers[0]["api-key"] == "the-key"
