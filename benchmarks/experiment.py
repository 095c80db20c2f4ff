"""An experiment on a million rows, as plain functions, and as each caching tool runs them."""

import itertools
import shutil

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from urirepair_magic import Route, Workbench

ROWS, DEGREES = 1_000_000, [1, 2, 3, 4, 5, 6]


def readings() -> pd.DataFrame:
    random = np.random.default_rng(0)
    x = random.uniform(-1, 1, ROWS)
    return pd.DataFrame(
        {"x": x, "y": np.sin(3 * x) + random.normal(0, 0.1, ROWS), "site": random.integers(0, 50, ROWS)}
    )


def load(data: object) -> pd.DataFrame:
    """From a file's name, or from a notebook's variable."""
    return pd.read_parquet(data) if isinstance(data, str) else data[["x", "y", "site"]]


def clean(table: pd.DataFrame) -> pd.DataFrame:
    return table[table.y.abs() < 1.25].reset_index(drop=True)


def fit(table: pd.DataFrame, degree: int) -> float:
    curve = np.polynomial.Polynomial.fit(table.x, table.y, degree)
    return float(np.mean((curve(table.x.to_numpy()) - table.y) ** 2))


def chart(errors: list, title: str) -> Figure:
    figure = Figure(figsize=(6.4, 3.6))
    figure.subplots().plot(DEGREES, errors)
    return figure.suptitle(title).figure


def plain(data, title):
    table = clean(load(data))
    return chart([fit(table, degree) for degree in DEGREES], title)


def ours(cache):
    routes = [Route(f"bench://host/data/query/{function.__name__}", function) for function in (load, clean, fit, chart)]
    flow = """
    - {id: load, uri: bench://host/data/query/load, payload: {data_from: vars.data}}
    - {id: clean, uri: bench://host/data/query/clean, payload: {table_from: load.result}}
    - {id: fit, uri: bench://host/data/query/fit, for_each: %s, payload: {table_from: clean.result, degree_from: item}}
    - {id: chart, uri: bench://host/data/query/chart, payload: {errors_from: fit.result, title: %s}}
    """
    bench = Workbench(routes=routes, cache=cache)
    return lambda data, title: bench.run(flow % (DEGREES, title), True, {"data": data}).results["chart"]


def joblib():
    from joblib import Memory

    cached_load, cached_clean, cached_fit, cached_chart = map(
        Memory("joblib", verbose=0).cache, (load, clean, fit, chart)
    )

    def run(data, title):
        table = cached_clean(cached_load(data))
        return cached_chart([cached_fit(table, degree) for degree in DEGREES], title)

    return run


def hamilton():
    from hamilton import ad_hoc_utils, driver
    from hamilton.function_modifiers import group, inject, parameterize, source, value

    def loaded(data: object) -> pd.DataFrame:
        return load(data)

    def table(loaded: pd.DataFrame) -> pd.DataFrame:
        return clean(loaded)

    @parameterize(**{f"fit_{degree}": {"degree": value(degree)} for degree in DEGREES})
    def fitted(table: pd.DataFrame, degree: int) -> float:
        return fit(table, degree)

    @inject(errors=group(*(source(f"fit_{degree}") for degree in DEGREES)))
    def drawn(errors: list[float], title: str) -> Figure:
        return chart(errors, title)

    module = ad_hoc_utils.create_temporary_module(loaded, table, fitted, drawn)
    built = driver.Builder().with_modules(module).with_cache(path="hamilton").build()
    return lambda data, title: built.execute(["drawn"], inputs={"data": data, "title": title})["drawn"]


def retitled(run, data):
    """Work that runs the experiment under a title that it has not had, and checks what comes out."""
    titles = (f"Try {number}" for number in itertools.count())
    errors = plain(data, "").axes[0].lines[0].get_ydata()

    def work():
        title = next(titles)
        figure = run(data, title)
        assert figure.get_suptitle() == title
        assert np.allclose(figure.axes[0].lines[0].get_ydata(), errors)

    work()
    return work


def cold(run, data, folder):
    def work():
        shutil.rmtree(folder, ignore_errors=True)
        run(data, "Cold")

    return work
