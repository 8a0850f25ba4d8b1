"""Finding the project's test command in its files."""

import pytest

TEST = {"tests/test_a.py": "assert True\n"}
USUAL = "python3 tests/test_a.py"


@pytest.fixture
def offered(guided, write, tmp_path, monkeypatch):
    programs = tmp_path / "programs"
    programs.mkdir()
    for name in ("npm", "make", "pytest", "docker", "uv"):
        (programs / name).touch(0o755)
    monkeypatch.setenv("PATH", str(programs), prepend=":")

    async def offered(files):
        for name, text in (TEST | files).items():
            write(name, text)
        turn = await guided("a command: tests").says("run the tests")
        return turn.text.partition("```sh\n")[2].partition("\n```")[0]

    return offered


@pytest.mark.parametrize(
    ("name", "text", "command"),
    [
        ("Makefile", "test : build\n", "make test"),
        ("Makefile", "check test: build\n", "make test"),
        ("makefile", "test::\n", "make test"),
        ("GNUmakefile", "test:\r\n", "make test"),
        ("Makefile", "test:=1\nunit-test:\n.PHONY: test\n", USUAL),
        ("package.json", '{"scripts": {"test": "echo \\"Error: no test specified\\" && exit 1"}}', USUAL),
    ],
)
async def test_only_a_target_that_runs_tests_is_offered(offered, name, text, command):
    assert await offered({name: text}) == command


@pytest.mark.parametrize(
    ("name", "text", "command"),
    [
        ("README.md", "1. Run:\n   ```\n   $ sh tests/all.sh  # Slow\n   ```\n", "sh tests/all.sh"),
        ("README.md", "<details>\n```\nsh tests/all.sh\n```\n</details>\n", "sh tests/all.sh"),
        ("README.md", "```\npython3 -m pytest \\\n  -q tests\n```\n", "python3 -m pytest -q tests"),
        ("README.md", "It uses `pytest`. Run `pytest -q`.\n", "pytest -q"),
        ("README.md", "```\nCI=1 npm run test:unit\n```\n", "CI=1 npm run test:unit"),
        ("README.md", "```\ncd tests && make\n```\n", "cd tests && make"),
        ("README.rst", "Run::\n\n  python3 -m pytest\n", "python3 -m pytest"),
        ("README", "Run `sh tests/all.sh`.\n", "sh tests/all.sh"),
    ],
)
async def test_a_documented_command_is_found_however_it_is_laid_out(offered, name, text, command):
    assert await offered({name: text}) == command


@pytest.mark.parametrize(
    "text",
    ["`rm -rf tests/out`", "`cd tests`", "`uv add pytest`", "`docker pull app:latest`", "Please\nmake sure tests pass"],
)
async def test_what_only_mentions_tests_is_not_taken_for_their_command(offered, text):
    assert await offered({"README.md": text}) == USUAL
