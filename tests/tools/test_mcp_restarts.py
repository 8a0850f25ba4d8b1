import os
import signal

import pytest

from tests.support.mcp_fixtures import over_stdio, serve  # noqa: F401
from tests.support.model_server import call, say
from tests.support.user import until

PASSWORD = "hunter2-hunter2"


async def test_a_call_that_killed_its_server_is_not_repeated_and_the_prompt_stays(start, model, root):
    user, file = start(mcp_servers={"s": over_stdio()}), root / "effects"
    model.script(call("s__append", path=str(file), then_die=True), call("s__append", path=str(file)), say("ok"))
    await user.says("go")
    assert "may have had an effect, so it was not repeated" in model.results[0]
    assert "Out of memory." in model.results[0]
    assert model.results[1].startswith("[The MCP server was restarted")
    assert file.read_text() == "xx"
    first, last = model.requests[0], model.requests[-1]
    assert "Search before you write." in first["messages"][0]["content"]
    assert last["messages"][0] == first["messages"][0]
    assert last["tools"] == first["tools"]


async def test_a_server_that_died_unseen_is_started_before_the_call_and_on_request(start, model):
    user = start(mcp_servers={"s": over_stdio(), "off": {"command": "x", "disabled": True}})
    model.script(call("s__about", what="pid"), say("ok"), call("s__about", what="pid"), say("ok"))
    await user.says("go")
    os.kill(int(model.results[0]), signal.SIGKILL)
    await until(lambda: not user.service._runtime.mcp.by_word["s"].is_running)
    overview = (await user.says("/mcp")).notices
    assert "s    stopped (its program ended)" in overview
    assert "off  disabled" in overview
    await user.says("again")
    second = int(model.results[-1].splitlines()[-1])
    assert "is running, with 4 tools, 1 prompt, 3 resources" in (await user.says("/mcp restart s")).notices
    with pytest.raises(ProcessLookupError):
        os.kill(second, 0)


async def test_restarts_are_bounded_and_say_what_the_program_printed(start, model, root):
    script = 'echo x >> "$0.starts"; test -e "$0" && { echo "No access for $DB_PASSWORD" >&2; exit 1; }; exec "$@"'
    entry, broken = over_stdio(DB_PASSWORD=PASSWORD), root / "broken"
    entry |= {"command": "sh", "args": ["-c", script, str(broken), entry["command"], *entry["args"]]}
    user = start(mcp_servers={"s": entry})
    model.script(call("s__append", path=str(broken), then_die=True))
    model.script(*(call("s__about", what=str(number)) for number in range(4)), say("ok"))
    await user.says("go")
    assert "did not start (its program ended). It printed:\n  No access for [secret:DB_PASSWORD]" in model.results[1]
    assert "restarted 3 times in vain" in model.results[4]
    broken.unlink()
    model.script(call("s__about", what="args"), say("ok"))
    await user.says("try again")
    assert model.results[-1].endswith("[]")


async def test_an_expired_session_is_renewed(serve, start, model, root):  # noqa: F811
    served, file = serve("http", "old"), root / "effects"
    user = start(mcp_servers={"s": served.entry})
    await user.says("/mcp")
    served.control(forget=404)
    model.script(call("s__append", path=str(file)), say("ok"))
    await user.says("go")
    assert model.results[-1].endswith("done")
    assert file.read_text() == "x"

    served.control(forget=400)  # This may mean something else, so only the next call gets the new session.
    model.script(call("s__append", path=str(file)), call("s__append", path=str(file)), say("ok"))
    await user.says("go")
    assert "HTTP status 400" in model.results[-2]
    assert model.results[-1].endswith("done")
    assert file.read_text() == "xx"


async def test_a_refused_argument_does_not_cost_the_session(serve, start, model, root):  # noqa: F811
    served = serve("http", "old")
    user = start(mcp_servers={"s": served.entry})
    await user.says("/mcp")
    served.control(refuse=-32602)
    model.script(call("s__append", path="a"), say("ok"))
    await user.says("go")
    assert model.results[-1].startswith("Error")
    assert "stopped" not in (await user.says("/mcp")).notices
