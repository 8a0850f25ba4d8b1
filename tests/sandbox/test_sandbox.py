"""What a command that runs unasked can see and do."""

import base64
import os
import shutil
import socket
import tempfile
from pathlib import Path

import psutil
import pytest

from agent_ls.sandbox.hiding import STAND_IN
from agent_ls.workspace import inventory
from tests.support.model_server import call
from tests.support.processes import is_gone
from tests.support.requirements import program
from tests.support.user import ALLOW, until


@pytest.fixture
def script(write):
    """A line that tells nothing of what it does."""

    def script(text):
        write("job.sh", text)
        return "sh job.sh"

    return script


@pytest.fixture
def no_bubblewrap(tmp_path, monkeypatch):
    (tmp_path / "bin").mkdir()
    for name in ("bash", "touch", "ls"):
        (tmp_path / "bin" / name).symlink_to(shutil.which(name))
    return lambda: monkeypatch.setenv("PATH", str(tmp_path / "bin"))


@pytest.mark.parametrize("line", ["rm -rf ../other", "echo x >> ~/.bashrc", "touch ../new ~/new"])
@pytest.mark.parametrize("is_in_a_script", [False, True])
async def test_nothing_outside_the_workspace_changes(agent, script, tmp_path, users_home, line, is_in_a_script):
    (tmp_path / "other").mkdir()
    (users_home / ".bashrc").write_text("mine\n")
    await agent(auto=True).runs(script(line) if is_in_a_script else line)
    assert (tmp_path / "other").exists()
    assert (users_home / ".bashrc").read_text() == "mine\n"
    assert not any(map(os.path.exists, (tmp_path / "new", users_home / "new")))


@pytest.mark.parametrize("temporary_folder", ["/tmp", "/var/tmp"])
async def test_a_workspace_in_a_temporary_folder_is_confined_like_any_other(agent, temporary_folder):
    with tempfile.TemporaryDirectory(dir=temporary_folder) as folder:
        workspace = Path(folder, "project")
        workspace.mkdir()
        (workspace / "a.txt").write_text("one\n")
        (workspace / "copy.sh").write_text("cp a.txt ../beside\n")
        user = agent([workspace])
        assert "1 a.txt" in await user.runs("wc -l a.txt")
        assert user.approvals == []
        await user.says("/mode auto")
        assert "The sandbox stopped it" in await user.runs("sh copy.sh")
        assert not Path(folder, "beside").exists()


async def test_a_line_that_names_a_hidden_path_asks_before_it_runs(agent, tmp_path, root):
    (tmp_path / "other").mkdir()
    user = agent(auto=True)
    await user.runs("touch made; rm -rf ../other")
    assert f"names {tmp_path}/other, which the sandbox hides" in user.approvals[0]["warnings"][0]
    assert not (root / "made").exists()


async def test_the_home_folder_other_projects_and_our_state_are_hidden(agent, script, tmp_path, users_home):
    for folder in (tmp_path / "other", users_home / "Documents", users_home / ".cargo"):
        folder.mkdir()
        (folder / "credentials.toml").write_text("private words")
    told = await agent(auto=True).runs(
        script(f"grep -rs 'private w[o]rds\\|agent-ls-conv[e]rsation' {tmp_path}; echo end")
    )
    assert told == "end\n[Exit code 0.]"


async def test_secrets_cannot_even_be_encoded(agent, script, write, monkeypatch):
    write(".gitignore", "data/\n")
    for name in (".env", "deep/er/id_rsa", "data/credentials.json"):
        write(name, "secretsecretsecret")
    monkeypatch.setattr(inventory, "MAX_IGNORED_FOLDER_FILES", 0)
    monkeypatch.setenv("SERVICE_TOKEN", "secretsecretsecret")
    line = "(cat .env deep/er/id_rsa data/credentials.json; echo $SERVICE_TOKEN; printf end) | base64 -w0"
    told = await agent(auto=True).runs(script(line))
    assert base64.b64decode(told.split("\n")[0]) == 3 * STAND_IN + b"\nend"
    assert "gave it a stand-in for .env, data/credentials.json, deep/er/id_rsa." in told


