"""What the guided style does to whole files and to names, also when the model misjudges the request."""

import subprocess

import pytest

FILES = {
    "a.txt": "first\n",
    "b.log": "started\n",
    "bin/run.sh": "true\n",
    "shop/prices.py": "def old_format():\n    pass\n\n\ndef format_price():\n    pass\n",
    "shop/cart.py": "from shop.prices import format_price\n",
    "tests/test_cart.py": "def test_cart():\n    assert 1\n",
}


@pytest.fixture
def files(write, root):
    for name, text in FILES.items():
        write(name, text)
    return lambda: {str(path.relative_to(root)): path.read_text() for path in root.rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    ("wish", "gone"),
    [
        ("Delete a.txt, b.log, and keep run.sh", "a.txt b.log"),
        ("remove the stale file `a.txt` and delete 'b.log'", "a.txt b.log"),
        ("Don't delete a.txt, delete b.log", "b.log"),
        ("a.txt and b.log can go", "a.txt b.log"),
        ("we no longer need a.txt because run.sh does that", "a.txt"),
        ("b.log is junk. Get rid of it.", "b.log"),
        ("Nobody uses run.sh any more, so delete it", "bin/run.sh"),
        ("Don't delete a.txt", ""),
        ("never remove the bin folder", ""),
        ("Delete everything except a.txt", ""),
        ("I accidentally deleted a.txt yesterday", ""),
        ("Empty b.log", ""),
        ("Delete the first line of a.txt", ""),
        ("Delete prices.py's old_format", ""),
        ("a.txt has a typo, remove it", ""),
        ("Delete tests/test_users.py", ""),
        ("Delete the backup of a.txt", ""),
        ("Stop tracking a.txt", ""),
        ("can you get rid of a.txt?", "a.txt"),
        ("Would it be possible to delete a.txt?", "a.txt"),
        ("should I remove a.txt", ""),
        ("a.txt looks stale. Can I delete it?", ""),
        ("Do we not need a.txt?", ""),
        ("Why did you delete a.txt?", ""),
        ("If nothing imports prices.py, delete it", ""),
        ("If nothing uses run.sh, delete it", "bin/run.sh"),
        ("Delete a.txt if it is empty", ""),
        ("Delete a.txt if you can", "a.txt"),
        ("Delete a.txt, and tell me if that worked", "a.txt"),
        ("Delete a.txt and b.log if they are empty", ""),
        ("Delete a.txt, but only if it is empty", ""),
        ("Delete a.txt if nothing uses it and it is empty", ""),
        ("Is it safe to delete a.txt? Delete it if so", ""),
        ("Delete a.txt if present", "a.txt"),
        ("Delete prices.py, I don't care if it is imported", "shop/prices.py"),
        ("If nothing uses them, delete prices.py and cart.py", "shop/prices.py shop/cart.py"),
        ("Delete a.txt. Is there anything else to clean up?", "a.txt"),
        ("Can I get you to delete a.txt?", "a.txt"),
        ("Remove bin/ and a.txt", "bin/run.sh a.txt"),
        ("We don't need a.txt any more", "a.txt"),
        ("We don't need a.txt to be so long", ""),
        ("I don't need to keep a.txt sorted", ""),
        ("bin/ can go", "bin/run.sh"),
        ("bin/ is dead code, remove it", "bin/run.sh"),
        ("bin/ is new, so delete the backup", ""),
        ("Keep cart.py, delete all .py files", ""),
        ("delete *.py without deleting cart.py", ""),
        ("Add a make target to delete *.log", ""),
        ("clean up the py files in shop", ""),
        ("delete *.log", "b.log"),
        ("clean up the .log file", "b.log"),
        ("remove all py files in the shop folder", "shop/cart.py shop/prices.py"),
        ("remove the .py file in shop/", ""),
        ("delete the py files in nowhere/", ""),
        ("delete the py files that nobody uses", ""),
    ],
)
async def test_only_what_is_plainly_given_up_is_deleted(guided, files, wish, gone):
    await guided("DELETE", *[""] * 20, auto=True).says(wish)
    assert FILES.keys() - files().keys() == set(gone.split())


