"""The command line's grammar."""

import argparse
from typing import Any, NoReturn, get_origin

from agent_ls import __version__
from agent_ls.errors import UsageError
from agent_ls.settings import Settings, flag_name


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message[0].upper()}{message[1:]}. See agent-ls --help.")


def build_parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="agent-ls",
        usage="agent-ls [--repl | --prompt TEXT | --no-interactive | --stdio] [options]",
        description="A coding agent. With no mode it is the REPL on a terminal, and otherwise the language server.",
        allow_abbrev=False,  # An abbreviation would break when a later flag shares its start.
    )
    parser.add_argument("--version", action="version", version=f"agent-ls {__version__}")
    how = parser.add_argument_group("modes")
    modes = how.add_mutually_exclusive_group()
    modes.add_argument("--repl", action="store_true", help="chat in the terminal")
    modes.add_argument("--prompt", metavar="TEXT", help="run one turn, and print the answer")
    modes.add_argument("--no-interactive", action="store_true", help="the same, with the prompt on standard input")
    modes.add_argument("--stdio", action="store_true", help="be the language server")
    modes.add_argument("--acp", action="store_true", help="serve the Agent Client Protocol")
    how.add_argument("--plain", action="store_true", help="with --repl: lines only, no cursor control")
    how.add_argument("--json", action="store_true", help="with one turn: print the events, one on each line")
    groups: dict[str, Any] = {}
    for name, field in Settings.model_fields.items():
        extra: Any = field.json_schema_extra
        if extra["group"] not in groups:
            groups[extra["group"]] = parser.add_argument_group(extra["group"])
        options = {"action": "store_true"} if field.annotation is bool else {"metavar": extra["metavar"]}
        if get_origin(field.annotation) is list:
            options["action"] = "append"
        groups[extra["group"]].add_argument(
            flag_name(name), *["--adapter"] * (name == "provider"), default=None, help=field.description, **options
        )
    return parser
