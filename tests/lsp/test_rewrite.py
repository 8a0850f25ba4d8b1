"""`agent/rewrite`, through the real server."""

import threading

import pytest
from pygls.exceptions import JsonRpcException

from tests.support.model_server import DONE, Reply, delta, say, stall
from tests.support.user import ALLOW, until

SOURCE = "def f(a):\n    return a\n\n\ndef g(a):\n    return a\n"
RESULT = "def f(a):\n    return a\n\n\ndef g(a):\n    return -a\n"
NEGATED = "```python\nreturn -a\n```"


def span(line, character, end_line, end_character):
    return {"start": {"line": line, "character": character}, "end": {"line": end_line, "character": end_character}}


LAST_LINE = span(5, 0, 6, 0)


async def begin(editor, path, where=LAST_LINE, instruction="negate it"):
    params = {"sessionId": editor.session_id, "uri": path.as_uri(), "range": where, "instruction": instruction}
    return (await editor.request("agent/rewrite", params))["turnId"]


async def rewrite(editor, *arguments):
    return await editor.ended(await begin(editor, *arguments))


@pytest.fixture
def opened(launch, write):
    async def opened(*flags, text=SOURCE, name="a.py", **options):
        editor, path = await launch(*flags, **options), write(name, text)
        editor.open(path)
        return editor, path

    return opened


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
async def test_one_request_without_tools_changes_only_the_range(opened, model, line_end):
    editor, path = await opened(text=SOURCE.replace("\n", line_end))
    model.script(say(NEGATED))
    editor.will_answer(ALLOW)
    turn = await rewrite(editor, path)
    assert path.read_bytes() == RESULT.replace("\n", line_end).encode()
    assert len(editor.edits) == 1
    assert turn.stop_reason == "end_turn"
    (request,) = model.requests
    assert "tools" not in request
    assert "def g(a):" in request["messages"][-1]["content"]


async def test_even_in_auto_mode_nothing_changes_until_it_is_accepted(opened, model):
    editor, path = await opened("--auto")
    model.script(say(NEGATED))
    turn = await rewrite(editor, path)
    assert editor.approvals[0]["changes"][0]["newText"] == RESULT
    assert (path.read_text(), editor.edits, turn.stop_reason) == (SOURCE, [], "end_turn")
    assert len(model.requests) == 1


@pytest.mark.parametrize(("encoding", "column"), [("utf-16", 11), ("utf-8", 13)])
async def test_columns_count_in_the_agreed_encoding(opened, model, encoding, column):
    editor, path = await opened(text='x = ("😀", 1, 1)\n', encoding=encoding)
    model.script(say("2"))
    editor.will_answer(ALLOW)
    await rewrite(editor, path, span(0, column, 0, column + 1))
    assert path.read_text() == 'x = ("😀", 2, 1)\n'


async def test_a_note_refines_it(opened, model):
    editor, path = await opened()
    model.script(say("```\nreturn 0 - a\n```"), say(NEGATED))
    editor.will_answer({"decision": "deny", "note": "without the zero"}, ALLOW)
    await rewrite(editor, path)
    assert path.read_text() == RESULT
    assert "return 0 - a" in model.dialogue[-2][1]
    assert "without the zero" in model.dialogue[-1][1]


async def test_the_model_gets_the_problems_in_the_range(opened, model):
    editor, path = await opened(text="a = 1  # ERROR one\nb = 2  # ERROR two\n")
    model.script(say("b = 2"))
    await rewrite(editor, path, span(1, 0, 2, 0))
    assert "Problems reported in a.py:\na.py:2: " in model.dialogue[0][1]
    assert "a.py:1: " not in model.dialogue[0][1]


async def test_it_joins_the_conversation_and_can_be_undone(opened, model):
    editor, path = await opened()
    model.script(say(NEGATED), say("Seen."))
    editor.will_answer(ALLOW)
    await rewrite(editor, path)
    await editor.says("now the same in the other file")
    assert "negate it" in model.dialogue[0][1]
    assert "return -a" in str(model.requests[-1]["messages"])
    await editor.says("/undo")
    await editor.says("/undo")
    assert path.read_text() == SOURCE


