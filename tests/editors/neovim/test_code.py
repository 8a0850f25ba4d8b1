"""Real language servers, reached through real Neovim."""

import pytest

from tests.support import neovim
from tests.support.model_server import calls, edit, read, say
from tests.support.neovim import on_both_versions
from tests.support.projects import SERVERS, command_of, places_in

nvim, version = neovim.nvim, neovim.version

FILETYPES = {"basedpyright": ["python"], "typescript-language-server": ["typescript"], "clangd": ["c", "cpp"]}
_ENABLE = """
local name, cmd, filetypes = ...
vim.lsp.config(name, { cmd = cmd, filetypes = filetypes, root_dir = vim.fn.getcwd() })
vim.lsp.enable(name)
"""


@pytest.fixture
def project(nvim, root, server):
    """The caller is open, and no other file."""
    project = SERVERS[server][0]
    project.write(root)
    nvim.setup(cmd=[*nvim.cmd, "--mode", "edits"])
    nvim.lua(_ENABLE, server, command_of(server), FILETYPES[server])
    nvim.command(f"edit {project.caller}")
    nvim.until(lambda: nvim.lua("return #vim.lsp.get_clients({ bufnr = 0 }) > 0"))
    return project


@pytest.fixture
def ask(nvim, model):
    def ask(*replies, message="Go."):
        done = f"Done {len(model.requests)}."
        model.script(*replies, say(done))
        nvim.send(message)
        nvim.finishes(done)
        return model.results[-1] if replies else model.requests[-1]["messages"][-1]["content"]

    return ask


def errors_shown(nvim, name):
    script = "return vim.diagnostic.get(vim.fn.bufnr(...), { severity = 1 })"
    return "\n".join(each["message"] for each in nvim.lua(script, name))


@on_both_versions
@pytest.mark.parametrize("server", FILETYPES)
def test_the_editor_s_server_finds_renames_and_checks(server, project, nvim, ask, root):
    symbol = {"symbol": "total", "path": project.home}
    references = ask(calls(("find_references", symbol)))
    assert places_in(references) == project.places
    assert references.endswith(f"[Answered by {server}, in the editor.]")
    assert not nvim.eval(f"bufloaded('{project.home}')")

    renamed = ask(calls(("rename_symbol", symbol | {"new_name": "sum_up"})))
    assert f"came from {server}, in the editor." in renamed
    assert "new errors" not in renamed
    assert project.on_disk(root) == project.texts("sum_up")
    assert ask(calls(("diagnostics", {"path": project.home}))).endswith("[Checked by the editor: 1 file.]")

    edited = ask(edit(project.caller, "* 2", "* missing"))
    assert f"The editor reports new errors:\n{project.caller}:" in edited
    assert "missing" in edited.partition("new errors")[2]
    # The server has heard of the files that are not open, so it objects to nothing else.
    nvim.until(lambda: "missing" in errors_shown(nvim, project.caller))
    nvim.until(lambda: "sum_up" not in errors_shown(nvim, project.caller))
    assert "missing" in ask(message="Hm?").partition(f"Problems reported in {project.caller}:")[2]

    closed = ask(read(project.home), edit(project.home, "return ", "return absent + "))
    assert f"The editor reports new errors:\n{project.home}:" in closed


@pytest.mark.parametrize("server", ["basedpyright"])
def test_unsaved_text_is_renamed_and_stays_unsaved(project, nvim, ask, root):
    nvim.keys("Gocart.total([])<Esc>")
    ask(calls(("rename_symbol", {"symbol": "cart.total", "new_name": "sum_up"})))
    assert nvim.text(project.caller) == project.texts("sum_up")[project.caller] + "cart.sum_up([])"
    assert (root / project.caller).read_text() == project.texts()[project.caller]


@pytest.mark.parametrize("server", ["basedpyright", "clangd"])
def test_the_server_hears_of_a_change_to_a_file_that_is_not_open(server, project, nvim, ask):
    name, old = ("cart.h", "int total(") if server == "clangd" else (project.home, "def total(")
    ask(read(name), edit(name, old, old.replace("total", "another")))
    nvim.until(lambda: "total" in errors_shown(nvim, project.caller))
    nvim.send("/undo")
    nvim.until(lambda: not errors_shown(nvim, project.caller))


@pytest.mark.parametrize("server", ["clangd"])
def test_a_lent_file_that_the_server_attaches_to_stays_open_in_it(project, nvim, ask):
    (client,) = nvim.lua("return vim.tbl_map(function(client) return client.id end, vim.lsp.get_clients())")
    nvim.command(f"noautocmd edit {project.home}")
    ask(calls(("find_references", {"symbol": "total", "path": project.home})))
    nvim.go_to(project.home)
    nvim.lua("vim.lsp.buf_attach_client(0, ...); require('agent-ls.other_servers.lending').take_back()", client)
    nvim.keys("Goint wrong = missing;<Esc>")
    nvim.until(lambda: "missing" in errors_shown(nvim, project.home))


@pytest.mark.parametrize("server", ["basedpyright"])
def test_the_server_hears_of_what_a_command_has_changed(project, nvim, ask):
    nvim.send("/mode auto")
    nvim.finishes("auto")
    ask(calls(("run_command", {"command": f"sed -i s/total/another/ {project.home}"})))
    nvim.until(lambda: "total" in errors_shown(nvim, project.caller))
