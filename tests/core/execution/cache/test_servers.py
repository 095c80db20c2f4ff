"""A step that may reach a server runs again, and one that only seems to is reused."""

import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from experiments import PRELUDE, Cells, ran, why
from flows import LOOK, step
from urirepair_magic import Route, Workbench

pytestmark = pytest.mark.slow


def test_a_step_that_connects_somewhere_is_never_reused():
    with socket.create_server(("127.0.0.1", 0)) as server:
        cells = Cells("import socket\ndef look(port): socket.create_connection(('127.0.0.1', port)).close()")
        runs = [cells.run(port=server.getsockname()[1]) for _ in range(2)]
    assert (ran(runs[1]), why(runs[1])) == ({"a": 1}, {"a": "It uses the network."})


class TableServer(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(206 if "Range" in self.headers else 200)
        self.send_header("Content-Length", "4")
        self.send_header("Content-Range", "bytes 0-3/4")
        self.end_headers()
        self.wfile.write(b"n\n%d\n" % self.server.n if self.command == "GET" else b"")

    def do_HEAD(self):
        self.do_GET()


@pytest.fixture
def server():
    """It serves a table whose one cell is its `n`."""
    with ThreadingHTTPServer(("127.0.0.1", 0), TableServer) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize(
    ("keep", "find"),
    [
        ("sources = {'a': [url]}", "sources['a'][0]"),
        ("scheme, rest = url.split('://')", "f'{scheme}://{rest}'"),
        ("os.environ['A_RATE'] = url; stage = 'A'", "os.environ[f'{stage}_RATE']"),
        ("sources = pd.DataFrame({'at': [url]})", "sources.iloc[0, 0]"),
        ("sources = pl.Series([url] * 2000)", "sources[0]"),
        ("Path('base').write_text(url.removesuffix('a.csv'))", "open('BASE'.lower()).read() + 'a.csv'"),
        ("pl.DataFrame({'at': [url]}).write_csv('sources.csv')", "pl.read_csv('sources.csv').item()"),
    ],
    ids=["mapping", "pieces", "environment", "frame", "column", "settings file", "table file"],
)
def test_a_reader_with_an_address_within_its_reach_runs_again(keep, find, server, monkeypatch):
    monkeypatch.setenv("A_RATE", "1")  # A case changes it.
    url = f"http://127.0.0.1:{server.server_port}/a.csv"
    cells = Cells(f"{PRELUDE}url = {url!r}\n{keep}\ndel url\ndef look(): return pl.scan_csv({find}).collect().item()")
    server.n = 1
    assert cells.fail_after().results["a"] == cells.run().results["a"] == 1
    server.n = 2
    assert cells.repair().results["a"] == cells.run().results["a"] == 2


@pytest.mark.parametrize(("volatile", "again"), [(None, {"a": 1}), (False, {})])
def test_a_person_can_say_that_an_unknown_library_reaches_no_server(volatile, again):
    look = Cells("def look():\n import filelock\n return filelock.__name__").names["look"]
    bench = Workbench(routes=[Route(LOOK, look, volatile=volatile)], cache=True)
    assert [ran(bench.run(step("a", LOOK), execute=True)) for _ in range(2)] == [{"a": 1}, again]


def test_a_link_in_a_tables_cells_is_only_data():
    code = "t = pd.DataFrame({'page': ['https://example.org/rooms/1']}); t.to_csv('a.csv')\n"
    cells = Cells(PRELUDE + code + "def look(): return len(t), duckdb.read_csv('a.csv').fetchall()")
    assert [ran(cells.run()) for _ in range(2)] == [{"a": 1}, {}]


def test_a_decorator_does_not_make_a_library_of_the_persons_file():
    code = "@functools.cache\ndef two(): return 2\ntwo()\ndef look(): return two()"
    cells = Cells(f"__name__ = 'tools'\nimport functools\n{code}")
    assert [ran(cells.run()) for _ in range(2)] == [{"a": 1}, {}]
