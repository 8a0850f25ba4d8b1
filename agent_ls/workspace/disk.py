"""Reads what a path holds, and replaces it safely."""

import dataclasses
import errno
import hashlib
import os
import shutil
import stat
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from agent_ls import posix
from agent_ls.posix import swap
from agent_ls.workspace.text import TextFile

MAX_FILE_BYTES = 100 * 2**20

Stamp = tuple[int, int, int] | None


class Overtaken(Exception):
    """Someone else changed the file first. Their version stands, and nothing of ours was written."""


@dataclass(frozen=True)
class Content:
    data: bytes
    mode: int | None = None
    is_link: bool = False
    """For a link, `data` is its target."""
    from_buffer: bool = False
    """For a buffer, only the text counts, because the editor decides how it is saved."""

    @classmethod
    def of(cls, file: TextFile, like: "Content | None" = None) -> "Content":
        content = dataclasses.replace(like, data=file.data) if like else cls(file.data)
        content.__dict__["file"] = file  # Guessing the codec afresh might give another.
        return content

    @cached_property
    def file(self) -> TextFile | None:
        return None if self.is_link else TextFile.decode(self.data)

    @property
    def text(self) -> str | None:
        return self.file.text if self.file else None

    @property
    def is_write_protected(self) -> bool:
        return self.mode is not None and not self.mode & stat.S_IWUSR

    def with_mode(self, mode: int | None) -> "Content":
        if mode == self.mode or self.is_link:
            return self
        changed = dataclasses.replace(self, mode=mode)
        return Content.of(self.file, like=changed) if self.file else changed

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
    """Replaces whatever is there. Readers see the old file or the new one, never a part."""
    with _folders_above(path):
        if content.is_link:
            path.symlink_to(os.fsdecode(content.data))
            return
        _require_writable(path)
        if is_written_in_place(path):
            _overwrite_in_place(path, content.data)
            return
        with _staged(path, content) as temporary:
            temporary.replace(path)


def create(path: Path, content: Content) -> None:
    """Raises `Overtaken` if the name is taken."""
    with _folders_above(path), swap.locked(path.parent), _staged(path, content) as temporary:
        try:
            swap.rename_to_free_name(temporary, path)
        except FileExistsError as error:
            raise Overtaken from error


def replace(path: Path, old: Content, new: Content, *, exact: bool = False) -> None:
    """Raises `Overtaken` unless the file holds `old` up to the moment at which it is replaced.

    With `exact` the file gets the mode of `new`, and needs no write permission. Otherwise its mode stays.
    """
    mode = new.mode if exact else None
    with swap.locked(path.parent):
        _require(path, old)
        if not exact:
            _require_writable(path)
        if same(old, new):
            set_mode(path, mode)
        elif not (old.is_link or new.is_link) and is_written_in_place(path):
            with _write_permission(path):
                _overwrite_in_place(path, new.data)
            set_mode(path, mode)
        else:
            with _staged(path, new) as temporary:
                set_mode(temporary, mode)
                _require(path, old)
                _swap_in(temporary, path, old, new)


def _swap_in(temporary: Path, path: Path, old: Content, new: Content) -> None:
    """A save can land after any check. Only what was swapped out shows what was really replaced."""
    try:
        if not swap.exchange(temporary, path):
            temporary.replace(path)
            return
    except FileNotFoundError as error:
        raise Overtaken from error
    swap.wait_for_writers(temporary)
    if _holds(temporary, old):
        return
    swap.exchange(temporary, path)
    if not _holds(temporary, new):  # A still later save has gone over our version, and it is the one to stand.
        swap.exchange(temporary, path)
    raise Overtaken


def delete(path: Path, old: Content) -> None:
    """Raises `Overtaken` unless the file holds `old` up to the moment at which it goes."""
    temporary = temporary_for(path)
    with swap.locked(path.parent):
        _require(path, old)
        try:
            path.replace(temporary)
        except FileNotFoundError as error:
            raise Overtaken from error
        swap.wait_for_writers(temporary)
        if _holds(temporary, old):
            temporary.unlink()
            return
        try:
            swap.rename_to_free_name(temporary, path)
        except FileExistsError:  # A still later save stands.
            temporary.unlink()
        raise Overtaken


def set_mode(path: Path, mode: int | None) -> None:
    if mode is not None and not path.is_symlink() and stat.S_IMODE(path.stat().st_mode) != mode:
        path.chmod(mode)


def _holds(path: Path, content: Content) -> bool:
    try:
        return same(read(path), content)
    except OSError:
        return False


def _require(path: Path, content: Content) -> None:
    if not _holds(path, content):
        raise Overtaken