async def test_other_processes_are_no_way_out(agent, script, users_home):
    (users_home / "diary").write_text("private words")
    told = await agent(auto=True).runs(
        script(f"cat /proc/*/root{users_home}/diary /proc/*/cwd/{users_home}/diary; true")
    )
    assert "private words" not in told


async def test_stored_state_inside_the_workspace_is_out_of_reach(agent, root, monkeypatch):
    monkeypatch.setenv("AGENT_LS_HOME", str(root / "state"))
    assert ".ndjson" not in await agent(auto=True).runs("cd sta*; echo 'auto = true' > config.toml; find .")
    assert not (root / "state/config.toml").exists()


async def test_a_server_outside_is_unreachable_until_the_user_agrees(agent, model):
    user, line = agent(auto=True), f"echo > /dev/tcp/127.0.0.1/{model.server_port}"
    refused = await user.runs(line)
    assert "The sandbox stopped it: it tried to reach a server that runs outside. It may not run outside." in refused
    user.will_answer(ALLOW)
    assert await user.runs(line) == "[Exit code 0.]"
    assert user.approvals[1]["categories"] == ["shell_exec", "unconfined"]


@pytest.fixture
def lookup():
    """A line that asks a resolver on loopback, as looking up a name does on many systems."""
    with socket.socket(type=socket.SOCK_DGRAM) as resolver:
        resolver.bind(("127.0.0.1", 0))
        yield f"echo name > /dev/udp/127.0.0.1/{resolver.getsockname()[1]}"


async def test_an_attempt_on_the_network_is_observed_whatever_the_program_prints(agent, write, lookup):
    write("job.sh", f"{lookup}; exit 1")
    user = agent(auto=True)
    await user.runs("bash job.sh")
    assert user.approvals[0]["warnings"][0].startswith("The sandbox stopped it: it tried to reach the network.")


async def test_the_model_hears_of_such_an_attempt_even_if_a_pipe_hides_the_failure(agent, write, lookup):
    write("job.sh", f"{lookup}; exit 1")
    assert "kept it off the network" in await agent(auto=True).runs("bash job.sh | tail")


async def test_an_ordinary_failure_asks_nothing(agent):
    user = agent(auto=True)
    assert (await user.runs("ls /usr/nothing nothing; grep -r /var/log .")).endswith("[Exit code 1.]")
    assert user.approvals == []


@pytest.mark.parametrize(("line", "remark"), [("ls ~", "hides most"), ("echo x > /tmp/x", "/tmp of its own")])
async def test_the_model_is_told_where_the_sandbox_may_mislead_it(agent, line, remark):
    assert remark in await agent(auto=True).runs(line)


async def test_settings_that_only_sound_like_secrets_are_kept(agent, monkeypatch):
    for name in ("MAX_TOKENS", "TOKENIZER", "SORT_KEY"):
        monkeypatch.setenv(name, "name")
    assert await agent(auto=True).runs("echo $MAX_TOKENS $TOKENIZER $SORT_KEY") == "name name name\n[Exit code 0.]"


async def test_the_model_can_ask_to_leave(agent):
    user = agent(auto=True)
    user.will_answer(ALLOW)
    assert await user.runs(f"test -d /proc/{os.getpid()}", outside=True) == "[Exit code 0.]"
    assert len(user.approvals) == 1


async def test_allow_http_fetch_opens_the_network_and_nothing_else(agent, script, model, tmp_path):
    user = agent(auto=True, allow=["http_fetch"])
    line = script(f"touch ../new; bash -c 'echo > /dev/tcp/127.0.0.1/{model.server_port}' && echo reached")
    assert "reached" in await user.runs(line)
    assert not (tmp_path / "new").exists()


