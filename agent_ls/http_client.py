"""Makes every HTTP client, so that all of them work in a company's network.

httpx2 trusts the system's certificates, and obeys the proxy variables and `NO_PROXY`. It would send a request for this
machine to the proxy too.
"""

from contextlib import suppress
from typing import Any

import httpx2
from socksio import SOCKSError

from agent_ls.errors import UsageError, os_errors_as

_THIS_MACHINE = ("all://*localhost", "all://127.0.0.0/8", "all://[::1]", "all://0.0.0.0")
# The library's message would show the address, which may hold a password.
_UNUSABLE = (
    "HTTP_PROXY, HTTPS_PROXY or ALL_PROXY holds an address that cannot be used. "
    "A proxy's address starts with http://, https://, socks5:// or socks5h://."
)


def http_client(url: str, **options: Any) -> httpx2.AsyncClient:
    """Gives a client for `url`, and for wherever that leads. The options are those of `httpx2.AsyncClient`."""
    with os_errors_as(UsageError, "Cannot read the certificates that SSL_CERT_FILE names"):
        with suppress(ValueError, httpx2.InvalidURL):
            return _Client(mounts=dict.fromkeys(_THIS_MACHINE), **options)
        # It is private, so a later httpx2 that lacks it must not break the usual case above.
        from httpx2._utils import get_environment_proxies

        # httpx2 fails on any unusable proxy, needed or not. With a transport of its own, a client reads none.
        proxies = get_environment_proxies() | dict.fromkeys(_THIS_MACHINE)
        mounts = {pattern: _through(address) if address else None for pattern, address in proxies.items()}
        client = _Client(transport=httpx2.AsyncHTTPTransport(), mounts=mounts, **options)
    if isinstance(client._transport_for_url(httpx2.URL(url)), _UnusableProxy):
        raise UsageError(_UNUSABLE)
    return client


def _through(proxy: str) -> httpx2.AsyncBaseTransport:
    try:
        return httpx2.AsyncHTTPTransport(proxy=proxy)
    except (ValueError, httpx2.InvalidURL):
        return _UnusableProxy()


class _UnusableProxy(httpx2.AsyncBaseTransport):
    """A redirect may lead to a host that needs it, and must not go round it."""

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        raise httpx2.ProxyError(_UNUSABLE, request=request)


class _Client(httpx2.AsyncClient):
    async def send(self, request: httpx2.Request, **options: Any) -> httpx2.Response:
        try:
            return await super().send(request, **options)
        except SOCKSError as error:  # httpx2 lets it through when a proxy hangs up, as `ssh -D` does.
            raise httpx2.ProxyError("the SOCKS proxy did not connect", request=request) from error
