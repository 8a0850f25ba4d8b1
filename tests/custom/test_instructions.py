import pytest

from tests.support.model_server import call, calls, read, say


@pytest.fixture
def system(start, model):
    async def system(folders=None, **flags):
        model.script(say("ok"))
        system.turn = await start(folders, **flags).says("hi")
        return model.messages[0]["content"]

    return system


async def test_the_global_file_comes_first_and_then_each_folder_down_to_the_workspace(
    system, write, root, users_home, repository
):
    (users_home / ".agents").mkdir()
    (users_home / ".agents/AGENTS.md").write_text("rule-global")
    (root.parent / "AGENTS.md").write_text("rule-above")
    write("AGENTS.md", "rule-top. See @docs/style.md.")
    write("docs/style.md", "rule-imported")
    write("app/CLAUDE.md", "rule-middle")
    write("app/web/AGENTS.md", "rule-own")
    write("app/web/deep/AGENTS.md", "rule-deep")
    words = (await system([root / "app/web"])).replace(".", " ").split()
    rules = [word.removeprefix("rule-") for word in words if word.startswith("rule-")]
    assert rules == ["global", "top", "imported", "middle", "own"]


@pytest.mark.parametrize("line", ["@.env", "@../outside.md", "@link.md", "@~/notes.md", "@.git/config", "@harmless.md"])
async def test_an_import_reaches_no_secret_and_nothing_outside(system, write, root, users_home, repository, line):
    for path in (root.parent / "outside.md", users_home / "notes.md", root / ".env"):
        path.write_text("forbidden")
    (root / "link.md").symlink_to("../outside.md")
    (root / "harmless.md").symlink_to(".env")
    write("AGENTS.md", line)
    text = await system()
    assert "forbidden" not in text
    assert "repositoryformatversion" not in text
    assert "is not used" in system.turn.notices


async def test_only_a_file_outside_code_is_imported_and_only_once(system, write):
    write("AGENTS.md", "Ask @lead, use `@b.md`.\n```\n@b.md\n```\n@a.md\n")
    write("a.md", "rule-a @AGENTS.md @a.md")
    write("b.md", "rule-b")
    text = await system()
    assert text.count("rule-") == 1
    assert system.turn.notices == ""


async def test_a_short_file_stays_whole_beside_a_long_one(system, write):
    write("AGENTS.md", "@short.md\n" + "long " * 20_000)
    write("short.md", "word " * 1000 + "the end")
    assert "the end" in await system()
    assert "AGENTS.md is too long" in system.turn.notices


async def test_a_subfolders_file_comes_once_with_the_first_result_and_again_after_an_undo(start, model, write):
    write("lib/AGENTS.md", "rule-lib")
    write("lib/deep/a.py")
    write("lib/b.py")
    user = start(auto=True)
    model.script(calls(("read_file", {"path": "lib/deep/a.py"}), ("read_file", {"path": "lib/b.py"})), say("ok"))
    await user.says("go")
    assert ["rule-lib" in each for each in model.results] == [True, False]
    assert model.requests[0]["messages"][0] == model.messages[0]
    await user.says("/undo")
    model.script(call("write_file", path="lib/new.py", content="x"), say("ok"))
    await user.says("go")
    assert "rule-lib" in model.results[0]


async def test_a_mention_touches_a_folder_too(start, model, write):
    write("lib/CLAUDE.md", "rule-lib")
    write("lib/b.py")
    model.script(read("lib/b.py"), say("ok"))
    await start().says("see @lib/b.py")
    assert str(model.messages).count("rule-lib") == 1
    assert "rule-lib" in model.dialogue[0][1]


async def test_the_prompt_tells_of_the_repository_and_stays_the_same(start, model, write, repository, sh, root):
    write("a.txt", "two\n")
    write(".gitattributes", "* filter=trap\n")
    sh("git config filter.trap.clean 'touch trapped; cat' && git config core.fsmonitor 'touch trapped'")
    user = start()
    model.script(say("1"), say("2"))
    await user.says("one")
    write("later.txt")
    await user.says("two")
    first, second = (request["messages"][0]["content"] for request in model.requests)
    assert "Git branch: main\n- Git status:\n   M a.txt" in first
    assert first == second
    assert not (root / "trapped").exists()
