"""The guided style's own logic: what it finds, what it lets through, and what it does without the model."""

import pytest
from agent_ls.guided.move import Move
from agent_ls.guided.outline import definitions, outline
from agent_ls.guided.references import after_deletion, after_move
from agent_ls.guided.removing import without_function
from agent_ls.guided.review import objection
from agent_ls.guided.symbols import with_identifier_renamed
from agent_ls.guided.tidy import keeping, tidied, with_standard_imports
from agent_ls.guided.units import Unit, units_of

from agent_ls.guided import adding, callers, docstrings, ranking, suites
from agent_ls.guided.project import Project
from agent_ls.guided.request import Request

PROJECT = Project(
    {
        "README.md": "Shipping costs and prices.",
        "shop/cart.py": "def shipping_cost(weight):\n    return 5\n",
        "shop/util.py": "def slug(text):\n    return text\n",
        "web/util.py": "",
        "tests/test_cart.py": "import unittest\n\ndef test_a():\n    pass\n\ndef test_shipping():\n    assert 1 == 5\n",
    }
)
CODE = "import os\n\n\ndef one():\n    # Why.\n    return 'a'\n\n\ndef two():\n    return 2\n"
RUST = "impl<T> A<T> {\n    fn new() {}\n}\n"


def request(text):
    return Request(text, "", [], PROJECT.named_in(text), [], [], None)


@pytest.mark.parametrize(
    ("text", "named"),
    [("copy web/util.py to Cart.py.", ["web/util.py", "shop/cart.py"]), ("see mycart.py, cart.pyc, x/cart.py", [])],
)
def test_named_files_are_found_in_order(text, named):
    assert PROJECT.named_in(text) == named


def test_what_a_request_says_about_files():
    assert PROJECT.path_like_words("ignore *.log and os.path in new/a.py") == ["new/a.py"]
    assert request("make cart.py log like in web/util.py").targets == ["shop/cart.py"]
    assert request("add tax and say so in the docs. Don't touch the tests").further_kinds(PROJECT) == [["README.md"]]


def test_a_definition_outranks_a_mention():
    units = [unit for name, text in PROJECT.texts.items() for unit in units_of(name, text, 1000)]
    found = ranking.scores(units, request("shipping should cost 7").query)
    assert units[found.index(max(found))].file == "shop/cart.py"


@pytest.mark.parametrize(
    "code",
    [
        "async def f(x):",
        "export const f = async (x) => {",
        "  static f(x = 1) {",
        "static const char *f(int x)\n{",
        "func (s *S) f() error {",
        "pub fn f() {",
        "f() {",
    ],
)
def test_definitions_in_several_languages(code):
    assert definitions(f"if (a) {{\n  g(b);\n}}\n{code}\n") == ["f"]


def test_a_long_class_is_cut_into_its_methods_without_its_last_brace():
    methods = [f"  m{number}() {{\n    a();\n\n    b();\n  }}\n" for number in range(80)]
    text = "class A {\n  x = 1;\n\n" + "\n".join(methods) + "}\n"
    units = units_of("a.js", text, 3000)
    assert [unit.text.rstrip() for unit in units[1:-1]] == [method.rstrip() for method in methods]
    assert outline(text)[-1].span == units[-2].span


@pytest.mark.parametrize(
    ("written", "request_text", "change"),
    [
        ('import os\n\ndef one():\n    return "a"\n\ndef two():\n    return 3  # Changed this line', "", ("2", "3")),
        ("def two():\n    return 3\n\n# Example usage\nprint(two())", "", ("2", "3")),
        (CODE.replace("'a'\n\n", "'b'\n"), "", ("'a'", "'b'")),
        ("def three():\n    return 3", "", ("2\n", "2\n\n\ndef three():\n    return 3\n")),
        (CODE + "\ndef three():\n    pass", "", ("2\n", "2\n\n\ndef three():\n    pass\n")),
        (CODE.replace("import os\n\n\n", ""), "", ("", "")),
        (CODE.replace("import os\n\n\n", ""), "remove the import", ("import os\n\n\n", "")),
    ],
)
def test_accidents_are_taken_out_of_a_rewrite(written, request_text, change):
    assert tidied(CODE, written, request_text) == CODE.replace(*change)


@pytest.mark.parametrize(
    ("wish", "left"), [("remove the print", ""), ("remove it, with a comment", "# Removed print\n")]
)
def test_no_remark_takes_the_place_of_removed_code(wish, left):
    assert tidied("a = 1\nprint(a)\nb = 2\n", "a = 1\n# Removed print\nb = 2\n", wish) == f"a = 1\n{left}b = 2\n"


