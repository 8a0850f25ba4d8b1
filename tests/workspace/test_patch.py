import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from agent_ls.errors import ToolError
from agent_ls.workspace.diff import find_hunks, split_lines, unified
from agent_ls.workspace.patch import parse_patch
from tests.support.model_server import call, calls, say
from tests.support.user import ALLOW

PATCH = """diff --git a/a b/a
index 1..2 100644
--- a/a
+++ b/a
@@ -40,9 +40,9 @@
 one
-two
+2
--- /dev/null
+++ "b/d\\303\\251/new"
@@ -0,0 +1 @@
+made
--- a/b
+++ /dev/null
@@ -1 +0,0 @@
-gone
diff --git a/c b/moved
rename from c
rename to moved
"""
BEFORE = {"a": b"one\r\ntwo\r\n", "b": b"gone\n", "c": b"same\n"}


def files(root):
    return {str(path.relative_to(root)): path.read_bytes() for path in root.rglob("*") if path.is_file()}


@pytest.fixture
def patched(start, model, write):
    async def patched(patch, answer=ALLOW):
        for name, data in BEFORE.items():
            write(name, data)
        user = start(tool=["apply_patch"])
        user.will_answer(answer)
        model.script(
            calls(*(("read_file", {"path": name}) for name in "ab")), call("apply_patch", patch=patch), say("ok")
        )
        await user.says("go")
        return user

    return patched


async def test_a_patch_over_several_files_is_one_change_that_can_be_undone(patched, root):
    user = await patched(PATCH)
    assert files(root) == {"a": b"one\r\n2\r\n", "dé/new": b"made\n", "moved": b"same\n"}
    assert [each["categories"] for each in user.approvals] == [["filesystem_write", "filesystem_delete"]]
    await user.says("/undo")
    assert files(root) == BEFORE


async def test_hunks_can_be_chosen(patched, root):
    await patched(PATCH, ALLOW | {"hunks": ["2"]})
    assert files(root) == BEFORE | {"dé/new": b"made\n"}


async def test_a_cancel_at_the_moment_of_approval_leaves_all_or_nothing(start, model, root):
    user, names = start(tool=["apply_patch"], auto=True), [f"f{number}" for number in range(40)]
    model.script(call("apply_patch", patch="".join(f"--- /dev/null\n+++ b/{name}\n@@\n+x\n" for name in names)))
    turn_id = await user.send("go")
    await user.sees("change_journaled")
    await user.cancel()
    await user.ended(turn_id)
    assert sorted(files(root)) == sorted(names)


@pytest.mark.parametrize(
    ("patch", "told"),
    [
        (PATCH.replace("-gone", "-other"), "It has no line 'other'"),
        (PATCH.replace("rename to moved", "rename to a"), "exists already"),
        (PATCH.replace("rename to moved", "rename to ../out"), "outside the workspace"),
        (PATCH + "--- a/a\n+++ b/a\n@@\n-one\n+1\n", "twice"),
        ("--- a/c\n+++ b/c\n@@\n-same\n+x\n", "has not been read"),
        ("--- /dev/null\n+++ b/x\n+lost\n", "in no hunk"),
        ("change a to b", "not a unified diff"),
    ],
)
async def test_a_patch_that_fails_anywhere_changes_nothing(patched, model, root, patch, told):
    user = await patched(patch)
    assert told in model.results[-1]
    assert files(root) == BEFORE
    assert user.approvals == []


_TEXTS = st.lists(st.sampled_from(["a", "b", "", "-- x", "++ y", "@@", "\\"]), max_size=12).map("\n".join)


@given(_TEXTS, _TEXTS)
def test_any_diff_leads_to_its_new_text(old, new):
    assume(old != new)
    (file,) = parse_patch("--- a/f\n+++ b/f\n" + unified(split_lines(old), find_hunks(old, new)))
    assert file.applied_to(old) == new


@given(st.lists(st.sampled_from([*PATCH.split("\n"), "\\ No newline", "", "@@", '--- "\\x"'])).map("\n".join))
def test_any_text_is_applied_or_refused_in_words(text):
    try:
        assert all(isinstance(file.applied_to("one\ntwo"), str) for file in parse_patch(text))
    except ToolError as error:
        assert str(error)


async def test_blank_lines_between_files_and_an_empty_new_file(patched, root):
    await patched(
        "diff --git a/e b/e\nnew file mode 100644\n\n--- /dev/null\n+++ b/n\n@@\n+x\n\n"
        "--- a/b\n+++ b/b\n@@\n-gone\n+y\n\n"
    )
    assert files(root) == BEFORE | {"e": b"", "n": b"x\n", "b": b"y\n"}


@pytest.mark.parametrize(
    ("old", "hunks", "new"),
    [
        ("-- x\nb\nc\n", "@@ -1 +1 @@\n--- x\n+++ y\n@@ -3 +3 @@\n-c\n+C\n", "++ y\nb\nC\n"),
        ("a\n-- to /dev/null\n", "@@ -1,2 +1,3 @@\n a\n--- to /dev/null\n+++ y\n+z\n", "a\n++ y\nz\n"),
    ],
)
def test_changed_lines_that_look_like_a_header_are_told_by_the_hunks_size(old, hunks, new):
    (file,) = parse_patch(f"--- a/f\n+++ b/f\n{hunks}")
    assert file.applied_to(old) == new
