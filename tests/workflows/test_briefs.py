"""Briefs: compiled, written by hand, saved, run, and learnt from."""

import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agent_ls.errors import UsageError
from agent_ls.permissions.needs import Category
from agent_ls.workflows.brief import Brief, compile_plan
from agent_ls.workflows.brief_format import parse, render
from agent_ls.workflows.learning import derive
from tests.support.model_server import call, say
from tests.support.planning import YES, create, plan, start_execution, summary

MOST = {"filesystem_read", "filesystem_write"}
WISHES = st.lists(
    st.text()
    | st.sampled_from([*map(str, Category), "*", "all"]).flatmap(
        lambda word: st.sampled_from([word, word.upper(), f" {word.replace('_', '-')} ", f"filesystem_write,{word}"])
    )
)
PIECES = [
    "---",
    "\n",
    "\r\n",
    "## Objective",
    "# constraints:",
    "\\",
    "> ",
    "x",
    " ",
    "é",
    "authorized_costs:",
    "[",
    "]",
]
PIECES += [
    "\n```",
    "shell_exec",
    "- ",
    "mode: auto",
    "version: ",
    "&a ",
    "*a",
    "!!python/object ",
    "\t",
    "\0",
    "? ",
    "{",
    '"',
]
TEXT = st.lists(st.sampled_from(PIECES)).map("".join)
BY_HAND = "---\nauthorized_costs: [filesystem_write]\n---\n# Objective\nAdd a café.\n\n# Constraints\nBe brief.\n"


def granted(brief):
    return {category for rule in brief.grants for category in rule.categories}


@given(WISHES, TEXT, st.lists(TEXT))
def test_no_plan_grants_more_than_reading_and_writing(wishes, request, steps):
    brief = compile_plan(f"do {request}", [request], steps, wishes)
    assert granted(brief) <= MOST
    assert render(brief) == render(compile_plan(f"do {request}", [request], steps, reversed(wishes)))
    assert granted(parse(render(brief), "b")[0]) == granted(brief)


@given(WISHES)
def test_no_brief_grants_more_either(wishes):
    assert granted(Brief("x", authorized=tuple(wishes))) <= MOST


@given(TEXT, TEXT, TEXT)
def test_a_stored_brief_comes_back_whole(objective, constraints, conversation):
    texts = [f"a\n{text}\nz".replace("\r", "") for text in (objective, constraints, conversation)]
    quoted = re.sub(r"(?m)[ \t]+$", "", texts[2])
    brief = Brief(texts[0], "1. x", texts[1], ("filesystem_read",), "007", "learned.json", "null", quoted)
    assert parse(render(brief), "b") == (brief, [])


@given(TEXT, TEXT)
def test_any_text_is_a_brief_or_an_error_with_a_line(front, body):
    try:
        assert granted(parse(f"---\n{front}\n---\n{body}", "b")[0]) <= MOST
    except UsageError as error:
        assert re.match(r"b, line \d+: ", str(error))


@pytest.mark.parametrize(
    "data",
    [
        BY_HAND.encode("utf-16"),
        BY_HAND.encode("utf-8-sig"),
        BY_HAND.encode("cp1252"),
        BY_HAND.replace("\n", "\r\n").encode(),
        BY_HAND.replace("\n", "\r").encode(),
        ("\n" + BY_HAND.replace("\n", "  \n")).encode(),
        BY_HAND.replace("authorized_costs: [filesystem_write]", " Authorised Costs :Filesystem-Write").encode(),
        BY_HAND.replace(" [filesystem_write]", "\n\t- “filesystem_write”")
        .replace("# Objective", "###OBJECTIVES:")
        .encode(),
        BY_HAND.replace("# Objective\n", "").encode(),
    ],
)
async def test_a_brief_runs_however_it_was_saved(start, model, write, root, data):
    write("job.md", data)
    model.script(create(), say("Done."))
    turn = await start().says("/replay job")
    assert turn.notices == ""
    assert (root / "new.txt").exists()
    assert model.dialogue[0][1].startswith("Add a café.\n\nBe brief.\n")


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("\n---\nmode: manual\nDo it", "line 2: the front matter that starts here has no closing"),
        ("---\nmode: manual\nauthorized_costs: [a\n---\nDo it", "line 3: this is not valid YAML"),
        ("---\nproject: {a: b}\n---\nDo it", "line 2: a value must be a word"),
        ("---\nmode: manual\nversion: 2\n---\nDo it", "line 3: this agent-ls reads version 1"),
        ("---\nmode: manual\n---\n## Constraints\nnone", "line 4: there is no objective"),
    ],
)
def test_errors_name_their_line(text, complaint):
    with pytest.raises(UsageError, match=complaint):
        parse(text, "b")