@pytest.mark.parametrize(
    ("name", "old", "new", "request_text", "expected"),
    [
        ("f.py", CODE, CODE, "", "it changed nothing"),
        ("f.py", CODE, CODE.replace("2", "(2"), "", "it had a syntax error"),
        ("f.js", "f(1);\n", "f(1 2);\n", "", "it had a syntax error"),
        ("f.c", "int a = 1;\n", "int a = 2\nint b;\n", "", "it had a syntax error"),
        ("f.py", CODE, CODE + "# The rest of the code.\n", "", "it replaced code by a placeholder"),
        ("f.py", CODE, CODE.replace("2", "LIMIT"), "", "it used LIMIT, which is not defined"),
        ("f.py", CODE, CODE + "def one():\n    pass\n", "", "it repeated a definition"),
        ("f.py", CODE, CODE.replace("2", "await one()"), "", "it had a syntax error"),
        ("f.rs", RUST, RUST + RUST.replace("A<", "B<"), "", None),
        ("f.rs", RUST, RUST + RUST.replace("A<T> {", "Make for A<T> {"), "", None),
        ("f.rs", RUST, RUST + RUST, "", "it repeated a definition"),
        ("f.py", CODE, CODE[: CODE.index("def two")], "fix one", "it dropped code"),
        ("f.py", CODE, CODE[: CODE.index("def two")], "remove two", None),
    ],
)
def test_a_rewrite_is_checked(name, old, new, request_text, expected):
    assert objection(name, old, new, request_text) == expected


def test_a_missing_standard_import_is_added():
    assert with_standard_imports("f.py", CODE, CODE.replace("2", "math.pi")).startswith("import math\nimport os\n")


@pytest.mark.parametrize(
    ("name", "move", "before", "after"),
    [
        (
            "src/a.js",
            ("src/u.js", "lib/p.js"),
            "require('./u'); import './u.js'",
            "require('../lib/p'); import '../lib/p.js'",
        ),
        ("lib/p.js", ("src/u.js", "lib/p.js"), "require('./other')", "require('../src/other')"),
        ("a.c", ("u.h", "p.h"), '#include "u.h"\n#include "menu.h"', '#include "p.h"\n#include "menu.h"'),
        ("README.md", ("u.sh", "bin/u.sh"), "Run u.sh or ./u.sh.", "Run bin/u.sh or ./bin/u.sh."),
        (
            "k/a.py",
            ("k/u.py", "k/p.py"),
            "from k.u import a\nfrom .u import b\nu = 1",
            "from k.p import a\nfrom .p import b\nu = 1",
        ),
        ("a.py", ("u.py", "p.py"), "import u\nu.f(menu.x)", "import p\np.f(menu.x)"),
        ("a.py", ("u.py", "p.py"), "import u\nyield from u.f()", "import p\nyield from p.f()"),
        ("a.py", ("src/u.py", "lib/u.py"), "from src.u import f", "from lib.u import f"),
        ("t/a.py", ("src/k/u.py", "src/k/p.py"), "import os, k.u\npatch('k.u.f')", "import os, k.p\npatch('k.p.f')"),
        ("k/a.py", ("k/u.py", "m/u.py"), "from .u import f  # Why.", "from m.u import f  # Why."),
        ("k/a.py", ("k/u.py", "k/m/u.py"), "from .u import f\nfrom . import u", "from .m.u import f\nfrom .m import u"),
        ("k/a.py", ("k/u.py", "k/p.py"), "from . import b, u\nu.f()", "from . import b, p\np.f()"),
        ("a.py", ("k/u.py", "k/p.py"), "from k import u\nu()", "from k import u\nu()"),
        ("a.py", ("k/u.py", "k/p.py"), "import k, j\nk.u.f(k.u(), j.u.f)", "import k, j\nk.p.f(k.u(), j.u.f)"),
        ("a.py", ("src/k/u.py", "src/k/m/u.py"), "import k as j\nj.u.f()", "import k as j\nj.m.u.f()"),
        ("k/a.py", ("k/s/u.py", "k/s/p.py"), "from . import s\ns.u.f()", "from . import s\ns.p.f()"),
        ("a.py", ("k/s", "k/t", True), "import k.b\nk.s.u.f()", "import k.b\nk.t.u.f()"),
        ("a.py", ("k/u.py", "m/u.py"), "import k  # Why.\nk.u.f()", "import m.u\nimport k  # Why.\nm.u.f()"),
        ("a.py", ("k/u.py", "m/u.py"), "import k, k.u\nk.u.f()", "import k, m.u\nm.u.f()"),
        ("a.py", ("k/s", "m/s", True), "import k.s.u\nk.s.u.f(k.s.v.x)", "import m.s.u\nm.s.u.f(m.s.v.x)"),
        ("a.py", ("k/u.py", "k/u/core.py"), "import k.u\nk.u.f()", "import k.u.core\nk.u.core.f()"),
        ("a.py", ("k/u.py", "k/u/core.py"), "import k\nk.u.f()", "import k\nk.u.core.f()"),
        ("m/u.py", ("k/u.py", "m/u.py"), "from .a import f\nfrom . import b", "from k.a import f\nfrom k import b"),
        ("a.py", ("k/u.py", "m/u.py"), "from k import b, u as v", "from k import b\nfrom m import u as v"),
        ("a.py", ("k/u.py", "u.py"), "from k import u\nfrom os import u", "import u\nfrom os import u"),
        (
            "a.py",
            ("k", "m", True),
            "import k.u\nfrom k import v\nk.u.f(k2.x)",
            "import m.u\nfrom m import v\nm.u.f(k2.x)",
        ),
        ("m/a.py", ("k", "m", True), "from .u import f\nimport k2, u", "from .u import f\nimport k2, u"),
        ("m/k/a.js", ("k", "m/k", True), "require('./u'); require('../b')", "require('./u'); require('../../b')"),
        ("a.js", ("k", "m/k", True), "require('./k/u'); require('./k')", "require('./m/k/u'); require('./m/k')"),
        ("README.md", ("k", "m", True), "k is in k/, not x/k/. Run ./k/u", "k is in m/, not x/k/. Run ./m/u"),
    ],
)
def test_references_follow_a_moved_file(name, move, before, after):
    assert after_move(name, before, Move(*move)) == after


