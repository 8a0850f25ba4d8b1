"""What a path holds, and how to replace it safely."""

import errno
import os
import secrets
import shutil
import stat
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from agent_ls import posix
from agent_ls.workspace.text import TextFile

MAX_FILE_BYTES = 100 * 2**20


@dataclass(frozen=True)
class Content:
    data: bytes
    mode: int | None = None
    is_link: bool = False
    """Then `data` is the link's target."""
    from_buffer: bool = False
    """Then only the text counts: the editor decides how it is saved."""

    @classmethod
    def of(cls, file: TextFile, like: "Content | None" = None) -> "Content":
        content = replace(like, data=file.data) if like else cls(file.data)
        content.__dict__["file"] = file  # Guessing the codec afresh might give another.
        return content

    @cached_property
    def file(self) -> TextFile | None:
        return None if self.is_link else TextFile.decode(self.data)

    @property
    def text(self) -> str | None:
        return self.file.text if self.file else None

    def with_text(self, text: str) -> "Content":
        return Content.of(self.file.with_text(text) if self.file else TextFile.of(text), like=self)


def same(one: Content | None, other: Content | None) -> bool:
    if one is None or other is None:
        return one is other
    if one.from_buffer or other.from_buffer:
        return one.text == other.text
    return (one.data, one.is_link) == (other.data, other.is_link)


def read(path: Path) -> Content | None:
    try:
        status = path.lstat()
    except (FileNotFoundError, NotADirectoryError):
        return None
    if stat.S_ISLNK(status.st_mode):
        return Content(os.fsencode(os.readlink(path)), is_link=True)
    if stat.S_ISDIR(status.st_mode):
        raise IsADirectoryError(errno.EISDIR, "it is a folder")
    if not stat.S_ISREG(status.st_mode):  # Opening a pipe or a device could block for ever.
        raise OSError(errno.EINVAL, "it is not a regular file")
    if status.st_size > MAX_FILE_BYTES:
        raise OSError(errno.EFBIG, f"it is larger than {MAX_FILE_BYTES >> 20} megabytes")
    return Content(path.read_bytes(), stat.S_IMODE(status.st_mode))


def write(path: Path, content: Content) -> None:
    """Readers see the old file or the new one, never a part."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if content.is_link:
        path.symlink_to(os.fsdecode(content.data))
        return
    status = path.stat() if path.exists() else None
    if status and not os.access(path, os.W_OK):
        raise PermissionError(errno.EACCES, "it is read-only")
    if status and status.st_nlink > 1:
        _overwrite_in_place(path, content.data)
        return
    temporary = path.with_name(f".agent-ls-{secrets.token_hex(6)}.tmp")
    try:
        with temporary.open("xb") as file:
            _copy_attributes(path if status else None, temporary, content.mode)
            file.write(content.data)
            file.flush()
            os.fsync(file.fileno())
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def _copy_attributes(original: Path | None, temporary: Path, mode: int | None) -> None:
    if original:
        status = original.stat()
        with suppress(OSError):
            posix.set_owner(temporary, like=status)
        shutil.copystat(original, temporary)  # The write that follows sets the time anew.
        os.utime(temporary)
    elif mode is not None:
        temporary.chmod(mode)


def _overwrite_in_place(path: Path, data: bytes) -> None:
    """Replacing a file would part it from its hard links."""
    old = path.read_bytes()
    with path.open("r+b", buffering=0) as file:
        try:
            if file.write(data) != len(data):
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        except OSError:
            file.seek(0)
            file.write(old)
            raise
        finally:
            file.truncate()


def move(path: Path, new_path: Path) -> None:
    if os.path.lexists(new_path) and not differs_only_in_case(path, new_path):
        raise FileExistsError(errno.EEXIST, "the new name is taken")
    new_path.parent.mkdir(parents=True, exist_ok=True)
    shutil.move(path, new_path)


def differs_only_in_case(path: Path, new_path: Path) -> bool:
    """On a file system that ignores case, such a new name exists already, as the same file."""
    return (
        path.name != new_path.name and path.parent == new_path.parent and new_path.name not in os.listdir(path.parent)
    )


def remove_empty_folders(top: Path) -> None:
    for folder, _, _ in os.walk(top, topdown=False):
        with suppress(OSError):
            os.rmdir(folder)


def folder_modes(top: Path) -> dict[Path, int]:
    """Of `top` and all folders in it. Empty if it is no folder."""
    folders = [] if top.is_symlink() else [Path(folder) for folder, _, _ in os.walk(top)]
    return {folder: stat.S_IMODE(folder.stat().st_mode) for folder in folders}


def make_folders(modes: Mapping[Path, int]) -> None:
    for folder, mode in sorted(modes.items(), reverse=True):
        with suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
            folder.chmod(mode)
