import pytest

from tests.support.git import git
from tests.support.model_server import calls, say
from tests.support.projects import PYTHON, TYPESCRIPT, Project
from tests.support.user import ALLOW

RENAME = calls(("rename_symbol", {"symbol": "cart.total", "new_name": "sum_up"}))


async def test_a_rename_is_one_approval_and_one_undo(start, model, root):
    PYTHON.write(root)
    user = start()
    user.will_answer(ALLOW)
    model.script(RENAME, say("ok"))
    await user.says("go")
    (approval,) = user.approvals
    assert {change["path"] for change in approval["changes"]} == set(PYTHON.files)
    assert PYTHON.on_disk(root) == PYTHON.texts("sum_up")
    await user.says("/undo")
    assert PYTHON.on_disk(root) == PYTHON.texts()


async def test_only_the_accepted_hunks_are_renamed(start, model, root):
    PYTHON.write(root)
    user = start()
    user.will_answer(ALLOW | {"hunks": ["1"]})
    model.script(RENAME, say("ok"))
    await user.says("go")
    assert PYTHON.on_disk(root) == PYTHON.texts() | {PYTHON.home: PYTHON.texts("sum_up")[PYTHON.home]}
    assert "rejected, and not applied" in model.results[-1]


async def test_a_rename_by_spelling_says_so_and_asks_even_in_auto_mode(run, root):
    TYPESCRIPT.write(root)
    assert "denied" in await run("rename_symbol", symbol="cart.total", new_name="sum_up")
    assert TYPESCRIPT.on_disk(root) == TYPESCRIPT.texts()
    (approval,) = run.user.approvals
    assert "by spelling" in approval["warnings"][0]
    assert "src/report.ts:4" in approval["warnings"][1]
    assert [option["label"] for option in approval["options"] if option["decision"] == "allow"] == ["Allow once"]

    run.user.will_answer(ALLOW)
    assert "by spelling" in await run("rename_symbol", symbol="cart.total", new_name="sum_up")
    assert (root / "test/cart.test.ts").read_text() == TYPESCRIPT.texts("sum_up")["test/cart.test.ts"]
    assert 'return "total"' in (root / "src/report.ts").read_text()


@pytest.mark.parametrize(
    ("symbol", "text"),
    [
        ("A.total", "class A:\n    def §total(self): ...\nclass B(A):\n    def §total(self): ...\nB().§total()\n"),
        (
            "A.total",
            "class A:\n  §total = 1\nclass B(A): ...\nclass C(B):\n  def f(self): self.§total = 2\nC().§total\n",
        ),
        ("B.total", "class A:\n  def f(self): self.§total = 1\nclass B(A):\n  §total = 2\nclass C:\n  total = 3\n"),
        (
            "A.total",
            "class A:\n  def §total(self): ...\nclass B:\n  def total(self): ...\n"
            "def f(x): x.total()\nf(A()), f(B()), A().§total(), B().total()\n",
        ),
        ("total", "§total = 1\nprint(§total)\n§total = 2\nprint(f'{§total} total')\ndef f(total): return total\n"),
        ("total", "def f(§total): return §total\nf(§total=1)\ndict(total=2)\n"),
        ("total", "class A:\n    def a(self): self.§total = 1\n    def b(self): self.§total = 2\nA().§total\n"),
        (
            "total",
            "from typing import Literal\nclass §total: ...\ndef f(a: '§total | None', b: Literal['total']): ...\n",
        ),
        ("total", "class A:\n  @property\n  def §total(self): ...\n  @§total.setter\n  def §total(self, v): ...\n"),
    ],
)
async def test_python_s_ways_to_mean_one_symbol(run, root, symbol, text):
    project = Project({"a.py": text}, "a.py", "a.py")
    project.write(root)
    await run("rename_symbol", symbol=symbol, new_name="sum_up", path="a.py")
    assert project.on_disk(root) == project.texts("sum_up")


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: text.replace("\n", "\r").encode(),
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: text.encode("latin-1"),
        lambda text: f"\x0c\n# \u2028\n{text}".encode(),
    ],
)
async def test_a_rename_changes_only_the_name_however_the_files_were_saved(run, write, saved):
    texts = {"cart.py": "é = 'déjà vu'; total = 1\n", "b.py": "import cart\nprint('café crème', cart.total)"}
    paths = {write(name, saved(text)): text for name, text in texts.items()}
    await run("rename_symbol", symbol="total", new_name="sum_up")
    assert [path.read_bytes() for path in paths] == [saved(text.replace("total", "sum_up")) for text in paths.values()]
    await run.user.says("/undo")
    assert [path.read_bytes() for path in paths] == [saved(text) for text in paths.values()]


