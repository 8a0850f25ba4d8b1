"""Which style works on a turn, when it hands over, and what a turn that comes to nothing says."""

import pytest

from agent_ls.models.calls import make_call
from agent_ls.ports import Looped, Speed
from agent_ls.protocol.events import ReasoningDelta, TextDelta
from agent_ls.workflows.looping import MARKER
from tests.support.model_server import DONE, Reply, call, calls, delta, read, say
from tests.support.tiny_model import write_tiny_model

SMALL, LARGE = 4 * 10**9, 8 * 10**9
CODE = "def parse(text):\n    return text\n"
NO_STEP_FOR_THIS = "Move the function parse from a.py to b.py"
THE_SAME_CALL = [make_call("list_files", {})]


def only_reasoning(text):
    return Reply([delta(reasoning_content=text), delta("stop"), DONE])


@pytest.fixture
def small_server(model, monkeypatch):
    monkeypatch.setenv("AGENT_LS_STYLE", "native")
    model.pages["/v1/models"] = {"data": [{"id": "scripted", "meta": {"n_params": SMALL}}]}
    return model


@pytest.mark.parametrize(("parameters", "answer"), [(SMALL, "Guided."), (LARGE, "Native.")])
async def test_the_size_decides_how_a_turn_starts(guided, parameters, answer):
    user = guided("a greeting", "Guided.", parameters=parameters)
    user.decoder.replies.append([TextDelta(text="Native.")])
    assert (await user.says("Hello")).text == answer


async def test_a_request_without_a_step_goes_to_the_models_own_calls(guided, write, root):
    write("a.py", CODE)
    user = guided("a restructuring", auto=True)
    user.decoder.calls.append(make_call("write_file", {"path": "b.py", "content": CODE}))
    user.decoder.replies.append([TextDelta(text="Moved.")])
    turn = await user.says(NO_STEP_FOR_THIS)
    assert (root / "b.py").read_text() == CODE
    assert turn.text == "Moved."
    assert turn.stop_reason == "end_turn"


async def test_a_request_that_was_handed_over_is_not_done_by_saying_so(guided, write):
    write("a.py", CODE)
    user = guided("a restructuring", auto=True)
    user.decoder.calls.append(make_call("read_file", {"path": "a.py"}))
    user.decoder.replies.append([TextDelta(text="I moved it.")])
    turn = await user.says(NO_STEP_FOR_THIS)
    assert turn.stop_reason == "error"
    assert "nothing was changed or run" in turn.notices


async def test_a_chosen_style_is_kept(guided, write):
    write("a.py", CODE)
    turn = await guided("a restructuring", style="guided").says(NO_STEP_FOR_THIS)
    assert turn.text.startswith("That is more than I can do at once")
    assert turn.stop_reason == "error"


async def test_a_turn_that_neither_style_can_do_ends_with_the_reason(guided, write):
    write("a.py", CODE)
    user = guided("a restructuring")
    user.decoder.calls.append(make_call("read_file", {"path": "missing"}))
    turn = await user.says(NO_STEP_FOR_THIS)
    assert len(turn.of("tool_result")) == 3
    assert turn.text.startswith("That is more than I can do at once")
    assert turn.stop_reason == "error"


@pytest.mark.parametrize("replies", [[[]], [[ReasoningDelta(text="Hm.")]], [THE_SAME_CALL] * 3, [[Looped()]]])
async def test_native_hands_back_when_it_gets_nowhere(guided, replies):
    user = guided("a greeting", "Guided.", parameters=LARGE)
    user.decoder.replies.extend(replies)
    turn = await user.says("Hello")
    assert turn.text == "Guided."
    assert "guided through the rest of this turn" in turn.notices


@pytest.mark.parametrize("act", [("write_file", {"path": "a", "content": "x"}), ("run_command", {"command": "true"})])
async def test_native_keeps_a_turn_in_which_it_has_done_something(guided, act):
    user = guided("a greeting", "Guided.", parameters=LARGE, auto=True, allow_shell=True)
    user.decoder.replies.extend([[make_call(*act)], []])
    turn = await user.says("Write a")
    assert turn.text == ""
    assert turn.stop_reason == "end_turn"


@pytest.mark.parametrize(
    ("replies", "reason"),
    [
        ([say("\n")], "empty answer"),
        ([only_reasoning("Hm.")], "only reasoned"),
        ([say("<think>Hm.")], "only reasoned"),
        ([read("a"), say("")], "empty answer after its calls"),
    ],
)
def test_a_turn_that_neither_answered_nor_did_anything_fails(cli, model, write, replies, reason):
    write("a", "text")
    model.script(*replies)
    done = cli("--base-url", model.url, "--prompt", "Go")
    assert done.returncode == 1
    assert reason in done.stderr


@pytest.mark.parametrize("repeated", ["Again. ", '<tool_call>{"name": "list_files", "arguments": {}}</tool_call>'])
def test_a_reply_that_only_repeats_itself_is_stopped_and_runs_nothing(cli, tmp_path, repeated):
    tiny = write_tiny_model(tmp_path / "tiny", follows={None: repeated}, max_position_embeddings=16384)
    done = cli("--model", str(tiny), "--style", "native", "--json", "--prompt", "Go")
    assert done.returncode == 1
    assert "only repeated itself" in done.stdout
    assert '"tool_started"' not in done.stdout
    assert done.stdout.count('"text_delta"') <= 1024


