"""A file or folder that has a new path."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Move:
    old: str
    new: str
    is_a_folder: bool = False
    has_namesake: bool = False
    """Another file has the old name, so the name alone does not tell which is meant."""
    is_in_a_package: bool = False
    """Python cannot import it by its bare name, so such an import is of something else."""

    def after(self, path: str) -> str:
        return _rebased(path, self.old, self.new)

    def before(self, path: str) -> str:
        return _rebased(path, self.new, self.old)


def _rebased(path: str, old: str, new: str) -> str:
    return new + path.removeprefix(old) if f"{path}/".startswith(f"{old}/") else path
