"""The guided style on servers that offer more or less. They stand in for a model that counts and picks " left"."""

import pytest

from agent_ls.errors import UsageError
from agent_ls.models.endpoint import endpoint_for
from agent_ls.models.remote.decoding.choosing import by_probabilities, by_votes
from agent_ls.models.remote.model import RemoteModel
from agent_ls.ports import Dictation, Fork, Message, Sample
from agent_ls.protocol.events import TextDelta
from agent_ls.settings import load_settings
from tests.support.continuing_server import CONTINUATIONS, ContinuingServer

CHAT = [Message("user", "hi")]


@pytest.fixture
async def connect():
    opened = []

    async def connect(kind, flags=None, **abilities):
        server = ContinuingServer(kind, **abilities)
        settings = load_settings({"base_url": server.url, "provider": server.provider, **(flags or {})})
        model = RemoteModel(endpoint_for(settings, None), settings)
        opened.append((server, model))
        await model.prepare(lambda progress: None)
        return model.decoder

    yield connect
    for server, model in opened:
        await model.close()
        server.stop()


SERVERS = [
    ("llama", {}),
    ("ollama", {}),
    ("ollama", {"probabilities": False}),
    ("chat", {}),
    ("chat", {"repeats": True}),
    ("chat", {"probabilities": False}),
]


@pytest.mark.parametrize(("kind", "abilities"), SERVERS)
async def test_each_server_continues_chooses_and_forks(connect, kind, abilities):
    decoder = await connect(kind, **abilities)
    parts = [part async for part in decoder.sample(CHAT, Sample("```\n", ["\n```"]))]
    assert "".join(part.text for part in parts if isinstance(part, TextDelta)) == "a = 1\nb = 3"
    assert decoder.gives_probabilities == abilities.get("probabilities", True)
    deleted, left = await decoder.choose(CHAT, "It is to be", [" deleted", " left"])
    assert left > 0.8
    assert deleted + left == pytest.approx(1)
    forks = [part async for part in decoder.forks(CHAT, Dictation("```\n", "a = 1\nb = 2\n", [0, 1]))]
    assert [(each.line, each.text) for each in forks if isinstance(each, Fork)] == [(1, "b = 3")]


@pytest.mark.parametrize(
    ("flags", "abilities", "is_guided"),
    [
        ({}, {"size": None}, False),
        ({}, {"size": 70 * 10**9}, False),
        ({}, {"continues": False}, False),
        ({"style": "native"}, {}, False),
        ({"style": "guided"}, {"size": None}, True),
    ],
)
async def test_only_a_small_model_is_guided_unasked(connect, flags, abilities, is_guided):
    assert (await connect("chat", flags, **abilities) is not None) == is_guided


async def test_guided_is_refused_where_a_reply_cannot_be_begun(connect):
    with pytest.raises(UsageError, match="goes on with a begun reply"):
        await connect("chat", {"style": "guided"}, continues=False)


@pytest.mark.parametrize(("probabilities", "questions"), [(True, 0), (False, 1)])
async def test_without_probabilities_a_deletion_asks(start, write, monkeypatch, probabilities, questions):
    for end, text in {
        "In short:": " Delete a.txt.",
        'a.txt." is': " a deletion of files: a.txt",
        "is to be": " deleted right away",
    }.items():
        monkeypatch.setitem(CONTINUATIONS, end, text)
    server, path = ContinuingServer("chat", probabilities=probabilities), write("a.txt")
    user = start(base_url=server.url, auto=True)
    await user.says("delete a.txt")
    server.stop()
    assert len(user.approvals) == questions
    assert path.exists() == bool(questions)


async def test_chances_follow_tokens_that_options_share_and_skip_what_all_share():
    table = {"In src": {"/a": 0.6, "/ab": 0.2, "/c": 0.1, " the": 0.1}, "In src/a": {"`.": 0.5, "b": 0.5}}

    async def next_tokens(forced):
        return {"unlisted": 1e-9} | table[forced]

    chances = await by_probabilities(next_tokens, "In", [" src/a`", " src/ab`", " src/c`", " src/d`"])
    assert chances == pytest.approx([3 / 9, 5 / 9, 1 / 9, 0], abs=1e-6)


def test_a_text_that_follows_no_option_votes_for_all():
    assert by_votes([" left alone", "?"], [" left", " later"]) == [0.75, 0.25]
