import json
import re
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from agent_ls.errors import UsageError
from tests.support.model_server import call, calls, say
from tests.support.processes import children_running
from tests.support.user import ALLOW, until

SCRIPT = str(Path(__file__).parents[1] / "support/mcp_server.py")
STDIO = {"command": sys.executable, "args": [SCRIPT], "env": {"GIVEN": "yes"}}


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@pytest.fixture(params=["stdio", "http"])
async def server(request):
    if request.param == "stdio":
        yield STDIO
        return
    with socket.create_server(("127.0.0.1", 0)) as unused:
        port = unused.getsockname()[1]
    with subprocess.Popen([sys.executable, SCRIPT, str(port)], stderr=subprocess.DEVNULL) as process:
        try:
            await until(lambda: is_listening(port))
            yield {"type": "http", "url": f"http://127.0.0.1:{port}/mcp"}
        finally:
            process.kill()


async def test_tools_are_listed_asked_about_cancelled_and_survive_their_servers_death(server, start, model, root):
    user = start(auto=True, mcp_servers={"s": server | {"allow": ["wait", "crash"]}})
    user.will_answer(ALLOW | {"scope": "session"})
    model.script(call("s__add", a=1, b=2), call("s__add", a="x"), call("s__wait", folder=str(root)))
    model.script(call("s__crash"), call("s__add", a=1, b=1), say("ok"))
    turn_id = await user.send("go")
    await until((root / "started").exists)
    await user.cancel("tool")
    turn = await user.ended(turn_id)
    names = [tool["function"]["name"] for tool in model.requests[0]["tools"]][12:]
    assert re.fullmatch(r"s__add s__env_get_\w{6} s__wait s__crash", " ".join(names))
    assert [each["summary"] for each in user.approvals] == ['s__add {"a": 1, "b": 2}']
    assert model.results[0] == "3"
    assert model.results[1][:6] == "Error:"
    assert turn.text == "ok"
    assert turn.of("tool_cancelled")[0]["source"] == "interrupted"
    assert (root / "stopped").exists()
    assert "The call may have had an effect" in model.results[3]
    assert ("it cannot be reached" if "url" in server else "earlier ones.]\n2") in model.results[4]
    assert "may have had an effect" not in model.results[4]


async def test_a_server_gets_its_own_variables_and_no_key(start, model, monkeypatch, write):
    monkeypatch.setenv("OPENAI_API_KEY", "secret")
    path = write("mcp.json", json.dumps({"mcpServers": {"s": STDIO | {"allow": ["env.get"]}}}).encode("utf-16"))
    user = start(mcp_servers=str(path))
    name = re.search(r"(s__env_get\w+) +does not ask", (await user.says("/tools")).notices)[1]
    model.script(*(calls((name, {"name": each})) for each in ("GIVEN", "OPENAI_API_KEY")), say("ok"))
    await user.says("go")
    assert model.results == ["yes", "unset"]


async def test_a_dead_or_slow_server_costs_a_notice(start, model):
    servers = {"gone": {"command": "no-such-program"}, "slow": {"command": "sleep", "args": ["60"], "start_timeout": 1}}
    model.script(say("ok"))
    turn = await (user := start(mcp_servers=servers)).says("go")
    await user.close()
    assert children_running("sleep") == []
    assert turn.text == "ok"
    assert re.findall(r"server (\w+) did not start", turn.notices) == ["gone", "slow"]


async def test_a_wrong_entry_is_named_without_its_secrets(start):
    with pytest.raises(UsageError, match="--mcp-servers s is wrong: a server needs either") as raised:
        start(mcp_servers={"s": {"headers": {"Authorization": "secret"}}})
    assert "secret" not in str(raised.value)


def test_the_sdk_is_imported_only_when_a_server_is_configured(cli, model, monkeypatch):
    monkeypatch.setenv("PYTHONPROFILEIMPORTTIME", "1")
    model.script(say("ok"))
    packages = set(re.findall(r"\| +(\w+)", cli("--base-url", model.url, "--prompt", "hi").stderr))
    assert "httpx2" in packages
    assert "mcp" not in packages


async def test_a_header_that_cannot_be_sent_is_named_but_not_shown(start):
    with pytest.raises(UsageError, match="the header Authorization may hold only printable ASCII") as raised:
        start(mcp_servers={"s": {"url": "http://localhost:1/mcp", "headers": {"Authorization": "secret…"}}})
    assert "secret" not in str(raised.value)
