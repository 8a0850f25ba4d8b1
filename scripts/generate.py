"""Writes the files that are derived from the code. A test fails when they are out of date."""

import json
from pathlib import Path
from typing import Any

from agent_ls import commands
from agent_ls.protocol.schema import protocol_schema
from agent_ls.settings import Settings, flag_name
from scripts.surface import surface

DOCS = Path(__file__).parents[1] / "docs"
SURFACE = Path(__file__).parents[1] / "tests/released/surface.txt"
REFERENCE_PAGE = """\
# Reference

You give flags when you start agent-ls, and type commands into the conversation:

```console
$ agent-ls --mode edits --allow-shell
> /status
```

`scripts/generate.py` writes this page from the code, so do not edit it by hand.

## Commands

An immediate command runs at once, without disturbing a turn that is in progress. Any other command
[waits for the turn's end](conversations.md#writing-during-a-turn). "When bare" means that the command is immediate
only if you give it no argument. [Your own files](customising.md#commands) add commands, and the terminal adds
[a few commands of its own](terminal.md#keys).

{commands}
## Ways to start

With none of these, `agent-ls` chats if its input is a terminal, and otherwise acts as the language server.

| Command line | What it does |
| --- | --- |
| `agent-ls --repl` | Chats in the [terminal](terminal.md). Add `--plain` for output without cursor control. |
| `agent-ls --prompt TEXT` | Runs [one turn](scripting.md). `-` attaches its input, and `--json` prints its events. |
| `agent-ls --no-interactive` | Does the same, and reads the prompt from standard input. |
| `agent-ls --stdio` | Acts as the [language server](protocol.md). |
| `agent-ls --acp` | Serves the [Agent Client Protocol](other-editors.md#zed-and-jetbrains-ides). |
| `agent-ls run BRIEF` | Runs a saved job, called a [brief](workflows.md#briefs). |
| `agent-ls inspect` | Shows a conversation's [trace](workflows.md#trace). |
| `agent-ls learn` | Derives a [step budget](workflows.md#learning-a-step-budget) from the project's runs. |
| `agent-ls doctor` | [Checks the installation](install.md#checking-the-installation). |
| `agent-ls --version` | Prints the version. |

## Flags

Each of these flags is also a [setting](settings.md). `agent-ls --help` lists the common flags, and `--help-all` lists
all of them.

{flags}"""


def table(header: list[str], rows: list[list[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "".join("| " + " | ".join(cell.replace("|", "\\|") for cell in line) + " |\n" for line in lines)


def reference() -> str:
    flags = []
    for name, field in Settings.model_fields.items():
        extra: Any = field.json_schema_extra
        usage = f"{flag_name(name)} {extra['metavar'] or ''}".strip()
        flags.append([f"`{usage}`", field.description or "", f"`{field.default}`" if field.default else ""])
    slash = [
        [
            f"`/{info.name} {info.argument or ''}`".replace(" `", "`")
            + "".join(f", `/{alias}`" for alias in info.aliases),
            info.help,
            "yes"
            if info.immediate
            else "when bare"
            if (known := commands.BUILT_IN.named(info.name)) and known.only_shows_when_bare
            else "",
        ]
        for info in commands.BUILT_IN.listing()
    ]
    return REFERENCE_PAGE.format(
        commands=table(["Command", "What it does", "Immediate"], slash),
        flags=table(["Flag", "Meaning", "Default"], flags),
    )


def generated() -> dict[Path, str]:
    schema = json.dumps(protocol_schema(), indent=2) + "\n"
    known = sorted({*SURFACE.read_text("utf-8").splitlines(), *surface()})  # It only ever grows.
    return {DOCS / "protocol.schema.json": schema, DOCS / "reference.md": reference(), SURFACE: "\n".join([*known, ""])}


if __name__ == "__main__":
    for path, text in generated().items():
        path.write_text(text, "utf-8")
