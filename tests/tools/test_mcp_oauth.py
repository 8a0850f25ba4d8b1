import json
import re
import socket
import sys

import pytest

from agent_ls.ports import NobodyToAsk
from tests.support.mcp_fixtures import offered, serve  # noqa: F401
from tests.support.model_server import call, say
from tests.support.user import until

YES, NO = {"text": "yes"}, {"text": "no"}
BROWSER = """import sys
from urllib.request import ProxyHandler, build_opener
build_opener(ProxyHandler({})).open(sys.argv[1])
"""


@pytest.fixture(autouse=True)
def browser(tmp_path, monkeypatch):
    path = tmp_path / "browser"
    path.write_text(f"#!{sys.executable}\n{BROWSER}")
    path.chmod(0o700)
    monkeypatch.setenv("BROWSER", str(path))
    for name in ("DISPLAY", "WAYLAND_DISPLAY"):
        monkeypatch.delenv(name, raising=False)
    return path


@pytest.fixture
def served(serve):  # noqa: F811
    return serve("http", "oauth")


def nobody(params):
    raise NobodyToAsk


async def test_tokens_are_got_masked_stored_refreshed_and_revoked(served, start, model, home):
    user = start(mcp_servers={"s": served.entry})
    user.will_answer(YES)
    model.script(call("s__about", what="authorization"), say("ok"))
    turn = await user.says("go")
    assert re.search(r"Sign in to s in your browser.* http://127\.0\.0\.1:\d+/\w+", turn.notices)
    assert model.results == ["[secret:access_token]"]
    (stored,) = (home / "mcp-tokens").glob("*/*")
    assert stored.stat().st_mode & 0o777 == 0o600
    assert "running and signed in" in (await user.says("/mcp")).notices
    await user.close()

    served.control(expire=1)
    user = start(mcp_servers={"renamed": served.entry})
    model.script(call("renamed__about", what="authorization"), say("ok"))
    await user.says("go")
    assert user.asks == []
    assert model.results[-1] == "[secret:access_token]"
    issued = served.control()["issued"]
    assert len(issued) == 4
    written = json.dumps(model.requests) + "".join(path.read_text() for path in home.glob("sessions/*.ndjson"))
    assert not any(token in written for token in issued)

    assert (await user.says("/mcp logout")).notices == "You are signed out of renamed."
    assert served.control()["valid"] == []
    assert not stored.exists()
    model.script(say("ok"))
    await user.says("go")
    assert offered(model.requests[-1]) == []
    assert user.asks == []


async def test_without_saving_nothing_is_stored_and_a_revoked_sign_in_is_asked_for_again(served, start, model, home):
    user = start(no_save=True, mcp_servers={"s": served.entry})
    assert "is running and signed in" in (await user.says("/mcp login s")).notices
    served.control(revoke=1)
    model.script(call("s__about", what="args"), say("ok"), call("s__about", what="args"), say("ok"))
    await user.says("go")
    assert "needs you to sign in, which /mcp login s does" in model.results[-1]
    user.will_answer(YES)
    await user.says("again")
    assert model.results[-1].endswith("['oauth']")
    assert not (home / "mcp-tokens").exists()


async def test_a_turn_goes_on_without_a_sign_in_and_asks_only_once(served, start, model, home):
    served.control(decline=1)
    for answer, said in [
        (nobody, 'there is nobody to ask. Run agent-ls --prompt "/mcp login s" once.'),
        (NO, "/mcp login s"),
        (YES, "You are not signed in to s: "),
    ]:
        user = start(mcp_servers={"s": served.entry})
        user.will_answer(answer)
        model.script(say("ok"), say("ok"))
        turn = await user.says("go")
        assert said in turn.notices
        assert turn.text == "ok"
        assert (await user.says("more")).notices == ""
        assert len(user.asks) == 1


def test_a_script_is_told_how_to_sign_in_and_that_works(served, cli, model):
    flags = ["--base-url", model.url, "--mcp-servers", json.dumps({"s": served.entry}), "--prompt"]
    model.script(say("ok"))
    assert 'Run agent-ls --prompt "/mcp login s" once.' in cli(*flags, "go").stderr
    assert "running and signed in" in cli(*flags, "/mcp login s").stdout


async def test_a_sign_in_can_be_cancelled(served, start, browser):
    browser.write_text("#!/bin/sh\n")
    user = start(mcp_servers={"s": served.entry})
    turn_id = await user.send("/mcp login s")
    port = int((await until(lambda: re.search(r"127\.0\.0\.1:(\d+)", user.events(turn_id).notices)))[1])
    await user.cancel()
    assert (await user.ended(turn_id)).stop_reason == "cancelled"
    socket.create_server(("127.0.0.1", port)).close()


async def test_a_server_that_registers_no_clients_takes_the_users_own(serve, start):  # noqa: F811
    served = serve("http", "oauth", "closed", "old")
    with socket.create_server(("127.0.0.1", 0)) as unused:
        port = unused.getsockname()[1]
    served.control(client=f"http://localhost:{port}/callback")

    async def login(**more):
        return (await start(mcp_servers={"s": served.entry | more}).says("/mcp login s")).notices

    assert "the entry needs oauth.client_id" in await login()
    assert "with HTTP status 401" in await login(headers={"Authorization": "Bearer wrong"})
    assert "only to the oauth.issuer that you give" in await login(oauth={"clientId": "mine", "clientSecret": "s"})
    assert "running and signed in" in await login(oauth={"clientId": "mine", "callbackPort": port})
