"""The steps for each kind of request. Each yields its calls, which run before it goes on."""

import asyncio
import re
from collections.abc import AsyncGenerator
from dataclasses import replace
from typing import Any

from agent_ls.agent.context import output_limit
from agent_ls.agent.guided import review
from agent_ls.agent.guided.locate import Project, definitions, region
from agent_ls.agent.guided.request import Intent, Request
from agent_ls.agent.guided.rewrite import quoted, rewrite_region, write_new
from agent_ls.agent.guided.voice import Voice
from agent_ls.agent.history import Reply
from agent_ls.agent.prompts import prompt
from agent_ls.agent.session import Turn
from agent_ls.models.calls import make_call
from agent_ls.ports import Message, Sample
from agent_ls.protocol.events import ToolCall, ToolCancelled, ToolResult
from agent_ls.wording import fenced
from agent_ls.workspace.diff import split_lines

MIN_WORKING_PARAMETERS = 300_000_000
REGION_CHARACTERS = 2500
MAX_EDITED_FILES = 6
MAX_TRIED_FILES = 2
MAX_OFFERED_FILES = 10
ANSWER_TOKENS = 1000

Calls = AsyncGenerator[ToolCall, None]

_TOOLS = {
    Intent.EDIT: "edit_file",
    Intent.CREATE: "write_file",
    Intent.RENAME: "rename",
    Intent.DELETE: "delete",
}


