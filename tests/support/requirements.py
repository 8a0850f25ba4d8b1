"""Parts that a user's machine may lack. Under `.ci/run` a missing one fails the test instead."""

import os
import shutil
from pathlib import Path

import pytest

REPOSITORY = Path(__file__).parents[2]


def absent(reason):
    (pytest.fail if os.environ.get("AGENT_LS_TEST_NO_SKIPS") else pytest.skip)(reason)


def program(name, environment=""):
    """From `scripts/install-test-programs`, or else from the PATH."""
    path = os.pathsep.join([str(REPOSITORY / ".tools" / environment / "bin"), os.environ.get("PATH", "")])
    return shutil.which(name, path=path) or absent(f"{name} is not installed")


def shared(name):
    """The folder is no part of the repository, so a machine without it may skip even under `.ci/run`."""
    folder = REPOSITORY.parent / "shared"
    if not folder.exists():
        pytest.skip(f"this needs ../shared/{name}, which is not part of the repository")
    path = folder / name
    return path if path.exists() else absent(f"../shared/{name} is not there")
