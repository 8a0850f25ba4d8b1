"""Writes the files that are derived from the code. A test fails when they are out of date."""

import json
from pathlib import Path
from typing import Any

from agent_ls import commands
from agent_ls.commands.registry import named
from agent_ls.protocol.schema import protocol_schema
from agent_ls.settings import Settings, flag_name
from scripts.surface import surface

DOCS = Path(__file__).parents[1] / "docs"
SURFACE = Path(__file__).parents[1] / "tests/released/surface.txt"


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
            if (known := named(info.name)) and known.only_shows_when_bare
            else "",
        ]
        for info in commands.listing()
    ]
    return (
        "# Reference\n\nWritten by `scripts/generate.py`.\n\n"
        "## Commands\n\nAn immediate command runs beside a turn. Any other prompt interrupts the turn.\n\n"
        f"{table(['Command', 'Does', 'Immediate'], slash)}\n"
        "## Flags\n\nEach is also a [setting](settings.md). "
        "`agent-ls --help` lists the common ones, and `--help-all` all.\n\n"
        f"{table(['Flag', 'Meaning', 'Default'], flags)}"
    )


def generated() -> dict[Path, str]:
    schema = json.dumps(protocol_schema(), indent=2) + "\n"
    known = sorted({*SURFACE.read_text("utf-8").splitlines(), *surface()})  # It only ever grows.
    return {DOCS / "protocol.schema.json": schema, DOCS / "reference.md": reference(), SURFACE: "\n".join([*known, ""])}


if __name__ == "__main__":
    for path, text in generated().items():
        path.write_text(text, "utf-8")
