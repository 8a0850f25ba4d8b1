"""Changing and creating code, through the real loop and gate, on a decoder that says what each test tells it to."""

from collections import deque

import pytest

from agent_ls.agent.calls.diagnostics import NewErrors
from agent_ls.protocol.methods import SelectionAttachment
from tests.support.user import ALLOW

CALC = "def add(a, b):\n    return a - b\n"
FIXED = "def add(a, b):\n    return a + b\n"
FILLER = "".join(f"\n    def step_{n}(self):\n        return {n}\n" for n in range(30))
SHOP = f'class Shop:\n    def total(self):\n        """Adds up."""\n        return self.a - self.b\n{FILLER}'


async def test_an_edit_is_asked_for_and_reported_as_untested(guided, write):
    path, user = write("calc.py", CALC), guided("a bug fix", FIXED)
    user.will_answer(ALLOW)
    turn = await user.says("add subtracts")
    assert path.read_text() == FIXED
    assert turn.text.startswith("The cause is that see to it. To fix it, I will see to it.")
    assert turn.text.endswith("I changed calc.py. Its syntax is sound, but I ran nothing to test the change.")


async def test_a_plan_that_the_model_does_not_go_on_with_is_not_shown(guided, write):
    path, user = write("calc.py", CALC), guided("a bug fix", FIXED)
    user.decoder.plan = ""
    user.will_answer(ALLOW)
    turn = await user.says("add subtracts")
    assert path.read_text() == FIXED
    assert turn.text.startswith("I changed calc.py.")


@pytest.mark.parametrize(
    ("rewrite", "objection"),
    [
        (CALC, "it changed nothing"),
        ("def add(a, b:\n    return a + b", "it had a syntax error"),
        ("def add(a, b):\n    return plus(a, b)", "it used `plus`, which is not defined"),
        (f"import plusser\n\n{FIXED}", "it imported `plusser`, which the project does not have"),
        ("def add(self, b):\n    return self.plus(b)", "it called `plus`, which the class does not have"),
        (f"{CALC}\n\n{FIXED}", "it defined `add` twice"),
        ("def other(a, b):\n    return a + b", "it dropped `add`"),
    ],
)
async def test_a_bad_rewrite_is_never_shown(guided, write, rewrite, objection):
    path, user = write("calc.py", CALC), guided("a change", rewrite, rewrite)
    assert (await user.says("mind the sign")).text.endswith(f"I tried a rewrite, but {objection}.")
    assert user.approvals == []
    assert path.read_text() == CALC


async def test_a_part_of_a_file_of_settings_never_replaces_the_whole(guided, write):
    settings = "[a]\nrate = 1\ndays = 2\n\n[b]\nrate = 3\ndays = 4\n"
    path, user = write("clients.toml", settings), guided("a change", *["[a]\nrate = 9"] * 2, auto=True)
    assert (await user.says("a pays 9")).text.endswith("it dropped 4 lines.")
    assert path.read_text() == settings


async def test_a_bug_in_a_project_without_tests_is_an_edit(guided, write):
    path = write("calc.py", CALC)
    await guided("a failing test: tests", FIXED, auto=True, allow_shell=True).says("add is wrong")
    assert path.read_text() == FIXED


async def test_only_the_method_is_shown_and_rewritten(guided, write):
    path = write("shop.py", SHOP)
    user = guided("a change", 'def total(self):\n    """Adds up."""\n    return self.a + self.b', auto=True)
    await user.says("Shop.total must add")
    assert "step_" not in user.decoder.prompts[0]
    assert path.read_text() == SHOP.replace("a - self", "a + self")


async def test_a_selection_says_which_method_is_meant(guided, write):
    path, user = write("shop.py", SHOP), guided("a change", "def step_1(self):\n    return -1", auto=True)
    selection = SelectionAttachment(uri=path.as_uri(), start_line=10, end_line=10, text="        return 1")
    await user.says("make the total negative", attachments=[selection])
    assert path.read_text() == SHOP.replace("return 1\n", "return -1\n")


async def test_a_new_method_follows_its_neighbour(guided, write):
    path, user = (
        write("shop.py", SHOP),
        guided("a new function", "def half(self):\n    return self.total() / 2", auto=True),
    )
    await user.says("shop.py needs half of the total")
    added = "self.b\n\n    def half(self):\n        return self.total() / 2\n"
    assert path.read_text() == SHOP.replace("self.b\n", added)


async def test_a_whole_method_is_removed_and_its_callers_are_named_first(guided, write):
    path, user = write("shop.py", SHOP), guided("a deletion of lines")
    write("main.py", "from shop import Shop\n\nprint(Shop().step_7())\n")
    user.decoder.prefers = [" all", "shop.py"]
    user.will_answer(ALLOW)
    turn = await user.says("remove step_7 from shop.py")
    assert path.read_text() == SHOP.replace("    def step_7(self):\n        return 7\n\n", "")
    assert turn.text.startswith("`step_7` goes, and these uses stay as they are: main.py:3.")


