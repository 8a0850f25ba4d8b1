"""/commit, /review and /init."""

import pytest

from tests.support.model_server import call, say
from tests.support.user import ALLOW

pytestmark = pytest.mark.usefixtures("repository")


async def test_commit_asks_in_any_mode_takes_a_note_and_leaves_secrets_out(start, model, write, sh):
    write("a.txt", "two\n")
    write("new [1].txt", "fresh\n")
    write("id_rsa", "hush")
    user = start(auto=True)
    user.will_answer({"decision": "deny", "note": "shorter"}, ALLOW)
    model.script(say("Too long"), say("```\nSay it's $(touch two)\n\nWhy.\n```"))
    assert "id_rsa is left out" in (await user.says("/commit")).notices
    assert "+two" in model.dialogue[0][1]
    assert "+fresh" in model.dialogue[0][1]
    assert model.dialogue[-1][1].startswith("shorter")
    assert sh("git log -1 --format=%B") == "Say it's $(touch two)\n\nWhy."
    assert sh("git status --short") == "?? id_rsa"
    assert "modes" not in user.approvals[0]


async def test_commit_takes_only_what_is_staged_and_nothing_without_a_yes(start, model, write, sh):
    write("b.txt", "staged\n")
    sh("git add b.txt")
    write("a.txt", "unstaged\n")
    user = start()
    model.script(say("Add b"), say("Add b"))
    assert "Nothing was committed" in (await user.says("/commit")).notices
    assert "unstaged" not in model.dialogue[0][1]
    assert sh("git log --format=%s") == "first"
    user.will_answer(ALLOW)
    await user.says("/commit")
    assert sh("git status --short") == "M a.txt"


@pytest.mark.parametrize("command", ["/commit", "/review"])
async def test_a_clean_tree_asks_no_model(start, command):
    assert "There is nothing to" in (await start().says(command)).notices


@pytest.mark.parametrize(
    ("checked_out", "typed", "shown"),
    [
        ("topic", "/review", "+on-topic"),
        ("topic", "/review main", "+on-topic"),
        ("topic", "/review topic", "+on-topic"),
        ("main", "/review topic", "+on-topic"),
    ],
)
async def test_review_of_a_branch(start, model, sh, checked_out, typed, shown):
    sh("git checkout -qb topic && echo on-topic >> a.txt && git commit -qam topic")
    sh("git checkout -q main && echo on-main > b.txt && git add . && git commit -qm b")
    sh(f"git checkout -q {checked_out}")
    model.script(say("fine"))
    await start().says(typed)
    assert shown in model.dialogue[0][1]
    assert "on-main" not in model.dialogue[0][1]


async def test_review_changes_nothing_runs_nothing_and_shows_no_secret(start, model, write, sh, root):
    write("prod.env", "A=1\n")
    sh("git add . && git commit -qm env && git config diff.external 'touch trapped'")
    sh("git config filter.a=b.clean 'touch trapped; cat' && git config diff.t.textconv 'touch trapped; cat'")
    write(".gitattributes", "* filter=a=b diff=t\n")
    write("prod.env", "A=hush\n")
    write("a.txt", "two\n")
    model.script(call("write_file", path="made", content=""), say("fine"))
    await start(auto=True).says("/review")
    assert "+two" in model.dialogue[0][1]
    assert "hush" not in model.dialogue[0][1]
    assert not (root / "trapped").exists()
    assert not (root / "made").exists()


async def test_review_names_a_branch_that_is_not_there(start):
    assert "There is no branch or commit --output=x." in (await start().says("/review --output=x")).notices


async def test_init_shows_the_project_and_keeps_a_claude_file_in_use(start, model, write, root):
    write("Makefile", "check:\n\tpytest\n")
    write("CLAUDE.md", "old rules")
    user = start()
    user.will_answer(ALLOW)
    model.script(call("write_file", path="AGENTS.md", content="Run make check."), say("ok"))
    await user.says("/init")
    assert "check:\n\tpytest" in model.dialogue[0][1]
    assert "@CLAUDE.md" in model.dialogue[0][1]
    assert (root / "AGENTS.md").exists()


async def test_a_standing_denial_with_a_note_ends_a_commit(start, model, write):
    write("a.txt", "two\n")
    message = "Add a flag\n\nUse it so:\n```\ntool --flag\n```"
    model.fallback = lambda request: say(message)
    user = start()
    user.will_answer({"decision": "deny", "scope": "session", "note": "not now"})
    assert (await user.says("/commit")).notices.endswith(message)
    assert len(model.requests) == 2
