"""Helps to start another program's server on loopback."""

import socket
from contextlib import suppress

import httpx2


def unused_port():
    with socket.create_server(("127.0.0.1", 0)) as unused:
        return unused.getsockname()[1]


def answers(url):
    with suppress(httpx2.HTTPError):
        return httpx2.get(url).is_success
    return False
