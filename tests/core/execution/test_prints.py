"""What a handler prints is masked, since notebooks are committed with their outputs."""

import logging
import sys
import threading

import pytest

from flows import LOOK, step
from urirepair_magic import Route, Workbench

TOKEN = "t0ken-of-the-shop"


@pytest.fixture(autouse=True)
def token(monkeypatch):
    monkeypatch.setenv("SHOP_LOGIN", TOKEN)


def run(handler, **options):
    bench = Workbench(routes=[Route(LOOK, handler, hidden={"key": "SHOP_LOGIN"})])
    return bench.run(step("a", LOOK, **options), execute=True)


def test_secrets_are_masked_on_any_thread_and_only_while_a_flow_runs(capsys, monkeypatch):
    monkeypatch.setenv("OTHER_API_KEY", "0ther-secret")
    log = logging.Logger("shop")
    log.addHandler(logging.StreamHandler(sys.stderr))  # It holds the stream from before the run.

    def look(key):
        print("key", key, "0ther-secret")
        assert capsys.readouterr().out == "key __hidden__ __hidden__\n"  # At once.
        thread = threading.Thread(target=log.error, args=[key])
        thread.start()
        thread.join()

    assert run(look).ok
    print(TOKEN)
    assert tuple(capsys.readouterr()) == (f"{TOKEN}\n", "__hidden__\n")


def test_a_handler_that_outlasts_its_timeout_is_still_masked(capsys):
    may_go_on, has_printed = threading.Event(), threading.Event()

    def look(key):
        may_go_on.wait()
        print(key)
        has_printed.set()

    assert not run(look, timeout_ms=50).ok
    may_go_on.set()
    has_printed.wait()
    assert capsys.readouterr().out == "__hidden__\n"
