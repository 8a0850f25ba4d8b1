"""Whatever our parsers are given, they yield something usable or refuse in a sentence.

AGENT_LS_TEST_EXAMPLES sets how many inputs each test tries.
"""

import asyncio
import json
import os
import random
import shutil
from contextlib import suppress

import httpx2
import pytest
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

from agent_ls.agent.history import History, to_messages
from agent_ls.errors import AgentError, ModelError, ToolError, UsageError
from agent_ls.models.dialects import DIALECTS, parser_for
from agent_ls.models.endpoint import endpoint_for
from agent_ls.models.remote.model import RemoteModel
from agent_ls.models.remote.sse import read_frames
from agent_ls.ports import Finish, Message, ToolSpec
from agent_ls.protocol.events import Entry, ReasoningDelta, ReplyEnded, TextDelta, ToolCall, UserMessage
from agent_ls.settings import load_settings
from agent_ls.store.transcript_format import TranscriptRenderer, parse, title
from agent_ls.workspace.diff import find_hunks, split_lines, unified
from agent_ls.workspace.patch import parse_patch
from tests.support.model_server import calls, delta, say, usage

EXAMPLES = int(os.environ.get("AGENT_LS_TEST_EXAMPLES", "60"))
fuzzed = settings(max_examples=EXAMPLES, suppress_health_check=list(HealthCheck), phases=[Phase.generate])

DEEP = json.loads("[" * 300 + "]" * 300)
ODD = [None, True, -1, 0, 1, 10**400, 1.5, float("nan"), "", "x", "\0", "\ud83d", "{", [], [1], [{}], {}, {"a": DEEP}]
SCHEMAS = {"grep": {"type": "object", "properties": {"pattern": {"type": "string"}, "n": {"type": "integer"}}}}
TOOLS = [ToolSpec("grep", "Search.", SCHEMAS["grep"])]
QUESTION = [Message("user", "hi")]


def places(value):
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from places(value[key])


def damaged(records, chance):
    """A copy in which a few values are odd, missing, repeated or out of place."""
    records = json.loads(json.dumps(records))
    anywhere = list(places(records))
    for holder, key in chance.sample(anywhere, min(len(anywhere), chance.randint(1, 3))):
        holder[key] = chance.choice([*ODD, ...])
    for holder in {id(holder): holder for holder, _ in anywhere}.values():
        for key in [key for key, _ in holder.items() if holder[key] is ...] if isinstance(holder, dict) else ():
            del holder[key]
        if isinstance(holder, list):
            holder[:] = [item for item in holder if item is not ...]
    if records and chance.random() < 0.3:
        records.insert(chance.randint(0, len(records)), chance.choice(records))
    if records and chance.random() < 0.3:
        del records[chance.randrange(len(records))]
    return records


def cut(whole, chance):
    edges = sorted(chance.choices(range(len(whole) + 1), k=chance.randint(0, 12)))
    return [whole[start:end] for start, end in zip([0, *edges], [*edges, len(whole)], strict=True)]


def pieced(pieces, **limits):
    return st.lists(st.sampled_from(pieces), **limits).map(pieces[0][:0].join)


chances = st.randoms(use_true_random=True)


def frames_of(chunks):
    async def stream():
        for chunk in chunks:
            yield chunk

    async def collect():
        frames = []
        try:
            async for frame in read_frames(stream()):
                frames.append(frame)
        except ModelError:
            frames.append("refused")
        return frames

    return asyncio.run(collect())


SSE = [
    b"data:",
    b"data: ",
    b"event: error",
    b"error:",
    b":",
    b"\n",
    b"\r",
    b"\r\n",
    b"\n\n",
    b"{",
    b"}",
    b" ",
    b"[DONE]",
]
SSE += [b'"a":1', b'data: {"a":"\xe2\x80\xa8"}\n\n', b"\xef\xbb\xbf", b"\xff", b"\0", b"[", b"1"]


@fuzzed
@given(pieced(SSE, max_size=25), chances)
def test_a_stream_reads_the_same_however_it_is_cut(data, chance):
    assert frames_of(cut(data, chance)) == frames_of([data])