@pytest.mark.parametrize(("topic", "is_deleted"), [("cart", True), ("prices", False)])
async def test_a_described_file_must_be_about_its_topic(guided, files, monkeypatch, topic, is_deleted):
    async def weigh(work, units, request):
        return {unit: float("test" in unit.file) for unit in units}

    monkeypatch.setattr("agent_ls.guided.subjects.weigh", weigh)
    await guided("DELETE", auto=True).says(f"Delete the tests for {topic}")
    assert ("tests/test_cart.py" not in files()) == is_deleted


@pytest.mark.parametrize(
    ("wish", "answer"), [("remove logs", '"delete logs/"'), ("remove the boot output", "Which file")]
)
async def test_one_of_two_like_files_is_not_picked(guided, write, monkeypatch, wish, answer):
    async def weigh(work, units, request):
        return {unit: float(unit == units[0]) for unit in units}

    monkeypatch.setattr("agent_ls.guided.subjects.weigh", weigh)
    paths = [write(f"logs/{name}.log", "boot output\n") for name in "xy"]
    turn = await guided("DELETE", auto=True).says(wish)
    assert answer in turn.text
    assert all(path.exists() for path in paths)


async def test_a_deletion_names_the_file_that_still_imports_it(guided, files):
    turn = await guided("DELETE", auto=True).says("delete prices.py")
    assert turn.text.endswith("still mentioned in shop/cart.py.")


@pytest.mark.parametrize(
    ("wish", "answer"),
    [
        ("Move format_price to shop/formatting.py", "cannot carry code"),
        ("Split prices.py: put format_price in shop/formatting.py", "cannot carry code"),
        ("Don't rename old_format to legacy, I like the name", "changed nothing"),
        ("Rename old_format to format_price", "has a format_price already"),
        ("Is it safe to delete prices.py?", "prices.py is mentioned in shop/cart.py. I have changed nothing."),
        ("What would break if I renamed a.txt to c.txt?", "a.txt is mentioned in no other file"),
        ("Should we move the shop folder to lib?", "shop/ is mentioned in no other file"),
        ("Rename a.txt to c.txt if it is a draft", "cannot check that condition"),
        ("copy a.txt to b.log", "exists already"),
        ("Oops, undo that", "/undo"),
        ("Restore notes.txt", "/undo"),
        ("Remove b.log from git but keep it on disk", "git rm --cached -- b.log"),
    ],
)
async def test_what_cannot_be_done_safely_is_left(guided, files, wish, answer):
    turn = await guided("RENAME", " old_format to format_price", auto=True, style="guided").says(wish)
    assert answer in turn.text
    assert files() == FILES


@pytest.mark.parametrize(
    ("wish", "added"),
    [
        ("Copy a.txt to c.txt", {"c.txt": "first\n"}),
        ("please copy a.txt to bin", {"bin/a.txt": "first\n"}),
        ("Ignore b.log in git", {".gitignore": "b.log\n"}),
        ("ignore all log files in git", {".gitignore": "*.log\n"}),
        ("Add a.txt and b.log to .gitignore", {".gitignore": "a.txt\nb.log\n"}),
    ],
)
async def test_chores_need_no_model(guided, files, wish, added):
    await guided("RENAME", auto=True).says(wish)
    assert files() == FILES | added


async def test_an_ignore_file_keeps_its_lines(guided, files, write):
    write(".gitignore", "build/")
    await guided("CHANGE", auto=True).says("add b.log to .gitignore")
    assert files() == FILES | {".gitignore": "build/\nb.log\n"}


async def test_a_file_leaves_git_and_stays_on_disk(guided, write, root):
    path = write("a.txt", "x\n")
    subprocess.run("git init -q && git add a.txt", shell=True, cwd=root, check=True)
    user = guided("DELETE", auto=True, allow_shell=True)
    user.will_answer({"decision": "allow_once"})
    await user.says("stop tracking a.txt")
    assert path.exists()
    assert subprocess.check_output(["git", "ls-files"], cwd=root) == b""


