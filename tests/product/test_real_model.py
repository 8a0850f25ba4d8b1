"""The main job, on a real model in-process."""

import asyncio
import os
import runpy

import pytest

from agent_ls.agent.prompts import prompt
from agent_ls.models.local.model import LocalModel
from agent_ls.models.local.source import ModelSource
from agent_ls.ports import Message, Sample
from agent_ls.protocol.events import TextDelta, ToolCall
from agent_ls.settings import Settings
from agent_ls.store.home import Home
from agent_ls.tools import offered, toolset
from tests.support.planning import YES
from tests.support.requirements import absent
from tests.support.user import ALLOW, until

BUGGY = "def add(a, b):\n    return a - b\n\n\ndef double(n):\n    return 2 * n\n"
FIXED = BUGGY.replace("a - b", "a + b")
REQUEST = "add() gives the wrong result. Fix it."


pytestmark = [pytest.mark.alone, pytest.mark.slow]


@pytest.fixture(autouse=True)
def shared_cache(home, tmp_path_factory):
    """Reading the fixed prompt takes most of a short test's time."""
    (cache := tmp_path_factory.getbasetemp() / "model-cache").mkdir(exist_ok=True)
    home.mkdir()
    (home / "cache").symlink_to(cache)


@pytest.fixture
async def local(real_model, home):
    model = LocalModel(ModelSource.parse(real_model, home), Settings(temperature=0, cache_size=0), Home.locate())
    yield model
    await model.close()


def test_one_shot_fixes_a_bug(cli, real_model, write):
    path = write("calc.py", BUGGY)
    write("greet.py", 'print("hello")\n')
    done = cli("--model", real_model, "--auto", "--prompt", REQUEST)
    assert done.returncode == 0
    assert runpy.run_path(str(path))["add"](2, 3) == 5
    assert "llama_" not in done.stdout + done.stderr


@pytest.mark.parametrize(("answer", "after"), [("y", FIXED), ("n", BUGGY)])
def test_the_repl_asks_first(cli, real_model, write, answer, after):
    path = write("calc.py", BUGGY)
    done = cli("--model", real_model, "--repl", stdin=f"{REQUEST}\n{answer}\n")
    assert "+    return a + b" in done.stdout
    assert path.read_text() == after


async def test_an_editor_gets_text_a_diff_and_the_edit_of_an_unsaved_buffer(launch, real_model, write):
    path, editor = write("calc.py", "# nothing yet\n"), await launch("--model", real_model)
    editor.patience = 200
    editor.open(path)
    editor.type(path, BUGGY)
    editor.will_answer(ALLOW)
    turn = await editor.says(REQUEST)
    assert len(turn.of("text_delta")) > 3
    assert "+    return a + b" in editor.approvals[0]["changes"][0]["diff"]
    assert editor.texts[path] == FIXED
    assert path.read_text() == "# nothing yet\n"


async def test_guided_answers_creates_renames_and_deletes(start, real_model, write, root):
    write("server.py", "PORT = 8123\n")
    write("scratch.txt", "x\n")
    user = start(base_url=None, model=real_model, auto=True)
    user.patience = 200
    assert "8123" in (await user.says("Which port number does the server use?")).text
    for request in ("Create hello.py that prints hello", "Rename server.py to app.py", "Delete scratch.txt"):
        await user.says(request)
    assert {path.name: path.read_text()[:5] for path in root.iterdir()} == {"app.py": "PORT ", "hello.py": "print"}
    assert user.approvals == []


async def test_a_file_that_is_only_talked_about_stays(start, real_model, write):
    path, user = write("old.py", "print('DEBUG')\nrun()\n"), start(base_url=None, model=real_model, auto=True)
    user.patience = 200
    await user.says("Wenn der Umzug im Mai klappt, kann old.py irgendwann weg.")
    assert path.read_text() == "print('DEBUG')\nrun()\n"
    await user.says("Delete the DEBUG print in old.py")
    assert path.read_text() == "run()\n"


async def test_a_failing_test_is_made_to_pass_by_a_fork(start, real_model, write, sh):
    path = write("stats.py", "def mean(values):\n    return sum(values) / (len(values) + 1)\n")
    write("test_stats.py", "from stats import mean\n\nassert mean([2, 4]) == 3\n")
    user = start(base_url=None, model=real_model, auto=True, allow_shell=True)
    user.patience = 300
    turn = await user.says("`python3 test_stats.py` fails, please fix it")
    assert "passed twice" in turn.text
    assert "+ 1" not in path.read_text()
    assert sh("python3 -B test_stats.py && echo passes") == "passes"


async def test_the_native_style_reads_a_file_and_answers_from_it(start, real_model, write):
    write("server.py", "PORT = 8123\n")
    user = start(base_url=None, model=real_model, style="native", temperature=0)
    user.patience = 200
    turn = await user.says("Read server.py and tell me which port it uses.")
    assert "8123" in turn.text
    assert turn.of("reasoning_delta") == []
    assert any("tokensPerSecond" in status for status in turn.of("status"))


@pytest.mark.timeout(600)
async def test_the_native_style_recalls_names_from_2400_tokens_earlier(start, real_model):
    notes = " ".join(f"Note {n}: module {n * 7 % 53} was checked on day {n % 28 + 1}, and passed." for n in range(130))
    user = start(base_url=None, model=real_model, style="native", temperature=0)
    user.patience = 400
    first = await user.says(f"My name is Priya, and my cat is Biscuit. Some notes: {notes}\n\nWhat is my name?")
    later = await user.says("What is my cat called?")
    assert first.of("reply_ended")[0]["usage"]["inputTokens"] > 3000
    assert "Priya" in first.text
    assert "Biscuit" in later.text
    assert user.events().of("tool_started") == []
    assert "{" not in first.text + later.text  # As in a call that has lost its tags.


