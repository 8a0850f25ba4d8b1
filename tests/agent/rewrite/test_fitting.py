"""However the model indents its code, and whatever it repeats, only the range changes. `«»` mark the range."""

from pathlib import Path

import pytest

from agent_ls.agent.rewrite.fitting import fitted
from agent_ls.agent.rewrite.selection import Selection
from agent_ls.agent.rewrite.wording import code_in
from agent_ls.errors import ModelError
from agent_ls.wording import fence_for

METHOD = "class A:\n{}def f(self, n):\n        if n:\n            return 1\n        return 2{}\nB = 3\n"
NEW_METHOD = "class A:\n    def f(self, n):\n        if n:\n            return 5\n        return 2\n\nB = 3\n"
DEDENTED = "def f(self, n):\n    if n:\n        return 5\n    return 2"


def rewritten(marked, code, name="a.py"):
    before, _, rest = marked.partition("«")
    selection = Selection(Path(name), before, *rest.split("»"))
    return selection.replaced_by(fitted(selection, code))


@pytest.mark.parametrize("ends", [("«    ", "\n»"), ("    «", "»\n"), ("  «  ", "»\n")])
@pytest.mark.parametrize(
    "code",
    [
        DEDENTED,
        f"\n{DEDENTED}\n\n",
        DEDENTED.replace("    ", "\t"),
        DEDENTED.replace("    ", "  "),
        DEDENTED.replace("\n", "\n    "),
        "    " + DEDENTED.replace("\n", "\n    "),
        NEW_METHOD,
    ],
)
def test_a_method_gets_the_files_indentation(ends, code):
    assert rewritten(METHOD.format(*ends), code) == NEW_METHOD


@pytest.mark.parametrize(
    ("marked", "code", "result"),
    [
        ("x = f(«a + b», 1)\n", "a - b\n", "x = f(a - b, 1)\n"),
        ("x = f(«a + b», 1)\n", "x = f(a - b, 1)", "x = f(a - b, 1)\n"),
        ("if a:\n    x = «[1]»\n", "[\n    1,\n]", "if a:\n    x = [\n        1,\n    ]\n"),
        ("a = 1\n«b = 2\n»c = 3\n", "", "a = 1\nc = 3\n"),
        ("a = 1\n«b = 2»", "b = 4\n", "a = 1\nb = 4"),
        ("a = 1\n«\nb = 2\n\n»c = 3\n", "b = 4", "a = 1\n\nb = 4\n\nc = 3\n"),
        ("if a:\n    b()\n«c()\n»", "    c()", "if a:\n    b()\n    c()\n"),
        ("def f():\n    a()\n«»\n    b()\n", "log()", "def f():\n    a()\n    log()\n    b()\n"),
        ("def f():\n    «»b()\n", "if x:\n    log()", "def f():\n    if x:\n        log()\n    b()\n"),
        ("def f():\n«»    b()\n", "log()", "def f():\n    log()\n    b()\n"),
        ("def f():\n    a()«»\n", "log()", "def f():\n    a()\n    log()\n"),
        ("def f():\n    a()\n\n«»", "def g():\n    pass", "def f():\n    a()\n\ndef g():\n    pass\n"),
        ("def f():\n    # Add.«»\n    pass\n", "t = 1", "def f():\n    # Add.\n    t = 1\n    pass\n"),
        ("if a:\n    «t» += p\n", "sub += p", "if a:\n    sub += p\n"),
        ("«x = g(a)»  # why\n", "x = g(b)  # why", "x = g(b)  # why\n"),
        (
            "def f():\n«    if p:\n        a()\n»    return 0\n",
            "if p:\n    a()\n    return 0",
            "def f():\n    if p:\n        a()\n        return 0\n    return 0\n",
        ),
        (
            'def f():\n«    q = """\nSELECT 1\n"""\n    a(q)\n»',
            'q = """\nSELECT 1\n"""\nb(q)',
            'def f():\n    q = """\nSELECT 1\n"""\n    b(q)\n',
        ),
        ("x = «»\n", "5", "x = 5\n"),
        ("«»", "x = 5", "x = 5\n"),
    ],
)
def test_python(marked, code, result):
    assert rewritten(marked, code) == result


@pytest.mark.parametrize(
    ("marked", "code", "result"),
    [
        ("func f() {\n«\ta()\n»}\n", "if x {\n    a()\n}", "func f() {\n\tif x {\n\t\ta()\n\t}\n}\n"),
        ("func f() {\n«\ta()\n»}\n", "    b()", "func f() {\n\tb()\n}\n"),
        ("func f() {\n«\ta()\n»}\n", "func f() {\n\tb()\n}", "func f() {\n\tb()\n}\n"),
    ],
)
def test_a_file_with_tabs(marked, code, result):
    assert rewritten(f"package a\n{marked}", code, "a.go") == f"package a\n{result}"


@pytest.mark.parametrize(
    ("reply", "old", "code"),
    [
        ("a = 2", "a = 1", "a = 2"),
        ("Sure:\r\n```py\r\na = 2\r\n```\r\nDone.", "a = 1", "a = 2\n"),
        ("Old:\n```\na = 1\n```\nNew:\n```\na = 2\n```\nUse:\n```\nprint(a, end='')\n```", "a = 1", "a = 2\n"),
        ("Run:\n```sh\nls -l\n```", "Run:\n```sh\nls\n```", "Run:\n```sh\nls -l\n```"),
        ("````md\n```sh\nls -l\n```\n````", "```sh\nls\n```", "```sh\nls -l\n```\n"),
        (
            "```\nif a < 0:\n    raise Negative\nreturn 2 * a\n```\nUse:\n```\nf(3)\n```",
            "return a",
            "if a < 0:\n    raise Negative\nreturn 2 * a\n",
        ),
        ("```markdown\nRun:\n```sh\nls -l\n```\n```", "```sh\nls\n```", "Run:\n```sh\nls -l\n```\n"),
        ("```\n    a = 2\n```", "    a = 1", "    a = 2\n"),
    ],
)
def test_the_code_is_found_in_the_reply(reply, old, code):
    assert code_in(reply, old, fence_for(old)).text == code


def test_a_block_that_is_never_closed_is_refused():
    with pytest.raises(ModelError, match="in the middle of its code"):
        code_in("```\na = 1\nb =", "a = 1\nb = 2", "```")


@pytest.mark.parametrize(
    ("name", "marked", "code", "result"),
    [
        ("a.js", "a();«»\n", "log();", "a();\nlog();\n"),
        ("a.js", "if (x) {\n  a();\n«»\n}\n", "log();", "if (x) {\n  a();\n  log();\n}\n"),
        ("a.js", "{\n«  a();\n// old();\n  c();\n»}\n", "  a();\n  c();", "{\n  a();\n  c();\n}\n"),
        (
            "a.c",
            "int f() {\n«    a();\n»}\n",
            "    a();\n#ifdef X\n#endif",
            "int f() {\n    a();\n#ifdef X\n#endif\n}\n",
        ),
        ("a.html", "<b>\n«  hi\n»</b>\n", "  <b>\n    hi\n  </b>", "<b>\n  <b>\n    hi\n  </b>\n</b>\n"),
    ],
)
def test_a_language_that_parses_at_any_indentation(name, marked, code, result):
    assert rewritten(marked, code, name) == result
