"""A question keeps what was attached to it as typed parts."""

from tests.support.model_server import say


async def test_each_attachment_is_a_part_and_the_model_reads_them_in_order(start, model, write):
    uri = write("a.py", "one\ntwo\n").as_uri()
    model.script(say("ok"))
    attachments = [
        {"type": "selection", "uri": uri, "text": "two", "startLine": 2, "endLine": 2},
        {"type": "output", "command": "ls", "text": "a.py"},
        {"type": "file", "uri": uri},
        {"type": "cursor", "uri": uri, "line": 2},
    ]
    (message,) = (await start().says("Why?", attachments=attachments)).of("user_message")
    assert [part["type"] for part in message["parts"]] == ["selection", "output", "file", "cursor"]
    assert model.dialogue == [("user", f"Why?\n\n{message['context']}")]
    assert message["context"].startswith("Selected in a.py, lines 2-2:\n```\ntwo\n```\n\nI ran:")


async def test_a_secret_in_a_part_is_masked(start, model, write):
    write(".env", "API_TOKEN=q8Zr41xKpL0vN7tY\n")
    model.script(say("ok"))
    turn = await start().says("Why?", attachments=[{"type": "output", "command": "env", "text": "q8Zr41xKpL0vN7tY"}])
    assert "q8Zr41xKpL0vN7tY" not in str(turn)
    assert "q8Zr41xKpL0vN7tY" not in str(model.requests)


async def test_a_secret_is_masked_before_an_attachment_is_cut(start, model, monkeypatch):
    token = "Zq8xT2mB7vK4nR9wL3cY6hJ1sD5fG0aP"
    monkeypatch.setenv("MY_TOKEN", token)
    model.script(say("ok"))
    await start().says("see", attachments=[{"type": "output", "command": "env", "text": f"{token}," * 9000}])
    assert token[:3] not in model.dialogue[0][1]
    assert token[-3:] not in model.dialogue[0][1]
