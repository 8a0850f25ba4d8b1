"""Updates what refers to a file that has moved or gone."""

import posixpath
import re
from pathlib import PurePosixPath

from agent_ls.agent.guided.project import is_prose, whole_word

_RELATIVE_PATH = re.compile(r"""(?<=["'(])\.{1,2}/[\w./-]+(?=["')])|(?<=#include ")[\w./-]+(?=")""")
_MAKE_VARIABLE = re.compile(r"^\w++ *+[:+?]?=((?:\\\n|.)*+)", re.MULTILINE)


def after_move(name: str, text: str, old: str, new: str, *, has_namesake: bool = False) -> str:
    """`text` is that of the file `name`, which may be the moved one. A namesake makes a bare file name ambiguous."""
    old_path, new_path = PurePosixPath(old), PurePosixPath(new)
    folder = posixpath.dirname(name)
    old_folder = posixpath.dirname(old) if name == new else folder

    def relative(match: re.Match[str]) -> str:
        target = posixpath.normpath(posixpath.join(old_folder, match[0]))
        moved = {old: new, str(old_path.with_suffix("")): str(new_path.with_suffix(""))}.get(target)
        if moved is None and folder == old_folder:
            return match[0]
        path = posixpath.relpath(moved or target, folder or ".")
        return f"./{path}" if match[0].startswith(".") and not path.startswith(".") else path

    text = _RELATIVE_PATH.sub(relative, text)
    text = re.sub(
        rf"(?<![\w.-])(?<!\w/){re.escape(old)}(?![\w-]|\.\w)",
        lambda match: match[0] if _is_done(match, new) else new,
        text,
    )
    if old_path.parent == new_path.parent and not has_namesake:
        text = re.sub(rf"(?<![\w./-]){re.escape(old_path.name)}(?![\w-]|\.\w)", new_path.name, text)
    is_near = folder == posixpath.dirname(old)
    return (
        _python_imports(text, old_path, new_path, is_near, has_namesake)
        if name.endswith(".py") and old.endswith(".py")
        else text
    )


def after_deletion(name: str, text: str, gone: str) -> str:
    """Takes the file out of a Makefile's lists. Any other use of it needs someone to decide what should happen."""
    if not re.fullmatch(r"(?:GNU)?[Mm]akefile", posixpath.basename(name)):
        return text
    path = re.escape(posixpath.relpath(gone, posixpath.dirname(name) or "."))
    entry = re.compile(rf"(?<=\S)(?:[ \t]|\\\n)++{path}(?!\S)")

    def shortened(variable: re.Match[str]) -> str:
        files = [word for word in variable[1].split() if word != "\\" and not word.startswith("$")]
        is_a_list = len(files) > 1 and len({PurePosixPath(each).suffix for each in files}) == 1
        return entry.sub("", variable[0]) if is_a_list else variable[0]

    return _MAKE_VARIABLE.sub(shortened, text)


def _is_done(match: re.Match[str], new: str) -> bool:
    return match.string.endswith(new, 0, match.end())


def _python_imports(text: str, old: PurePosixPath, new: PurePosixPath, is_near: bool, has_namesake: bool) -> str:
    def dotted(path: PurePosixPath) -> str:
        return ".".join(path.with_suffix("").parts).removeprefix("src.")

    if "." in dotted(old):
        text = re.sub(rf"(?<![\w.]){re.escape(dotted(old))}\b", dotted(new), text)
    if has_namesake and not is_near:
        return text
    bare, stem = new.stem if old.parent == new.parent else dotted(new), re.escape(old.stem)
    text = re.sub(rf"^(\s*from \.*){stem}(?= import)", rf"\g<1>{bare}", text, flags=re.MULTILINE)
    as_module = rf"^\s*(?:from [\w.]+ )?import (?:[\w, ]*, )?{stem}\b"
    if re.search(as_module, text, re.MULTILINE) and (old.parent == new.parent or "." not in dotted(old)):
        text = re.sub(as_module, lambda match: match[0].removesuffix(old.stem) + bare, text, flags=re.MULTILINE)
        text = re.sub(rf"(?<![\w.]){stem}(?=\.[A-Za-z_])", bare, text)
    return text


def with_identifier_renamed(name: str, text: str, old: str, new: str) -> str:
    """For a name that is a common word too: prose, comments and strings keep it, unless they quote it as code."""
    word = whole_word(old).pattern
    quoted = rf"(?P<code>(?<=`){word}|{word}(?=\())"
    if is_prose(name):
        return re.sub(quoted, new, text)
    comment = r"#.*" if name.endswith((".py", ".sh", ".rb", ".toml", ".yml", ".yaml")) else r"//.*|/\*(?s:.*?)\*/"
    prose = rf'{comment}|"""(?s:.*?)"""|"(?:\\.|[^"\\\n])*"|\'(?:\\.|[^\'\\\n])*\''
    return re.sub(f"{prose}|{word}", lambda match: new if match[0] == old else re.sub(quoted, new, match[0]), text)
