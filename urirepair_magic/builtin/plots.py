"""The plot:// route: a table to a matplotlib figure, drawn without pyplot and its global state."""

from typing import Annotated, Any

from urirepair_magic.builtin.tables import Table, has_data, require_data
from urirepair_magic.routes.outcome import StepError
from urirepair_magic.routes.route import UNKNOWN, route
from urirepair_magic.routes.signature import OBJECT

_KINDS = ["bar", "line", "scatter", "hist"]
_MOST_LABELS = 200
_FIGURE = {OBJECT: "Figure"}
_NAMES = {"anyOf": [{"type": "string"}, {"type": "array", "items": {"type": "string"}}]}


class Plots:
    @route(
        "plot://host/chart/query/draw",
        name="plot",
        keywords=["chart", "graph", "histogram", "visualise", "wykres", "narysuj", "słupkowy", "liniowy"],
    )
    def draw(
        self,
        table: Table,
        x: str,
        y: Annotated[str | list[str], _NAMES] = "",
        kind: Annotated[str, {"type": "string", "enum": _KINDS}] = "bar",
        title: str = "",
    ) -> Annotated[Any, _FIGURE]:
        """Draw a bar, line, scatter or histogram chart of a table.

        Args:
            table: A data frame or a list of records.
            x: The column along the bottom.
            y: The column of values, or a list of them. A histogram needs none.
            kind: The kind of chart.
            title: The words above the chart.
        """
        require_data("matplotlib")
        from matplotlib.figure import Figure

        series = [y] if y and isinstance(y, str) else list(y)
        frame = _columns(table, kind, x, series)
        figure = Figure(figsize=(6.4, 3.6), layout="constrained")
        axes = figure.subplots()
        if kind == "hist":
            series = list(frame.columns)
            axes.hist([frame[name].dropna() for name in series], bins="sturges")
            drawn = list(axes.containers)
        else:
            drawn = _draw(axes, frame, kind, x, series)
        if len(series) > 1:
            axes.legend(drawn, map(_literal, series))
        y_label = series[0] if len(series) == 1 else ""
        if kind == "hist":
            y_label = "count"
        axes.set(title=_literal(title), xlabel=_literal(x), ylabel=_literal(y_label))
        axes.spines[["top", "right"]].set_visible(False)
        return figure

    def foresee_draw(self, table: Any, x: Any, y: Any = "", **_: Any) -> Any:
        if table is not UNKNOWN and has_data():
            from urirepair_magic.builtin.tables.samples import require_columns

            series = y if isinstance(y, list) else [y]
            require_columns(table, [("x", x), *(("y", name) for name in series)])
        return UNKNOWN


def _columns(table: Any, kind: str, x: str, series: list[str]) -> Any:
    """The columns to draw, with the values as floats."""
    from pandas.api.types import infer_dtype

    from urirepair_magic.builtin.tables.frames import as_frame, no_such

    frame = as_frame(table, "table")
    if frame.empty:
        raise StepError("The table has no rows to draw.", field="table", category="FAILED_PRECONDITION")
    for field, name in [("x", x), *(("y", column) for column in series)]:
        if name not in frame.columns:
            raise no_such("column", name, frame.columns, field)
    kinds = ("integer", "floating", "mixed-integer-float", "decimal", "boolean")
    numeric = [name for name in frame.columns if infer_dtype(frame[name]) in kinds]
    hint = f"The columns of numbers are: {', '.join(numeric[:20])}." if numeric else "Convert a column in SQL first."
    if not series and kind != "hist":
        raise StepError(f"A {kind} chart needs y.", hint, field="y", code="missing_field")
    values = [x, *series] if kind == "hist" else series
    for name in values:
        if name not in numeric:
            raise StepError(f"The column {name!r} does not hold numbers.", hint, field="y" if name in series else "x")
    frame = frame[list(dict.fromkeys([x, *series]))].astype(dict.fromkeys(values, "Float64"))
    return frame.astype(dict.fromkeys(values, "float64")).replace([float("inf"), float("-inf")], float("nan"))


def _draw(axes: Any, frame: Any, kind: str, x: str, series: list[str]) -> list[Any]:
    from matplotlib.dates import ConciseDateFormatter
    from pandas.api.types import infer_dtype

    held = infer_dtype(frame[x])
    if kind != "bar" and held in ("integer", "floating", "decimal", "datetime64", "datetime", "date"):
        frame = frame.dropna(subset=x).sort_values(x, kind="stable")
        places = frame[x] if "date" in held else frame[x].astype("float64")
        labels = []
    elif kind == "bar":
        places, labels = frame.reset_index(drop=True).index, list(frame[x].astype(str))
    else:
        places, labels = frame[x].astype(str).factorize(use_na_sentinel=False)
    if len(labels) > _MOST_LABELS:
        message = f"The chart would have {len(labels):,} labels along x, and the limit is {_MOST_LABELS}."
        raise StepError(message, "Group the rows in SQL first, or draw a histogram.", field="x")
    width = 0.8 / len(series)
    drawn = []
    for number, name in enumerate(series):
        if kind == "bar":
            drawn.append(axes.bar(places + (number + 0.5) * width - 0.4, frame[name], width))
        else:
            drawn.append(axes.plot(places, frame[name], "-" if kind == "line" else ".")[0])
    if len(labels):
        texts = [_literal(str(label)[:30]) for label in labels]
        slanted = {"rotation": 45, "ha": "right"} if len(texts) * max(map(len, texts)) > 60 else {}
        every = len(texts) // 30 + 1
        axes.set_xticks(range(0, len(texts), every), texts[::every], **slanted)
    elif "date" in held:
        axes.xaxis.set_major_formatter(ConciseDateFormatter(axes.xaxis.get_major_locator()))  # type: ignore[no-untyped-call]
    return drawn


def _literal(text: str) -> str:
    """The text with its dollar signs escaped, since matplotlib reads a formula between two of them."""
    return text.replace("$", r"\$")
