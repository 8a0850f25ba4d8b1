import json
import os
import subprocess
import sys

import pytest

from agent_ls.doctor import llama, run_doctor
from agent_ls.models.local.to_gguf import write_gguf
from agent_ls.store.home import Home
from tests.support.model_server import ModelServer, fail, say
from tests.support.requirements import program
from tests.support.tiny_model import write_tiny_model

KEY = "sk-a-secret-of-the-user"
FAKE_LLAMA = """
from unittest.mock import MagicMock

print("A driver greets you.", flush=True)
__version__ = "1.2.3"
__getattr__ = lambda name: MagicMock()
llama_print_system_info = lambda: {system!r}
llama_supports_gpu_offload = lambda: {has_gpu}
"""


@pytest.fixture
def doctor(capsys):
    def doctor(**flags):
        status = run_doctor(flags)
        printed = capsys.readouterr()
        assert printed.err == ""
        assert "This check failed" not in printed.out
        return status, printed.out

    return doctor


@pytest.fixture
def fake_llama(tmp_path, monkeypatch):
    def fake_llama(source):
        (tmp_path / "fakes").mkdir()
        (tmp_path / "fakes/llama_cpp.py").write_text(source)
        monkeypatch.setenv("PYTHONPATH", str(tmp_path / "fakes"), prepend=os.pathsep)

    return fake_llama


@pytest.fixture
def gguf(tmp_path):
    write_gguf(write_tiny_model(tmp_path / "weights"), tmp_path / "tiny.gguf", lambda fraction: None)
    return tmp_path / "tiny.gguf"


def store(home, name, text):
    (home / name).parent.mkdir(parents=True, exist_ok=True)
    (home / name).write_text(text)


def found(level, report):
    return [line.split(None, 1)[1] for line in report.splitlines() if line.startswith(f"  {level} ")]


def test_a_sound_installation_passes_and_nothing_is_stored(cli, gguf, home):
    program("bwrap")
    done = cli("doctor", "--model", str(gguf), "--sandbox")
    assert done.returncode == 0
    assert done.stderr == ""
    assert not home.exists()
    for told in ("tiny in process, chosen by --model.", "knows its format", "bwrap works", "0 problems"):
        assert told in done.stdout
    assert (llama.processor_vectors() or "") in done.stdout.partition("CPU features: ")[2].partition("\n")[0]


def test_a_reader_that_leaves_causes_no_traceback(model):
    command = [sys.executable, "-m", "agent_ls", "doctor", "--base-url", model.url]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert process.stderr.read() == b""
        assert process.wait() == 0


def test_no_model_is_a_problem(doctor):
    status, report = doctor()
    assert status == 1
    assert found("problem", report) == ["No model is chosen."]


@pytest.mark.parametrize(("kept", "told"), [(0, "is not a GGUF model file"), (-2000, "corrupted or incomplete")])
def test_a_damaged_model_is_found(doctor, gguf, kept, told):
    gguf.write_bytes(gguf.read_bytes()[:kept])
    status, report = doctor(model=str(gguf))
    assert status == 1
    assert told in report
    assert "Download it again" in report


def test_what_llama_cpp_prints_stays_out_of_the_report(cli, gguf):
    gguf.write_bytes(gguf.read_bytes()[:-2000])
    assert cli("doctor", "--model", str(gguf)).stderr == ""


def test_a_repository_is_looked_for_on_this_machine_only(cli, gguf, home, model, monkeypatch):
    monkeypatch.setenv("HF_ENDPOINT", model.url)
    monkeypatch.setenv("AGENT_LS_MODEL", "some/thing")
    absent, offline = cli("doctor"), cli("doctor", "--offline")
    assert absent.returncode == 0
    assert offline.returncode == 1
    assert "is not on this machine" in absent.stdout
    (home / "models/some--thing").mkdir(parents=True)
    gguf.rename(home / "models/some--thing/tiny.gguf")
    present = cli("doctor", "--offline")
    assert present.returncode == 0
    assert "chosen by AGENT_LS_MODEL" in present.stdout
    assert model.fetched == []