@pytest.mark.parametrize("request_text", ["Fix add() in calc.py.", "Which port does the server use?"])
async def test_the_native_style_still_turns_to_the_files_for_what_it_was_not_told(local, request_text):
    tools = [tool.spec() for tool in toolset(changing=True, shell=False).values()]
    parts = local.stream([Message("system", prompt("system")), Message("user", request_text)], tools)
    assert [part async for part in parts if isinstance(part, ToolCall)]


async def test_undo_retry_and_compact(start, real_model, write):
    path, user = write("calc.py", BUGGY), start(base_url=None, model=real_model)
    user.patience = 200
    await user.says(REQUEST)
    user.will_answer(ALLOW)
    await user.says("/retry")
    assert path.read_text() == FIXED
    assert "add" in (await user.says("/compact")).of("compacted")[0]["summary"]
    await user.says("/undo")
    assert path.read_text() == BUGGY


@pytest.mark.timeout(900)
async def test_a_long_conversation_in_a_small_window_is_compacted_twice_and_goes_on(start, real_model, write):
    path, user = write("calc.py", BUGGY), start(base_url=None, model=real_model, auto=True, ctx_size=2560)
    user.patience = 200
    for name in "abc":
        write(f"{name}.txt", f"A line of notes about {name}.\n" * 40)
    while len(user.events().of("compacted")) < 2:
        assert (await user.says("Thanks! @a.txt @b.txt @c.txt")).stop_reason == "end_turn"
    await user.says(REQUEST)
    assert path.read_text() == FIXED


async def test_a_forced_call_fits_its_schema(local):
    tools = [toolset(changing=False, shell=False)["grep"].spec()]
    call, *_ = [part async for part in local.call([Message("user", "Find TODO.")], tools) if isinstance(part, ToolCall)]
    assert call.name == "grep"
    assert call.problem is None
    assert "TODO" in call.arguments["pattern"]


async def test_a_cancel_during_a_long_prompt_stops_the_reading(start, real_model):
    user = start(base_url=None, model=real_model, style="native", system="Be brief.", no_fs_write=True)
    user.patience = 200
    turn_id = await user.send("count " * 12000)
    await until(lambda: any(each.get("activity") == "Reading the prompt" for each in user.events()), 200)
    await user.cancel()
    assert (await user.ended(turn_id)).stop_reason == "cancelled"
    user.session_id = user.service.new_session().session_id
    usage = (await user.says("Say hi.")).of("reply_ended")[0]["usage"]
    assert usage["outputTokens"] > 0


async def test_prompt_and_tools_stay_under_900_tokens(local):
    tools = [tool.spec() for tool in offered(toolset(changing=True, shell=True), local, ()).values()]
    messages = [Message("system", prompt("system")), Message("user", "Say hi.")]
    usage = [part async for part in local.stream(messages, tools)][-1].usage
    assert usage.input_tokens < 900


async def test_a_draft_changes_nothing_in_the_reply(local):
    chat = [Message("user", f"```python\n{BUGGY}```\nRename double to twice.")]
    replies = []
    for draft in ("", BUGGY):
        parts = [part async for part in local.sample(chat, Sample("```python\n", ["\n```"], 100, draft))]
        replies.append("".join(part.text for part in parts if isinstance(part, TextDelta)))
    assert replies[0] == replies[1]
    assert "def twice(n):" in replies[0]


def test_smollm_from_the_hub_checks_an_installation(cli):
    if not os.environ.get("AGENT_LS_TEST_HUB"):
        absent("AGENT_LS_TEST_HUB is not set; this test downloads 270 MB")
    done = cli("--model", "HuggingFaceTB/SmolLM2-135M-Instruct", "--prompt", "What is the capital of France?")
    assert done.returncode == 0
    assert "Paris" in done.stdout


@pytest.mark.timeout(600)
async def test_a_plan_is_run_saved_and_run_again_and_a_loop_passes_its_check(start, cli, real_model, write):
    path, user = write("calc.py", BUGGY), start(base_url=None, model=real_model)
    user.patience = 200
    user.will_answer(YES, YES)
    assert (await user.says(f"/plan {REQUEST}")).of("run_ended")[0]["outcome"] == "completed"
    assert path.read_text() == FIXED
    assert user.approvals == []
    await user.says("/save fix")
    path.write_text(BUGGY)
    assert cli("run", "fix", "--model", real_model).returncode == 0
    assert path.read_text() == FIXED
    path.write_text(BUGGY)
    turn = await user.says(f"/loop --check 'grep -F \"a + b\" calc.py' {REQUEST}")
    assert turn.notices.endswith("and the check passes.")
    assert path.read_text() == FIXED


async def test_a_rewrite_in_place_has_read_its_selection_ahead(launch, real_model, write):
    editor, path = await launch("--model", real_model), write("calc.py", BUGGY)
    editor.patience = 180
    editor.open(path)
    lines = {"start": {"line": 0, "character": 0}, "end": {"line": 2, "character": 0}}
    place = {"sessionId": editor.session_id, "uri": path.as_uri(), "range": lines}
    await editor.request("agent/warmUp", place)
    await until(lambda: [each for each in editor.events().of("status") if "contextWindow" in each], editor.patience)
    await asyncio.sleep(2)  # The user types.
    editor.will_answer(ALLOW)
    turn = await editor.ended(
        (await editor.request("agent/rewrite", place | {"instruction": "It must add."}))["turnId"]
    )
    assert path.read_text() == FIXED
    usage = turn.of("reply_ended")[0]["usage"]
    assert usage["inputTokens"] - usage["cachedTokens"] < 40
