"""Making a command pass. The commands are real, and the model's forks are scripted."""

import asyncio

import pytest

from agent_ls.workspace.buffers import Buffer
from tests.support.commands import state
from tests.support.requirements import program
from tests.support.user import ALLOW, until

pytestmark = pytest.mark.usefixtures("users_home")

CALC = '"""Sums."""\n\n\ndef add(a, b):\n    """Adds."""\n    return a - b\n'
FIXED = CALC.replace("a - b", "a + b")
TEST = "from calc import add\n\nopen('left-behind', 'w').close()\nassert add(2, 3) == 5\n"
REQUEST = "`python3 test_calc.py` fails"
RIGHT, WRONG = (1, "    return a + b"), (1, "    return a * b")


@pytest.fixture
def calc(write):
    write("test_calc.py", TEST)
    return write("calc.py", CALC)


@pytest.fixture
def repairer(guided, calc):
    program("bwrap")

    def repairer(*forks, kind="a failing test: python3 test_calc.py", **flags):
        user = guided(kind, **{"allow_shell": True, "auto": True} | flags)
        user.decoder.line_forks, user.patience = forks, 120
        return user

    return repairer


@pytest.mark.parametrize("no_sandbox", [False, True])
async def test_only_the_fix_that_passes_reaches_the_workspace(repairer, calc, root, no_sandbox):
    user = repairer(WRONG, (1, "    return ("), RIGHT, no_sandbox=no_sandbox)
    turn = await user.says(REQUEST)
    assert calc.read_text() == FIXED
    assert state(root).keys() == {"calc.py", "test_calc.py"}
    assert "I changed calc.py:6. `python3 test_calc.py` failed before, and with this change it passed" in turn.text
    assert user.decoder.dictation.text == "def add(a, b):\n    return a - b\n"


async def test_the_search_takes_one_approval_and_the_change_another(repairer, calc):
    user = repairer(WRONG, RIGHT, auto=False)
    user.will_answer(ALLOW, ALLOW)
    await user.says(REQUEST)
    assert [each["tool"] for each in user.approvals] == ["try_fixes", "edit_file"]
    assert calc.read_text() == FIXED


@pytest.mark.parametrize(
    "fork",
    [WRONG, (1, "    exit(0)"), (1, "    return 5 if __import__('os').path.exists('mark') else open('mark', 'w')")],
)
async def test_if_nothing_really_passes_nothing_is_changed(repairer, root, fork):
    before = state(root)
    turn = await repairer(fork).says(REQUEST)
    assert turn.text.endswith("in calc.py:4 add, and `python3 test_calc.py` passed with none. I have changed nothing.")
    assert state(root) == before


async def test_a_fix_that_loops_for_ever_does_not_hold_up_the_next(repairer, calc):
    await repairer((1, "    while True: pass"), RIGHT).says(REQUEST)
    assert calc.read_text() == FIXED


async def test_a_candidate_cannot_write_to_the_real_project(repairer, calc, root):
    await repairer((1, f"    open({str(root / 'harm')!r}, 'w').close()"), RIGHT).says(REQUEST)
    assert calc.read_text() == FIXED
    assert not (root / "harm").exists()


async def test_a_whole_rewrite_comes_after_the_forks(repairer, calc):
    user = repairer()
    user.decoder.samples.append("    total = a + b\n    return total\n\nprint(add(1, 2))")
    await user.says(REQUEST)
    assert calc.read_text() == CALC.replace("return a - b", "total = a + b\n    return total")


async def test_a_check_beside_the_code_is_never_changed(repairer, write, root):
    (root / "test_calc.py").unlink()
    text = "def add(a, b):\n    assert a + b == 6\n    return a + b\n\n\nadd(2, 3)\n"
    path, user = write("calc.py", text), repairer((1, "    pass"), kind="a failing test: python3 calc.py")
    user.decoder.samples.extend(["    return a + b"] * 2)
    await user.says("`python3 calc.py` fails")
    assert path.read_text() == text


async def test_unsaved_text_is_what_is_tried(repairer, calc):
    calc.write_text(FIXED)
    user = repairer(WRONG)
    user.service._runtime.workspace.buffers.update(Buffer(calc.as_uri(), CALC, version=2))
    assert "passed with none" in (await user.says(REQUEST)).text


@pytest.mark.parametrize(
    ("kind", "message", "command"),
    [
        ("a failing test: tests", "the tests are red", "python3 test_calc.py"),
        ("a bug fix", "add is wrong, see `python3 -B test_calc.py`", "python3 -B test_calc.py"),
        ("a bug fix", "the test timeout 9 python3 test_calc.py shows a bug", "timeout 9 python3 test_calc.py"),
    ],
)
async def test_the_command_is_named_or_found_in_the_project(repairer, calc, kind, message, command):
    user = repairer(RIGHT, kind=kind)
    user.decoder.prefers = ["timeout 9 python3 test_calc.py`"] if "timeout" in message else []
    turn = await user.says(message)
    assert turn.of("tool_started")[0]["arguments"] == {"command": command}
    assert calc.read_text() == FIXED


async def test_a_command_that_passes_changes_nothing(repairer, calc):
    calc.write_text(FIXED)
    turn = await repairer(WRONG).says(REQUEST)
    assert turn.text == "`python3 test_calc.py` passes already, so I have changed nothing."


async def test_a_cancel_ends_the_search_and_leaves_no_copy(repairer, calc):
    user = repairer()

    async def forks(messages, dictation):
        user.decoder.dictation = dictation
        yield await asyncio.Event().wait()

    user.decoder.forks = forks
    turn_id = await user.send(REQUEST)
    await until(lambda: hasattr(user.decoder, "dictation"), 60)
    copies = user.service._runtime.scratch.folder("trials")
    assert list(copies.rglob("calc.py"))
    await user.cancel()
    assert (await user.ended(turn_id)).stop_reason == "cancelled"
    assert list(copies.iterdir()) == []
    assert calc.read_text() == CALC


async def test_without_the_shell_the_edit_is_said_to_be_untried(repairer, calc):
    user = repairer(allow_shell=False)
    user.decoder.restatement = "Fix add."
    user.decoder.samples.append(FIXED)
    turn = await user.says("add fails its test")
    assert turn.text.startswith("The shell is off")
    assert calc.read_text() == FIXED
