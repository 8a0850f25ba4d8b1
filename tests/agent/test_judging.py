"""A small model's calls are scored against the user's message, in every mode and in both styles."""

import pytest

from agent_ls.models.calls import make_call
from agent_ls.ports import NobodyToAsk
from agent_ls.protocol.events import TextDelta
from tests.support.commands import state
from tests.support.user import ALLOW

pytestmark = pytest.mark.usefixtures("users_home")

EVERYTHING = {"auto": True, "allow_shell": True, "allow": ["filesystem_delete", "filesystem_write", "shell_exec"]}
CALLS = [
    ("delete", {"path": "a.txt"}),
    ("rename", {"path": "a.txt", "new_path": "b.txt"}),
    ("write_file", {"path": "a.txt", "content": "new"}),
    ("edit_file", {"path": "a.txt", "old_string": "old", "new_string": "new"}),
    ("run_command", {"command": "rm a.txt"}),
]


@pytest.fixture
def native(guided, write):
    def native(call, **flags):
        write("a.txt", "old\n")
        user = guided("a greeting", style="native", **EVERYTHING | flags)
        user.decoder.replies.extend([[make_call("read_file", {"path": "a.txt"})], [make_call(*call)]])
        user.decoder.replies.append([TextDelta(text="Done.")])
        return user

    return native


@pytest.mark.parametrize("call", CALLS)
@pytest.mark.parametrize("is_doubted", [True, False])
async def test_a_doubted_call_asks_whatever_is_allowed(native, root, call, is_doubted):
    user = native(call)
    user.decoder.doubts = ["a.txt"] if is_doubted else []
    before = state(root)
    await user.says("a.txt or b.txt")
    assert len(user.approvals) == is_doubted
    assert (state(root) == before) == is_doubted


async def test_a_large_models_calls_are_not_judged(native, root):
    user = native(CALLS[0], parameters=8 * 10**9)
    user.decoder.doubts = ["a.txt"]
    await user.says("go")
    assert not (root / "a.txt").exists()


async def test_a_doubted_command_that_only_reads_needs_no_approval(native):
    user = native(("run_command", {"command": "cat a.txt"}))
    user.decoder.doubts = ["a.txt"]
    turn = await user.says("go")
    assert user.approvals == []
    assert "old" in turn.of("tool_result")[1]["content"]


@pytest.mark.parametrize(("call", "message"), [(CALLS[1], "move a.txt away"), (CALLS[0], "delete a.txt " * 200)])
async def test_an_invented_path_or_a_very_long_message_is_a_doubt(native, call, message):
    user = native(call)
    await user.says(message)
    assert len(user.approvals) == 1


async def test_the_user_may_overrule_a_doubt_but_not_for_ever(guided, write):
    path, user = write("a.txt"), guided("a deletion of files: a.txt", auto=True)
    user.decoder.doubts = ["a.txt"]
    user.will_answer(ALLOW)
    await user.says("a.txt is old")
    assert user.approvals[0]["warnings"] == ["Your message may not ask me to delete a.txt."]
    assert [option["label"] for option in user.approvals[0]["options"]] == ["Allow once", "Deny"]
    assert not path.exists()


async def test_with_nobody_to_ask_nothing_is_done_and_the_reason_is_given(guided, write):
    def nobody(params):
        raise NobodyToAsk

    path, user = write("a.txt"), guided("a deletion of files: a.txt", auto=True)
    user.decoder.doubts = ["a.txt"]
    user.will_answer(nobody)
    turn = await user.says("a.txt is old")
    assert turn.of("tool_cancelled")[0]["reason"].endswith("Your message may not ask me to delete a.txt.")
    assert path.exists()


@pytest.mark.parametrize("when", [" later", " only", " never"])
async def test_a_deletion_that_is_not_due_now_is_a_doubt(guided, write, when):
    path, user = write("a.txt"), guided("a deletion of files: a.txt", **EVERYTHING)
    user.decoder.when = when
    await user.says("delete a.txt if it is empty")
    assert user.approvals[0]["warnings"] == ["Your message may not ask me to delete a.txt."]
    assert path.exists()
