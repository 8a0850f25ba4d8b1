"""An unusable proxy stands in the way only where it would be used. Only the scripted server gets a request."""

import os

import httpx2
import pytest

from agent_ls.http_client import http_client
from tests.support.model_server import Reply

ELSEWHERE = "http://models.invalid/page"


@pytest.fixture(autouse=True)
def unusable_proxy(monkeypatch):
    for name in list(os.environ):
        if name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("ALL_PROXY", "socks4://127.0.0.1:1")


async def test_the_proxy_for_the_scheme_is_still_used(model, monkeypatch):
    monkeypatch.setenv("HTTP_PROXY", model.url.removesuffix("/v1"))
    model.pages[ELSEWHERE] = Reply([b"Through the proxy"])
    async with http_client(ELSEWHERE) as client:
        assert (await client.get(ELSEWHERE)).text == "Through the proxy"


async def test_a_host_in_no_proxy_is_spared_and_no_other_that_it_leads_to(monkeypatch):
    monkeypatch.setenv("NO_PROXY", "corp.invalid")
    async with http_client("http://corp.invalid") as client:
        assert client._transport_for_url(httpx2.URL("http://corp.invalid")) is client._transport
        transport = client._transport_for_url(httpx2.URL(ELSEWHERE))
        assert not isinstance(transport, httpx2.AsyncHTTPTransport)  # So nothing is sent below.
        with pytest.raises(httpx2.ProxyError, match="ALL_PROXY"):
            await client.get(ELSEWHERE)