def test_a_server_is_asked_for_its_list_and_no_more(doctor, model, home):
    store(home, "config.toml", f'base_url = "{model.url}"')
    status, report = doctor(model="scripted")
    assert status == 0
    assert model.fetched == ["/v1/models"]
    assert model.requests == []
    assert f"chosen by --model and base_url in {home / 'config.toml'}" in report
    assert "Give --model one of: scripted" in doctor(model="other")[1]


def test_a_key_alone_is_no_model(doctor, monkeypatch):
    monkeypatch.setenv("XAI_API_KEY", KEY)
    _, report = doctor()
    assert found("problem", report) == ["No model is chosen."]
    assert "A key is set for xai" in " ".join(report.split())


def test_a_server_that_is_down_is_a_problem(doctor):
    server = ModelServer()
    server.stop()
    status, report = doctor(base_url=server.url)
    assert status == 1
    assert "Start it, or correct --base-url." in report


def test_a_refused_key_is_named_and_never_shown(doctor, model, monkeypatch):
    monkeypatch.setenv("MY_KEY", KEY)
    monkeypatch.setenv("OPENAI_API_KEY", f"other-{KEY}")
    model.pages["/v1/models"] = fail(401, f"{KEY} is wrong \x1b]0;title\x07")
    status, report = doctor(base_url=model.url, api_key_env="MY_KEY")
    assert status == 1
    assert KEY not in report
    assert "\x1b" not in report
    assert "Check the key in MY_KEY." in report
    assert "Set: OPENAI_API_KEY, MY_KEY." in report


@pytest.mark.parametrize("flags", [{"provider": "xai", "api_key_env": KEY}, {"base_url": f"ftp://me:{KEY}@localhost"}])
def test_a_secret_in_the_wrong_place_is_not_repeated(doctor, flags):
    status, report = doctor(**flags)
    assert status == 1
    assert KEY not in report


@pytest.mark.parametrize(
    ("config", "told"),
    [("model = ", "not valid TOML"), ("version = 2", "newer agent-ls"), ("modle = 1", "Did you mean model?")],
)
def test_broken_settings_stop_only_the_check_of_the_model(doctor, home, model, config, told):
    store(home, "config.toml", config)
    status, report = doctor(base_url=model.url)
    (problem,) = found("problem", report)
    assert status == 1
    assert told in problem
    assert model.fetched == []
    assert "CPU features" in report
    assert "is writable" in report


def test_a_flag_does_not_hide_a_wrong_setting(doctor, home, model):
    store(home, "config.toml", "ctx_size = 1")
    assert "would not start: ctx_size in" in doctor(base_url=model.url, ctx_size=4096)[1]


@pytest.mark.parametrize(
    ("system", "has_gpu", "told", "warns"),
    [
        ("CPU : SSE3 = 1 | AVX2 = 0 | ", False, "This processor has AVX2 and the build does not", True),
        ("CUDA : ARCHS = 890 | CPU : AVX2 = 1 | ", True, "GPU: CUDA.", False),
        ("CUDA : ARCHS = 890 | CPU : AVX2 = 1 | ", False, "for CUDA, but finds no such GPU", True),
    ],
)
def test_the_build_is_compared_with_the_machine(fake_llama, monkeypatch, system, has_gpu, told, warns):
    monkeypatch.setattr(llama, "processor_vectors", lambda: "AVX2")
    fake_llama(FAKE_LLAMA.format(system=system.encode(), has_gpu=has_gpu))
    findings = list(llama.check_llama(Home.locate().wheels, is_needed=True))
    assert any(told in finding.text for finding in findings)
    assert any(finding.level == "warning" for finding in findings) == warns


