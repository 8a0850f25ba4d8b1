"""Makes every HTTP client, so that all of them work in a company's network.

httpx2 trusts the system's certificates, and obeys the proxy variables and `NO_PROXY`. It would send a request for this
machine to the proxy too.
"""

from typing import Any

import httpx2
from socksio import SOCKSError

from agent_ls.errors import UsageError, os_errors_as

_THIS_MACHINE = ("all://*localhost", "all://127.0.0.0/8", "all://[::1]", "all://0.0.0.0")


def http_client(url: str, **options: Any) -> httpx2.AsyncClient:
    """Gives a client for `url`, and for wherever that leads. The options are those of `httpx2.AsyncClient`."""
    with os_errors_as(UsageError, "Cannot read the certificates that SSL_CERT_FILE names"):
        try:
            return _Client(mounts=dict.fromkeys(_THIS_MACHINE), **options)
        except (ValueError, httpx2.InvalidURL) as error:
            if httpx2.URL(url).host not in ("localhost", "127.0.0.1", "::1"):
                # The library's message would show the address, which may hold a password.
                raise UsageError(
                    "HTTP_PROXY, HTTPS_PROXY or ALL_PROXY holds an address that cannot be used. "
                    "A proxy's address starts with http://, https://, socks5:// or socks5h://."
                ) from error
        # With a transport of its own, a client does not read the proxy variables.
        return _Client(transport=httpx2.AsyncHTTPTransport(), **options)


class _Client(httpx2.AsyncClient):
    async def send(self, request: httpx2.Request, **options: Any) -> httpx2.Response:
        try:
            return await super().send(request, **options)
        except SOCKSError as error:  # httpx2 lets it through when a proxy hangs up, as `ssh -D` does.
            raise httpx2.ProxyError("the SOCKS proxy did not connect", request=request) from error
