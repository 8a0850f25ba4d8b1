"""The guided steps through the real loop and gate, on a decoder that says what each test tells it to."""

from collections import deque

import pytest

from agent_ls.agent.calls.diagnostics import NewErrors
from agent_ls.models.calls import make_call
from agent_ls.tools.base import DirectTool, Outcome
from agent_ls.workspace.buffers import Buffer
from tests.support.user import ALLOW

CALC = "def add(a, b):\n    return a - b\n"
FIX = ["fix it", "(a, b):\n    return a + b"]


async def test_bad_rewrites_are_never_shown_and_the_failure_is_admitted(guided, write):
    path, user = write("calc.py", CALC), guided("CHANGE", "fix it", *["(a, b:\n    return a + b"] * 3)
    assert (await user.says("fix add")).text.endswith("I tried a rewrite, but it had a syntax error.")
    assert user.approvals == []
    assert path.read_text() == CALC


async def test_a_denial_with_a_note_gets_another_proposal(guided, write):
    path, user = write("calc.py", CALC), guided("CHANGE", *FIX, "swap", "(a, b):\n    return b + a")
    user.will_answer({"decision": "deny", "note": "b first"}, ALLOW)
    await user.says("fix add")
    assert "b first" in user.decoder.prompts[-1]
    assert "b + a" in path.read_text()


async def test_the_plan_can_lead_to_another_file(guided, write):
    write("main.py", "print('total', add(1, 2))\n")
    path, user = write("calc.py", CALC), guided("CHANGE", "change the `add` function", *FIX, auto=True)
    await user.says("the printed total is wrong")
    assert "a + b" in path.read_text()


async def test_an_edit_that_does_not_help_the_test_is_taken_back(guided, write):
    path = write("calc.py", CALC)
    write("test_calc.py", "import calc\n\nassert calc.add(1, 2) == 3\n")
    user = guided(
        "TESTS", "it", "(a, b):\n    return a * b * 1", "(a, b):\n    return b + a + 0", auto=True, allow_shell=True
    )
    turn = await user.says("make the test pass: `python3 -B test_calc.py`")
    assert turn.text.endswith("passes now.")
    assert path.read_text() == CALC.replace("a - b", "b + a + 0")
    assert [each["tool"] for each in turn.of("tool_result")].count("edit_file") == 3


async def test_a_secret_is_read_only_through_the_gate(guided, write):
    write(".env", "KEY=hunter2\n")
    user = guided("QUESTION", "never said")
    await user.says("what is the KEY in .env?")
    assert len(user.approvals) == 1
    assert user.decoder.prompts == []


@pytest.mark.parametrize(("style", "fixed"), [("auto", True), ("native", False)])
async def test_failing_native_calls_give_way_to_guided_steps(guided, write, style, fixed):
    path, user = (
        write("calc.py", CALC),
        guided("CHANGE", *FIX, parameters=8 * 10**9, auto=True, style=style, max_steps=8),
    )
    await user.says("fix add")
    assert ("a + b" in path.read_text()) == fixed


async def test_new_errors_in_the_editor_get_a_repair_round(guided, write, monkeypatch):
    reports = deque([NewErrors(["calc.py:2: b is deprecated"], "There is a new error."), None])

    async def new_errors(self):
        return reports.popleft()

    monkeypatch.setattr("agent_ls.agent.calls.diagnostics.Baseline.new_errors", new_errors)
    path, user = write("calc.py", CALC), guided("CHANGE", *FIX, "mend it", "(a, c):\n    return a + c", auto=True)
    await user.says("fix add")
    assert "b is deprecated" in user.decoder.prompts[-1]
    assert path.read_text() == CALC.replace("- b", "+ b").replace("b", "c")


async def test_a_tool_with_no_steps_of_its_own_is_called_natively(guided):
    class Weather(DirectTool):
        """Tell the weather."""

        name = "weather"
        city: str

        async def run(self, context):
            return Outcome(f"Rain in {self.city}")

    user = guided("weather`", "It rains.")
    user.decoder.calls.append(make_call("weather", {"city": "Oslo"}))
    user.service.add_tool(Weather)
    user.will_answer(ALLOW)
    assert (await user.says("weather in Oslo?")).text == "It rains."
    assert user.approvals[0]["tool"] == "weather"
    assert "Rain in Oslo" in user.decoder.prompts[-1]


