"""A panel takes the keyboard for a moment: the command palette, the block picker or the output card."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from prompt_toolkit.application import get_app
from rich.text import Text

from agent_ls.protocol.events import CodeBlock
from agent_ls.protocol.methods import CommandInfo
from agent_ls.terminal import clipboard
from agent_ls.terminal.chat import OWN_COMMANDS
from agent_ls.terminal.running import Run, block_title
from agent_ls.terminal.screen.live_area import LiveArea
from agent_ls.terminal.text import revealed
from agent_ls.wording import plural

ENTER, ESCAPE, BACKSPACE = "c-m", "escape", "c-h"


def _copy(area: LiveArea, text: str) -> None:
    async def copy() -> None:
        area.hint(await clipboard.copy(text, get_app().output.write_raw))

    get_app().create_background_task(copy())


def _menu(entries: Sequence[Text], selected: int, height: int) -> list[Text]:
    first = max(0, min(selected - height // 2, len(entries) - height))
    rows = [Text.assemble(("❯ " if number == selected else "  ", "cyan"), each) for number, each in enumerate(entries)]
    if rows:
        rows[selected].stylize("bold")
    return rows[first : first + height]


def _moved(selected: int, key: str, count: int) -> int:
    return (selected + {"up": -1, "down": 1}.get(key, 0)) % max(count, 1)


@dataclass
class Palette:
    area: LiveArea
    submit: Callable[[str], None]
    commands: Sequence[CommandInfo]
    query: str = ""
    selected: int = 0

    @property
    def _matches(self) -> list[CommandInfo]:
        own = [CommandInfo(name=name[1:], aliases=[], help=text, immediate=True) for name, text in OWN_COMMANDS.items()]
        query = self.query.lower().removeprefix("/")
        found = [
            each
            for each in (*self.commands, *own)
            if query in f"{each.name} {each.help}".lower() or query in each.aliases
        ]
        return sorted(found, key=lambda each: (not each.name.startswith(query), query not in each.name, each.name))

    def rows(self, height: int, width: int) -> list[Text]:
        entries = [
            Text.assemble(f"/{each.name} {each.argument or ''} ".ljust(21), (each.help, "dim"))
            for each in self._matches
        ]
        return [
            Text.assemble(("Commands: ", "bold"), self.query or ("type to search", "dim")),
            *(_menu(entries, self.selected, height - 2) or [Text("  No command matches.", "dim")]),
            Text("↑↓ select · Enter choose · Esc close", "dim"),
        ]

    def press(self, key: str) -> None:
        matches = self._matches
        self.selected = _moved(self.selected, key, len(matches))
        if key == ESCAPE:
            self.area.panel = None
        elif key == ENTER and matches:
            chosen = matches[self.selected]
            self.area.panel = None
            if chosen.argument:
                self.area.draft.append_code(f"/{chosen.name} ")
            else:
                self.submit(f"/{chosen.name}")
        elif key == BACKSPACE or (len(key) == 1 and key.isprintable()):
            self.query = self.query[:-1] if key == BACKSPACE else self.query + key
            self.selected = 0


@dataclass
class Picker:
    area: LiveArea
    submit: Callable[[str], None]
    blocks: Sequence[CodeBlock]
    selected: int = 0

    def rows(self, height: int, width: int) -> list[Text]:
        entries = []
        for number, block in enumerate(self.blocks, 1):
            first_line, facts = block_title(block)
            title = Text(f"{number}  {first_line}", "none" if block.argv else "dim")
            title.truncate(max(width - len(facts) - 6, 10), overflow="ellipsis")
            entries.append(Text.assemble(title, (f"  {facts}", "dim")))
        menu = _menu(entries, self.selected, max(1, height - 4))
        lines, room = revealed(self.blocks[self.selected].code).split("\n"), height - 2 - len(menu)
        shown = lines if len(lines) <= room else [*lines[: room - 1], f"… {plural(len(lines) - room + 1, 'more line')}"]
        return [
            Text("Run a code block", "bold"),
            *menu,
            *(Text(f"  │ {line}", "dim") for line in (shown if len(lines) > 1 else ())),
            Text("↑↓ select · Enter or 1–9 run · e edit · y copy · Esc close", "dim"),
        ]

    def press(self, key: str) -> None:
        self.selected = _moved(self.selected, key, len(self.blocks))
        if key in map(str, range(1, len(self.blocks) + 1)):
            self.selected, key = int(key) - 1, ENTER
        block = self.blocks[self.selected]
        if key == ENTER and not block.argv:
            self.area.hint(f"Not runnable. {block.why_not}")
        elif key == "y":
            _copy(self.area, block.code)
        elif key in (ENTER, "e", ESCAPE, "q"):
            self.area.panel = None
            if key == ENTER:
                self.submit(f"/run {self.selected + 1}")
            elif key == "e":
                self.area.draft.append_code(block.code)


@dataclass
class Card:
    area: LiveArea
    run: Run
    from_end: int = 0
    """The card is scrolled up by this many lines. It opens at the end, where errors are."""
    page: int = 1

    def __post_init__(self) -> None:
        self._lines = self.run.output.split("\n") if self.run.output else []

    def rows(self, height: int, width: int) -> list[Text]:
        colour, self.page = "red" if self.run.status else "green", max(1, height - 3)
        end = len(self._lines) - self.from_end
        start = max(0, end - self.page)
        place = f"{start + 1}–{end} of {len(self._lines)} · ↑↓ PgUp PgDn · " if len(self._lines) > self.page else ""
        command = revealed(self.run.command).replace("\n", " ⏎ ")
        return [
            Text.assemble(("╭ " + ("✗ " if self.run.status else "✓ "), colour), (command, "bold")),
            Text(f"│ {self.run.outcome}", colour),
            *(Text.assemble(("│ ", colour), line) for line in self._lines[start:end]),
            Text.assemble(("╰ ", colour), (f"{place}a attach · y copy · Enter discard", "dim")),
        ]

    def press(self, key: str) -> None:
        step = {"up": 1, "down": -1, "pageup": self.page, "pagedown": -self.page}.get(key, 0)
        self.from_end = max(0, min(self.from_end + step, len(self._lines) - self.page))
        if key == "y":
            _copy(self.area, self.run.output)
        elif key in ("a", ENTER, ESCAPE, "q", "d"):
            self.area.panel = None
            if key == "a":
                self.area.draft.attach(self.run.attachment)
        elif len(key) == 1:  # The user has begun their next message, whose letters must not be taken for keys.
            self.area.panel = None
            self.area.draft.append_code(key)