async def test_each_of_several_renames_is_made(guided, files):
    await guided("RENAME", auto=True).says("Rename a.txt to c.txt, b.log to d.log and old_format to legacy")
    now = files()
    assert now["c.txt"] == "first\n"
    assert now["d.log"] == "started\n"
    assert "def legacy(" in now["shop/prices.py"]


@pytest.mark.parametrize("new", ["c.txt", "b.log"])
async def test_a_deletion_and_a_move_are_both_made(guided, files, new):
    await guided("DELETE", auto=True).says(f"Delete b.log, then rename a.txt to {new}")
    assert files() == {name: FILES[name] for name in FILES.keys() - {"a.txt", "b.log"}} | {new: "first\n"}


async def test_a_folder_stays_when_a_name_like_its_own_is_renamed(guided, files):
    await guided("RENAME", " bin to box", *[""] * 20, auto=True).says("Rename the column bin to box")
    assert files() == FILES


async def test_only_calls_of_the_function_itself_get_the_new_keyword(guided, write):
    codes = {
        "web.py": "def get($):\n    return requests.get(wait=$)\n",
        "a.py": "from web import get\nget($=1)\nweb.get($=2)\n",
        "b.py": "from requests import get\nget(wait=1)\n",
    }
    paths = {write(name, code.replace("$", "wait")): code for name, code in codes.items()}
    turn = await guided("RENAME", " wait to secs", auto=True).says("rename wait to secs in get")
    assert [path.read_text() for path in paths] == [code.replace("$", "secs") for code in paths.values()]
    assert "check the calls with wait= in b.py, web.py" in turn.text


@pytest.mark.parametrize("other", ["", "function g(a_id) {\n  return a_id;\n}\n"])
async def test_a_javascript_variable_is_not_renamed_in_another_function(guided, write, other):
    code = "function f(a_id) {\n  return a_id;\n}\n"
    path = write("a.js", code + other)
    await guided("RENAME", " a_id to n", *[""] * 20, auto=True).says("rename a_id to n in f")
    assert path.read_text() == (code + other if other else code.replace("a_id", "n"))


async def test_too_many_files_of_a_kind_are_left(guided, write):
    paths = [write(f"{number}.bak", "") for number in range(11)]
    turn = await guided("DELETE", auto=True).says("delete all .bak files")
    assert "11 files" in turn.text
    assert all(path.exists() for path in paths)


@pytest.mark.parametrize(
    ("wish", "code"),
    [
        (
            "rename the parameter cost to n",
            'def f($=cost):\n    return {"é cost": $, 1: g(cost=$), 2: x.cost}\nf($=cost)\n',
        ),
        ("rename cost to n in f", 'def f():\n    $ = 1  # cost\n    return f"{$}"\ndef g(cost):\n    return cost\n'),
        ("rename cost to n in B.f", "class A:\n    def f(s, cost): ...\nclass B:\n    def f(s, *$): ...\n"),
        ("rename the argument cost to n", "class A:\n    def __init__(s, $):\n        s.cost = cls($=$)\nA($=1)\n"),
        ("rename cost to n in f", "def f(cost):\n    return cost + n\n"),
        ("rename cost to n in f", "def f():\n    global cost\n    cost = 1\n"),
        ("rename cost to n in f", "def f(cost):\n    def g(cost): ...\n    return g(cost=cost)\n"),
        ("rename cost to n in f", "def f():\n    return [cost for cost in cost]\n"),
        ("rename cost to n in f", "def f(cost):\n    import math as n\n"),
        ("rename cost to n in f", "@mark('cost')\ndef f(cost): ...\n"),
        ("rename cost to n in f", "def f():\n    $ = 1\nf(cost=1)\n"),
        ("rename cost to n in f and g", "def f($): ...\ndef g($): ...\ndef h(cost): ...\n"),
        ("rename a_cost to n everywhere except in f", "def f(a_cost): ...\ndef g(a_cost): ...\n"),
        ("rename a_cost to n in f", "$ = 1\ndef f():\n    return $\n"),
        ("rename the attribute a_cost to n in A", "class A:\n    def f(s, $):\n        s.$ = $\n"),
        ("rename a_cost to n in f", "def f($):\n    return $\ndef g(a_cost):\n    return a_cost\n"),
    ],
)
async def test_a_python_variable_is_renamed_in_its_function_alone(guided, write, wish, code):
    old = wish.partition(" to ")[0].split()[-1]
    path = write("a.py", code.replace("$", old))
    await guided("RENAME", f" {old} to n", *[""] * 20, auto=True).says(wish)
    assert path.read_text() == code.replace("$", "n")