async def test_in_a_loop_the_program_keeps_the_file_and_decides_the_ending(guided, write, root):
    write("calc.py", CALC)
    user = guided("CHANGE", "fix it", "(a, b):\n    return a * b", *FIX, auto=True)
    turn = await user.says("/loop --check 'grep -F + calc.py' fix add in calc.py")
    assert turn.of("notice")[-1]["text"] == "The loop ended after 2 steps: the task is complete, and the check passes."
    notes = (root / "AGENT-LOOP.md").read_text()
    assert (
        notes.index("## Step 1")
        < notes.index("The check fails.")
        < notes.index("## Step 2")
        < notes.index("is complete")
    )


async def test_a_guided_loop_that_changes_nothing_stalls(guided, write):
    write("calc.py", CALC)
    user = guided("CHANGE", *["fix it", *["(a, b:"] * 3] * 3, auto=True)
    assert (await user.says("/loop fix add in calc.py")).notices.endswith("3 steps in a row did nothing.")


async def test_a_plan_is_what_the_steps_would_do(guided, write):
    path, user = write("calc.py", CALC), guided("CHANGE", " guess", " use a plus", *FIX)
    user.will_answer({"text": "mind the sign"}, {"text": "y"})
    turn = await user.says("/plan fix add")
    assert "1. Change `calc.py`. I will use a plus." in user.asks[1]["markdown"]
    assert turn.stop_reason == "end_turn"
    assert user.approvals == []
    assert "a + b" in path.read_text()
    assert ["mind the sign" in each for each in user.decoder.prompts] == [False, True, True, True]


async def test_a_run_whose_command_fails_is_not_called_finished(guided):
    user = guided("RUN", "exit 3", auto=True, allow_shell=True)
    turn = await user.says("/loop --max 1 run the build")
    assert turn.notices.endswith("the task is not complete.")


async def test_a_further_wish_leaves_a_spared_file_alone(guided, write):
    path, readme = write("calc.py", CALC), write("README.md", "Adds numbers.\n")
    user = guided("CHANGE", *FIX, "say so", "Adds them.", auto=True)
    turn = await user.says("Fix add in calc.py and update the docs. Don't touch README.md.")
    assert turn.text.endswith("I changed calc.py.")
    assert "a + b" in path.read_text()
    assert readme.read_text() == "Adds numbers.\n"


DOCSTRING = '        """Counts them.\n\n' + "        More on that.\n\n" * 20 + '        """\n'
LONG = "class Shelf:\n" + "\n".join(f"    def count_{n}(self):\n{DOCSTRING}        return {n}\n" for n in range(8))


async def test_a_long_docstring_is_not_shown_and_stays_as_it_is(guided, write):
    path = write("shelf.py", LONG)
    user = guided("CHANGE", " return 30", '(self):\n    """Other words."""\n    return 30', auto=True)
    await user.says("count_3 should give 30")
    assert path.read_text() == LONG.replace("n 3", "n 30")
    assert "More on that" not in user.decoder.prompts[0]


async def test_of_a_new_method_only_what_is_new_is_put_in(guided, write):
    path, written = write("shelf.py", LONG), " count_1(self):\n    pass\n\ndef total(self):\n    return 28"
    await guided("CHANGE", " add a `total` method", written, auto=True).says("Give Shelf a total(), after count_7")
    assert path.read_text() == LONG + "\n    def total(self):\n        return 28\n"


@pytest.mark.parametrize(("scope", "changed"), [("", 8), ("In count_2, ", 1)])
async def test_a_quoted_phrase_is_replaced_by_the_program(guided, write, scope, changed):
    path = write("shelf.py", LONG)
    await guided("CHANGE", auto=True).says(f'{scope}change "Counts them" to "Adds them up"')
    assert path.read_text().count("Adds them up.") == changed
    assert path.read_text().replace("Adds them up", "Counts them") == LONG


@pytest.mark.parametrize(
    ("wish", "line"),
    [
        ("Shelf.count_5 is off", "def count_5"),
        ("stop after 200 rather than 1000", "= 1000"),
        ('"no room" is rude', "no room"),
    ],
)
async def test_names_and_quotations_lead_past_lookalikes(guided, write, wish, line):
    other = LONG.replace("Shelf", "Box").replace("return 5", "return 'room'  # Stop after that; 5 is off, or rude.")
    write(
        "shelf.py",
        f"{other}\n\n{LONG}\n    def go(self):\n        stop = 1000\n\n    def fail(self):\n        exit('no room')\n",
    )
    write("PKG-INFO", wish)
    user = guided("QUESTION", "So.")
    await user.says(wish)
    likeliest = user.decoder.prompts[0].split("shelf.py, lines")[-1]
    assert line in likeliest
    assert "inside Shelf" in likeliest


