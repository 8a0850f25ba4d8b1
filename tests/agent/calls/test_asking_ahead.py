import pytest

from tests.support.model_server import call, say
from tests.support.user import ALLOW


def wish(tool="run_command", target="git push", **more):
    return call("request_permission", tool=tool, target=target, reason="to share it", fallback="I stop", **more)


def command(line):
    return call("run_command", command=line)


@pytest.fixture
def user(start):
    return start(allow_shell=True, tool=["request_permission"])


async def asked(user, model, *replies):
    user.approvals.clear()
    model.script(*replies, say("ok"))
    await user.says("go")
    return [each["tool"] for each in user.approvals]


async def test_it_is_offered_only_when_wanted(start, model):
    await asked(start(), model)
    assert "request_permission" not in str(model.requests)


async def test_the_server_words_the_question_and_one_call_uses_the_grant_up(launch, model):
    editor = await launch("--allow-shell", "--tool", "request_permission")
    editor.will_answer(ALLOW)
    tools = await asked(editor, model, wish(), command("git push nowhere"), command("git push again"))
    question = editor.approvals[0]
    assert tools == ["request_permission", "run_command"]
    assert editor.approvals[1]["arguments"] == {"command": "git push again"}
    assert question["categories"] == ["shell_exec", "git_push"]
    assert question["request"] == {
        "action": "run `git push` with any arguments",
        "reason": "to share it",
        "fallback": "I stop",
        "scope": "call",
    }


@pytest.mark.parametrize(
    ("requested", "answered", "asks_again"),
    [("session", None, 0), ("call", "session", 0), ("call", "project", 0), ("project", "call", 1)],
)
async def test_yes_grants_the_requested_scope_unless_the_user_names_one(user, model, requested, answered, asks_again):
    user.will_answer(ALLOW | {"scope": answered})
    tools = await asked(user, model, wish(target="touch", scope=requested), command("touch a"), command("touch b"))
    assert tools == ["request_permission"] + ["run_command"] * asks_again


async def test_a_grant_for_a_path_covers_no_other(user, model):
    user.will_answer(ALLOW)
    writes = [call("write_file", path=name, content="x") for name in ("./a", "b")]
    assert await asked(user, model, wish("write_file", "a", scope="session"), *writes) == [
        "request_permission",
        "write_file",
    ]
    assert user.approvals[1]["arguments"]["path"] == "b"


async def test_a_denial_grants_nothing(user, model):
    assert await asked(user, model, wish(scope="project"), command("git push")) == ["request_permission", "run_command"]
    assert "no standing answers" in (await user.says("/grants")).notices


@pytest.mark.parametrize(
    ("tool", "target", "told"),
    [
        ("run_command", "sudo ls", "cannot be granted ahead"),
        ("run_command", "", "cannot be granted ahead"),
        ("*", "*", "no tool"),
        ("read_file", "a", "allowed already"),
        ("write_file", "../a", "outside"),
    ],
)
async def test_what_needs_no_question_gets_none(user, model, tool, target, told):
    assert await asked(user, model, wish(tool, target)) == []
    assert told in model.results[0]


def test_the_terminal_shows_the_whole_request(cli, model):
    model.script(wish(target="git commit"), say("ok"))
    flags = ("--repl", "--base-url", model.url, "--allow-shell", "--tool", "request_permission")
    shown = cli(*flags, stdin="go\ns\n/grants\n").stdout
    for part in (
        "`git commit`",
        "to share it",
        "I stop",
        "git_write",
        "scope: call",
        "s1  allow `git commit` (git_write) until",
    ):
        assert part in shown


async def test_a_grant_for_one_call_covers_only_the_arguments_asked_about(user, model, write):
    write("src/a")
    write("build.log")
    user.will_answer(ALLOW)
    await asked(user, model, wish(target="rm 'build.log'"), command("rm -rf src"), command("rm  build.log"))
    assert [each["summary"] for each in user.approvals] == [
        "permission to run `rm build.log`",
        "run_command rm -rf src",
    ]
