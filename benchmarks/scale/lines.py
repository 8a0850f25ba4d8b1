"""Lines in a file. A time is that of a whole turn which calls the tool, with the preview and the write."""

from itertools import cycle
from pathlib import Path

from agent_ls.workspace.diff import carry_over, find_hunks, split_lines, unified
from benchmarks.scale.in_process import User, expect, user_in
from benchmarks.scale.measuring import SIZES, Cost, cost, print_growth
from benchmarks.scale.samples import source


def run(root: Path) -> None:
    costs = {}
    for size in SIZES:
        (root / "big.py").write_text(source(size))
        with user_in(root) as user:
            costs[size] = _tool_costs(user, size) | _diff_costs(source(size))
    print_growth("lines", costs)


def _tool_costs(user: User, size: int) -> dict[str, Cost]:
    def edit_to_and_fro(one: str, other: str) -> Cost:
        turns = cycle([{"old_string": one, "new_string": other}, {"old_string": other, "new_string": one}])
        return cost(lambda: expect("Edited", user.calls("edit_file", path="big.py", replace_all=True, **next(turns))))

    missing = {"old_string": "def handel_500(request, stor):", "new_string": ""}
    return {
        "read_file": cost(lambda: expect(f"{size}\t", user.calls("read_file", path="big.py", offset=size - 100))),
        "edit_file, one line": edit_to_and_fro("limit=500)", "most=500)"),
        "edit_file, every tenth line": edit_to_and_fro("item.refresh()", "item.reload()"),
        "edit_file, text not found": cost(lambda: expect("nearest", user.calls("edit_file", path="big.py", **missing))),
    }


def _diff_costs(old: str) -> dict[str, Cost]:
    ours, theirs = old.replace("refresh", "reload"), old.replace("Answers", "Serves")
    alike = "0,0,0\n" * old.count("\n")
    return {
        "diff, every tenth line": cost(lambda: unified(split_lines(old), find_hunks(old, ours))),
        "diff, all lines alike": cost(lambda: find_hunks(f"a\n{alike}b\n", f"c\n{alike}d\n")),
        "merge of two such diffs": cost(lambda: expect("reload", carry_over(old, ours, theirs) or "")),
    }
