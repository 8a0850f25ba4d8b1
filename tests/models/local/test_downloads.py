"""Getting a model, against a hub of our own on loopback."""

import asyncio
import hashlib
import json
import shutil
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from gguf import GGUFReader, LlamaFileType

from agent_ls.models.local import converter
from agent_ls.models.local.catalog import DOWNLOADS
from agent_ls.models.local.conversion import convert
from agent_ls.models.local.to_gguf import write_gguf
from tests.support.processes import WORKER, children_running
from tests.support.tiny_model import tiny_model_files, write_tiny_model


class Hub(BaseHTTPRequestHandler):
    def log_message(self, *arguments):
        pass

    def do_GET(self):
        hub, path = self.server, self.path.partition("?")[0].removeprefix("/api/models")
        repository, _, name = path[1:].partition("/resolve/abc/")
        files = hub.repositories.get(repository, 404)
        if isinstance(files, int):
            self._send(files, b"{}")
        elif not name:
            siblings = [
                {
                    "rfilename": name,
                    "size": hub.claimed_sizes.get(name, len(data)),
                    "lfs": {"size": len(data), "pointerSize": 1, "sha256": hashlib.sha256(data).hexdigest()},
                }
                for name, data in files.items()
            ]
            self._send(200, json.dumps({"id": repository, "sha": "abc", "siblings": siblings}).encode())
        else:
            start = int(self.headers.get("Range", "bytes=0-")[6:-1])
            hub.fetched.append((name, start))
            self._send(206 if start else 200, files[name][start:], hub.mishaps.pop() if hub.mishaps else bytes)

    def _send(self, status, body, mishap=bytes):
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(mishap(body))


@pytest.fixture
def hub(monkeypatch, tmp_path):
    server = ThreadingHTTPServer(("127.0.0.1", 0), Hub)
    server.repositories, server.fetched, server.mishaps = {}, [], []
    server.claimed_sizes = {}
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
    monkeypatch.setenv("HOME", str(tmp_path / "user"))
    for name in ("HF_HOME", "HF_HUB_CACHE", "HF_HUB_OFFLINE", "HF_TOKEN", "XDG_CACHE_HOME"):
        monkeypatch.delenv(name, raising=False)
    yield server
    server.shutdown()
    server.server_close()


@pytest.fixture
def gguf(tmp_path):
    write_gguf(write_tiny_model(tmp_path / "tiny"), tmp_path / "tiny.gguf", lambda fraction: None)
    return (tmp_path / "tiny.gguf").read_bytes()


def test_a_broken_download_resumes_and_a_finished_one_needs_no_hub(cli, hub, gguf):
    hub.repositories["org/m"] = {"m-Q8_0.gguf": b"", "m-Q4_K_M.gguf": gguf, "mmproj-Q4_K_M.gguf": b""}
    hub.mishaps.append(lambda body: body[:10_000])
    broken = cli("--repl", "--model", "org/m")
    assert broken.returncode == 1
    assert "continues where it stopped" in broken.stdout
    assert "Downloading m-Q4_K_M.gguf" in cli("--repl", "--model", "org/m").stdout
    assert hub.fetched == [("m-Q4_K_M.gguf", 0), ("m-Q4_K_M.gguf", 10_000)]
    hub.repositories.clear()
    assert cli("--repl", "--model", "org/m").returncode == 0


@pytest.mark.parametrize("selector", ["", ":Q8_0"])
def test_a_drafter_or_another_companion_is_not_taken_for_the_model(cli, hub, gguf, selector):
    by_name = ["MTP/m-Q8_0-MTP.gguf", "mtp-m-Q4_K_M.gguf", "eagle3-m-Q8_0.gguf", "dflash-m-Q8_0.gguf", "imatrix.gguf"]
    hub.repositories["org/m"] = dict.fromkeys([*by_name, "z-MTP-Q8_0.gguf"], gguf) | {"m-draft-Q8_0.gguf": gguf[:100]}
    assert cli("--repl", "--model", f"org/m{selector}").returncode == 0
    assert hub.fetched == [("z-MTP-Q8_0.gguf", 0)]


def test_a_damaged_download_is_thrown_away(cli, hub, gguf, home):
    hub.repositories["org/m"] = {"a-Q4_K_M.gguf": b"", "a-Q8_0.gguf": gguf}
    hub.mishaps.append(lambda body: body[::-1])
    assert "checksum" in cli("--repl", "--model", "org/m:q8_0").stdout
    assert list(home.rglob("*.gguf*")) == []


def test_a_file_whose_name_leads_out_of_the_models_folder_is_not_fetched(cli, hub, gguf, tmp_path):
    strays = {"../a-Q4_K_M.gguf": gguf, f"{tmp_path}/b-Q4_K_M.gguf": gguf}
    hub.repositories["org/m"] = strays | {"m-Q8_0.gguf": gguf}
    assert cli("--repl", "--model", "org/m").returncode == 0
    assert hub.fetched == [("m-Q8_0.gguf", 0)]