@pytest.mark.parametrize(
    ("question", "shown"),
    [("What does this project do?", "Keeps books"), ("What is the project's licence?", "MIT")],
)
async def test_only_a_general_question_is_answered_from_the_readme(guided, write, question, shown):
    write("README.md", "# Shelf\n\nKeeps books in order.\n" + "\nMore on that.\n" * 400)
    write("setup.cfg", "[project]\nproject_urls = none\nlicence = MIT\n")
    user = guided("QUESTION", "So.")
    await user.says(question)
    assert shown in user.decoder.prompts[0].split("```")[-2]


async def test_a_test_for_a_property_is_no_property(guided, write):
    before = "def test_one():\n    assert 1\n"
    path, user = write("test_shelf.py", before), guided("CHANGE", " add a test", "_size():\n    assert 2", auto=True)
    await user.says("Add a test for the size property to test_shelf.py")
    assert path.read_text() == before + "\ndef test_size():\n    assert 2\n"


async def test_a_rename_does_not_fill_the_window_with_whole_files(guided, write):
    path = write("shelf.py", LONG)
    turn = await guided("RENAME", " count_5 to five_of", auto=True).says("Rename count_5 to five_of")
    assert path.read_text() == LONG.replace("count_5", "five_of")
    assert turn.of("tool_result")[0]["headline"] == "1 line"


async def test_what_was_denied_is_not_proposed_again(guided, write):
    write("calc.py", CALC)
    user = guided("CHANGE", *FIX, "again", *FIX[1:] * 3)
    user.will_answer({"decision": "deny", "note": "b first"})
    assert (await user.says("fix add")).text.endswith("it was what you had denied.")
    assert len(user.approvals) == 1


async def test_a_new_file_that_is_denied_with_a_note_is_written_again(guided, root):
    user = guided("NEW", "print(1)", "print(2)")
    user.will_answer({"decision": "deny", "note": "two, please"}, ALLOW)
    await user.says("create hello.py")
    assert "two, please" in user.decoder.prompts[-1]
    assert (root / "hello.py").read_text() == "print(2)\n"


async def test_no_fix_is_judged_by_tests_that_cannot_see_it(guided, write):
    path, user = write("calc.py", CALC), guided("TESTS", *FIX, auto=True, allow_shell=True)
    write("test_calc.py", "import calc\n\nassert calc.add(1, 2) == 3\n")
    user.service.buffers.update(Buffer(path.as_uri(), f"# Mine.\n{CALC}", 1))
    turn = await user.says("make the test pass: python3 -B test_calc.py")
    assert turn.of("tool_result")[0]["headline"] == "Exit code 1. It did not see the unsaved changes to calc.py."
    assert turn.text.endswith("Please save calc.py first: the tests see only what is on disk.")


GREETINGS = 'def Hello():\n    print("log in", "catalog includes")\n\n\ndef bye():\n    print("log in")\n'


@pytest.mark.parametrize(("scope", "lines"), [("", [1, 5]), ("In Hello, ", [1]), ("In bye, ", [5])])
async def test_a_phrase_is_replaced_as_whole_words_and_only_where_asked(guided, write, scope, lines):
    path = write("say.py", GREETINGS)
    await guided("CHANGE", auto=True).says(f'{scope}change "log in" to "sign in"')
    assert [number for number, line in enumerate(path.read_text().split("\n")) if "sign in" in line] == lines
    assert "catalog includes" in path.read_text()


async def test_a_phrase_in_one_numbered_line_is_left_to_the_model(guided, write):
    path, wanted = write("say.py", GREETINGS), GREETINGS.replace('"log in")', '"sign in")')
    user = guided("CHANGE", " do it", wanted.removeprefix("def Hello"), auto=True)
    await user.says('On line 6, change "log in" to "sign in"')
    assert path.read_text() == wanted