async def test_a_servers_reply_that_repeats_a_call_until_it_is_cut_off_runs_nothing(start, model, root):
    reply = calls(*[("run_command", {"command": "echo once >> log"})] * 5)
    reply.frames[-2] = delta("length")
    model.script(reply)
    turn = await start(auto=True, allow_shell=True).says("Go")
    assert "only repeated itself" in turn.notices
    assert not (root / "log").exists()


async def test_a_reply_that_repeats_itself_ends_only_its_step_of_a_loop(guided):
    user = guided("a greeting", parameters=LARGE, style="native", auto=True)
    write_a = make_call("write_file", {"path": "a", "content": "x"})
    user.decoder.replies.extend([[write_a], [Looped()], [TextDelta(text=MARKER)]])
    turn = await user.says("/loop write a")
    assert "so this step is over" in turn.notices
    assert turn.stop_reason == "end_turn"


@pytest.mark.parametrize("as_reply", [only_reasoning, lambda text: say(f"<think>{text}<|im_start|>user\nInvented.")])
async def test_a_call_inside_a_servers_unclosed_reasoning_runs(start, model, write, as_reply):
    write("a", "the text")
    model.script(as_reply('I need it.\n<tool_call>{"name": "read_file", "arguments": {"path": "a"}}</tool_call>'))
    model.script(say("Read."))
    assert (await start().says("Go")).text == "Read."
    assert "the text" in model.results[0]


async def test_the_speed_is_shown_while_the_model_writes_and_not_after(guided):
    user = guided("a greeting", parameters=LARGE)
    user.decoder.replies.append([Speed(9.84), TextDelta(text="Hello.")])
    speeds = [status.get("tokensPerSecond") for status in (await user.says("Hello")).of("status")]
    assert 9.8 in speeds
    assert speeds[-1] is None


REMOVALS = [
    call("delete", path="a.py"),
    call("rename", path="a.py", new_path="b.py"),
    call("apply_patch", patch="--- a/a.py\n+++ /dev/null\n@@ -1,2 +0,0 @@\n-def parse(text):\n-    return text\n"),
    call("run_command", command="true && rm -f a.py"),
    call("run_command", command="ls a.py | xargs rm"),
    call("run_command", command="mv a.py b.py"),
]
AUTO = {"auto": True, "allow_shell": True, "tool": ["apply_patch"]}


@pytest.mark.parametrize("removal", REMOVALS)
@pytest.mark.parametrize("allowed", [[], ["shell_exec"], ["filesystem_delete"]])
async def test_a_small_model_removes_a_file_unasked_only_if_that_is_allowed(
    start, small_server, write, removal, allowed
):
    path, user = write("a.py", CODE), start(**AUTO, allow=allowed)
    small_server.script(read("a.py"), removal, say("Done."))
    await user.says("Delete the leftover print")
    may_delete = "filesystem_delete" in allowed
    assert len(user.approvals) == (0 if may_delete else 1)
    assert path.exists() != may_delete


async def test_always_allowing_one_command_that_removes_allows_no_other(start, small_server, write):
    kept, user = write("src/a.py", CODE), start(**AUTO)
    write("tmp.log")
    user.will_answer({"decision": "allow", "scope": "session"})
    commands = ["mv tmp.log old.log", "mv old.log older.log", "rm -rf src"]
    small_server.script(*(call("run_command", command=each) for each in commands), say("Done."))
    await user.says("Go")
    assert [each["arguments"]["command"] for each in user.approvals] == ["mv tmp.log old.log", "rm -rf src"]
    assert "filesystem_delete" in user.approvals[0]["categories"]
    assert kept.exists()


async def test_a_servers_only_model_is_small_under_any_name(start, small_server, write):
    path = write("a.py", CODE)
    small_server.script(read("a.py"), call("delete", path="a.py"), say("Done."))
    await start(auto=True, model="another-name").says("Go")
    assert path.exists()


@pytest.mark.parametrize(
    ("command", "answer"), [("/mode", "If it is small"), ("/tools", "If it is small"), ("/reasoning", "off on a CPU")]
)
def test_what_depends_on_a_model_that_has_not_loaded_is_said_to(cli, tmp_path, command, answer):
    done = cli("--model", str(write_tiny_model(tmp_path / "tiny")), "--auto", "--prompt", command)
    assert answer in done.stdout + done.stderr


@pytest.mark.parametrize(("size", "asks"), [("3.2B", True), ("135M", True), ("7.6B", False)])
async def test_ollama_says_how_large_its_model_is(start, model, size, asks):
    model.pages["/api/tags"] = {"models": [{"name": "m:latest", "details": {"parameter_size": size}}]}
    user = start(provider="ollama", model="m:latest", auto=True)
    await user.says("/model m:latest")
    assert ("also asks before deleting" in (await user.says("/mode")).notices) == asks


async def test_a_small_model_still_edits_and_runs_unasked(start, small_server, root):
    user = start(**AUTO)
    small_server.script(call("write_file", path="a", content="x"), call("run_command", command="cp a b"), say("Done."))
    await user.says("Go")
    assert user.approvals == []
    assert (root / "b").exists()
