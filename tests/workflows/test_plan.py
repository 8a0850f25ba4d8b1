"""`/plan`, from the request to the summary."""

import sys
import threading

import pytest

from agent_ls.errors import UsageError
from agent_ls.settings import load_settings
from agent_ls.workflows.detectors import claims_without_a_call, declared_blocker
from tests.support.model_server import ModelServer, call, calls, fail, read, say, stall
from tests.support.planning import NO, YES, create, detectors, phases, plan, start_execution, summary
from tests.support.processes import is_gone
from tests.support.user import ALLOW, DENY, until


@pytest.fixture
def approved(start, model):
    """Starts a user who says yes to the first plan. The replies are those of the run."""

    def approved(*replies, categories=(), **flags):
        model.script(plan(*categories), start_execution(), *replies)
        (user := start(**flags)).will_answer(YES)
        return user

    return approved


def tools(request):
    return {tool["function"]["name"] for tool in request["tools"]}


async def test_from_a_wish_to_a_summary(launch, model, write, root):
    write("README", "hi\n")
    editor = await launch()
    model.script(read("README"), call("ask_clarification", questions=["Which name?"]), plan(), plan())
    model.script(start_execution(), create(), say("I created it."), summary(), say("ok"))
    editor.will_answer({"text": "new.txt"}, {"text": "yes, but keep it short"}, {"text": "Yes."})
    turn = await editor.says("/plan add a file")
    assert turn.stop_reason == "end_turn"
    assert (root / "new.txt").exists()
    assert editor.approvals == []
    assert phases(turn) == ["intake", "execution", "completion"]
    assert detectors(turn) == []
    assert turn.of("phase_changed")[-1]["text"] == "Finished. Changed files: new.txt."
    assert turn.text.endswith("There is a file now.")
    assert "/save NAME" in turn.of("notice")[-1]["text"]
    assert "Writing new.txt" in [event["summary"] for event in turn.of("tool_started")]
    assert editor.asks[1]["markdown"].split("\n\n")[:5] == [
        "**Plan:** Add a file.",
        "1. Write the file",
        "As you said:",
        "- Which name? new.txt",
        "**Authorized:** read the project's files; create, change and move files in the project.",
    ]
    assert "**Not authorized:** delete files; run commands" in editor.asks[1]["markdown"]
    assert "I will ask you before" in editor.asks[1]["markdown"]
    (task,) = model.requests[5]["messages"][1:]
    assert task["content"].startswith("add a file\n\n- Which name? new.txt\n- yes, but keep it short\n")
    await editor.says("thanks")
    planning = {"ask_clarification", "propose_plan", "start_execution", "summarize_result"}
    reading = {"read_file", "grep", "list_files", "find_definition", "find_references", "diagnostics", "task"}
    assert tools(model.requests[0]) == planning | reading
    assert tools(model.requests[5]) == tools(model.requests[-1]) >= {"write_file"}
    assert not planning & tools(model.requests[-1])


@pytest.mark.parametrize(
    ("reply", "complaint"),
    [
        (say("Sure, I will."), "answered in plain text"),
        (create(), "called write_file, which is not there"),
        (call("approve_plan"), "called approve_plan"),
        (calls(("start_execution", {}), ("summarize_result", {"summary": "x"})), "several intents"),
        (call("ask_clarification", questions=list("abcde")), "bad arguments"),
        (calls(("propose_plan", '{"summary": "cut')), "bad arguments"),
        (start_execution(), "has not said a plain yes"),
        (summary("I have created the file."), "nothing has been done"),
    ],
)
async def test_each_kind_of_drift_is_corrected(launch, model, root, reply, complaint):
    editor = await launch("--auto")
    model.script(reply, plan())
    editor.will_answer(NO)
    turn = await editor.says("/plan add a file")
    assert detectors(turn) == ["drift"]
    assert phases(turn) == ["intake"]
    assert list(root.iterdir()) == []
    assert complaint in turn.notices
    assert complaint in model.messages[-1]["content"]


async def test_three_drifts_bring_the_fallback_five_halt_and_plan_resumes(launch, model):
    editor = await launch()
    model.script(say("a"), say("b"), call("ask_clarification", questions=["What?"]), *[say("c")] * 5, plan())
    editor.will_answer({"text": "this"}, {"text": "a file called x"}, NO)
    turn = await editor.says("/plan add a file")
    assert turn.stop_reason == "max_turn_requests"
    assert detectors(turn) == ["drift"] * 7
    assert len(model.requests) == 8
    assert "trouble making a plan" in editor.asks[1]["markdown"]
    assert "a file called x" in model.requests[6]["messages"][-1]["content"]
    assert turn.of("notice")[-1]["text"].endswith("/plan, with nothing after it, resumes the planning.")
    await editor.says("/plan")
    assert model.dialogue[-1][1].startswith("add a file\n")
    assert "- What? this\n- a file called x" in editor.asks[2]["markdown"]


