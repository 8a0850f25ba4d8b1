"""A key in the environment is offered, and never chosen."""

from dataclasses import replace

import pytest

from agent_ls.api import Agent
from agent_ls.protocol.methods import SessionParams
from agent_ls.providers import PROVIDERS
from tests.support.model_server import say
from tests.support.tiny_model import write_tiny_model


@pytest.fixture(autouse=True)
def keys(model, monkeypatch):
    """In this process, both providers are the scripted server."""
    for name in ("xai", "mistral"):
        monkeypatch.setitem(PROVIDERS, name, replace(PROVIDERS[name], url=model.url))
        monkeypatch.setenv(PROVIDERS[name].keys[0], "a-key")
        model.pages["/v1/models"]["data"].append({"id": PROVIDERS[name].model})


def hosted_choices(question):
    return [choice for choice in question["choices"] if "your code goes to" in choice]


async def test_each_provider_with_a_key_is_offered_and_none_is_contacted(start, model):
    user = start(base_url=None)
    await user.says("hi")
    assert [choice.partition(":")[0] for choice in hosted_choices(user.asks[0])] == ["xai", "mistral"]
    assert model.fetched + model.posted_to == []


@pytest.mark.parametrize("answer", [lambda question: {"text": hosted_choices(question)[1]}, {"text": "Mistral"}])
async def test_the_choice_is_used_and_remembered(start, model, answer):
    model.script(say("one"), say("two"))
    first = start(base_url=None)
    first.will_answer(answer)
    assert (await first.says("hi")).text == "one"
    assert (await start(base_url=None).says("hi")).text == "two"
    assert model.requests[-1]["model"] == PROVIDERS["mistral"].model


async def test_the_address_of_a_server_is_an_answer_too(start, model, home):
    model.script(say("one"), say("two"))
    first = start(base_url=None)
    first.will_answer({"text": "http://"}, {"text": f"{model.url}/a-page"}, {"text": model.url})
    turn = await first.says("hi")
    assert "http:// cannot be used" in turn.notices
    assert "a-page lists no models" in turn.notices
    assert turn.text == "one"
    assert (await start(base_url=None).says("hi")).text == "two"
    assert f'base_url = "{model.url}"' in (home / "config.toml").read_text()


async def test_a_local_model_may_be_named_with_its_provider(start, home, tmp_path):
    folder = write_tiny_model(tmp_path / "tiny")
    user = start(base_url=None)
    user.will_answer({"text": f"local:{folder}"})
    user.patience = 120
    turn = await user.ended(user.service.prepare(SessionParams(session_id=user.session_id)).turn_id)
    assert turn.stop_reason == "end_turn"
    assert f'"{folder}"' in (home / "config.toml").read_text()


@pytest.mark.parametrize("flags", [{"offline": True}, {"provider": "local"}])
async def test_no_provider_is_offered_to_one_who_stays_local(start, flags):
    user = start(base_url=None, **flags)
    turn = await user.says("hi")
    assert hosted_choices(user.asks[0]) == []
    assert "xai" not in turn.notices


@pytest.mark.parametrize("arguments", [("--prompt", "/help"), ("--no-interactive",), ("run", "job.md")])
def test_one_turn_says_how_to_choose(cli, write, arguments):
    write("job.md", "Say hello.")
    done = cli(*arguments, stdin="/help\n")
    assert done.returncode == 2
    assert "--provider xai" in done.stderr
    assert "your code goes to api.x.ai" in done.stderr
    assert "--provider anthropic" not in done.stderr


def test_a_brief_needs_only_the_model_that_carries_it_out(cli, write, model):
    write("job.md", "Say hello.")
    model.script(say("Hello."))
    assert cli("run", "job.md", "--exec-base-url", model.url).returncode == 0


async def test_a_program_must_choose_too(root):
    async with Agent(root=root) as agent:
        events = [event async for event in agent.send("hi")]
    assert events[-1].error.startswith("No model is chosen.")