@pytest.mark.parametrize("moment", ["writing", "asking"])
@pytest.mark.parametrize(
    ("typed", "result"),
    [(f"# mine\n{SOURCE}", f"# mine\n{RESULT}"), (f"{SOURCE[:-1]} + mine\n", f"{SOURCE[:-1]} + mine\n")],
)
async def test_what_the_user_types_meanwhile_is_kept(opened, model, moment, typed, result):
    editor, path = await opened()
    go_on = threading.Event()
    model.script(Reply([go_on, delta(content=NEGATED), delta("stop"), DONE]))
    editor.will_answer(lambda params: (editor.type(path, typed), ALLOW)[1])
    turn_id = await begin(editor, path)
    if moment == "writing":
        editor.type(path, typed)
        await editor.request("agent/commands")
    go_on.set()
    turn = await editor.ended(turn_id)
    assert editor.texts[path] == result
    assert path.read_text() == SOURCE
    assert ("meanwhile" in turn.notices) == (typed == result)


@pytest.mark.parametrize(
    ("reply", "problem"),
    [
        (say("```\nreturn a\n```"), "left the code as it is"),
        (say(" "), "empty answer"),
        (say("I do not know what you mean."), "It said: I do not know"),
        (Reply([delta(content="return -"), delta("length"), DONE]), "did not come to an end"),
    ],
)
async def test_a_useless_reply_is_an_error_and_no_proposal(opened, model, reply, problem):
    editor, path = await opened()
    model.script(reply)
    turn = await rewrite(editor, path)
    assert problem in turn.notices
    assert (turn.stop_reason, editor.approvals) == ("error", [])


async def test_it_can_be_cancelled(opened, model):
    editor, path = await opened()
    model.script(stall("```\nreturn"))
    turn_id = await begin(editor, path)
    await until(lambda: model.requests)
    await editor.cancel()
    assert (await editor.ended(turn_id)).stop_reason == "cancelled"
    assert editor.edits == []


async def test_a_secret_is_masked_for_the_model_and_kept_in_the_file(opened, model, write):
    write(".env", "TOKEN=sk-0123456789abcdefghij\n")
    editor, path = await opened(text='key = "sk-0123456789abcdefghij"\nn = 1\n')
    model.script(say('key = "[secret:TOKEN]"\nn = 2'))
    editor.will_answer(ALLOW)
    await rewrite(editor, path, span(0, 0, 2, 0))
    assert "sk-0123" not in str(model.requests)
    assert path.read_text() == 'key = "sk-0123456789abcdefghij"\nn = 2\n'


async def test_two_secrets_with_one_mask_stay_apart_and_neither_can_be_cut(opened, model, write):
    write(".env", "TOKEN=sk-0123456789abcdefghij\n")
    write(".env.prod", "TOKEN=sk-abcdefghij0123456789\n")
    keys = 'key = "sk-0123456789abcdefghij"\nkey = "sk-abcdefghij0123456789"\n'
    editor, path = await opened(text=f"{keys}n = 1\n")
    assert "inside a secret" in (await rewrite(editor, path, span(0, 10, 0, 30))).notices
    model.script(say('key = "[secret:TOKEN]"\n' * 2 + "n = 2"))
    editor.will_answer(ALLOW)
    await rewrite(editor, path, span(0, 0, 3, 0))
    assert path.read_text() == f"{keys}n = 2\n"
    assert "0123456789" not in str(model.requests)


async def test_a_secret_file_is_sent_only_with_leave(opened, model):
    editor, path = await opened(text="A=1\n", name=".env")
    await rewrite(editor, path, span(0, 0, 1, 0))
    assert "looks like a secret" in editor.asks[0]["markdown"]
    assert model.requests == []


@pytest.mark.parametrize(
    ("name", "where", "instruction", "problem"),
    [
        ("a.py", LAST_LINE, " ", "instruction is empty"),
        ("a.py", span(40, 0, 41, 0), "x", "has no line 41"),
        ("none.py", LAST_LINE, "x", "no text file"),
        ("../out.py", LAST_LINE, "x", "outside the workspace"),
    ],
)
async def test_a_wrong_request_is_refused(opened, root, name, where, instruction, problem):
    editor, _ = await opened()
    with pytest.raises(JsonRpcException, match=problem):
        await begin(editor, root / name, where, instruction)
