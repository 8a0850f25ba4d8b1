"""Each family's calls make a round trip through its real chat template, which comes with llama.cpp's source."""

import json
import re

import pytest
from llguidance import LLMatcher, LLTokenizer

from agent_ls.models.dialects import DIALECTS, parser_for
from agent_ls.models.dialects.jinja_template import JinjaTemplate
from agent_ls.models.local.engine import shared_length
from agent_ls.models.local.template import BREAK, ChatTemplate
from agent_ls.models.remote.chat_completions import render_tools
from agent_ls.protocol.events import ReasoningDelta, TextDelta, ToolCall
from agent_ls.tools import toolset
from tests.support.requirements import REPOSITORY, absent

FAMILIES = {
    "Qwen-Qwen2.5-7B-Instruct": ("Hermes", "<|im_end|>"),
    "Qwen-Qwen3-0.6B": ("Hermes", "<|im_end|>"),
    "NousResearch-Hermes-3-Llama-3.1-8B-tool_use": ("Hermes", "<|im_end|>"),
    "Qwen3-Coder": ("QwenXml", "<|im_end|>"),
    "Qwen3.5-4B": ("QwenXml", "<|im_end|>"),
    "meta-llama-Llama-3.1-8B-Instruct": ("Llama3", "<|eot_id|>"),
    "meta-llama-Llama-3.3-70B-Instruct": ("Llama3", "<|eot_id|>"),
    "mistralai-Mistral-Nemo-Instruct-2407": ("MistralList", "</s>"),
    "Mistral-Small-3.2-24B-Instruct-2506": ("Mistral", "</s>"),
    "mistralai-Ministral-3-14B-Reasoning-2512": ("Mistral", "</s>"),
    "google-gemma-4-31B-it": ("Gemma", "<|tool_response>"),
    "openai-gpt-oss-120b": ("Harmony", "<|call|>"),
}
"""Each template with its dialect, and the token at which the model stops after a call."""
THINKERS = ("Qwen-Qwen3-0.6B", "Qwen3.5-4B", "google-gemma-4-31B-it", "openai-gpt-oss-120b")
SPECS = [tool.spec() for tool in toolset(changing=True, shell=True).values()]
SCHEMAS, TOOLS = {spec.name: spec.parameters for spec in SPECS}, render_tools(SPECS)
QUESTION = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Go."}]
CALLS = [
    ("read_file", {"path": "123", "offset": 3}),
    (
        "edit_file",
        {"path": "a b", "old_string": '  x: "é" {\n\\n\n', "new_string": "</tool_call>", "replace_all": True},
    ),
    ("edit_file", {"path": "a", "edits": [{"old_string": "x", "new_string": ""}]}),
    ("list_files", {}),
]


@pytest.fixture(scope="session")
def templates():
    folder = REPOSITORY / ".tools/llama.cpp/models/templates"
    return folder if folder.exists() else absent("llama.cpp's templates are missing: run scripts/llama-cpp-source")


def calling(*calls, **more):
    """An assistant's message with these calls, and their results."""
    made = [
        {"id": f"call{number:05}", "type": "function", "function": {"name": name, "arguments": arguments}}
        for number, (name, arguments) in enumerate(calls)
    ]
    results = [
        {"role": "tool", "content": f"RESULT{number}", "tool_call_id": call["id"], "name": call["function"]["name"]}
        for number, call in enumerate(made)
    ]
    return [{"role": "assistant", "content": "", "tool_calls": made, **more}, *results]


def written_by_the_model(template, stop, messages):
    """What the template puts after the prompt, and whether the prompt has opened the reasoning."""
    prompt, whole = template.render(QUESTION, TOOLS), template.render([*QUESTION, *messages], TOOLS)
    start = shared_length(prompt, whole)
    if template.dialect is DIALECTS["Gemma"]:  # Its prompt closes the reasoning, which the history has before the call.
        start = whole.rindex("<|turn>model\n") + len("<|turn>model\n")
    return whole[start:].partition(stop)[0], template.leaves_thinking(prompt)


