"""What a person's function depends on through a library: its files, its connections and the state of its objects."""

import decimal
import os
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache, reduce
from importlib import import_module
from importlib.util import find_spec
from operator import getitem
from typing import Any

from urirepair_magic.core.document.sql import quoted
from urirepair_magic.core.execution.dependencies.bytecode import is_users
from urirepair_magic.core.execution.dependencies.disk import Scope
from urirepair_magic.core.records.content import PARTIAL, digest

_MOST_ROWS = 10_000_000
_FUNCTIONS = "SELECT DISTINCT function_name, macro_definition FROM duckdb_functions()"
_CATALOG = (
    "SELECT database_name, path, type FROM duckdb_databases() WHERE NOT internal",
    "SELECT database_name, schema_name, table_name, sql, estimated_size FROM duckdb_tables()",
    "SELECT database_name, schema_name, view_name, temporary FROM duckdb_views() WHERE NOT internal",
    "SELECT table_name, column_index, column_name, data_type FROM duckdb_columns() WHERE NOT internal",
    _FUNCTIONS,
    "SELECT name, value::VARCHAR FROM duckdb_variables()",
    "SELECT name, value FROM duckdb_settings() WHERE name NOT LIKE '%progress%'",
)
_ROWS = "SELECT count(*), sum(hash(numbered)) FROM (SELECT row_number() OVER (), * FROM {} LIMIT {}) numbered"
_WATCHED = {
    *(sys.stdlib_module_names - {"ctypes", "dbm", "shelve"}),
    *("numpy", "scipy", "pandas", "polars", "sklearn", "joblib", "statsmodels", "patsy", "formulaic"),
    *("matplotlib", "seaborn", "PIL", "openpyxl", "yaml", "dateutil", "pytz", "tqdm", "IPython"),
    *("pydantic", "pydantic_core", "annotated_types", "typing_extensions", "urirepair_magic", "__main__"),
}
"""The libraries that open files through Python, unless the code names one of `_READERS`."""
_READERS = re.compile(r"(read|scan)_(?!text$|bytes$)\w*|sql|SQLContext|HDFStore|ExcelFile|truetype")
_READERS_OF_PANDAS = {"read_csv", "read_table", "read_fwf", "read_json", "read_pickle"}
"""The readers of pandas that do go through Python. Those of Polars with the same names do not."""
_FOR_TABLES = {"duckdb", "pyarrow"}
"""The libraries that open tables by themselves. They open no pictures, and take no settings from the environment."""
_COMPUTE_HERE = {
    *("xgboost", "lightgbm", "catboost", "imblearn", "shap", "umap", "numba", "sympy", "networkx", "shapely", "regex"),
    *("torch", "torchvision", "tensorflow", "keras", "jax", "cv2", "skimage", "transformers", "spacy", "nltk"),
    *("plotly", "altair", "mpl_toolkits", "pylab", "cycler", "narwhals", "sqlglot", "pydantic_settings", "dotenv"),
    *("attr", "attrs", "tenacity", "bs4", "xlrd", "python_calamine", "pypdfium2", "pytest", "tblib", "dbm", "shelve"),
}
"""The libraries that may open any file and read the environment, but whose compiled code reaches no server."""
_EVALUATE_TEXTS = {"duckdb", "statsmodels", "patsy", "formulaic"}
_EVALUATORS = {"query", "eval", "sql", "SQLContext"}
_TESTS_FOR_A_FILE = {"exists", "lexists", "is_file", "isfile", "is_dir", "isdir", "access"}
_FACTS_OF_A_FILE = {"st_mtime", "st_mtime_ns", "st_ctime", "st_size", "getmtime", "getctime", "getsize"}
_READS_ENVIRONMENT = {"environ", "environb", "getenv", "expandvars"}
_OF_THE_PROCESS = re.compile(r"JPY_.*|PYTEST_.*|KMP_.*|_RJEM_.*|ORT_DISABLE_TELEMETRY|URIRUN_ERRORS|_|SHLVL|(OLD)?PWD")
_FRAMES = {"pandas": ("DataFrame", "Series", "Index"), "polars": ("DataFrame", "LazyFrame", "Series", "Expr")}
_SHOWS_A_FRAME = {"to_string", "to_html", "to_latex", "get_option", "options", "repr", "str"}


def duckdb_digest(connection: Any) -> str:
    """A digest of a connection's data. It is partial if that is busy, large, or leads to data elsewhere."""
    import duckdb

    try:
        catalog = [connection.sql(f"{query} ORDER BY ALL").fetchall() for query in _CATALOG]
        databases, tables, views, _, functions, *_ = catalog
        is_closed = all(kind == "duckdb" for *_, kind in databases)
        is_closed &= all(is_temporary for *_, is_temporary in views)  # As a registered frame's is.
        is_closed &= all(macro or name in _own_functions() for name, macro in functions)
        if not is_closed or sum(size for *_, size in tables) > _MOST_ROWS:
            return PARTIAL
        names = (".".join(map(quoted, place[:3])) for place in [*tables, *views])
        rows = [connection.sql(_ROWS.format(name, _MOST_ROWS + 1)).fetchall()[0] for name in names]
    except duckdb.Error:
        return PARTIAL
    return digest([catalog, rows]) + PARTIAL * any(count > _MOST_ROWS for count, _ in rows)


