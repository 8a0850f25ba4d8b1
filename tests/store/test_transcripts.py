import sqlite3
from contextlib import closing

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agent_ls.errors import UsageError
from agent_ls.protocol.events import ReplyEnded, TextDelta, UserMessage
from agent_ls.store.transcript_format import TranscriptRenderer, parse, title
from tests.support.model_server import call, read, say

QUESTION = "  indented, café\n\n## Agent\n\\## You\nlast line"
ANSWER = "Here:\n\n```md\n## You\n```\n\n### Call (x)\n# A heading"


async def converse(user, model, write):
    write("a.txt", "## You\nfile text\n")
    user.will_answer({"decision": "deny", "note": "keep it"})
    model.script(read("a.txt"), call("delete", path="a.txt"), say(ANSWER))
    await user.says(QUESTION)


async def loaded(user, model, name):
    assert "Loaded" in (await user.says(f"/load {name}")).notices
    model.script(say("ok"))
    await user.says("next")
    return [text for _, text in model.dialogue[:-1]]


async def test_a_transcript_is_whole_after_a_compaction(launch, model, write, root):
    editor = await launch()
    await converse(editor, model, write)
    model.script(say("SUMMARY"))
    await editor.says("/compact")
    await editor.says("/save")
    (path,) = root.glob("agent-ls-2*.md")
    for part in ("## You (20", "### Call (read_file a.txt)", "file text", "Your note: keep it", "SUMMARY", "Here:"):
        assert part in path.read_text()
    assert await loaded(editor, model, path.name) == [QUESTION, ANSWER]


@pytest.mark.parametrize(
    "resave",
    [
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.replace("\n", "\r\n").encode("utf-16"),
        lambda text: text.rstrip().encode("cp1252"),
        lambda text: f"My notes\n\n{text}\n\n\n".replace(")\n", ")  \n", 1).encode(),
    ],
)
async def test_a_resaved_transcript_loads(start, model, write, root, resave):
    await converse(user := start(), model, write)
    await user.says("/save notes/my chat")
    write("notes/my chat.md", resave((root / "notes/my chat.md").read_text()))
    assert await loaded(start(), model, "notes/my chat") == [QUESTION, ANSWER]


async def test_save_replaces_only_its_own_earlier_state(start, model, write, root):
    readme, user = write("README.md", "mine\n"), start()
    await converse(user, model, write)
    assert "exists already" in (await user.says("/save README")).notices
    assert "outside the workspace" in (await user.says("/save ../out")).notices
    await user.says("/save chat")
    model.script(say("more"))
    await user.says("again")
    assert "Brought up to date" in (await user.says("/save chat.md")).notices
    write("chat.md", (root / "chat.md").read_text() + "my remark\n")
    assert "exists already" in (await user.says("/save chat")).notices
    assert readme.read_text() == "mine\n"


@pytest.mark.parametrize(
    ("content", "told"),
    [
        ("# Notes\n\n## You\n\nhi\n", "not an agent-ls transcript"),
        (b"\0\1\2\xff", "not an agent-ls transcript"),
        ("", "not an agent-ls transcript"),
        (title("x"), "no question"),
        (title("x").replace("format 1", "format 2"), "newer"),
    ],
)
async def test_what_is_no_transcript_loads_nothing(start, model, write, content, told):
    write("x.md", content)
    model.script(say("1"), say("2"))
    await (user := start()).says("one")
    assert told in (await user.says("/load x")).notices
    await user.says("two")
    assert len(model.dialogue) == 3


async def test_the_running_transcript_follows_retry_undo_and_reset(start, model, tmp_path):
    path = tmp_path / "logs" / "log.md"
    user = start(transcript=path)
    model.script(*map(say, ["0", "bad", "good", "2"]))
    for text in ("zero", "/reset", "one", "/retry", "two", "/undo"):
        await user.says(text)
    assert all(word in path.read_text() for word in ("zero", "bad", "two"))
    assert await loaded(start(), model, path) == ["one", "good"]


async def test_a_failing_transcript_warns_once_and_catches_up(start, model, tmp_path):
    (path := tmp_path / "log.md").mkdir()
    user = start(transcript=path)
    model.script(*map(say, "123"))
    assert [(await user.says(text)).stop_reason for text in ("one", "two")] == ["end_turn"] * 2
    assert user.events().notices.count("Cannot write the transcript") == 1
    path.rmdir()
    await user.says("three")
    assert [each.question for each in parse(path.read_text(), "")] == ["one", "two", "three"]


async def test_a_database_holds_transcripts_by_id(launch, model, write, root, tmp_path):
    url, name = f"sqlite:///{tmp_path}/chats.db", "x'); DROP TABLE t; --"
    await converse(editor := await launch("--db", url), model, write)
    await editor.says(f"/save {name}")
    other = await launch("--db", url)
    assert "no transcript" in (await other.says("/load missing")).notices
    assert await loaded(other, model, name) == [QUESTION, ANSWER]
    assert "exists already" in (await other.says(f"/save {name}")).notices
    with closing(sqlite3.connect(tmp_path / "chats.db")) as database:
        assert database.execute("SELECT id FROM agent_ls_transcripts").fetchall() == [(name,)]
    assert list(root.glob("*.md")) == []


async def test_a_wrong_database_is_named(start, model, write):
    for url in ("postgres://x/y", "sqlite:///no/such/folder.db"):
        with pytest.raises(UsageError, match="--db"):
            start(db=url)
    user = start(db=f"sqlite:///{write('x.db', 'not a database, but long enough to be read')}")
    await converse(user, model, write)
    assert "not a database" in (await user.says("/save a")).notices


_LINES = st.sampled_from(
    ["## You", "\\## you (x)", " # Agent", "\\\\### Undone", "```", "", "a\x0cb\u2028", title("y")]
)
_TEXTS = st.lists(_LINES | st.text("ab #\\(", max_size=6)).map(lambda lines: "\n".join(["<", *lines, ">"]))


@given(st.lists(st.tuples(_TEXTS, _TEXTS), min_size=1, max_size=3))
def test_any_text_survives_the_round_trip(pairs):
    events = [each for asked, said in pairs for each in (UserMessage(text=asked), TextDelta(text=said), ReplyEnded())]
    exchanges = parse(title("x") + "".join(map(TranscriptRenderer().render, events)), "")
    assert [(each.question, each.answer) for each in exchanges] == pairs


def test_comments_in_code_are_written_as_they_are():
    text = "```py\n    # Note\n# Note: careful\n# Call the API\n```\n## Notes"
    assert text in TranscriptRenderer().render(UserMessage(text=text))


async def test_the_running_transcript_holds_loaded_turns(start, model, write, tmp_path):
    await converse(user := start(transcript=tmp_path / "log.md"), model, write)
    await user.says("/save chat")
    await loaded(user, model, "chat")
    assert await loaded(user, model, tmp_path / "log.md") == [QUESTION, ANSWER, "next", "ok"]
