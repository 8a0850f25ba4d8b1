"""A document is a small versioned JSON file that several processes share."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Generic, Literal, TypeVar

from filelock import FileLock
from pydantic import ValidationError

from agent_ls.errors import StoreError, os_errors_as, os_reason, validation_problems
from agent_ls.protocol.base import Wire
from agent_ls.store.home import PRIVATE_FILE_MODE, make_private_folder
from agent_ls.workspace import disk
from agent_ls.workspace.text import TextFile


class Document(Wire):
    version: Literal[1] = 1


D = TypeVar("D", bound=Document)


@dataclass(frozen=True)
class DocumentFile(Generic[D]):
    path: Path
    kind: type[D]

    def read(self) -> D:
        try:
            file = TextFile.decode(self.path.read_bytes())
            return self.kind.model_validate_json(file.text if file else "")
        except (FileNotFoundError, NotADirectoryError):
            return self.kind()
        except OSError as error:
            raise StoreError(f"Cannot read {self.path}: {os_reason(error)}.") from error
        except ValidationError as error:
            raise StoreError(
                f"{self.path} is damaged, or from a newer agent-ls ({validation_problems(error)}). "
                "Mend it or delete it."
            ) from error

    def update(self, change: Callable[[D], D]) -> None:
        with locked_for_writing(self.path):
            self._write(change(self.read()))

    def write(self, document: D) -> None:
        """Replaces the stored document without reading it, so it may be damaged."""
        with locked_for_writing(self.path):
            self._write(document)

    def _write(self, document: D) -> None:
        text = document.model_dump_json(by_alias=True, exclude_none=True, indent=2)
        disk.write(self.path, disk.Content(f"{text}\n".encode(), mode=PRIVATE_FILE_MODE))


@contextmanager
def locked_for_writing(path: Path) -> Iterator[None]:
    with os_errors_as(StoreError, f"Cannot write {path}"):
        make_private_folder(path.parent)
        with FileLock(f"{path}.lock", timeout=5):
            yield
