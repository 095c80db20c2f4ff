"""Whatever changes, a run with the cache, or a repair, gives what a fresh run does."""

import os
import sys
from functools import partial
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import pytest

from experiments import PRELUDE, Cells, ran, why
from extras import require_extra
from flows import LOOK, statuses, step

pytestmark = pytest.mark.slow

FORMULA = """
import statsmodels.formula.api as smf
df, k = pd.DataFrame({"x": [1, 2, 3, 5, 8], "y": [2, 1, 7, 4, 9]}), 2
def tr(x): return np.log(x)
def fit(formula): return smf.ols(formula, df).fit().params.round(6).tolist()
"""
MODELS = """
from pydantic import BaseModel, Field
class Inner(BaseModel):
    n: int = {}
class Outer(BaseModel):
    inner: Inner = Inner()
    size: int = Field(5, {})
    tags: list = Field(default_factory={})
def look():
    try: return Outer(size=5).model_dump()
    except ValueError: return "refused"
"""
CHANGES = {
    "helper": ("def low(): return 1\ndef mid(): return low()\ndef look(): return mid()", "def low(): return 2"),
    "default": ("def help(n=1): return n\ndef look(): return help()", "def help(n=2): return n"),
    "global": ("rate = 1\ndef look(): return [rate for _ in 'a']", "rate = 1.0"),
    "nested global": ("config = {'a': [1]}\ndef look(): return config['a'][0]", "config['a'][0] = 2"),
    "cell": ("t = pd.DataFrame({'a': range(99_999)})\ndef look(): return t.a.sum()", "t.loc[777, 'a'] = 0"),
    "array": ("a = np.zeros((9, 9))[::2]\ndef look(): return a.sum()", "a[1, 1] = 1"),
    "closure": ("def make(n): return lambda: n\nlook = make(1)", "look = make(2)"),
    "partial": ("add = functools.partial(max, 1)\ndef look(): return add(0)", "add = functools.partial(max, 2)"),
    "validated": (
        "from pydantic import validate_call\nn, other = 1, iter([])\n@validate_call\ndef look(): return n",
        "n = 2",
    ),
    "two lambdas": ("f, g = lambda: 1, lambda: 2\nfs = [f, g, f]\ndef look(): return fs[2]()", "fs[2] = g"),
    "method": ("class A:\n def n(self): return 1\na = A()\ndef look(): return a.n()", "A.n = lambda self: 2"),
    "self": (
        "def of(a): return a.n\nclass A:\n def go(self): return of(self)\na = A(); a.n = 1; look = a.go",
        "a.n = 2",
    ),
    "dataclass": ("@dataclass\nclass C: n: int = 1\nc = C()\ndef look(): return c.n", "c.n = 2"),
    "cached helper": ("n = 1\n@functools.cache\ndef f(): return n\ndef look(): return f.__wrapped__()", "n = 2"),
    "pandas query": (
        "t = pd.DataFrame({'a': [1, 2]}); low = 0\ndef look(): return len(t.query('a > @low'))",
        "low = 1",
    ),
    "duckdb table": (
        "t = pd.DataFrame({'a': [1]})\ndef look(): return duckdb.sql('SELECT a FROM t').fetchall()",
        "t.loc[0, 'a'] = 2",
    ),
    "query in a global": (
        "t = pd.DataFrame({'a': [1, 2]}); low = 0; KEEP = 'a > @low'\ndef look(): return len(t.query(KEEP))",
        "low = 1",
    ),
    "query in a mapping": (
        "t = pd.DataFrame({'a': [1]}); SQL = {'all': 'FROM t'}\ndef look(): return duckdb.sql(SQL['all']).fetchall()",
        "t.loc[0, 'a'] = 2",
    ),
    "environment": ("def look(): return os.environ.get('A_' + 'RATE')", "os.environ['A_RATE'] = '2'"),
    "opened file": ("Path('a').write_text('1')\ndef look(): return open(chr(97)).read()", "Path('a').write_text('2')"),
    "absent file": ("def look(): return os.path.exists('late.csv')", "Path('late.csv').touch()"),
    "listing": ("os.mkdir('in')\ndef look(): return glob.glob('in/*')", "Path('in/a').touch()"),
    "polars": ("save('a.parquet', 1)\ndef look(): return pl.read_parquet('a.parquet').item()", "save('a.parquet', 2)"),
    "named by a global": (
        "save('d/a.parquet', 1); to = {'at': 'd/a.parquet'}\ndef look(): return pl.read_parquet(to['at']).item()",
        "save('d/a.parquet', 2)",
    ),
    "f-string": (
        "save('a.parquet', 1); name = 'a'\ndef look(): return pl.read_parquet(f'{name}.parquet').item()",
        "save('a.parquet', 2)",
    ),
    "folder": (
        "save('d/a.parquet', 1); at = Path('d')\ndef look(): return pl.read_parquet(at / 'a.PARQUET'.lower()).item()",
        "save('d/a.parquet', 2)",
    ),
    "glob in SQL": (
        "save('d/a.parquet', 1)\ndef look(): return duckdb.sql(\"SELECT sum(n) FROM 'd/*.parquet'\").fetchall()",
        "save('d/b.parquet', 2)",
    ),
    "folder by its name": (
        "save('lake/a.parquet', 1)\ndef look(): return int(pd.read_parquet('lake').n.sum())",
        "save('lake/b.parquet', 2)",
    ),
    "path from a mapping": (
        "save('a.parquet', 1); to = {'name': 'a', 'kind': 'parquet'}\n"
        "def look():\n import pyarrow.parquet as pq\n return pq.read_table('{name}.{kind}'.format(**to)).to_pydict()",
        "save('a.parquet', 2)",
    ),
    "path from a number": (
        "save('7', 1); n = 7\ndef look(): return duckdb.read_parquet(str(n)).fetchall()",
        "save('7', 2)",
    ),
    "pandas and parquet": (
        "save('a.parquet', 1)\ndef look(): return pd.read_parquet('a.parquet').n.tolist()",
        "save('a.parquet', 2)",
    ),
    "polars and csv": (
        "Path('a.csv').write_text('n\\n1')\ndef look(): return pl.read_csv('a.csv').item()",
        "Path('a.csv').write_text('n\\n2')",
    ),
    "file in SQL": (
        "Path('a.csv').write_text('n\\n1')\ndef look(): return duckdb.sql(\"from 'a.csv'\").fetchall()",
        "Path('a.csv').write_text('n\\n2')",
    ),
    "outside the workspace": (
        "at = f'{os.getcwd()}-data'; save(f'{at}/7.parquet', 1)\n"
        "def look(): return pl.read_parquet(f'{at}/{3 + 4}.parquet').item()",
        "save(f'{at}/7.parquet', 2)",
    ),
    "outside, in an f-string's SQL": (
        "os.makedirs('.far/away'); n = 'away'; save('.far/away/a.parquet', 1)\n"
        "def look(): return duckdb.sql(f\"from '.far/{n}/a.parquet'\").fetchall()",
        "save('.far/away/a.parquet', 2)",
    ),
    "outside, by a file of settings": (
        "at = f'{os.getcwd()}-set/a.parquet'; save(at, 1); Path('my.toml').write_text(f'path = {at!r}')\n"
        "def look(): return pl.read_parquet(path_in(Path('my.toml').read_text())).item()\n"
        "def path_in(line): return line.split(chr(39))[1]",
        "save(at, 2)",
    ),
    "SQL from a file": (
        "t = pd.DataFrame({'a': [1]}); Path('q').write_text('FROM t')\n"
        "def look(): return duckdb.sql(Path('q').read_text()).fetchall()",
        "t.loc[0, 'a'] = 2",
    ),
    "cachetools": (
        "import cachetools; Path('a').write_text('1')\n@cachetools.cached({})\ndef f(): return open(chr(97)).read()\n"
        "f()\ndef look(): return f()",
        "Path('a').write_text('2'); f.cache_clear()",
    ),
    "default connection": (
        "duckdb.sql('CREATE TABLE orders (n INT)')\ndef look(): return duckdb.sql('from orders').fetchall()",
        "duckdb.sql('INSERT INTO orders VALUES (1)')",
    ),
    "registered frame": (
        "db = duckdb.connect(); db.register('v', pd.DataFrame({'n': [1]}))\n"
        "def look(): return db.sql('from v').fetchall()",
        "db.register('v', pd.DataFrame({'n': [2]}))",
    ),
    "another connection": (
        "other = duckdb.connect('w.duckdb'); other.sql('CREATE TABLE t (n INT)')\n"
        "def look(): return duckdb.connect('w.duckdb').execute('from t').fetchall()",
        "other.sql('INSERT INTO t VALUES (1)')",
    ),
    "file that appears": (
        "region = 'north'\ndef look(): return Path(f'override_{region}.txt').exists()",
        "Path('override_north.txt').touch()",
    ),
    "settings that appear": ("n = 1\ndef look(): return os.path.exists(f'{n}.yaml')", "Path('1.yaml').touch()"),
    "hidden file that appears": ("def look(): return os.path.exists('.rates')", "Path('.rates').touch()"),
    "time of a file": ("Path('a').touch()\ndef look(): return os.stat(chr(97)).st_mtime", "os.utime('a', (0, 0))"),
    "warm helper": (
        "Path('a').write_text('1')\n@functools.cache\ndef load(): return open(chr(97)).read()\n"
        "load()\ndef look(): return load()",
        "Path('a').write_text('2'); load.cache_clear(); load()",
    ),
    "cold helper": (
        "Path('a').write_text('1')\n@functools.lru_cache\ndef load(): return open(chr(97)).read()\n"
        "def look(): return load()",
        "Path('a').write_text('2'); load.cache_clear()",
    ),
    "bounded helper": (
        "Path('a').write_text('1')\n@functools.lru_cache(2)\ndef load(n): return open(chr(n)).read()\n"
        "load(97)\ndef look(): return load(97)",
        "Path('a').write_text('2'); load.cache_clear(); load(97)",
    ),
    "function in a formula": (FORMULA + "def look(): return fit('y ~ tr(x) + I(x**k)')", "def tr(x): return x**0.5"),
    "number in a formula": (FORMULA + "def look(): return fit('y ~ tr(x) + I(x**k)')", "k = 3"),
    "accessor": (
        "@pd.api.extensions.register_dataframe_accessor('mine')\nclass Mine:\n def __init__(self, t): self.t = t\n"
        " def total(self): return 1\ndef look(): return pd.DataFrame().mine.total()",
        "Mine.total = lambda self: 2",
    ),
    "nested default": (MODELS.format("1", "ge=0", "list"), MODELS.format("2", "ge=0", "list")),
    "field rule": (MODELS.format("1", "ge=0", "list"), MODELS.format("1", "ge=9", "list")),
    "default factory": (MODELS.format("1", "ge=0", "list"), MODELS.format("1", "ge=0", "lambda: [1]")),
    "settings": (
        "from pydantic_settings import BaseSettings\nclass S(BaseSettings, env_prefix='A_'):\n rate: int\n"
        "def look(): return S().rate",
        "os.environ['A_RATE'] = '2'",
    ),
    "option of a library": (
        "def look(): return np.array2string(np.ones(1) / 3)",
        "np.set_printoptions(precision=2)",
    ),
    "database": (
        "sqlite3.connect('db').execute('CREATE TABLE t (n)')\n"
        "def look(): return sqlite3.connect('db').execute('SELECT * FROM t').fetchall()",
        "with sqlite3.connect('db') as db: db.execute('INSERT INTO t VALUES (1)')",
    ),
}


