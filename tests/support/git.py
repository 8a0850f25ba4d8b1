"""Makes repositories for tests."""

import subprocess

_AUTHOR = ("-c", "user.name=Test", "-c", "user.email=test@example.com")


def git(folder, *arguments):
    return subprocess.run(["git", *_AUTHOR, *arguments], cwd=folder, check=True, capture_output=True, text=True).stdout


def commit_all(folder):
    git(folder, "init")
    git(folder, "add", "--all")
    git(folder, "commit", "--quiet", "--message=Start")
