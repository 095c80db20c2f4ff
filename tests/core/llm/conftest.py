import os
import socket

import pytest


@pytest.fixture
def loopback_only(monkeypatch):
    """No key of the developer's is at hand, and a request for any other host fails before it is made."""
    for name in [name for name in os.environ if name.upper().endswith(("_KEY", "_TOKEN", "_PROXY", "_BASE", "_URL"))]:
        monkeypatch.delenv(name)
    foreign, resolve = [], socket.getaddrinfo

    def guarded(host, *arguments, **options):
        if host != "127.0.0.1":
            foreign.append(host)
            raise OSError(f"{host} is not loopback")
        return resolve(host, *arguments, **options)

    monkeypatch.setattr(socket, "getaddrinfo", guarded)
    yield
    assert foreign == []