async def test_a_line_that_the_model_keeps_copying_is_removed_by_its_text(guided, write):
    notes = "buy milk\ncall the bank\npaint the door\n"
    path, user = write("notes.txt", notes), guided("a deletion of lines", notes, "call the bank", auto=True)
    await user.says("the bank is done, take it out of notes.txt")
    assert path.read_text() == "buy milk\npaint the door\n"


async def test_a_denial_with_a_note_gets_another_proposal(guided, write):
    swapped = FIXED.replace("a + b", "b + a")
    path, user = write("calc.py", CALC), guided("a change", FIXED, FIXED, swapped)
    user.will_answer({"decision": "deny", "note": "b comes first"}, ALLOW)
    await user.says("fix add")
    assert "b comes first" in user.decoder.prompts[-1]
    assert len(user.approvals) == 2
    assert path.read_text() == swapped


async def test_new_errors_get_one_round_of_repair(guided, write, monkeypatch):
    reports = deque([NewErrors(["calc.py:2: b is deprecated"], "There is a new error."), None])

    async def new_errors(self):
        return reports.popleft()

    monkeypatch.setattr("agent_ls.agent.calls.diagnostics.Baseline.new_errors", new_errors)
    path, user = write("calc.py", CALC), guided("a change", FIXED, FIXED.replace("b", "c"), auto=True)
    await user.says("fix add")
    assert "b is deprecated" in user.decoder.prompts[-1]
    assert path.read_text() == FIXED.replace("b", "c")


async def test_each_of_two_steps_changes_its_own_file(guided, write):
    source, header = write("a.c", '#include "a.h"\n\nint one(void) { return 1; }\n'), write("a.h", "int one(void);\n")
    user = guided(
        "a new function | an addition", "int two(void) { return 2; }", "int one(void);\nint two(void);", auto=True
    )
    user.decoder.prefers = ["a.h"]
    user.decoder.restatement = "Add two to a.c. | Declare it in the header."
    await user.says("add two() to a.c, with its prototype")
    assert source.read_text().endswith("{ return 1; }\n\nint two(void) { return 2; }\n")
    assert header.read_text() == "int one(void);\nint two(void);\n"


@pytest.mark.parametrize(
    "saved", [CALC.replace("\n", "\r\n").encode(), CALC.encode("utf-16"), CALC.encode("utf-8-sig")]
)
async def test_a_file_stays_in_the_form_in_which_it_was_saved(guided, write, saved):
    path = write("calc.py", saved)
    await guided("a change", FIXED, auto=True).says("fix add")
    assert path.read_bytes() == saved.replace(b"-", b"+")


async def test_a_new_file_comes_without_a_demonstration(guided, root):
    code = "def area(r):\n    return math.pi * r * r\n"
    user = guided("a new file: geo/circle.py", f"{code}\n# Example\nprint(area(2))\n", auto=True)
    await user.says("write geo/circle.py with area(r)")
    assert (root / "geo/circle.py").read_text() == f"import math\n\n\n{code}"


async def test_a_new_file_never_replaces_an_old_one(guided, write):
    path = write("calc.py", CALC)
    turn = await guided("an empty file: calc.py", auto=True).says("make an empty calc.py")
    assert turn.text == "calc.py exists already, so I left it alone."
    assert path.read_text() == CALC


async def test_a_removal_from_a_text_cannot_put_other_words_in_its_place(guided, write):
    log = "opened the shop\nrented a bike\nthe card terminal failed\n"
    path, user = write("app.log", log), guided("a deletion of lines", *["clear(log)\nexit()"] * 3, auto=True)
    assert (await user.says("trim app.log")).text.endswith("it added words of its own.")
    assert path.read_text() == log


async def test_the_model_sees_the_fields_of_a_type_that_the_request_names(guided, write):
    write("shop.py", f"class Coupon:\n    percent_off: int\n\n\n{SHOP}")
    user = guided("a change")
    await user.says("Shop.total must heed coupons")
    assert "class Coupon:\npercent_off: int" in user.decoder.prompts[0]


async def test_an_order_with_a_condition_stops_the_steps_after_it(guided, write):
    path, user = write("a.txt"), guided("a conditional order | a deletion of files: a.txt", auto=True)
    user.decoder.restatement = "Copy a.txt if there is room. | Delete a.txt."
    turn = await user.says("copy a.txt if there is room, then delete it")
    assert turn.text.startswith("That depends on a condition")
    assert user.approvals == []
    assert path.exists()


