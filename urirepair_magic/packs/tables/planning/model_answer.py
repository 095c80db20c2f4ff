"""What a model writes for a goal about tables, which is SQL, a chart's fields or Python, and the steps around that."""

import json
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from urirepair_magic.core.document.load import load
from urirepair_magic.core.document.problem import Problem, ProblemError
from urirepair_magic.core.document.references import SUFFIX
from urirepair_magic.core.document.scalars import untyped
from urirepair_magic.core.document.sql import SQL_COMMENT
from urirepair_magic.packs.tables.planning.data_checks import is_among, named_homes
from urirepair_magic.packs.tables.planning.schemas import Schema
from urirepair_magic.packs.tables.planning.steps import DRAW, READ, SQL, step

PYTHON = "python://host/code/query/run"
CHART_FIELDS = ("kind", "x", "y", "color", "facet", "stack", "bins", "title")
_FENCED_PYTHON = re.compile(r"^```py\w*\n(.*?)^```", re.DOTALL | re.MULTILINE)
_BARE_SQL = re.compile(r"^(?:```\w*\n)?\s*((?:SELECT|WITH)\b.*?)(?:;?\s*```|;\s*$|\Z)", re.DOTALL | re.MULTILINE)
_DRAWS = re.compile(r"plot|seaborn|\.hist\(")
_NO_NAMES = re.compile(rf"'[^']*'|{SQL_COMMENT}")


@dataclass(frozen=True)
class Answer:
    """The SQL comes first, then the Python, then the chart. Each takes the rows of the one before."""

    sql: str = ""
    chart: Mapping[str, Any] = field(default_factory=dict)
    python: str = ""

    def __bool__(self) -> bool:
        return bool(self.sql or self.python)

    def as_reply(self, question: str) -> str:
        """With each key that a reply needs, since a small model copies its form."""
        parts = {name: part for name, part in vars(self).items() if part}
        return json.dumps(parts | {"understood": question}, ensure_ascii=False)


def reply_fields(reply: str) -> dict[str, Any]:
    """The JSON object in a reply. Where the server cannot insist on one, a model may give bare SQL or Python.

    Raises `ProblemError` if it has several, as the first may be a draft, and the last an aside.
    """
    queries = [] if "steps" in reply and "://" in reply else _BARE_SQL.findall(reply)
    found = [data for data in _objects_in(reply) if data.keys() & {"sql", "python", "no_route", "needs_routes"}]
    found = found or [{"python": _with_result(code)} for code in _FENCED_PYTHON.findall(reply)]
    found = found or [{"sql": query} for query in queries]
    if any(fields != found[0] for fields in found):
        raise ProblemError(Problem(code="syntax", message="The reply holds several answers.", hint="Give only one."))
    return found[0] if found else {}


def _objects_in(reply: str) -> Iterator[dict[str, Any]]:
    end = 0
    for start in re.finditer(r'\{\s*"', reply):
        with suppress(ValueError, RecursionError):
            if start.start() >= end:
                data, end = json.JSONDecoder(strict=False).raw_decode(reply, start.start())
                yield data


def _with_result(code: str) -> str:
    is_assigned = re.search(r"^answer =", code, re.MULTILINE) and not re.search(r"\nanswer\s*\Z", code)
    return code.rstrip() + "\nanswer" * bool(is_assigned)


def answer_in(fields: Mapping[str, Any]) -> Answer:
    sql, chart, python = (fields.get(name) for name in ("sql", "chart", "python"))
    chart = chart if isinstance(chart, dict) and not _DRAWS.search(str(python)) else {}
    return Answer(
        sql.strip().rstrip(";") if isinstance(sql, str) else "",
        {name: chart[name] for name in CHART_FIELDS if chart.get(name) not in (None, "", [])},
        python.strip() if isinstance(python, str) else "",
    )


def steps_in(flow: str) -> list[dict[str, Any]]:
    return [untyped(one.to_dict()) for one in load(flow).steps]


def answer_of(steps: Sequence[Mapping[str, Any]]) -> Answer | None:
    """What a flow has of an answer's parts. None if it does anything else."""
    if any(one["uri"] not in (READ, SQL, DRAW, PYTHON) for one in steps):
        return None
    payloads = {one["uri"]: one.get("payload", {}) for one in reversed(steps)}
    sql, python = payloads.get(SQL, {}).get("sql"), payloads.get(PYTHON, {}).get("code")
    return answer_in({"sql": sql, "chart": payloads.get(DRAW), "python": python})


def laid_out(
    answer: Answer, schemas: Sequence[Schema], goals: Sequence[str], values: Sequence[str]
) -> list[dict[str, Any]]:
    """Each step is given only the tables and the passed `values` that it names, and a file is read only if one does."""
    files = [table for table in schemas if table.read]
    ids = {table: f"read_{table.name}" if len(files) > 1 else "read_table" for table in files}
    reads: dict[str, Mapping[str, Any]] = {}

    def fields(tables: Sequence[Schema]) -> dict[str, str]:
        reads.update({ids[table]: table.read for table in tables if table.read})
        return {table.name + SUFFIX: f"{ids[table]}.result" if table.read else table.place for table in tables}

    def passed(used: Collection[str]) -> dict[str, str]:
        return {name + SUFFIX: f"vars.{name}" for name in values if name in used}

    steps = []
    if answer.sql:
        queried = _tables_of(answer.sql, schemas, goals)
        given = queried[0].database or fields(queried)
        steps.append(step("sql", SQL, **given, **passed(re.findall(r"\$(\w+)", answer.sql)), sql=answer.sql))
    if answer.python:
        names = set(re.findall(r"\w+", answer.python))
        given = fields([table for table in schemas if table.is_frame and table.name in names])
        rows = {"rows_from": "sql.result"} if answer.sql else {}
        steps.append(step("python", PYTHON, **(passed(names) | given | rows), code=answer.python))
    if answer.chart and steps:
        steps.append(step("plot", DRAW, table_from=f"{steps[-1]['id']}.result", **answer.chart))
    return [*(step(name, READ, **read) for name, read in reads.items()), *steps]


def _tables_of(sql: str, schemas: Sequence[Schema], goals: Sequence[str]) -> list[Schema]:
    """The tables that a query names, in the one database, or among the frames and files, that has most of its words.

    This needs no parser, so it serves for any dialect. Of two that fit alike, the one that the goal names counts.
    """
    words = _NO_NAMES.sub(" ", sql)
    named = [table for table in schemas if is_among(table.name.rpartition(".")[2], words)] or list(schemas)
    homes = named_homes([table.home for table in schemas if table.database or table.read], goals)

    def fit(tables: list[Schema]) -> tuple[int, bool]:
        names = {name.lower() for table in tables for name in (table.name.rpartition(".")[2], *table.facts["types"])}
        return sum(is_among(name, words) for name in names), tables[0].home in homes

    return max(([other for other in named if other.database == table.database] for table in named), key=fit)
