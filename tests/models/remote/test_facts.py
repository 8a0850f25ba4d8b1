"""What servers say of their models."""

from dataclasses import replace

import pytest

from agent_ls.models.endpoint import endpoint_for
from agent_ls.models.remote.failures import UnknownModel
from agent_ls.models.remote.model import RemoteModel
from agent_ls.ports import NobodyToAsk
from agent_ls.providers import PROVIDERS
from agent_ls.settings import load_settings
from tests.support.model_server import Reply, fail, say


@pytest.fixture
def info_of(model):
    async def info_of(name=None, **flags):
        settings = load_settings({"base_url": model.url, "style": "native"} | flags)
        remote = RemoteModel(endpoint_for(settings, name), settings)
        try:
            await remote.prepare(lambda progress: None)
        finally:
            await remote.close()
        return remote.info

    return info_of


def routed(name, state, **more):
    return {"id": name, "status": {"value": state}, "context_length": 262144, **more}


async def test_a_router_gives_the_window_that_it_serves_once_it_has_loaded_the_model(model, info_of):
    def load(request):
        listed[1] = routed("small", "loaded", meta={"n_ctx": 8192, "n_ctx_train": 262144, "n_params": 3 * 10**9})
        model.pages["/props?model=small"] = {"chat_template_caps": {"supports_tools": False}}
        return say("OK")

    listed = [routed("other", "unloaded"), routed("small", "unloaded", aliases=["mine"])]
    model.pages = {"/v1/models": {"data": listed}, "/props": {"default_generation_settings": {"n_ctx": 0}}}
    model.fallback = load
    info = await info_of("small")
    assert (info.window, info.parameter_count) == (8192, 3 * 10**9)
    assert not info.calls_tools
    assert (await info_of()).name == "small"
    assert len(model.requests) == 1


@pytest.mark.parametrize(("size", "count"), [("1.5B", 1_500_000_000), ("26B-A4B", 26 * 10**9), (None, None)])
async def test_lm_studio_gives_size_capabilities_and_the_window_of_a_model_loaded_on_demand(
    model, info_of, size, count
):
    def load(request):
        chat["loaded_instances"].append({"id": "chat", "config": {"context_length": 4096}})
        return say("OK")

    chat = {"type": "llm", "key": "chat", "params_string": size, "loaded_instances": [], "max_context_length": 131072}
    chat["capabilities"] = {"vision": True, "trained_for_tool_use": False}
    model.pages["/v1/models"] = {"data": [{"id": "embedder"}, {"id": "chat"}]}
    model.pages["/api/v1/models"] = {"models": [{"type": "embedding", "key": "embedder"}, chat]}
    model.fallback = load
    info = await info_of(provider="lmstudio")
    assert (info.name, info.window, info.parameter_count) == ("chat", 4096, count)
    assert info.sees_images
    assert not info.calls_tools


async def test_the_request_that_loads_a_model_is_tried_again(model, info_of):
    model.pages["/v1/models"] = {"data": [routed("m", "unloaded")]}
    model.script(Reply([b"busy"], 503, {"Retry-After": "0"}), say("OK"))
    await info_of(retries=1)
    assert len(model.requests) == 2


async def test_a_missing_list_is_told_apart_from_a_refusal(model):
    model.pages, settings = {}, load_settings({"base_url": model.url})
    remote = RemoteModel(endpoint_for(settings, "m"), settings)
    with pytest.raises(UnknownModel):
        await remote.probe()
    await remote.close()


async def test_a_server_that_was_still_loading_is_asked_again(start, model):
    model.pages["/v1/models"] = model.pages["/props"] = fail(503, "Loading model", type="unavailable_error")
    model.script(fail(503, "Loading model"), say("ok"))
    user = start()
    await user.says("one")
    model.pages = {"/v1/models": {"data": [{"id": "m", "meta": {"n_ctx": 8192}}]}}
    assert (await user.says("two")).of("status")[-1]["contextWindow"] == 8192
    assert model.requests[-1]["model"] == "m"


