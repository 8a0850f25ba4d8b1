"""An editor with no plugin: a bare Neovim, with nothing but its built-in LSP client."""

import json
import subprocess
import sys

import pytest
from lsprotocol import types

from agent_ls.lsp.actions import code_actions
from agent_ls.ports import Buffer
from tests.support.model_server import say, stall
from tests.support.requirements import program
from tests.support.user import until

SOURCE = "# Make it\n# subtract.\ndef f(a, b):\n    return a + b  # not plus\n"

_PRELUDE = """
local seen = { menus = {}, messages = {} }
local picks = {}
vim.cmd.edit('f.py')
local buffer = vim.api.nvim_get_current_buf()
vim.ui.select = function(items, options, choose)
  local labels = vim.tbl_map(options.format_item or tostring, items)
  table.insert(seen.menus, { prompt = options.prompt, labels = labels })
  local wanted = table.remove(picks, 1)
  choose(wanted and vim.iter(items):find(function(item) return options.format_item(item):find(wanted, 1, true) end))
end
vim.notify = function(text) table.insert(seen.messages, text) end
local function wait(condition) assert(vim.wait(30000, condition), vim.inspect(seen)) end
local id = vim.lsp.start({ name = 'agent-ls', cmd = vim.json.decode(arg[1]), root_dir = vim.fn.getcwd() })
wait(function() return vim.lsp.get_client_by_id(id).initialized end)
local function act(...)
  local before = #seen.menus
  picks = { ... }
  vim.lsp.buf.code_action()
  wait(function() return #seen.menus > before end)
end
local function wait_for_message() wait(function() return #seen.messages > 0 end) end
"""


@pytest.fixture
def neovim(model, write, root, tmp_path):
    def run(steps):
        write("f.py", SOURCE)
        ending = "seen.lines = vim.api.nvim_buf_get_lines(buffer, 0, -1, true); io.write(vim.json.encode(seen))"
        (tmp_path / "steps.lua").write_text(f"{_PRELUDE}\n{steps}\n{ending}")
        server = json.dumps([sys.executable, "-m", "agent_ls", "--stdio", "--base-url", model.url])
        command = [program("nvim", "neovim"), "--clean", "-n", "--headless", "-l", tmp_path / "steps.lua", server]
        done = subprocess.run(command, cwd=root, capture_output=True, text=True, stdin=subprocess.DEVNULL)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    return run


def test_listing_runs_no_model(neovim, model):
    (menu,) = neovim("act()")["menus"]
    assert menu["labels"] == [
        f"agent-ls: {title}" for title in ("Fix this problem", "Explain", "Do what this comment says")
    ]
    assert model.requests == []


@pytest.mark.parametrize(("answer", "operator"), [("Allow once", "-"), ("Deny", "+")])
def test_a_comment_is_carried_out_after_approval(neovim, model, root, answer, operator):
    model.script(say(SOURCE.replace("a + b", "a - b")))
    seen = neovim(f"act('comment', '{answer}'); wait_for_message()")
    assert "Make it subtract." in model.dialogue[0][1]
    assert "+    return a - b" in seen["menus"][1]["prompt"]
    assert seen["lines"][3] == f"    return a {operator} b  # not plus"
    assert (root / "f.py").read_text() == SOURCE
    assert "tools" not in model.requests[0]


def test_a_long_answer_opens_as_a_document(neovim, model):
    model.script(say("It adds.\n\nThat is all."))
    steps = """act('Explain')
    wait(function() return vim.fn.bufnr('answer-') > 0 end)
    buffer = vim.fn.bufnr('answer-')"""
    assert neovim(steps)["lines"] == ["It adds.", "", "That is all."]


def test_a_running_turn_can_be_stopped(neovim, model):
    model.script(stall("Thinking"))
    steps = "act('Fix'); wait(function() return vim.lsp.status():find('Working') end); act('Stop'); wait_for_message()"
    assert neovim(steps)["messages"][0].endswith("Stopped.")


def listed(line, *, diagnostics=(), **context):
    here = types.Range(types.Position(line, 0), types.Position(line, 0))
    problems = [types.Diagnostic(here, message) for message in diagnostics]
    params = types.CodeActionParams(
        types.TextDocumentIdentifier("u"), here, types.CodeActionContext(problems, **context)
    )
    return [each.command.arguments[0]["text"] for each in code_actions(params, Buffer("u", SOURCE, 1), can_stop=False)]


def test_moving_the_cursor_offers_only_a_fix_for_a_real_problem():
    automatic = types.CodeActionTriggerKind.Automatic
    assert listed(0, trigger_kind=automatic) == []
    assert listed(3, diagnostics=["bad"], trigger_kind=automatic) == ["Fix this problem.\nLine 4: bad"]


def test_actions_on_save_get_nothing_and_a_trailing_comment_counts():
    assert listed(3, only=["source.fixAll"]) == []
    assert listed(3, only=["refactor"]) == ["Change the code as this comment says: not plus"]


async def test_with_a_plugin_the_turn_runs_in_the_chat(launch, model, write):
    editor, path = await launch(), write("f.py", SOURCE)
    editor.open(path)
    model.script(say("It adds."))
    request = {"text": "Why?", "uri": path.as_uri(), "startLine": 3, "endLine": 3}
    await editor.client.workspace_execute_command_async(types.ExecuteCommandParams("agent-ls.startTurn", [request]))
    await until(lambda: editor.events().of("turn_ended"))
    assert {each["sessionId"] for each in editor.envelopes} == {editor.session_id}
    assert model.dialogue == [("user", "Why?\n\nSelected in f.py, lines 3-3:\n```\ndef f(a, b):\n```")]
