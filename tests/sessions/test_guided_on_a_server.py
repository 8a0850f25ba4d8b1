"""The guided style on servers that offer more or less. They stand in for a model that counts and picks " left"."""

import threading

import pytest

from agent_ls.errors import UsageError
from agent_ls.models.endpoint import endpoint_for
from agent_ls.models.remote import silence
from agent_ls.models.remote.decoding.choosing import by_probabilities, by_votes
from agent_ls.models.remote.failures import BadKey, TransientFailure
from agent_ls.models.remote.model import RemoteModel
from agent_ls.ports import Dictation, Fork, Message, Sample, ToolSpec
from agent_ls.protocol.events import Notice, TextDelta
from agent_ls.settings import load_settings
from tests.support.continuing_server import CONTINUATIONS, ContinuingServer

CHAT = [Message("user", "hi")]


@pytest.fixture
async def serve():
    opened = []

    def serve(kind, flags=None, **abilities):
        server = ContinuingServer(kind, **abilities)
        settings = load_settings({"base_url": server.url, "provider": server.provider, **(flags or {})})
        model = RemoteModel(endpoint_for(settings, None), settings)
        opened.append((server, model))
        return server, model

    yield serve
    for server, model in opened:
        await model.close()
        server.stop()


async def prepared(model, report=lambda progress: None):
    await model.prepare(report)
    return model.decoder


@pytest.fixture
def connect(serve):
    return lambda kind, flags=None, **abilities: prepared(serve(kind, flags, **abilities)[1])


SERVERS = [
    ("llama", {}),
    ("ollama", {}),
    ("ollama", {"probabilities": False}),
    ("chat", {}),
    ("chat", {"repeats": True}),
    ("chat", {"probabilities": False}),
    ("grammar", {}),
    ("grammar", {"probabilities": False}),
    ("schema", {}),
    ("schema", {"probabilities": False}),
]
HELD = ["grammar", "schema"]


@pytest.mark.parametrize(("kind", "abilities"), SERVERS)
async def test_each_server_continues_chooses_and_forks(connect, kind, abilities):
    decoder = await connect(kind, **abilities)
    parts = [part async for part in decoder.sample(CHAT, Sample("```\n", ["\n```"]))]
    assert "".join(part.text for part in parts if isinstance(part, TextDelta)) == "a = 1\nb = 3"
    assert decoder.lists_rivals == abilities.get("probabilities", True)
    assert decoder.is_calibrated == (decoder.lists_rivals and kind not in HELD)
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


async def test_guided_is_refused_where_a_reply_can_be_neither_begun_nor_held(connect):
    with pytest.raises(UsageError, match="goes on with a begun reply"):
        await connect("chat", {"style": "guided"}, continues=False)


@pytest.mark.parametrize(("probabilities", "questions"), [(True, 0), (False, 1)])
@pytest.mark.parametrize("mode", ["edits", "auto"])
async def test_without_probabilities_a_deletion_asks(start, write, monkeypatch, probabilities, questions, mode):
    for end, text in {
        "In short:": " Delete a.txt.",
        'a.txt." is': " a deletion of files: a.txt",
        "is to be": " deleted right away",
    }.items():
        monkeypatch.setitem(CONTINUATIONS, end, text)
    server, path = ContinuingServer("chat", probabilities=probabilities), write("a.txt")
    user = start(base_url=server.url, mode=mode)
    await user.says("delete a.txt")
    server.stop()
    assert len(user.approvals) == questions
    assert not any("modes" in approval for approval in user.approvals)
    assert path.exists() == bool(questions)


async def test_chances_follow_tokens_that_options_share_and_skip_what_all_share():
    table = {"In src": {"/a": 0.6, "/ab": 0.2, "/c": 0.1, " the": 0.1}, "In src/a": {"`.": 0.5, "b": 0.5}}

    async def next_tokens(forced, among):
        return {"unlisted": 1e-9} | table[forced]

    chances = await by_probabilities(next_tokens, "In", [" src/a`", " src/ab`", " src/c`", " src/d`"])
    assert chances == pytest.approx([3 / 9, 5 / 9, 1 / 9, 0], abs=1e-6)


