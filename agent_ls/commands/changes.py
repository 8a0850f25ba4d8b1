"""Commands that show file changes, take them back, and make them again."""

import asyncio
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from agent_ls.agent.changes import RecordedChange, as_diff, changes_made, changes_taken_back
from agent_ls.agent.history import Question
from agent_ls.agent.turn import Turn
from agent_ls.agent.undo import UndoPlan, changes_in_place
from agent_ls.cancelling import to_the_end
from agent_ls.commands.registry import command
from agent_ls.errors import NothingChanged, ToolError, UsageError
from agent_ls.ports import NobodyToAsk
from agent_ls.protocol.events import (
    ConversationChanged,
    Entry,
    FilesRestored,
    Notice,
    Redone,
    Rewound,
    ToolStarted,
    TurnStarted,
    UserMessage,
)
from agent_ls.protocol.log import last_undo, turn_holding
from agent_ls.sessions.masking import learn_secrets
from agent_ls.sessions.session import Session
from agent_ls.wording import fenced, listed, one_line, plural

_SKIP = "skip"
_MAX_NAMED_FILES = 20


async def _changed_files(session: Session) -> Mapping[str, str]:
    return _files_of(session, changes_made(session.conversation))


async def _restored_files(session: Session) -> Mapping[str, str]:
    return _files_of(session, changes_taken_back(session.conversation))


def _files_of(session: Session, changes: list[RecordedChange]) -> Mapping[str, str]:
    made = (each for each in changes if not (each.record.ignored or each.is_of_a_folder))
    return {session.runtime.workspace.roots.name(each.record.new_path or each.record.path): "" for each in made}


@command("diff", "[path]", immediate=True, choices=_changed_files)
async def diff(session: Session, turn: Turn, argument: str) -> None:
    """Show all that this conversation has changed, or only in one file or folder."""
    made, roots = changes_made(session.conversation), turn.workspace.roots
    if argument:
        path = _path(session, argument)
        made = [_not_ignored(each) for each in made if each.lies_in([path])]
    await asyncio.to_thread(learn_secrets, session.runtime.secrets, roots)
    text = await asyncio.to_thread(as_diff, await changes_in_place(made, turn.workspace), roots)
    if text:
        turn.emit(Notice(kind="answer", text=text, syntax="diff"))
    if ignored := {roots.name(each.record.path) for each in made if each.record.ignored}:
        turn.answer(f"Commands have changed files that git ignores: {listed(sorted(ignored))}.")
    elif not text:
        what = f"{argument} unchanged" if argument else "no file changed"
        turn.answer(f"This conversation leaves {what}.")


@command("undo", "[path|skip]", choices=_changed_files)
async def undo(session: Session, turn: Turn, argument: str) -> None:
    """Take back the last turn, with all that it changed; or only the last changes to one file or folder."""
    if argument and argument.lower() != _SKIP:
        await _undo_path(session, turn, _path(session, argument))
    elif question := session.history.last_question:
        await _undo_turn(session, turn, question, skips=bool(argument))
    else:
        turn.answer("There is no turn to undo.")


@command("redo", "[path|skip]", choices=_restored_files)
async def redo(session: Session, turn: Turn, argument: str) -> None:
    """Bring back what the last /undo took back; or, at any later time, what one took from a file or folder."""
    if argument and argument.lower() != _SKIP:
        await _redo_path(session, turn, _path(session, argument))
        return
    conversation = session.conversation
    undone = last_undo(conversation.entries)
    if undone is None:
        turn.answer("There is nothing to redo. Once the model has been asked again, only /redo PATH works.")
        return
    redone = Redone(undo_seq=undone.seq, is_of_a_turn=isinstance(undone.event, Rewound))
    in_place = {id(each.record) for each in changes_made(conversation)}
    afterwards = changes_made(conversation, supposing=[Entry(seq=conversation.last_seq + 1, event=redone)])
    plan = await UndoPlan.to_redo(turn.workspace, [each for each in afterwards if id(each.record) not in in_place])
    if plan.conflicts and not argument:
        raise UsageError(f"Nothing was redone. Changed since: {_conflicts(plan)}. /redo skip brings back the rest.")
    await to_the_end(_carry_out(session, turn, plan, redone, "Brought back what /undo took back."))


