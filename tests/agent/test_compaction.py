import threading

import pytest

from tests.support.model_server import Reply, calls, delta, edit, fail, read, request_tokens, say, stall
from tests.support.user import until

WINDOW = 4000
LONG = "word " * 300


def summaries(model):
    return [request for request in model.requests if "tools" not in request]


def answering(reply, summary=lambda: say("SUMMARY")):
    return lambda request: reply() if "tools" in request else summary()


async def test_compact_sends_no_tools_and_leaves_a_summary_with_an_acknowledgement(launch, model):
    editor = await launch()
    model.script(say("blue it is"), say("SUMMARY"), say("ok"))
    for text in ("the colour is blue", "/compact the colours", "next"):
        await editor.says(text)
    (asked,) = summaries(model)
    assert all(part in asked["messages"][0]["content"] for part in ("the colour is blue", "blue it is", "the colours"))
    assert [role for role, _ in model.dialogue] == ["user", "assistant", "user"]
    assert model.dialogue[0][1].endswith("SUMMARY")
    assert "blue" not in str(model.dialogue)


@pytest.mark.parametrize("bad", [say(" "), fail(500, "boom"), Reply([delta(content="half"), delta("length")])])
async def test_a_bad_summary_replaces_nothing(start, model, bad):
    user = start()
    model.script(say("1"), bad, say("2"))
    await user.says("one")
    assert "history is unchanged" in (await user.says("/compact")).notices
    await user.says("two")
    assert [text for _, text in model.dialogue] == ["one", "1", "two"]


async def test_a_cancelled_summary_replaces_nothing(start, model):
    user = start()
    model.script(say("1"), stall("sum"), say("2"))
    await user.says("one")
    await user.send("/compact")
    await until(lambda: summaries(model))
    await user.says("two")
    assert [text for _, text in model.dialogue] == ["one", "1", "two"]


async def test_a_history_beyond_the_window_is_summarised_in_pieces(start, model):
    user, model.fallback = start(), answering(lambda: say(LONG))
    for number in range(16):
        await user.says(f"question-{number}.")
    await user.close()
    model.requests.clear()
    await start(resume="last", ctx_size=WINDOW).says("/compact")
    assert max(map(request_tokens, model.requests)) < WINDOW
    assert all(f"question-{number}." in str(model.requests) for number in range(16))
    assert "SUMMARY" in str(model.requests[-1])


async def test_it_happens_by_itself_at_the_servers_count(start, model):
    user = start(ctx_size=10_000, compact_at="50%")
    model.script(say("1", tokens=(4000,)), say("2", tokens=(5100,)), say("SUMMARY"), say("3"))
    for text in ("one", "two", "three"):
        await user.says(text)
    assert model.requests.index(summaries(model)[0]) == 2
    assert model.dialogue[2:] == [("user", "three")]


async def test_mid_turn_the_live_request_and_the_last_step_stay(start, model, write):
    user, steps = start(ctx_size=WINDOW, auto=True), [read(f"{number}.txt") for number in range(8)]
    for number in range(8):
        write(f"{number}.txt", f"start\n{LONG}")
    model.script(say("X is done"))
    await user.says("do X")
    replies = iter([*steps, edit("0.txt", "start", "end"), say("Y is done")])
    model.fallback = answering(lambda: next(replies), lambda: say("only about X"))
    assert (await user.says("do  Y,\nexactly")).text == "Y is done"
    after = model.requests[model.requests.index(summaries(model)[0]) + 1]["messages"]
    assert [each["role"] for each in after] == ["system", "user", "assistant", "user", "assistant", "tool"]
    assert after[3]["content"] == "do  Y,\nexactly"
    assert model.results[-1].startswith("Edited")
    assert max(map(request_tokens, model.requests)) < WINDOW


async def test_after_a_failed_summary_turns_go_only_when_they_must(start, model):
    user, model.fallback = start(ctx_size=WINDOW), answering(lambda: say(LONG), lambda: fail(500, "boom"))
    while not summaries(model):
        turn = await user.says(f"question {len(model.requests)}")
    assert turn.stop_reason == "end_turn"
    assert model.dialogue[0][1] == "question 0"
    for _ in range(6):
        await user.says("more")
    assert model.dialogue[0][1] != "question 0"
    assert max(map(request_tokens, model.requests)) < WINDOW


async def test_window_mode_drops_the_oldest_whole_turns(start, model, write):
    write("a", "text " * 40)
    user = start(memory_tokens=400, memory_mode="window")
    for number in range(6):
        model.script(read("a"), say("seen"))
        await user.says(f"question {number}")
    questions = [text for role, text in model.dialogue if role == "user"]
    assert summaries(model) == []
    assert model.dialogue[0][0] == "user"
    assert questions in (["question 4", "question 5"], ["question 3", "question 4", "question 5"])


async def test_summary_mode_keeps_a_smaller_budget(start, model):
    user, model.fallback = start(memory_tokens=300), answering(lambda: say(LONG))
    await user.says("one")
    await user.says("two")
    assert model.dialogue[0][1].endswith("SUMMARY")
    assert model.dialogue[2:] == [("user", "two")]


