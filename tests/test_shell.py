"""run_command."""

import json
import subprocess
import sys

import pytest

from agent_ls.tools.capture import screen_text
from tests.support.model_server import call, say
from tests.support.processes import is_gone
from tests.support.user import until

STUBBORN = "(trap '' TERM; echo $BASHPID > pid; echo started; sleep 60) & wait"


def gone(pid_file):
    return is_gone(int(pid_file.read_text()))


async def test_the_shell_is_off_until_asked_for(start, model):
    model.script(call("run_command", command="true"), say("ok"))
    await start(auto=True).says("run")
    assert "no tool run_command" in model.results[0]


async def test_output_and_exit_code(run, root):
    assert await run("run_command", command="pwd; echo oops >&2; cat; exit 3") == f"{root}\noops\n[Exit code 3.]"
    assert await run("run_command", command="kill -9 $$") == "[Exit code 137.]"


async def test_git_opens_no_pager_and_no_editor(run, write, root, monkeypatch):
    monkeypatch.setenv("GIT_PAGER", "less")
    monkeypatch.setenv("GIT_EDITOR", "vi")
    write("f")
    subprocess.run(
        "git init -q; git config user.name t; git config user.email t@example.com; git add f", shell=True, cwd=root
    )
    assert "-m or -F" in await run("run_command", command="git commit")
    assert "first" in await run("run_command", command="git commit -qm first && git -p log")


async def test_our_key_and_our_installation_do_not_reach_a_command(run, monkeypatch):
    monkeypatch.setenv("OPENAI_COMPAT_API_KEY", "sk-secret")
    monkeypatch.setenv("VIRTUAL_ENV", sys.prefix)
    monkeypatch.setenv("PATH", f"{sys.prefix}/bin:/usr/bin:/bin")
    result = await run("run_command", command='echo "[$OPENAI_COMPAT_API_KEY][$VIRTUAL_ENV][$PATH]"')
    assert result.startswith("[][][/usr/bin:/bin]")


async def test_a_timeout_ends_the_whole_group(run, root):
    result = await run("run_command", command=STUBBORN, timeout=1)
    assert result == "started\n[Timed out after 1 seconds, and was stopped.]"
    await until(lambda: gone(root / "pid"))


async def test_cancelling_the_call_gives_the_partial_output_and_the_turn_goes_on(start, model, root):
    user = start(auto=True, allow_shell=True)
    model.script(call("run_command", command=STUBBORN), say("carrying on"))
    turn_id = await user.send("run")
    assert (await user.sees("tool_output"))[0]["text"] == "started\n"
    await user.cancel("tool")
    turn = await user.ended(turn_id)
    assert json.loads(model.results[0]) == {
        "status": "cancelled",
        "reason": "The user interrupted it.",
        "output": "started",
    }
    assert (turn.text, turn.stop_reason, turn.of("tool_result")) == ("carrying on", "end_turn", [])
    await until(lambda: gone(root / "pid"))


async def test_a_background_child_holds_nothing_up_and_ends_with_us(run, root):
    assert await run("run_command", command="sleep 60 & echo $! > pid; echo done") == "done\n[Exit code 0.]"
    assert not gone(root / "pid")
    await run.user.close()
    await until(lambda: gone(root / "pid"))


async def test_output_is_bounded(run):
    result = await run("run_command", command="seq 1 5000000")
    assert result.startswith("1\n2\n")
    assert result.endswith("\n5000000\n[Exit code 0.]")
    assert "bytes omitted" in result
    assert len(result) < 31_000
    assert sum(len(event["text"]) for event in run.turn.of("tool_output")) < 3_000_000
    assert await run("run_command", command="head -c 2000000 /dev/urandom") == (
        "[2,000,000 bytes of binary output.]\n[Exit code 0.]"
    )


@pytest.mark.parametrize(
    ("output", "screen"),
    [
        ("10%\r50%\r100%\r\ndone\r\n", "100%\ndone"),
        ("\x1b[31mred\x1b[0m \x1b]0;title\x07text", "red text"),
        ("a long line\r\x1b[Kshort", "short"),
        ("abc\b\bX", "aXc"),
        ("x" * 1500, "x" * 1000 + " [500 more characters]"),
    ],
)
def test_the_model_gets_what_a_terminal_would_show(output, screen):
    assert screen_text(output) == screen