async def _redo_path(session: Session, turn: Turn, path: Path) -> None:
    """What another program saved during a command went with that command's changes, and may be missed only later.

    Nothing is recorded, so from now on the text counts as the user's own.
    """
    conversation, name = session.conversation, turn.workspace.roots.name(path)
    undone = [each for each in changes_taken_back(conversation) if each.lies_in([path])]
    if not undone:
        raise UsageError(f"No /undo of this conversation has taken a change from {name}.")
    plan = await UndoPlan.to_redo(turn.workspace, await _of_one_turn(session, turn, undone))
    if plan.conflicts:
        raise UsageError(f"Nothing was redone. Changed since: {_conflicts(plan)}.")
    if not plan.effects:
        raise UsageError(f"Nothing was redone: {name} has those changes already.")
    await to_the_end(_carry_out(session, turn, plan, None, f"Brought back what /undo took from {name}."))
    session.system.news.append(f"(I have changed {name}.)")


async def _of_one_turn(session: Session, turn: Turn, undone: list[RecordedChange]) -> list[RecordedChange]:
    """The user picks if several turns were taken back. With nobody to ask, it is the latest."""
    entries = session.conversation.entries
    turn_of = {entry.seq: entry.turn_id for entry in entries}
    asked = {entry.turn_id: entry.event.text for entry in entries if isinstance(entry.event, TurnStarted)}
    turn_ids = dict.fromkeys(turn_of[each.seq] for each in undone)
    labels = {f"Turn {number}: {one_line(asked.get(each, ''), 60)}": each for number, each in enumerate(turn_ids, 1)}
    picked: str | None = list(labels)[-1]
    if len(labels) > 1:
        with suppress(NobodyToAsk):
            picked = await turn.ask("Several turns were taken back. Whose changes should return?", list(labels))
    if picked is None or picked not in labels:
        raise UsageError("That is none of them, so nothing was redone.")
    return [each for each in undone if turn_of[each.seq] == labels[picked]]


async def _undo_turn(session: Session, turn: Turn, question: Question, *, skips: bool) -> None:
    entries = turn_holding(session.conversation.entries, question.first_seq)  # A loop asks many times in one.
    made = await _without_the_users_own(turn, changes_made(session.conversation, entries[0].seq))
    plan = await UndoPlan.to_undo(turn.workspace, made)
    if plan.conflicts and not skips:
        names = _conflicts(plan)
        raise UsageError(f"Nothing was undone. Changed since that turn: {names}. /undo skip takes back the rest.")
    asked = next((entry.event.text for entry in entries if isinstance(entry.event, UserMessage | TurnStarted)), "")
    rewound = Rewound(to_seq=entries[0].seq, reason="undo")
    await to_the_end(_carry_out(session, turn, plan, rewound, f'Took back "{one_line(asked, 60)}".'))
    if any(isinstance(entry.event, ToolStarted) and entry.event.kind == "execute" for entry in entries):
        turn.answer("What its commands did beyond the workspace's files stays, such as commits or a switch of branch.")


async def _without_the_users_own(turn: Turn, made: list[RecordedChange]) -> list[RecordedChange]:
    """Nobody saw who changed a file while only jobs ran. Bringing back a deleted one loses nothing, so that is done."""
    doubtful = [each for each in made if each.may_be_the_users and each.record.after and not each.record.ignored]
    if not doubtful:
        return made
    names = listed(dict.fromkeys(turn.workspace.roots.name(each.record.path) for each in doubtful))
    question = (
        f"These changed while a background job ran, so the changes may be yours:\n{fenced(names)}\nTake them back too?"
    )
    with suppress(NobodyToAsk):
        if (await turn.ask(question, ["yes", "no"]) or "").lower() in ("y", "yes"):
            return made
    turn.answer(f"What changed in {names} while a job ran stays.")
    return [each for each in made if each not in doubtful]


