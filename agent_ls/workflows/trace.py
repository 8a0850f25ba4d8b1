"""What happened in a conversation, and how long it took: a fold over its log."""

from collections.abc import Iterable
from typing import Literal

from agent_ls.protocol.base import StopReason, Wire
from agent_ls.protocol.events import (
    ApprovalResolved,
    AskResolved,
    Entry,
    Event,
    Notice,
    PhaseChanged,
    Rewound,
    ToolCancelled,
    ToolResult,
    ToolStarted,
    TurnEnded,
    TurnStarted,
)
from agent_ls.protocol.log import bare_commands, without_redone
from agent_ls.wording import columns, one_line


class Step(Wire):
    seq: int
    kind: Literal["phase", "call", "approval", "question", "detector"]
    name: str
    """This names the phase, the tool or the detector."""
    text: str
    outcome: str | None = None
    call_id: str | None = None
    granted_by: list[str] | None = None
    partial_output: str | None = None
    duration_ms: int | None = None


class TurnTrace(Wire):
    text: str
    stop_reason: StopReason | None
    duration_ms: int | None
    undone: bool
    steps: list[Step]


class Trace(Wire):
    version: Literal[1] = 1
    conversation_id: str
    turns: list[TurnTrace]


def trace(conversation_id: str, entries: list[Entry]) -> Trace:
    turns: dict[str | None, list[Entry]] = {}
    for entry in entries:
        turns.setdefault(entry.turn_id, []).append(entry)
    undone = [
        range(e.event.to_seq, e.seq)
        for e in without_redone(entries)
        if isinstance(e.event, Rewound) and e.event.reason == "undo"
    ]
    commands = bare_commands(entries)
    traces = [_turn(own, undone) for turn_id, own in turns.items() if turn_id and turn_id not in commands]
    return Trace(conversation_id=conversation_id, turns=traces)


def as_text(trace: Trace) -> str:
    parts = [f"Conversation {trace.conversation_id}"]
    for turn in trace.turns:
        facts = ", ".join(filter(None, (turn.stop_reason or "not ended", _time(turn.duration_ms))))
        if turn.undone:
            facts += ", undone"
        rows = [[f"  {step.kind}", _time(step.duration_ms), _described(step)] for step in turn.steps]
        parts.append(f"> {one_line(turn.text, 100)} ({facts})\n{columns(rows)}".strip())
    return "\n\n".join(parts if trace.turns else [*parts, "Nothing has happened yet."])


def _described(step: Step) -> str:
    text = f"{step.name}: {step.text}" if step.kind in ("phase", "detector") else step.text
    grants = f" [granted by {'; '.join(step.granted_by)}]" if step.granted_by else ""
    return one_line(text.replace("**", ""), 60) + (f" → {one_line(step.outcome, 30)}" if step.outcome else "") + grants


def _time(milliseconds: int | None) -> str:
    return "" if milliseconds is None else f"{milliseconds / 1000:.1f}s"


def _turn(entries: list[Entry], undone: Iterable[range]) -> TurnTrace:
    events = [entry.event for entry in entries]
    ended = next((event for event in events if isinstance(event, TurnEnded)), None)
    starts = {event.call_id: event for event in events if isinstance(event, ToolStarted)}
    answered = {event.call_id for event in events if isinstance(event, ToolResult | ToolCancelled)}
    phases = [(entry.seq, entry.event.elapsed_ms) for entry in entries if isinstance(entry.event, PhaseChanged)]
    ends = [*(at for _, at in phases[1:]), ended.duration_ms if ended else None]
    lengths = {seq: end - at for (seq, at), end in zip(phases, ends, strict=False) if end is not None}
    steps = (
        _step(entry.seq, entry.event, starts, lengths.get(entry.seq))
        for entry in entries
        if not (isinstance(entry.event, ToolStarted) and entry.event.call_id in answered)
    )
    return TurnTrace(
        text=next((event.text for event in events if isinstance(event, TurnStarted)), ""),
        stop_reason=ended.stop_reason if ended else None,
        duration_ms=ended.duration_ms if ended else None,
        undone=any(entries[0].seq in span for span in undone),
        steps=list(filter(None, steps)),
    )


def _step(seq: int, event: Event, starts: dict[str, ToolStarted], length: int | None) -> Step | None:
    match event:
        case PhaseChanged():
            return Step(seq=seq, kind="phase", name=event.phase, text=event.text, duration_ms=length)
        case Notice(detector=str(detector)):
            return Step(seq=seq, kind="detector", name=detector, text=event.text)
        case AskResolved():
            return Step(seq=seq, kind="question", name="ask", text=event.markdown or "", outcome=event.answer or "none")
        case ApprovalResolved():
            outcome = event.decision + (f" for the {event.scope}" if event.scope not in (None, "call") else "")
            return Step(
                seq=seq,
                kind="approval",
                name="approve",
                text=event.summary or "",
                outcome=outcome,
                call_id=event.call_id,
                duration_ms=event.duration_ms,
            )
        case ToolStarted() | ToolResult() | ToolCancelled():
            return _call(seq, event, starts.get(event.call_id))
    return None


def _call(seq: int, event: ToolStarted | ToolResult | ToolCancelled, started: ToolStarted | None) -> Step:
    step = Step(
        seq=seq,
        kind="call",
        name=event.tool,
        text=started.summary if started else event.tool,
        outcome="running",
        call_id=event.call_id,
        granted_by=started.granted_by if started else None,
    )
    if isinstance(event, ToolResult):
        outcome = "error" if event.is_error else "ok"
        return step.model_copy(update={"outcome": outcome, "duration_ms": event.duration_ms})
    if isinstance(event, ToolCancelled):
        text = started.summary if started else event.summary
        return step.model_copy(update={"text": text, "outcome": event.source, "partial_output": event.partial_output})
    return step