def test_safetensors_are_converted_once(cli, hub, home):
    hub.repositories["org/m"] = tiny_model_files() | {"README.md": b"not needed"}
    first, second = cli("--repl", "--model", "org/m"), cli("--repl", "--model", "org/m")
    assert [(done.returncode, "Converting" in done.stdout) for done in (first, second)] == [(0, True), (0, False)]
    assert len(hub.fetched) == 4
    assert [path.name for path in home.rglob("*") if path.suffix in (".gguf", ".safetensors", ".part")] == ["m.gguf"]


def test_the_users_own_weights_are_kept(cli, tmp_path):
    folder = write_tiny_model(tmp_path / "mine")
    assert cli("--repl", "--model", str(folder)).returncode == 0
    assert (folder / "model.safetensors").exists()


def test_room_for_the_download_and_the_conversion_is_checked_first(cli, hub, tmp_path):
    hub.repositories["org/m"] = tiny_model_files()
    hub.claimed_sizes["model.safetensors"] = shutil.disk_usage(tmp_path).free // 2
    assert "of disk space" in cli("--repl", "--model", "org/m").stdout
    assert hub.fetched == []


def test_damaged_weights_leave_nothing_half_made(cli, home, tmp_path):
    weights = write_tiny_model(tmp_path / "mine") / "model.safetensors"
    weights.write_bytes(weights.read_bytes()[:-100])
    assert "damaged" in cli("--repl", "--model", str(weights.parent)).stdout
    assert [path for path in (home / "models").rglob("*") if path.is_file() and path.suffix != ".lock"] == []


async def test_a_cancelled_conversion_leaves_no_file_and_no_process(tmp_path):
    def cancel_once_begun(progress):
        if progress.fraction:
            converting.cancel()

    target = tmp_path / "out/m.gguf"
    converting = asyncio.create_task(convert("m", write_tiny_model(tmp_path / "m"), target, cancel_once_begun))
    await asyncio.wait([converting])
    assert converting.cancelled()
    assert [path for path in target.parent.iterdir() if path.suffix != ".lock"] == []
    assert children_running(WORKER) == []


def test_smollm3_is_written_under_its_own_name_and_without_a_start_token(tmp_path):
    write_gguf(write_tiny_model(tmp_path / "m", model_type="smollm3"), tmp_path / "m.gguf", lambda fraction: None)
    fields = GGUFReader(tmp_path / "m.gguf").fields
    assert fields["general.architecture"].contents() == "smollm3"
    assert fields["tokenizer.ggml.add_bos_token"].contents() is False


def test_a_large_model_is_quantised_with_progress(tmp_path, monkeypatch):
    monkeypatch.setattr(converter, "QUANTISE_FROM_BYTES", 0)
    result, stages = tmp_path / "m.gguf", []
    converter.convert(write_tiny_model(tmp_path / "m"), result, lambda stage, fraction: stages.append(stage))
    assert GGUFReader(result).fields["general.file_type"].contents() == LlamaFileType.MOSTLY_Q4_K_M
    assert stages.count("Quantising") > 5


def test_another_architecture_is_refused_before_its_weights_come(cli, hub):
    hub.repositories["org/m"] = tiny_model_files(model_type="gpt2")
    assert "Only the Llama and SmolLM3" in cli("--repl", "--model", "org/m").stdout
    assert hub.fetched == [("config.json", 0)]


def test_with_nobody_to_ask_nothing_is_downloaded(cli, hub):
    done = cli("--prompt", "hi")
    assert done.returncode == 2
    assert hub.fetched == []
    assert [offer.model in done.stderr for offer in DOWNLOADS] == [True] * len(DOWNLOADS)


def test_the_first_run_offers_a_choice_returns_to_it_and_remembers(cli, hub, gguf, tmp_path):
    (found := tmp_path / "user/.cache/llama.cpp/mine.gguf").parent.mkdir(parents=True)
    found.write_bytes(gguf + bytes(12_000_000))
    served, _, name = DOWNLOADS[2].model.rpartition("/")
    hub.repositories |= {DOWNLOADS[0].model: 403, served: {name: gguf}}
    screen = cli("--repl", stdin="2\n3\n").stdout
    assert screen.count("1  mine (12.0 MB, on this machine)") == 2
    assert screen.count("SmolLM3-3B (6.2 GB to download; recommended, tested)") == 1
    assert screen.count("untested") == 4
    assert "(HTTP 403): access is denied" in screen
    again = cli("--repl")
    assert again.returncode == 0
    assert "Which model" not in again.stdout
    assert name[:-5] in again.stdout


async def test_an_editor_is_asked_too_and_sees_the_progress(launch, hub, gguf):
    repository, _, name = DOWNLOADS[1].model.rpartition("/")
    hub.repositories[repository] = {name: gguf}
    editor = await launch("--provider", "local", "--style", "native", "--ctx-size", "256")
    editor.will_answer(lambda params: {"text": params["choices"][1]})
    await editor.says("hi")
    assert any(each.get("title", "").startswith(f"Downloading {name}") for each in editor.progress)
    assert [each["kind"] for each in editor.progress].count("begin") == [
        each["kind"] for each in editor.progress
    ].count("end")
