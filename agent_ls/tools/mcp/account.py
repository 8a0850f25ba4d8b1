"""The user's account at a server. The SDK speaks OAuth, and never opens a browser unless we tell it to."""

import os
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from urllib.parse import urlsplit

from mcp.client.oauth import (
    Challenge,
    OAuthApp,
    OAuthError,
    PreRegistrationRequiredError,
    RegisteredClient,
    ServerSettings,
    authorize_in_browser,
)

from agent_ls import posix
from agent_ls.errors import UsageError
from agent_ls.http_client import http_client
from agent_ls.settings import McpServer
from agent_ls.tools.mcp.failures import innermost, reason
from agent_ls.tools.mcp.token_store import TokenStore

SIGN_IN_SECONDS = 300


def uses_oauth(entry: McpServer) -> bool:
    """Credentials that the user has put into the entry are not replaced."""
    has_credentials = "authorization" in map(str.lower, entry.headers) or "@" in urlsplit(entry.url or "").netloc
    return bool(entry.url) and entry.oauth.enabled and not has_credentials


class Account:
    def __init__(self, entry: McpServer, store: TokenStore) -> None:
        self.challenge: Challenge | None = None
        """The server has said in it where to sign in, and for which scopes."""
        self._url, self._oauth, self._store = entry.url or "", entry.oauth, store
        self._settings = {self._url: self._settings_for(entry.oauth.issuer)}
        app = OAuthApp(
            "agent-ls", store=store, server_settings=self._settings, http_client_factory=lambda: http_client(self._url)
        )
        self.auth = app.auth(self._url, user_id="local")

    async def is_signed_in(self) -> bool:
        with suppress(OAuthError):
            return (await self.auth.status()).state == "authorized"
        return False

    async def sign_in(self, show: Callable[[str], None]) -> None:
        """Shows an address, and waits for the browser. Raises UsageError, whose message is a clause."""

        async def open_url(url: str) -> None:
            show(url)
            _open_in_a_browser(url)

        try:
            if self._oauth.client_id and not self._oauth.issuer:
                await self._find_the_issuer()
            await authorize_in_browser(self.auth, self.challenge, open_url=open_url, timeout=SIGN_IN_SECONDS)
        except PreRegistrationRequiredError as error:
            raise UsageError(
                f"{error.issuer} registers no clients by itself, so the entry needs oauth.client_id, "
                "or a token in its headers"
            ) from error
        except (OAuthError, ExceptionGroup) as error:
            raise UsageError(reason(innermost(error))) from error

    async def sign_out(self) -> bool:
        """Says whether the tokens were also revoked."""
        try:
            with suppress(OAuthError):  # A damaged store is erased all the same.
                return bool(await self.auth.get_tokens()) and await self.auth.delete_tokens()
            return False
        finally:
            self._store.erase()

    async def _find_the_issuer(self) -> None:
        issuer = (await self.auth.discover()).authorization_server.issuer
        if self._oauth.client_secret:  # The server must not choose who gets a secret.
            raise UsageError(f"oauth.client_secret is sent only to the oauth.issuer that you give, such as {issuer}")
        self._settings[self._url] = self._settings_for(issuer)

    def _settings_for(self, issuer: str | None) -> ServerSettings:
        oauth, client = self._oauth, None
        if oauth.client_id and issuer:
            client = RegisteredClient(issuer=issuer, client_id=oauth.client_id, client_secret=oauth.client_secret)
        # A client that the user has registered has an address that they can know beforehand.
        place = "localhost:{port}" if client else "127.0.0.1:{port}/{{issuer_hash}}"
        return ServerSettings(
            client=client,
            issuer=issuer,
            scopes=oauth.scopes,
            redirect_uri=f"http://{place.format(port=oauth.callback_port)}/callback",
            allow_fixed_redirect_uri=client is not None,
        )


def _open_in_a_browser(url: str) -> None:
    """A process of its own does it, because a browser may print, or block until it is closed."""
    # With TERM, a text browser would be tried, which nobody could see.
    environment = {name: value for name, value in os.environ.items() if name != "TERM"}

    def run() -> None:
        with suppress(OSError):  # The user has been shown the address.
            posix.run_unseen([sys.executable, "-I", "-m", "webbrowser", url], environment)

    threading.Thread(target=run, daemon=True).start()
