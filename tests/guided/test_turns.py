"""Questions, commands, other tools and the workflows, in the guided style."""

import pytest

from agent_ls.models.calls import make_call
from agent_ls.tools.base import DirectTool, Outcome
from tests.support.user import ALLOW

CALC = "def add(a, b):\n    return a - b\n"
FIXED = CALC.replace("-", "+")


async def test_a_question_is_answered_from_the_code_and_the_values_that_it_uses(guided, write):
    filler = "".join(f"\n\ndef step_{n}():\n    return {n}\n" for n in range(50))
    write("shop.py", f"RATE = 7\n{filler}\n\ndef vat(net):\n    return net * RATE\n")
    user = guided("a question", "It is 7.")
    assert (await user.says("How much is the vat?")).text == "It is 7.\n\nI read shop.py:204 for this."
    assert "shop.py:1: RATE = 7" in user.decoder.prompts[0]


@pytest.mark.parametrize("kind", ["a question", "a change"])
async def test_a_secret_is_read_only_through_the_gate(guided, write, kind):
    write(".env", "KEY=hunter2\n")
    user = guided(kind, "never said")
    await user.says("the KEY in .env")
    assert len(user.approvals) == 1
    assert user.decoder.prompts == []


async def test_a_follow_up_gets_the_last_request_and_what_it_changed(guided, write):
    write("calc.py", CALC)
    user = guided("a change", FIXED, FIXED.replace("a + b", "b + a"), auto=True)
    user.decoder.prefers = [" yes"]
    await user.says("make add add")
    await user.says("the other way round")
    assert 'My last request was: "make add add"' in user.decoder.prompts[1]
    assert "became:" in user.decoder.prompts[1]


async def test_nothing_is_written_for_a_change_that_no_flag_allows(guided, write):
    write("calc.py", CALC)
    user = guided("a change", FIXED, no_fs_write=True)
    assert "--no-fs-write" in (await user.says("fix add")).text
    assert user.decoder.prompts == []


async def test_a_tiny_model_only_chats(guided, write):
    path = write("calc.py", CALC)
    turn = await guided("a deletion of files: calc.py", "Hi.", parameters=10**8, auto=True).says("delete calc.py")
    assert "only chats" in turn.notices
    assert path.exists()


@pytest.mark.parametrize(("style", "is_fixed"), [("auto", True), ("native", False)])
async def test_failing_native_calls_give_way_to_guided_steps(guided, write, style, is_fixed):
    path = write("calc.py", CALC)
    await guided("a change", FIXED, parameters=8 * 10**9, auto=True, style=style, max_steps=8).says("fix add")
    assert (path.read_text() == FIXED) == is_fixed


async def test_a_tool_with_no_step_of_its_own_is_called_natively(guided):
    class Weather(DirectTool):
        """Tell the weather."""

        name = "weather"
        city: str

        async def run(self, context):
            return Outcome(f"Rain in {self.city}")

    user = guided("a question", "It rains.")
    user.decoder.prefers = ["weather"]
    user.decoder.calls.append(make_call("weather", {"city": "Oslo"}))
    user.service.add_tool(Weather)
    user.will_answer(ALLOW)
    assert (await user.says("weather in Oslo?")).text == "It rains."
    assert "Rain in Oslo" in user.decoder.prompts[-1]


@pytest.mark.parametrize(
    ("files", "command"),
    [
        ({"package.json": '{"scripts": {"test": "x"}}'}, "npm test"),
        ({"README.md": "Install it, then:\n\n    sh tests/all.sh\n"}, "sh tests/all.sh"),
        (
            {"tests/test_a.py": "import unittest\nclass A(unittest.TestCase): ..."},
            "python3 -m unittest tests/test_a.py",
        ),
    ],
)
async def test_the_projects_own_test_command_is_offered(guided, write, files, command):
    for name, text in files.items():
        write(name, text)
    turn = await guided("a command: tests").says("run the tests")
    assert f"with --allow-shell.\n\n```sh\n{command}\n```" in turn.text


async def test_a_command_whose_program_does_not_exist_is_not_run(guided):
    turn = await guided("a command: frobnicate --all", auto=True, allow_shell=True, style="guided").says("tidy up")
    assert turn.text.startswith("I could not work out a command")


async def test_in_a_loop_the_program_keeps_the_file_and_repairs_by_the_check(guided, write, root):
    write("calc.py", CALC)
    user = guided("a change", CALC.replace("-", "*"), auto=True)
    user.decoder.line_forks = [(1, "    return a + b")]
    turn = await user.says("/loop --check 'grep -F + calc.py' fix add in calc.py")
    assert turn.of("notice")[-1]["text"] == "The loop ended after 2 steps: the task is complete, and the check passes."
    notes = (root / "AGENT-LOOP.md").read_text()
    assert notes.index("The check fails.") < notes.index("## Step 2") < notes.index("is complete")


async def test_a_guided_loop_that_changes_nothing_stalls(guided, write):
    write("calc.py", CALC)
    user = guided("a change", *[CALC] * 6, auto=True)
    assert (await user.says("/loop fix add in calc.py")).notices.endswith("3 steps in a row did nothing.")


async def test_a_loop_whose_command_fails_is_not_called_finished(guided):
    user = guided("a command: false", auto=True, allow_shell=True)
    assert (await user.says("/loop --max 1 run the build")).notices.endswith("the task is not complete.")


async def test_a_plan_is_what_the_steps_would_do(guided, write):
    path, user = write("calc.py", CALC), guided("a change", FIXED)
    user.decoder.restatement = "Make add use a plus."
    user.will_answer({"text": "mind the sign"}, {"text": "y"})
    turn = await user.says("/plan fix add")
    assert "1. Make add use a plus." in user.asks[1]["markdown"]
    assert turn.stop_reason == "end_turn"
    assert user.approvals == []
    assert path.read_text() == FIXED
    assert "mind the sign" in user.decoder.prompts[0]


@pytest.mark.parametrize("kind", ["a question", "a change", "a failing test: grep -q 30 db.py"])
async def test_a_secret_in_the_code_is_masked_for_the_model_and_stays_in_the_file(guided, write, kind):
    write(".env", "DB_PASSWORD=tr0ub4dor-and-3\n")
    code = 'def connect():\n    password = "tr0ub4dor-and-3"\n    return password, 10\n'
    path = write("db.py", code)
    rewrite = code.replace("tr0ub4dor-and-3", "[secret:DB_PASSWORD]").replace("10", "30")
    user = guided(kind, rewrite, rewrite, auto=True, allow_shell=True)
    await user.says("connect in db.py and 30, see `grep -q 30 db.py`")
    assert "[secret:DB_PASSWORD]" in user.decoder.prompts[0]
    assert "tr0ub4dor" not in str(user.decoder.heard)
    assert path.read_text() == (code if kind == "a question" else code.replace("10", "30"))


@pytest.mark.parametrize(("kind", "text"), [("a bug fix", "why does add subtract"), ("a change", "Does add subtract?")])
async def test_a_question_that_was_restated_as_an_order_is_answered(guided, write, kind, text):
    path, user = write("calc.py", CALC), guided(kind, "It has a minus.", auto=True)
    user.decoder.prefers = [" an answer"]
    assert (await user.says(text)).text.startswith("It has a minus.")
    assert path.read_text() == CALC
