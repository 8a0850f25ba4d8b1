"""Reads the branch, the status and the diffs of the workspace's repository. Its methods block."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple, Self

from agent_ls.errors import UsageError
from agent_ls.workspace.git import Git, Repository, enclosing_entry
from agent_ls.workspace.roots import Roots, looks_secret

# A submodule has a config of its own, so git must not look into its files.
_DIFF = ("diff", "--no-ext-diff", "--no-textconv", "--no-color", "--ignore-submodules=dirty", "--submodule=short")


class Changed(NamedTuple):
    code: str
    """These are the two letters of `git status --short`."""
    path: str
    """It starts at the repository's root."""

    @property
    def is_staged(self) -> bool:
        return self.code[0] not in " ?"

    @property
    def is_untracked(self) -> bool:
        return self.code == "??"

    @property
    def is_in_conflict(self) -> bool:
        return "U" in self.code or self.code in ("AA", "DD")


@dataclass(frozen=True)
class WorkTree:
    repository: Repository
    folder: Path
    """This is the workspace, which may be only a part of the repository."""

    @classmethod
    def around(cls, roots: Roots) -> Self | None:
        entry = enclosing_entry(roots.primary)
        repository = Repository.at(Git.outside(roots), entry) if entry else None
        if repository is None or repository.git.program is None:
            return None
        return cls(replace(repository, git=_without_its_filters(repository)), roots.primary)

    @property
    def top(self) -> Path:
        return self.repository.work_tree

    def branch(self) -> str:
        return self._word("symbolic-ref", "--quiet", "--short", "HEAD")

    def main_branch(self) -> str:
        named = self._word("symbolic-ref", "--quiet", "--short", "refs/remotes/origin/HEAD").removeprefix("origin/")
        names = [*([named, f"origin/{named}"] if named else []), "main", "master"]
        return next((name for name in names if self.commit(name)), "")

    def branches(self) -> list[str]:
        return self._word("for-each-ref", "--format=%(refname:short)", "refs/heads", "refs/remotes").split()

    def commit(self, name: str) -> str:
        """It is empty if there is none of this name."""
        return self._word("rev-parse", "--quiet", "--verify", "--end-of-options", f"{name}^{{commit}}")

    def fork_point(self, one: str, other: str) -> str:
        return self._word("merge-base", one, other)

    def subjects(self, count: int) -> list[str]:
        return self._word("log", "--no-show-signature", f"-{count}", "--format=%s").splitlines()

    def status(self, *, of_all: bool = False) -> list[Changed] | None:
        """Gives None if git fails. It covers the workspace, or with `of_all` the repository, file by file."""
        options = ("--porcelain", "-z", "--no-renames", "--ignore-submodules=dirty")
        scope = ("--untracked-files=all",) if of_all else ("--", self.folder)
        listed = self.repository.run("--literal-pathspecs", "status", *options, *scope)
        return None if listed is None else [Changed(each[:2], each[3:]) for each in listed.split("\0") if each]

    def diff(self, *revisions: str) -> str:
        """Gives the diff within the workspace. A file that looks like a secret is only named."""
        within = f":(literal){self.folder}"
        names = self._output(*_DIFF, "--name-only", "-z", "--no-renames", *revisions, "--", within).split("\0")
        secrets = list(filter(looks_secret, names))
        diff = self._output(*_DIFF, *revisions, "--", within, *(f":(literal,exclude){name}" for name in secrets))
        return diff + "".join(f"{name} has changed too. It looks like a secret.\n" for name in secrets)

    def holds(self, changed: Changed) -> bool:
        return (self.top / changed.path).is_relative_to(self.folder)

    def _word(self, *arguments: str) -> str:
        return (self.repository.run(*arguments) or "").strip()

    def _output(self, *arguments: str) -> str:
        if (output := self.repository.run(*arguments)) is None:
            raise UsageError("git could not give the diff. See what git status says.")
        return output


def _without_its_filters(repository: Repository) -> Git:
    """Comparing a file with the index runs its filter. The user's own, such as Git LFS, may stay."""
    git = repository.git
    own = set(git.config(folder=repository.work_tree)) - set(git.config())
    keys = [key for key, _ in own if key.startswith("filter.")]
    filters = sorted({key.rpartition(".")[0] for key in keys})
    off = {"clean": "", "process": "", "required": "false"}
    return replace(git, overrides=tuple((f"{name}.{key}", value) for name in filters for key, value in off.items()))