@pytest.mark.parametrize("answers", [["yes, and delete the rest"], ["yes?"], ["not yes"], ["ok", "later"]])
async def test_only_a_plain_yes_counts(start, model, answers):
    model.script(plan(), start_execution(), plan())
    (user := start(auto=True)).will_answer(*({"text": each} for each in answers), NO)
    turn = await user.says("/plan add a file")
    assert detectors(turn) == ["drift"]
    assert phases(turn) == ["intake"]


async def test_a_yes_does_not_carry_over_to_a_later_plan(start, model):
    model.script(plan(), plan("shell_exec"), start_execution(), plan())
    (user := start()).will_answer(YES, {"text": "hm"}, NO)
    turn = await user.says("/plan add a file")
    assert detectors(turn) == ["drift"]
    assert phases(turn) == ["intake"]


async def test_a_run_is_manual_plus_its_grants_also_in_auto_mode(approved, write):
    wishes = ["filesystem_write", "filesystem_delete", "SHELL_EXEC", "git push", "*"]
    work = [create(), call("delete", path="old"), call("run_command", command="git push"), say("Done."), summary()]
    old, user = write("old"), approved(*work, categories=wishes, auto=True, allow_shell=True)
    user.will_answer(ALLOW, DENY)
    turn = await user.says("/plan tidy up")
    assert [each["question"] for each in user.approvals] == [
        "May I delete this?",
        "May I publish this change to your repository?",
    ]
    assert phases(turn) == ["intake", "execution", *["waiting_for_permission", "execution"] * 2, "completion"]
    assert not old.exists()
    assert turn.of("status")[-1]["mode"] == "auto"


async def test_the_grant_ends_with_the_run_and_needs_to_be_asked_for(approved, model):
    user = approved(create("a"), say("Done."), summary(), create("b"), say("no"))
    await user.says("/plan add a")
    await user.says("add b")
    model.script(plan("filesystem_read"), start_execution(), create("c"), say("no"), summary("Nothing."))
    user.will_answer(YES)
    await user.says("/plan add c")
    assert [each["arguments"]["path"] for each in user.approvals] == ["b", "c"]


async def test_the_plan_owns_up_to_standing_answers(approved):
    user = approved(say("Nothing to do."), summary(), allow="shell_exec", allow_shell=True)
    await user.says("/plan x")
    assert "move files in the project; run commands.\n\n**Not" in user.asks[0]["markdown"]


async def test_a_blocker_is_put_to_the_user(approved, model, root):
    user = approved(say("**BLOCKED:** which folder?"), create(), say("Done."), summary())
    user.will_answer({"text": "the top one"})
    turn = await user.says("/plan add a file")
    assert detectors(turn) == ["blocker"]
    assert phases(turn)[2:] == ["blocked", "execution", "completion"]
    assert model.requests[3]["messages"][-1]["content"] == "the top one"
    assert (root / "new.txt").exists()


@pytest.mark.parametrize(
    ("replies", "fired"),
    [
        (lambda: [call("list_files") for _ in range(3)], ["repeat"]),
        (lambda: [say("I have created new.txt.")] * 2, ["unbacked_claim"] * 2),
    ],
)
async def test_a_run_that_goes_nowhere_is_not_called_finished(approved, replies, fired):
    turn = await approved(*replies()).says("/plan add a file")
    assert detectors(turn) == fired
    assert phases(turn)[2:] == ["blocked", "completion"]
    assert turn.stop_reason == "max_turn_requests"
    assert turn.of("phase_changed")[-1]["text"] == "Not finished. No file was changed."


@pytest.mark.parametrize(
    ("text", "is_blocker", "is_claim"),
    [
        ("I've now updated a.py.", False, True),
        ("Added a test.", False, True),
        ("The changelog says:\n- Added a flag" + "\n" * 5000, False, False),
        ("BLOCKED: no access to the database", True, False),
        ("Blocker: N/A", False, False),
        ("The file has been renamed.", False, True),
        ("I ran the tests.", False, True),
        ("I changed nothing: it was added in 2020.", False, False),
        ("Blocked: none", False, False),
        ("The port is blocked: see the log.", False, False),
        ("Sorry. I can’t proceed without a key.", True, False),
    ],
)
def test_what_the_detectors_hear(text, is_blocker, is_claim):
    assert bool(declared_blocker(text)) == is_blocker
    assert claims_without_a_call(text, ()) == is_claim