@fuzzed
@given(
    st.lists(st.dictionaries(st.sampled_from(["a", "data"]), st.text() | st.lists(st.integers())), max_size=4),
    st.sampled_from(["\n", "\r", "\r\n"]),
    st.sampled_from([None, 0, 1, "\t"]),
    st.sampled_from(["data: ", "data:", ""]),
    st.sampled_from(["", ": ping", "data:", "data: ping", "id: 1", "event: ping"]),
)
def test_every_frame_comes_through_any_framing(frames, line_end, indent, field, keep_alive):
    texts = (json.dumps(frame, ensure_ascii=False, indent=indent) for frame in frames)
    text = "".join(f"{keep_alive}\n\n{field}{each.replace(chr(10), chr(10) + field)}\n\n" for each in texts)
    assert frames_of([text.replace("\n", line_end).encode()]) == frames


def _block(index, start, *deltas):
    started = {"type": "content_block_start", "index": index, "content_block": start}
    return [started, *({"type": "content_block_delta", "index": index, "delta": each} for each in deltas)]


def _done(**item):
    return {"type": "response.output_item.done", "item": item}


GREP = {"name": "grep", "arguments": {"pattern": "x"}}
REPLIES = {
    "openrouter": [
        delta(reasoning="Hm.", reasoning_details=[{"type": "reasoning.text", "index": 0, "text": "Hm."}]),
        delta(content=[{"thinking": [{"text": "So."}]}, {"text": "Hi."}], reasoning_details=[{"data": "s"}]),
        *calls(("grep", {"pattern": "x"})).frames[:-1],
        delta(tool_calls=[{"index": 1, "id": "b", "function": GREP}]),
        usage(9),
    ],
    "anthropic": [
        {"type": "message_start", "message": {"usage": {"input_tokens": 9}}},
        *_block(0, {"type": "thinking"}, {"thinking": "Hm."}, {"signature": "s"}),
        *_block(1, {"type": "text", "text": ""}, {"text": "Hi."}),
        *_block(2, {"type": "tool_use", "id": "a", "name": "grep", "input": {}}, {"partial_json": '{"pattern":"x"}'}),
        {"type": "message_delta", "delta": {"stop_reason": "tool_use"}, "usage": {"output_tokens": 2}},
    ],
    "openai": [
        _done(type="reasoning", id="r", summary=[], encrypted_content="s"),
        {"type": "response.output_text.delta", "delta": "Hi."},
        _done(type="message", phase="commentary", content=[{"text": "Hi."}]),
        _done(type="function_call", call_id="a", **GREP),
        {"type": "response.completed", "response": {"usage": {"input_tokens": 9, "output_tokens": 2}}},
    ],
    "google": [
        {"candidates": [{"content": {"parts": [{"text": "Hm.", "thought": True}, {"text": "Hi."}]}}]},
        {
            "candidates": [
                {"content": {"parts": [{"functionCall": {"name": "grep", "args": {}}, "thoughtSignature": "s"}]}}
            ]
        },
        {"candidates": [{"finishReason": "STOP"}], "usageMetadata": {"promptTokenCount": 9}},
    ],
    "ollama": [
        {"message": {"content": "Hi.", "thinking": "Hm.", "tool_calls": [{"function": GREP}]}, "done": False},
        {"done": True, "done_reason": "stop", "prompt_eval_count": 9, "eval_count": 2},
    ],
}
LISTING = {
    "data": [{"id": "m", "context_length": 9000, "max_tokens": 9}],
    "models": [{"name": "m", "supportedGenerationMethods": ["generateContent"], "inputTokenLimit": 9000}],
    "model_info": {"x.context_length": 9000},
}


def remote(provider, respond):
    chosen = load_settings(
        {"provider": provider, "model": "m", "base_url": "http://127.0.0.1/v1", "api_key_env": "PATH"}
    )
    return RemoteModel(endpoint_for(chosen, "m"), chosen, httpx2.MockTransport(respond))


def as_the_editor_gets_it(event):
    """Strict JSON, with no half characters."""
    wire = Entry(seq=1, event=event).to_wire()
    json.dumps(wire, allow_nan=False)
    json.dumps({**wire["event"], "replay": None}, ensure_ascii=False).encode()
    return Entry.model_validate(json.loads(json.dumps(wire))).event


