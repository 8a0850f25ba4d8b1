"""Files that hold words of a conversation are readable only by the user."""

import logging
import os
import stat

import pytest

from agent_ls.cli import _LogFile
from tests.support.model_server import say


@pytest.fixture(autouse=True)
def open_umask():
    before = os.umask(0)
    yield
    os.umask(before)


def mode_of(path):
    return stat.S_IMODE(path.stat().st_mode)


@pytest.mark.parametrize("flags", [(), ("--db", "sqlite:///talks.db")])
def test_every_file_that_holds_the_conversation_is_private(cli, model, tmp_path, flags):
    model.script(say("ok"))
    lines = "my-own-words\n/save talk\n/save --brief job\n/remember my-own-words\n"
    cli("--repl", "--base-url", model.url, "--transcript", "live.md", *flags, stdin=lines)
    holding = [path for path in tmp_path.rglob("*") if path.is_file() and b"my-own-words" in path.read_bytes()]
    assert {"live.md", "talks.db" if flags else "talk.md", "job.md", "memory.jsonl"} < {path.name for path in holding}
    assert {mode_of(path) for path in holding} == {0o600}


def test_a_transcript_that_exists_keeps_its_mode(cli, model, write):
    (path := write("live.md")).chmod(0o640)
    model.script(say("ok"))
    cli("--prompt", "hi", "--base-url", model.url, "--transcript", "live.md")
    assert mode_of(path) == 0o640


def test_the_log_is_private_before_and_after_it_is_rotated(home):
    handler = _LogFile(home / "agent-ls.log", maxBytes=10, backupCount=1, delay=True)
    for _ in range(2):
        handler.emit(logging.makeLogRecord({"msg": "more than ten bytes"}))
    handler.close()
    assert {path.name: mode_of(path) for path in home.iterdir()} == {"agent-ls.log": 0o600, "agent-ls.log.1": 0o600}


@pytest.mark.parametrize("name", ["agent-ls.log", "agent-ls.log.1"])
def test_an_old_log_is_tightened(cli, model, home, name):
    home.mkdir()
    (home / name).write_text("old\n")
    cli("--prompt", "/help", "--base-url", model.url)
    assert mode_of(home / name) == 0o600