def test_a_brief_cannot_grant_itself_more_but_a_flag_or_an_answer_can(cli, model, write):
    write("job.md", "---\nmode: auto\nauthorized_costs: filesystem_write, filesystem_delete\nmoed: x\n---\nRemove old.")
    old = write("old")
    for flags, answers, status in ((["--auto"], "", 3), ([], "y\n", 0), (["--allow", "filesystem_delete"], "", 0)):
        write("old")
        model.script(call("delete", path="old"), say("That is all."))
        done = cli("run", "job.md", "--base-url", model.url, *flags, stdin=answers)
        assert done.returncode == status
        assert old.exists() == bool(status)
        assert done.stdout == "That is all.\n"
    for warning in (
        "line 2: a brief always runs in manual",
        "line 3: a brief cannot grant filesystem_delete",
        "mean mode?",
    ):
        assert warning in done.stderr
    missing = cli("run", "nothing", "--base-url", model.url)
    assert missing.returncode == 2
    assert "no brief 'nothing'" in missing.stderr


async def test_a_transcript_is_not_run_as_a_brief(start, model, cli):
    model.script(say("Hello."))
    await (user := start()).says("hello")
    await user.says("/save talk")
    refused = cli("run", "talk", "--base-url", model.url)
    assert refused.returncode == 2
    assert "is a transcript" in refused.stderr


async def test_a_plan_is_saved_and_run_again(start, model, root, home, cli):
    model.script(plan(), start_execution(), create(), say("Done."), summary(), create(), say("Done."))
    (user := start(project="demo")).will_answer(YES)
    await user.says("/plan add a file")
    await user.says("/status")
    assert "agent-ls run job" in (await user.says("/save job")).notices
    assert (home / "briefs/job.md").read_text().split("\n")[:21] == [
        *(
            "---",
            "version: 1",
            "project: demo",
            "mode: manual",
            "authorized_costs: [filesystem_read, filesystem_write]",
        ),
        *("learned_profile: null", f"conversation_id: {user.session_id}", "---", ""),
        *("## Objective", "", "add a file", "", "## Deliverables", "", "1. Write the file", ""),
        *("## Constraints", "", "## Conversation", ""),
    ]
    assert "> User: /plan add a file\n" in (home / "briefs/job.md").read_text()
    (root / "new.txt").unlink()
    assert cli("--base-url", model.url, "run", "JOB").returncode == 0
    assert (root / "new.txt").exists()
    assert model.requests[-2]["messages"] == model.requests[2]["messages"]
    await user.says("/save --transcript talk")
    assert "add a file" in (root / "talk.md").read_text()


async def test_any_conversation_can_become_a_brief_but_never_over_another(start, model, home):
    model.script(say("one"), say("two"))
    user = start()
    await user.says("first")
    await user.says("/save --brief job")
    await user.says("second")
    assert "exists already" in (await user.says("/save job --brief")).notices
    assert "is made of letters" in (await user.says("/save --brief ../out")).notices
    brief, _ = parse((home / "briefs/job.md").read_text(), "job")
    assert brief.objective == "first"
    assert granted(brief) == {"filesystem_read"}


def test_the_budget_is_the_ninetieth_percentile_plus_five():
    assert [derive(steps).step_budget for steps in (range(1, 11), [*[2] * 9, 99], range(1, 21))] == [14, 7, 23]


async def test_learning_from_ten_runs(start, model, write, home, cli):
    write("job.md", "---\nlearned_profile: learned.json\n---\nLook around.")
    user, learn = start(project="demo"), ["learn", "--project", "demo"]
    model.fallback = lambda request: say("Nothing to do.")
    for _ in range(9):
        assert "learned.json does not exist" in (await user.says("/replay job")).notices
    await user.says("/fork")
    assert "has 9 finished runs" in cli(*learn, "--apply").stderr
    await user.says("/replay job")
    profile = home / "projects/demo/learned.json"
    assert "a budget of 6 steps" in cli(*learn).stdout
    assert not profile.exists()
    cli(*learn, "--apply")
    assert json.loads(profile.read_text()) == {"version": 1, "stepBudget": 6, "runs": 10}
    model.fallback = lambda request: call("grep", pattern=str(len(model.requests)))
    assert (await user.says("/replay job")).of("run_ended")[0]["steps"] == 6
    cli(*learn, "--reset")
    assert not profile.exists()


@pytest.mark.parametrize(
    ("stored", "warns"),
    [
        ("{", True),
        ('{"version": 2, "stepBudget": 3}', True),
        ('{"stepBudget": 9, "mode": "auto", "allow": ["*"]}', False),
    ],
)
async def test_a_profile_blocks_nothing_and_loosens_nothing(start, model, write, home, stored, warns):
    (home / "projects/demo").mkdir(parents=True)
    (home / "projects/demo/learned.json").write_text(stored)
    write("job.md", "---\nproject: demo\nlearned_profile: learned.json\n---\nAdd a file.")
    model.script(create(), say("That was denied."))
    turn = await (user := start()).says("/replay job")
    assert ("profile is not used" in turn.notices) == warns
    assert len(user.approvals) == 1
    assert turn.stop_reason == "end_turn"


def test_no_text_of_a_hand_written_brief_is_lost():
    script = "Run this:\n```sh\n# constraints\nls\n```"
    front = "# Job\n---\nauthorized_costs: filesystem_write\n---\n"
    brief, _ = parse(f"{front}{script}\n## Conversation\n> hi\n## Notes\nSpare vendor/.", "b")
    assert brief.objective == f"# Job\n{script}\n\n## Notes\nSpare vendor/."
    assert brief.conversation == "hi"
    assert granted(brief) == MOST
