"""What one `.gitignore` says of a file or folder."""

import re
from contextlib import suppress
from functools import lru_cache

from pathspec import GitIgnoreSpec

from agent_ls.workspace.names import any_glob

_END = "/\0"
"""Put after patterns and paths. pathspec would also apply a pattern to all below its match, which git does not."""


class IgnoreFile:
    def __init__(self, text: str) -> None:
        lines = (re.sub(r"(?<![\\ ]) +$", "", line) for line in text.split("\n"))
        patterns = [line for line in lines if line.strip("!/") and not line.startswith("#")]
        self.may_name = any_glob(map(_last_part, patterns))
        """A quick test of a path's last part, which spares most paths the slow one."""
        self._rules = [
            (regex, pattern.endswith("/"), not pattern.startswith("!"))
            for pattern in reversed(patterns)
            if (regex := _regex(pattern))
        ]

    def ignores(self, path: str, *, is_folder: bool) -> bool | None:
        """None if no pattern speaks of it."""
        path += _END
        for regex, only_folders, verdict in self._rules:
            if (is_folder or not only_folders) and regex.search(path):
                return verdict
        return None


parsed = lru_cache(maxsize=256)(IgnoreFile)


def _regex(pattern: str) -> re.Pattern[str] | None:
    """Like git, passes over a pattern that makes no sense."""
    glob = pattern.removeprefix("!").removesuffix("/")
    glob = f"/{glob.removeprefix('/')}" if "/" in glob else f"**/{glob}"
    with suppress(ValueError, re.error):
        (compiled,) = GitIgnoreSpec.from_lines([glob + "/*" * glob.endswith("/**") + _END]).patterns
        return compiled.regex
    return None


def _last_part(pattern: str) -> str:
    """A glob for every name that the pattern can end in. fnmatch reads escapes and `[^` in another way."""
    return re.sub(r"(?:\\|\[[^\]]*[\\^]).*", "*", pattern.removeprefix("!").rstrip("/").rpartition("/")[2])
