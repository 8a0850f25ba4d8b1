"""Reads a command line, to ask early and to know what an answer is about. The sandbox is what holds a command."""

import os
import re
import shlex
import tomllib
from dataclasses import replace
from fnmatch import fnmatchcase
from importlib import resources
from itertools import pairwise
from pathlib import Path

from agent_ls.permissions.needs import COMMAND_TOOL, INSIDE_WORKSPACE, Category, Need
from agent_ls.permissions.shell_syntax import parse
from agent_ls.workspace.roots import looks_secret

_MAX_NESTING = 4
_MAX_WRAPPED_WORDS = 40
_SHELLS = ("sh", "bash", "zsh", "dash", "ksh", "fish")
_NEVER_REMEMBERED = (Category.SECRET_FILE, Category.GIT_INTERNALS)
"""These come from an argument, which an answer about the command does not cover."""
_TYPICAL_SECRETS = (".env", ".env.local", ".netrc", ".npmrc", "id_rsa", "id_ed25519", "credentials", "secrets.json")
_THIS_MACHINE = re.compile(r"(?:\w+://)?(?:localhost|127\.0\.0\.1|0\.0\.0\.0|\[::1\])(?::[\w${}]+)?(?:[/?]|$)")
_LITERAL = re.compile(r"[\w./:@+-]+")
_TABLE = tomllib.loads(resources.files(__package__).joinpath("commands.toml").read_text("utf-8"))


def command_needs(line: str, nesting: int = 0) -> list[Need]:
    parsed = parse(line)
    needs = [need for words in parsed.commands for need in _simple_command_needs(words, nesting)]
    for target in parsed.redirected:
        categories = _argument_categories(target, may_write=True)
        needs += [Need(COMMAND_TOOL, category) for category in sorted(categories)]
    if any(_program(words[-1]) in _SHELLS for words in map(_positional, parsed.commands)):
        # A shell with no script reads one from its input.
        echoed = [" ".join(words[1:]) for words in parsed.commands if words[0] in ("echo", "printf")]
        needs += [need for text in parsed.here_texts + echoed for need in _script_needs(text, nesting)]
    if not (parsed.plain and parsed.commands):
        needs = [replace(need, plain=False) for need in needs] or [Need(COMMAND_TOOL, Category.SHELL_EXEC, plain=False)]
    return list(dict.fromkeys(needs))


def _simple_command_needs(words: list[str], nesting: int) -> list[Need]:
    target, plain = _target(words)
    categories = _categories(words)
    aliases = _aliases(words)
    inner = []
    removes_files = _removes_files(words)
    if _runs_other_commands(words):
        # Which options take a value differs by wrapper, so any word may start the wrapped command.
        for start in range(1, min(len(words), _MAX_WRAPPED_WORDS)):
            categories |= _categories(words[start:])
            aliases |= _aliases(words[start:])
            removes_files |= _removes_files(words[start:])
            if re.search(r"\s", words[start]):
                inner += _script_needs(words[start], nesting)
    if _calls_only_this_machine(words):  # It may be a server in the sandbox, which nothing outside can reach.
        categories.discard(Category.HTTP_FETCH)
    may_write = _is_wrapper(words) or not _match_length(words, _TABLE["readers"])
    categories |= {category for word in words[1:] for category in _argument_categories(word, may_write=may_write)}
    own = [
        Need(
            COMMAND_TOOL,
            category,
            target,
            plain and category not in _NEVER_REMEMBERED,
            frozenset(aliases),
            shlex.join(words),
        )
        for category in (Category.SHELL_EXEC, *sorted(categories))
    ]
    own[0] = replace(own[0], removes_files=removes_files)
    destroys = _destroys(words)
    if destroys or categories - INSIDE_WORKSPACE:
        own = [replace(need, asks_each_time=True, destroys=destroys) for need in own]
    return own + inner


def _removes_files(words: list[str]) -> bool:
    return "-delete" in words or bool(_match_length(_positional(words), _TABLE["removers"]))


def _destroys(words: list[str]) -> bool:
    options = _TABLE["destroying_options"].get(_program(words[0]), ())
    return bool(_match_length(_positional(words), _TABLE["destroyers"])) or any(word in options for word in words)


def _calls_only_this_machine(words: list[str]) -> bool:
    addresses = [word for word in words[1:] if _THIS_MACHINE.match(word) or re.match(r"\w+://", word)]
    return bool(addresses) and all(map(_THIS_MACHINE.match, addresses))


def _script_needs(script: str, nesting: int) -> list[Need]:
    if nesting >= _MAX_NESTING:
        return [Need(COMMAND_TOOL, "unreadable_command", plain=False)]
    return [replace(need, plain=False) for need in command_needs(script, nesting + 1)]