class Steps:
    _project: Project
    _request: Request

    def __init__(self, turn: Turn, voice: Voice) -> None:
        self._turn, self._voice = turn, voice
        self._room = min(REGION_CHARACTERS, output_limit(turn.runtime.window))
        self.cut_off = False

    async def walk(self) -> Calls:
        workspace, model = self._turn.workspace, await self._turn.model()
        self._project = await asyncio.to_thread(Project.read, workspace.scan())
        self._request = Request.latest(self._turn.session.history.items, self._project, workspace.roots)
        too_small = (model.info.parameter_count or 0) < MIN_WORKING_PARAMETERS
        if too_small and not self._request.earlier:
            self._turn.warn(f"{model.info.name} is too small to work on files, so it only chats.")
        intent = Intent.CHAT if too_small else await self._request.intent(self._voice)
        if intent in _TOOLS and _TOOLS[intent] not in self._turn.runtime.tools:
            self._voice.say("I cannot do that: agent-ls was started with --no-fs-write.")
        elif intent == Intent.CHAT:
            await self._answer(self._request.whole_text)
        else:
            steps = {Intent.EDIT: self._edit, Intent.CREATE: self._create, Intent.RENAME: self._rename}
            steps |= {Intent.DELETE: self._delete, Intent.RUN: self._run, Intent.EXPLAIN: self._explain}
            async for call in steps[intent]():
                yield call

    async def _edit(self) -> Calls:
        request = self._request
        queue = await self._candidates(len(request.named) or MAX_TRIED_FILES) or await self._guessed()
        wanted, visited = list(request.named), list[str]()
        if not queue:
            self._voice.say("I could not tell which file this is about. Please name it.")
        while queue and len(visited) < MAX_EDITED_FILES:
            visited.append(name := queue.pop(0))
            yield self._read_call(name)
            if (text := await self._text_read(name)) is None:
                return
            span = region(split_lines(text), request.whole_text, self._room, request.lines_in_focus(name))
            rewrite = await rewrite_region(self._voice, request, name, text, span)
            if rewrite.objection:
                self._voice.say(f"I left {name} alone: I tried a rewrite, but {rewrite.objection}.")
                continue
            edits = review.as_edits(text, rewrite.text)
            yield _call("edit_file", path=name, **(edits[0] if len(edits) == 1 else {"edits": edits}))
            if isinstance(outcome := self._outcome(), ToolCancelled) and outcome.note:
                request = self._request = replace(request, text=f"{request.text}\n{outcome.note}")
                queue.insert(0, name)
                continue
            if not self._report():
                return
            # The other guesses are no longer needed, once one file has turned out right.
            wanted += self._still_using_a_renamed_name(text, rewrite.text)
            queue = [other for other in dict.fromkeys(wanted) if other not in visited]
        if queue:
            self._voice.say(f"I did not get to {', '.join(queue)}.")

    async def _create(self) -> Calls:
        request = self._request
        question = prompt("guided_create").format(files=self._project.listing(), request=request.whole_text)
        chat, opening = [*request.earlier, Message("user", question)], "The new file is `"
        name = next((word for word in request.unknown if not word.endswith("/")), None)
        if name is None:
            name, _ = await self._voice.sample(chat, Sample(opening, ["`", "\n"], max_tokens=40), activity="Thinking")
        written = await write_new(self._voice, chat, f"{opening}{name}`:", name)
        if written.objection:
            self._voice.say(f"I did not create {name}: I tried, but {written.objection}.")
            return
        yield _call("write_file", path=name, content=written.text)
        self._report()

    async def _rename(self) -> Calls:
        if not self._request.named:
            self._voice.say("Which file should I move? Please name it.")
            return
        name = self._request.named[0]
        yield _call("rename", path=name, new_path=await self._request.new_name(self._voice, name))
        self._report()

    async def _delete(self) -> Calls:
        """Never a guess: the user must have named the file, and only that one."""
        if len(self._request.named) != 1:
            self._voice.say("Which file should I delete? Please name it, one at a time.")
            return
        yield _call("delete", path=self._request.named[0])
        self._report()

    async def _run(self) -> Calls:
        question = prompt("guided_run").format(files=self._project.listing(), request=self._request.whole_text)
        chat = [*self._request.earlier, Message("user", question)]
        command, ending = await self._voice.sample(chat, Sample("```sh\n", ["\n```"], 200), activity="Thinking")
        if ending.reason == "max_tokens" or not command.strip():
            self._voice.say("I could not work out a command for that.")
            return
        if "run_command" not in self._turn.runtime.tools:
            self._voice.say(f"You can run this; I could too, with --allow-shell.\n\n{fenced(command.strip(), 'sh')}")
            return
        yield _call("run_command", command=command.strip())
        self._report()

    async def _explain(self) -> Calls:
        request, excerpts = self._request, []
        for name in await self._candidates(MAX_TRIED_FILES):
            yield self._read_call(name)
            if (text := await self._text_read(name)) is None:
                return
            lines = split_lines(text)
            excerpts.append(quoted(name, lines, region(lines, request.text, self._room, request.lines_in_focus(name))))
        files, code = self._project.listing(), "\n\n".join(excerpts)
        await self._answer(prompt("guided_explain").format(files=files, code=code, request=request.whole_text))

    async def _answer(self, question: str) -> None:
        chat = [*self._request.earlier, Message("user", question)]
        _, ending = await self._voice.sample(chat, Sample(max_tokens=ANSWER_TOKENS))
        self.cut_off = ending.reason == "max_tokens"

    async def _candidates(self, count: int) -> list[str]:
        return (await asyncio.to_thread(self._request.candidates, self._project))[:count]

    async def _guessed(self) -> list[str]:
        """Where no word of the request occurs in the project, the model picks by the look of each file."""
        texts = self._project.texts
        names = [name for name in dict.fromkeys([*self._request.recent_files, *texts]) if texts[name]][
            :MAX_OFFERED_FILES
        ]
        if len(names) < 2:
            return names
        share = 2 * self._room // len(names)
        files = "\n\n".join(f"{name}:\n{fenced(texts[name][:share])}" for name in names)
        chat = [Message("user", prompt("guided_locate").format(files=files, request=self._request.whole_text))]
        chances = await self._voice.choose(chat, "The file to change is `", [f"{name}`" for name in names])
        return [max(names, key=lambda name: chances[f"{name}`"])]

    def _read_call(self, name: str) -> ToolCall:
        """Reads the region that the model will be shown."""
        lines = split_lines(self._project.texts.get(name, ""))
        span = region(lines, self._request.whole_text, self._room, self._request.lines_in_focus(name))
        return _call(
            "read_file", path=name, **({"offset": span.start + 1, "limit": len(span)} if len(span) < len(lines) else {})
        )

    async def _text_read(self, name: str) -> str | None:
        """The file's text, if the read passed the gate and worked."""
        outcome, workspace = self._outcome(), self._turn.workspace
        if isinstance(outcome, ToolCancelled) or outcome.is_error:
            self._report()
            return None
        return (await workspace.read_text(workspace.roots.resolve(name)))[1]

    def _still_using_a_renamed_name(self, old: str, new: str) -> list[str]:
        old_words, new_words, asked = (
            set(re.findall(r"[A-Za-z_]\w{2,}", text)) for text in (old, new, self._request.text)
        )
        renamed = asked & old_words - new_words if asked & new_words - old_words else set()
        names = renamed & set(definitions(old) + re.findall(r"^(?:\w+ )*(\w+) *=", old, re.MULTILINE))
        return [file for name in sorted(names) for file in self._project.containing(name)]

    def _outcome(self) -> ToolResult | ToolCancelled:
        reply = next(
            item for item in reversed(self._turn.session.history.whole) if isinstance(item, Reply) and item.calls
        )
        return reply.outcomes[reply.calls[0].id]

    def _report(self) -> bool:
        """The program says what became of the last call, so that the model cannot claim work. True if it worked."""
        outcome = self._outcome()
        if isinstance(outcome, ToolCancelled):
            self._voice.say(
                "I stopped it." if outcome.source == "interrupted" else "That was not allowed, so I left it."
            )
            return False
        self._voice.say(f"That failed: {outcome.headline}" if outcome.is_error else "Done.")
        return not outcome.is_error


def _call(tool: str, **arguments: Any) -> ToolCall:
    return make_call(tool, arguments)
