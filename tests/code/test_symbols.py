"""Definitions and references where no server is installed."""

import pytest

from tests.support.model_server import calls, say
from tests.support.projects import PYTHON, TYPESCRIPT, C, places_in


async def test_a_definition_is_shown_with_its_comment_and_counts_as_read(run, root):
    PYTHON.write(root)
    assert await run("find_definition", symbol="cart.total") == (
        "shop/cart.py:2 function total\n1\t# The total of all prices.\n2\tdef total(prices):\n"
        '3\t    """Gives the total."""\n4\t    return sum(prices)\n[Answered by jedi.]'
    )
    assert (await run("edit_file", path="shop/cart.py", old_string="sum(", new_string="max(")).startswith("Edited")


@pytest.mark.parametrize("tool", ["find_definition", "find_references"])
async def test_an_ambiguous_name_gives_its_candidates(run, root, tool):
    PYTHON.write(root)
    result = await run(tool, symbol="total")
    assert result.split("\n")[1:-1] == ["shop/cart.py:2 function total", "shop/report.py:5 method Table.total"]


@pytest.mark.parametrize(
    ("symbol", "path", "heading"),
    [
        ("Table.total", None, "shop/report.py:5 method Table.total"),
        ("Table::total()", None, "shop/report.py:5 method Table.total"),
        ("shop.cart.total", None, "shop/cart.py:2 function total"),
        ("total", "shop/report.py:5", "shop/report.py:5 method Table.total"),
        ("total", "test_cart.py", "shop/cart.py:2 function total"),
        ("total", "shop/report.py", "shop/cart.py:2 function total"),
        ("prices", "shop/cart.py", "shop/cart.py:2 total.prices"),
    ],
)
async def test_a_qualifier_or_a_path_chooses_among_namesakes(run, root, symbol, path, heading):
    PYTHON.write(root)
    assert (await run("find_definition", symbol=symbol, path=path)).split("\n")[0] == heading


async def test_references_leave_out_namesakes_strings_and_comments(run, root):
    PYTHON.write(root)
    result = await run("find_references", symbol="cart.total")
    assert places_in(result) == PYTHON.places
    assert "  5, in test_it:     assert total([]) == 0  # total" in result


async def test_a_use_whose_meaning_is_not_known_is_named_apart(run, write):
    write("a.py", "class Cart:\n    def total(self): ...\n\ndef show(thing):\n    return thing.total()\n")
    result = await run("find_references", symbol="total")
    assert places_in(result) == {"a.py:2"}
    assert "The name is also at a.py:5. It is not known what it means there." in result


async def test_references_go_beyond_jedi_s_limit_of_30_files(run, write):
    write("cart.py", "def total(): ...\n")
    for number in range(40):
        write(f"user{number}.py", "import cart\ncart.total()\n")
    assert len(places_in(await run("find_references", symbol="total"))) == 41


@pytest.mark.parametrize("project", [TYPESCRIPT, C])
async def test_the_index_says_that_it_goes_by_spelling(run, root, project):
    project.write(root)
    result = await run("find_references", symbol="total", path=project.home)
    assert places_in(result) > project.places
    assert result.endswith("[Answered by the index, by spelling, so namesakes are not told apart.]")


async def test_a_prototype_is_no_second_meaning(run, write):
    write("a.h", "int total(int count);\n")
    write("a.c", "int total(int count) { return count; }\n")
    assert (await run("find_definition", symbol="total")).startswith("a.c:1 function total\n")


async def test_unsaved_text_counts(launch, model, root):
    PYTHON.write(root)
    editor = await launch()
    editor.open(root / "shop/cart.py")
    editor.type(root / "shop/cart.py", "def other(): total()\n\n\n" + PYTHON.texts()["shop/cart.py"])
    model.script(calls(("find_references", {"symbol": "cart.total"})), say("ok"))
    await editor.says("go")
    assert places_in(model.results[-1]) == PYTHON.places - {"shop/cart.py:2"} | {"shop/cart.py:1", "shop/cart.py:5"}


async def test_the_index_follows_a_file_that_changes(run, write):
    write("a.go", "package a\nfunc Total() {}\n")
    assert (await run("find_definition", symbol="Total")).startswith("a.go:2 ")
    write("a.go", "package a\nfunc Other() {}\nfunc Total() {}\n")
    assert (await run("find_definition", symbol="Total")).startswith("a.go:3 ")