async def test_a_rename_keeps_to_the_file_that_it_is_limited_to(guided, files):
    await guided("RENAME", " format_price to show", auto=True).says("Rename format_price to show in cart.py only")
    assert files() == FILES | {"shop/cart.py": "from shop.prices import show\n"}


async def test_a_method_is_told_from_a_built_in_one_of_its_name(guided, write):
    code = "class Cart:\n    def NAME(self):\n        return self.items.get(get)\n\n\n"
    code += "c = Cart()\nmy_cart.NAME(Cart().NAME(), c.NAME(), abc.get())\n"
    path = write("cart.py", code.replace("NAME", "get"))
    turn = await guided("RENAME", " get to price", auto=True).says("Rename get to price")
    assert path.read_text() == code.replace("NAME", "price")
    assert "check the calls of .get() in cart.py" in turn.text


async def test_each_of_several_new_files_is_written(guided, files):
    await guided("NEW", "x = 1", "y = 2", auto=True).says("Create x.py and y.py, which write to out.txt")
    assert files() == FILES | {"x.py": "x = 1\n", "y.py": "y = 2\n"}


@pytest.mark.parametrize(
    ("wish", "read"),
    [
        ("Add a test for format_price in prices.py", {"tests/test_cart.py"}),
        ("mention b.log in a.txt", {"a.txt"}),
        ("Remove all format_price uses", {"shop/cart.py", "shop/prices.py"}),
    ],
)
async def test_a_change_goes_to_the_files_that_are_meant(guided, files, wish, read):
    turn = await guided("CHANGE", *[""] * 30).says(wish)
    assert {each["summary"].split()[1].partition(":")[0] for each in turn.of("tool_started")} == read


async def test_a_symbol_is_renamed_everywhere_by_the_program(guided, write):
    files = [write("a.py", "def fmt_x():\n    pass\n"), write("b.py", "from a import fmt_x\nfmt_x(fmt_xy)\n")]
    await guided("RENAME", " fmt_x to show_x", auto=True).says("Rename fmt_x to show_x")
    assert [path.read_text() for path in files] == [
        "def show_x():\n    pass\n",
        "from a import show_x\nshow_x(fmt_xy)\n",
    ]


@pytest.mark.parametrize(
    ("wish", "suggested", "path"),
    [
        ("move src/a.py to old/", "old/src/a.py", "old/a.py"),
        ("move src/a.py to the old folder", "old/src/a.py", "old/a.py"),
        ("move src/a.py to old/src/", "old/a.py", "old/src/a.py"),
        ("move a.py from src/ into lib/", "a.py", "lib/a.py"),
        ("put a.py in lib", "lib", "lib/a.py"),
        ("put a.py in the util folder of lib", "lib/util/a.py", "lib/util/a.py"),
        ("rename a.py to b.py, which tests/ imports", "", "src/b.py"),
        ("rename a.py to lib/b.py and point tests to lib/util/", "", "lib/b.py"),
        ("rename a.py to b.py and add a note to docs/", "", "src/b.py"),
        ("rename a.py to b.py and move it to ./lib/", "", "lib/b.py"),
        ("move a.py to lib/ as b.py", "", "lib/b.py"),
        ("move a.py somewhere better", "ter/a.py", "src/a.py"),
    ],
)
async def test_a_file_moves_only_to_a_folder_that_the_user_named(guided, write, root, wish, suggested, path):
    write("src/a.py", "x = 1\n")
    write("lib/util/c.txt", "")
    turn = await guided("RENAME", f" a.py to {suggested}", auto=True).says(wish)
    assert list(root.rglob("*.py")) == [root / path]
    assert turn.text.startswith("Where should" if path == "src/a.py" else "I moved")