@pytest.mark.parametrize(
    ("before", "margin"),
    [
        ("class Shelf:\n    def one(self):\n        a = 1\n# print(a)\n        return a\n", "    "),
        ('class Shelf:\n    def one(self):\n        return """\nOne\n"""\n', "    "),
        ("class Shelf:\n\tdef one(self):\n\t\treturn 1\n", "\t"),
    ],
)
async def test_a_new_method_follows_the_last_however_that_is_laid_out(guided, write, before, margin):
    path = write("shelf.py", before)
    await guided("CHANGE", " add a `two` method", " two(self):\n    return 2", auto=True).says("Add a method to Shelf")
    assert path.read_text() == f"{before}\n{margin}def two(self):\n{margin * 2}return 2\n"


async def test_a_readme_without_a_last_line_end_is_shown_whole(guided, write):
    write("README.md", "# Shelf\nKeeps books.")
    user = guided("QUESTION", "So.")
    await user.says("What does this project do?")
    assert "Keeps books." in user.decoder.prompts[0]


def first_read(turn):
    return turn.of("tool_started")[0]["summary"].split()[1]


@pytest.mark.parametrize(
    ("intent", "wish", "file"),
    [
        ("CHANGE", "make the score of a win 4 points", "game.ini"),
        ("CHANGE", "make the score 0 points if a win is late", "score.py"),
        ("CHANGE", "the score of a win is missing in the docs", "README.md"),
        ("CHANGE", "with -q, print no points or score", "cli.py"),
        ("BUG", "the Otters and Herons score is too low", "score.py"),
        ("CHANGE", "Otters beat Herons again", "results.csv"),
    ],
)
async def test_the_kind_of_request_leads_to_the_kind_of_file(guided, write, intent, wish, file):
    write("score.py", 'def score(points):\n    return points["win"]\n')
    write("cli.py", "import sys\n\nprint(score(sys.argv[1]))\n")
    write("game.ini", "[points]\nwin = 3\n")
    write("results.csv", "Otters,Herons\nHerons,Otters\n")
    write("README.md", "A win has a score.\n")
    assert first_read(await guided(intent, *[""] * 9).says(wish)) == file


async def test_a_failure_names_the_file_that_was_tried(guided, write):
    write("main.py", "print('total', add(1, 2))\n")
    write("calc.py", CALC)
    user = guided("CHANGE", "change the `add` function", "fix it", *["(a, b:"] * 3)
    assert "I left calc.py alone" in (await user.says("the printed total is wrong")).text


@pytest.mark.parametrize("first", ["sum.c", "sum.h"])
async def test_a_new_c_function_is_both_declared_and_defined(guided, write, first):
    bodies = {"sum.c": "\n{\n    return 1;\n}\n", "sum.h": ";\n"}
    wanted = {name: f"int one(void){body}\nint two(void){body}" for name, body in bodies.items()}
    paths = {name: write(name, f"int one(void){body}") for name, body in bodies.items()}
    samples = [
        part
        for name in sorted(wanted, key=lambda name: name != first)
        for part in ("do it", wanted[name].removeprefix("int one" if name == "sum.c" else "int"))
    ]
    await guided("CHANGE", *samples, auto=True).says(f"I need int two(void) in {first}")
    assert {name: path.read_text() for name, path in paths.items()} == wanted


async def test_an_unused_function_is_removed_by_the_program(guided, write):
    path = write("calc.py", f"{CALC}\n\ndef old_add():\n    pass\n")
    await guided("CHANGE", auto=True).says("remove old_add")
    assert path.read_text() == CALC


@pytest.mark.parametrize(
    ("parameters", "places"),
    [
        ("a, b, c", "main.py:3, main.py:4"),
        ("a, b, *, c", "main.py:3, main.py:4"),
        ("a, b, /", "main.py:4"),
        ("a, b, c=0", None),
        ("a, b, *more", None),
    ],
)
async def test_calls_that_a_new_signature_breaks_are_named(guided, write, parameters, places):
    write("calc.py", CALC)
    calls = ["add(1, 2)", "calc.add(1, b=2)", "add(*[1, 2])", "add(1)", "other.add(1, 2)"]
    write("main.py", "\n".join(["import calc", "from calc import add", *calls]))
    user = guided("CHANGE", "fix it", f"({parameters}):\n    return a + b", auto=True)
    warning = f" These calls no longer fit the parameters of add: {places}." if places else ""
    assert (await user.says("fix add in calc.py")).text.endswith(f"I changed calc.py.{warning}")
