"""The engine beside llama-server, on the same model, threads and prompts. Only one of the two runs at a time."""

import asyncio
import statistics
import subprocess
import tempfile
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Sequence
from contextlib import aclosing, asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import httpx2
import psutil

from agent_ls.agent.prompts import prompt
from agent_ls.models.local.model import LocalModel
from agent_ls.models.local.source import ModelSource
from agent_ls.models.remote.chat_completions import render_messages
from agent_ls.models.remote.sse import read_frames
from agent_ls.ports import Finish, Message, Parts, Sample, ToolSpec
from agent_ls.protocol.events import TextDelta, Usage
from agent_ls.settings import Settings
from agent_ls.store.home import Home
from agent_ls.tools import toolset
from agent_ls.wording import columns, fenced
from benchmarks import cases
from benchmarks.tools import LLAMA_SERVER, WINDOW, installed, llama_server, model_path

ROUNDS = 2
DRAFTING = ("ngram-simple", "ngram-map-k", "ngram-mod")
PLAIN_TOKENS = 100

_SOURCE = next(case.files["lending/desk.py"] for case in cases.load("tuning") if "lending/desk.py" in case.files)
_CODE = _SOURCE[_SOURCE.index("class DeskError") :][:1750].rpartition("\n")[0]
_REWRITE = [Message("user", f"{fenced(_CODE, 'python')}\nRename the class DeskError to Refusal. Give all of the code.")]
_OPENING = "```python\n"
_STORY = [Message("user", "Write a long story about a lighthouse.")]
_SUMMARY = ToolSpec(
    "save_story",
    "Save a story.",
    {
        "type": "object",
        "properties": {"text": {"type": "string", "minLength": 400, "maxLength": 400}},
        "required": ["text"],
    },
)


@dataclass
class Timing:
    text: str
    usage: Usage
    first_seconds: float
    all_seconds: float

    @property
    def reading_rate(self) -> float:
        return (self.usage.input_tokens - self.usage.cached_tokens) / self.first_seconds

    @property
    def writing_rate(self) -> float:
        return (self.usage.output_tokens - 1) / (self.all_seconds - self.first_seconds)


Figures = dict[str, list[float]]


def _unread(round_number: int) -> list[Message]:
    return [Message("user", f"{round_number} {_SOURCE[2500 * round_number :][:2200]}\nWhat is this?")]


async def _timed(parts: Parts, first_seconds: float | None = None) -> Timing:
    began, text, usage = time.monotonic(), "", None
    async with aclosing(parts):
        async for part in parts:
            if isinstance(part, TextDelta):
                text, first_seconds = text + part.text, first_seconds or time.monotonic() - began
            usage = part.usage if isinstance(part, Finish) else usage
    assert usage
    return Timing(text, usage, first_seconds or 0, time.monotonic() - began)


async def _timed_on_server(url: str, messages: Sequence[Message], **options: Any) -> Timing:
    body = {"messages": render_messages(messages), "temperature": 0, "stream": True, **options}
    began, text, first_seconds = time.monotonic(), "", 0.0
    async with (
        httpx2.AsyncClient(timeout=None) as http,
        http.stream("POST", f"{url}/v1/chat/completions", json=body) as response,
    ):
        async for frame in read_frames(response.aiter_bytes()):
            if piece := "".join(choice["delta"].get("content") or "" for choice in frame.get("choices", ())):
                text, first_seconds = text + piece, first_seconds or time.monotonic() - began
            if counts := frame.get("timings"):
                read, cached = counts["prompt_n"], counts["cache_n"]
                usage = Usage(input_tokens=read + cached, cached_tokens=cached, output_tokens=counts["predicted_n"])
    return Timing(text, usage, first_seconds, time.monotonic() - began)


@asynccontextmanager
async def _engine(cache: Path | None = None) -> AsyncIterator[LocalModel]:
    settings = Settings(temperature=0, ctx_size=WINDOW, no_save=cache is None)
    usual = Home.locate()
    home = Home(usual.config, usual.data, cache or usual.cache)
    model = LocalModel(ModelSource.parse(model_path(), home.models), settings, home)
    try:
        await model.prepare(lambda progress: None)
        yield model
    finally:
        await model.close()


def _megabytes(*processes: psutil.Process) -> float:
    return sum(process.memory_info().rss for process in processes) / 10**6