@pytest.mark.parametrize(
    ("intent", "wish", "suggested", "files"),
    [
        ("RENAME", "Move a.sh and b.sh to lib, since c.sh is there", "b.sh to lib/b.sh", "lib/a.sh lib/b.sh lib/c.sh"),
        ("RENAME", "move a.sh to the top level", "a.sh to top", "a.sh bin/b.sh lib/c.sh"),
        ("RENAME", "rename a.sh to start", "a.sh to start", "bin/b.sh bin/start lib/c.sh"),
        ("RENAME", "rename the bin folder to tools", "", "lib/c.sh tools/a.sh tools/b.sh"),
        ("RENAME", "rename bin to tools", "bin to tools", "lib/c.sh tools/a.sh tools/b.sh"),
        ("RENAME", "move bin/ to lib", "", "lib/bin/a.sh lib/bin/b.sh lib/c.sh"),
        ("DELETE", "We don't need the bin directory any more", "", "lib/c.sh"),
        ("DELETE", "delete a.sh in the bin folder", "", "bin/b.sh lib/c.sh"),
        ("DELETE", "remove the bin/ script a.sh", "", "bin/b.sh lib/c.sh"),
    ],
)
async def test_folders_and_lists_of_files_move_or_go_whole(guided, write, root, intent, wish, suggested, files):
    for name in ("bin/a.sh", "bin/b.sh", "lib/c.sh"):
        write(name, "true\n")
    await guided(intent, f" {suggested}", auto=True).says(wish)
    assert sorted(str(path.relative_to(root)) for path in root.rglob("*") if path.is_file()) == files.split()


async def test_a_file_that_is_to_be_moved_is_not_deleted(guided, write, root):
    write("a.sh", "true\n")
    await guided("DELETE", *[""] * 9, auto=True).says("We don't need a.sh now, move it to attic/")
    assert list(root.rglob("a.sh"))


async def test_a_file_is_not_deleted_on_a_weak_guess(guided, write, root):
    for name in "ab":
        write(f"{name}.txt", "old notes")
    assert "Which file" in (await guided("DELETE", auto=True).says("delete the old notes")).text
    assert len(list(root.iterdir())) == 2


async def test_a_file_that_is_named_as_the_reason_is_not_deleted(guided, write):
    path = write("main.py", "the old backup script\n")
    await guided("DELETE", auto=True).says("Delete the old backup script, since main.py no longer uses it")
    assert path.exists()


async def test_a_deletion_updates_the_makefile_and_names_what_it_leaves(guided, write):
    write("old.c", "int x;\n")
    makefile, readme = write("Makefile", "LIB = new.c old.c\n"), write("README.md", "See old.c.\n")
    turn = await guided("DELETE", auto=True).says("delete old.c")
    assert makefile.read_text() == "LIB = new.c\n"
    assert readme.read_text() == "See old.c.\n"
    assert turn.text.endswith("old.c is still mentioned in README.md.")


async def test_a_deletion_reaches_the_docs_if_that_is_asked_for(guided, write):
    write("old.sh", "true\n")
    readme = write("README.md", "Hello.\nRun old.sh.\n")
    await guided("DELETE", "drop it", "Hello.", auto=True).says("delete old.sh, and the line about it in the readme")
    assert readme.read_text() == "Hello.\n"


@pytest.mark.parametrize("wish", ["delete docs/old.md", "delete docs/old.md, and leave the mention in the readme"])
async def test_a_deletion_leaves_the_docs_alone_otherwise(guided, write, wish):
    write("docs/old.md", "Old.\n")
    readme = write("README.md", "Hello.\nSee docs/old.md.\n")
    await guided("DELETE", "drop it", "Hello.", auto=True).says(wish)
    assert readme.read_text() == "Hello.\nSee docs/old.md.\n"
