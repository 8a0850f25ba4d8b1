"""Choosing the mode and the sandbox: in the settings, and at a front end."""

import pytest

from agent_ls.errors import UsageError
from agent_ls.settings import load_settings
from tests.support.model_server import call, say

WRITE = {"path": "a.txt", "content": "a\n"}


@pytest.fixture
def settings_from(home, monkeypatch):
    def settings_from(config="", variables=None, editor=None, flags=None):
        home.mkdir()
        (home / "config.toml").write_text(config)
        for name, value in (variables or {}).items():
            monkeypatch.setenv(f"AGENT_LS_{name}", value)
        return load_settings(flags or {}, editor)

    return settings_from


@pytest.mark.parametrize(
    ("sources", "mode"),
    [
        ({}, "manual"),
        ({"config": 'mode = " Edits "'}, "edits"),
        ({"variables": {"MODE": "edits"}}, "edits"),
        ({"variables": {"AUTO": "yes"}}, "auto"),
        ({"flags": {"auto": True, "mode": "auto"}}, "auto"),
        ({"config": "auto = true", "flags": {"mode": "manual"}}, "manual"),
        ({"config": 'mode = "edits"', "variables": {"AUTO": "1"}}, "auto"),
        ({"config": 'mode = "auto"', "variables": {"AUTO": "0"}}, "manual"),
        ({"config": 'mode = "edits"', "editor": {"auto": False}}, "edits"),
        ({"editor": {"auto": False, "mode": "auto"}}, "auto"),
    ],
)
def test_the_strongest_source_sets_the_mode(settings_from, sources, mode):
    assert settings_from(**sources).mode == mode


@pytest.mark.parametrize(
    ("sources", "switched_on"),
    [
        ({"config": "sandbox = true", "flags": {"no_sandbox": True}}, ["no_sandbox"]),
        ({"config": "no_sandbox = true", "variables": {"SANDBOX": "1"}}, ["sandbox"]),
        ({"config": "sandbox = true", "editor": {"noSandbox": False}}, ["sandbox"]),
        ({"editor": {"sandbox": False, "noSandbox": True}}, ["no_sandbox"]),
    ],
)
def test_the_strongest_source_decides_on_the_sandbox(settings_from, sources, switched_on):
    settings = settings_from(**sources)
    assert [name for name in ("sandbox", "no_sandbox") if getattr(settings, name)] == switched_on


@pytest.mark.parametrize(
    ("sources", "complaint"),
    [
        ({"flags": {"auto": True, "mode": "edits"}}, "--auto means auto mode, but --mode is edits"),
        ({"config": 'auto = true\nmode = "manual"'}, "but mode in .*config.toml is manual"),
        ({"variables": {"SANDBOX": "1", "NO_SANDBOX": "1"}}, "AGENT_LS_SANDBOX contradicts AGENT_LS_NO_SANDBOX"),
        ({"flags": {"mode": "all"}}, "--mode cannot be 'all'"),
    ],
)
def test_a_wrong_source_is_named(settings_from, sources, complaint):
    with pytest.raises(UsageError, match=complaint):
        settings_from(**sources)


async def test_edits_mode_asks_about_a_command_and_not_about_a_change(start, model):
    user = start(mode="edits", allow_shell=True)
    model.script(call("write_file", **WRITE), call("run_command", command="touch b"), say("ok"))
    await user.says("go")
    assert [approval["tool"] for approval in user.approvals] == ["run_command"]


async def test_edits_mode_asks_about_a_secret(start, model):
    user = start(mode="edits")
    model.script(call("write_file", path=".env", content="A=1\n"), say("ok"))
    await user.says("go")
    assert "secret_file" in user.approvals[0]["categories"]


def test_the_answer_edits_allows_this_change_and_the_next(cli, model, root):
    model.script(call("write_file", **WRITE), call("write_file", path="b.txt", content="b\n"), say("ok"))
    done = cli("--repl", "--base-url", model.url, stdin="go\nedits\n")
    assert "edits  yes, and switch to edits mode" in done.stdout
    assert sorted(path.name for path in root.iterdir()) == ["a.txt", "b.txt"]


def test_edits_is_no_answer_about_a_command(cli, model, root):
    model.script(call("run_command", command="touch b"), say("ok"))
    done = cli("--repl", "--allow-shell", "--base-url", model.url, stdin="go\nedits\nn\n")
    assert "switch to edits mode" not in done.stdout
    assert not (root / "b").exists()
