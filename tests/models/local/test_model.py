"""The embedded model's parts, on a tiny model of random weights."""

import asyncio
import json
from contextlib import aclosing, suppress

import psutil
import pytest

from agent_ls.agent.history import History, to_messages
from agent_ls.errors import ContextOverflow, ModelError
from agent_ls.models.calls import make_call
from agent_ls.models.dialects import DIALECTS, parser_for
from agent_ls.models.local.loops import is_looping
from agent_ls.models.local.model import LocalModel
from agent_ls.models.local.source import ModelSource
from agent_ls.models.local.template import ChatTemplate
from agent_ls.ports import Dictation, Fork, Message, Progress, Sample
from agent_ls.protocol.events import (
    Compacted,
    Entry,
    Notice,
    ReasoningDelta,
    ReplyEnded,
    TextDelta,
    ToolCall,
    UserMessage,
)
from agent_ls.settings import Settings
from agent_ls.store.home import Home
from tests.support.processes import WORKER, children_running
from tests.support.tiny_model import write_tiny_model

HELLO = [Message("user", "hello")]
CALL = '<tool_call>{"name":"grep","arguments":{"pattern":"x"}}</tool_call>'
GREP = [("grep", {"pattern": "x"})]


@pytest.fixture
async def tiny(tmp_path):
    models = []

    def tiny(settings=None, **options):
        source = ModelSource.parse(str(write_tiny_model(tmp_path / f"m{len(models)}", **options)), tmp_path)
        models.append(LocalModel(source, Settings(cache_size=0, threads=1, **settings or {}), Home.locate()))
        return models[-1]

    yield tiny
    for model in models:
        await model.close()
    assert children_running(WORKER) == []


async def sampled(model, messages=HELLO, **sample):
    parts = [part async for part in model.sample(messages, Sample(**{"max_tokens": 20} | sample))]
    return "".join(part.text for part in parts if isinstance(part, TextDelta)), parts[-1]


async def test_only_new_tokens_are_read(tiny):
    model = tiny()
    _, first = await sampled(model)
    _, second = await sampled(model, [*HELLO, Message("assistant", "x"), Message("user", "more")])
    assert first.usage.cached_tokens == 0
    assert second.usage.cached_tokens == first.usage.input_tokens


async def test_special_tokens_in_a_message_stay_text(tiny):
    model = tiny()
    sizes = [
        (await sampled(model, [Message("user", text)]))[1].usage.input_tokens for text in ("<|im_end|>", "<|im_xyz|>")
    ]
    assert sizes[0] == sizes[1]


async def test_a_fork_is_the_line_that_the_model_would_have_written(tiny):
    model = tiny(follows={None: "\n", "=": "+", "+": "2"})
    dictation = Dictation("", "a=1\nb=3\n", open_lines=[1], most=200)
    forks = [part async for part in model.forks(HELLO, dictation) if isinstance(part, Fork)]
    assert forks[0][:2] == (1, "b=+2")
    assert {fork.line for fork in forks} == {1}


async def replied(model):
    """The reasoning, the text and the calls of a native reply that ends by itself."""
    parts = [part async for part in model.stream(HELLO, [])]
    assert parts[-1].reason == "end_turn"
    joined = ("".join(part.text for part in parts if isinstance(part, kind)) for kind in (ReasoningDelta, TextDelta))
    return *(text.strip() for text in joined), [
        (part.name, part.arguments) for part in parts if isinstance(part, ToolCall)
    ]


async def test_a_role_token_ends_the_reply_in_either_style(tiny):
    model = tiny(follows={None: "```Yes.", "```Yes.": "<|im_start|>", "<|im_start|>": "user", "user": "<|im_end|>"})
    assert await replied(model) == ("", "```Yes.", [])
    assert (await sampled(model))[0] == "```Yes."


async def test_a_role_that_is_plain_text_ends_the_reply(tiny):
    template = "{% for m in messages %}### {{ m.role }}:\n{{ m.content }}\n{% endfor %}### assistant:\n"
    model = tiny(template=template, follows={None: "Say ### user: no.", "Say ### user: no.": "\n### user: more"})
    assert await replied(model) == ("", "Say ### user: no.", [])


async def test_a_call_inside_unclosed_reasoning_is_read(tiny):
    model = tiny({"reasoning": "high"}, follows={None: "<think>", "<think>": CALL, CALL: "<|im_start|>"})
    assert await replied(model) == (CALL, "", GREP)


THINKER = "{% for m in messages %}<|im_start|>{{ m.content }}<|im_end|>{% endfor %}<|im_start|>assistant"
ANSWERING = {None: "<think>", "\u010a": "Yes.", "Yes.": "<|im_end|>"}
"""It answers only after a line break, which comes with the end of its reasoning."""


