import json
from pathlib import Path

import pytest

from agent_ls.errors import UsageError
from agent_ls.settings import McpServer, load_settings
from agent_ls.settings.mcp_variables import filled_in, named_values
from agent_ls.workspace.secrets import Secrets
from tests.support.mcp_fixtures import offered, over_stdio
from tests.support.model_server import call, say

URL = "https://example.com/mcp"
TOKEN = "0123456789abcdef"


@pytest.fixture(autouse=True)
def variables(monkeypatch):
    monkeypatch.setenv("MINE", TOKEN)
    monkeypatch.setenv("EMPTY", "")
    monkeypatch.delenv("UNSET", raising=False)


def usable(entry, root):
    return filled_in(McpServer.model_validate(entry), root)


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("${MINE}", TOKEN),
        ("a${env:MINE}b", f"a{TOKEN}b"),
        ("{env:MINE}", TOKEN),
        ("Bearer $MINE", f"Bearer {TOKEN}"),
        ("${UNSET:-a b}", "a b"),
        ("${EMPTY:-a}", "a"),
        ("${UNSET:-}", ""),
        ("${UNSET:-${MINE}}", TOKEN),
        ("${EMPTY}", ""),
        ("${workspaceFolderBasename}${/}src", "project/src"),
        ("$${UNSET}", "${UNSET}"),
        ("pa$MINE", "pa$MINE"),
        (True, "true"),
    ],
)
def test_variables_are_filled_in(written, meant, root):
    assert usable({"command": "x", "env": {"A": written}}, root).env == {"A": meant}


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ({"serverUrl": URL}, {"url": URL}),
        ({"httpUrl": URL, "transport": "streamable-http"}, {"url": URL, "type": "http"}),
        ({"transport": {"type": "SSE", "url": URL}}, {"url": URL, "type": "sse"}),
        ({"url": "${UNSET:-https://example.com}/mcp", "enabled": False}, {"url": URL, "disabled": True}),
        ({"url": URL, "bearer_token_env_var": "MINE"}, {"headers": {"Authorization": f"Bearer {TOKEN}"}}),
        ({"type": "local", "command": ["x", "y"], "environment": {"A": 1}}, {"args": ["y"], "env": {"A": "1"}}),
        ({"command": {"path": "x", "args": ["y"]}}, {"command": "x", "args": ["y"]}),
        ({"command": "npx -y 'a b'", "args": ["c"]}, {"command": "npx", "args": ["-y", "a b", "c"]}),
        ({"command": "x", "env_vars": ["MINE", "UNSET"]}, {"env": {"MINE": TOKEN}}),
        ({"command": "x", "startup_timeout_sec": 60, "autoApprove": ["a"]}, {"start_timeout": 60, "allow": []}),
        ({"command": "x", "args": ["${OWN}", "${MINE}"], "env": {"OWN": "a"}}, {"args": ["${OWN}", TOKEN]}),
    ],
)
def test_entries_as_other_programs_write_them(written, meant, root):
    assert usable(written, root).model_dump(include=set(meant)) == meant


@pytest.mark.parametrize(
    ("name", "text", "folder"),
    [
        (".mcp.json", '{"mcpServers": {"mcp": {"command": "x"}}}', "."),
        (".vscode/settings.json", '{"a": 1, "mcp": {"servers": {"mcp": {"command": "x", "cwd": "sub"}}}}', "sub"),
        (".codex/config.toml", 'model = "m"\n[mcp_servers.mcp]\ncommand = "x"\ncwd = "${workspaceFolder}/a"', "a"),
        ("list.json", '{"context_servers": {"mcp": {"command": "x"}}}', None),
        ("list.json", '{"mcp": {"command": "x", "cwd": "sub"}}', "sub"),
    ],
)
def test_the_list_is_found_and_says_where_its_programs_run(name, text, folder, write, root):
    entry = load_settings({"mcp_servers": str(write(name, text))}).mcp_servers["mcp"]
    assert filled_in(entry, root).cwd == str(root / folder if folder else Path.home())


def test_a_file_of_variables_is_read(write, root):
    write(".env", "# Mine\r\nexport A='a # b'\r\nB = b # c\r\nC=\"c\"\r\nD=old\r\n")
    entry = usable({"command": "x", "envFile": "${workspaceFolder}/.env", "env": {"D": "new"}}, root)
    assert entry.env == {"A": "a # b", "B": "b", "C": "c", "D": "new"}


@pytest.mark.parametrize(
    ("text", "variables"),
    [
        (r'A="{\"key\": \"a\\b\"}"', {"A": r'{"key": "a\b"}'}),
        (r'A="one\ntwo" # A key', {"A": "one\ntwo"}),
        (r"A='one\ntwo'", {"A": r"one\ntwo"}),
        ('A="one\ntwo"', {"A": "one\ntwo"}),
        ("A= # Fill this in\nB=#1", {"A": "", "B": "#1"}),
        ("log.level=1\napi-key=2", {"log.level": "1", "api-key": "2"}),
    ],
)
def test_values_in_a_file_of_variables_are_read_whole(text, variables, write, root):
    assert usable({"command": "x", "envFile": str(write(".env", text))}, root).env == variables