def parsed(dialect, pieces, *, thinking=False, cut_off=False):
    parser = parser_for(dialect, SCHEMAS, thinking=thinking)
    parts = [*(part for piece in pieces for part in parser.feed(piece)), *parser.finish(cut_off)]
    text, reasoning = (
        "".join(part.text for part in parts if isinstance(part, kind)).strip() for kind in (TextDelta, ReasoningDelta)
    )
    return (
        text,
        reasoning,
        [(part.name, part.problem or part.arguments) for part in parts if isinstance(part, ToolCall)],
    )


def fits_grammar(dialect, raw):
    tokenizer = LLTokenizer("byte")
    matcher = LLMatcher(tokenizer, dialect.grammar(SCHEMAS, json.dumps), log_level=0)
    assert not matcher.is_error(), matcher.get_error()
    return matcher.consume_tokens(list(raw.partition(dialect.opening)[2].encode())) and matcher.is_accepting()


@pytest.mark.parametrize("call", CALLS)
@pytest.mark.parametrize("name", FAMILIES)
def test_a_call_makes_the_round_trip_and_fits_the_grammar(templates, name, call):
    (dialect, stop), template = (
        FAMILIES[name],
        ChatTemplate((templates / f"{name}.jinja").read_text(), "<s>", "</s>", []),
    )
    thought = "I wonder." if name in THINKERS else ""
    messages = calling(call, **(dict.fromkeys(("reasoning_content", "thinking"), thought) if thought else {}))
    raw, thinking = written_by_the_model(template, stop, messages)
    assert template.dialect is DIALECTS[dialect]
    assert parsed(template.dialect, [raw], thinking=thinking) == ("", thought, [call])
    assert parsed(template.dialect, raw, thinking=thinking) == ("", thought, [call])
    assert fits_grammar(template.dialect, raw), raw
    assert not fits_grammar(template.dialect, raw.replace(call[0], "no_such_tool"))
    assert not call[1] or not fits_grammar(template.dialect, raw.replace("path", "file"))
    if call[1]:
        cut = raw[: raw.index("path") + 2]
        assert "token limit" in parsed(template.dialect, cut, thinking=thinking, cut_off=True)[2][0][1]


@pytest.mark.parametrize(
    "name",
    [
        "Qwen3-Coder",
        "mistralai-Mistral-Nemo-Instruct-2407",
        "Mistral-Small-3.2-24B-Instruct-2506",
        "google-gemma-4-31B-it",
    ],
)
def test_several_calls_in_one_reply(templates, name):
    template = ChatTemplate((templates / f"{name}.jinja").read_text(), "<s>", "</s>", [])
    raw, _ = written_by_the_model(template, FAMILIES[name][1], calling(*CALLS))
    assert parsed(template.dialect, raw)[2] == CALLS


@pytest.mark.parametrize(
    ("dialect", "raw", "text", "reasoning"),
    [
        ("Llama3", 'Use {"name": "grep"} here.', 'Use {"name": "grep"} here.', ""),
        ("Mistral", "[THINK]Hm.[/THINK]Yes [TOOL", "Yes [TOOL", "Hm."),
        (
            "Harmony",
            "<|channel|>analysis<|message|>Hm.<|end|><|start|>assistant<|channel|>final<|message|>Yes.",
            "Yes.",
            "Hm.",
        ),
    ],
)
def test_an_answer_is_kept_apart_from_its_reasoning(dialect, raw, text, reasoning):
    assert parsed(DIALECTS[dialect], raw) == (text, reasoning, [])


def real(templates, name, specials=()):
    return ChatTemplate((templates / f"{name}.jinja").read_text(), "<s>", "</s>", specials)


def calls_as_written(template, calls):
    before, _, _ = template.render([*QUESTION, *calling(*calls)], TOOLS).partition("RESULT0")
    written = before.partition("Go.")[2]
    end = written.rindex(template.dialect.closing) + len(template.dialect.closing)
    return written[written.index(template.dialect.opening) : end]