def _require_writable(path: Path) -> None:
    if path.exists() and not os.access(path, os.W_OK):
        raise PermissionError(errno.EACCES, "it is read-only")


@contextmanager
def _write_permission(path: Path) -> Iterator[None]:
    mode = stat.S_IMODE(path.stat().st_mode)
    if os.access(path, os.W_OK):
        yield
        return
    path.chmod(mode | stat.S_IWUSR)
    try:
        yield
    finally:
        path.chmod(mode)


def is_written_in_place(path: Path) -> bool:
    """Replacing a file would part it from its hard links."""
    return path.exists() and path.stat().st_nlink > 1


def temporary_for(path: Path) -> Path:
    """Returns the same name every time, so that a temporary file that a crash has left can be found."""
    return path.with_name(f".agent-ls-{hashlib.sha256(os.fsencode(path.name)).hexdigest()[:12]}.tmp")


@contextmanager
def _staged(path: Path, content: Content) -> Iterator[Path]:
    """Gives a finished file beside `path`, with the attributes of the one that is there, and clears it away."""
    temporary = temporary_for(path)
    temporary.unlink(missing_ok=True)
    try:
        if content.is_link:
            temporary.symlink_to(os.fsdecode(content.data))
        else:
            with temporary.open("xb") as file:
                original = path if path.is_file() and not path.is_symlink() else None
                _copy_attributes(original, temporary, content.mode)
                file.write(content.data)
                file.flush()
                os.fsync(file.fileno())
        yield temporary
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
    """Moves a file without replacing another. The file is read only if it goes to another file system."""
    with _folders_above(new_path), swap.locked(path.parent):
        try:
            if os.path.lexists(new_path) and differs_only_in_case(path, new_path):
                path.rename(new_path)
            else:
                _move_to_free_name(path, new_path)
        except FileExistsError as error:
            raise FileExistsError(errno.EEXIST, "the new name is taken") from error


def _move_to_free_name(path: Path, new_path: Path) -> None:
    try:
        swap.rename_to_free_name(path, new_path)
    except OSError as error:
        if error.errno != errno.EXDEV:
            raise
        _move_between_file_systems(path, new_path)


def _move_between_file_systems(path: Path, new_path: Path) -> None:
    """`shutil.move` would leave half a copy on a full disk."""
    temporary, copied = temporary_for(new_path), stamp(path)
    temporary.unlink(missing_ok=True)
    try:
        shutil.copyfile(path, temporary, follow_symlinks=False)
        if not temporary.is_symlink():
            with temporary.open("rb") as file:
                os.fsync(file.fileno())
        with suppress(OSError):
            shutil.copystat(path, temporary, follow_symlinks=False)
        swap.rename_to_free_name(temporary, new_path)
    finally:
        temporary.unlink(missing_ok=True)
    try:
        if stamp(path) != copied:
            raise Overtaken
        path.unlink()
    except (OSError, Overtaken):
        new_path.unlink()
        raise


def stamp(path: Path) -> Stamp:
    """Returns a value that changes when the file is written or replaced."""
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_mtime_ns, status.st_size, status.st_ino


def is_taken(new_path: Path, *, by_other_than: Path) -> bool:
    return os.path.lexists(new_path) and not differs_only_in_case(by_other_than, new_path)


def is_listed(path: Path) -> bool:
    """Tells whether the file exists under exactly this name, also where the file system ignores case."""
    return os.path.lexists(path) and path.name in os.listdir(path.parent)


def differs_only_in_case(path: Path, new_path: Path) -> bool:
    """On a file system that ignores case, such a new name exists already, as the same file."""
    return (
        path.name != new_path.name and path.parent == new_path.parent and new_path.name not in os.listdir(path.parent)
    )


def outermost_missing_folder(path: Path) -> Path | None:
    return next((folder for folder in reversed(path.parents) if not os.path.lexists(folder)), None)


@contextmanager
def _folders_above(path: Path) -> Iterator[None]:
    """Makes the folders above the path, and takes them away again on a failure."""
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


def folder_mode(path: Path) -> int | None:
    """Gives None unless a folder is there, and no link leads to it."""
    if os.path.realpath(path) != str(path) or not os.path.isdir(path):
        return None
    return stat.S_IMODE(path.stat().st_mode)


def folder_modes(top: Path) -> dict[Path, int]:
    """Returns the modes of `top` and of all folders in it, or nothing if it is no folder."""
    folders = [] if top.is_symlink() else [Path(folder) for folder, _, _ in os.walk(top)]
    return {folder: stat.S_IMODE(folder.stat().st_mode) for folder in folders}


def make_folders(modes: Mapping[Path, int]) -> None:
    for folder, mode in sorted(modes.items(), reverse=True):
        with suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
            folder.chmod(mode)