@pytest.mark.parametrize(("details", "window"), [({"general.architecture": "llama"}, 16384), ({}, None)])
async def test_ollama_is_told_from_its_imitators_behind_a_compatible_address(model, info_of, details, window):
    model.pages |= {"/api/version": {"version": "0.24.0"}, "/api/show": {"model_info": details}}
    assert (await info_of("m")).window == window


async def test_ollamas_newest_model_is_passed_over_if_it_only_embeds(model, info_of):
    listed = [{"name": "embedder:latest", "capabilities": ["embedding"]}, {"name": "chat:latest"}]
    model.pages |= {"/api/tags": {"models": listed}, "/api/show": {"capabilities": ["completion", "vision"]}}
    info = await info_of(provider="ollama")
    assert info.name == "chat"
    assert info.sees_images
    assert not info.calls_tools


@pytest.mark.parametrize(
    ("parameters", "loaded", "window"),
    [
        ('stop      "<end>"\nnum_ctx     65536', 4096, 65536),
        ("num_ctx     8192", 0, 8192),
        ("num_ctx     999999", 0, 131072),
        ("", 32768, 32768),
        ("", 4096, 16384),
    ],
)
async def test_ollamas_window_is_the_one_that_the_user_has_set_there(model, info_of, parameters, loaded, window):
    model.pages["/api/show"] = {"parameters": parameters, "model_info": {"llama.context_length": 131072}}
    model.pages["/api/ps"] = {"models": [{"name": "m:latest", "context_length": loaded}]}
    assert (await info_of("m", provider="ollama")).window == window


async def test_an_alias_gets_the_facts_of_its_model(model, info_of):
    entry = {"id": "claude-x-20260101", "max_input_tokens": 200_000}
    model.pages["/v1/models/claude-x"] = entry | {"capabilities": {"image_input": {"supported": True}}}
    info = await info_of("claude-x", provider="anthropic")
    assert (info.name, info.window) == ("claude-x", 200_000)
    assert info.sees_images


@pytest.fixture
def retired(monkeypatch, model):
    """The scripted server is xAI's own, and lacks the default."""
    monkeypatch.setitem(PROVIDERS, "xai", replace(PROVIDERS["xai"], url=model.url, model="grok-old"))
    monkeypatch.setenv("XAI_API_KEY", "a-key")
    model.pages["/v1/models"] = {"data": [{"id": "grok-a"}, {"id": "speech"}, {"id": "grok-b"}]}


@pytest.mark.parametrize(("flags", "is_stored"), [({"provider": "xai"}, False), ({"model": "xai:grok-old"}, True)])
async def test_a_default_that_is_no_longer_listed_leads_to_a_choice(start, model, home, retired, flags, is_stored):
    user = start(base_url=None, **flags)
    user.will_answer({"text": "grok-b"})
    model.script(say("ok"), say("ok"))
    await user.says("one")
    await user.says("two")
    assert [ask["choices"] for ask in user.asks] == [["grok-a", "grok-b"]]
    assert [request["model"] for request in model.requests] == ["grok-b", "grok-b"]
    assert any("xai:grok-b" in path.read_text() for path in home.glob("config.toml")) == is_stored


async def test_with_nobody_to_ask_the_error_lists_the_models(start, model, retired):
    def nobody(params):
        raise NobodyToAsk

    user = start(base_url=None, provider="xai")
    user.will_answer(nobody)
    turn = await user.says("one")
    assert "no longer lists grok-old, its default. Pick one with /model or --model: grok-a, grok-b" in turn.notices
    assert model.requests == []


@pytest.mark.parametrize(
    ("path", "page"),
    [
        ("/v1/models/grok-old", {"id": "grok-a"}),
        ("/v1/models/grok-old", fail(429, "busy")),
        ("/v1/models/grok-old", Reply([b"<html>"])),
        ("/v1/models", fail(403, "no")),
    ],
)
async def test_a_default_stays_if_it_is_an_alias_or_the_provider_does_not_say(start, model, retired, path, page):
    model.pages[path] = page
    model.script(say("ok"))
    assert (await start(base_url=None, provider="xai").says("one")).text == "ok"