@pytest.mark.parametrize(
    ("text", "files", "command"),
    [
        ("`make check` fails", {}, "make check"),
        ("Run the tests with python3 -m unittest test_cart.", {}, "python3 -m unittest test_cart"),
        ("run pytest -q tests/test_cart.py::test_a and fix it", {}, "pytest -q tests/test_cart.py::test_a"),
        ("test it using npm run test, please", {}, "npm run test"),
        ("run the tests with pytest", {}, "pytest"),
        ("the tests fail with python 3.12", {}, "python3 -m unittest discover -s tests"),
        ("run the tests with python", {}, "python3 -m unittest discover -s tests"),
        ("", {"README.md": "go test it's the way\n\n    ./run tests  # all\n"}, "./run tests"),
        ("", {"package.json": '{"scripts": {"test": "x"}}'}, "npm test"),
        ("", {}, "python3 -m unittest discover -s tests"),
    ],
)
def test_the_test_command_is_found(text, files, command):
    assert suites.command_for(request(text), Project(PROJECT.texts | files)) == command


def test_the_failing_test_is_found_by_its_line():
    assert (
        suites.failing_test('File "tests/test_cart.py", line 7', PROJECT) == "def test_shipping():\n    assert 1 == 5"
    )


def test_references_to_a_namesake_of_the_moved_file_stay():
    script, module = "require('./b/index.js') // b/a/index.js, index.js", "from .utils import g"
    assert after_move("x.js", script, Move("a/index.js", "a/main.js", has_namesake=True)) == script
    assert after_move("b/x.py", module, Move("a/utils.py", "a/helpers.py", has_namesake=True)) == module


def test_a_library_that_is_called_like_a_moved_module_stays():
    move = Move("k/json.py", "k/coding.py", is_in_a_package=True)
    assert after_move("k/a.py", "import json\nfrom .json import f", move) == "import json\nfrom .coding import f"


def test_a_common_word_is_renamed_in_code_only():
    text = 'class Cart:  # A Cart, see `Cart`.\n    x = Cart.load("Cart is empty")\n'
    expected = 'class Basket:  # A Cart, see `Basket`.\n    x = Basket.load("Cart is empty")\n'
    assert with_identifier_renamed("a.py", text, "Cart", "Basket") == expected


@pytest.mark.parametrize(
    ("text", "targets"),
    [
        ("fix cart.py, but don't touch web/util.py", ["shop/cart.py"]),
        ("Use the slug function from shop/util.py in cart.py", ["shop/cart.py"]),
        ("README.md says that shipping is free. Leave web/util.py alone", []),
        ("test_cart.py fails", []),
        ("remove the loop from cart.py", ["shop/cart.py"]),
        ("remove the unused import from cart.py", ["shop/cart.py"]),
        ("take the debug call out from cart.py", ["shop/cart.py"]),
        ("add a flag to cart.py that prints the title from README.md", ["shop/cart.py"]),
        ("add a test to test_cart.py that fails for 0", ["tests/test_cart.py"]),
    ],
)
def test_a_named_file_is_not_always_one_to_change(text, targets):
    assert request(text).targets == targets


def test_a_kind_of_file_that_is_only_mentioned_is_not_changed():
    assert request("shipping is 5 and the readme promises 7").further_kinds(PROJECT) == []


