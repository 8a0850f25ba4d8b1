"""Puts a call to the user's hooks: before it is decided, and after it has worked."""

import asyncio
import os
from collections.abc import Sequence
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import Any

from agent_ls.agent.calls.approval import Denied
from agent_ls.agent.calls.call import Call
from agent_ls.agent.calls.diagnostics import MAX_CHECKED_FILES, syntax_errors_brought
from agent_ls.cancelling import was_cancelled
from agent_ls.errors import ToolError
from agent_ls.tools.base import Outcome, Tool


async def before(call: Call, tool: Tool, files: Sequence[Path] = ()) -> None:
    """Raises `Denied`. The hooks hear of each of a change's `files`, so that no tool gets round a guard."""
    hooks, names = call.run.hooks, _names(tool)
    if not hooks.matching("PreToolUse", names):
        return
    allows = True
    for given in _inputs(call, tool, files):
        answer = await hooks.run("PreToolUse", names, tool_name=names[0], tool_input=given)
        if answer.objection:
            reason = f"A hook of the user's has blocked this call: {answer.objection}"
            raise Denied(reason, headline=f"Your hook has blocked it: {answer.objection}")
        if answer.question:
            call.hook_question = f"Your hook wants you to decide. {answer.question}"
        call.notes += [f"A hook of the user's says: {each}" for each in answer.context]
        allows &= answer.allows
    if allows and call.is_the_models and not call.run.follows_a_plan:
        # Nobody sees the call then, so it is held as in auto mode.
        call.run = call.run.held_in("auto")


async def after(call: Call, tool: Tool, outcome: Outcome) -> None:
    hooks, names = call.run.hooks, _names(tool)
    # A command that fails has still run.
    has_run = not outcome.is_error or tool.call_kind == "execute"
    if was_cancelled() or not (has_run and hooks.matching("PostToolUse", names)):
        return
    files = [Path(record.new_path or record.path) for record in outcome.records or ()]
    response = {"success": not outcome.is_error, "stdout": outcome.content}
    texts = await _texts(call, files)
    # Such a hook often formats the file, and /undo must take that back too.
    async with call.checkpoint_workspace() if tool.may_change_files() else nullcontext():
        for given in _inputs(call, tool, files):
            answer = await hooks.run("PostToolUse", names, tool_name=names[0], tool_input=given, tool_response=response)
            call.notes += [f"A hook of the user's says: {each}" for each in answer.context]
            if answer.objection:
                call.warn(f"A PostToolUse hook objects: {answer.objection}")
    if files and call.changed_files:
        call.notes.append(f"A hook has since changed {', '.join(dict.fromkeys(call.changed_files))}.")
        for path, text in (await _texts(call, files)).items():
            for error in await asyncio.to_thread(syntax_errors_brought, path, texts.get(path), text):
                call.warn(f"A hook has brought a syntax error: {error.describe(call.run.workspace.roots)}")


async def _texts(call: Call, files: Sequence[Path]) -> dict[Path, str]:
    texts = {}
    for path in files[:MAX_CHECKED_FILES]:
        with suppress(ToolError):
            _, texts[path] = await call.run.workspace.read_text(path)
    return texts


def _names(tool: Tool) -> list[str]:
    return [tool.hook_name or tool.name, tool.name]


def _inputs(call: Call, tool: Tool, files: Sequence[Path]) -> list[dict[str, Any]]:
    if not files and tool.main_file and "\0" not in tool.main_file:
        files = [Path(os.path.realpath(call.run.workspace.roots.anchored(tool.main_file)))]
    arguments = call.request.arguments
    return [arguments | {"file_path": str(path)} for path in files] or [arguments]
