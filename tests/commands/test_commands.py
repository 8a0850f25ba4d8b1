"""Each command, through the real server."""

import pytest

from agent_ls import commands
from tests.support.model_server import Reply, call, delta, edit, fail, read, say, stall
from tests.support.user import ALLOW, never, until


@pytest.fixture
async def editor(launch):
    return await launch()


async def chat(user, model, *pairs):
    for question, answer in pairs:
        model.script(say(answer))
        await user.says(question)


async def test_help_lists_every_command_and_sends_nothing(editor, model):
    shown = (await editor.says("/help")).notices
    assert [info.name for info in commands.BUILT_IN.listing() if f"/{info.name}" not in shown] == []
    assert model.requests == []


@pytest.mark.parametrize("text", ["/usr/bin/env python fails", "/frobnicate now", "/etc is big", "/"])
async def test_an_unknown_word_goes_to_the_model(start, model, text):
    await chat(start(), model, (text, "ok"))
    assert model.dialogue == [("user", text)]


@pytest.mark.parametrize(
    ("text", "told"),
    [("/comapct", "Did you mean /compact?"), ("/reset all", "no argument"), ("/load", "/load name")],
)
async def test_a_slip_gets_a_hint(start, model, text, told):
    assert told in (await start().says(text)).notices
    assert model.requests == []


async def test_status_marks_estimates_and_sums_tokens(launch, model, root):
    editor = await launch("--ctx-size", "8000")
    assert "~" in (await editor.says("/status")).notices
    model.script(say("a", tokens=(1000, 10, 0)), say("b", tokens=(1100, 20, 900)))
    await editor.says("one")
    await editor.says("two")
    shown = (await editor.says("/status")).notices
    for fact in (
        str(root),
        "scripted (remote, at 127.0.0.1",
        "manual",
        " 1,120 of 8,000",
        "2,100 in (900 cached), 30 out",
    ):
        assert fact in shown


async def test_an_unknown_window_is_left_out(editor):
    assert " of " not in (await editor.says("/status")).notices


async def test_tools_says_which_ask(editor):
    rows = [" ".join(line.split()) for line in (await editor.says("/tools")).notices.split("\n")]
    assert {"read_file does not ask", "edit_file asks"} <= set(rows)
    assert "--allow-shell" in rows[-1]
    await editor.says("/mode auto")
    assert "edit_file does not ask" in " ".join((await editor.says("/tools")).notices.split())


async def test_model_lists_and_swaps_with_the_history_kept(editor, model):
    model.pages["/v1/models"]["data"].append({"id": "bigger", "max_model_len": 9000})
    await chat(editor, model, ("one", "1"))
    assert "bigger" in (await editor.says("/model")).notices
    assert (await editor.says("/model bigger")).of("status")[-1]["contextWindow"] == 9000
    await chat(editor, model, ("two", "2"))
    assert model.requests[-1]["model"] == "bigger"
    assert model.dialogue == [("user", "one"), ("assistant", "1"), ("user", "two")]


async def test_a_model_that_fails_to_load_leaves_the_old_one(editor, model, write):
    assert "not a GGUF" in (await editor.says(f"/model {write('bad.gguf', 'nonsense')}")).notices
    await chat(editor, model, ("one", "1"))
    assert model.requests[-1]["model"] == "scripted"


@pytest.mark.parametrize("word", ["/reset", "/new", "/clear"])
async def test_reset_keeps_mode_and_ledger_and_nothing_else(editor, model, write, word):
    write("a.txt", "one\n")
    editor.will_answer(ALLOW | {"scope": "session"})
    model.script(read("a.txt"), edit("a.txt", "one", "two"), say("done"))
    await editor.says("secret question")
    await editor.says("/mode auto")
    (changed,) = (await editor.says(word)).of("conversation_changed")
    assert "no question" in (await editor.says("/retry")).notices
    assert "No tool call" in (await editor.says("/calls")).notices
    assert "edit_file" in (await editor.says("/grants")).notices
    model.script(edit("a.txt", "two", "three"), say("oh"))
    await editor.says("fresh")
    assert model.dialogue[0] == ("user", "fresh")
    assert "has not been read" in model.results[0]
    snapshot = await editor.load(changed["conversationId"])
    assert snapshot["status"]["mode"] == "auto"
    assert "secret" not in str(snapshot)
    seqs = [each["seq"] for each in editor.envelopes]
    assert seqs == sorted(set(seqs))


async def test_retry_removes_the_last_answer_with_its_calls(editor, model, write):
    write("a.txt", "x\n")
    await chat(editor, model, ("one", "1"))
    model.script(read("a.txt"), say("bad"), say("worse"), say("good"))
    await editor.says("two")
    await editor.says("/retry")
    assert (await editor.says("/retry")).text == "good"
    await chat(editor, model, ("three", "3"))
    assert [text for _, text in model.dialogue] == ["one", "1", "two", "good", "three"]


async def test_retry_of_an_unanswered_question_removes_nothing(editor, model):
    await chat(editor, model, ("one", "1"))
    model.script(fail(403, "no"), say("2"))
    await editor.says("two")
    await editor.says("/retry")
    assert [text for _, text in model.dialogue] == ["one", "1", "two"]