@pytest.mark.parametrize(
    ("symbol", "new_name", "complaint"),
    [
        ("total", "sum_up", "has 2 meanings"),
        ("cart.total", "total", "called total already"),
        ("cart.total", "sum up", "is not a name"),
        ("cart.total", "cart.sum_up", "is not a name"),
        ("cart.total", "class", "is not a name"),
        ("Table", "report", "report is taken already, at shop/report.py:9"),
        ("cart.total", "sum", "sum is taken already, at shop/cart.py:4"),
        ("prices", "sum", "sum is taken already, at shop/cart.py:4"),
        ("Table", "cart", "cart is taken already, at shop/report.py:1"),
        ("cart", "basket", "is a module"),
    ],
)
async def test_a_bad_rename_changes_nothing(run, root, symbol, new_name, complaint):
    PYTHON.write(root)
    assert complaint in await run("rename_symbol", symbol=symbol, new_name=new_name)
    assert PYTHON.on_disk(root) == PYTHON.texts()


async def test_what_a_rename_leaves_is_named(run, write):
    write(
        "a.py", "class A:\n    def total(self): ...\ndef f(thing, size):\n    thing.total()\n    getattr(A, 'total')\n"
    )
    result = await run("rename_symbol", symbol="total", new_name="size")
    assert "their meaning is not known: a.py:4." in result
    assert "size is in use already, and one may hide the other: a.py:3." in result
    assert "Strings are left alone, and these may name it: a.py:5." in result


async def test_an_ignored_file_s_symbol_is_not_renamed(run, write, root):
    git(root, "init")
    write(".gitignore", "generated.py\n")
    write("generated.py", "def total(): ...\n")
    write("a.py", "from generated import total\n")
    assert "cannot be renamed" in await run("rename_symbol", symbol="total", new_name="sum_up", path="a.py")


async def test_a_rename_goes_into_a_dirty_buffer_and_saves_nothing_of_it(launch, model, root):
    PYTHON.write(root)
    editor = await launch("--auto")
    caller = root / PYTHON.caller
    editor.open(caller)
    editor.type(caller, editor.texts[caller] + "cart.total([])\n")
    model.script(RENAME, say("ok"))
    await editor.says("go")
    assert editor.texts[caller] == PYTHON.texts("sum_up")[PYTHON.caller] + "cart.sum_up([])\n"
    assert PYTHON.on_disk(root) == PYTHON.texts("sum_up") | {PYTHON.caller: PYTHON.texts()[PYTHON.caller]}


@pytest.mark.parametrize(
    ("other_code", "is_offered"),
    [("", True), ("class B:\n    def grand_total(self): ...\n", False)],
)
async def test_an_unresolved_use_is_offered_by_spelling_unless_there_is_a_namesake(run, write, other_code, is_offered):
    write("a.py", "class A:\n    def grand_total(self): ...\n")
    user = write("b.py", f"def f(thing):\n    thing.grand_total(grand_total=1)\n{other_code}")
    await run("list_files")
    run.user.will_answer(ALLOW)
    await run("rename_symbol", symbol="A.grand_total", new_name="sum_up")
    assert ("thing.sum_up(grand_total=1)" in user.read_text()) == is_offered
    warnings = [approval["warnings"][0] for approval in run.user.approvals]
    assert warnings == ["These places are renamed by spelling, because jedi cannot resolve them: b.py:2."] * is_offered


async def test_a_name_that_is_imported_too_is_not_renamed(run, write):
    write("a.py", "try:\n    from absent import load\nexcept ImportError:\n    def load(): ...\nload()\n")
    assert "load is also imported, at a.py:2" in await run("rename_symbol", symbol="load", new_name="read")


async def test_a_keyword_is_refused_by_the_grammar(run, write):
    write("a.go", "package a\nfunc total() {}\n")
    assert "func would not be valid at a.go:2" in await run("rename_symbol", symbol="total", new_name="func")


async def test_namesakes_and_other_kinds_of_file_are_named(run, root, write):
    PYTHON.write(root)
    write("demo.ipynb", '"from shop import total"')
    result = await run("rename_symbol", symbol="cart.total", new_name="sum_up")
    assert "taken for namesakes, and stay as they are: shop/report.py:5, 10." in result
    assert "Files of other kinds have the name too, and stay as they are: demo.ipynb." in result


async def test_a_stub_is_renamed_with_its_module(run, root):
    files = {"a.py": "def §total(): pass\n", "a.pyi": "def §total() -> None: ...\n", "b.py": "import a\na.§total()\n"}
    project = Project(files, "a.py", "b.py")
    project.write(root)
    await run("rename_symbol", symbol="total", new_name="sum_up")
    assert project.on_disk(root) == project.texts("sum_up")
