"""One-shot turns, the plain REPL on pipes, and settings."""

import json
import signal
import subprocess
import sys

import pytest

from agent_ls.errors import UsageError
from agent_ls.models.endpoint import endpoint_for
from agent_ls.settings import Settings, flag_name, load_settings, remember_setting
from agent_ls.store.home import Home
from tests.support.model_server import Reply, call, delta, edit, fail, read, say, stall


@pytest.fixture
def agent(cli, model):
    return lambda *flags, **more: cli("--base-url", model.url, *flags, **more)


def test_the_answer_alone_is_on_stdout(agent, model, write):
    path = write("f", "a\n")
    model.script(read("f"), edit("f", "a", "b"), say("Done \x1b[?10", "49h[/]"))
    done = agent("--auto", "--prompt", "edit")
    assert done.returncode == 0
    assert done.stdout == "Done [/]\n"
    assert path.read_text() == "b\n"
    assert "● edit_file f\n--- a/f" in done.stderr


def test_json_prints_the_events_and_the_prompt_may_be_piped(agent, model):
    model.script(say("hi"))
    done = agent("--no-interactive", "--json", stdin="größer\r\nals\r\n".encode("utf-16"))
    events = [json.loads(line) for line in done.stdout.splitlines()]
    assert {"type": "text_delta", "text": "hi"} in events
    assert events[-1]["stopReason"] == "end_turn"
    assert model.dialogue == [("user", "größer\nals")]


@pytest.mark.parametrize(("flags", "status"), [((), 3), (("--allow", "filesystem_write"), 0), (("--auto",), 0)])
def test_with_nobody_to_ask_the_answer_is_no(agent, model, root, flags, status):
    model.script(call("write_file", path="f", content=""), say("ok"))
    done = agent(*flags, "--prompt", "write", stdin="y\n")
    assert done.returncode == status
    assert (root / "f").exists() == (status == 0)
    assert ("--allow filesystem_write" in done.stderr) == (status == 3)


@pytest.mark.parametrize("reply", [fail(500, "boom"), Reply([delta("length", content="cut")])])
def test_a_failed_turn_exits_with_1(agent, model, reply):
    model.script(reply)
    assert agent("--prompt", "hi").returncode == 1