def test_a_text_that_follows_no_option_votes_for_all():
    assert by_votes([" left alone", "?"], [" left", " later"]) == [0.75, 0.25]


@pytest.mark.parametrize(
    ("text", "votes"),
    [
        (" described\n", [1 / 3, 1 / 3, 1 / 3]),
        (" del\n", [1 / 3, 1 / 3, 1 / 3]),
        (" nothing\n", [1 / 3, 1 / 3, 1 / 3]),
        (" del", [1, 0, 0]),
        ("deleted.\n", [1, 0, 0]),
        (" no more\n", [0, 0, 1]),
        (" no\n", [0, 1, 0]),
    ],
)
def test_a_vote_needs_the_whole_option_unless_it_was_cut_off(text, votes):
    assert by_votes([text], [" deleted", " no", " no more"]) == votes


async def test_a_sample_that_ends_by_itself_inside_an_option_is_no_vote(connect):
    decoder = await connect("chat", probabilities=False)
    assert await decoder.choose(CHAT, "It is to be", [" left alone for now", " run"]) == pytest.approx([0.5, 0.5])


@pytest.mark.parametrize("status", [405, 500, 501])
async def test_what_a_probe_fails_on_is_done_without(serve, status):
    server, model = serve(
        "chat", failing=lambda path, body: (path == "/apply-template" or "logprobs" in body) and status
    )
    assert not (await prepared(model)).is_calibrated
    server.requests.clear()
    await prepared(model)
    assert server.requests == []


@pytest.mark.parametrize(("status", "field"), [(429, "messages"), (503, "logprobs")])
async def test_a_busy_server_is_probed_again(serve, status, field):
    server, model = serve("chat", failing=lambda path, body: field in body and status)
    assert (await prepared(model) is None) == (field == "messages")
    server.failing = lambda path, body: None
    assert (await prepared(model)).is_calibrated


@pytest.mark.parametrize(("status", "style", "error"), [(401, "auto", BadKey), (503, "guided", TransientFailure)])
async def test_a_probe_that_leaves_no_way_on_says_why(connect, status, style, error):
    with pytest.raises(error):
        await connect("chat", {"style": style}, failing=lambda path, body: "messages" in body and status)


@pytest.mark.parametrize(("kind", "abilities"), SERVERS)
async def test_the_decoders_requests_are_tried_again(serve, kind, abilities):
    (server, model), shown, statuses = serve(kind, {"retries": 1}, **abilities), [], [503]
    decoder = await prepared(model, shown.append)
    server.failing = lambda path, body: statuses and statuses.pop()
    assert (await decoder.choose(CHAT, "It is to be", [" deleted", " left"]))[1] > 0.8
    assert "Trying again" in shown[-1].activity
    statuses.append(429)
    notice, *parts = [part async for part in decoder.sample(CHAT, Sample("5, 6,"))]
    assert notice.kind == "retry"
    assert "".join(part.text for part in parts if isinstance(part, TextDelta)) == " 7, 8"


async def test_the_silence_of_a_decoders_server_is_reported(serve, monkeypatch):
    def hold(path, body):
        told.wait(5)

    (server, model), told = serve("llama"), threading.Event()
    decoder = await prepared(model, lambda progress: "has sent nothing" in progress.activity and told.set())
    monkeypatch.setattr(silence, "NOTICE_SECONDS", 0.05)
    server.failing = hold
    await decoder.choose(CHAT, "It is to be", [" deleted", " left"])
    assert told.is_set()
    told.clear()
    async for part in decoder.sample(CHAT, Sample("5, 6,")):
        if isinstance(part, Notice):
            told.set()
    assert told.is_set()


