"""A project's memory."""

import pytest

from tests.support.model_server import say


@pytest.fixture(autouse=True)
def agreeable(model):
    model.fallback = lambda request: say("ok")


async def opening(user, model):
    await user.says("hello")
    return model.messages[0]["content"]


async def test_entries_open_the_conversations_of_their_project_only(start, model, root, tmp_path):
    bare = await opening(user := start(), model)
    await user.says("/remember Constraint: no new dependencies")
    await user.says("/remember the port is 81")
    await user.says("next")
    assert model.messages[0]["content"] == bare
    assert "(constraint) no new dependencies" in model.messages[-1]["content"]
    assert (await opening(start(), model)).endswith("- (constraint) no new dependencies\n- (knowledge) the port is 81")
    (namesake := tmp_path / "other" / root.name).mkdir(parents=True)
    assert await opening(start([namesake]), model) == bare.replace(str(root), str(namesake))
    assert list(root.iterdir()) == []


async def test_listing_and_removing(start, model):
    user = start()
    for text in ("/remember decision: use tabs", "/memory add b", "/memory remove 2"):
        await user.says(text)
    assert "no entry '7'" in (await user.says("/memory remove 1 7")).notices
    assert (await user.says("/memory")).notices == "1  decision  use tabs\n/memory remove ID removes one."
    assert (await opening(user, model)).endswith("remember:\n- (decision) use tabs")


async def test_only_recent_entries_are_sent(start, model):
    user = start()
    for number in range(40):
        await user.says(f"/remember fact {number}.")
    sent = await opening(user, model)
    assert "fact 9." not in sent
    assert "fact 10." in sent
    assert "fact 39." in sent


@pytest.mark.parametrize("bad", [b"{torn", b'{"version":2,"id":5,"kind":"decision","text":"x"}', b"\0\0\xff\1"])
async def test_a_bad_line_warns_blocks_nothing_and_is_kept(start, model, home, bad):
    (file := home / "projects/demo/memory.jsonl").parent.mkdir(parents=True)
    file.write_bytes(b'{"version":1,"id":1,"kind":"decision","text":"use tabs"}\r\n' + bad)
    turn = await (user := start(project="demo")).says("hello")
    assert "from line 2" in turn.notices
    assert "use tabs" in model.messages[0]["content"]
    await user.says("/remember more")
    assert bad + b"\n" in file.read_bytes()


async def test_no_save_remembers_nothing(start, home):
    assert "cannot be remembered" in (await start(no_save=True).says("/remember x")).notices
    assert not home.exists()


async def test_a_first_word_is_no_kind_and_a_long_entry_costs_no_others(start, model):
    user = start(ctx_size=4096)
    for text in ("Decision tables are in docs/", "x" * 990):
        await user.says(f"/remember {text}")
    assert "Only 1 of the memory's latest 2" in (await user.says("hello")).notices
    assert model.messages[0]["content"].endswith("(knowledge) Decision tables are in docs/")


async def test_a_new_entry_outlives_a_dropped_history(start, model):
    await opening(user := start(auto=True), model)
    await user.says("/remember use tabs")
    await user.says("/loop --max 2 go")
    assert model.requests[1] == model.requests[2]
    assert "use tabs" in model.messages[0]["content"]