@pytest.mark.parametrize(
    "name",
    [
        "Apertus-8B-Instruct",
        "ByteDance-Seed-OSS",
        "CohereForAI-c4ai-command-r7b-12-2024-tool_use",
        "GLM-4.6",
        "GLM-4.7-Flash",
        "MiniMax-M2",
        "deepseek-ai-DeepSeek-V3.2",
        "llama-cpp-deepseek-r1",
        "moonshotai-Kimi-K2",
        "upstage-Solar-Open-100B",
    ],
)
def test_an_unknown_format_is_learned_from_its_template(templates, name):
    template = real(templates, name)
    assert template.dialect not in DIALECTS.values()
    for calls in (*([call] for call in CALLS), CALLS):
        assert parsed(template.dialect, calls_as_written(template, calls)) == ("", "", calls)
    raw = calls_as_written(template, CALLS[:1])
    assert "token limit" in parsed(template.dialect, raw[: raw.index("path") + 2], cut_off=True)[2][0][1]
    if template.dialect.grammar(SCHEMAS, json.dumps):
        assert fits_grammar(template.dialect, raw)
        assert not fits_grammar(template.dialect, raw.replace("path", "file"))


@pytest.mark.parametrize(("name", "quoted"), [("LFM2.5-8B-A1B", repr), ("LFM2.5-VL", json.dumps)])
def test_text_between_quotes_is_read_as_escaped(templates, name, quoted):
    code = """f("x", n=1)\ng('y', path='\\n')\n"""
    raw = f"<|tool_call_start|>[write_file(path={quoted('a')}, content={quoted(code)})]<|tool_call_end|>"
    assert parsed(real(templates, name).dialect, raw)[2] == [("write_file", {"path": "a", "content": code})]


def invented(call):
    """A template that lists tools, and writes each call `c` like this."""
    source = (
        "{% if tools %}[tools] {{ tools | tojson }}{% endif %}{% for m in messages %}<{{ m.role }}>{{ m.content }}"
        f"{{% for c in m.tool_calls or [] %}}{call}{{% endfor %}}</turn>{{% endfor %}}"
        "{% if add_generation_prompt %}<assistant>{% endif %}"
    )
    return ChatTemplate(source, "", "", [])


@pytest.mark.parametrize(
    "call",
    [
        "<<use>> {{ c.function.name }} with {{ c.function.arguments | tojson }} <<done>>",
        "@@CALL {{ c.function.name }}({{ c.function.arguments | tojson }})@@END",
        "[DO]{{ c.function.name }}{% for k, v in c.function.arguments.items() %}<k {{ k }}>"
        "{{ v if v is string else v | tojson }}</k>{% endfor %}[/DO]",
    ],
)
def test_a_format_that_no_model_has_yet_is_learned_too(call):
    template = invented(call)
    for each in CALLS:
        written = JinjaTemplate(call).fill([], c=calling(each)[0]["tool_calls"][0])
        assert parsed(template.dialect, f"Let me see. {written}") == ("Let me see.", "", [each])


def test_a_format_that_cannot_be_read_back_is_not_used_at_all():
    prompt = invented("<do>{{ c.function.name }}</do>").render([*QUESTION, *calling(CALLS[0])], TOOLS)
    assert "[tools]" not in prompt
    assert "To use a tool, write <tool_call>" in prompt
    assert "<do>" not in prompt


@pytest.mark.parametrize("name", ["HuggingFaceTB-SmolLM3-3B", "microsoft-Phi-3.5-mini-instruct"])
def test_calls_that_a_template_leaves_out_are_put_into_the_history(templates, name):
    prompt = real(templates, name).render([*QUESTION, *calling(CALLS[0])], TOOLS)
    call = '<tool_call>\n{"name": "read_file", "arguments": {"path": "123", "offset": 3}}\n</tool_call>'
    assert prompt.index("Go.") < prompt.index(call) < prompt.index("RESULT0")


@pytest.mark.parametrize(
    ("name", "level", "budget"),
    [
        ("openai-gpt-oss-120b", "low", None),
        ("openai-gpt-oss-120b", "medium", None),
        ("HuggingFaceTB-SmolLM3-3B", "low", 256),
        ("Cohere2MoE", "low", 256),
        ("deepseek-ai-DeepSeek-V4-Flash-0731", "medium", 1024),
        ("tencent-Hy3", "low", None),
        ("tencent-Hy3", "medium", 1024),
    ],
)
def test_a_level_that_a_template_does_not_pass_on_has_a_budget(templates, name, level, budget):
    template = real(templates, name)
    assert "Go." in template.render(QUESTION, TOOLS, level)
    assert template.reasoning_budget(level) == budget


