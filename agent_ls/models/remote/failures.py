"""Turns a server's refusal into one sentence, and says whether and when to try again."""

import json
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime

from agent_ls.errors import ContextOverflow, ModelError
from agent_ls.models.endpoint import Endpoint
from agent_ls.protocol.base import well_formed

_OVERFLOW = re.compile(
    "context_length_exceeded|exceed_context_size|maximum context length|prompt (is )?too long|maximum prompt length|"
    "exceeds the (maximum number of tokens|context (length|window))|context size has been exceeded|"
    r"trying to keep the first \d+ tokens|n_keep \(\d+\) >= n_ctx|greater than the context length"
)
"""These spare the trials in `mending.py`, which cannot be made at all once an answer has begun."""
_NO_MONEY = re.compile("insufficient[_ ](quota|balance|credits)|credit balance|spend(ing)?[_ ]limit|usage limits")
_BAD_KEY = re.compile("(invalid|incorrect)[_ ](x-)?api[_ -]key|api[_ ]key[_ ](not valid|invalid)|authentication_error")
_NO_MODEL = re.compile(
    r"model_not_found|invalid[_ ]model|not a valid model|model.{0,80}(not found|not exist|decommission)"
)
_TRANSIENT = re.compile("overloaded|rate[_ ]limit|server_error|api_error|unavailable|try again")
_ERROR_FIELDS = ("response", "error", "message", "detail")


class TransientFailure(ModelError):
    """The failure may pass, so the request is worth another try."""

    def __init__(self, message: str, wait_seconds: float | None = None) -> None:
        super().__init__(message)
        self.wait_seconds = wait_seconds


class ServerFault(TransientFailure):
    """The server has failed on this request. Some answer so to one that is too long."""


class BadRequest(ModelError):
    """Something in the request is not to the server's liking."""


class NotFound(BadRequest):
    """A 404 that does not blame the model. OpenRouter answers so when no host of a model takes tools, or images."""


class UnknownModel(ModelError):
    """The server does not have the model, or the page."""


class DefaultGone(ModelError):
    """The provider no longer has the model that agent-ls takes by default."""

    def __init__(self, problem: str, names: list[str]) -> None:
        super().__init__(f"{problem} Pick one with /model or --model: {', '.join(names)}")
        self.problem = problem
        self.names = names


class BadKey(ModelError):
    """The server does not accept the key."""


class Unreachable(ModelError):
    """Nothing answers at the address that the user gave."""


class NoNetwork(TransientFailure):
    """Nothing answers at a provider's own address."""


def failure(endpoint: Endpoint, body: str, status: int | None, headers: Mapping[str, str]) -> ModelError:
    """`status` is None for an error inside a stream that gives no code."""
    body = body.replace(endpoint.key, "[key]") if len(endpoint.key) > 3 else body
    answered = f"answered {status}" if status else "answered"
    said = f"The server at {endpoint.host} {answered}: {_error_text(body)}."
    # OpenRouter's moderation quotes the user's text beside its message.
    signs = (said if status == 403 else body).lower()
    if _OVERFLOW.search(signs):
        return ContextOverflow(said)
    if status == 402 or _NO_MONEY.search(signs):
        return ModelError(f"{said} The account has run out of credit: add some, or switch with /model.")
    if status == 401 or (status == 403 and not endpoint.key) or _BAD_KEY.search(signs):
        return BadKey(f"{said} Check the key in {endpoint.key_variable}.")
    if _NO_MODEL.search(signs):
        return UnknownModel(said)
    if status == 404:
        return NotFound(said)
    if "--jinja" in signs:  # It comes as a 500, which no retry cures.
        return ModelError(f"{said} Start llama-server with --jinja.")
    is_transient = (status in (408, 409, 429, 500) or status > 501) if status else _TRANSIENT.search(signs)
    if headers.get("x-should-retry", "true" if is_transient else "false") == "true":
        kind = ServerFault if status in (None, 500) else TransientFailure
        return kind(said, _wait_asked_for(body, headers))
    return BadRequest(said) if status in (None, 400, 413, 422) else ModelError(said)


def is_busy(error: ModelError) -> bool:
    """Such a failure says nothing about what was asked for, so that is worth asking for later."""
    return isinstance(error, TransientFailure) and not isinstance(error, ServerFault)


def _wait_asked_for(body: str, headers: Mapping[str, str]) -> float | None:
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        if re.fullmatch(r"\d+(\.\d+)?", headers.get(name, "")):
            return float(headers[name]) * unit
    with suppress(ValueError, OverflowError):
        return max(0, parsedate_to_datetime(headers.get("retry-after", "")).timestamp() - time.time())
    delay = re.search(r'"retryDelay":\s*"(\d+(?:\.\d+)?)s"', body)  # Gemini
    return float(delay[1]) if delay else None


def _error_text(body: str) -> str:
    try:
        found: object = json.loads(body)
    except (ValueError, RecursionError):
        found = body
    found = found[0] if isinstance(found, list) and found else found
    while isinstance(found, dict) and any(map(found.get, _ERROR_FIELDS)):
        found = next(found[key] for key in _ERROR_FIELDS if found.get(key))
    return " ".join(well_formed(str(found)).split())[:500].rstrip(".") or "no reason given"