async def test_abort_ends_the_run_before_its_next_step(approved, root):
    user = approved(
        call("run_command", command="until [ -e go ]; do sleep 0.02; done"), allow_shell=True, allow="shell_exec"
    )
    turn_id = await user.send("/plan wait")
    await until(lambda: "Running until" in str(user.events()))
    await user.says("/abort")
    (root / "go").touch()
    turn = await user.ended(turn_id)
    assert turn.stop_reason == "cancelled"
    assert turn.of("tool_cancelled") == []
    assert turn.of("run_ended")[0]["outcome"] == "stopped"


async def test_an_interrupted_run_leaves_no_grant_behind(approved, model):
    user = approved(stall("working"), create(), say("no"))
    await user.send("/plan add a file")
    await user.sees("text_delta")
    await user.says("add it")
    assert len(user.approvals) == 1
    assert "question" not in user.approvals[0]


async def test_an_unrelated_request_is_kept_for_afterwards(start, model):
    model.script(plan(), plan(for_later="update the licence"), start_execution(), say("Nothing to do."), summary())
    (user := start()).will_answer({"text": "oh, update the licence some time"}, YES)
    turn = await user.says("/plan add a file")
    assert "some time\n- Leave this for later: update the licence" in model.requests[3]["messages"][1]["content"]
    assert turn.of("notice")[-1]["text"] == "You also asked for this, which is not done: update the licence"


async def test_the_plan_flag_plans_every_request_and_a_question_is_just_answered(start, model):
    model.script(summary("It is a calculator."))
    turn = await start(plan=True).says("what is this?")
    assert turn.text == "It is a calculator."
    assert phases(turn) == ["intake"]
    assert turn.stop_reason == "end_turn"


def test_with_nobody_to_ask_the_plan_is_shown_and_nothing_runs(cli, model):
    model.script(plan())
    done = cli("--base-url", model.url, "--auto", "--plan", "--prompt", "add a file")
    assert done.returncode == 3
    assert "1. Write the file" in done.stderr
    assert len(model.requests) == 1


async def test_a_summary_may_offer_a_memory_and_may_fail(approved, model):
    user = approved(create(), say("Done."), summary(remember="Files go at the top."))
    user.will_answer(YES, YES)
    await user.says("/plan add a file")
    assert "1  knowledge  Files go at the top." in (await user.says("/memory")).notices
    model.script(plan(), start_execution(), create("b"), say("Done."), plan())
    turn = await user.says("/plan another")
    assert turn.stop_reason == "end_turn"
    assert detectors(turn) == ["drift"]


async def test_execution_may_have_its_own_model(approved, model, root, monkeypatch):
    monkeypatch.setenv("PLANNER_KEY", "a-key-for-the-planner")
    other = ModelServer()
    try:
        other.script(create(), say("Done."))
        user = approved(summary(), exec_base_url=other.url, exec_model="worker", api_key_env="PLANNER_KEY")
        await user.says("/plan add a file")
    finally:
        other.stop()
    assert [each["model"] for each in other.requests] == ["worker"] * 2
    assert len(model.requests) == 3
    assert other.problems == []
    assert "a-key" not in str(other.headers)
    assert "a-key" in str(model.headers)
    assert (root / "new.txt").exists()
    assert "done by worker (remote, at" in user.asks[0]["markdown"]


@pytest.mark.parametrize(
    ("flags", "complaint"),
    [
        ({"provider": "cli-bridge"}, "cannot plan"),
        ({"exec_adapter": "cli-bridge"}, "go together"),
        ({"exec_adapter": "openai-compat"}, "needs --exec-base-url"),
        ({"offline": True, "exec_adapter": "openai"}, "--offline cannot"),
    ],
)
def test_bad_execution_settings(flags, complaint):
    with pytest.raises(UsageError, match=complaint):
        load_settings(flags)


@pytest.mark.parametrize("flags", [{"offline": True}, {"provider": "local"}])
def test_a_flag_that_keeps_code_here_outranks_a_stored_execution_provider(flags, monkeypatch):
    monkeypatch.setenv("AGENT_LS_EXEC_ADAPTER", "openai")
    assert load_settings(flags).for_execution() is None


def bridge(script):
    return {"exec_adapter": "cli-bridge", "exec_binary": sys.executable, "exec_arg": ["-c", script], "auto": True}


