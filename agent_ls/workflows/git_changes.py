"""What `/commit` and `/review` both need from the repository. It blocks."""

from agent_ls.agent.changes import as_diff
from agent_ls.errors import UsageError
from agent_ls.workspace import disk
from agent_ls.workspace.change import FileChange
from agent_ls.workspace.roots import Roots
from agent_ls.workspace.work_tree import Changed, WorkTree

MAX_NEW_FILES = 200
MAX_NEW_FILE_BYTES = 200_000


def tree_and_status(roots: Roots) -> tuple[WorkTree, list[Changed]]:
    tree = WorkTree.around(roots)
    if tree is None:
        raise UsageError("The workspace is not in a git repository, or git is not installed.")
    if (status := tree.status(of_all=True)) is None:
        raise UsageError("git could not list the changes. See what git status says.")
    return tree, status


def diff_of_new_files(tree: WorkTree, changed: list[Changed], roots: Roots) -> str:
    """git's own diff leaves out the files that it does not track."""
    paths = [tree.top / each.path for each in changed if each.is_untracked and tree.holds(each)]
    paths = list(filter(roots.contains, paths))
    if len(paths) > MAX_NEW_FILES:
        raise UsageError(f"There are {len(paths):,} untracked files. Stage or ignore them first.")
    small = [path for path in paths if path.is_file() and path.lstat().st_size <= MAX_NEW_FILE_BYTES]
    others = "".join(f"create {roots.name(path)} (not shown)\n" for path in paths if path not in small)
    return as_diff((FileChange(path, None, disk.read(path)) for path in small), roots) + others