@cache
def _own_functions() -> set[str]:
    """The names of DuckDB's built-in functions. Its catalog lists a Python function just as it does these."""
    import duckdb

    with duckdb.connect() as fresh:
        return {name for name, _ in fresh.execute(_FUNCTIONS).fetchall()}


@dataclass
class Use:
    """The libraries that some code enters, and the names of all that it calls or reads in them."""

    libraries: set[str] = field(default_factory=set)
    names: set[str] = field(default_factory=set)

    def note(self, module: str) -> None:
        library = module.partition(".")[0].lstrip("_")
        if module != "pyarrow.compute" and not library.startswith("cython_"):
            self.libraries.add(module if module in _WATCHED else library)

    def __or__(self, other: "Use") -> "Use":
        return Use(self.libraries | other.libraries, self.names | other.names)

    @property
    def opaque(self) -> set[str]:
        """The libraries that may read any file or setting."""
        return {name for name in self.libraries - _WATCHED - _FOR_TABLES if f"_{name}" not in _WATCHED}

    @property
    def unknown(self) -> set[str]:
        return self.opaque - _COMPUTE_HERE

    @property
    def has_reader(self) -> bool:
        """Whether it enters a reader of tables, which may take an address in the place of a path."""
        return self._may_use_any_reader or bool(self._readers)

    @property
    def _may_use_any_reader(self) -> bool:
        is_searched = "getattr" in self.names and not self.libraries.isdisjoint(_FRAMES)
        return is_searched or not self.libraries.isdisjoint(_FOR_TABLES)

    @property
    def _readers(self) -> list[str]:
        names = self.names if "polars" in self.libraries else self.names - _READERS_OF_PANDAS
        return [name for name in names if _READERS.fullmatch(name)]

    @property
    def evaluates_texts(self) -> bool:
        """Whether a word in a text may be taken for a variable, as it is in SQL and in a formula."""
        return bool(self.libraries & _EVALUATE_TEXTS or self.names & _EVALUATORS or self.opaque)

    @property
    def scope(self) -> Scope | None:
        """What the code may learn of files with no audit event."""
        if self.names & _FACTS_OF_A_FILE:
            return "times"
        if self.opaque or "truetype" in self.names:
            return "all"
        readers = [name for name in self._readers if not name.startswith("read_sql")]
        may_read_any = self._may_use_any_reader or any("parquet" not in name for name in readers)
        if self.names & _TESTS_FOR_A_FILE:
            return "all" if readers or may_read_any else "names"
        return "tables" if may_read_any else "parquet" if readers else None

    def state(self, words: set[str]) -> dict[str, str]:
        """Digests of what these libraries keep for the whole process, each named as a sentence begins."""
        variables = os.environ if self.names & _READS_ENVIRONMENT else self.variables_named_by(words)
        names = sorted(name for name in variables if not _OF_THE_PROCESS.fullmatch(name))
        state = {
            "The environment": digest([(name, os.environ[name]) for name in names]),
            "A library's setting": digest([*self._settings()]),
        }
        if "duckdb" in self.libraries and find_spec("duckdb"):  # `duckdb.sql` uses a connection that no global holds.
            state["DuckDB's default connection"] = duckdb_digest(import_module("duckdb"))
        return state

    def variables_named_by(self, words: set[str]) -> list[str]:
        """Those of the environment that it may look for: a library of settings finds the field `rate` in APP_RATE."""
        if not (self.opaque or self.names & _READS_ENVIRONMENT):
            return []
        parts = {part for word in words for part in word.upper().split("_")} - {""}
        return [name for name in os.environ if parts.intersection(name.upper().split("_"))]

    def _settings(self) -> Iterator[Any]:
        """The same before and after a library is imported: pandas' count only where they differ from its defaults."""
        if pandas := sys.modules.get("pandas._config.config"):
            is_shown = bool(self.names & _SHOWS_A_FRAME)
            for option in getattr(pandas, "_registered_options", {}).values():
                if is_shown or "display." not in option.key:
                    # `get_option` would warn of each one that is deprecated.
                    value = reduce(getitem, option.key.split("."), pandas._global_config)
                    if value != option.defval:
                        yield option.key, repr(value)
        if "sklearn" in self.libraries and find_spec("sklearn"):
            yield {name: value for name, value in import_module("sklearn").get_config().items() if name != "display"}
        if "numpy" in self.libraries and find_spec("numpy"):
            numpy = import_module("numpy")
            yield numpy.geterr(), numpy.get_printoptions()
        if "decimal" in self.libraries:
            yield decimal.getcontext().prec, decimal.getcontext().rounding
        if "polars" in self.libraries:
            yield from sorted(pair for pair in os.environ.items() if pair[0].startswith("POLARS_"))


def extensions(names: set[str]) -> dict[str, Any]:
    """The person's accessors and methods of these names that the classes of frames have been given."""
    found = {}
    for library, kinds in _FRAMES.items():
        for kind in filter(None, (getattr(sys.modules.get(library), name, None) for name in kinds)):
            for name in sorted(names & vars(kind).keys()):
                member = vars(kind)[name]
                parts = [member, getattr(member, "fget", None), *getattr(member, "__dict__", {}).values()]
                if own := [part for part in parts if is_users(part)]:
                    found[f"{library}.{kind.__name__}.{name}"] = own
    return found
