import pytest

from tests.support.projects import path_without_servers


@pytest.fixture(autouse=True)
def programs(tmp_path, monkeypatch):
    """This folder is all of the PATH."""
    monkeypatch.setenv("PATH", path_without_servers(tmp_path / "bin"))
    return tmp_path / "bin"
