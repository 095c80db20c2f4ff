"""A small table to ask questions of."""

import pandas as pd

from urirepair_magic import Workbench

_COLUMNS = ["order_id", "customer", "region", "product", "units", "price", "order_date", "paid"]
_ROWS = [
    (1, "Birch Ltd", "North", "Turbo-fan", 3, 120.5, "2025-01-14", True),
    (2, "Cedar & Co", "South", "Lamp", 10, 15.25, "2025-02-03", False),
    (3, "Birch Ltd", "North", "Lamp", 7, 14.0, "2025-02-20", True),
    (4, "O'Dell", "East", "Desk", 1, 310.0, "2025-07-09", True),
    (5, "Cedar & Co", "South", "Turbo-fan", 4, 118.0, "2026-01-02", True),
    (6, "Elm Inc", "North", "Desk", 2, 295.5, "2026-03-30", False),
    (7, "Birch Ltd", "South", "Lamp", 12, None, "2026-05-17", True),
]


def orders():
    return pd.DataFrame(_ROWS, columns=_COLUMNS).astype({"order_date": "datetime64[ns]"})


def ask(goal, tables=None, *, edit=None, **settings):
    variables = {"orders": orders()} if tables is None else tables
    return Workbench(**settings).repair(goal, execute=True, variables=variables, edit=edit)


def rows(run):
    assert run.status == "done", run.problems
    return [tuple(row) for row in run.results["sql"].itertuples(index=False)]


def payload(run, name):
    step = next(step for step in run.flow["steps"] if step["id"] == name)
    return {field: value for field, value in step["payload"].items() if not field.endswith("_from")}
