"""Syntax errors, and the problems that the model hears of without asking."""

from pathlib import Path

import pytest

from agent_ls.code.syntax import syntax_errors
from tests.support.model_server import say


@pytest.mark.parametrize(
    ("name", "text", "old", "new", "error"),
    [
        ("a.json", '{\n"a": 1,\n"b": 2\n}\n', "1,", "1", "a.json:3: Invalid JSON: Expecting ',' delimiter"),
        ("a.ipynb", '{"cells": []}\n', "[]", "[", "a.ipynb:1: Invalid JSON"),
        ("tsconfig.json", '{\n// A comment.\n"a": 1,\n}\n', '"a"', "a", "tsconfig.json:3: Invalid JSON"),
        ("a.toml", "a = 1\nb = 2\n", "b =", "a =", "a.toml:2: Invalid TOML: Cannot overwrite a value"),
        ("a.yml", "a: 1\nb: 2\n", "b:", "  b:", "a.yml:2: Invalid YAML: mapping values are not allowed here"),
        ("a.py", "def f():\n    return 1\n", "    return", "return", "a.py:2: expected an indented block"),
        ("a.py", "type T = int\nprint(1)\n", "(1)", "(1", "a.py:2: "),
        ("a.py", 'def f(a):\n    return f"{a}"\n', "    return", "return", "a.py:2: expected an indented block"),
        ("a.py", "print(1\nif a:\n    pass\n", "1\nif a:", "1)\nif a", "a.py:2: expected ':'"),
        ("a.json", "[1]", "1", "NaN", "a.json:1: Invalid JSON: NaN is no JSON value"),
        ("a.json", "[1]", "[1]", "", "a.json:1: Invalid JSON"),
        ("a.go", "package a\nfunc f() { g(1) }\n", "(1)", "(1", "a.go:2: `)` is missing"),
        ("a.rb", "def f\n  1\nend\n", "end", "", "a.rb:"),
    ],
)
async def test_an_edit_that_breaks_the_syntax_is_reported(run, write, name, text, old, new, error):
    write(name, text)
    await run("read_file", path=name)
    result = await run("edit_file", path=name, old_string=old, new_string=new)
    assert f"\nThe syntax check reports new errors:\n{error}" in result
    assert run.turn.of("tool_result")[0]["newErrors"][0].startswith(error)


async def test_a_new_file_is_checked_too(run):
    assert "a.json:1: Invalid JSON" in await run("write_file", path="a.json", content="{'a': 1}")


@pytest.mark.parametrize(("name", "text"), [("a.json", '{"a": 1\n'), ("a.c", "int f(void) { return 1 @ 2; }\n")])
async def test_an_old_error_is_not_reported_as_new(run, write, name, text):
    write(name, text)
    await run("read_file", path=name)
    assert "error" not in await run("edit_file", path=name, old_string="1", new_string="\n\n5")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.py", "def f[T](a: T) -> T: ...\n"),
        ("a.py", 'print(f"{d["key"]}")\n'),
        ("a.yaml", "a: !Ref b\n---\nc: &d 1\n"),
        (".vscode/settings.json", '{"url": "http://a,]", /* b */ "c": [1,],}'),
        ("a.json", "[" * 100_000),
        ("a.py", "type Pair[T] = tuple[\n  T, T]\ntry: ...\nexcept A, B: ...\n"),
        ("a.yaml", "a: 1\t# A comment.\n"),
        ("a.yaml", "{{- if .Values.on }}\na: 1\n{{- end }}\n"),
        ("a.h", '#ifdef __cplusplus\nextern "C" {\n#endif\nint f(void);\n#ifdef __cplusplus\n}\n#endif\n'),
        ("a.txt", "{"),
    ],
)
def test_no_error_is_claimed_without_grounds(name, text):
    assert syntax_errors(Path(name), text) == []


async def test_diagnostics_without_a_server_says_what_was_not_checked(run, write):
    write("a.py", "def f(:\n")
    write("b.json", "{}")
    write("c.c", "int a;\n")
    assert await run("diagnostics") == (
        "a.py:1: invalid syntax\n[Checked for syntax only: 2 files. Not checked: 1 file.]"
    )
    write("notes.txt", "a\n")
    assert await run("diagnostics", path="notes.txt") == "Nothing was checked.\n[Not checked: 1 file.]"
    assert "does not exist" in await run("diagnostics", path="nosuch.py")


@pytest.fixture
async def attached(launch, model, write):
    editor = await launch()
    path = write("a.txt", "first ERROR\nfine\na WARNING\nlast ERROR\n")
    editor.open(path)

    async def attached(*attachments):
        model.script(say("ok"))
        turn = await editor.says("Hola", attachments=[{"uri": path.as_uri()} | each for each in attachments])
        parts = turn.of("user_message")[0]["parts"]
        problems = [line for part in parts if part["type"] == "problems" for line in part["problems"]]
        assert "\n".join(problems) in model.requests[-1]["messages"][-1]["content"]
        return problems

    return attached


def cursor(line):
    return {"type": "cursor", "line": line}


def selection(line):
    return {"type": "selection", "text": "", "startLine": line, "endLine": line}


async def test_the_errors_in_the_active_file_or_the_selection_go_along(attached):
    first, warning, last = "a.txt:1: first ERROR", "a.txt:3: warning: a WARNING", "a.txt:4: last ERROR"
    assert await attached(cursor(2)) == [first, last]
    assert await attached(cursor(3)) == [warning, last, first]
    assert await attached(selection(4), cursor(1)) == [last]
    assert await attached(selection(2)) == []


async def test_the_problems_of_a_secret_file_stay_behind(launch, model, write):
    editor = await launch()
    path = write(".env", "ERROR hunter2\n")
    editor.open(path)
    model.script(say("ok"))
    await editor.says("Hi", attachments=[cursor(1) | {"uri": path.as_uri()}])
    assert "ERROR" not in str(model.requests)


async def test_a_change_is_reported_even_if_its_check_fails(run, monkeypatch):
    monkeypatch.setattr("agent_ls.code.syntax.syntax_errors", None)
    assert await run("write_file", path="a.py", content="a = 1\n") == "Created a.py."