@pytest.fixture
def process(monkeypatch):
    """What the cases change of it is put back."""
    monkeypatch.setenv("A_RATE", "1")
    with np.printoptions():
        yield
    duckdb.sql("DROP TABLE IF EXISTS orders")
    if "mine" in vars(pd.DataFrame):
        del pd.DataFrame.mine


def needing(code):
    for module in ("statsmodels", "pydantic_settings"):
        if module in code:
            require_extra("test", module)
    return PRELUDE + code


@pytest.mark.parametrize(("code", "change"), CHANGES.values(), ids=CHANGES)
def test_a_repair_reuses_a_step_until_this_changes(code, change, process):
    cells = Cells(needing(code))
    cold = cells.fail_after()
    assert statuses(cells.repair())["a"] == "reused"
    cells.type(change)
    after = cells.repair()
    assert repr(cold.results["a"]) != repr(after.results["a"]) == repr(cells.names["look"]())


@pytest.mark.parametrize(
    ("code", "payload", "change"),
    [
        (FORMULA + "look = fit", {"formula": "y ~ tr(x) + I(x**k)"}, "k = 3"),
        (
            "class A:\n def n(self): return 1\na = A()\ndef look(x): return x.n()",
            {"x_from": "vars.a"},
            "A.n = lambda _: 2",
        ),
        ("fs = {'f': lambda: 1}\ndef look(x): return x['f']()", {"x_from": "vars.fs"}, "fs['f'] = lambda: 2"),
    ],
    ids=["formula", "class", "function"],
)
@pytest.mark.parametrize("in_a_repair", [False, True], ids=["cache", "repair"])
def test_what_an_input_leads_to_counts_too(code, payload, change, in_a_repair):
    cells = Cells(needing(code))
    again = cells.repair if in_a_repair else partial(cells.run, **payload)
    cold = cells.fail_after(**payload) if in_a_repair else again()
    assert statuses(again())["a"] == "reused"
    cells.type(change)
    assert cold.results["a"] != again().results["a"]


