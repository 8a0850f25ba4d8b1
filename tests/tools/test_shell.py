"""run_command."""

import json
import subprocess
import sys
import zlib
from pathlib import Path

import pytest

from agent_ls.tools.capture import screen_text
from tests.support.model_server import call, say
from tests.support.processes import running


@pytest.fixture
def nap(tmp_path):
    """A number of seconds by which this test's `sleep` is known."""
    return f"60.{zlib.crc32(bytes(tmp_path))}"


def stubborn(nap):
    escaping = f"timeout 30 sleep {nap} & (env -i setsid sleep {nap} &)"
    return f"{escaping}; (trap '' TERM; echo started; sleep {nap}) & wait"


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


@pytest.mark.parametrize("no_sandbox", [False, True])
async def test_a_timeout_ends_the_whole_tree(agent, nap, no_sandbox):
    result = await agent(auto=True, no_sandbox=no_sandbox).runs(stubborn(nap), timeout=1)
    assert result == "started\n[Timed out after 1 seconds, and was stopped.]"
    assert running(nap) == []


async def test_cancelling_the_call_gives_the_partial_output_and_the_turn_goes_on(start, model, nap):
    user = start(auto=True, allow_shell=True)
    model.script(call("run_command", command=stubborn(nap)), say("carrying on"))
    turn_id = await user.send("run")
    assert (await user.sees("tool_output"))[0]["text"] == "started\n"
    await user.cancel("tool")
    turn = await user.ended(turn_id)
    assert json.loads(model.results[0]) == {
        "status": "cancelled",
        "reason": "The user interrupted it.",
        "output": "started",
    }
    assert turn.text == "carrying on"
    assert turn.stop_reason == "end_turn"
    assert turn.of("tool_result") == []
    assert running(nap) == []


@pytest.mark.parametrize("no_sandbox", [False, True])
async def test_a_background_child_holds_nothing_up_and_ends_with_us(agent, nap, no_sandbox):
    user = agent(auto=True, no_sandbox=no_sandbox)
    line = f"setsid sleep {nap} & until grep -q sleep /proc/$!/comm; do :; done; echo done"
    assert await user.runs(line) == "done\n[Exit code 0.]"
    assert running(nap)
    await user.close()
    assert running(nap) == []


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


async def test_hundreds_of_megabytes_of_output_take_no_memory(launch, model):
    def peak_bytes():
        return 1024 * int(Path(f"/proc/{editor.process.pid}/status").read_text().partition("VmHWM:")[2].split()[0])

    editor, peaks = await launch("--auto", "--allow-shell"), []
    editor.patience = 120
    for count in (5, 50_000_000):
        model.script(call("run_command", command=f"seq 1 {count}"), say("ok"))
        await editor.says("go")
        peaks.append(peak_bytes())
    assert model.results[-1].endswith("\n50000000\n[Exit code 0.]")
    assert peaks[1] - peaks[0] < 40 * 2**20


async def test_commands_run_in_the_first_root_whichever_file_is_active(start, model, write, root):
    paths = [write("api/main.py"), write("web/main.py")]
    user = start([root / "api", root / "web"], auto=True, allow_shell=True)
    for path in paths:
        model.script(call("run_command", command="pwd; cd ../web"), say("ok"))
        await user.says("go", attachments=[{"type": "cursor", "uri": path.as_uri(), "line": 1}])
    assert model.results == 2 * [f"{root}/api\n[Exit code 0.]"]
