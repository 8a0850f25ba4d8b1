"""`inspect`."""

import json

from tests.support.model_server import call, say
from tests.support.planning import YES, create, plan, start_execution
from tests.support.user import ALLOW


async def test_the_trace_of_a_run_with_a_cancelled_call(start, model, cli):
    slow = call("run_command", command="touch slow; echo begun; sleep 60")
    model.script(say("chat"), plan(), start_execution(), create(), slow, say("BLOCKED: it hangs"))
    (user := start(allow_shell=True)).will_answer(YES, ALLOW)
    turn_id = await user.send("/plan add a file")
    await user.sees("tool_output")
    await user.cancel("tool")
    await user.ended(turn_id)
    shown = (await user.says("/inspect")).notices
    assert cli("inspect").stdout == f"{shown}\n"
    assert "Writing new.txt → ok [granted by brief: everything in filesystem_write]" in shown
    (turn,) = json.loads(cli("inspect", "last", "--json").stdout)["turns"]
    assert [(step["kind"], step["name"], step.get("outcome")) for step in turn["steps"]] == [
        ("phase", "intake", None),
        ("detector", "drift", None),
        ("question", "ask", "yes"),
        ("call", "propose_plan", "ok"),
        ("call", "start_execution", "ok"),
        ("phase", "execution", None),
        ("call", "write_file", "ok"),
        ("phase", "waiting_for_permission", None),
        ("approval", "approve", "allow"),
        ("phase", "execution", None),
        ("call", "run_command", "interrupted"),
        ("detector", "blocker", None),
        ("phase", "blocked", None),
        ("question", "ask", "none"),
        ("phase", "completion", None),
    ]
    assert turn["steps"][10]["partialOutput"].strip() == "begun"
    assert 0 < sum(step["durationMs"] for step in turn["steps"] if step["kind"] == "phase") <= turn["durationMs"]


def test_an_unknown_conversation(cli):
    done = cli("inspect", "nothing")
    assert done.returncode == 2
    assert "no stored conversation 'nothing'" in done.stderr
