"""All that differs between the versions of our libraries, from Colab's to the newest. Each is imported on first use."""

import re
import sys
from collections.abc import Callable, Iterable, Iterator
from types import ModuleType
from typing import Any, NamedTuple

_WHOLE_DIVISION = re.compile(r"//|%|\bmod\b", re.IGNORECASE)


class Completions(NamedTuple):
    fragment: str
    """What they replace, before the cursor."""
    found: list[tuple[str, str]]
    """Each one's text and kind."""


Completer = Callable[[str, int, int], Completions | None]
"""It takes a cell, and the cursor's line and column. None leaves the completing to IPython."""


def set_completer(shell: Any, name: str, complete: Completer) -> None:
    """Have `complete` answer before IPython's own completers, in place of an earlier one of that name."""
    from IPython.core import completer as ipython

    def matcher(context: Any) -> Any:
        ours = complete(context.full_text, context.cursor_line, context.cursor_position)
        if ours is None:
            return {"completions": []}
        found = [ipython.SimpleCompletion(text, type=kind) for text, kind in ours.found]
        return {"completions": found, "matched_fragment": ours.fragment, "suppress": True, "ordered": True}

    def completions(cell: str, offset: int) -> Any:
        ours = complete(cell, *ipython.position_to_cursor(cell, offset))
        if ours is None:
            return type(shell.Completer).completions(shell.Completer, cell, offset)
        return (ipython.Completion(offset - len(ours.fragment), offset, text, type=kind) for text, kind in ours.found)

    if hasattr(ipython, "context_matcher"):
        matchers = shell.Completer.custom_matchers
        others = [other for other in matchers if getattr(other, "matcher_identifier", None) != name]
        matchers[:] = [*others, ipython.context_matcher(identifier=name, priority=100)(matcher)]
    else:  # Before IPython 8.6, a matcher sees only the cursor's line.
        shell.Completer.completions = completions


def forget_last_traceback(shell: Any) -> None:
    """In IPython 7, %debug would go to the last error that IPython drew itself, and not to one that draws its own."""
    shell.InteractiveTB.tb = None


def unannounced_comm(kernel: Any, name: str) -> Any:
    """A comm that the kernel listens on, and that no front end is told of."""
    if "ipykernel" in sys.modules and sys.modules["ipykernel"].version_info < (6, 19):
        create_comm = sys.modules["ipykernel.comm"].Comm  # It ignores the comm package, even where that is installed.
    else:
        from comm import create_comm
    comm = create_comm(target_name=name, comm_id=name, primary=False)
    kernel.comm_manager.register_comm(comm)
    return comm


def restore_choice(response: Any, ending: str | None) -> None:
    """litellm 1.83 drops a reply of Gemini's that has no content, although the reason for that matters."""
    from litellm.types.utils import Choices

    if ending and not response.choices:
        response.choices.append(Choices(finish_reason=ending))


def function_name(node: Any) -> str:
    """The name of the SQL function that a node calls, or "". Which ones have a class depends on sqlglot's version."""
    from sqlglot import exp

    if isinstance(node, exp.PercentileCont) and node.text("expression") == "0.5":
        return "median"
    if isinstance(node, exp.Func):
        return str(node.name if isinstance(node, exp.Anonymous) else node.sql_name()).lower()
    return ""


def for_duckdb(frame: Any) -> Any:
    """A pandas frame with the same values, in types that this DuckDB reads well."""
    import duckdb
    import pandas as pd

    kinds = {}
    for name, column in frame.items():
        if _major(pd) < 3 and column.dtype == object and pd.api.types.infer_dtype(column) == "string":
            kinds[name] = "string[python]"  # Else DuckDB works out each value's type, which takes seconds.
        elif _major(duckdb) < 2 and column.dtype.name == "str":
            kinds[name] = "string[python]"
        elif _major(duckdb) < 2 and column.dtype.name.startswith("timedelta64"):
            kinds[name] = "timedelta64[ns]"
    return frame.astype(kinds) if kinds else frame


def old_duckdb_remarks(sql: str, tables: Iterable[Any]) -> list[str]:
    """Where DuckDB 2 stops with an error, and an older one may give a wrong result without a word."""
    import duckdb

    if _major(duckdb) >= 2:
        return []
    remarks = [
        f"DuckDB {duckdb.__version__} rounds whole numbers of over 64 bits, which the column {name!r} has. "
        "Convert it with astype(str) to keep their digits."
        for table in tables
        for name in _columns_past_64_bits(table)
    ]
    if _WHOLE_DIVISION.search(sql) and _may_divide_by_zero(sql):
        remarks.append(
            f"DuckDB {duckdb.__version__} gives a missing value, and no error, where // or % divides by zero. "
            "Write the divisor as nullif(DIVISOR, 0) to accept that."
        )
    return remarks


def _columns_past_64_bits(table: Any) -> Iterator[str]:
    import pandas as pd

    for name, column in table.items() if isinstance(table, pd.DataFrame) else ():
        if column.dtype == object and any(type(value) is int and not -(2**63) <= value < 2**64 for value in column):
            yield str(name)


def _may_divide_by_zero(sql: str) -> bool:
    import sqlglot
    from sqlglot import exp

    try:
        divisions = sqlglot.parse_one(sql, dialect="duckdb").find_all(exp.IntDiv, exp.Mod)
    except (sqlglot.errors.SqlglotError, RecursionError):
        return False
    divisors = (division.expression.unnest() for division in divisions)
    return not all(isinstance(divisor, exp.Nullif) or (divisor.is_number and divisor.to_py()) for divisor in divisors)


def _major(library: ModuleType) -> int:
    return int(library.__version__.partition(".")[0])