@pytest.mark.parametrize("mode", ["summary", "window"])
async def test_one_step_larger_than_the_window_is_cut_to_fit(start, model, write, mode):
    write("a", f"{LONG}\n" * 5)
    model.script(calls(*[("read_file", {"path": "a", "limit": 9 + number}) for number in range(15)]), say("ok"))
    assert (await start(ctx_size=WINDOW, memory_mode=mode).says("go")).text == "ok"
    assert len(model.results) == 15
    assert request_tokens(model.requests[-1]) < WINDOW


async def test_an_oversized_question_is_not_sent_and_the_next_one_works(start, model):
    user, model.fallback = start(ctx_size=WINDOW), answering(lambda: say("ok"))
    assert "Send less" in (await user.says(LONG * 12)).notices
    assert model.requests == []
    assert (await user.says("short")).text == "ok"
    assert max(map(request_tokens, model.requests)) < WINDOW


async def test_an_overflow_at_the_server_compacts_and_tries_once_more(start, model):
    user, too_long = start(), fail(400, "too long", code="context_length_exceeded")
    model.script(say(LONG), too_long, say("SUMMARY"), say("2"))
    await user.says("one")
    assert (await user.says("two")).text == "2"
    assert model.dialogue[2:] == [("user", "two")]


async def test_a_summary_that_never_ends_is_cut(start, model):
    user = start(ctx_size=WINDOW)
    model.script(say("1"), stall(*[LONG] * 3))
    await user.says("one")
    assert len((await user.says("/compact")).of("compacted")[0]["summary"]) <= 1500


@pytest.mark.parametrize(
    ("files", "used"),
    [
        ({"AGENTS.md": "use tabs", "CLAUDE.md": "use spaces"}, "use tabs"),
        ({"CLAUDE.md": "use spaces"}, "use spaces"),
        ({"agents.md": "tabs,\r\ncafé".encode("utf-16")}, "tabs,\ncafé"),
    ],
)
async def test_the_projects_instructions_join_the_system_prompt(start, model, write, files, used):
    for name, content in files.items():
        write(name, content)
    model.script(say("1"), say("2"))
    await (user := start()).says("one")
    write(next(iter(files)), "changed")
    await user.says("two")
    assert model.messages[0]["content"].endswith(f":\n{used}")


@pytest.mark.parametrize(("window", "most"), [(None, 32 * 1024), (WINDOW, 1800)])
async def test_long_instructions_are_cut_with_one_warning(start, model, write, window, most):
    write("AGENTS.md", "§" * 50_000)
    model.script(say("1"), say("2"))
    await (user := start(ctx_size=window)).says("one")
    await user.says("two")
    assert most - 4 <= 2 * model.messages[0]["content"].count("§") <= most
    assert user.events().notices.count("too long") == 1


@pytest.mark.parametrize("target", ["../outside.txt", ".env"])
async def test_instructions_cannot_link_to_a_secret(start, model, write, root, target):
    write(target, "PRIVATE")
    (root / "AGENTS.md").symlink_to(target)
    model.script(say("1"))
    assert "AGENTS.md is not used" in (await start().says("one")).notices
    assert "PRIVATE" not in str(model.requests)


async def test_abort_during_a_summary_ends_the_turn_after_it(start, model):
    user, go_on = start(memory_tokens=300), threading.Event()
    model.script(say(LONG), Reply([go_on, *say("SUMMARY").frames]))
    await user.says("one")
    turn_id = await user.send("two")
    await until(lambda: summaries(model))
    await user.says("/abort")
    go_on.set()
    assert (await user.ended(turn_id)).stop_reason == "cancelled"
    assert len(model.requests) == 2


@pytest.mark.parametrize("bad", [say(""), fail(500, "boom")])
async def test_a_bad_summary_mid_turn_leaves_the_live_request_and_the_earlier_turn(start, model, write, bad):
    write("a", "short")
    write("b", f"{LONG}\n" * 4)
    user, replies = (
        start(ctx_size=20_000, compact_at=0.1),
        iter([say("X is done"), read("b"), read("a"), say("Y is done")]),
    )
    model.fallback = answering(lambda: next(replies), lambda: bad)
    await user.says("do X")
    assert (await user.says("do  Y,\nexactly")).text == "Y is done"
    assert len(summaries(model)) == 1
    assert [text for _, text in model.dialogue[:3]] == ["do X", "X is done", "do  Y,\nexactly"]


@pytest.mark.parametrize(("question", "replies"), [("explain big", [read("big")]), ("explain @big", [])])
async def test_a_file_of_5000_tokens_is_cut_to_fit_a_window_of_2048(start, model, write, question, replies):
    write("big", "some words on a line\n" * 1000)
    model.script(*replies, say("ok"))
    assert (await start(ctx_size=2048).says(question)).text == "ok"
    assert "some words" in str(model.messages)
    assert max(map(request_tokens, model.requests)) < 2048