@pytest.mark.parametrize("bypass", ['set -e\nTOP_COUNT=5\nhead -n "$TOP_COUNT" artists', "set -e\nhead -n 5 artists"])
async def test_a_value_is_changed_where_it_is_set(guided, write, bypass):
    script, settings = (
        write("artists.sh", 'set -e\nhead -n "$TOP_COUNT" artists\n'),
        write("site.conf", "TOP_COUNT=3\n"),
    )
    await guided("a change", bypass, "TOP_COUNT=5", auto=True).says("show five artists")
    assert script.read_text() == 'set -e\nhead -n "$TOP_COUNT" artists\n'
    assert settings.read_text() == "TOP_COUNT=5\n"


@pytest.mark.parametrize(
    ("files", "caller", "function"),
    [
        (
            ("main.c", "motion.c"),
            '#include "motion.h"\nint main() { puts("floor in"); return travel(5, 2); }\n',
            "int travel(int a, int b) { return b - a; }\n",
        ),
        (
            ("main.py", "motion.py"),
            'from motion import travel\nprint("floor in", travel(5, 2))\n',
            "def travel(a, b):\n    return b - a\n",
        ),
    ],
)
async def test_a_function_is_changed_where_it_is_defined(guided, write, files, caller, function):
    main, motion = write(files[0], caller), write(files[1], function)
    write("motion.h", "int travel(int a, int b);\n")
    fixed = function.replace("b - a", "abs(b - a)")
    await guided("a bug fix", f"{caller}\n{fixed}", fixed, auto=True).says('it prints "floor in" and -3')
    assert (main.read_text(), motion.read_text()) == (caller, fixed)


async def test_an_addition_cannot_take_the_place_of_another_key(guided, write):
    path = write("tasks.ini", "test = check\n")
    await guided("an addition", "start = run", "test = check\nstart = run", auto=True).says("add start to tasks.ini")
    assert path.read_text() == "test = check\nstart = run\n"


async def test_a_new_function_that_nothing_calls_is_no_change(guided, write):
    idle = f"{CALC}\n\n# Adds properly.\ndef plus(a, b):\n    return a + b"
    path, user = write("calc.py", CALC), guided("a change", idle, idle, auto=True)
    assert (await user.says("mind the sign")).text.endswith("it changed nothing.")
    assert path.read_text() == CALC


async def test_another_decorator_does_not_make_a_namesake_new(guided, write):
    twin = f"@cache\n{CALC}\n\n{FIXED}"
    write("calc.py", f"@cache\n{CALC}")
    turn = await guided("a change", twin, twin, auto=True).says("mind the sign")
    assert turn.text.endswith("it defined `add` twice.")


async def test_a_syntax_error_that_remains_is_reported(guided, write):
    write("calc.py", CALC.replace(":", ""))
    turn = await guided("a bug fix", FIXED.replace(":", ""), auto=True).says("fix calc.py")
    assert "Line 1 still does not parse" in turn.text


async def test_a_removal_after_an_addition_is_a_step_of_its_own(guided, write):
    path, user = write("r.txt", "nose\nruff\n"), guided("an addition | a deletion of lines", auto=True)
    user.decoder.restatement = "Add pytest to r.txt. | Remove nose from r.txt."
    user.decoder.samples.extend(["nose\nruff\npytest", "ruff\npytest"])
    await user.says("add pytest to r.txt and remove nose")
    assert path.read_text() == "ruff\npytest\n"


async def test_a_bug_after_a_move_is_fixed_too(guided, write):
    write("a.txt")
    path, user = write("calc.py", CALC), guided("a move: a.txt -> b.txt | a bug fix", FIXED, auto=True)
    user.decoder.restatement = "Move a.txt to b.txt. | Fix add, which subtracts."
    await user.says("move a.txt to b.txt, and fix add, it subtracts")
    assert path.read_text() == FIXED


async def test_a_function_that_is_called_like_a_program_is_no_command(guided, write):
    path = write("calc.py", FIXED.replace("add", "diff"))
    await guided("a bug fix", CALC.replace("add", "diff"), auto=True, allow_shell=True).says("`diff` adds")
    assert path.read_text() == CALC.replace("add", "diff")


@pytest.mark.parametrize("rewrite", ['MAX_SEATS = read("max_seats")\n\n# Now six.\nMAX_SEATS = 6', "MAX_SEATS = 6"])
async def test_a_value_that_is_read_from_a_file_is_changed_there(guided, write, rewrite):
    write("limits.py", 'from io import read\n\nMAX_SEATS = read("max_seats")\n')
    settings = write("site.ini", "max_seats = 4\n")
    user = guided("a change", f"from io import read\n\n{rewrite}", "max_seats = 6", auto=True)
    user.decoder.prefers = ["limits.py"]
    await user.says("raise the limits to six")
    assert settings.read_text() == "max_seats = 6\n"


