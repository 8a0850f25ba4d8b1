"""Puts the service's questions to a user who answers in lines."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from agent_ls.ports import NobodyToAsk
from agent_ls.protocol.base import Decision, Mode, Scope
from agent_ls.protocol.methods import ApproveParams, ApproveResult, AskParams, AskResult
from agent_ls.terminal.text import Writer, harmless, revealed

ESCAPE = "\x1b"
APPROVAL_PROMPT = "Allow? "
_STANDING_KEYS: dict[tuple[Decision, Scope], str] = {
    ("allow", "session"): "a",
    ("allow", "project"): "p",
    ("deny", "session"): "d",
    ("deny", "project"): "x",
}
_SYNONYMS = {"yes": "y", "no": "n", "s": "a", "always": "a", "never": "d"}


@dataclass(frozen=True)
class Questions:
    writer: Writer
    read_line: Callable[[str], Awaitable[str | None]]
    switch_mode: Callable[[Mode], object]
    keep_stray_text: Callable[[str], object] = lambda text: None
    """This gets any line that is no answer, because it may be the user's next message."""

    async def approve(self, params: ApproveParams) -> ApproveResult:
        offered = {(option.decision, option.scope): option for option in params.options}
        standing = {key: offered[answer] for answer, key in _STANDING_KEYS.items() if answer in offered}
        self._show(params)
        by_hunk = sum(len(file.hunks) for file in params.changes or ()) > 1
        hunk_key = "    h  hunk by hunk" if by_hunk else ""
        self.writer.line(f"  y  yes    n  no    n: NOTE  no, and say why{hunk_key}", "dim")
        for key, option in standing.items():
            self.writer.line(f"  {key}  {revealed(option.label)}", "dim")
        modes: list[Mode] = ["edits", "auto"] if params.changes else ["auto"]
        for mode in params.modes or ():
            self.writer.line(f"  {mode}  yes, and switch to {mode} mode", "dim")
        while True:
            line = await self._read(APPROVAL_PROMPT)
            word, colon, note = (part.strip() for part in line.partition(":"))
            key = _SYNONYMS.get(word.lower(), word.lower())
            if line == ESCAPE:
                return ApproveResult(decision="cancel")
            if key in ("y", "n"):
                return ApproveResult(decision="allow" if key == "y" else "deny", note=note or None)
            if key in standing:
                return ApproveResult(decision=standing[key].decision, scope=standing[key].scope, note=note or None)
            if key == "h" and params.changes:
                return await self._by_hunk(params)
            if key in modes and not colon:
                self.switch_mode(key)
                return ApproveResult(decision="allow")
            if line:
                self.keep_stray_text(line)
                self.writer.line(f"Answer {', '.join(['y', 'n', *standing])} or n: NOTE.", "yellow")

    async def ask(self, params: AskParams) -> AskResult:
        choices = params.choices or []
        if params.markdown:
            self.writer.line(harmless(params.markdown))
        for number, choice in enumerate(choices, 1):
            self.writer.line(f"  {number}  {harmless(choice)}")
        numbered = {str(number): choice for number, choice in enumerate(choices, 1)}
        while True:
            line = await self._read("Your choice: " if choices else "Your answer: ")
            is_wrong_number = choices and line.isdigit() and line not in numbered
            if line and not is_wrong_number:
                return AskResult(text=None if line == ESCAPE else numbered.get(line, line))

    def _show(self, params: ApproveParams) -> None:
        if params.question:
            self.writer.line(params.question, "bold")
        self.writer.line(f"? {revealed(params.summary)}  [{', '.join(params.categories)}]", "bold")
        if request := params.request:
            self.writer.line(revealed(f"  Reason: {request.reason}\n  If denied: {request.fallback or 'not said'}"))
            self.writer.line(f"  Requested scope: {request.scope}")
        for file in params.changes or ():
            if not file.diff:
                name = f"{file.path} → {file.new_path}" if file.new_path else file.path
                self.writer.line(revealed(f"{file.kind} {name}"))
            self.writer.diff(file.diff)
        for warning in params.warnings or ():
            self.writer.line(revealed(warning), "yellow")

    async def _by_hunk(self, params: ApproveParams) -> ApproveResult:
        hunks = [(file, hunk) for file in params.changes or () for hunk in file.hunks]
        accepted = []
        for number, (file, hunk) in enumerate(hunks, 1):
            self.writer.line(revealed(f"{file.kind} {file.path}"), "bold")
            self.writer.diff(hunk.diff)
            key = ""
            while key not in ("y", "n", ESCAPE):
                key = (await self._read(f"Apply hunk {number} of {len(hunks)}? [y/n] ")).lower()
                key = _SYNONYMS.get(key, key)
            if key == ESCAPE:
                return ApproveResult(decision="cancel")
            if key == "y":
                accepted.append(hunk.id)
        return ApproveResult(decision="allow", hunks=accepted)

    async def _read(self, prompt: str) -> str:
        line = await self.read_line(prompt)
        if line is None:
            raise NobodyToAsk
        return line.strip()
