from pathlib import Path

import pytest

from agent_ls.code.index import Index

OUTLINES = {
    "a.py": (
        "A, B = 1, 2\n@decorated\nclass C:\n    def m(self):\n        local = 1\n        self.z = 2\ntype T = int\n",
        "variable A, variable B, class C, method C.m, attribute C.z, type T",
    ),
    "a.js": (
        'export const f = () => { const local = 1 }\nconst o = { p() {} }\nconst other = require("b")\n'
        "class K { #x = 1; m() { this.y = 2 } }\nK.prototype.n = function () {}\nit(() => { const local = 1 })\n",
        "function f, variable o, function o.p, class K, field K.#x, method K.m, attribute K.y, method K.n",
    ),
    "a.tsx": (
        "interface I { a: string; m(): void }\nenum E { A, B = 2 }\nexport function View() { return <p/> }\n",
        "interface I, field I.a, method I.m, enum E, constant E.A, constant E.B, function View",
    ),
    "a.go": (
        "package a\ntype T[K any] struct { A, B int }\nfunc (t *T[K]) M() { var local int }\nconst X = 1\n",
        "struct T, field T.A, field T.B, method T.M, constant X",
    ),
    "a.rs": (
        "struct S<T> { a: T }\nimpl<T> Tr for S<T> { fn m(&self) {} }\nmod k { fn f() {} }\nmacro_rules! mm {}",
        "struct S, field S.a, impl S, method S.m, module k, function k.f, macro mm",
    ),
    "A.java": (
        "class A { int x, y; void m() { int local; } enum E { P } }",
        "class A, field A.x, field A.y, method A.m, enum A.E, constant A.E.P",
    ),
    "a.c": (
        "#define M 1\nstruct s { int (*call)(int); };\nchar **f(int a);\nchar **f(int a) { int local; }\nint g[2];\n",
        "macro M, struct s, field s.call, declaration f, function f, variable g",
    ),
    "a.h": (
        "namespace n { template <class T> class C { int &m(); };\ntemplate <class T> int &C<T>::m() {} }\n",
        "namespace n, class n.C, declaration n.C.m, method n.C.m",
    ),
    "a.cs": (
        "namespace A.B { class C { int f; int P { get; } void M() { int local; } } }",
        "namespace A.B, class A.B.C, field A.B.C.f, property A.B.C.P, method A.B.C.M",
    ),
    "a.rb": (
        "module M\n class C\n  X = 1\n  def ok?\n   @a = 1\n  end\n  def self.b; end\n end\nend\n",
        "module M, class M.C, constant M.C.X, method M.C.ok?, attribute M.C.@a, method M.C.b",
    ),
    "a.lua": (
        'local M = {}\nlocal other = require("b")\nfunction M:a() local inner = 1 end\nlocal function é() end\n',
        "variable M, method M.a, function é",
    ),
    "script": ("#!/usr/bin/env bash\nX=1\nset-up() { LOCAL=2; }\n", "variable X, function set-up"),
}


@pytest.mark.parametrize("name", OUTLINES)
def test_each_language_has_an_outline(name):
    text, expected = OUTLINES[name]
    found = Index().definitions(Path(name), text)
    assert ", ".join(f"{each.kind} {each.qualified_name}" for each in found) == expected
    lines = text.split("\n")
    assert [lines[each.line][each.column :][: len(each.name)] for each in found] == [each.name for each in found]


def test_a_definition_has_the_comment_and_attributes_above_it():
    text = "const A: u8 = 1; // Of A.\n/// Of S.\n#[derive(Debug)]\nstruct S {\n}\n"
    assert [each.lines for each in Index().definitions(Path("a.rs"), text)] == [range(1), range(1, 5)]


@pytest.mark.parametrize(
    ("name", "text", "roles"),
    [
        ("a.js", "import {total} from 'a'; $total; `${total} total x`; 'total'; // total", "import name string"),
        ("a.sh", 'total() { echo total "$total"; }; total # total', "name string name name"),
        ("a.c", '#define SHOW printf("total %d", total()) // total', "name"),
        ("a.rs", 'fn f() { println!("{total} in total"); }', "quoted"),
        ("a.rb", "attr_reader :total\n@total = send(:total)", "quoted string string"),
        ("a.c", "#define TWICE total(2)\n/* total */ int totals;", "name"),
        ("a.py", "__all__ = ['total']\nx: 'list[total]' = patch('a.total')", "quoted quoted string"),
        ("a.py", "f(total=a.total, b=total)", "label member name"),
        ("a.ts", "({total: a?.total})", "label member"),
        ("a.php", "total(); // total", "word word"),
    ],
)
def test_spellings_tell_code_from_strings_and_comments(name, text, roles):
    assert [each.role for each in Index().spellings(Path(name), text, "total")] == roles.split()


def test_a_minified_file_is_not_parsed():
    assert Index().definitions(Path("a.js"), "function f(){};" * 10_000) == []


async def test_a_read_that_is_cut_short_has_the_outline(run, write):
    write("a.py", "".join(f"def f{number}():\n" + "    pass\n" * 999 for number in range(3)))
    result = await run("read_file", path="a.py")
    outline = "[Outline of the file, by lines:\n1-1000 function f0\n1001-2000 function f1\n2001-3000 function f2]"
    assert result.endswith(f"offset=2001.]\n{outline}")
    assert run.turn.of("tool_result")[0]["headline"] == "2,000 lines"
    assert "Outline" not in await run("read_file", path="a.py", offset=1001, limit=10)


async def test_a_long_outline_keeps_within_the_limit_and_drops_methods_first(run, start, write):
    methods = "".join(f"    def method{number}(self): ...\n" for number in range(50))
    write("a.py", "".join(f"class C{number}:\n{methods}" for number in range(20)))
    run.user = start(ctx_size=8000)
    result = await run("read_file", path="a.py")
    assert result.endswith("970-1020 class C19]")
    assert len(result) < 8000 * 3 // 5 + 100
