"""`--reasoning` and `/reasoning`, as each provider is asked for them."""

import pytest

from tests.models.remote.test_providers import APIS
from tests.support.model_server import fail, refusing, say


@pytest.fixture
def hosted(start, monkeypatch):
    monkeypatch.setenv("MY_KEY", "the-key")
    return lambda provider, **flags: start(provider=provider, model="m", api_key_env="MY_KEY", **flags)


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::UserWarning")
@pytest.mark.parametrize(
    ("provider", "level", "fields"),
    [
        ("anthropic", "off", {"thinking": {"type": "disabled"}}),
        ("anthropic", "high", {"thinking": {"type": "adaptive"}, "output_config": {"effort": "high"}}),
        ("openai", "off", {"reasoning": {"effort": "none"}}),
        ("openai", "medium", {"reasoning": {"effort": "medium"}}),
        ("google", "off", {"generationConfig": {"thinkingConfig": {"thinkingBudget": 0}}}),
        ("google", "low", {"generationConfig": {"thinkingConfig": {"thinkingLevel": "LOW"}}}),
        ("ollama", "off", {"think": False}),
        ("ollama", "high", {"think": "high"}),
    ],
)
async def test_a_level_is_sent_as_the_providers_own_sdk_has_it(hosted, model, provider, level, fields):
    reply, check, *_ = APIS[provider]
    model.script(reply("Hi.", [], "SIG"))
    await hosted(provider, reasoning=level).says("Hello")
    check(model.requests[0])
    assert fields.items() <= model.requests[0].items()


@pytest.mark.parametrize(
    ("provider", "fields"),
    [
        ("openrouter", {"reasoning": {"effort": "none"}}),
        ("deepseek", {"thinking": {"type": "disabled"}}),
        ("xai", {"reasoning_effort": "none"}),
    ],
)
async def test_chat_completions_have_a_switch_for_each_provider(hosted, model, provider, fields):
    model.script(say("Hi."))
    await hosted(provider, reasoning="off").says("Hello")
    assert fields.items() <= model.requests[0].items()


async def test_the_command_holds_from_the_next_message_and_reaches_a_servers_template(start, model):
    user = start()
    model.script(say("One."), say("Two."))
    assert (await user.says("/reasoning")).notices == "Reasoning is left to the model."
    await user.says("Hello")
    assert (await user.says("/reasoning OFF")).notices.startswith("Reasoning is off")
    await user.says("/model other")
    await user.says("Again")
    assert model.requests[0].keys().isdisjoint({"chat_template_kwargs", "reasoning_effort"})
    assert model.requests[1]["chat_template_kwargs"]["enable_thinking"] is False


async def test_an_unknown_level_is_refused(start):
    assert "no level 'max'" in (await start().says("/reasoning max")).notices


async def test_a_refused_form_gives_way_to_the_next_which_is_kept(hosted, model):
    model.fallback = refusing(
        lambda request: "output_config" in request and fail(400, "adaptive thinking is not supported"),
        APIS["anthropic"][0]("Hi.", [], "SIG"),
    )
    user = hosted("anthropic", reasoning="low")
    assert (await user.says("Hello")).notices == ""
    model.requests.clear()
    await user.says("Again")
    assert [request["thinking"]["type"] for request in model.requests] == ["enabled"]


async def test_a_model_that_takes_no_form_answers_anyway_and_the_user_is_told_once(hosted, model):
    model.fallback = refusing(lambda request: "reasoning_effort" in request and fail(400, "Unsupported"), say("One."))
    user = hosted("xai", reasoning="high")
    first, second = await user.says("Hello"), await user.says("Again")
    assert first.text == "One."
    assert first.notices.startswith("Reasoning cannot be set to high")
    assert second.notices == ""


async def test_a_refusal_for_another_reason_does_not_cost_the_level(hosted, model):
    model.fallback = lambda request: fail(400, "Bad tool")
    user = hosted("xai", reasoning="high")
    assert "Bad tool" in (await user.says("Hello")).notices
    model.script(say("Hi."))
    await user.says("Again")
    assert model.requests[-1]["reasoning_effort"] == "high"