@pytest.mark.parametrize(
    "code",
    [
        "def look():\n from time import time\n return time()",
        "def look():\n import time as t\n return t.time_ns()",
        "import subprocess\ndef look(): return subprocess.getoutput('date +%N')",
        "n = [0]; db = duckdb.connect(); db.create_function('f', lambda: n.append(1) or len(n), [], 'INT')\n"
        "def look(): return db.sql('SELECT f()').fetchall()",
    ],
)
def test_what_cannot_be_watched_runs_again_in_a_repair_and_with_the_cache(code):
    cells = Cells(PRELUDE + code)
    assert cells.fail_after().results["a"] != cells.repair().results["a"]
    assert cells.run().results != cells.run().results


def test_what_the_flow_or_the_step_itself_writes_is_no_data_that_it_could_have_read():
    code = "def look():\n with open('calls.txt', 'a') as log: log.write('x')\n return pl.read_parquet('a.parquet')"
    cells = Cells(f"{PRELUDE}save('a.parquet', 1)\n{code}", allow="*")
    for title, sent in (("one", 1), ("two", 0), ("three", 0)):
        export = step("b", "file://host/text/command/write", {"path": "report.txt", "text": title})
        Path("chart.png").write_text(title)
        assert ran(cells.run([step("a", LOOK), export])).get("a", 0) == sent


