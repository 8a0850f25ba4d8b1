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
    path = REPOSITORY.parent / "shared" / name
    return path if path.exists() else absent(f"../shared/{name} is not there")
