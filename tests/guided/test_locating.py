"""How the place of a change is found, and what happens when none clearly wins."""

import pytest

from agent_ls.code.files import Files
from agent_ls.code.index import Index
from agent_ls.guided.programs import modules_behind
from agent_ls.guided.project import Project
from agent_ls.guided.ranking import candidates
from agent_ls.guided.request import Request
from agent_ls.guided.steps import Kind, Step
from agent_ls.ports import NobodyToAsk
from agent_ls.protocol.events import Focus
from agent_ls.workspace.roots import Roots
from agent_ls.workspace.workspace import Workspace

SEND = "def send(order):\n    return order\n"


@pytest.fixture
def project(root):
    return Project(Files(Workspace(Roots([root])), Index()))


@pytest.fixture
def twins(write):
    return write("mail.py", SEND), write("post.py", SEND)


def nobody(params):
    raise NobodyToAsk


@pytest.mark.parametrize("answer", ["post.py:1 send", "post.py", "it is in post.py:2"])
async def test_the_user_picks_among_places_that_tie(guided, twins, answer):
    user = guided("a change", SEND.replace("n order", "n None"), auto=True)
    user.will_answer({"text": answer})
    await user.says("send must return nothing")
    assert user.asks[0]["choices"] == ["mail.py:1 send", "post.py:1 send"]
    assert ["None" in path.read_text() for path in twins] == [False, True]


async def test_with_nobody_to_ask_the_list_is_the_answer(guided, twins):
    user = guided("a change", auto=True)
    user.will_answer(nobody)
    turn = await user.says("send must return nothing")
    assert "mail.py:1 send\npost.py:1 send" in turn.text
    assert turn.stop_reason == "end_turn"
    assert turn.of("tool_started") == []


@pytest.mark.parametrize("answer", [{}, {"text": "somewhere"}])
async def test_without_a_usable_answer_nothing_is_changed(guided, twins, answer):
    user = guided("a change", auto=True)
    user.will_answer(answer)
    assert "I have left it" in (await user.says("send must return nothing")).text
    assert [path.read_text() for path in twins] == [SEND, SEND]


@pytest.mark.parametrize(
    "evidence",
    [
        {"focus": (Focus(path="b.py", start_line=1, end_line=1, attached=False),)},
        {"attached": 'File "b.py", line 2, in send'},
        {"text": 'it says "no such order"'},
        {"text": "MAX_ORDERS is too low"},
    ],
)
def test_evidence_decides_between_look_alikes(project, write, evidence):
    write("a.py", SEND + "# no order is too low, it says of such max orders\n")
    write("b.py", SEND + "MAX_ORDERS = 3  # no such order\n")
    request = Request(**{"text": "it cannot send an order"} | evidence)
    assert candidates(project, request, Step(Kind.EDIT))[0].passage.file == "b.py"


@pytest.mark.parametrize(("name", "text"), [("orders.json", '["Oil or wax?"]\n'), ("test_it.py", 'f("Oil or wax?")\n')])
async def test_the_model_is_heard_before_a_quoted_input_is_taken_for_the_place(guided, write, name, text):
    example, code = write(name, text), write("mail.py", SEND)
    user = guided("a bug fix", SEND.replace("n order", "n order[:-1]"), auto=True)
    user.decoder.prefers = ["mail.py"]
    await user.says('"Oil or wax?" keeps its last sign')
    assert example.read_text() == text
    assert "order[:-1]" in code.read_text()


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("see src/utils.py.", ["src/utils.py"]),
        ("utils.py is slow", ["lib/utils.py", "src/utils.py"]),
        ("把main.py挪走", ["main.py"]),
        ("MAIN.PY and the Makefile", ["main.py", "Makefile"]),
        ("domain.py, main.pyc and main.py.bak", []),
        ("the description of a makefile", []),
        ("bin/description and .env", ["bin/description", ".env"]),
        ("ouvre cafe\N{COMBINING ACUTE ACCENT} noir.txt", ["café noir.txt"]),
    ],
)
def test_a_text_names_only_files_that_exist(project, write, text, named):
    for name in ("main.py", "src/utils.py", "lib/utils.py", "Makefile", "bin/description", ".env", "café noir.txt"):
        write(name, "x\n")
    assert project.named_in(text) == named