@pytest.mark.parametrize(("refused", "choice"), [("stream_options", "required"), ("tool_choice", None)])
@pytest.mark.parametrize("calls_first", [True, False])
async def test_only_a_call_is_demanded_and_only_where_the_server_takes_that(serve, refused, choice, calls_first):
    server, model = serve("chat", failing=lambda path, body: refused in body and 400)
    decoder, tools = await prepared(model), [ToolSpec("note", "", {"type": "object"})]
    steps = [(decoder.call, choice), (model.stream, None)]
    for ask, expected in steps if calls_first else reversed(steps):
        async for _ in ask(CHAT, tools):
            pass
        assert server.requests[-1].get("tool_choice") == expected


async def written(decoder, sample):
    *parts, finish = [part async for part in decoder.sample(CHAT, sample)]
    return "".join(part.text for part in parts), finish.reason


async def test_a_model_that_only_does_as_it_is_told_does_not_pass_for_a_grammar(serve):
    server, model = serve("schema")
    server.failing = lambda path, body: ("continue_final_message" in body or "response_format" in body) and 400
    assert await prepared(model) is None


@pytest.mark.parametrize("kind", HELD)
async def test_a_lead_stays_text_in_a_grammar_and_in_a_schema(connect, kind):
    decoder, forced = await connect(kind), '"a\\b" | \N{SNOWMAN}\t\b is to be'
    assert await written(decoder, Sample(forced, ["\n"])) == (" left alone", "end_turn")
    assert await decoder.choose(CHAT, forced, [" deleted", " left"]) == pytest.approx([0.04, 0.96], abs=0.01)


@pytest.mark.parametrize("kind", HELD)
async def test_examples_become_a_dialogue_in_which_the_speakers_take_turns(serve, monkeypatch, kind):
    monkeypatch.setitem(CONTINUATIONS, "In short:", " three")
    server, model = serve(kind)
    server.free_reply = "In short: three"
    sample = Sample("Message: 1\nIn short: one\n\nMessage: 2\nIn short: two\n\nMessage: 3\nIn short:", ["\n"])
    assert await written(await prepared(model), sample) == (" three", "end_turn")
    *examples, last = [(each["role"], each["content"]) for each in server.requests[-1]["messages"]]
    assert examples == [
        ("user", "hi\n\nMessage: 1"),
        ("assistant", "In short: one"),
        ("user", "Message: 2"),
        ("assistant", "In short: two"),
    ]
    assert last[1].startswith("Message: 3\n")


@pytest.mark.parametrize(
    ("reply", "rest"),
    [
        ("Here:\n\n```python\na = 1\nb = 3\n```", ("b = 3", "end_turn")),
        ("```python\nz = 1\nb = 3\n```", ("", "refusal")),
        ("```sh\na = 1\nb = 3\n```", ("", "refusal")),
        ("````python\na = 1\nb = 3\n````", ("", "refusal")),
        ("<think>\nPerhaps:\n```python\na = 1\nb = 2\n```", ("", "refusal")),
        ("```python\na = 1\nb =", ("b =", "refusal")),
        ("I would rather not.", ("", "refusal")),
    ],
)
async def test_code_that_is_not_held_counts_only_if_it_begins_as_dictated_and_ends(serve, reply, rest):
    server, model = serve("schema")
    server.free_reply = reply
    assert await written(await prepared(model), Sample("My plan.\n\n```python\na = 1\n", ["\n```"])) == rest


async def test_a_choice_is_put_to_a_vote_where_the_rivals_are_missing(serve):
    server, model = serve("grammar")
    decoder = await prepared(model)
    server.probabilities = False
    assert await decoder.choose(CHAT, "It is to be", [" deleted", " left"]) == pytest.approx([0, 1], abs=1e-6)


async def test_a_reply_without_code_creates_no_file(start, root, monkeypatch):
    monkeypatch.setitem(CONTINUATIONS, "is a new file:", " a.py")
    server = ContinuingServer("schema", picks=[" a new file:"])
    server.free_reply = "In short: Create the file a.py."
    turn = await start(base_url=server.url, auto=True).says("create a.py, which prints 1")
    server.stop()
    assert "the model wrote no code" in str(turn)
    assert list(root.iterdir()) == []
