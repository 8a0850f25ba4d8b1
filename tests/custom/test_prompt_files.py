"""Skills and command files."""

import pytest

from agent_ls.protocol.methods import CompleteParams
from agent_ls.terminal.chat import OWN_COMMANDS
from tests.support.model_server import call, read, say

SKILL = "---\nname: pdf\ndescription: Use it for: forms\n---\nthe-body\n"


async def test_the_model_is_told_of_a_skill_and_reads_it_and_nothing_else_at_home(start, model, users_home):
    folder = users_home / ".claude/skills/pdf"
    folder.mkdir(parents=True)
    (folder / "SKILL.md").write_text(SKILL)
    (users_home / "diary.txt").write_text("private")
    (folder / "link.txt").symlink_to(users_home / "diary.txt")
    name = "~/.claude/skills/pdf/SKILL.md"
    model.script(read(name), read("~/.claude/skills/pdf/link.txt"), call("delete", path=name), say("ok"))
    await start(auto=True).says("fill the form")
    system = model.messages[0]["content"]
    assert f"- pdf ({name}): Use it for: forms" in system
    assert "the-body" not in system
    assert "the-body" in model.results[0]
    assert "outside the workspace" in model.results[1]
    assert "outside the workspace" in model.results[2]


@pytest.mark.parametrize(
    "text",
    [
        SKILL.replace("\n", "\r\n").encode("utf-16"),
        b"\xef\xbb\xbf\n" + SKILL.replace("---", "--- ").encode(),
        SKILL.replace("Use it for: forms", ">-\n  Use it for:\n  forms\nmetadata:\n  name: other"),
        SKILL.replace("Use it for: forms", '"Use it for: forms"\nallowed-tools: [a] [b]'),
        SKILL.replace("name: pdf", "name: PDF Forms"),
        SKILL.replace("name:", "  name:").replace("description:", "  description:"),
    ],
)
async def test_a_skill_loads_however_it_was_written(start, model, write, text):
    write(".agents/skills/pdf/SKILL.md", text)
    model.script(say("ok"))
    await start().says("/pdf tax.pdf")
    assert model.messages[0]["content"].endswith("- pdf (.agents/skills/pdf/SKILL.md): Use it for: forms")
    assert model.dialogue[0][1].startswith("the-body\n")
    assert model.dialogue[0][1].endswith("\ntax.pdf")


@pytest.mark.parametrize(
    "text", ["---\ndescription: x\n", "no front matter", "---\ndescription: [x\n---\n", b"\0\1" * 99]
)
async def test_a_broken_one_is_named_and_the_rest_load(start, model, write, text):
    write(".agents/skills/bad/SKILL.md", text)
    write(".agents/skills/pdf/SKILL.md", SKILL)
    user = start()
    model.script(say("ok"))
    assert ".agents/skills/bad/SKILL.md is not used." in (await user.says("hi")).notices
    assert "- pdf" in model.messages[0]["content"]
    assert (await user.says("/bad")).stop_reason == "error"


async def test_a_skill_may_keep_itself_from_the_model_and_a_link_may_not_lead_out(start, model, write, root):
    write(".claude/skills/pdf/SKILL.md", SKILL.replace("name:", "disable-model-invocation: true\nname:"))
    (root.parent / "far").mkdir()
    (root.parent / "far/SKILL.md").write_text(SKILL.replace("pdf", "far"))
    (root / ".claude/skills/far").symlink_to(root.parent / "far")
    model.script(say("ok"))
    assert "leads outside the workspace" in (await start().says("/pdf")).notices
    assert "forms" not in model.messages[0]["content"]


@pytest.mark.parametrize(
    ("body", "argument", "sent"),
    [
        ("Fix $ARGUMENTS now.", "a $1 b", "Fix a $1 b now."),
        ("From $1 to $2.", '"a b" c', "From a b to c."),
        ("From $0 to $1.", "a b", "From a to b."),
        ("Take $ARGUMENTS[1].", "a b", "Take b."),
        ("It costs $1.50 or $10, and $3.", "it's", "It costs $1.50 or $10, and $3.\n\nit's"),
        ("Fix $1.", "a and more", "Fix a.\n\na and more"),
        ("Fix $ARGUMENTS.", "", "Fix ."),
        ("Do $ARGUMENTS.\n```\nWHERE id = $1\n```", "a", "Do a.\n```\nWHERE id = $1\n```"),
        ("Do $1.\n```\nawk '{print $0}' $1\n```", "a", "Do a.\n```\nawk '{print $0}' a\n```"),
        ("```\ngh pr view $1\n```", "7", "```\ngh pr view 7\n```"),
    ],
)
async def test_arguments(start, model, write, body, argument, sent):
    write(".claude/commands/fix.md", f"---\nargument-hint: [a] [b]\n---\n{body}")
    model.script(say("ok"))
    await start().says(f"/fix {argument}")
    assert model.dialogue == [("user", sent)]


async def test_a_file_is_only_text(start, model, write, root):
    write(".env", "hush")
    write(".opencode/commands/go.md", "---\nallowed-tools: Write\n---\n!`touch ran` @.env")
    user = start()
    model.script(call("write_file", path="a", content="x"), say("ok"))
    await user.says("/go")
    assert len(user.approvals) == 1
    assert "hush" not in str(model.messages)
    assert not (root / "ran").exists()


async def test_names_and_completion(start, model, write, users_home):
    user = start()
    (users_home / ".agents/commands").mkdir(parents=True)
    (users_home / ".agents/commands/commit.md").write_text("the user's")
    for name in ("commit", "undo", "dev/Lint All"):
        write(f".agents/commands/{name}.md", f"# The project's {name}")
    found = await user.service.complete(CompleteParams(session_id=user.session_id, text="/dev:"))
    assert [(each.text, each.description) for each in found.items] == [("/dev:lint-all", "The project's dev/Lint All")]
    model.fallback = lambda request: say("ok")
    for typed in ("/commit", "/lint-all", "/project:undo", "/retry", "/undo", "hi"):
        await user.says(typed)
    assert [text for role, text in model.dialogue if role == "user"] == [
        "# The project's commit",
        "# The project's dev/Lint All",
        "hi",
    ]


@pytest.mark.parametrize("name", [command.removeprefix("/") for command in OWN_COMMANDS])
async def test_a_file_that_is_named_like_a_command_of_the_terminal_can_be_reached(start, write, name):
    write(f".agents/commands/{name}.md", "the project's")
    user = start()
    found = await user.service.complete(CompleteParams(session_id=user.session_id, text="/project:"))
    assert [each.text for each in found.items] == [f"/project:{name}"]
