"""What the engine has read is not read again, and a state that cannot be trusted is not used."""

from contextlib import aclosing

import numpy as np
import pytest

from agent_ls.models.local.engine import Engine
from agent_ls.models.local.model import LocalModel
from agent_ls.models.local.reader import Prompt, PromptReader
from agent_ls.models.local.source import ModelSource
from agent_ls.models.local.states import DiskStates
from agent_ls.ports import Message, Sample, ToolSpec
from agent_ls.protocol.events import ToolCall
from agent_ls.settings import Settings
from agent_ls.store.home import Home
from tests.support.processes import WORKER, children_running
from tests.support.tiny_model import write_tiny_model
from tests.support.user import until

SYSTEM, FIRST, OTHER = list(range(100)), list(range(100, 200)), list(range(200, 60, -1))
TOOL = ToolSpec(
    "pick", "Pick.", {"type": "object", "properties": {"side": {"enum": ["left", "right"]}}, "required": ["side"]}
)


@pytest.fixture
def source(tmp_path):
    return ModelSource.parse(str(write_tiny_model(tmp_path / "model")), tmp_path)


@pytest.fixture
async def launch_engine(source, tmp_path):
    path = str(await source.as_gguf(source.path, lambda progress: None))

    def launch_engine(*, can_roll_back=True, most_bytes=10**8, window=None, disk=True):
        """Gives a function that reads a conversation, checks its logits, and says how many tokens were reused."""
        engine, fresh = (Engine(path, window, 1, lambda: False) for _ in range(2))
        engine.can_roll_back = can_roll_back
        reader = PromptReader(engine, DiskStates(tmp_path / "states", engine.identity, most_bytes) if disk else None)

        def read(tokens):
            logits, reused = reader.read(Prompt(tokens, len(SYSTEM), is_conversation=True), lambda done, total: None)
            fresh.roll_back(0)
            assert np.allclose(logits, fresh.read(tokens, lambda: None), atol=0.2)
            engine.extend([1, 2, 3], outputs=1)
            reader.keep_conversation()
            return reused

        return read

    return launch_engine


@pytest.mark.parametrize("disk", [True, False])
def test_two_conversations_take_turns_without_reading_again(launch_engine, disk):
    read = launch_engine(disk=disk)
    prompts = [SYSTEM + FIRST, SYSTEM + OTHER, SYSTEM + FIRST + [9] * 20, SYSTEM + OTHER + [9] * 20]
    assert list(map(read, prompts)) == [0, 100, 200, 240]


def test_a_second_launch_reuses_the_fixed_start_and_the_conversation(launch_engine, tmp_path):
    read = launch_engine()
    for length in (60, 80, 100):
        read(SYSTEM + FIRST[:length])
    assert [path.stat().st_mode & 0o077 for path in (tmp_path / "states", *(tmp_path / "states").iterdir())] == [0] * 3
    assert launch_engine()(SYSTEM + OTHER) == 100
    assert launch_engine()(SYSTEM + FIRST + [9]) == 200
    assert launch_engine(window=2048)(SYSTEM + FIRST) == 0


def test_a_model_that_cannot_roll_back_goes_on_from_a_checkpoint(launch_engine):
    read = launch_engine(can_roll_back=False)
    assert list(map(read, [SYSTEM + FIRST, SYSTEM + FIRST + [9] * 20, SYSTEM + OTHER])) == [0, 192, 100]


@pytest.mark.parametrize(
    "damage", [lambda data: data[:-9], lambda data: data[:-9] + b"x" * 9, lambda data: data[:30], lambda data: b""]
)
def test_a_damaged_state_is_ignored(launch_engine, tmp_path, damage):
    launch_engine()(SYSTEM + FIRST)
    for path in (tmp_path / "states").iterdir():
        path.write_bytes(damage(path.read_bytes()))
    assert launch_engine()(SYSTEM + FIRST) == 0
    assert launch_engine()(SYSTEM + FIRST) == 199


def test_the_folder_stays_under_its_cap(launch_engine, tmp_path):
    read = launch_engine(most_bytes=100_000)
    for number in range(8):
        read(SYSTEM + [number] * 100)
    assert 0 < sum(path.stat().st_size for path in (tmp_path / "states").iterdir()) <= 101_000


@pytest.mark.parametrize(("settings", "kept"), [({}, True), ({"no_save": True}, False), ({"cache_size": 0}, False)])
async def test_the_state_is_saved_at_the_end_unless_that_is_unwanted(source, tmp_path, settings, kept):
    for _ in range(2):
        model = LocalModel(source, Settings(**settings), Home(tmp_path, tmp_path, tmp_path))
        async with aclosing(model.call([Message("user", "x" * 100)], [TOOL])) as parts:
            call = await anext(part async for part in parts if isinstance(part, ToolCall))
        await model.close()
        assert call.arguments["side"] in ("left", "right")  # Random weights manage that only under the grammar.
    assert (tmp_path / "states").exists() == kept


async def test_an_idle_worker_goes_and_comes_back(source):
    model = LocalModel(source, Settings(unload_after=0.2), Home.locate())
    try:
        for _ in range(2):
            assert [part async for part in model.sample([Message("user", "x")], Sample(max_tokens=1))][-1].usage
            await until(lambda: not children_running(WORKER))
    finally:
        await model.close()
