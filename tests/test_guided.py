"""The guided style's own logic: locating and reviewing."""

import pytest

from agent_ls.agent.guided.locate import Project, region
from agent_ls.agent.guided.review import objection, tidied
from agent_ls.workspace.diff import split_lines

PROJECT = Project(
    {
        "README.md": "Shipping costs and prices.",
        "shop/cart.py": "def shipping_cost(weight):\n    return 5\n",
        "shop/util.py": "def slug(text):\n    return text\n",
        "web/util.py": "",
        "tests/test_cart.py": "def test_shipping_cost():\n    assert shipping_cost(1) == 5\n",
    }
)
CODE = "def one():\n    return 1\n\n\ndef two():\n    return 2\n"


@pytest.mark.parametrize(
    ("request_text", "named"),
    [("copy web/util.py to Cart.py.", ["web/util.py", "shop/cart.py"]), ("see mycart.py, cart.pyc, x/cart.py", [])],
)
def test_named_files_are_found_in_order(request_text, named):
    assert PROJECT.named_in(request_text) == named


def test_the_definition_outranks_its_tests_and_prose():
    assert PROJECT.ranked("shipping should cost 7")[0] == "shop/cart.py"


def test_a_long_file_gives_the_fitting_or_selected_definition():
    lines = split_lines("".join(f"def step_{name}():\n    pass\n\n" for name in ("wash", "dry", "fold")))
    assert region(lines, "drying is broken in step_dry", 40) == range(3, 6)
    assert region(lines, "drying", 40, at=range(1, 2)) == range(3)
    assert region(lines, "drying", 400) == range(9)


@pytest.mark.parametrize(
    ("new", "request_text", "expected"),
    [
        (CODE.replace("\n\n\n", "\n\n").rstrip(), "", "it changed nothing"),
        (CODE.replace("1", "(1"), "", "it had a syntax error"),
        ("def one():\n    return 11\n# ... rest of the code", "", "it replaced code by a placeholder"),
        ("def one():\n    return 11", "fix one", "it dropped code"),
        ("def one():\n    return 1", "remove two", None),
        (CODE.replace("two", "second"), "rename it", None),
    ],
)
def test_a_rewrite_is_checked(new, request_text, expected):
    assert objection("f.py", CODE, tidied(CODE, new), request_text) == expected
