"""What a call needs permission for."""

from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

from agent_ls.workspace.roots import Roots, looks_secret


class Category(StrEnum):
    FILESYSTEM_READ = "filesystem_read"
    FILESYSTEM_WRITE = "filesystem_write"
    FILESYSTEM_DELETE = "filesystem_delete"
    SHELL_EXEC = "shell_exec"
    GIT_WRITE = "git_write"
    GIT_PUSH = "git_push"
    DEPLOY = "deploy"
    HTTP_FETCH = "http_fetch"
    PAID_API_CALL = "paid_api_call"
    EXTERNAL_MESSAGE = "external_message"
    SECRET_FILE = "secret_file"
    GIT_INTERNALS = "git_internals"
    LANGUAGE_SERVER = "language_server"


FILE_CHANGES = frozenset({Category.FILESYSTEM_WRITE, Category.FILESYSTEM_DELETE})
INSIDE_WORKSPACE = FILE_CHANGES | {Category.SHELL_EXEC, Category.GIT_WRITE}
"""Auto mode covers these categories."""

COMMAND_TOOL = "run_command"
"""Stored answers about commands are filed under this name. Their targets are commands, and not paths."""

UNCONFINED = "unconfined"
"""A command is to run outside the sandbox. No mode and no standing answer covers that."""
NO_CHECKPOINT = "no_checkpoint"
"""/undo could not take a call back. Nothing covers that either."""
UNVERIFIED = "unverified"
"""A change rests on a guess, such as a rename by spelling. The user must see it, whatever the mode."""
HOOK = "hook"
"""A hook of the user's wants them to decide."""
UNREQUESTED = "unrequested"
"""The user's message may not ask for what a small model is about to do. The user must see that too."""


@dataclass(frozen=True)
class Need:
    tool: str
    category: str
    target: str | None = None
    """The target is a path, or a command's program and subcommand."""
    plain: bool = True
    """A need is not plain if its target does not tell the whole story. No remembered answer allows it then."""
    aliases: frozenset[str] = frozenset()
    """The target may also amount to these. A denial of any of them applies."""
    line: str | None = None
    """The line is the command with all its arguments."""
    asks_each_time: bool = False
    """The command destroys or leaves the machine, so no lasting answer allows it."""
    destroys: bool = False
    """An answer allows a command that destroys only if it was given about these very arguments."""
    removes_files: bool = False
    """Afterwards a whole file is gone from where it was."""


def path_needs(tool: str, category: str, path: Path, roots: Roots) -> list[Need]:
    name = roots.name(path)
    needs = [Need(tool, category, name)]
    if looks_secret(path):
        needs.append(Need(tool, Category.SECRET_FILE, name))
    if category in FILE_CHANGES and ".git" in name.lower().split("/"):
        needs.append(Need(tool, Category.GIT_INTERNALS, name))
    return needs