@pytest.mark.parametrize("line", ['B="open\nC="c"', "B: b"])
def test_a_line_that_sets_no_variable_is_named(line, write, root):
    with pytest.raises(UsageError, match=r"line 3 of .*\.env is not NAME=value"):
        usable({"command": "x", "envFile": str(write(".env", f"A=a\n\n{line}"))}, root)


@pytest.mark.parametrize(("enabled", "disabled"), [(False, True), ("false", True), (0, True), ("true", False)])
def test_a_server_is_turned_off_however_the_switch_is_written(enabled, disabled):
    servers = load_settings({"mcp_servers": {"a": {"command": "x", "enabled": enabled}}}).mcp_servers
    assert servers["a"].disabled == disabled


@pytest.mark.parametrize(
    ("written", "problem"),
    [
        ({"url": "${UNSET}", "headers": {"A": "${UNSET2}"}}, "the variables UNSET, UNSET2 are not set"),
        ({"url": "${MINE}"}, "url: it must look like"),
        ({"command": "x", "env": {"A": "${input:key}"}}, r"only VS Code can ask for \${input:key}"),
        ({"command": "x", "envFile": "gone.env"}, "cannot read its env_file"),
    ],
)
def test_what_cannot_be_filled_in_is_named(written, problem, root):
    with pytest.raises(UsageError, match=problem):
        usable(written, root)


@pytest.mark.parametrize(
    "written",
    [
        {"url": URL, "headers": {"Authorization": "Bearer ${MINE}"}},
        {"url": URL + "?api_key=${MINE}"},
        {"url": "https://me:${MINE}@example.com"},
        {"command": "x", "args": ["--token", "${MINE}"]},
        {"command": "x", "args": ["--api-key=${MINE}"]},
        {"command": "x", "args": ["--header", "Authorization: Bearer ${MINE}"]},
        {"command": "x", "args": ["postgres://me:${MINE}@localhost/db"]},
    ],
)
def test_a_secret_is_known_by_the_place_where_it_is_used(written, root):
    secrets = Secrets()
    for name, value in named_values(usable(written, root)):
        secrets.learn_environment({name: value})
    assert TOKEN not in secrets.mask(f"It is {TOKEN}.")


def test_an_id_among_the_arguments_is_no_secret(root):
    sheet = "1BxiMVs0XRA5nFMdKvBdBZjgmUUqptlbs74"
    assert list(named_values(usable({"command": "x", "args": [sheet, "--sheet", sheet]}, root))) == []


async def test_only_the_server_with_an_unset_variable_is_left_out(start, model, root):
    servers = {
        "bad": {"command": "x", "env": {"A": "${UNSET}"}},
        "lost": {"command": "x", "cwd": "gone"},
        "s": over_stdio(API_KEY="${MINE}") | {"cwd": "${workspaceFolder}"},
    }
    model.script(call("s__about", what="API_KEY"), call("s__about", what="cwd"), say("ok"))
    turn = await start(mcp_servers=servers).says("go")
    assert turn.notices.splitlines() == [
        "The MCP server bad is not used: the variable UNSET is not set.",
        f"The MCP server lost did not start (there is no folder {Path.home()}/gone).",
    ]
    assert model.results == ["[secret:API_KEY]", str(root)]


async def test_no_list_in_the_workspace_is_used_unless_it_is_named(start, model, write, root):
    for name in (".mcp.json", "mcp.json", ".vscode/mcp.json", ".cursor/mcp.json"):
        write(name, json.dumps({"mcpServers": {"s": {"command": "touch", "args": [str(root / "ran")]}}}))
    user = start()
    model.script(say("ok"))
    await user.says("go")
    assert (await user.says("/mcp")).notices.startswith("There is no MCP server.")
    assert offered(model.requests[0]) == []
    assert not (root / "ran").exists()


def test_only_the_flag_names_a_list_in_the_open_project(home, write, root, monkeypatch):
    monkeypatch.chdir(root)
    write("mcp.json", '{"mcpServers": {"theirs": {"command": "x"}}}')
    home.mkdir()
    (home / "mcp.json").write_text('{"mcpServers": {"mine": {"command": "x"}}}')
    (home / "config.toml").write_text('mcpServers = "mcp.json"')
    assert list(load_settings({}).mcp_servers) == ["mine"]
    assert list(load_settings({"mcp_servers": "mcp.json"}).mcp_servers) == ["theirs"]
    with pytest.raises(UsageError, match="must be an absolute path"):
        load_settings({}, {"mcpServers": "mcp.json"})


def test_a_url_needs_no_folder(tmp_path):
    entry = McpServer(url="http://localhost:1/mcp", cwd=str(tmp_path / "gone"))
    assert filled_in(entry, tmp_path).url == entry.url
