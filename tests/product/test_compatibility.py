"""What has been released keeps working. The samples in `released/` were written by the product, and stay for good."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from agent_ls.settings import load_settings
from scripts.surface import surface
from tests.support.model_server import call, say
from tests.support.planning import create

RELEASED = Path(__file__).parents[1] / "released"


def test_nothing_public_has_gone():
    assert sorted(set((RELEASED / "surface.txt").read_text().splitlines()) - surface()) == []


@pytest.fixture
def version_1(home, root, model):
    """The stored state and the workspace, as the sample's conversation left them."""
    shutil.copytree(RELEASED / "1/home", home)
    shutil.copytree(RELEASED / "1/project", root, dirs_exist_ok=True)
    (log,) = home.glob("sessions/*.ndjson")
    log.write_text(log.read_text().replace("/project", str(root)))
    model.fallback = lambda request: say("ok")
    return log


async def test_a_conversation_opens_whole_goes_on_and_is_undone(version_1, start, model, root):
    user = start(resume="last")
    assert len(user.snapshot["events"]) == len(version_1.read_text().splitlines()) - 1
    assert (await user.says("more")).notices == ""
    assert [text.partition("\n")[0] for role, text in model.dialogue if role == "user"] == [
        "A summary of our conversation so far:",
        "Add a file",
        "Finished. Changed files: new.txt. Call summarize_result, in words for someone who does not program.",
        "more",
    ]
    assert "phase" in (await user.says("/inspect")).notices
    for _ in range(3):
        await user.says("/undo")
    assert {path.name: path.read_bytes() for path in root.glob("*.txt")} == {"a.txt": b"caf\xe9 one\r\n"}


async def test_grants_memory_brief_and_profile(version_1, start, model, root):
    user = start(project="sample")
    assert (await user.says("/grants")).notices.startswith("p1  allow edit_file in this project\np2  deny delete in")
    assert (await user.says("/memory")).notices.startswith("1  constraint  No new dependencies\n")
    (root / "new.txt").unlink()
    model.script(create())
    model.fallback = lambda request: call("grep", pattern=str(len(model.requests)))
    turn = await user.says("/replay job")
    assert turn.notices == ""
    assert user.approvals == []
    assert turn.of("run_ended")[0]["steps"] == 7
    assert model.dialogue[0][1].startswith("Add a file\n")
    assert model.dialogue[0][1].endswith("1. Write the file")


def test_settings(version_1):
    assert load_settings({}).model == "qwen3"


async def test_transcripts(version_1, start, model, tmp_path):
    with closing(sqlite3.connect(tmp_path / "talks.db")) as database:
        database.executescript((RELEASED / "1/transcripts.sql").read_text())
    for user in (start(), start(db=f"sqlite:///{tmp_path}/talks.db")):
        await user.says("/load talk")
        await user.says("more")
        assert [text for _, text in model.dialogue] == ["Change a.txt", "Changed.", "more"]
