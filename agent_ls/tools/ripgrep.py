"""Asks ripgrep which files do not hold a pattern, so that only the others have to be decoded and searched.

Had we asked for the matches, its silence on a file could mean that it skipped the file, or took UTF-16 for binary data.
"""

import os
import re
import subprocess
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from agent_ls.workspace.disk import MAX_FILE_BYTES
from agent_ls.workspace.walk import SKIPPED_FOLDERS

_FLAGS = ("--no-config", "--engine=auto", "--files-without-match", "--null")
_WALKS_LIKE_GIT = ("--hidden", "--no-require-git", "--no-ignore-dot")
_POLL_SECONDS = 0.02
# ripgrep accepts these in another sense than `regex`: braces that are no count, `\<`, `(?x)`, and sets in sets.
_MEANS_SOMETHING_ELSE = re.compile(
    r"(?<!\\)(?<!\\[pP])\{(?!\d+,?\d*\})|\\[<>]|\(\?[a-z]*x|(?<!\\)\[[^\]\[]*(?:\[|&&|--|~~)"
)
_MORE_THAN_PLAIN_ASCII = re.compile(r"[^ -~]|[.^$]|\\\w|\(\?[=!<]")
_LOOKS_AROUND = re.compile(r"\(\?<?[=!]")


@contextmanager
def ruling_out(
    program: str | None, pattern: str, globs: Sequence[str], folders: Sequence[Path], check: Callable[[], None]
) -> Iterator[Callable[[], set[str]]]:
    """Starts ripgrep, and gives a function that waits for its answer. If ripgrep fails, no file is ruled out."""
    if not program or _MEANS_SOMETHING_ELSE.search(pattern):
        yield set
        return
    command = [program, *_FLAGS, *_WALKS_LIKE_GIT, *_pattern_flags(pattern)]
    command += [f"--glob=**/{glob}" for glob in globs]
    command += [f"--glob=!{name}/" for name in SKIPPED_FOLDERS]
    command += ["--", *map(str, folders)]

    def ruled_out() -> set[str]:
        while process.poll() is None:
            check()
            with suppress(subprocess.TimeoutExpired):
                # Unlike `wait`, this wakes up as soon as the process ends, because its error stream then closes.
                process.communicate(timeout=_POLL_SECONDS)
        output.seek(0)
        return set(os.fsdecode(output.read()).split("\0")[:-1])

    with ExitStack() as stack:
        try:
            # A pipe would fill up, and hold ripgrep back, while we list the files.
            output = stack.enter_context(tempfile.TemporaryFile())
            process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=output, stderr=subprocess.PIPE)
        except (OSError, ValueError):
            yield set
            return
        stack.enter_context(process)
        stack.callback(process.kill)
        yield ruled_out


def spans_lines(pattern: str) -> bool:
    return "\n" in pattern or "\\n" in pattern.replace("[^\\n", "")


def _pattern_flags(pattern: str) -> list[str]:
    """Plain ASCII words are the same bytes in any file. For other patterns, a file that ripgrep misreads must match."""
    if not _MORE_THAN_PLAIN_ASCII.search(re.sub(r"\\\W", "", pattern)):
        return [f"--regexp={pattern}"]
    sees_other_lines = spans_lines(pattern) or _LOOKS_AROUND.search(pattern)
    carriage_return = r"\r" if sees_other_lines or "$" in pattern or r"\Z" in pattern else r"\r."
    # Told to decode UTF-8, ripgrep turns other bytes into U+FFFD. An escape character may start ISO-2022.
    flags = ["--encoding=utf-8", rf"--regexp=\x{{FFFD}}|\x1b|{carriage_return}", f"--regexp={pattern}"]
    if sees_other_lines:  # In this mode, ripgrep holds a whole file in memory.
        flags += ["--multiline", f"--max-filesize={MAX_FILE_BYTES}"]
    if r"\b" in pattern:  # The default engine can take ten times as long for a word boundary among alternatives.
        flags.append("--engine=pcre2")
    return flags