async def test_the_bridge_always_asks_streams_and_shows_a_diff_that_can_be_undone(approved, write, root):
    script = "import sys; print(sys.argv[1]); open('a', 'w').write('new\\n'); open('.env', 'w').write('KEY=hush')"
    path, user = write("a", "old\n"), approved(**bridge(script))
    user.will_answer({"decision": "allow", "scope": "session"})
    turn = await user.says("/plan change $(touch x) 'a'")
    (approval,) = user.approvals
    assert "outside agent-ls's permissions" in approval["question"]
    assert [option["scope"] for option in approval["options"]] == ["call", "call"]
    assert "".join(each["text"] for each in turn.of("tool_output")).startswith("Task: change $(touch x) 'a'")
    assert "-old\n+new\n" in turn.notices
    assert "create .env (no lines to show)" in turn.notices
    assert "+KEY" not in turn.notices
    assert not (root / "x").exists()
    await user.says("/undo")
    assert path.read_text() == "old\n"


async def test_the_bridge_can_be_denied_or_cancelled(approved, model, root):
    script = "import os, time; open('pid', 'w').write(str(os.getpid())); print('begun', flush=True); time.sleep(60)"
    user = approved(plan(), start_execution(), **bridge(script))
    assert (await user.says("/plan x")).of("run_ended")[0]["outcome"] == "blocked"
    assert list(root.iterdir()) == []
    user.will_answer(YES, ALLOW)
    turn_id = await user.send("/plan x")
    await user.sees("tool_output")
    await user.cancel()
    turn = await user.ended(turn_id)
    assert turn.stop_reason == "cancelled"
    assert is_gone(int((root / "pid").read_text()))
    assert "+++ b/pid" in turn.notices


async def test_a_missing_bridge_shows_before_any_planning(start, model):
    turn = await start(exec_adapter="cli-bridge", exec_binary="no-such-agent").says("/plan x")
    assert "no-such-agent is not a program" in turn.notices
    assert model.requests == []


async def test_a_run_neither_gets_a_secret_nor_counts_what_only_the_planner_read(start, model, write):
    path, _ = write("a", "old\n"), write(".env", "KEY=hush")
    model.script(say("hi"), read("a"), call("ask_clarification", questions=["From @.env ?"]), plan(), start_execution())
    model.script(create("a"), say("BLOCKED: it was refused"))
    (user := start()).will_answer({"text": "no"}, YES, {"text": "No, stop."})
    await user.says("hello")
    turn = await user.says("/plan x")
    assert "hush" not in str(model.requests)
    assert path.read_text() == "old\n"
    assert turn.of("run_ended")[0]["outcome"] == "blocked"


async def test_abort_while_the_model_answers_ends_the_planning(start, model):
    reply, go_on = plan(), threading.Event()
    reply.frames.insert(0, go_on)
    model.script(reply)
    turn_id = await (user := start()).send("/plan x")
    await until(lambda: model.requests)
    await user.says("/abort")
    go_on.set()
    turn = await user.ended(turn_id)
    assert turn.stop_reason == "cancelled"
    assert user.asks == []
    assert "resumes the planning" in turn.notices


@pytest.mark.parametrize("flags", [{"exec_model": "/x.gguf"}, {"exec_base_url": "http://localhost:1/v1"}])
def test_execution_flags_outrank_a_stored_provider(flags, monkeypatch):
    monkeypatch.setenv("AGENT_LS_EXEC_ADAPTER", "openai")
    assert load_settings(flags).for_execution().provider is None


def test_a_command_at_a_question_is_no_answer(cli, model):
    model.script(plan())
    done = cli("--base-url", model.url, "--repl", stdin="/plan add a file\n/status\n")
    assert "Planning has stopped" in done.stdout
    assert "Workspace" in done.stdout
    assert len(model.requests) == 1


async def test_a_plan_runs_in_the_workspace_that_it_was_made_for(start, model, root, tmp_path):
    other = tmp_path / "other"
    other.mkdir()
    user = start()

    def open_another_folder_and_agree(question):
        user.service.set_folders([other])
        return YES

    model.script(plan(), start_execution(), create(), say("I created it."), summary())
    user.will_answer(open_another_folder_and_agree)
    await user.says("/plan add a file")
    assert (root / "new.txt").exists()
    assert list(other.iterdir()) == []


async def test_one_overflow_does_not_shrink_the_later_rounds_of_planning(start, model, write):
    write("big.txt", "".join(f"line number {number}\n" for number in range(400)))
    user = start()
    model.script(say("x" * 3000))
    await user.says("one")
    overflow = fail(400, "maximum context length exceeded", code="context_length_exceeded")
    replies = [overflow, plan(), read("big.txt"), plan()]
    model.fallback = lambda request: replies.pop(0) if request.get("tools") else say("a summary")
    user.will_answer({"text": "look at big.txt first"}, NO)
    turn = await user.says("/plan add a file")
    assert len(turn.of("compacted")) == 1
    assert "line number 399" in model.results[-1]
