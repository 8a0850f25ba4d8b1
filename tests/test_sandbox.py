import psutil
import pytest

from tests.support.model_server import call, say
from tests.support.processes import is_gone
from tests.support.requirements import program
from tests.support.user import until


@pytest.fixture
def sandboxed(start, model):
    program("bwrap")

    async def sandboxed(command):
        model.script(call("run_command", command=command), say("ok"))
        await start(auto=True, allow_shell=True, sandbox=True, allow=["git_internals", "http_fetch"]).says("go")
        return model.results[-1]

    return sandboxed


async def test_only_the_workspace_is_writable(sandboxed, root, write, tmp_path):
    write(".git/HEAD", "main")
    told = await sandboxed("touch made; touch ../beside; echo x > .git/HEAD; mv .git gone; test -w /usr")
    assert "Exit code 1" in told
    assert ((root / "made").exists(), (tmp_path / "beside").exists()) == (True, False)
    assert (root / ".git/HEAD").read_text() == "main"


async def test_there_is_no_network(sandboxed, model):
    assert "Connection refused" in await sandboxed(f"echo > /dev/tcp/127.0.0.1/{model.server_port}")


async def test_stored_state_inside_the_workspace_is_out_of_reach(sandboxed, root, monkeypatch):
    monkeypatch.setenv("AGENT_LS_HOME", str(root / "state"))
    assert ".ndjson" not in await sandboxed("echo 'auto = true' > state/config.toml; find state")
    assert not (root / "state/config.toml").exists()


async def test_a_cancel_ends_all_that_runs_inside(start, model):
    program("bwrap")
    user = start(auto=True, allow_shell=True, sandbox=True)
    model.script(call("run_command", command="setsid sleep 60 & echo started; wait"))
    others, turn_id = psutil.Process().children(recursive=True), await user.send("go")
    await user.sees("tool_output")
    inside = set(psutil.Process().children(recursive=True)) - set(others)
    await user.cancel()
    await user.ended(turn_id)
    assert len(inside) >= 3
    await until(lambda: all(is_gone(process.pid) for process in inside))


async def test_without_bubblewrap_nothing_runs_and_nobody_is_asked(start, model, root, monkeypatch):
    monkeypatch.setenv("PATH", str(root))
    user = start(allow_shell=True, sandbox=True)
    model.script(call("run_command", command="echo x > made"), say("ok"))
    await user.says("go")
    assert ("needs bubblewrap" in model.results[0], user.approvals, list(root.iterdir())) == (True, [], [])