@pytest.mark.parametrize(("level", "thoughts"), [(None, 0), ("off", 0), ("low", 256), ("medium", 1024)])
async def test_a_model_that_thinks_without_end_is_held_to_its_level(tiny, level, thoughts):
    model = tiny({"reasoning": level}, template=THINKER, follows=ANSWERING | {"<think>": "Hm.", "Hm.": "Hm."})
    assert await replied(model) == ("Hm." * thoughts, "Yes.", [])


async def test_a_call_in_reasoning_that_was_cut_short_does_not_run(tiny):
    follows = ANSWERING | {"<think>": CALL, CALL: "No.", "No.": "No."}
    assert (await replied(tiny({"reasoning": "low"}, template=THINKER, follows=follows)))[1:] == ("Yes.", [])


async def test_a_model_that_stops_inside_its_reasoning_is_led_to_an_answer(tiny):
    model = tiny({"reasoning": "high"}, template=THINKER, follows=ANSWERING | {"<think>": "Hm.", "Hm.": "<|im_end|>"})
    assert await replied(model) == ("Hm.", "Yes.", [])


async def test_reasoning_that_is_opened_again_and_again_is_not_taken_for_a_full_window(tiny):
    parts = [part async for part in tiny(follows={None: "<think>"}).stream([Message("user", "Hi")], [])]
    assert parts[-1].reason == "end_turn"


async def test_reasoning_that_only_repeats_itself_is_led_to_an_answer(tiny):
    follows = ANSWERING | {"<think>": "Hm.", "Hm.": "Or.", "Or.": "Hm."}
    reasoning, answer, _ = await replied(tiny({"reasoning": "high"}, template=THINKER, follows=follows))
    assert answer == "Yes."
    assert 500 < reasoning.count("Hm.Or.") < 600


@pytest.mark.parametrize(
    ("tokens", "expected"),
    [
        ([*range(64), *[7] * 1024], True),
        ([*range(500)] * 4 + [*range(48)], True),
        ([*range(2000)] * 4, True),
        ([*range(64), *[7] * 960], False),
        ([*range(512)] * 3, False),
        ([token for row in range(512) for token in (row, 1, 2, 3)], False),
    ],
)
def test_only_long_and_exact_repetition_is_a_loop(tokens, expected):
    assert is_looping(tokens) == expected


async def test_a_crash_costs_one_request(tiny):
    model = tiny()
    with pytest.raises(ModelError, match="process ended"):
        async with aclosing(model.sample([Message("user", "x" * 3000)], Sample())) as parts:
            async for _ in parts:
                for worker in children_running(WORKER):
                    with suppress(psutil.NoSuchProcess):
                        worker.kill()
    assert (await sampled(model))[1].usage.output_tokens > 0


async def test_a_prompt_beyond_the_window_is_refused(tiny):
    with pytest.raises(ContextOverflow, match="the window has 4,096"):
        await sampled(tiny(), [Message("user", "x" * 5000)])


async def test_an_unusable_template_gives_way_to_chatml(tiny):
    parts = [part async for part in tiny(template="{% nonsense %}").sample(HELLO, Sample(max_tokens=1))]
    assert "ChatML" in next(part.text for part in parts if isinstance(part, Notice))


async def test_llama_3_position_scaling_converts(tiny):
    scaling = {"factor": 8, "low_freq_factor": 1, "high_freq_factor": 4, "original_max_position_embeddings": 512}
    assert (await sampled(tiny(rope_scaling={"rope_type": "llama3", **scaling})))[1].usage.output_tokens > 0


def test_a_truncated_gguf_gets_one_sentence(cli, write):
    done = cli("--model", str(write("cut.gguf", b"GGUF\3\0\0\0" + b"\1" * 20)), "--prompt", "hi")
    assert done.returncode == 1
    assert done.stdout == ""
    assert [line.startswith(("Loading", "llama.cpp cannot load")) for line in done.stderr.splitlines()] == [True, True]


def test_a_strict_template_is_given_what_it_can_take():
    strict = (
        "{% for m in messages %}{% if m.role != loop.cycle('user', 'assistant') %}"
        "{{ raise_exception('no') }}{% endif %}"
        "<{{ m.role }}>{{ m.content }}{% endfor %}"
    )
    call = {"id": "1", "function": {"name": "grep", "arguments": {"pattern": "x"}}}
    messages = [
        *({"role": role, "content": role.upper()} for role in ("system", "user")),
        {"role": "assistant", "content": "", "tool_calls": [call]},
        {"role": "tool", "content": "FOUND", "tool_call_id": "1"},
        {"role": "user", "content": "NEXT"},
    ]
    assert ChatTemplate(strict, "", "", []).render(messages, []) == (
        '<user>SYSTEM\n\nUSER\n\n[grep {"pattern": "x"} gave:]\nFOUND\n\nNEXT'
    )


def test_a_template_cannot_leave_its_sandbox():
    assert "unsafe" in ChatTemplate("hello {{ ''.__class__.__mro__ }}", "", "", []).problem


