"""Words the banner, the status line and the spinner."""

import os
import time
from pathlib import Path

from agent_ls import __version__
from agent_ls.ports import IN_PROCESS, model_and_place
from agent_ls.protocol.events import Status, ToolStarted
from agent_ls.terminal.text import harmless
from agent_ls.terminal.transcript import Item
from agent_ls.terminal.turns import OpenTurn
from agent_ls.wording import dollars, one_line, plural

_LONG_PATH = 30
_SPINNER_WORDS = (
    *("Mulling", "Tinkering", "Weighing", "Tracing", "Sifting", "Untangling", "Sketching", "Rummaging"),
    *("Stitching", "Surveying", "Whittling", "Figuring", "Combing", "Charting", "Poring", "Fettling"),
)


def banner(status: Status) -> list[str]:
    return [
        harmless(f"agent-ls {__version__} · {model_and_place(status.model, status.location)}"),
        harmless(f"{_from_home(status.workspace)} · conversation {status.conversation_id}"),
    ]


def status_lines(status: Status) -> list[str]:
    """Returns several forms of the status line, each shorter than the last, for narrow screens."""
    path = _from_home(status.workspace)
    if len(path) > _LONG_PATH and len(Path(path).parts) > 3:
        path = "/".join(["…", *Path(path).parts[-2:]])
    context = f"ctx {'~' if status.context_estimated else ''}{_thousands(status.context_tokens)}"
    if status.context_window:
        context += f"/{_thousands(status.context_window)}"
    if status.usage and status.usage.cost is not None:
        context += f" · {dollars(status.usage.cost)}"
    place = "in-process" if status.location == IN_PROCESS else "remote"

    def model(length: int) -> str:
        return f"{one_line(status.model or 'model', length)} ({place})" if status.location else "no model"

    tools, folder = plural(status.tool_count, "tool"), one_line(Path(path).name, 16)
    forms = [[path, status.mode, context, tools, model(length)] for length in (80, 24)]
    forms += [[folder, status.mode, context, tools, model(length)] for length in (24, 12)]
    forms += [[status.mode, context, model(12)], [status.mode, context]]
    return [harmless(" · ".join(form)) for form in forms]


def spinner_text(turn: OpenTurn, calls: list[Item], status: Status | None) -> str:
    now = time.monotonic()
    doing = f"{now - turn.began_at:.0f}s"
    oldest = next((call for call in calls if call.is_open), None)
    if oldest and isinstance(oldest.event, ToolStarted):
        doing = f"{oldest.event.tool} {now - oldest.began_at:.0f}s of {doing}"
    elif status and status.activity:
        how_far = "" if status.progress is None else f" {status.progress:.0%}"
        doing = f"{status.activity[0].lower()}{status.activity[1:]}{how_far} · {doing}"
    if status and status.tokens_per_second is not None:
        doing += f" · {status.tokens_per_second:.1f} tokens/s"
    if calls:
        doing += f" · {plural(len(calls), 'tool call')}"
    return harmless(f"{_SPINNER_WORDS[int(turn.id, 16) % len(_SPINNER_WORDS)]}… ({doing})")


def _from_home(path: str) -> str:
    home = os.path.expanduser("~")
    return f"~{path.removeprefix(home)}" if home != "/" and Path(path).is_relative_to(home) else path


def _thousands(count: int) -> str:
    if count < 1000:
        return str(count)
    if count % 1024 == 0 and count % 1000:  # A window of 32,768 is known as 32k.
        return f"{count // 1024}k"
    decimals = 1 if count < 10_000 else 0
    return f"{round(count / 1000, decimals):g}k"
