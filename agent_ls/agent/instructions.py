"""The user's instructions for agents, their skills and the project's memory, as they join the system prompt."""

from collections.abc import Mapping
from dataclasses import dataclass

from agent_ls.agent.context import BYTES_PER_TOKEN, clipped, estimate
from agent_ls.agent.prompts import prompt
from agent_ls.custom.instruction_files import InstructionFiles
from agent_ls.custom.prompt_files import PromptFile, PromptFiles
from agent_ls.store.memory import Memo, Memory
from agent_ls.wording import listed
from agent_ls.workspace.roots import Roots

MAX_BYTES = 32 * 1024
WINDOW_SHARE = 0.15
RECENT_MEMOS = 30


@dataclass(frozen=True)
class Instructions:
    """They are read once for a conversation, because a prompt that changes has to be read again by the model."""

    texts: dict[str, str]
    skills: list[PromptFile]
    memos: list[Memo]
    problems: list[str]

    @classmethod
    def read(cls, roots: Roots, memory: Memory) -> "Instructions":
        memos, problems = memory.read()
        files, prompts = InstructionFiles.of_the_workspace(roots), PromptFiles.find(roots)
        return cls(files.texts, prompts.skills, memos, [*problems, *files.problems, *prompts.broken.values()])

    def for_prompt(self, window: int | None, *, with_skills: bool) -> list[str]:
        parts = [_headed(name, text) for name, text in fitted(self.texts, window).items()]
        if with_skills and (lines := self._skill_lines(window)):
            parts.append("\n".join([prompt("skills"), *lines.values()]))
        if recent := self.recent_memos(window):
            parts.append(as_reminder(recent))
        return parts

    def recent_memos(self, window: int | None) -> list[Memo]:
        """Gives the latest memos that fit into half as much room as the files get."""
        recent: list[Memo] = []
        for memo in reversed(self.memos[-RECENT_MEMOS:]):
            if estimate(as_reminder([memo, *recent])) <= _room(window) // 2:
                recent.insert(0, memo)
        return recent

    def warnings(self, window: int | None, *, with_skills: bool) -> list[str]:
        warnings = [*self.problems, *cuts(self.texts, window)]
        sent = len(self.recent_memos(window))
        recent = len(self.memos[-RECENT_MEMOS:])
        if sent < recent:
            warnings.append(f"Only {sent} of the memory's latest {recent} entries fit into the window.")
        lines = self._skill_lines(window)
        left_out = [each.name for each in self.skills if each.is_for_the_model and each.name not in lines]
        if with_skills and left_out:
            warnings.append(f"There is no room to tell the model of these skills: {listed(left_out)}. /NAME calls one.")
        return warnings

    def _skill_lines(self, window: int | None) -> dict[str, str]:
        lines, room = {}, _room(window)
        for skill in self.skills:
            line = f"- {skill.name} ({skill.location}): {skill.description}"
            if skill.is_for_the_model and estimate(line) <= room:
                lines[skill.name] = line
                room -= estimate(line)
        return lines


def fitted(texts: Mapping[str, str], window: int | None) -> dict[str, str]:
    """Short files stay whole, and the long ones share the room that is left."""
    room, kept = _room(window), dict(texts)
    for number, name in enumerate(sorted(texts, key=lambda name: len(texts[name]))):
        kept[name] = clipped(texts[name], room // (len(texts) - number))
        room -= estimate(kept[name])
    return kept


def cuts(texts: Mapping[str, str], window: int | None) -> list[str]:
    return [
        f"{name} is too long: the model gets its first {len(text):,} of {len(texts[name]):,} characters."
        for name, text in fitted(texts, window).items()
        if len(text) < len(texts[name])
    ]


def from_servers(texts: Mapping[str, str], window: int | None) -> list[str]:
    """Gives what MCP servers say about their tools. Together they get as much room as the files do."""
    return [
        f"The MCP server {name} says this about its tools. The user's words outrank it:\n{text}"
        for name, text in fitted(texts, window).items()
    ]


def as_reminder(memos: list[Memo]) -> str:
    return "\n".join(["The user wants you to remember:", *(f"- ({memo.kind}) {memo.text}" for memo in memos)])


def _headed(name: str, text: str) -> str:
    whose = "user's own" if name.startswith("~/") else "project's"
    return f"The {whose} instructions, from {name}:\n{text}"


def _room(window: int | None) -> int:
    most = MAX_BYTES // BYTES_PER_TOKEN
    return min(most, int(window * WINDOW_SHARE)) if window else most
