"""Small versioned JSON files that several processes share."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Generic, Literal, TypeVar

from filelock import FileLock
from pydantic import ValidationError

from agent_ls.errors import StoreError, os_reason, validation_problems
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
        self._store(lambda: change(self.read()))

    def write(self, document: D) -> None:
        """Also over a damaged one."""
        self._store(lambda: document)

    def _store(self, make: Callable[[], D]) -> None:
        try:
            make_private_folder(self.path.parent)
            with FileLock(f"{self.path}.lock", timeout=5):
                text = make().model_dump_json(by_alias=True, exclude_none=True, indent=2)
                disk.write(self.path, disk.Content(f"{text}\n".encode(), mode=PRIVATE_FILE_MODE))
        except OSError as error:
            raise StoreError(f"Cannot write {self.path}: {os_reason(error)}.") from error