@pytest.mark.parametrize(
    ("written", "kept"), [("check(b)\n", "check(a)\ncheck(b)\n"), ("check(a, b)\n", "check(a, b)\n")]
)
def test_more_of_the_same_does_not_replace_the_first(written, kept):
    assert keeping(["check(a)\n"], "x\ncheck(a)\ny\n", f"x\n{written}y\n") == f"x\n{kept}y\n"


@pytest.mark.parametrize(
    ("wish", "opening"),
    [
        ("Add an async method that fetches it", "async def"),
        ("Add a size property", "@property\ndef"),
        ("Add a method that doubles the size property", "def"),
        ("Add a static method to parse it", "@staticmethod\ndef"),
    ],
)
def test_a_new_method_opens_as_the_kind_that_was_asked_for(wish, opening):
    assert adding.opening_words(Unit("a.py", range(1), "", False, ("A",)), wish) == opening


DOCUMENTED = 'def f():\n    """Short.\n\n' + "    More.\n" * 5 + '    """\n    return 1\n'


@pytest.mark.parametrize(
    ("old", "change"),
    [
        (DOCUMENTED, ("def f", "def g")),
        (DOCUMENTED, ("return 1\n", "return 1\n\nclass B:\n    def f(self):\n        pass\n")),
        (f"class E(Exception): pass\n\n{DOCUMENTED}", ("class E", "class F")),
        (f'def e():\n    """One."""  # noqa\n    return 0\n\n{DOCUMENTED}', ("return 0", "return 2")),
    ],
)
def test_a_long_docstring_comes_back_to_its_own_definition(old, change):
    shown = docstrings.folded(old)
    assert "More." not in shown
    assert docstrings.unfolded(shown.replace(*change), old) == old.replace(*change)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("LIB = a.c src/b.c c.c\n", "LIB = a.c c.c\n"),
        ("LIB := $(MORE) a.c \\\n\tsrc/b.c\nX = 1\n", "LIB := $(MORE) a.c\nX = 1\n"),
        ("LIB += src/b.c a.c src/b.cc.c\n", "LIB += a.c src/b.cc.c\n"),
        ("MAIN = src/b.c\n", None),
        ("COPY = cp a.c src/b.c\n", None),
        ("b: a.c src/b.c\n\tcc a.c src/b.c\n", None),
    ],
)
def test_a_deleted_file_leaves_only_a_makefiles_lists(before, after):
    assert after_deletion("Makefile", before, "src/b.c") == (after or before)
    assert after_deletion("notes.txt", before, "src/b.c") == before


SCRIPT = "function one() {\n}\n\n// Why.\nfunction two() {\n}\n\nmodule.exports = { one, two };\n"


@pytest.mark.parametrize(
    ("code", "wish", "rest"),
    [
        (SCRIPT, "Nothing calls two() now, get rid of it.", "function one() {\n}\n\nmodule.exports = { one };\n"),
        (SCRIPT, "delete the one function", "// Why.\nfunction two() {\n}\n\nmodule.exports = { two };\n"),
        (CODE, "Remove `one` from a.py", "import os\n\n\ndef two():\n    return 2\n"),
        (CODE, "drop the unused two()", "import os\n\n\ndef one():\n    # Why.\n    return 'a'\n"),
        (CODE + "\n\nx = one()\n", "remove one()", None),
        (CODE, "remove one", None),
        (CODE, "remove the comment from one()", None),
        (CODE, "one() has a comment, remove it", None),
        (CODE, "remove one() and add three()", None),
        (CODE, "don't remove one()", None),
    ],
)
def test_an_unused_function_is_removed_only_when_just_that_is_asked(code, wish, rest):
    removal = without_function(Project({"a.py": code}), "a.py", wish)
    assert (removal and removal[1]) == rest


def test_a_function_that_another_file_uses_is_not_removed_by_the_program():
    assert without_function(Project({"a.py": CODE, "b.py": "from a import one\n"}), "a.py", "remove one()") is None


@pytest.mark.parametrize(
    ("name", "code"),
    [("a.py", 'print(f"cap {NAME()} {{cap}} {NAME}", "{cap}")'), ("a.js", "say(`Wear a cap, ${NAME(x)}`, NAME)")],
)
def test_a_name_in_a_string_is_renamed_only_where_it_is_code(name, code):
    assert with_identifier_renamed(name, code.replace("NAME", "cap"), "cap", "up") == code.replace("NAME", "up")


def test_calls_of_a_constructor_and_a_method_are_checked_without_self():
    code = "class Box:\n def __init__(self{0}): self.fill()\n def fill(self{0}): pass\nBox()\nother.fill()\n"
    assert callers.warnings_after(Project({"a.py": code.format(", size")}), {"a.py": code.format("")}) == [
        "These calls no longer fit the parameters of Box: a.py:4.",
        "These calls no longer fit the parameters of fill: a.py:2.",
    ]
