"""Tells a model where it works: the platform, the date and the state of the repository. It blocks."""

import platform
from datetime import date

from agent_ls.wording import one_line
from agent_ls.workspace.roots import Roots
from agent_ls.workspace.work_tree import WorkTree

_MAX_CHANGED = 20


def describe_surroundings(roots: Roots) -> str:
    lines = [
        "When this conversation was opened:",
        f"- Date: {date.today().isoformat()}",
        f"- Platform: {platform.system()} on {platform.machine()}",
        f"- Workspace: {', '.join(map(str, roots.folders))}",
    ]
    tree = WorkTree.around(roots)
    if tree is None:
        return "\n".join([*lines, "- It is not in a git repository."])
    lines.append(f"- Git branch: {tree.branch() or 'none (detached HEAD)'}")
    if (changed := tree.status()) is not None:
        lines.append("- Git status:" if changed else "- Git status: clean")
        lines += [f"  {each.code} {one_line(each.path, 200)}" for each in changed[:_MAX_CHANGED]]
        if changed[_MAX_CHANGED:]:
            lines.append(f"  and {len(changed) - _MAX_CHANGED:,} more")
    if subjects := tree.subjects(5):
        lines += ["- Latest commits:", *(f"  {one_line(subject, 100)}" for subject in subjects)]
    return "\n".join(lines)
