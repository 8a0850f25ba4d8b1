"""Says why a server did not start, or did not answer."""

import ssl

import httpx2
from mcp.client.oauth import OAuthError
from mcp.shared.exceptions import ConnectionClosedError, SessionNotFoundError
from pydantic import ValidationError

from agent_ls.errors import validation_problems
from agent_ls.tools.mcp.transport import Transport
from agent_ls.wording import one_line
from agent_ls.workspace.secrets import mask_all_known


def innermost(error: BaseException) -> BaseException:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return error


def reason(error: BaseException | None, transport: Transport | None = None) -> str:
    """Gives a clause. Without an error, the server has gone between two requests."""
    clause = one_line(mask_all_known(_clause(error, transport)), 300).rstrip(".")
    return f"{clause}, with HTTP status {transport.refusal}" if transport and transport.refusal else clause


def last_words(transport: Transport) -> str:
    """Gives what the program has printed, to follow a sentence."""
    lines = transport.stderr.last_lines
    return "\n  ".join([" It printed:", *lines]) if lines else ""


def may_have_had_an_effect(error: BaseException, transport: Transport) -> bool:
    """Tells whether the server may have acted on a request that has no answer."""
    if isinstance(error, SessionNotFoundError | OAuthError) or _was_never_sent(error):
        return False
    return isinstance(error, ConnectionClosedError | TimeoutError | ValidationError) or (transport.refusal or 0) >= 500


def _was_never_sent(error: BaseException) -> bool:
    cause = error.__cause__
    # A GET that fails was an attempt to resume the answer to a request that did arrive.
    return isinstance(cause, httpx2.ConnectError | httpx2.ConnectTimeout) and cause.request.method == "POST"


def _clause(error: BaseException | None, transport: Transport | None) -> str:
    cause = error.__cause__ if error else None
    match error:
        case ConnectionClosedError() if cause:
            return _clause(cause, transport)
        case None | ConnectionClosedError():
            return "its program ended" if transport and transport.kind == "stdio" else "the connection was closed"
        case SessionNotFoundError():
            return "it has ended the session"
        case httpx2.ConnectError() | httpx2.ConnectTimeout():
            return f"it cannot be reached: {str(error) or 'no answer'}"
        case httpx2.HTTPStatusError():
            return f"it answered with HTTP status {error.response.status_code}"
        case httpx2.RequestError():
            return f"the connection broke: {type(error).__name__}"  # Its text may quote a header.
        case ValidationError():
            return f"its answer is malformed: {validation_problems(error)}"
        case OAuthError():
            detail = error.description or (str(cause) if isinstance(cause, httpx2.ConnectError | ssl.SSLError) else "")
            return f"{error}: {detail}" if detail else str(error)
    return str(error) or type(error).__name__
