"""A turn ends with its changed files, and an editor can show each and take it back."""

import pytest

from tests.support.model_server import call, edit, read, say

pytestmark = pytest.mark.usefixtures("users_home")


@pytest.fixture
async def editor(launch):
    return await launch("--auto", "--allow-shell")


async def ask(editor, method, **params):
    return await editor.request(method, {"sessionId": editor.session_id, **params})


async def take_back(editor, turn_id, path):
    return await editor.ended((await ask(editor, "agent/takeBack", turnId=turn_id, uri=path.as_uri()))["turnId"])


async def test_a_turn_lists_what_its_tools_and_commands_have_changed(editor, model, write, root):
    write("a.txt", "one\ntwo\n")
    write("gone.txt", "x\n")
    command = call("run_command", command="printf '1\\n2\\n' > new.txt; rm gone.txt")
    moved = call("rename", path="a.txt", new_path="b.txt")
    model.script(read("a.txt"), edit("a.txt", "one", "1"), moved, command, say("Done."))
    turn_id = await editor.send("go")
    (ended,) = (await editor.ended(turn_id)).of("turn_ended")
    assert ended["changes"]["text"].split("\n") == [
        "Changed 3 files:",
        "  b.txt (was a.txt) +1 -1",
        "  gone.txt (deleted) +0 -1",
        "  new.txt (new) +2 -0",
    ]
    files = (await ask(editor, "agent/review", turnId=turn_id))["files"]
    assert [file.get("oldText") for file in files] == ["one\ntwo\n", "x\n", None]

    await take_back(editor, turn_id, root / "b.txt")
    assert {path.name: path.read_text() for path in root.iterdir()} == {"a.txt": "one\ntwo\n", "new.txt": "1\n2\n"}
    files = (await ask(editor, "agent/review", turnId=turn_id))["files"]
    assert [file["path"] for file in files] == ["gone.txt", "new.txt"]


async def test_a_turn_that_leaves_all_as_it_was_lists_nothing(editor, model, write):
    write("a.txt", "one\n")
    model.script(read("a.txt"), edit("a.txt", "one", "1"), edit("a.txt", "1", "one"), say("Done."))
    assert "changes" not in (await editor.says("go")).of("turn_ended")[0]


async def test_taking_back_never_reaches_another_turn(editor, model, write):
    path = write("a.txt", "one\n")
    model.script(read("a.txt"), edit("a.txt", "one", "two"), say("Done."), edit("a.txt", "two", "three"), say("Done."))
    turn_ids = []
    for _ in range(2):
        turn_ids.append(await editor.send("go"))
        await editor.ended(turn_ids[-1])
    assert "A later turn has changed a.txt" in (await take_back(editor, turn_ids[0], path)).notices
    await take_back(editor, turn_ids[1], path)
    assert "left to take back" in (await take_back(editor, turn_ids[1], path)).notices
    assert path.read_text() == "two\n"


async def test_a_name_stands_for_its_path_or_else_for_all_that_end_with_it(editor, write):
    cart, one, other = write("cart.py"), write("a/util.py"), write("b/util.py")
    write("old/cart.py")
    found = await ask(editor, "agent/findFiles", names=["cart.py", "util.py", "til.py", "../x", "a"])
    assert list(map(sorted, found["files"])) == [[cart.as_uri()], [one.as_uri(), other.as_uri()], [], [], []]


@pytest.mark.parametrize(
    ("tool", "headline"),
    [
        (call("delete", path="docs"), "Deleted the folder docs, with 2 files."),
        (call("rename", path="docs", new_path="old/manual"), "Renamed the folder docs to old/manual, with 2 files."),
        (read("nosuch.py"), "nosuch.py does not exist."),
    ],
)
async def test_a_headline_tells_the_user_all_and_has_no_advice_for_the_model(editor, model, write, tool, headline):
    write("docs/a.md", "a")
    write("docs/sub/b.md", "b")
    model.script(tool, say("Done."))
    assert (await editor.says("go")).of("tool_result")[0]["headline"] == headline


async def test_another_process_can_take_up_the_model_that_was_switched_to(editor, launch, model):
    model.pages["/v1/models"]["data"].append({"id": "larger:8b"})
    switched = (await editor.says("/model larger:8b")).of("status")[-1]["switchedModel"]
    other = await launch()
    assert (await ask(other, "agent/useModel", name=switched))["model"] == "larger:8b"
    model.script(say("Hello."))
    await other.says("hi")
    assert model.requests[-1]["model"] == "larger:8b"