def test_an_interrupted_turn_exits_with_130(model, root):
    model.script(stall("so far\n"))
    command = [sys.executable, "-m", "agent_ls", "--base-url", model.url, "--prompt", "hi"]
    with subprocess.Popen(command, cwd=root, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        assert process.stdout.readline() == b"so far\n"
        process.send_signal(signal.SIGINT)
    assert process.returncode == 130


def test_no_save_stores_nothing(agent, model, home):
    model.script(call("write_file", path="f", content="x"), say("ok"))
    assert agent("--no-save", "--auto", "--prompt", "write").returncode == 0
    assert not home.exists()


@pytest.mark.parametrize(
    ("flags", "told"),
    [
        ("--bogus", "Unrecognized arguments: --bogus"),
        ("--ctx-size many", "--ctx-size cannot be 'many'"),
        ("--temperature nan", "--temperature cannot be"),
        ("--allow all", "--allow cannot be 'all'"),
        ("--base-url localhost:1", "must look like http://"),
        ("--provider openai-compat", "needs --base-url"),
        ("--system-file missing.txt", "missing.txt: no such file"),
        ("--root missing", "missing is not a folder"),
        ("--model models/missing.gguf", "There is no model at 'models/missing.gguf'"),
        ("--model broken.gguf", "broken.gguf is not a GGUF model file"),
        ("--base-url http://127.0.0.1:1/v1 --resume last", "no stored conversation"),
    ],
)
def test_a_wrong_flag_gets_one_sentence(cli, write, flags, told):
    write("broken.gguf", "<html>")
    done = cli("--prompt", "hi", *flags.split())
    assert done.returncode == 2
    assert done.stdout == ""
    assert done.stderr.count("\n") == 1
    assert told in done.stderr


@pytest.mark.parametrize(
    ("answers", "after"),
    [
        ("y\r\n", "A\nb\nC\n"),
        ("\nwhat\nYES\n", "A\nb\nC\n"),
        ("n\n", "a\nb\nc\n"),
        ("", "a\nb\nc\n"),
        ("h\nn\ny\n", "a\nb\nC\n"),
    ],
)
def test_the_repl_shows_the_diff_and_takes_piped_answers_in_order(agent, model, write, answers, after):
    path = write("f", "a\nb\nc\n")
    model.script(read("f"), edit("f", "a\nb\nc", "A\nb\nC"), say("ok"))
    done = agent("--repl", stdin=f"edit\n{answers}")
    assert done.returncode == 0
    assert path.read_text() == after
    assert "-a\n+A\n b\n-c\n+C\n" in done.stdout
    assert "\x1b" not in done.stdout


def test_the_repl_takes_notes_and_standing_answers(agent, model, root):
    model.script(*(call("write_file", path=name, content="") for name in "abc"), call("delete", path="b"))
    model.script(call("delete", path="c"), say("ok"))
    agent("--repl", stdin="go\nn: not that: one\na\nauto\n")
    assert json.loads(model.results[0])["note"] == "not that: one"
    assert [result.split()[0] for result in model.results[1:]] == ["Created", "Created", "Deleted", "Deleted"]


def test_an_approval_hides_nothing(agent, model):
    model.script(call("run_command", command="rm f #\r\x1b[2Kls"), say("ok"))
    assert "rm f #\\r\\x1b[2Kls" in agent("--repl", "--allow-shell", stdin="go\nn\n").stdout


def test_the_repl_says_how_to_resume_and_replays(agent, model):
    model.script(say("first answer"), say("ok"))
    goodbye = agent("--repl", stdin='\n"""\none\n\ntwo\n"""\n/exit\nnever sent\n').stdout.splitlines()[-1]
    resumed = agent("--repl", *goodbye.split()[-2:], stdin='more\n"""\nunfinished')
    assert "> one\n\ntwo\nfirst answer\n" in resumed.stdout
    assert model.dialogue == [("user", "one\n\ntwo"), ("assistant", "first answer"), ("user", "more")]


@pytest.fixture
def configure(home):
    def configure(content):
        home.mkdir(exist_ok=True)
        (home / "config.toml").write_bytes(content if isinstance(content, bytes) else content.encode())
        return Home.locate()

    return configure


def test_settings_take_precedence_in_order(configure, monkeypatch):
    configure('ctx-size = 1000\r\nmax_steps = 1\r\nthreads = 1\r\nstyle = " Native"\r\n'.encode("utf-16"))
    for name in ("CTX_SIZE", "MAX_STEPS", "THREADS"):
        monkeypatch.setenv(f"AGENT_LS_{name}", "500")
    settings = load_settings({"ctx_size": "3000"}, {"ctxSize": 2000, "maxSteps": 2})
    assert settings.ctx_size == 3000
    assert settings.max_steps == 2
    assert settings.threads == 500
    assert settings.style == "native"


def test_a_model_and_its_server_go_together(configure):
    configure('base_url = "http://127.0.0.1:1"\nmodel = "big"')
    assert endpoint_for(load_settings({}), "big").url == "http://127.0.0.1:1/v1"
    assert endpoint_for(load_settings({"model": "x.gguf"}), "x.gguf") is None
    assert load_settings({"provider": "local"}).model is None
    configure('model = "x.gguf"')
    assert load_settings({"base_url": "http://127.0.0.1:1/v1"}).model is None


@pytest.mark.parametrize(
    ("content", "told"),
    [
        ("modle = 'x'", "Did you mean model"),
        ("auto = ", "not valid TOML.*"),
        ("version = 2", "newer"),
        ("auto = 7", "auto in"),
    ],
)
def test_a_wrong_settings_file_is_named(configure, content, told):
    configure(content)
    with pytest.raises(UsageError, match=told) as raised:
        load_settings({})
    assert "config.toml" in str(raised.value)


@pytest.mark.parametrize("version", [b"1", b"1.0", b'"1"'])
def test_the_version_of_the_settings_file_may_be_written_in_several_ways(configure, version):
    configure(b"version = " + version + b"\nmax_steps = 7\n")
    assert load_settings({}).max_steps == 7


def test_remembering_a_model_keeps_the_settings_file(configure):
    home = configure(b"\xef\xbb\xbf# mine\r\nauto = true\r\n")
    remember_setting(home, "model", "a/b")
    assert home.settings_file.read_bytes() == b'\xef\xbb\xbf# mine\r\nauto = true\r\nmodel = "a/b"\r\n'


def test_help_is_short_and_says_where_the_rest_is(cli):
    short, whole = cli("--help").stdout, cli("--help-all").stdout
    assert len(short.splitlines()) <= 48
    assert "--help-all" in short
    assert "--exec-arg" not in short
    assert [name for name in Settings.model_fields if flag_name(name) not in whole] == []