def test_a_reader_of_parquet_depends_on_parquet_files_whatever_their_names():
    cells = Cells(PRELUDE + "save('a', 1)\ndef look(): return pl.read_parquet(chr(97)).item()")
    cells.run()
    Path("other.csv").write_text("n\n1\n")
    assert ran(cells.run()) == {}
    cells.type("save('a', 2)")
    assert cells.run().results == {"a": 2}


def test_objects_that_lead_to_each_other_through_sets_are_compared():
    code = "class Node: size = 1\nnodes = [Node() for _ in range(30)]\nfor node in nodes: node.near = set(nodes)\n"
    cells = Cells(code + "first = nodes[0]\ndef look(): return sum(node.size for node in first.near)")
    cells.run()
    assert ran(cells.run()) == {}
    cells.type("nodes[7].size = 2")
    assert cells.run().results == {"a": 31}


def test_a_step_that_only_computes_depends_on_no_file():
    cells = Cells(PRELUDE + "t = pl.DataFrame({'n': [1]})\ndef look(): return t.select(pl.col('n').sum()).item()")
    cells.run()
    Path("a.csv").touch()
    assert ran(cells.run()) == {}


@pytest.mark.parametrize(("code", "change"), CHANGES.values(), ids=CHANGES)
def test_a_step_is_reused_until_this_changes(code, change, process):
    cells = Cells(needing(code))
    cold = cells.run()
    assert ran(cells.run()) == {}
    cells.type(change)
    after = cells.run()
    assert repr(cold.results) != repr(after.results) == repr(cells.run(cache=False).results)


def test_a_query_in_the_payload_follows_the_variable_that_it_names():
    cells = Cells(PRELUDE + "t = pd.DataFrame({'a': [1, 2]}); low = 0\ndef look(keep): return len(t.query(keep))")
    assert cells.run(keep="a > @low").results == {"a": 2}
    assert ran(cells.run(keep="a > @low")) == {}
    cells.type("low = 1")
    after = cells.run(keep="a > @low")
    assert (after.results, why(after)) == ({"a": 1}, {"a": "A class or a variable that its input names has changed."})


def test_a_search_for_packages_does_not_tie_a_step_to_its_folder(monkeypatch):
    monkeypatch.syspath_prepend(Path.cwd())
    cells = Cells("from importlib.metadata import version\ndef look(): return version('pandas')")
    cells.run()
    Path("unrelated.txt").touch()
    assert ran(cells.run()) == {}