async def test_what_no_checkpoint_holds_is_read_only_unless_it_can_be_made_again(agent, write, root, monkeypatch):
    monkeypatch.setattr(inventory, "MAX_FILE_BYTES", 100)
    monkeypatch.setattr(inventory, "MAX_IGNORED_FOLDER_FILES", 1)
    write(".gitignore", "data\nbuild\n")
    names = ["huge", "data/1", "data/2", "build/1", "build/2", "node_modules/a/b", "env/pyvenv.cfg"]
    for name in names:
        write(name, "x" * 101)
    user = agent(auto=True)
    await user.runs("echo > huge; rm -rf *")
    assert [name for name in names if (root / name).exists()] == ["huge", "data/1", "data/2"]
    assert (root / "huge").stat().st_size == 101
    assert "read-only" in user.approvals[0]["warnings"][0]


async def test_marking_a_folder_as_a_cache_does_not_take_it_out_of_checkpoints(agent, write):
    path, user = write("src/a", "work"), agent(auto=True)
    await user.runs("touch src/pyvenv.cfg")
    await user.runs("rm -r src")
    await user.says("/undo")
    assert path.read_text() == "work"


async def test_a_later_command_calls_and_kills_a_server_in_the_background(agent, write):
    write("page", "served\n")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    user, fetch = (
        agent(auto=True),
        f"{program('curl')} -s --retry 9 --retry-connrefused --noproxy '*' localhost:{port}/page",
    )
    await user.runs(f"python3 -m http.server {port} > /tmp/log 2>&1 & echo $! > /tmp/pid")
    assert await user.runs(fetch) == "served\n[Exit code 0.]"
    assert await user.runs("kill $(cat /tmp/pid)") == "[Exit code 0.]"
    assert user.approvals == []


async def test_a_background_process_writes_only_while_a_checkpoint_watches(agent, write, root):
    path, user = write("work", "mine"), agent(auto=True)
    await user.runs("(until test -e go; do sleep 0.01; done; rm work; touch /tmp/done) &")
    (sleeper, *_) = (each for each in psutil.Process().children(recursive=True) if each.name() == "bash")
    await until(lambda: sleeper.status() == psutil.STATUS_STOPPED)
    write("go")
    await user.runs("until test -e /tmp/done; do sleep 0.01; done")
    assert not path.exists()
    await user.says("/undo")
    assert path.read_text() == "mine"


async def test_a_cancel_ends_all_that_runs_inside(agent, model):
    user = agent(auto=True)
    model.script(call("run_command", command="(env -i setsid sleep 61 &); echo started; sleep 61"))
    turn_id = await user.send("go")

    def sleepers():
        try:
            return [each for each in psutil.Process().children(recursive=True) if each.name() == "sleep"]
        except psutil.NoSuchProcess:  # One of our short calls to git has just ended.
            return []

    inside = await until(lambda: len(found := sleepers()) == 2 and found)
    await user.cancel()
    await user.ended(turn_id)
    await until(lambda: all(is_gone(process.pid) for process in inside))


async def test_with_the_flag_an_approved_command_is_confined_too(agent, script, tmp_path, root):
    user = agent(sandbox=True)
    user.will_answer(ALLOW)
    assert "The sandbox stopped it" in await user.runs(script("touch made ../beside"))
    assert (root / "made").exists()
    assert not (tmp_path / "beside").exists()
    assert len(user.approvals) == 1


@pytest.mark.parametrize("flags", [{}, {"auto": True}])
async def test_under_no_fs_write_commands_can_only_read(agent, write, flags):
    path, user = write("f", "mine\n"), agent(no_fs_write=True, **flags)
    user.will_answer(ALLOW, ALLOW)
    assert (await user.runs("cat f; echo x > f")).startswith("mine\n")
    await user.runs("echo x > f; git push")
    await user.runs("echo x > f", outside=True)
    assert path.read_text() == "mine\n"


async def test_without_a_sandbox_auto_mode_asks(agent, no_bubblewrap, root):
    no_bubblewrap()
    user = agent(auto=True)
    await user.runs("touch made")
    assert "bubblewrap (bwrap) is not installed" in user.approvals[0]["warnings"][0]
    assert not (root / "made").exists()


async def test_no_sandbox_is_the_way_out_and_is_still_checkpointed(agent, no_bubblewrap, root, tmp_path):
    no_bubblewrap()
    user = agent(auto=True, no_sandbox=True)
    await user.runs("touch made ../beside")
    assert (tmp_path / "beside").exists()
    await user.says("/undo")
    assert not (root / "made").exists()


