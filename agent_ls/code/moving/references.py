"""Updates what refers to a file that has moved."""

import posixpath
import re
from pathlib import PurePosixPath

from agent_ls.code.moving import imports
from agent_ls.code.moving.move import Move

_RELATIVE_PATH = re.compile(r"""(?<=["'(])\.{1,2}/[\w./-]+(?=["')])|(?<=#include ")[\w./-]+(?=")""")


def after_move(name: str, text: str, move: Move) -> str:
    """`text` is that of the file `name`, which may be a moved one."""
    old, new = PurePosixPath(move.old), PurePosixPath(move.new)
    folder, old_folder = posixpath.dirname(name), posixpath.dirname(move.before(name))
    without_suffix = {} if move.is_a_folder else {str(old.with_suffix("")): str(new.with_suffix(""))}

    def relative(match: re.Match[str]) -> str:
        target = posixpath.normpath(posixpath.join(old_folder, match[0]))
        moved = without_suffix.get(target) or move.after(target)
        if moved == posixpath.normpath(posixpath.join(folder, match[0])):
            return match[0]
        path = posixpath.relpath(moved, folder or ".") + "/" * match[0].endswith("/")
        return f"./{path}" if match[0].startswith(".") and not path.startswith(".") else path

    text = _RELATIVE_PATH.sub(relative, text)
    end = "(?=/)" if move.is_a_folder and "/" not in move.old else r"(?![\w-]|\.\w)"
    text = re.sub(
        rf"(?<![\w.-])(?<!\w/){re.escape(move.old)}{end}",
        lambda match: match[0] if _is_done(match, move.new) else move.new,
        text,
    )
    if old.parent == new.parent and old.suffix and not move.has_namesake:
        text = re.sub(rf"(?<![\w./-]){re.escape(old.name)}(?![\w-]|\.\w)", lambda match: new.name, text)
    return imports.after_move(name, text, move) if name.endswith(".py") else text


def _is_done(match: re.Match[str], new: str) -> bool:
    return match.string.endswith(new, 0, match.end())
