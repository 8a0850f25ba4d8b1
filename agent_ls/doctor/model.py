"""Checks which model would be used and why, and whether it is there. Nothing is downloaded or generated."""

import asyncio
from collections.abc import Mapping
from typing import Any

from agent_ls.doctor.llama import check_model_file
from agent_ls.doctor.report import Finding, Findings, fine, problem, warning
from agent_ls.errors import ModelError, UsageError
from agent_ls.models import hosted
from agent_ls.models.endpoint import Endpoint, endpoint_for
from agent_ls.models.local.conversion import read_config
from agent_ls.models.local.source import ModelSource
from agent_ls.models.remote.failures import BadKey, NoNetwork, UnknownModel, Unreachable
from agent_ls.models.remote.model import RemoteModel
from agent_ls.settings import Settings
from agent_ls.settings.loading import load_with_origins
from agent_ls.store.home import Home
from agent_ls.wording import one_line, plural


def may_run_locally(settings: Settings | None) -> bool:
    try:
        return settings is None or endpoint_for(settings, settings.model) is None
    except UsageError:
        return False


def check_model(settings: Settings | None, flags: Mapping[str, Any], home: Home) -> Findings:
    if settings is None:  # A guess could send a key to a provider that the settings rule out.
        yield warning("Not checked, because the settings do not load.")
        return
    endpoint = endpoint_for(settings, settings.model)
    _, origin_of = load_with_origins(flags)
    origins = " and ".join(origin_of[field] for field in ("model", "provider", "base_url") if getattr(settings, field))
    if endpoint:
        name = endpoint.model or "The first model"
        yield fine(f"{name} at {endpoint.host} ({endpoint.provider.name}), chosen by {origins}.")
        yield asyncio.run(_ask_server(endpoint, settings))
    elif settings.model:
        source = ModelSource.parse(settings.model, home.models)
        yield fine(f"{source.name} in process, chosen by {origins}.")
        yield _check_source(source, settings.offline)
    else:
        remedy = "Run agent-ls --repl, which offers some; or set --model, --provider or --base-url."
        if names := list(hosted.offers(settings)):
            remedy += f" A key is set for {', '.join(names)}, but a key alone chooses nothing."
        yield problem("No model is chosen.", remedy)


async def _ask_server(endpoint: Endpoint, settings: Settings) -> Finding:
    model = RemoteModel(endpoint, settings)
    try:
        names = await model.probe()
    except UnknownModel:  # The list itself was not found.
        names = []
    except ModelError as error:
        has_advice = isinstance(error, Unreachable | NoNetwork | BadKey)
        return problem(str(error), "" if has_advice else "Check the server and its address, and try again.")
    finally:
        await model.close()
    answers = f"The server at {model.endpoint.host} answers"
    if not names:
        return warning(f"{answers}, but lists no model.", "Check that it has one, and that --base-url ends in /v1.")
    if not endpoint.model:
        return fine(f"{answers}. Its first model is {names[0]}.")
    if endpoint.model.removesuffix(":latest") in names:
        return fine(f"{answers}, and has this model among {plural(len(names), 'model')}.")
    # Ollama lists all that it has. Others take aliases, or like llama-server ignore the name.
    finding = problem if endpoint.provider.api == "ollama" else warning
    remedy = f"Give --model one of: {one_line(', '.join(names), 500)}"
    return finding(f"{answers}, but does not list {endpoint.model}.", remedy)


def _check_source(source: ModelSource, offline: bool) -> Finding:
    path = source.on_this_machine()
    if path is None:
        absence = f"{source.repository} is not on this machine"
        if offline:
            return problem(f"{absence}, and --offline forbids a download.", "Run agent-ls once without --offline.")
        return warning(f"{absence}.", "The first message downloads it, if the hub has it.")
    if path.is_dir():
        read_config(path)
        return fine(f"{path} holds safetensors, which are converted once.")
    return check_model_file(path)