async def reply_and_next_request(provider, frames):
    body = "".join(f"data: {json.dumps(frame)}\n\n" for frame in frames)
    model = remote(provider, lambda request: httpx2.Response(200, text=body))
    parts = [part async for part in model.stream(QUESTION, TOOLS)]
    *streamed, finish = parts
    made = [part for part in streamed if isinstance(part, ToolCall)]
    events = [UserMessage(text="hi"), *(part for part in streamed if not isinstance(part, ToolCall))]
    events += [ReplyEnded(calls=made, usage=finish.usage, replay=finish.replay), UserMessage(text="more")]
    history = History(Entry(seq=seq, event=as_the_editor_gets_it(event)) for seq, event in enumerate(events))
    assert not finish.usage or finish.usage.input_tokens + finish.usage.output_tokens < 2**53
    async for _ in model.stream(to_messages("", history.items), TOOLS):
        pass
    return parts


@pytest.mark.parametrize("provider", REPLIES)
async def test_the_replies_that_are_fuzzed_are_sound(provider):
    parts = await reply_and_next_request(provider, REPLIES[provider])
    assert {type(part) for part in parts} >= {TextDelta, ToolCall, Finish}


@pytest.mark.parametrize("provider", REPLIES)
@fuzzed
@given(chances)
def test_a_damaged_reply_is_refused_or_can_be_stored_and_sent_again(provider, chance):
    with suppress(ModelError):
        asyncio.run(reply_and_next_request(provider, damaged(REPLIES[provider], chance)))


@fuzzed
@given(st.sampled_from(list(REPLIES)), chances)
def test_a_damaged_list_of_models_is_no_obstacle(provider, chance):
    model = remote(
        provider, lambda request: httpx2.Response(200, text=json.dumps(damaged([LISTING], chance)[:1])[1:-1])
    )
    asyncio.run(model.prepare(lambda progress: None))
    assert model.info.window is None or 0 < model.info.window < 2**53


@fuzzed
@given(
    st.sampled_from([400, 404, 429, 500]),
    st.sampled_from([*map(json.dumps, ODD), "[" * 9999, '{"error": {"message": "\\ud83d"}}', '"retryDelay": "1s"']),
    st.sampled_from(["", "-1", "9" * 400, "soon", "Thu, 01 Jan 99999999999 00:00:00 GMT", "1 Jan 0001 0:0 +2300"]),
)
def test_any_refusal_becomes_a_sentence(status, body, wait):
    async def ask():
        model = remote("openrouter", lambda request: httpx2.Response(status, text=body, headers={"Retry-After": wait}))
        return [part async for part in model.stream(QUESTION, TOOLS)]

    with pytest.raises(ModelError) as raised:
        asyncio.run(ask())
    assert str(raised.value).encode().startswith(b"The server at")


MARKERS = [
    *(each for dialect in DIALECTS.values() for each in (dialect.opening, dialect.closing, *dialect.reasoning) if each),
    *("<|message|>", "<|end|>", "analysis", "[ARGS]", "[CALL_ID]", '<|"|>', "call:grep{", "pattern:", "<|python_tag|>"),
    *("<function=grep>", "<parameter=n>", "</parameter>", "</function>", json.dumps(GREP), '"grep", "arguments":'),
    *("grep", "{", "}", "[", "]", '"', "\\", '"\\ud83d"', "NaN", "1e999", "9" * 5000, '{"a":' * 300 + "1" + "}" * 300),
    *("`", "```", "\n", " ", "<", "x"),
]


def read_reply(dialect, pieces):
    parser = parser_for(DIALECTS[dialect], SCHEMAS)
    parts = [*(part for piece in pieces for part in parser.feed(piece)), *parser.finish(False)]
    made = as_the_editor_gets_it(ReplyEnded(calls=[part for part in parts if isinstance(part, ToolCall)])).calls
    texts = ["".join(part.text for part in parts if isinstance(part, kind)) for kind in (TextDelta, ReasoningDelta)]
    return texts, [(each.name, each.arguments, each.problem) for each in made]


@pytest.mark.parametrize("dialect", DIALECTS)
@fuzzed
@given(pieced(MARKERS, max_size=12), st.booleans(), chances)
def test_any_reply_parses_the_same_however_it_is_cut(dialect, text, opens_a_call, chance):
    text = DIALECTS[dialect].opening * opens_a_call + text
    whole = read_reply(dialect, [text])
    assert read_reply(dialect, cut(text, chance)) == whole
    assert len(text) > 500 or read_reply(dialect, text) == whole