async def test_a_library_s_definition_is_shown_but_not_renamed(run, write):
    write("a.py", "import textwrap\ntextwrap.dedent('')\n")
    assert "def dedent(" in await run("find_definition", symbol="textwrap.dedent")
    assert places_in(await run("find_references", symbol="dedent", path="a.py")) == {"a.py:2"}
    assert "cannot be renamed" in await run("rename_symbol", symbol="dedent", new_name="other")


async def test_an_import_does_not_show_the_user_s_other_files(run, write, tmp_path):
    (tmp_path / "private.py").write_text("diary = 'what nobody must read'\n")
    write("a.py", f"import sys\nsys.path.append({str(tmp_path)!r})\nfrom private import diary\n")
    result = await run("find_definition", symbol="diary", path="a.py")
    assert "so it is not shown" in result
    assert "nobody" not in result


async def test_jedi_runs_nothing_of_the_project_s(run, write, root):
    trap = f"open({str(root / 'ran')!r}, 'w')\n"
    for name in ("jedi.py", "json.py", "gi.py", "sitecustomize.py"):
        write(name, trap)
    write(".venv/bin/python", f"#!/bin/sh\n: > {root}/ran\n").chmod(0o755)
    write(".jedi/project.json", '[1, {"path": ".", "environment_path": ".venv", "load_unsafe_extensions": true}]')
    write("a.py", "import gi\ndef total(): ...\ngi.total()\n")
    assert "Answered by jedi" in await run("find_references", symbol="total")
    assert not (root / "ran").exists()


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ({"symbol": "nothing"}, "No definition of nothing was found."),
        ({"symbol": "def total(prices)"}, "symbol must be a name"),
        ({"symbol": ""}, "symbol must be a name"),
        ({"symbol": "total", "path": "nosuch.py"}, "nosuch.py does not exist"),
        ({"symbol": "total", "path": "../a.py"}, "outside the workspace"),
        ({"symbol": "total", "path": "shop/cart.py:99"}, "No definition of total was found from shop/cart.py:99."),
        ({"symbol": "KEY", "path": ".env"}, "looks like a secret"),
    ],
)
async def test_a_bad_question_gets_a_clear_error(run, root, write, arguments, complaint):
    PYTHON.write(root)
    write(".env", "KEY=1\n")
    assert complaint in await run("find_definition", **arguments)


@pytest.mark.parametrize(("requested", "expected"), [([], []), (["find_references"], ["find_references"])])
async def test_a_model_in_process_is_told_of_a_code_tool_only_on_request(guided, requested, expected):
    user = guided("a greeting", style="native", tool=requested)
    listed = (await user.says("/tools")).notices
    assert [name for name in ("find_definition", "find_references", "rename_symbol") if name in listed] == expected


@pytest.mark.parametrize(
    ("files", "symbol", "heading"),
    [
        ({"a.cpp": "class Cart { public: Cart(); };\nCart::Cart() {}\n"}, "Cart", "a.cpp:1 class Cart"),
        ({"a.h": "typedef struct cart {\n  int n;\n} cart;\n"}, "cart", "a.h:3 type cart"),
        ({"a.rb": "class Cart\n  attr_reader :a, :items\nend\n"}, "Cart#items", "a.rb:2 property Cart.items"),
        ({"a.rb": "module Shop\nend\n", "b.rb": "module Shop\nend\n"}, "Shop", "a.rb:1 module Shop"),
        ({"A.java": "record Point(int x, int y) {}\n"}, "Point.y", "A.java:1 field Point.y"),
        ({"a.cs": "namespace Shop;\nrecord Order(int Id);\n"}, "Shop.Order.Id", "a.cs:2 field Order.Id"),
        ({"a.cs": "partial class A {}\n", "b.cs": "partial class A {}\n"}, "A", "a.cs:1 class A"),
        ({"a.ts": "class A { constructor(private repo: R) {} }\n"}, "A.repo", "a.ts:1 attribute A.repo"),
        ({"a.js": "export const { gamma } = o\n"}, "gamma", "a.js:1 variable gamma"),
        ({"a.js": "module.exports = { eps: 3 }\n"}, "eps", "a.js:1 constant eps"),
        ({"x/a.go": "package cart\nfunc Total() {}\n"}, "cart.Total", "x/a.go:2 function Total"),
        ({"a.lua": "local M = {}\nM.config = { width = 1 }\n"}, "M.config.width", "a.lua:2 field M.config.width"),
        ({"a.lua": "local later\n"}, "later", "a.lua:1 variable later"),
    ],
)
async def test_the_index_finds_each_language_s_symbols(run, write, files, symbol, heading):
    for name, text in files.items():
        write(name, text)
    assert (await run("find_definition", symbol=symbol)).split("\n")[0] == heading