NEVER = {
    "from datetime import date\ndef look(): return date.today()": "the clock",
    "from time import time as tick\ndef look(): return tick()": "the clock",
    "def look():\n import time\n return time.time()": "the clock",
    "def look(): return pd.Timestamp('now')": "the clock",
    "import subprocess as sp\ndef look(): return sp.getoutput('true')": "the system",
    "from uuid import uuid4\ndef look(): return uuid4()": "a new id",
    "def look(): return random.random()": "shared random",
    "n = 1\ndef look(): return globals()['n']": "by name",
    "def look(ask=False):\n if ask:\n  import pymssql; pymssql.connect()\n return 1": "enters pymssql",
    "def look():\n import sqlalchemy\n return sqlalchemy.__name__": "enters sqlalchemy",
    "from pyarrow import fs\ndef look(): return fs.S3FileSystem.__name__": "uses the network",
    "db = sqlite3.connect(':memory:')\ndef look(): return db.total_changes": "cannot be compared",
    "save('a.parquet', 1); plan = pl.scan_parquet('a.parquet')\ndef look(): return plan.collect()": "be compared",
    "rng = np.random.default_rng(0)\ndef look(): return rng.random()": "changed as it ran",
    "n = 0\ndef look():\n global n\n n += 1\n return n": "changed as it ran",
    "f = Path('n.txt'); f.write_text('')\ndef look(): return f.write_text(f.read_text() + 'x')": "changed as it ran",
    "def look():\n with open('n.txt', 'a+') as f: f.write('x'); f.seek(0); return f.read()": "changed as it ran",
}


@pytest.mark.parametrize(("code", "reason"), NEVER.items())
def test_this_is_never_reused_and_the_card_says_why(code, reason):
    cells = Cells(PRELUDE + code)
    runs = [cells.run() for _ in range(3)]
    assert ([ran(run) for run in runs], reason in why(runs[-1])["a"]) == ([{"a": 1}] * 3, True)


def test_numpys_shared_generator_counts_once_it_is_seeded():
    unseeded = np.random.get_bit_generator()
    np.random.set_bit_generator(np.random.MT19937())
    cells = Cells(PRELUDE + "def look(): return np.random.rand()")
    assert cells.run().results == cells.run().results
    for seed in (1, 2):
        np.random.seed(seed)
        assert cells.run().results["a"] == np.random.RandomState(seed).rand()
    np.random.set_bit_generator(unseeded)


def test_a_file_with_its_old_size_and_time_is_read_again():
    cells, path = Cells(PRELUDE + "def look(path): return pl.read_csv(path).item()"), Path("in/a.csv")
    path.parent.mkdir()
    for n in (1, 2):
        path.write_text(f"n\n{n}\n")
        os.utime(path, (0, 0))
        assert [cells.run(path=name).results["a"] for name in ("in/a.csv", "in/*.csv")] == [n, n]


def test_a_file_that_the_step_wrote_is_written_again_once_it_is_gone():
    cells = Cells(PRELUDE + "def look(n): Path('out.txt').write_text(str(n))")
    assert [ran(cells.run(n=n)) for n in (1, 1, 2, 1)] == [{"a": 1}, {}, {"a": 1}, {"a": 1}]
    Path("out.txt").unlink()
    assert (ran(cells.run(n=1)), Path("out.txt").read_text()) == ({"a": 1}, "1")


@pytest.mark.parametrize(
    "use", ["import tools\ndef look(): return tools.f()", "def look():\n import tools\n return tools.f()"]
)
def test_an_edit_to_an_imported_file_counts(use, monkeypatch):
    monkeypatch.syspath_prepend(".")
    for text, sent in (("1", {"a": 1}), ("1", {}), ("22", {"a": 1})):
        Path("tools.py").write_text(f"N = {text}\ndef f(): return N")
        run = Cells(use).run()
        del sys.modules["tools"]
        assert (ran(run), run.results["a"]) == (sent, int(text))


def test_a_step_that_changes_its_input_in_place_always_does():
    cells = Cells(PRELUDE + "def look(table): table['b'] = 1")
    for _ in range(2):
        cells.type("t = pd.DataFrame({'a': [1]})")
        cells.run(table_from="vars.t")
        assert list(cells.names["t"]) == ["a", "b"]


def test_a_list_of_calls_is_no_input_unless_the_flow_reads_it():
    cells = Cells("calls = []\ndef look(n):\n calls.append(n)\n return n")
    assert [ran(cells.run(n=1)) for _ in range(2)] == [{"a": 1}, {}]
    steps = [step("a", LOOK, {"n": 1}), step("b", "text://host/template/query/format", {"template": "{n}"})]
    steps[1]["payload"]["n_from"] = "vars.calls"
    assert why(cells.run(steps))["a"] == "It adds to calls, which the flow reads."


def test_a_class_of_a_compiled_library_is_not_taken_for_a_built_in_one():
    code = "from python_calamine import CalamineWorkbook as Book\n"
    code += "def look(): return Book.from_path('a.xlsx').get_sheet_by_index(0).to_python()[1]"
    cells = Cells(PRELUDE + code)
    for number in (1, 2):
        pd.DataFrame({"n": [number]}).to_excel("a.xlsx", index=False)
        assert cells.run().results["a"] == [number]