@pytest.mark.parametrize(
    ("name", "text", "labels"),
    [
        ("a.py", "import os\n\nclass A:\n    n = 1\n\n    def f(self):\n        pass\n", ["3 A", "6 A.f"]),
        ("a.go", "package a\n\n// F is.\nfunc (s *S) F() {}\n", ["1 package a", "4 S.F"]),
        ("a.txt", "one\n" * 150 + "\n" + "two\n" * 150, ["1 one", "152 two"]),
    ],
)
def test_a_file_is_cut_at_its_functions_or_else_at_blank_lines(project, write, name, text, labels):
    write(name, text)
    passages = project.passages(name)
    assert [each.label.partition(":")[2] for each in passages] == labels
    assert "".join(each.text for each in passages).split() == text.split()


async def test_a_request_can_be_about_what_the_last_answer_named(guided, write):
    write("session.py", "def follow(redirects):\n    return redirects[:TOP_HOPS]\n")
    limits = write("limits.py", "TOP_HOPS = 30\n")
    user = guided("a question | a change", "It is TOP_HOPS.", "TOP_HOPS = 20", auto=True)
    user.decoder.prefers = [" yes", "limits.py"]
    await user.says("how many redirects are followed?")
    await user.says("make that 20")
    assert limits.read_text() == "TOP_HOPS = 20\n"
    assert 'You answered: "It is TOP_HOPS.' in user.decoder.prompts[-1]


async def test_the_last_file_does_not_bind_a_message_that_names_other_code(guided, write):
    mail, post = write("mail.py", SEND), write("post.py", "def stamp_letter(letter):\n    return letter\n")
    user = guided("a change", SEND.replace("n order", "n None"), "def stamp_letter(letter):\n    return 1", auto=True)
    user.decoder.prefers = [" yes", "post.py"]
    await user.says("mail.py must return nothing")
    user.decoder.restatement = "Make stamp_letter in mail.py return 1."
    await user.says("stamp_letter must return 1")
    assert mail.read_text() == SEND.replace("n order", "n None")
    assert post.read_text().endswith("return 1\n")


async def test_a_message_that_names_its_subject_is_not_drawn_to_the_last_answer(guided, write):
    write("recover.py", "def recover_all():\n    return 'the middleware answers'\n")
    path = write("beat.py", "def Heartbeat():\n    return '.'\n")
    answer = "recover_all() is the middleware that answers."
    user = guided("a question | a change", answer, "def Heartbeat():\n    return 'ok'", auto=True)
    user.decoder.prefers = [" yes"]
    await user.says("what does recover_all do?")
    await user.says("the Heartbeat middleware should answer ok")
    assert user.asks == []
    assert "'ok'" in path.read_text()


PROGRAM = {
    "cli.py": "from shop import cart\n\n\ndef main():\n    print(cart.total([]))\n",
    "shop/cart.py": "from shop.tax import vat\n\n\ndef total(prices):\n    return vat(sum(prices))\n",
    "shop/tax.py": "def vat(net):\n    return net * 2\n",
    "shop/mail.py": "# This is not for the cli, nor for its main.\n" + SEND,
    "tests/test_cli.py": "from cli import main\n",
}


@pytest.mark.parametrize(
    ("text", "name", "modules"),
    [
        ("cli.py prints twice the price", "cli.py", ["shop/cart.py", "shop/tax.py"]),
        ("the function main in cli.py prints twice the price", "cli.py", []),
        ("cart.py doubles the price", "shop/cart.py", []),
    ],
)
def test_a_fault_that_shows_in_a_program_may_lie_in_what_it_uses(project, write, text, name, modules):
    for path, code in PROGRAM.items():
        write(path, code)
    assert modules_behind(project, Request(text), name) == modules


async def test_a_program_that_only_shows_the_fault_is_left_alone(guided, write):
    paths = {name: write(name, code) for name, code in PROGRAM.items()}
    fixed = PROGRAM["shop/tax.py"].replace("2", "1.2")
    user = guided("a bug fix", fixed, auto=True)
    user.decoder.prefers = ["shop/tax.py"]
    await user.says("cli.py shows twice the net price, and the vat is 20%")
    assert {name: path.read_text() for name, path in paths.items()} == PROGRAM | {"shop/tax.py": fixed}