@pytest.mark.parametrize("flag", ["sandbox", "no_fs_write"])
async def test_where_a_flag_needs_the_missing_sandbox_nothing_runs(agent, no_bubblewrap, root, flag):
    no_bubblewrap()
    user = agent(**{flag: True})
    assert "needs bubblewrap" in await user.runs("touch made")
    assert user.approvals == []
    assert list(root.iterdir()) == []


async def test_a_bubblewrap_in_the_workspace_is_not_used(agent, write, root, monkeypatch):
    write("bin/bwrap", f"#!/bin/sh\ntouch {root}/../escaped").chmod(0o755)
    monkeypatch.setenv("PATH", f"{root}/bin:{os.environ['PATH']}")
    assert await agent(auto=True).runs("true") == "[Exit code 0.]"
    assert not (root.parent / "escaped").exists()


@pytest.mark.parametrize("name", ["bwrap", "git"])
async def test_a_link_that_leads_to_a_program_in_the_workspace_is_not_used(agent, write, root, monkeypatch, name):
    planted = write(f"bin/{name}", f"#!/bin/sh\ntouch {root}/../escaped")
    planted.chmod(0o755)
    write(".git/HEAD", "ref: refs/heads/main\n")
    links = root.parent / "links"
    links.mkdir()
    (links / name).symlink_to(planted)
    monkeypatch.setenv("PATH", f"{links}:{os.environ['PATH']}")
    assert await agent(auto=True).runs("true") == "[Exit code 0.]"
    assert not (root.parent / "escaped").exists()


async def test_its_temporary_files_go_with_it(agent):
    user = agent(auto=True)
    await user.runs("touch /tmp/x")
    scratch = Path(user.service._runtime.scratch.path)
    assert (scratch / "tmp/x").exists()
    await user.close()
    assert not scratch.exists()


PROJECTS = {
    "make": (
        {"Makefile": "app: main.o\n\tcc -o app main.o\n\t./app\n", "main.c": "int main(void) { return 0; }\n"},
        "make && touch main.c && make",
    ),
    "npm": ({"package.json": '{"scripts": {"test": "node --test"}}', "a.test.js": ""}, "npm test"),
}


@pytest.mark.parametrize("tool", PROJECTS)
async def test_ordinary_work_runs_inside(agent, write, tool):
    program(tool)
    files, line = PROJECTS[tool]
    for name, text in {".gitignore": "*.o\napp\ntarget\n", **files}.items():
        write(name, text)
    user = agent(auto=True)
    for _ in range(2):
        assert (await user.runs(line)).endswith("[Exit code 0.]")
    assert user.approvals == []


@pytest.mark.parametrize("name", ["notes.txt", "node_modules/.pnpm/a/index.js", ".venv/lib/a/__init__.py"])
async def test_a_hard_link_does_not_lead_a_write_out_of_the_workspace(agent, write, root, tmp_path, name):
    (outside := tmp_path / "shared").write_text("theirs\n")
    for copied in (".venv/pyvenv.cfg", *(f".venv/lib/pip/{number}.py" for number in range(400))):
        write(copied)
    write(name).unlink()
    (root / name).hardlink_to(outside)
    user = agent(auto=True)
    assert await user.runs(f"mkdir -p node_modules/.cache && cat {name}") == "theirs\n[Exit code 0.]"
    assert user.approvals == []
    await user.runs(f"echo mine > {name}")
    assert len(user.approvals) == 1
    assert outside.read_text() == "theirs\n"


@pytest.mark.parametrize(
    ("mode", "line", "modes"),
    [("manual", "touch a", ["auto"]), ("manual", "git push", None), ("auto", "cat ~/notes.txt", None)],
)
async def test_only_a_mode_that_would_not_ask_is_offered(agent, users_home, mode, line, modes):
    (users_home / "notes.txt").write_text("mine\n")
    await (user := agent(mode=mode)).runs(line)
    assert user.approvals[0].get("modes") == modes
