"""Background jobs, and output that is kept whole."""

import re
import threading

import pytest

from tests.support.model_server import Reply, call, say
from tests.support.processes import running
from tests.support.user import ALLOW, until


async def test_a_job_is_followed_and_stopped(run, root):
    started = await run(
        "run_command", command="echo up; until test -e go; do sleep .02; done; echo next; sleep 771", background=True
    )
    assert started.startswith("up\n[Job 1 has been running")
    (root / "go").touch()
    assert (await run("command_output", id=1)).startswith("next\n[Job 1 has been running")
    assert "is paused" in (await run.user.says("/jobs")).notices
    assert (await run.user.says("/jobs 1")).notices.startswith("up\nnext\n")
    assert await run("command_output", id=1, stop=True) == "[No new output.]\n[Job 1 was stopped.]"
    assert not running("771")
    assert "There is no job 2. The jobs are: 1." in await run("command_output", id=2)


async def test_one_that_fails_at_once_says_so(run):
    assert await run("run_command", command="echo no; exit 3", background=True) == "no\n[Job 1 ended with exit code 3.]"


async def test_a_job_works_while_the_model_does_and_that_is_undone(agent, model, write, root):
    path, user, go = write("a.txt", "work"), agent(auto=True), threading.Event()
    job = call("run_command", command="until test -e go; do sleep .02; done; rm a.txt", background=True)
    model.script(job, Reply([go, *say("ok").frames]))
    turn_id = await user.send("go")
    await until(lambda: len(model.requests) == 2)
    (root / "go").touch()
    await until(lambda: not path.exists())
    go.set()
    await user.ended(turn_id)
    await user.says("/undo")
    assert path.read_text() == "work"


@pytest.mark.parametrize("ending", ["/reset", "/jobs stop 1"])
async def test_an_approved_job_runs_between_turns_until_its_conversation_ends(agent, root, ending):
    user = agent()
    user.will_answer(ALLOW)
    await user.runs("until test -e go; do sleep .02; done; touch seen; sleep 772", background=True)
    assert user.approvals[0]["summary"].endswith("(in the background)")
    (root / "go").touch()
    await until(lambda: running("772"))
    await user.says(ending)
    await until(lambda: not running("772"))


async def test_a_paused_job_cannot_use_its_last_moment(agent, write):
    path, user = write("a.txt"), agent(auto=True)
    await user.runs("trap 'rm a.txt' TERM; sleep 773 & wait", background=True)
    await user.says("/reset")
    await until(lambda: not running("773"))
    await user.close()
    assert path.exists()


@pytest.mark.parametrize("count", [20_000, 200_000])
async def test_long_output_can_be_paged_and_searched(run, count):
    shown = await run("run_command", command=f"seq {count}")
    path = re.search(r"All of it is in (\S+),", shown)[1]
    assert "\n9999\n" not in shown
    assert (await run("read_file", path=path, offset=9999, limit=1)).startswith("9999\t9999\n")
    assert f"{count - 7}: {count - 7}" in await run("grep", pattern=f"^{count - 7}$", path=path)
    assert "Error" in await run("write_file", path=path, content="x")


@pytest.mark.parametrize(("mode", "questions"), [("auto", 1), ("manual", 0)])
async def test_what_the_user_saves_beside_a_job_survives_an_undo(agent, model, write, mode, questions):
    user, go = agent(mode=mode), threading.Event()
    user.will_answer(*[ALLOW] * (mode == "manual"))
    await user.runs("sleep 774", background=True)
    model.script(Reply([go, *say("ok").frames]))
    turn_id = await user.send("why?")
    await until(lambda: len(model.requests) == 3)
    path = write("mine.txt", "work")
    go.set()
    await user.ended(turn_id)
    await user.says("/undo")
    assert len(user.asks) == questions
    assert path.read_text() == "work"
