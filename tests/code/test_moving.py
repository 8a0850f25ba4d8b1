"""What refers to a file follows it when it moves."""

import pytest

from agent_ls.code.moving.move import Move
from agent_ls.code.moving.references import after_move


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


def test_references_to_a_namesake_of_the_moved_file_stay():
    script, module = "require('./b/index.js') // b/a/index.js, index.js", "from .utils import g"
    assert after_move("x.js", script, Move("a/index.js", "a/main.js", has_namesake=True)) == script
    assert after_move("b/x.py", module, Move("a/utils.py", "a/helpers.py", has_namesake=True)) == module


def test_a_library_that_is_called_like_a_moved_module_stays():
    move = Move("k/json.py", "k/coding.py", is_in_a_package=True)
    assert after_move("k/a.py", "import json\nfrom .json import f", move) == "import json\nfrom .coding import f"