async def test_a_new_file_can_go_into_a_folder_that_is_named_apart(guided, write, root):
    write("signs/rules.txt")
    user = guided("a new file: wifi.txt", "Free.", auto=True)
    user.decoder.prefers = [" the `signs"]
    await user.says("在signs下面新建 wifi.txt")
    assert (root / "signs/wifi.txt").read_text() == "Free.\n"


async def test_a_constant_above_the_function_is_changed_in_its_place(guided, write):
    function = "function nearest() {\n  let best = maxDistance;\n}\n"
    filler = "".join(f"\nfunction step{n}() {{\n  return {n};\n}}\n" for n in range(40))
    path = write("near.js", f"const maxDistance = 3;\n\n{function}{filler}")
    bypass = function.replace("maxDistance;", "2; // Now it is two.")
    await guided("a change", bypass, "const maxDistance = 2;", auto=True).says("nearest() may be 2 off at most")
    assert path.read_text() == f"const maxDistance = 2;\n\n{function}{filler}"


async def test_a_table_that_the_model_sets_again_is_extended_instead(guided, write):
    odd = "def odd(n):\n    return n % 2\n"
    filler = "".join(f"\n\ndef step_{number}(x):\n    return x + {number}\n" for number in range(40))
    path = write("checks.py", f"{odd}{filler}\n\nCHECKS = [step_1]\n")
    user = guided("a new function", f"{odd}\n\nCHECKS = [odd]", "CHECKS = [step_1, odd]", auto=True)
    await user.says("register odd() in checks.py")
    assert path.read_text() == f"{odd}{filler}\n\nCHECKS = [step_1, odd]\n"


async def test_a_question_about_other_code_leaves_the_last_change_out(guided, write):
    write("calc.py", CALC)
    write("text.py", "def type_name(x):\n    return type(x).__name__\n")
    write("test_text.py", "".join(f"assert type_name({number})\n" for number in range(20)))
    write("deep/down/report.py", "print(type_name(None))\n")
    user = guided("a change | a question", FIXED, "report.py does.", auto=True)
    user.decoder.prefers = [" yes"]
    await user.says("mind the sign in calc.py")
    turn = await user.says("who calls type_name?")
    assert "calc.py" not in turn.text
    assert "print(type_name(None))" in user.decoder.prompts[-1]


async def test_an_import_that_only_an_annotation_uses_is_not_lost(guided, write):
    old = "from __future__ import annotations\nfrom shop import Cart\nLIMIT = 30\ndef f(cart: Cart): ...\n"
    new = old.replace("from shop import Cart\n", "").replace("30", "20")
    path = write("limits.py", old)
    await guided("a change", new, new, auto=True).says("make LIMIT 20")
    assert "from shop import Cart" in path.read_text()


@pytest.mark.parametrize("kind", ["an addition", "a new file: Makefile"])
@pytest.mark.parametrize("document", ["README", "INSTALL", "README.md"])
async def test_a_file_named_in_passing_is_not_taken_for_the_document_to_change(guided, write, kind, document):
    makefile, meant = write("Makefile", "test:\n\tpytest\n"), write(f"{document.removesuffix('.md')}.md", "# Tool\n")
    user = guided(kind, "# Tool\nmake test\n", auto=True)
    user.decoder.restatement = "Add how to test to the Makefile."
    user.decoder.prefers = [document]
    await user.says(f"the {document} should say how to test, see the Makefile")
    assert makefile.read_text() == "test:\n\tpytest\n"
    assert "make test" in meant.read_text()


@pytest.mark.parametrize("preferred", [[], ["calc.py"]])
async def test_only_the_user_rules_out_a_document_that_comes_first(guided, write, preferred):
    write("calc.py", CALC)
    write("TODO.md", "# Later\n")
    user = guided("a change", FIXED, auto=True)
    user.decoder.restatement, user.decoder.prefers = "Do the TODO in calc.py.", preferred
    await user.says("do the TODO in calc.py")
    assert [ask["choices"] for ask in user.asks] == [["calc.py", "TODO.md"]]


async def test_a_document_that_the_restatement_spells_out_is_the_users(guided, write):
    settings, readme = write("limits.h", "#define TOP 9\n"), write("README.md", "# Lift\n")
    user = guided("an addition", "# Lift\nThe top is 9.\n", auto=True)
    user.decoder.restatement, user.decoder.prefers = "Add the top to README.md.", ["limits.h"]
    await user.says("the README lacks the top, which is defined in limits.h")
    assert (settings.read_text(), readme.read_text()) == ("#define TOP 9\n", "# Lift\nThe top is 9.\n")