async def test_retry_after_a_compaction_keeps_the_summary(editor, model):
    await chat(editor, model, ("one", "1"), ("/compact", "THE SUMMARY"), ("/retry", "again"))
    assert "THE SUMMARY" in model.dialogue[0][1]
    assert model.dialogue[2:] == [("user", "one")]


async def test_calls_lists_what_ran_and_history_what_was_said(editor, model, write):
    write("a.txt", "the content\n")
    model.script(read("a.txt"), call("delete", path="a.txt"), call("delete_all"), say("left it"))
    await editor.says("look")
    ran = (await editor.says("/log")).notices
    assert "read_file a.txt" in ran
    assert "the content" in ran
    assert "delete" not in ran
    said = (await editor.says("/history")).notices
    assert said.startswith("You: look")
    assert said.endswith("Agent: left it")


async def test_sessions_and_resume(launch, model):
    first = await launch()
    await chat(first, model, ("about cats", "meow"))
    second = await launch()
    await chat(second, model, ("about dogs", "woof"))
    listed = (await second.says("/sessions")).notices
    assert "about cats" in listed
    assert "about dogs (this one)" in listed
    assert f"/fork {first.session_id}" in (await second.says("/resume last")).notices
    await second.says(f"/fork {first.session_id}")
    await chat(second, model, ("more", "purr"))
    assert [text for _, text in model.dialogue] == ["about cats", "meow", "more"]
    await first.says("/new")
    await second.says(f"/resume {first.session_id}")
    await chat(second, model, ("other", "hiss"))
    assert [text for _, text in model.dialogue] == ["about cats", "meow", "other"]


async def test_resume_takes_over_an_idle_session_of_this_process(editor, model):
    await chat(editor, model, ("one", "1"))
    old, editor.session_id = editor.session_id, (await editor.request("agent/session/new"))["sessionId"]
    await editor.says(f"/resume {old}")
    await chat(editor, model, ("two", "2"))
    assert [text for _, text in model.dialogue] == ["one", "1", "two"]


async def test_abort_lets_the_running_call_finish(launch, model, root):
    editor = await launch("--auto", "--allow-shell")
    model.script(call("run_command", command="until [ -e go ]; do sleep 0.02; done; echo finished"))
    turn_id = await editor.send("work")
    await editor.sees("tool_started")
    await editor.says("/abort")
    (root / "go").touch()
    turn = await editor.ended(turn_id)
    assert turn.stop_reason == "cancelled"
    assert len(model.requests) == 1
    assert "finished" in turn.of("tool_result")[0]["content"]


async def test_abort_withdraws_an_open_question(start, model):
    user = start()
    user.will_answer(never)
    model.script(call("write_file", path="a", content="x"))
    turn_id = await user.send("work")
    await until(lambda: user.approvals)
    await user.says("/abort")
    assert (await user.ended(turn_id)).stop_reason == "cancelled"


async def test_immediate_commands_leave_the_turn_running_and_a_prompt_interrupts_it(editor, model):
    model.script(stall("half an ans"), say("ok"))
    turn_id = await editor.send("first")
    await editor.sees("text_delta")
    for word in ("/status", "/model", "/mode auto", "/grants", "/policy", "/tools", "/calls", "/diff", "/save"):
        assert (await editor.says(word)).stop_reason == "end_turn"
    assert editor.events(turn_id).of("turn_ended") == []
    await editor.says("second")
    assert model.dialogue == [("user", "first"), ("assistant", "half an ans"), ("user", "second")]


async def test_grants_and_denials_can_be_listed_and_revoked(launch, model):
    editor = await launch()
    editor.will_answer(ALLOW | {"scope": "project"}, {"decision": "deny", "scope": "session", "note": "keep it"})
    model.script(call("write_file", path="a", content="x"), call("delete", path="a"), say("ok"))
    await editor.says("go")
    for word in ("/grants", "/policy"):
        listed = (await editor.says(word)).notices
        assert "p1  allow write_file in this project" in listed
        assert "s1  deny delete until agent-ls exits (note: keep it)" in listed
    assert "nothing was revoked" in (await editor.says("/revoke p1 s9")).notices
    await (await launch()).says("/revoke P1")
    await editor.says("/revoke s1")
    model.script(call("write_file", path="b", content="x"), call("delete", path="a"), say("ok"))
    await editor.says("again")
    assert [each["tool"] for each in editor.approvals] == ["write_file", "delete"] * 2


async def test_a_reply_cut_off_by_an_error_can_be_retried(start, model):
    user = start()
    model.script(Reply([delta(content="par")]), say("whole"))
    assert (await user.says("one")).stop_reason == "error"
    await user.says("/retry")
    assert model.dialogue == [("user", "one")]


def test_piped_input_gets_the_commands(cli, model):
    model.script(say("1"), say("2"))
    done = cli("--repl", "--base-url", model.url, stdin="one\n/new\n/resume last\ntwo\n")
    assert [text for _, text in model.dialogue] == ["one", "1", "two"]
    assert done.stdout.count("> one\n1\n") == 2
