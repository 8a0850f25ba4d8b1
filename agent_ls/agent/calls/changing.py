"""Applies what the user accepted of a change, and tells the model what became of it."""

import asyncio
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from agent_ls.agent.calls.call import Call
from agent_ls.agent.calls.diagnostics import Baseline
from agent_ls.cancelling import to_the_end, was_cancelled
from agent_ls.errors import ToolError
from agent_ls.permissions.needs import UNVERIFIED, Category, Need, path_needs
from agent_ls.protocol.events import ChangeJournaled, FileRecord, ShownLines
from agent_ls.tools.base import ChangingTool, Outcome
from agent_ls.tools.coverage import shown_directly, shown_through
from agent_ls.tools.seen import Seen
from agent_ls.wording import listed, plural
from agent_ls.workspace.abridging import abridged, bounded_diff
from agent_ls.workspace.apply import PartlyApplied, apply_change
from agent_ls.workspace.change import Change, FileChange
from agent_ls.workspace.diff import carry_over, find_hunks, split_lines
from agent_ls.workspace.disk import folder_modes
from agent_ls.workspace.roots import Roots
from agent_ls.workspace.workspace import Workspace

_MAX_NAMED_FILES = 10


def change_needs(tool: ChangingTool, change: Change, roots: Roots) -> list[Need]:
    deleted = {file.path for file in change.files if file.kind == "delete"}
    moved = {file.path for file in change.files if file.kind == "rename"}
    needs = []
    for path in change.paths:
        category = Category.FILESYSTEM_DELETE if path in deleted else tool.category
        own, *further = path_needs(tool.name, category, path, roots)
        needs += [replace(own, removes_files=path in deleted or path in moved), *further]
    if change.is_unverified:
        needs.append(Need(tool.name, UNVERIFIED, plain=False))
    return needs


async def apply_accepted(call: Call, proposed: Change, accepted: Change, hunks: list[str] | None) -> Outcome:
    baseline = await Baseline.take(call.context.code, accepted)
    outcome = await to_the_end(_apply(call, proposed, accepted, hunks))
    if was_cancelled() or outcome.is_error or not (errors := await baseline.new_errors()):
        return outcome
    return replace(outcome.followed_by(f"\n{errors.report}"), new_errors=errors.lines or None)


async def _apply(call: Call, proposed: Change, accepted: Change, hunks: list[str] | None) -> Outcome:
    run = call.run
    workspace, roots = run.workspace, run.workspace.roots
    copies = run.conversation.copies
    records: dict[FileChange, FileRecord] = {}

    async def journal(file: FileChange) -> None:
        emptied = accepted.emptied if file.path == accepted.files[0].path else ()  # Once is enough.
        folders = {folder: mode for top in emptied for folder, mode in folder_modes(top).items()}
        known_problem = copies.problem
        records[file] = await asyncio.to_thread(copies.record, file, folders)
        run.turn.emit(ChangeJournaled(call_id=call.request.id, file=records[file]))
        if copies.problem and not known_problem:
            run.turn.warn(copies.problem)

    try:
        done = await apply_change(workspace, accepted, journal)
    except PartlyApplied as error:
        changes = [file.describe(roots) for file in error.files if file.landed != "unconfirmed"] or None
        kept = [_marked(records[file], file) for file in error.files]
        return Outcome(str(error), is_error=True, changes=changes, records=kept)
    finally:
        copies.settle()
    lines = [_headline(file, roots) for file in done[:_MAX_NAMED_FILES]]
    if len(done) > _MAX_NAMED_FILES:
        lines.append(f"And {len(done) - _MAX_NAMED_FILES} more files.")
    lines += filter(None, [proposed.origin, *proposed.warnings])
    if hunks is not None:
        lines += _hunk_report(proposed, hunks, roots)
    for file in accepted.files:
        now = await workspace.read(file.path) if file.kind == "edit" else None
        if now and now.text is not None and now.text != file.new_text:
            diff = bounded_diff(*abridged(file.new_text, find_hunks(file.new_text, now.text)))
            lines.append(f"The user or their editor changed {roots.name(file.path)} too:\n{diff.rstrip()}")
    shown, shown_lines = await _now_known(workspace, call.context.seen, accepted)
    content = "\n".join(lines)
    if len(content) > run.output_limit:
        content = f"{content[: run.output_limit]}\n[Cut short. Read the file to see it all.]"
    return Outcome(
        content,
        headline=_headline_of_all(proposed, done, hunks, roots),
        shown=shown,
        shown_lines=shown_lines or None,
        changes=[file.describe(roots) for file in done],
        records=[records[file] for file in done],
    )


