"""What a path holds, and how to replace it safely."""

import errno
import hashlib
import os
import shutil
import stat
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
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
    with _folders_above(path):
        if content.is_link:
            path.symlink_to(os.fsdecode(content.data))
        elif path.exists() and not os.access(path, os.W_OK):
            raise PermissionError(errno.EACCES, "it is read-only")
        elif is_written_in_place(path):
            _overwrite_in_place(path, content.data)
        else:
            _replace(path, content)


def is_written_in_place(path: Path) -> bool:
    """Replacing a file would part it from its hard links."""
    return path.exists() and path.stat().st_nlink > 1


def temporary_for(path: Path) -> Path:
    """Always the same, so that one that a crash has left can be found."""
    return path.with_name(f".agent-ls-{hashlib.sha256(os.fsencode(path.name)).hexdigest()[:12]}.tmp")


def _replace(path: Path, content: Content) -> None:
    temporary = temporary_for(path)
    temporary.unlink(missing_ok=True)
    try:
        with temporary.open("xb") as file:
            _copy_attributes(path if path.exists() else None, temporary, content.mode)
            file.write(content.data)
            file.flush()
            os.fsync(file.fileno())
        temporary.replace(path)
    except BaseException:
        temporary.unlink(missing_ok=True)
        raise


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


def restore_if_torn(path: Path, old: bytes, new: bytes) -> None:
    """A write in place that was cut short leaves the start of the new bytes, and then the rest of the old."""
    now = path.read_bytes()
    written = len(os.path.commonprefix([now, new]))  # noqa: RUF071
    if now not in (old, new) and now[written:] == old[written:]:
        _overwrite_in_place(path, old)


def append(descriptor: int, data: bytes) -> None:
    """Adds all of the data or none, so that it can be tried again."""
    size = os.fstat(descriptor).st_size
    try:
        while data:
            data = data[os.write(descriptor, data) :]
    except OSError:
        with suppress(OSError):
            os.ftruncate(descriptor, size)
        raise


def move(path: Path, new_path: Path) -> None:
    if os.path.lexists(new_path) and not differs_only_in_case(path, new_path):
        raise FileExistsError(errno.EEXIST, "the new name is taken")
    with _folders_above(new_path):
        try:
            path.rename(new_path)
        except OSError as error:
            if error.errno != errno.EXDEV or not (content := read(path)):
                raise
            _move_between_file_systems(path, new_path, content)


def _move_between_file_systems(path: Path, new_path: Path, content: Content) -> None:
    """`shutil.move` would leave half a copy on a full disk."""
    write(new_path, content)
    with suppress(OSError):
        shutil.copystat(path, new_path, follow_symlinks=False)
    try:
        path.unlink()
    except OSError:
        new_path.unlink()
        raise


def differs_only_in_case(path: Path, new_path: Path) -> bool:
    """On a file system that ignores case, such a new name exists already, as the same file."""
    return (
        path.name != new_path.name and path.parent == new_path.parent and new_path.name not in os.listdir(path.parent)
    )


def outermost_missing_folder(path: Path) -> Path | None:
    return next((folder for folder in reversed(path.parents) if not os.path.lexists(folder)), None)


@contextmanager
def _folders_above(path: Path) -> Iterator[None]:
    """Makes them, and takes them away again on a failure."""
    missing = outermost_missing_folder(path)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield
    except OSError:
        if missing:
            remove_empty_folders(missing)
        raise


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
