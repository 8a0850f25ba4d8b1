"""What the guided style needs, from a real Ollama that is given only by its OpenAI-compatible address."""

import os
import shutil
import subprocess

import pytest

from agent_ls.models.endpoint import endpoint_for
from agent_ls.models.remote.model import RemoteModel
from agent_ls.ports import Message, Sample, ToolSpec
from agent_ls.protocol.events import TextDelta, ToolCall
from agent_ls.settings import load_settings
from tests.support.ports import answers, unused_port
from tests.support.requirements import program
from tests.support.user import until

# Ollama does not use the template in a GGUF file. This one leaves an assistant's last message open, as its own do.
TEMPLATE = """\
{{- range $i, $_ := .Messages }}{{ $last := eq (len (slice $.Messages $i)) 1 }}<|im_start|>{{ .Role }}
{{ if eq .Role "assistant" }}<think>

</think>
{{ .Content }}{{ if not $last }}<|im_end|>
{{ end }}{{ else }}{{ .Content }}<|im_end|>
{{ if $last }}<|im_start|>assistant
<think>

</think>
{{ end }}{{ end }}{{ end }}"""
WEATHER = ToolSpec(
    "weather",
    "Tell the weather.",
    {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"], "additionalProperties": False},
)


@pytest.fixture
async def ollama(real_model, tmp_path):
    command, host = program("ollama", "ollama"), f"127.0.0.1:{unused_port()}"
    environment = os.environ | {"HOME": str(tmp_path), "OLLAMA_HOST": host, "OLLAMA_NO_CLOUD": "1"}
    environment["OLLAMA_MODELS"] = str(tmp_path / "models")
    (tmp_path / "Modelfile").write_text(f'FROM {real_model}\nPARAMETER num_ctx 2048\nTEMPLATE """{TEMPLATE}"""\n')
    with subprocess.Popen(
        [command, "serve"], env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    ) as server:
        try:
            await until(lambda: answers(f"http://{host}/api/version"), 60)
            subprocess.run([command, "create", "small"], cwd=tmp_path, env=environment, capture_output=True, check=True)
            yield f"http://{host}/v1"
        finally:
            server.terminate()  # It then ends the process that holds the model.
    shutil.rmtree(tmp_path / "models")


@pytest.mark.timeout(300)
async def test_it_is_recognised_and_continues_chooses_and_calls(ollama):
    settings = load_settings({"base_url": ollama})
    model, question = RemoteModel(endpoint_for(settings, None), settings), [Message("user", "Name France's capital.")]
    try:
        await model.prepare(lambda progress: None)
        written = [part async for part in model.decoder.sample(question, Sample("It is", ["."], 5))]
        chances = await model.decoder.choose(question, "It is", [" Lyon", " Paris"])
        called = [part async for part in model.decoder.call([Message("user", "Is it raining in Oslo?")], [WEATHER])]
    finally:
        await model.close()
    assert model.info.window == 2048
    assert model.info.needs_guiding
    assert model.decoder.is_calibrated
    assert "Paris" in "".join(part.text for part in written if isinstance(part, TextDelta))
    assert chances[1] > 0.9
    assert [part.arguments for part in called if isinstance(part, ToolCall)] == [{"city": "Oslo"}]
