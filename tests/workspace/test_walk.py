"""The same files are listed with a repository and without one, and where git is not installed."""

import os
import shutil

import pytest

from agent_ls.workspace import inventory
from agent_ls.workspace.inventory import take_inventory
from agent_ls.workspace.roots import Roots
from agent_ls.workspace.walk import walk
from tests.support.git import commit_all, git


@pytest.fixture(params=["repository", "plain folder", "no git"])
def settle(request, root, monkeypatch):
    """Gives a function that puts the project into the setting, once its files are written."""

    def settle():
        git(root, "init")
        if request.param == "plain folder":
            shutil.rmtree(root / ".git")
        if request.param == "no git":
            monkeypatch.setenv("PATH", "")

    return settle


def listed(root, start=""):
    roots = Roots([root])
    return [roots.name(path) for path in walk(roots, root / start)]


@pytest.mark.parametrize(
    "rules",
    [
        "*.log\n!keep.log\n/a.py\nsub/*.py[co]\n",
        "*\n!*/\n!*.py\n",
        "sub/**\n!sub/b.py\n",
        "/*\n!/sub\nsub/**/a.*\nb.py/\n a.py\n",
        "sub/**/\n**/a.log\n",
        "**\n!sub\n!b.*\n",
        "**/deep/\n\\#note\na b.txt  \n",
        "[^a].py\n?.pyc\nx\\ \n",
        "sub/*\n!sub/deep\n\\!bang\n[!a-j]*.log\n",
    ],
)
def test_the_walk_and_the_inventory_ignore_what_git_does(root, write, settle, rules):
    for name in ("a.py", "b.py", "b.pyc", "a.log", "keep.log", "#note", "!bang", "a b.txt", "x "):
        for folder in ("", "sub/", "sub/deep/"):
            write(folder + name)
    write(".gitignore", rules)
    git(root, "init")
    expected = git(root, "ls-files", "-z", "--others", "--exclude-per-directory=.gitignore").split("\0")[:-1]
    settle()
    found = take_inventory(Roots([root]))
    assert sorted(listed(root)) == sorted(expected)
    assert found.files.keys() - found.ignored == {f"{root}/{name}" for name in expected}


def test_a_folders_own_files_come_first(root, write, settle):
    names = ["z", "a/z", "a/b/c", "a-b/c", "b/a"]
    for name in names:
        write(name)
    settle()
    assert listed(root) == names


def test_outer_rules_hold_in_a_folder_unless_they_ignore_it(root, write, settle):
    write(".gitignore", b"\xef\xbb\xbf*.log\r\nbuild/\r\n")
    for name in ("src/a.log", "src/a.py", "build/deep/a.log", "node_modules/left/pad.js"):
        write(name)
    settle()
    assert listed(root) == [".gitignore", "src/a.py"]
    assert listed(root, "src") == ["src/a.py"]
    assert listed(root, "build/deep") == ["build/deep/a.log"]
    assert listed(root, "node_modules/left") == ["node_modules/left/pad.js"]


def test_only_files_and_links_to_files_inside_are_listed(root, write, settle):
    write("sub/file")
    write("../outside")
    os.mkfifo(root / "pipe")
    for name, target in {"inside": "sub/file", "out": "../outside", "folder": "sub", "broken": "gone"}.items():
        (root / name).symlink_to(target)
    settle()
    assert listed(root) == ["inside", "sub/file"]


def test_a_folder_is_not_ignored_because_all_its_files_are(root, write, settle, monkeypatch):
    monkeypatch.setattr(inventory, "MAX_IGNORED_FOLDER_FILES", 0)
    write(".gitignore", "*.csv\n")
    path = write("data/a.csv")
    settle()
    found = take_inventory(Roots([root]))
    assert str(path) in found.files
    assert found.ignored == {str(path)}


@pytest.mark.parametrize("has_git", [True, False])
def test_the_rules_of_a_repository_around_the_workspace_hold(root, write, monkeypatch, has_git):
    git(root, "init")
    write(".git/info/exclude", "*.log\n")
    path = write("part/a.log")
    write("part/a.py")
    if not has_git:
        monkeypatch.setenv("PATH", "")
    assert listed(root / "part") == ["a.py"]
    assert take_inventory(Roots([root / "part"])).ignored == {str(path)}


def test_a_tracked_file_is_listed_wherever_it_lies(root, write):
    for name in ("src/target/arm.c", "kept.log", "build/kept", "deleted"):
        write(name)
    commit_all(root)
    write(".gitignore", "*.log\nbuild\n")
    for name in ("src/target/new.c", "other.log", "build/out", "node_modules/x"):
        write(name)
    (root / "deleted").unlink()
    assert listed(root) == [".gitignore", "kept.log", "build/kept", "src/target/arm.c", "src/target/new.c"]
    assert listed(root, "build") == ["build/kept", "build/out"]


def test_submodules_and_inner_repositories_are_listed_by_their_own_rules(root, write):
    for name in ("../library", "inner"):
        write(f"{name}/target/kept.log")
        commit_all(root / name)
        write(f"{name}/.gitignore", "*.log\n")
    git(root, "init")
    git(root, "-c", "protocol.file.allow=always", "submodule", "add", "../library", "module")
    write("inner/other.log")
    write("module/new.c")
    expected = [".gitmodules", "module/new.c", "module/target/kept.log", "inner/.gitignore", "inner/target/kept.log"]
    assert listed(root) == expected
    shutil.rmtree(root / ".git")
    assert "inner/target/kept.log" in listed(root)


def test_a_tracked_folder_that_became_a_link_leads_nowhere(root, write):
    write("docs/deep/a")
    commit_all(root)
    (root / "docs").rename(root.parent / "outside")
    (root / "docs").symlink_to(root.parent / "outside")
    assert listed(root) == []


def test_a_damaged_index_hides_no_file(root, write):
    write("a")
    commit_all(root)
    write(".git/index", "nonsense")
    assert listed(root) == ["a"]


def test_nothing_that_the_repository_configures_is_run(root, write):
    write(".gitattributes", "* filter=own\n")
    write("sub/a")
    commit_all(root)
    for key in ("core.fsmonitor", "core.pager", "filter.own.clean"):
        git(root, "config", key, f"touch {root}/started; cat")
    write("sub/a", "changed")
    listed(root, "sub")
    take_inventory(Roots([root]))
    assert not (root / "started").exists()