def _marked(record: FileRecord, file: FileChange) -> FileRecord:
    return record.model_copy(update={"unconfirmed": True}) if file.landed == "unconfirmed" else record


def _headline_of_all(proposed: Change, done: list[FileChange], accepted: list[str] | None, roots: Roots) -> str:
    count, total = plural(len(done), "file"), sum(map(len, proposed.hunk_ids))
    first, folder = done[0], proposed.emptied[0] if proposed.emptied else None
    if folder and folder != first.path and len(done) == len(proposed.files):
        what = f"Deleted the folder {roots.name(folder)}, with {count}."
        if goal := first.new_place_of(folder):
            what = f"Renamed the folder {roots.name(folder)} to {roots.name(goal)}, with {count}."
    elif len(done) == 1 and not proposed.origin:
        what = _headline(first, roots)
    elif proposed.origin:
        what = f"Edited {count}. {proposed.origin}"
    else:
        what = f"Changed {count}: {listed(roots.name(file.new_path or file.path) for file in done)}."
    is_partial = accepted is not None and len(accepted) < total
    return f"{what} You accepted {len(accepted or ())} of {total} hunks." if is_partial else what


def _headline(file: FileChange, roots: Roots) -> str:
    done = _what_was_done(file, roots)
    return f"{done} It is only in the editor's buffer, and not saved." if file.landed == "buffer" else done


def _what_was_done(file: FileChange, roots: Roots) -> str:
    name = roots.name(file.path)
    if file.new_path:
        return f"Renamed {name} to {roots.name(file.new_path)}."
    if file.kind == "edit":
        added = sum(len(hunk.lines) for hunk in file.hunks)
        removed = sum(hunk.end - hunk.start for hunk in file.hunks)
        return f"Edited {name} (+{added} -{removed} lines)."
    return f"{'Created' if file.kind == 'create' else 'Deleted'} {name}."


def _hunk_report(proposed: Change, accepted: list[str], roots: Roots) -> list[str]:
    views = [(file.path, hunk) for file in proposed.preview(roots) for hunk in file.hunks]
    rejected = [f"In {name}:\n{hunk.diff}".rstrip() for name, hunk in views if hunk.id not in accepted]
    if not rejected:
        return []
    count = f"{len(views) - len(rejected)} of {len(views)}"
    return [f"The user accepted only {count} hunks. These were rejected, and not applied:", *rejected]


async def _now_known(workspace: Workspace, seen: Seen, change: Change) -> tuple[dict[Path, str], dict[str, ShownLines]]:
    """Gives what the model knows of the files now. Its own edit counts as read, but what others changed does not."""
    texts: dict[Path, str] = {}
    lines: dict[str, ShownLines] = {}
    for file in change.files:
        path = file.new_path or file.path
        if file.kind == "create" or file.dictated:
            texts[path] = file.new_text
            lines[str(path)] = shown_directly([range(len(split_lines(file.new_text)))] if file.dictated else [])
        elif file.kind != "delete" and str(file.path) in seen.digests:
            earlier = await _text_at(workspace, path) if file.new_path else file.old_text
            known = seen.known_text(file.path, earlier)
            if known is not None:
                merged = carry_over(file.old_text, file.new_text, known) if file.kind == "edit" else None
                texts[path] = known if merged is None else merged
                lines[str(path)] = shown_through(file.path, known, texts[path])
    return texts, lines


async def _text_at(workspace: Workspace, path: Path) -> str:
    with suppress(ToolError):
        return (await workspace.read_text(path))[1]
    return ""