@pytest.mark.parametrize(("compiler", "level"), [("sh", "ok"), ("no-such-compiler", "problem")])
def test_llama_cpp_that_is_not_built_is_a_problem_only_if_it_cannot_be(monkeypatch, tmp_path, compiler, level):
    monkeypatch.setattr(llama.building, "VERSION", "0.0.1")
    monkeypatch.setenv("CXX", compiler)
    monkeypatch.delenv("PIP_EXTRA_INDEX_URL", raising=False)
    assert [finding.level for finding in llama.check_llama(tmp_path, is_needed=True)] == [level]


@pytest.mark.parametrize(
    ("source", "told"),
    [("import os; os.kill(os.getpid(), 9)", "it was killed"), ("raise OSError('no libcuda')", "no libcuda")],
)
def test_a_build_that_does_not_start_matters_to_a_local_model(doctor, fake_llama, model, tmp_path, source, told):
    fake_llama(source)
    outcomes = [doctor(model=str(write_tiny_model(tmp_path / "tiny"))), doctor(base_url=model.url)]
    assert [(status, told in report) for status, report in outcomes] == [(1, True), (0, True)]


@pytest.mark.parametrize(
    ("script", "told"), [(None, "not installed"), ("echo 'uid map: denied' >&2; exit 1", "uid map: denied")]
)
def test_a_sandbox_that_fails_matters_when_it_is_asked_for(doctor, model, write, root, monkeypatch, script, told):
    if script:
        write("bwrap", f"#!/bin/sh\n{script}\n").chmod(0o755)
    monkeypatch.setenv("PATH", str(root))
    outcomes = [doctor(base_url=model.url, sandbox=True), doctor(base_url=model.url)]
    assert [(status, told in report) for status, report in outcomes] == [(1, True), (0, True)]


def test_each_damaged_or_newer_file_is_named(doctor, cli, model, home):
    model.script(say("hi"))
    cli("--base-url", model.url, "--prompt", "hello")
    store(home, "projects/sound/grants.json", '{"version": 1, "rules": []}')
    status, report = doctor(base_url=model.url)
    assert status == 0
    assert "Conversations: 1 file" in report
    assert "Standing answers: 1 file" in report
    (sound,) = home.glob("sessions/*.ndjson")
    store(home, "sessions/torn.ndjson", sound.read_text() + '{"seq": 9')
    store(home, "sessions/later.ndjson", json.dumps({"format": "agent-ls-conversation", "version": 2}))
    store(home, "sessions/odd\x1b[2J\n.ndjson", "text")
    store(home, "projects/cut/grants.json", '{"rules": [')
    store(home, "projects/later/grants.json", '{"version": 2}')
    status, report = doctor(base_url=model.url)
    expected = [
        "later was stored by a newer",
        r"odd\x1b[2J\n.ndjson is not a stored conversation",
        "torn.ndjson opens without 1 line",
        "cut/grants.json is damaged",
        "later/grants.json is damaged, or from a newer",
    ]
    assert status == 1
    assert all(told in text for told, text in zip(expected, found("problem", report), strict=True))


@pytest.mark.parametrize("blocked", ["", "sessions"])
def test_a_folder_that_cannot_be_written_is_named_once(doctor, model, home, blocked):
    store(home, blocked, "a file")
    status, report = doctor(base_url=model.url)
    assert status == 1
    assert found("problem", report) == [f"Cannot store anything in {home / blocked}: not a directory."]


@pytest.mark.parametrize(
    ("entry", "status", "finding"),
    [
        ({"command": "no-such-mcp"}, 1, "there is no program no-such-mcp"),
        ({"command": "sh", "args": ["${NEVER_SET}"]}, 1, "the variable NEVER_SET is not set"),
        ({"command": "sh", "cwd": "/no/such"}, 1, "there is no folder /no/such"),
        ({"command": "sh"}, 0, "notes has its program"),
    ],
)
def test_an_mcp_servers_entry_is_checked(doctor, model, tmp_path, entry, status, finding):
    (listed := tmp_path / "mcp.json").write_text(json.dumps({"mcpServers": {"notes": entry}}))
    found, report = doctor(base_url=model.url, mcp_servers=str(listed))
    assert found == status
    assert finding in report
