"""Parses the command line."""

import argparse
from collections.abc import Sequence
from functools import partial
from typing import Any, NoReturn, get_origin

from agent_ls import __version__
from agent_ls.errors import UsageError
from agent_ls.settings import Settings, flag_name
from agent_ls.wording import columns

COMMANDS = {
    "run": ("BRIEF", "run a brief, given by its name or path"),
    "inspect": ("[ID|last] [--json]", "show a conversation's trace"),
    "learn": ("[--apply|--reset]", "derive a step budget from this project's runs"),
    "doctor": ("", "check the installation, and say how to mend it"),
}
_DESCRIPTION = (
    "A coding agent. By default it is the REPL on a terminal, and otherwise the language server.\n\ncommands:\n"
    + columns([[f"  {name} {argument}", does] for name, (argument, does) in COMMANDS.items()])
)
_PICK = object()
_EVERYDAY_SETTINGS = "model provider base_url offline mode auto allow_shell sandbox root resume plan".split()


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message[0].upper()}{message[1:]}. See agent-ls --help.")


def parse_arguments(argv: Sequence[str] | None) -> argparse.Namespace:
    parser = build_parser()
    given = parser.parse_intermixed_args(argv)
    if given.help_all:
        build_parser(all_help=True).print_help()
        parser.exit()
    given.attaches_input = given.command == "-" and given.target is None
    if given.attaches_input:
        given.command = None
        if given.prompt is None:
            parser.error("a lone - attaches standard input to --prompt, which is missing")
    given.picks_conversation = given.resume is _PICK
    if given.picks_conversation:
        given.resume = None
        if given.prompt is not None or given.no_interactive or given.command or given.stdio or given.acp or given.fork:
            parser.error("--resume needs an id, or last. Alone it offers a list, which takes the REPL")
    _check_the_command(parser, given)
    return given


def _check_the_command(parser: argparse.ArgumentParser, given: argparse.Namespace) -> None:
    has_front_end = given.repl or given.no_interactive or given.stdio or given.acp or given.prompt is not None
    if given.command not in (None, *COMMANDS):
        parser.error(f"there is no command {given.command!r}. A request goes after --prompt")
    if given.command and has_front_end:
        parser.error(f"{given.command} cannot go with a front end such as --repl or --prompt")
    if given.command == "run" and not given.target:
        parser.error("run needs a brief's name or path")
    if given.target and given.command not in ("run", "inspect"):
        parser.error(f"{given.command} takes no argument")
    if (given.apply and given.reset) or ((given.apply or given.reset) and given.command != "learn"):
        parser.error("--apply and --reset go with learn, one at a time")
    if given.json and not (given.command in ("run", "inspect") or given.prompt is not None or given.no_interactive):
        raise UsageError("--json needs --prompt, --no-interactive, run or inspect.")


def build_parser(*, all_help: bool = False) -> argparse.ArgumentParser:
    parser = _Parser(
        prog="agent-ls",
        usage="agent-ls [FRONT END | COMMAND] [options]",
        description=_DESCRIPTION,
        formatter_class=partial(argparse.RawDescriptionHelpFormatter, max_help_position=34),
        allow_abbrev=False,  # An abbreviation would break when a later flag shares its start.
    )
    parser.add_argument("command", nargs="?", help=argparse.SUPPRESS)
    parser.add_argument("target", nargs="?", help=argparse.SUPPRESS)
    parser.add_argument("--apply", action="store_true", help=argparse.SUPPRESS)
    parser.add_argument("--reset", action="store_true", help=argparse.SUPPRESS)
    parser.add_argument("--help-all", action="store_true", help="the same, with the less common flags too")
    parser.add_argument("--version", action="version", version=f"agent-ls {__version__}")
    how = parser.add_argument_group("front ends")
    front_ends = how.add_mutually_exclusive_group()
    front_ends.add_argument("--repl", action="store_true", help="chat in the terminal")
    front_ends.add_argument("--prompt", metavar="TEXT", help="run one turn; a - after it attaches piped text")
    front_ends.add_argument("--no-interactive", action="store_true", help="the same, with the prompt on standard input")
    front_ends.add_argument("--stdio", action="store_true", help="be the language server")
    front_ends.add_argument("--acp", action="store_true", help="serve the Agent Client Protocol")
    how.add_argument("--plain", action="store_true", help="with --repl: lines only, no cursor control")
    how.add_argument("--json", action="store_true", help="with one turn or run: print the events, one on each line")
    groups: dict[str, Any] = {}
    for name, field in Settings.model_fields.items():
        extra: Any = field.json_schema_extra
        if extra["group"] not in groups:
            groups[extra["group"]] = parser.add_argument_group(extra["group"])
        options: dict[str, Any] = {"metavar": extra["metavar"]}
        if field.annotation is bool:
            options = {"action": "store_true"}
        elif get_origin(field.annotation) is list:
            options["action"] = "append"
        elif name == "resume":
            options |= {"nargs": "?", "const": _PICK}
        options["help"] = field.description if all_help or name in _EVERYDAY_SETTINGS else argparse.SUPPRESS
        groups[extra["group"]].add_argument(flag_name(name), default=None, **options)
    parser.add_argument("--adapter", dest="provider", help=argparse.SUPPRESS)
    return parser
