"""The turn that rewrites a range in place."""

import asyncio
from contextlib import aclosing
from dataclasses import replace

from agent_ls.agent import asking, loop
from agent_ls.agent.driver import Driver
from agent_ls.agent.mentions import may_send_secret
from agent_ls.agent.rewrite import wording
from agent_ls.agent.rewrite.driver import RewriteDriver
from agent_ls.agent.rewrite.selection import Selection
from agent_ls.agent.run import Run
from agent_ls.errors import UsageError
from agent_ls.ports import Sample
from agent_ls.protocol.base import StopReason
from agent_ls.protocol.code import Range
from agent_ls.protocol.methods import Attachment, CursorAttachment, SelectionAttachment
from agent_ls.protocol.parts import ProblemsPart
from agent_ls.sessions.masking import learn_secrets
from agent_ls.tools.edit_file import EditFile
from agent_ls.workspace import disk
from agent_ls.workspace.roots import looks_secret
from agent_ls.workspace.workspace import Workspace


def selection_now(workspace: Workspace, uri: str, span: Range, encoding: str) -> Selection:
    """It does not wait for anything, because the range means nothing once the user has typed on."""
    path = workspace.roots.resolve(uri)
    opened = workspace.buffers.get(path)
    content = opened.content if opened else disk.read(path)
    if content is None or content.text is None:
        raise UsageError(f"{workspace.roots.name(path)} is no text file.")
    return Selection.of(path, content.text, span, encoding)


def as_attachment(selection: Selection) -> Attachment:
    uri = selection.path.as_uri()
    if not selection.text:
        return CursorAttachment(uri=uri, line=selection.first_line)
    first, last = selection.first_line, selection.last_line
    return SelectionAttachment(uri=uri, text=selection.text, start_line=first, end_line=last)


async def rewrite(run: Run, selection: Selection, instruction: str, *, always_asks: bool) -> StopReason:
    if EditFile.name not in run.tools:
        raise UsageError("Nothing can be rewritten, because agent-ls was started with --no-fs-write.")
    model = await run.model()
    if len(selection.text) > run.output_limit:
        raise UsageError(f"Select at most {run.output_limit:,} characters. More would not fit the model's window.")
    if looks_secret(selection.path) and not await may_send_secret(run, selection.path):
        return "end_turn"
    mask = run.secrets.mask
    if mask(selection.before) + mask(selection.text) + mask(selection.after) != mask(selection.whole):
        raise UsageError("The selection begins or ends inside a secret. Select all of it, or none.")
    asked = await asking.record_question(run, instruction, [as_attachment(selection)])
    problems = [part.as_text() for part in asked.parts or () if isinstance(part, ProblemsPart)]
    chat = wording.request(run, selection, instruction, problems)

    async def start_driver(run: Run) -> Driver:
        return RewriteDriver(run, model, selection, chat, always_asks=always_asks)

    return (await loop.work(replace(run, start_driver=start_driver))).reason


async def read_ahead(run: Run, selection: Selection) -> None:
    """Has a local model read the request up to the instruction."""
    decoder = run.models.current.decoder if run.models.current else None
    if decoder and len(selection.text) <= run.output_limit and not looks_secret(selection.path):
        await asyncio.to_thread(learn_secrets, run.secrets, run.workspace.roots)
        async with aclosing(decoder.sample(wording.request(run, selection), Sample(max_tokens=0))) as parts:
            async for _ in parts:
                pass
