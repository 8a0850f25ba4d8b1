"""Proxies and certificates. Every server is one of ours on loopback, and only our proxies ever see another name."""

import asyncio
import gc
import os
import ssl
import subprocess
from contextlib import closing

import httpx2
import pytest

from agent_ls.errors import UsageError
from agent_ls.http_client import http_client
from tests.support.model_server import ModelServer, Reply, call, say
from tests.support.user import ALLOW

ELSEWHERE = "http://models.invalid"


@pytest.fixture(autouse=True)
def no_settings_of_this_machine(monkeypatch):
    for name in list(os.environ):
        if name.lower().endswith("_proxy") or name.startswith("SSL_CERT_"):
            monkeypatch.delenv(name)


@pytest.fixture
def proxy(monkeypatch):
    server = ModelServer()
    monkeypatch.setenv("HTTP_PROXY", server.url.removesuffix("/v1"))
    yield server
    server.stop()


async def copy(reader, writer):
    with closing(writer):
        while data := await reader.read(2**16):
            writer.write(data)


@pytest.fixture
async def socks(monkeypatch, model):
    """It leads every name to the scripted server, and hangs up once a test has set `is_up` to False."""

    async def serve(reader, writer):
        with closing(writer):
            await reader.readexactly(3)
            if server.is_up:
                writer.write(b"\x05\x00")
                *_, length = await reader.readexactly(5)
                await reader.readexactly(length + 2)
                writer.write(b"\x05\x00\x00\x01" + bytes(6))
                from_model, to_model = await asyncio.open_connection("127.0.0.1", model.server_port)
                await asyncio.gather(copy(reader, to_model), copy(from_model, writer))

    async with await asyncio.start_server(serve, "127.0.0.1", 0) as server:
        server.is_up = True
        monkeypatch.setenv("ALL_PROXY", f"socks5://127.0.0.1:{server.sockets[0].getsockname()[1]}")
        yield server


# httpcore2 leaves the socket of a failed handshake to the garbage collector.
@pytest.mark.filterwarnings("ignore::ResourceWarning")
async def test_a_model_is_reached_through_a_socks_proxy(start, model, socks):
    model.script(say("ok"))
    user = start(base_url=f"{ELSEWHERE}/v1")
    assert (await user.says("one")).text == "ok"
    socks.is_up = False
    assert "the SOCKS proxy did not connect" in (await user.says("two")).notices
    await user.close()
    gc.collect()


async def test_a_fetch_uses_the_proxy_only_beyond_this_machine(start, model, proxy):
    model.pages["/page"] = Reply([], 302, {"Location": f"{ELSEWHERE}/page"})
    proxy.pages[f"{ELSEWHERE}/page"] = Reply([b"Through the proxy"])
    model.script(call("http_fetch", url=model.url.replace("/v1", "/page")), say("ok"))
    user = start(allow_fetch=True)
    user.will_answer(ALLOW, ALLOW)
    await user.says("fetch")
    assert model.results == ["Through the proxy"]
    assert proxy.fetched == [f"{ELSEWHERE}/page"]


def test_a_hub_on_this_machine_is_not_reached_through_the_proxy(cli, model, proxy, monkeypatch):
    monkeypatch.setenv("HF_ENDPOINT", model.url.removesuffix("/v1"))
    monkeypatch.delenv("HF_HUB_OFFLINE", raising=False)
    assert "HTTP 404" in cli("--repl", "--model", "org/m").stdout
    assert proxy.fetched == []


@pytest.mark.parametrize(
    ("host", "is_direct"),
    [
        *((host, True) for host in ("localhost:1", "127.0.0.2", "[::1]:1", "a.corp.invalid", "10.1.2.3")),
        *((host, False) for host in ("models.invalid", "notlocalhost", "localhost.invalid")),
    ],
)
async def test_this_machine_and_the_hosts_in_no_proxy_are_reached_directly(proxy, monkeypatch, host, is_direct):
    monkeypatch.setenv("NO_PROXY", ".corp.invalid,10.0.0.0/8")
    async with http_client(ELSEWHERE) as client:  # Nothing is sent.
        assert (client._transport_for_url(httpx2.URL(f"http://{host}")) is client._transport) == is_direct


async def test_an_unusable_proxy_is_named_without_its_password_and_spares_this_machine(start, model, monkeypatch):
    monkeypatch.setenv("ALL_PROXY", "socks4://me:secret@127.0.0.1:1")
    with pytest.raises(UsageError, match="ALL_PROXY") as caught:
        http_client(ELSEWHERE)
    assert "secret" not in str(caught.value)
    model.script(say("ok"))
    assert (await start().says("hi")).text == "ok"


async def test_the_systems_certificates_are_trusted_and_no_others(start, model, tmp_path, monkeypatch):
    certificate, key = tmp_path / "certificate.pem", tmp_path / "key.pem"
    making = "openssl req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN=company"
    files = ["-addext", "subjectAltName=IP:127.0.0.1", "-out", certificate, "-keyout", key]
    subprocess.run([*making.split(), *files], check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    model.socket = context.wrap_socket(model.socket, server_side=True)
    url = model.url.replace("http:", "https:")
    assert "CERTIFICATE_VERIFY_FAILED" in (await start(base_url=url).says("hi")).notices
    systems = ssl.get_default_verify_paths()._replace(openssl_cafile=str(certificate))
    monkeypatch.setattr(ssl, "get_default_verify_paths", lambda: systems)
    model.script(say("ok"))
    assert (await start(base_url=url).says("hi")).text == "ok"
