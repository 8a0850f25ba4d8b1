"""A server that must not start, or does not work, gives way to the next source."""

import shlex
import sys

import psutil
import pytest

from tests.support.model_server import calls, say
from tests.support.projects import PYTHON, places_in
from tests.support.requirements import REPOSITORY
from tests.support.user import ALLOW

REFERENCES = ("find_references", {"symbol": "cart.total"})


@pytest.fixture
def server(programs, root, tmp_path, monkeypatch):
    """Installs a faulty server, and gives the file in which it notes each start."""
    for module in ("code", "sources.language_server"):
        monkeypatch.setattr(f"agent_ls.code.{module}.ANSWER_SECONDS", 4)
    PYTHON.write(root)

    def server(fault, folder=programs):
        command = shlex.join([sys.executable, str(REPOSITORY / "tests/support/language_server.py"), fault])
        program = folder / "basedpyright-langserver"
        program.write_text(f"#!/bin/sh\necho $$ >> {tmp_path}/starts\nexec {command}\n")
        program.chmod(0o755)
        return tmp_path / "starts"

    return server


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        ("dead", "has stopped"),
        ("crashes", "has stopped"),
        ("mute", "is still starting"),
        ("slow", "did not answer within 4 seconds"),
        ("indexing", "did not answer within 4 seconds"),
        ("malformed", "gave a malformed answer"),
        ("empty", "does not know total"),
    ],
)
async def test_a_faulty_server_gives_way_and_ends_with_us(server, run, start, fault, reason):
    starts = server(fault)
    run.user = start(allow=["language_server"])
    result = await run("find_references", symbol="cart.total")
    assert places_in(result) == PYTHON.places
    assert result.endswith(f"[Answered by jedi. Tried first: basedpyright {reason}.]")
    await run.user.close()
    assert not psutil.pid_exists(int(starts.read_text()))


async def test_edits_for_another_text_are_not_made(server, run, start, root):
    server("stale")
    run.user = start(auto=True, allow=["language_server"])
    result = await run("rename_symbol", symbol="cart.total", new_name="sum_up")
    assert "came from jedi. Tried first: basedpyright has an older text of the files." in result
    assert "The language server has not checked these in time: shop/cart.py, " in result
    assert PYTHON.on_disk(root) == PYTHON.texts("sum_up")


@pytest.mark.parametrize("answers", [[], [ALLOW]])
async def test_the_user_is_asked_once_even_in_auto_mode(server, start, model, answers):
    starts = server("empty")
    user = start(auto=True)
    user.will_answer(*answers)
    model.script(calls(REFERENCES, REFERENCES), calls(REFERENCES), say("ok"))
    await user.says("go")
    (approval,) = user.approvals
    assert approval["summary"].startswith("start basedpyright")
    assert "may run the project's code" in approval["warnings"][0]
    assert starts.exists() == bool(answers)
    assert places_in(model.results[-1]) == PYTHON.places


async def test_never_is_remembered_in_the_project(server, start, model):
    server("empty")
    first, second = start(), start()
    first.will_answer({"decision": "deny", "scope": "project"})
    for user in (first, second):
        model.script(calls(REFERENCES), say("ok"))
        await user.says("go")
    assert second.approvals == []
    assert "ruled out basedpyright" in model.results[-1]


async def test_stopping_at_the_question_ends_the_turn(server, start, model):
    server("empty")
    user = start()
    user.will_answer({"decision": "cancel"})
    model.script(calls(REFERENCES))
    assert (await user.says("go")).stop_reason == "cancelled"


async def test_no_server_starts_where_everything_must_be_confined(server, run, start):
    starts = server("empty")
    run.user = start(no_fs_write=True, allow=["language_server"])
    assert "it would run outside the sandbox" in await run("find_references", symbol="cart.total")
    assert not starts.exists()


async def test_a_server_inside_the_workspace_is_not_started(server, run, start, root, programs, monkeypatch):
    starts = server("empty", root)
    monkeypatch.setenv("PATH", f"{root}:{programs}")
    run.user = start(allow=["language_server"])
    assert (await run("find_references", symbol="cart.total")).endswith("[Answered by jedi.]")
    assert not starts.exists()


async def test_an_edit_does_not_ask_for_a_server(server, run):
    starts = server("empty")
    assert await run("write_file", path="new.py", content="a = 1\n") == "Created new.py."
    assert run.user.approvals == []
    assert not starts.exists()
