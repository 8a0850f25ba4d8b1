import json

import pytest
from mcp import types

from agent_ls.models.selection import ModelSelection
from agent_ls.protocol.methods import CompleteParams
from agent_ls.tools.mcp.content import Content
from tests.support.mcp_fixtures import offered, over_stdio, serve  # noqa: F401
from tests.support.model_server import call, say


async def completions(user, text):
    result = await user.service.complete(CompleteParams(session_id=user.session_id, text=text))
    return [item.text for item in result.items]


def last_message(model):
    content = model.requests[-1]["messages"][-1]["content"]
    return content if isinstance(content, str) else "\n".join(part.get("text", "<image>") for part in content)


async def test_every_kind_of_content_reaches_the_model_and_a_link_can_be_followed(start, model, monkeypatch):
    user = start(mcp_servers={"s": over_stdio()})
    model.script(call("s__report"), call("s__read_resource", uri="notes://todo"), say("ok"))
    turn = await user.says("go")
    assert turn.of("tool_result")[0]["content"].splitlines() == [
        "One note.",
        "[Link to the resource notes://todo: todo, What is left]",
        "The resource notes://done:",
        "Swept.",
        "[Left out: notes://zip, which is 3 bytes of a/zip.]",
        "[Left out: audio, which cannot be passed on.]",
        '{"count": 1, "open": true}',
        "[Image: image 1]",
        "[Left out: image 2 is damaged, or is no PNG, JPEG, GIF, WebP, BMP or TIFF image.]",
    ]
    assert json.dumps(model.requests[1]).count("data:image/png;base64,") == 1
    assert model.results[-1] == "Buy milk."

    monkeypatch.setattr(ModelSelection, "why_blind", "m cannot see images.")
    model.script(call("s__report"), say("ok"))
    (result,) = (await user.says("again")).of("tool_result")
    assert "[Left out: image 1, because m cannot see images.]" in result["content"]
    assert "images" not in result


@pytest.mark.parametrize(
    ("texts", "structured", "expected"),
    [
        (['{\n "a": 1, "b": 2}'], {"a": 1, "b": 2}, '{\n "a": 1, "b": 2}'),
        (["3"], {"result": 3}, "3"),
        (["a", "b"], {"result": ["a", "b"]}, "a\nb"),
        ([], {"result": []}, '{"result": []}'),
        ([], 0, "0"),
        (["Found one."], {"id": 7}, 'Found one.\n{"id": 7}'),
    ],
)
def test_structured_content_is_given_once(texts, structured, expected):
    result = types.CallToolResult(
        content=[types.TextContent(text=each) for each in texts], structured_content=structured
    )
    assert Content.of_result(result).text == expected


@pytest.mark.parametrize("how", ["stdio", "stdio old", "http", "http old", "sse old"])
async def test_a_changed_list_of_tools_holds_from_the_next_step(how, serve, start, model, monkeypatch):  # noqa: F811
    kind, *words = how.split()
    entry = over_stdio(*words) if kind == "stdio" else serve(kind, *words).entry
    monkeypatch.setenv("HTTP_PROXY", model.url)  # A server on this machine is not reached through it.
    user = start(mcp_servers={"s": entry | {"allow": ["unlock", "search", "about", "reprot"]}})
    model.script(call("s__about", what="protocol"), call("s__unlock"), call("s__search"), say("ok"))
    turn = await user.says("go")
    assert model.results == ["2025-11-25" if words else "2026-07-28", "unlocked", "found"]
    assert "s__unlock" in offered(model.requests[1])
    assert "s__unlock" not in offered(model.requests[2])
    assert "s__search" in offered(model.requests[2])
    assert "has no tool reprot, which its entry names under allow. Did you mean report?" in turn.notices


async def test_a_model_without_room_gets_no_instructions_and_tools_can_be_hidden(start, model):
    user = start(ctx_size=4096, mcp_servers={"s": over_stdio() | {"excludeTools": ["unlock", "read_resource"]}})
    model.script(say("ok"))
    await user.says("go")
    assert "Search before" not in json.dumps(model.requests[0])
    assert offered(model.requests[0]) == ["s__append", "s__about", "s__report"]


async def test_a_prompt_is_a_command_before_the_servers_have_started(start, model, write):
    write("secret.txt", "Not for the server to attach.")
    user = start(mcp_servers={"My notes": over_stdio()})
    for typed, sent in {
        "/my_notes:sum_up French the week's work": "Sum up the week's work in French.",
        '/mcp__My_notes__sum_up topic="my day" "Old Norse"': "Sum up my day in Old Norse.",
        "/my_notes:sum_up French": "Sum up everything in French.",
    }.items():
        model.script(say("ok"))
        await user.says(typed)
        assert last_message(model) == f"{sent} See @secret.txt"
    assert "needs language. Its arguments are: language [topic]." in (await user.says("/my_notes:sum_up")).notices
    assert "has no such prompt. Its prompts are: sum_up." in (await user.says("/my_notes:other")).notices
    assert "/my_notes:sum_up language [topic]" in (await user.says("/help")).notices


@pytest.mark.parametrize(
    ("typed", "expected"), [("/note", "/notes:sum_up"), ("see @notes:left", "@notes:notes://todo")]
)
async def test_completion_starts_the_servers_only_when_one_is_meant(typed, expected, start):
    user = start(mcp_servers={"notes": over_stdio()})
    assert "/help" in await completions(user, "/")
    assert await completions(user, "/mcp r") == ["restart notes"]
    assert user.service._runtime.mcp.by_word == {}
    assert await completions(user, typed) == [expected]
    assert await completions(user, "/mcp__notes__s") == ["/notes:sum_up"]
    assert await completions(user, "/notes:sum_up O") == ['"Old Norse"']
    assert "@notes:notes://day/{date}" in await completions(user, "@no")


async def test_a_mention_attaches_a_resource_before_the_servers_have_started(start, model):
    user = start(mcp_servers={"s": over_stdio()})
    model.script(say("ok"), say("ok"))
    turn = await user.says("Read @s:notes://todo, @s:notes://day/monday and @s:logo. Not @s:notes://gone or @t:x")
    assert turn.of("turn_started")[0]["attachments"][0] == "s:notes://todo"
    assert "The content of s:notes://todo:\n```\nBuy milk.\n```" in last_message(model)
    assert "Nothing on monday." in last_message(model)
    assert "<image>" in last_message(model)
    assert turn.notices.startswith("Not attached: s:notes://gone. The MCP server s failed")
    assert "t:x" not in turn.notices
    await user.says("A log: @s:notes://todo", pasted=["@s:notes://todo"])
    assert "Buy milk." not in last_message(model)
