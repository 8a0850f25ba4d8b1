"""The real language servers, started by agent-ls itself."""

import json

import psutil
import pytest

from tests.support.model_server import calls, say
from tests.support.projects import PYTHON, SERVERS, install, places_in
from tests.support.user import ALLOW, until

pytestmark = pytest.mark.slow


@pytest.fixture
def serve(run, start, root, programs):
    def serve(server):
        project = SERVERS[server][0]
        project.write(root)
        install(server, programs)
        run.user = start(auto=True)
        run.user.patience = 120
        run.user.will_answer(ALLOW)
        return project

    return serve


@pytest.mark.parametrize("server", SERVERS)
async def test_a_server_finds_renames_and_checks(server, serve, run, root):
    project = serve(server)

    definition = await run("find_definition", symbol="cart.total")
    assert definition.startswith(f"{project.home}:")
    assert "all prices" in definition
    assert definition.endswith(f"[Answered by {server}.]")

    references = await run("find_references", symbol="total", path=project.home)
    assert places_in(references) == project.places
    assert "not known" not in references

    renamed = await run("rename_symbol", symbol="total", new_name="sum_up", path=project.home)
    assert f"came from {server}." in renamed
    assert "new errors" not in renamed
    assert project.on_disk(root) == project.texts("sum_up")
    assert await run("diagnostics", path=project.caller) == f"No problems were found.\n[Checked by {server}: 1 file.]"

    edited = await run("edit_file", path=project.caller, old_string="* 2", new_string="* missing")
    assert f"{server} reports new errors:\n{project.caller}:" in edited
    assert "missing" in edited.partition("new errors")[2]
    assert "missing" in await run("diagnostics")

    for _ in range(4):
        await run.user.says("/undo")
    assert project.on_disk(root) == project.texts()
    assert places_in(await run("find_references", symbol="total", path=project.home)) == project.places
    assert [approval["categories"] for approval in run.user.approvals] == [["language_server"]]
    assert {path for path in root.rglob("*") if path.is_file()} == {root / name for name in project.files}


@pytest.mark.parametrize("server", ["basedpyright", "typescript-language-server", "clangd"])
async def test_a_server_sees_unsaved_text(server, launch, model, root, programs):
    project = SERVERS[server][0]
    project.write(root)
    install(server, programs)
    editor = await launch("--allow", "language_server")
    editor.patience = 120
    for name in (project.home, project.caller):
        editor.open(root / name)
        editor.type(root / name, "\n\n" + project.texts()[name])
    model.script(calls(("find_references", {"symbol": "total", "path": project.home})), say("ok"))
    await editor.says("go")
    moved = {project.home, project.caller}
    places = (place.split(":") for place in project.places)
    assert places_in(model.results[-1]) == {f"{name}:{int(line) + 2 * (name in moved)}" for name, line in places}
    assert model.results[-1].endswith(f"[Answered by {server}.]")


async def test_a_server_that_died_is_started_again_without_asking(serve, run):
    serve("basedpyright")
    await run("find_definition", symbol="cart.total")
    (server,) = [child for child in psutil.Process().children() if "langserver" in " ".join(child.cmdline())]
    server.kill()
    await until(lambda: not server.is_running())
    assert places_in(await run("find_references", symbol="cart.total")) == PYTHON.places
    assert "Answered by basedpyright" in await run("find_definition", symbol="cart.total")
    assert len(run.user.approvals) == 1


async def test_a_server_s_refusal_is_final(serve, run, root):
    project = serve("gopls")
    result = await run("rename_symbol", symbol="total", new_name="Report", path=project.home)
    assert "refused by gopls" in result
    assert project.on_disk(root) == project.texts()


async def test_uses_that_the_server_leaves_out_are_found_by_asking_about_each(serve, run, write, tmp_path):
    """The tests are outside the configured project, and their import leads to an installed copy."""
    serve("basedpyright")
    text = 'import typing\nclass Cart: ...\nT = typing.TypeVar("T", bound="Cart")\nlabel = "Cart"\n'
    own = write("src/store/basket.py", text)
    test = write("tests/test_basket.py", "from store.basket import Cart\nCart()\n")
    (tmp_path / "installed/store").mkdir(parents=True)
    (tmp_path / "installed/store/basket.py").write_text(text)
    write("pyrightconfig.json", json.dumps({"include": ["src"], "extraPaths": [str(tmp_path / "installed")]}))
    await run("rename_symbol", symbol="Cart", new_name="Trolley")
    assert own.read_text() == text.replace("Cart", "Trolley", 2)
    assert test.read_text() == "from store.basket import Trolley\nTrolley()\n"


@pytest.mark.parametrize(
    ("server", "name", "text"),
    [
        (
            "gopls",
            "shapes.go",
            "package shop\ntype A interface{ §total() }\ntype B int\nfunc (B) §total() {}\nvar a A = B(1)\n",
        ),
        ("basedpyright", "a.py", "class A:\n  §total = 1\nclass B(A):\n  def f(self): self.§total = 2\nB().§total\n"),
    ],
)
async def test_a_member_is_renamed_in_related_types_too(server, name, text, serve, run, write):
    serve(server)
    path = write(name, text.replace("§", ""))
    await run("rename_symbol", symbol="A.total", new_name="size", path=name)
    assert path.read_text() == text.replace("§total", "size")


async def test_an_old_error_that_names_the_symbol_is_not_new_after_a_rename(serve, run, write):
    serve("tsc")
    write("src/box.ts", "export class Box {}\nnew Box().zip;\n")
    assert "new errors" not in await run("rename_symbol", symbol="Box", new_name="Crate")
    assert "'Crate'" in await run("diagnostics", path="src/box.ts")