def test_tools_go_under_the_name_that_the_template_has_for_them():
    source = (
        "{% if python_tools %}In Python: {{ python_tools }}{% endif %}"
        '{% if xml_tools %}As <tool_call>{"name": 1, "arguments": 2}: {{ xml_tools }}{% endif %}'
        "{% for m in messages %}{{ m.content }}{% endfor %}"
    )
    assert ChatTemplate(source, "", "", []).render(QUESTION, TOOLS).startswith("As <tool_call>")


@pytest.mark.parametrize(
    ("name", "specials", "roles"),
    [
        ("Qwen-Qwen3-0.6B", "<|im_start|> <|im_end|> <think> </think> <tool_call>", "<|im_start|> <|im_end|>"),
        ("GLM-4.6", "<|user|> <|assistant|> <think> <tool_call> <arg_key>", "<|user|> <|assistant|>"),
        ("upstage-Solar-Open-100B", "<|content|> <|think|>", ""),
        ("openai-gpt-oss-120b", "<|start|> <|end|> <|message|> <|channel|>", ""),
    ],
)
def test_role_tokens_are_those_that_no_reply_holds(templates, name, specials, roles):
    assert real(templates, name, specials.split()).role_tokens == set(roles.split())


@pytest.mark.parametrize(
    "name",
    [
        "ByteDance-Seed-OSS",
        "GLM-4.7-Flash",
        "HuggingFaceTB-SmolLM3-3B",
        "Qwen-QwQ-32B",
        "Qwen-Qwen3-0.6B",
        "deepseek-ai-DeepSeek-V3.1",
        "google-gemma-4-31B-it",
        "openai-gpt-oss-120b",
    ],
)
def test_the_reasoning_level_reaches_the_template(templates, name):
    template = real(templates, name)
    off, high = (template.render(QUESTION, [], level) for level in ("off", "high"))
    assert off != high
    assert not template.leaves_thinking(off)


def test_a_path_is_not_taken_for_a_templates_switch(templates):
    system = {"role": "system", "content": "See /home/thinkpad."}
    prompt = real(templates, "HuggingFaceTB-SmolLM3-3B").render([system, QUESTION[1]], [], "off")
    assert "Reasoning Mode: /no_think" in prompt
    assert "/home/thinkpad" in prompt.replace(BREAK, "")


def test_generation_tags_leave_no_white_space():
    source = "a\n    {% generation %}\nb\n    {% endgeneration %}\nc"
    assert JinjaTemplate(source).fill([]) == "a\nb\nc"


def test_every_chat_template_renders_a_conversation_with_calls(templates):
    history = [
        *QUESTION,
        *calling(*CALLS[:2]),
        {"role": "assistant", "content": "DONE"},
        {"role": "user", "content": "<|x|>NEXT"},
    ]
    incomplete = []
    for path in sorted(templates.glob("*.jinja")):
        if re.search("tts|ASR|translate", path.name):  # These are not for chatting.
            continue
        prompt = ChatTemplate(path.read_text(), "<s>", "</s>", ["<|x|>"]).render(history, TOOLS)
        wanted = ("Be brief.", "Go.", "RESULT0", "RESULT1", f"<{BREAK}|x|>NEXT", "list_files", "123")
        if lost := [each for each in wanted if each not in prompt]:
            incomplete.append((path.stem, lost))
    assert incomplete == []


def test_a_reply_that_is_nothing_but_a_call_needs_no_tags():
    call, hermes = '{"name": "list_files", "arguments": {}}', DIALECTS["Hermes"]
    assert parsed(hermes, call) == ("", "", [("list_files", {})])
    for text in (f"{call} is an example.", call.replace("list_files", "Ann"), f"```\n{call}\n```"):
        assert parsed(hermes, text) == (text, "", [])
