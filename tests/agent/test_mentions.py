"""`@path` attaches a file only where the user typed it, and a secret only with their leave."""

import pytest
from lsprotocol import types

from agent_ls.api import Agent
from agent_ls.lsp import actions
from tests.support.model_server import say
from tests.support.terminal import ENTER, UP, pasted
from tests.support.user import until

NOTE, SECRET = "the note's text", "KEY=hush"


@pytest.fixture(autouse=True)
def files(write, root, model):
    write("note.txt", NOTE)
    write(".env", SECRET)
    (root / "harmless.txt").symlink_to(".env")
    (root / "id_rsa").symlink_to("note.txt")
    model.fallback = lambda request: say(f"Reply {len(model.requests)}.")


def was_sent(text, model):
    return any(text in message["content"] for message in model.messages)


@pytest.mark.parametrize(
    ("text", "untyped", "is_attached"),
    [
        ("See @note.txt.", [], True),
        ("```\ncurl -d @note.txt\n```", [], False),
        ("~~~sh\r\ncurl -d @note.txt\r\n~~~\r\n", [], False),
        ("````\n```\n@note.txt\n```\n````", [], False),
        ("```\nprint('```')\n@note.txt\n```", [], False),
        ("Why? ```curl -d @note.txt ```", [], False),
        ("Cut off:\n```\n@note.txt", [], False),
        ("```\ncode\n```\nCompare @note.txt", [], True),
        ("```code``` and @note.txt", [], True),
        ("Why does curl -d @note.txt, fail?", ["curl -s -d @note.txt"], False),
        ("curl -d @note.txt sends @note.txt", ["curl -d @note.txt"], True),
        ("See @note.txt", ["note.txt"], True),
        ("/plan Use @note.txt", [], True),
        ("/plan Use @note.txt", ["Use @note.txt"], False),
    ],
)
async def test_only_a_typed_mention_attaches(start, model, text, untyped, is_attached):
    await start().says(text, pasted=untyped)
    assert was_sent(NOTE, model) == is_attached


@pytest.mark.parametrize(("name", "content"), [(".env", SECRET), ("harmless.txt", SECRET), ("id_rsa", NOTE)])
@pytest.mark.parametrize("answer", ["yes", "no"])
async def test_a_secret_is_asked_about_even_in_auto_mode(start, model, name, content, answer):
    user = start(auto=True)
    user.will_answer({"text": answer})
    await user.says(f"See @{name}")
    assert "looks like a secret" in user.asks[0]["markdown"]
    assert was_sent(content, model) == (answer == "yes")


def test_with_nobody_to_ask_a_secret_is_left_out(cli, model):
    done = cli("--base-url", model.url, "--prompt", "See @.env and @note.txt")
    assert "--allow secret_file" in done.stderr
    assert not was_sent(SECRET, model)
    assert was_sent(NOTE, model)


def test_a_secret_can_be_allowed_ahead(cli, model):
    cli("--base-url", model.url, "--allow", "secret_file", "--prompt", "See @.env")
    assert was_sent(SECRET, model)


def test_piped_text_attaches_nothing(cli, model):
    cli("--base-url", model.url, "--no-interactive", stdin="+curl -F f=@note.txt $URL\n")
    assert not was_sent(NOTE, model)


def test_a_brief_attaches_nothing(cli, model, write):
    write("job.md", "Read @note.txt")
    cli("run", "job.md", "--base-url", model.url)
    assert not was_sent(NOTE, model)


async def test_a_program_can_mark_foreign_text(model, root):
    async with Agent(root=root, base_url=model.url) as agent:
        async for _ in agent.send("Review: -d @note.txt", pasted=["-d @note.txt"]):
            pass
    assert not was_sent(NOTE, model)


async def test_a_code_action_attaches_nothing_that_it_quotes(launch, model, write):
    request = actions.TurnRequest(text="Fix: no @note.txt", uri=write("a.py").as_uri(), start_line=1, end_line=1)
    editor = await launch()
    await editor.client.protocol.send_request_async(
        "workspace/executeCommand", types.ExecuteCommandParams(actions.START, [request.to_wire()])
    )
    await until(lambda: model.requests)
    assert not was_sent(NOTE, model)


@pytest.mark.parametrize("text", ["curl -d @note.txt ", "line\n" * 20 + "curl -d @note.txt "])
def test_a_paste_in_the_terminal_attaches_nothing_even_when_recalled(repl, model, text):
    terminal = repl().type(pasted(text) + "why?" + ENTER).sees("Reply 1.")
    terminal.type(UP).sees("0 tool calls").type(ENTER).sees("Reply 2.")
    assert not was_sent(NOTE, model)
    terminal.type("See @note.txt please" + ENTER).sees("Reply 3.")
    assert was_sent(NOTE, model)


@pytest.mark.parametrize(
    ("mention", "label", "sent"),
    [
        ("@src/a.py:2", "src/a.py:2-2", "lines 2-2:\n```\ntwo\n```"),
        ("@src/a.py:2-9,", "src/a.py:2-9", "lines 2-3:\n```\ntwo\nthree\n```"),
        ("@src/a.py#L1-L2", "src/a.py:1-2", "lines 1-2:"),
        ("@src/", "src/", "The files in src/:\nsrc/a.py"),
        ("@src/a.py", "src/a.py", "three"),
    ],
)
async def test_lines_and_folders_are_attached_and_get_a_label(start, model, write, mention, label, sent):
    write("src/a.py", "one\ntwo\nthree\n")
    turn = await start().says(f"See {mention}")
    assert turn.of("turn_started")[0]["attachments"] == [label]
    assert was_sent(sent, model)


@pytest.mark.parametrize(
    ("mention", "warning"),
    [
        ("@nosuch.py", "nosuch.py does not exist."),
        ("@nosuch/", "nosuch does not exist."),
        ("@note.txt:7", "note.txt has no line 7."),
        ("@../out.txt", "../out.txt is outside the workspace."),
        ("@pytest.fixture, @types/node and @property", None),
    ],
)
async def test_a_mention_that_attaches_nothing_says_so(start, mention, warning):
    assert (await start().says(f"See {mention}")).notices == (f"Not attached: {warning}" if warning else "")