async def _ours(figures: Figures, round_number: int) -> None:
    async with _engine() as model:
        figures["read"].append((await _timed(model.sample(_unread(round_number), Sample(max_tokens=1)))).reading_rate)
        figures["decode"].append((await _timed(model.sample(_STORY, Sample(max_tokens=PLAIN_TOKENS)))).writing_rate)
        # A call is not streamed, so its prompt is read beforehand, and all of the time counts as writing.
        await _timed(
            model.call(_STORY, [ToolSpec("x", "x", {"type": "object", "properties": {}})])
        )  # Builds llguidance.
        await model.read_ahead([], [_SUMMARY], None)
        figures["grammar"].append((await _timed(model.call(_STORY, [_SUMMARY]), 1e-9)).writing_rate)
        drafted = await _timed(model.sample(_REWRITE, Sample(_OPENING, ["\n```"], draft=_CODE)))
        figures["rewrite"].append(drafted.writing_rate)
        figures["memory"].append(_megabytes(psutil.Process(), *psutil.Process().children()))
        if round_number == 0:
            plain = await _timed(model.sample(_REWRITE, Sample(_OPENING, ["\n```"])))
            print(f"Rewriting {plain.usage.output_tokens} tokens without a draft: {plain.writing_rate:.1f} tokens/s.")
            print(f"With a draft the text is {'the same' if plain.text == drafted.text else 'DIFFERENT'}.", flush=True)


async def _theirs(figures: Figures, round_number: int) -> None:
    with llama_server() as (url, process_id):
        figures["read"].append((await _timed_on_server(url, _unread(round_number), max_tokens=1)).reading_rate)
        figures["decode"].append((await _timed_on_server(url, _STORY, max_tokens=PLAIN_TOKENS)).writing_rate)
        figures["grammar"].append((await _timed_on_server(url, _STORY, json_schema=_SUMMARY.parameters)).writing_rate)
        figures["memory"].append(_megabytes(psutil.Process(process_id)))


async def _their_best_rewrite() -> float:
    rates = {}
    for kind in DRAFTING:
        with llama_server("--spec-type", kind) as (url, _):
            messages = [*_REWRITE, Message("assistant", _OPENING)]
            rates[kind] = (await _timed_on_server(url, messages, stop=["\n```"])).writing_rate
    print("llama-server's rewriting:", ", ".join(f"{kind} {rate:.1f}" for kind, rate in rates.items()), flush=True)
    return max(rates.values())


async def _saved_states() -> None:
    tools = [tool.spec() for tool in toolset(changing=True, shell=True).values()]
    system = Message("system", prompt("system"))
    conversation = [system, Message("user", f"{fenced(_SOURCE[:9200])}\nSay only: read.")]

    async def turn(model: LocalModel, title: str, messages: list[Message]) -> Timing:
        timing = await _timed(model.stream(messages, tools))
        usage, seconds = timing.usage, timing.first_seconds or timing.all_seconds
        print(
            f"{title}: read {usage.input_tokens - usage.cached_tokens} of {usage.input_tokens} tokens, "
            f"first token after {seconds:.2f} s.",
            flush=True,
        )
        return timing

    with tempfile.TemporaryDirectory() as folder:
        async with _engine(Path(folder)) as model:
            cold = await turn(model, "A cold conversation", conversation)
            conversation += [Message("assistant", cold.text), Message("user", "Say only: again.")]
            later = await turn(model, "A later turn", conversation)
        async with _engine(Path(folder)) as model:
            await turn(
                model, "Resumed", [*conversation, Message("assistant", later.text), Message("user", "Say only: ok.")]
            )
        async with _engine(Path(folder)) as model:
            await turn(model, "A new conversation, launched again", [system, Message("user", "Say only: hello.")])


async def main() -> None:
    print(subprocess.run([installed(LLAMA_SERVER), "--version"], capture_output=True, text=True).stderr.strip())
    ours: Figures = defaultdict(list)
    theirs: Figures = defaultdict(list)
    for round_number in range(ROUNDS):
        await _ours(ours, round_number)
        await _theirs(theirs, round_number)
    theirs["rewrite"].append(await _their_best_rewrite())
    rows = [["Tokens/s, or MB", "agent-ls", "llama-server", "Ratio", "All rounds"]]
    for name in ours:
        one, other = statistics.median(ours[name]), statistics.median(theirs[name])
        rounds = " / ".join(" ".join(f"{value:.1f}" for value in side[name]) for side in (ours, theirs))
        rows.append([name, f"{one:.1f}", f"{other:.1f}", f"{one / other:.2f}", rounds])
    print(columns(rows), flush=True)
    await _saved_states()


if __name__ == "__main__":
    asyncio.run(main())
