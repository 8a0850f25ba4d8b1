"""An edit through a real llama-server, on the test model."""

import subprocess

import pytest

from agent_ls.models.endpoint import endpoint_for
from agent_ls.models.remote.decoding.constraining import GrammarServer, SchemaServer
from agent_ls.models.remote.decoding.continuing import LlamaServer
from agent_ls.models.remote.model import RemoteModel
from agent_ls.ports import Message
from agent_ls.settings import load_settings
from tests.support.gateway import gateway
from tests.support.ports import answers, unused_port
from tests.support.requirements import program
from tests.support.user import until

# The test model is too small to find the form of a call by itself.
REQUEST = """Change the port in @port.py to 8080. Answer only with a call in this form, starting with the tag:
<tool_call>
{"name": "edit_file", "arguments": {"path": "...", "old_string": "...", "new_string": "..."}}
</tool_call>"""


async def choice_on(url, provider=None):
    """The guided steps themselves would take minutes on this build, which uses no vector instructions."""
    settings = load_settings({"provider": provider, "base_url": url, "style": "guided"})
    model = RemoteModel(endpoint_for(settings, None), settings)
    try:
        await model.prepare(lambda progress: None)
        question = [Message("user", "Name France's capital.")]
        _, paris = await model.decoder.choose(question, "It is", [" Lyon", " Paris"])
        return type(model.decoder.continuer), model.decoder.is_calibrated, paris > 0.9
    finally:
        await model.close()


@pytest.mark.timeout(600)
async def test_an_edit_task_and_a_guided_choice(start, real_model, write):
    port = unused_port()
    command = [
        program("llama-server", "llama-server"),
        "--model",
        real_model,
        "--port",
        str(port),
        "-c",
        "4096",
        "-np",
        "1",
    ]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        try:
            await until(lambda: answers(f"http://127.0.0.1:{port}/health"), 100)
            path = write("port.py", "PORT = 80\n")
            url = f"http://127.0.0.1:{port}"
            user = start(
                provider="llama-server",
                base_url=url,
                max_steps=1,
                auto=True,
                temperature=0,
                reasoning="off",
                style="native",
            )
            user.patience = 280
            turn = await user.says(REQUEST)
            choices = [await choice_on(url, "llama-server")]
            for offers in (["grammar", "logprobs"], ["schema", "logprobs"]):
                with gateway(url, offers) as narrowed:
                    choices.append(await choice_on(narrowed))
        finally:
            server.kill()
    assert path.read_text().strip() == "PORT = 8080", turn
    assert turn.of("status")[-1]["contextWindow"] == 4096, turn
    assert turn.of("reasoning_delta") == []
    assert choices == [(LlamaServer, True, True), (GrammarServer, False, True), (SchemaServer, False, True)]