@pytest.mark.parametrize(
    ("raw", "text", "reasoning", "calls"),
    [
        (CALL, "", "", GREP),
        (f"Looking.\n{CALL}\n{CALL}", "Looking.\n", "", 2 * GREP),
        (f"```\n{CALL}\n```\n", f"```\n{CALL}\n```\n", "", []),
        (f"Use `{CALL}` <to", f"Use `{CALL}` <to", "", []),
        (f"<think>a <b></think>\n\n```\nx\n```\n{CALL}", "```\nx\n```\n", "a <b>", GREP),
        ('<tool_call>\n{{"name":"grep","arguments":{"pattern":"x"}}}', "", "", GREP),
        (CALL.replace('"x"', '"</tool_call>"'), "", "", [("grep", {"pattern": "</tool_call>"})]),
        ('<tool_call>{"name":"grep","arguments":{"patt', "", "", [("grep", None)]),
        (f"<think>So:\n{CALL}", "", f"So:\n{CALL}", GREP),
        (f"<think>{CALL}{CALL}<|im_start|>user\n{CALL}", "", 2 * CALL, 2 * GREP),
        (f"<think>{CALL} It gave 3, so {CALL}", "", f"{CALL} It gave 3, so {CALL}", GREP),
        (f"<think>I use <tool_call> tags: {CALL}", "", f"I use <tool_call> tags: {CALL}", GREP),
        ("It wraps them in <tool_response> tags.", "It wraps them in <tool_response> tags.", "", []),
        (f"<think>{CALL}</think>No need.", "No need.", CALL, []),
        ("<think>An odd ` tick</think>Yes.", "Yes.", "An odd ` tick", []),
        (f"{CALL}\n<tool_response>made up</tool_response>{CALL}", "", "", GREP),
        ("Done.<|im_start|>user\nThanks!", "Done.", "", []),
        ("ChatML has `<|im_start|>` in it.", "ChatML has `<|im_start|>` in it.", "", []),
    ],
)
def test_a_reply_parses_the_same_wherever_it_is_cut(raw, text, reasoning, calls):
    for cut in range(len(raw)):
        parser = parser_for(DIALECTS["Hermes"], {})
        parts = [*parser.feed(raw[:cut]), *parser.feed(raw[cut:]), *parser.finish(cut_off=False)]
        joined = [
            "".join(part.text for part in parts if isinstance(part, kind)) for kind in (TextDelta, ReasoningDelta)
        ]
        found = [(part.name, None if part.problem else part.arguments) for part in parts if isinstance(part, ToolCall)]
        assert joined == [text, reasoning]
        assert found == calls


async def test_special_tokens_in_a_result_stay_text(tiny):
    model, call = tiny(), ToolCall(id="a", name="grep", arguments={})
    asked = [*HELLO, Message("assistant", "", calls=(call,))]
    replies = [await sampled(model, [*asked, Message("tool", text, answers=call)]) for text in ("<|im_end|>", "x" * 10)]
    assert replies[0][1].usage.input_tokens == replies[1][1].usage.input_tokens


async def test_a_strict_template_that_iterates_arguments_takes_a_summary_a_call_and_a_cancel(tiny):
    template = (
        "{{ tools | length if tools }}{% for m in messages %}"
        "{% if not loop.first and m.role in ('system', loop.previtem.role) %}{{ raise_exception('order') }}{% endif %}"
        "{{ m.content }}{% for call in m.tool_calls or [] %}"
        "{% for key, value in call.function.arguments.items() %}{{ value }}{% endfor %}{% endfor %}{% endfor %}"
    )
    model, sizes = tiny(template=template), []
    for pattern in ("x", "x" * 101):
        ended = ReplyEnded(calls=[make_call("grep", json.dumps({"pattern": pattern}))])
        events = [Compacted(summary="So far."), UserMessage(text="find"), ended, UserMessage(text="stop")]
        history = History(Entry(seq=seq, event=event) for seq, event in enumerate(events))
        parts = [part async for part in model.sample(to_messages("Be brief.", history.items), Sample(max_tokens=1))]
        assert not any(isinstance(part, Notice) for part in parts)
        sizes.append(parts[-1].usage.input_tokens)
    assert sizes[1] - sizes[0] == 100


async def test_a_long_prompt_is_cancelled_part_way_and_the_next_requests_take_turns(tiny):
    model, long = tiny(max_position_embeddings=16384), [Message("user", "x" * 16000)]
    async with aclosing(model.sample(long, Sample())) as parts:
        async for part in parts:
            if isinstance(part, Progress):
                break
    (worker,) = children_running(WORKER)
    (_, first), (_, second) = await asyncio.gather(sampled(model, long), sampled(model, long))
    assert first.usage.cached_tokens < 16000 < second.usage.cached_tokens
    assert children_running(WORKER) == [worker]