async def _undo_path(session: Session, turn: Turn, path: Path) -> None:
    conversation, name = session.conversation, turn.workspace.roots.name(path)
    made = [each for each in changes_made(conversation) if each.lies_in([path])]
    if not made:
        raise UsageError(f"This conversation has no change to {name} to take back. /diff shows what it has.")
    questions = (item for item in reversed(session.history.whole) if isinstance(item, Question))
    asked_at = next((question.first_seq for question in questions if question.first_seq <= made[-1].seq), made[-1].seq)
    await undo_paths(session, turn, [path], turn_holding(conversation.entries, asked_at)[0].seq)


async def undo_paths(session: Session, turn: Turn, paths: list[Path], from_seq: int) -> None:
    name = turn.workspace.roots.name(paths[-1])
    made = [each for each in changes_made(session.conversation, from_seq) if each.lies_in(paths)]
    plan = await UndoPlan.to_undo(turn.workspace, made)
    if plan.conflicts:
        raise UsageError(f"Nothing was undone. Changed since that turn: {_conflicts(plan)}.")
    restored = FilesRestored(paths=list(map(str, paths)), from_seq=from_seq)
    await to_the_end(_carry_out(session, turn, plan, restored, f"Took back the last turn's changes to {name}."))
    session.system.news.append(f"(I have taken back your last changes to {name}.)")


async def _carry_out(
    session: Session, turn: Turn, plan: UndoPlan, event: Rewound | FilesRestored | Redone | None, headline: str
) -> None:
    conversation, name = session.conversation, turn.workspace.roots.name
    try:
        await plan.apply(conversation.copies)
    except ToolError as error:
        cause = error.cause if isinstance(error, NothingChanged) else error.problem
        raise ToolError(f"{cause} The {turn.command} stopped there. /{turn.command} again goes on with it.") from error
    unsaved = await plan.catch_the_disk_up()
    if event:
        turn.emit(event)
    if isinstance(event, Redone):
        turn.emit(ConversationChanged(conversation_id=conversation.id))
    turn.answer("\n".join([headline, *_effects(plan)]))
    if left := [*plan.conflicts, *plan.left]:
        turn.warn(f"Left as they are: {listed(map(name, left), _MAX_NAMED_FILES)}.")
    if unsaved:
        turn.warn(f"Unsaved in the editor, so the disk has not followed yet: {listed(map(name, unsaved))}.")


def _effects(plan: UndoPlan) -> list[str]:
    lines = []
    for path, exists in plan.effects.items():
        keeping = ", and kept the later changes to it" if path in plan.merged else ""
        lines.append(f"{'Restored' if exists else 'Removed'} {plan.workspace.roots.name(path)}{keeping}.")
    more = len(lines) - _MAX_NAMED_FILES
    return [*lines[:_MAX_NAMED_FILES], f"And {plural(more, 'more file')}."] if more > 0 else lines


def _not_ignored(made: RecordedChange) -> RecordedChange:
    return replace(made, record=made.record.model_copy(update={"ignored": None}))


def _conflicts(plan: UndoPlan) -> str:
    return listed(map(plan.workspace.roots.name, dict.fromkeys(plan.conflicts)), _MAX_NAMED_FILES)


def _path(session: Session, argument: str) -> Path:
    """The path may be written as in a prompt: after an `@`, or in quotes."""
    roots, plain = session.runtime.workspace.roots, argument.removeprefix("@").strip("\"'")
    conversation = session.conversation
    changed = {each.record.path for each in (*changes_made(conversation), *changes_taken_back(conversation))}
    for name in (argument, plain):
        if str(path := roots.resolve(name, follow_link=False)) in changed:
            return path
    return roots.resolve(plain)