LINES = [
    "a\n",
    "b\n",
    "\n",
    " \n",
    "-- x\n",
    "++ y\n",
    "@@\n",
    "\\\n",
    "diff z\n",
    "```\n",
    "-- /dev/null\n",
    "\x0c",
    "a",
]


@fuzzed
@given(
    pieced(LINES, max_size=14), pieced(LINES, max_size=14), st.sampled_from(["{}", "```diff\n{}```\n", "So:\n{}\n\n"])
)
def test_a_patch_leads_to_its_new_text_however_it_is_wrapped(old, new, wrapping):
    patch = "--- a/f\n+++ b/f\n" + (unified(split_lines(old), find_hunks(old, new)) or "@@\n")
    (file,) = parse_patch(wrapping.format(patch).replace("\n", "\r\n"))
    assert file.applied_to(old) == new


PATCH = [
    "--- a/f\n+++ b/f\n@@\n",
    "--- /dev/null\n+++ b/n\n",
    '--- "\\q\\777"\n+++ "\\u20"\n@@\n',
    "@@ -0,0\n",
    "@@ -99\n",
]
PATCH += [
    "@@\n",
    " a\n",
    "-a\n",
    "-b\n",
    "+c\n",
    "\n",
    "\\ No newline\n",
    "diff \n",
    "new file\n",
    "rename from f\n",
    "-",
]


@fuzzed
@given(pieced(PATCH, max_size=9), st.sampled_from(["", "a", "a\n", "a\nb", "b\na\n\n"]))
def test_any_patch_is_refused_or_makes_up_no_line(patch, text):
    with suppress(ToolError):
        for file in parse_patch(PATCH[0] + patch):
            added = {line.rstrip("\n") for section in file.sections for line in section.new}
            assert set(file.applied_to(text).split("\n")) <= {*text.split("\n"), *added, ""}


HEADINGS = ["## You", "## you (x)", "## Agent", "### Attached", "### Undone", "### Retried", "### Call (", title("x")]
HEADINGS += [
    title("y").replace("1", "٣" * 5000),
    "\\",
    "#",
    " ",
    "\t",
    "\n",
    "\n",
    "\r\n",
    "\u00a0",
    "text",
    ")",
    "```",
]


@fuzzed
@given(pieced(HEADINGS, max_size=20))
def test_any_transcript_is_refused_or_survives_being_saved_again(text):
    try:
        exchanges = parse(title("x") + "## You\nq\n" + text, "")
    except UsageError:
        return
    events = []
    for each in exchanges:
        events += [UserMessage(text=each.question, context=each.attached), TextDelta(text=each.answer), ReplyEnded()]
    again = parse(title("x") + "".join(map(TranscriptRenderer().render, events)), "")
    assert [vars(each) | {"sent_at": None} for each in exchanges] == list(map(vars, again))


@pytest.mark.parametrize("seed", range(3))
async def test_a_damaged_conversation_is_refused_in_words_or_goes_on(start, model, write, root, home, seed):
    write("old/f", "one\n")
    steps = [("read_file", {"path": "old/f"}), ("write_file", {"path": "old/f", "content": "two\n"})]
    model.script(calls(*steps, ("rename", {"path": "old", "new_path": "new"}), text="Hm."), say("SUMMARY"))
    user, model.fallback = start(auto=True), lambda request: say("ok", tokens=(9,))
    for text in ("one", "/compact", "/retry", "two", "/undo"):
        await user.says(text)
    await user.close()
    log, chance = home / "sessions" / f"{user.session_id}.ndjson", random.Random(seed)
    records = list(map(json.loads, log.read_text().splitlines()))
    for _ in range(EXAMPLES // 6):
        shutil.rmtree(root)
        write("new/f", "two\n")
        log.write_text(text := "\n".join(map(json.dumps, damaged(records, chance))))
        try:
            resumed = start(resume=user.session_id, ctx_size=9000)
        except AgentError:
            continue
        json.dumps(resumed.snapshot, allow_nan=False)
        assert (await resumed.says("more")).text == "ok", text
        for command in ("/diff", "/calls", "/status", "/sessions", "/save", "/undo", "/undo"):
            assert "Internal error" not in (await resumed.says(command)).notices, (command, text)
        await resumed.close()