def _program(word: str) -> str:
    """Returns a program's name without its folder, or the version in `npx vercel@latest`."""
    return word.rpartition("/")[2].partition("@")[0]


def _match_length(words: list[str], patterns: list[str]) -> int:
    """Returns the length of the longest pattern that the command starts with, or 0."""
    named = [_program(words[0]), *words[1:4]]
    fitting = (parts for parts in map(str.split, patterns) if len(parts) <= len(named))
    return max((len(parts) for parts in fitting if all(map(fnmatchcase, named, parts))), default=0)


def _positional(words: list[str]) -> list[str]:
    """Returns the command without its options."""
    valued = _TABLE["valued_options"].get(_program(words[0]), ())
    pairs = pairwise(words)
    return [words[0], *(word for before, word in pairs if not word.startswith(("-", "+")) and before not in valued)]


def _is_wrapper(words: list[str]) -> bool:
    options = _TABLE["running_options"].get(_program(words[0]), ())
    has_running_option = any(word.partition("=")[0] in options for word in words)
    return has_running_option or bool(_match_length(_positional(words), _TABLE["wrappers"]))


def _runs_other_commands(words: list[str]) -> bool:
    forms = (words, _positional(words), ["python", *words[1:2]])
    is_runner = any(_match_length(form, _TABLE["runners"]) for form in forms)
    return is_runner or _is_wrapper(words) or _program(words[0]) in _SHELLS


def _target(words: list[str]) -> tuple[str | None, bool]:
    """Returns what an answer about this command is remembered as, and whether that says all that it does."""
    if _is_wrapper(words) or _match_length(words, _TABLE["programmable"]):
        return None, False
    if (length := _match_length(words, _TABLE["runners"])) and words[length:]:
        inner, plain = _target(words[length:])
        if inner is None or inner.startswith("-"):
            return None, False
        return " ".join([*words[:length], inner]), plain
    if _match_length(words, _TABLE["interpreters"]):
        script = len(words) > 1 and not words[1].startswith("-") and _LITERAL.fullmatch(words[1])
        return (" ".join(words[:2]), True) if script else (None, False)
    positional = _positional(words)
    named = positional[: _match_length(positional, _TABLE["with_subcommands"]) + 1]
    named = positional if _match_length(words, _TABLE["with_goals"]) else named
    is_literal = all(_LITERAL.fullmatch(word) or word == "[" for word in named)
    if not is_literal or _match_length(positional, _TABLE["runners"]):
        return None, False
    # An option before the subcommand, such as `git -c`, can change what runs.
    return " ".join(named), named == words[: len(named)]


def _forms(words: list[str]) -> list[list[str]]:
    """Returns the command without its options, and for a build tool also each goal alone."""
    goals = words[1:] if _match_length(words, _TABLE["with_goals"]) else []
    return [_positional(words), *([words[0], goal] for goal in goals)]


def _aliases(words: list[str]) -> set[str]:
    """Lists each target under which the same program or script may have been denied."""
    aliases = set()
    for form in _forms(words) if words[0] else ():
        script = form[1:2] if _match_length(form, _TABLE["interpreters"]) else []
        subcommands = form[1 : _match_length(form, _TABLE["with_subcommands"]) + 1]
        endings = [[name] for word in script for name in _spellings(word)] or [subcommands]
        programs = {_program(words[0]), *_spellings(words[0])}
        aliases |= {" ".join([program, *ending]) for program in programs for ending in endings}
        aliases |= {name for word in script for name in _spellings(word)}
    return aliases


def _spellings(path: str) -> set[str]:
    return {path, os.path.normpath(path), os.path.join(".", os.path.normpath(path))}


def _categories(words: list[str]) -> set[str]:
    table = _TABLE["categories"].items()
    return {category for form in _forms(words) for category, patterns in table if _match_length(form, patterns)}


def _argument_categories(word: str, *, may_write: bool) -> set[str]:
    table = _TABLE["argument_categories"].items()
    found = {category for category, patterns in table if any(fnmatchcase(word, pattern) for pattern in patterns)}
    if _THIS_MACHINE.match(word.removeprefix("/dev/tcp/")):
        found.discard(Category.HTTP_FETCH)
    if may_write and not word.startswith("-") and {".git", ".git*"} & set(word.split("/")):
        found.add(Category.GIT_INTERNALS)
    path = Path(word.rpartition("=")[2].lstrip("@"))
    # A pattern counts when it spells out the start of a secret's name: `*.json` is too common to ask about.
    is_specific = re.match(r"[^*?[]{2}", path.name)
    aims_at_secret = is_specific and any(fnmatchcase(name, path.name) for name in _TYPICAL_SECRETS)
    if " " not in word and (looks_secret(path) or aims_at_secret):
        found.add(Category.SECRET_FILE)
    return found
