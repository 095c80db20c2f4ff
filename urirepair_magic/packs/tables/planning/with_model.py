"""Asking a model about tables. It gets their schemas and a few lines, and writes only what code cannot."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from importlib.util import find_spec
from typing import Any

from urirepair_magic.core.document.problem import Problem, ProblemError
from urirepair_magic.core.llm.base import Model
from urirepair_magic.core.llm.exchange import Message
from urirepair_magic.core.planning.offer import is_modest
from urirepair_magic.core.planning.plan import Plan
from urirepair_magic.core.planning.planners import is_small
from urirepair_magic.core.planning.ranking import shortlist
from urirepair_magic.core.planning.replies import flow_text
from urirepair_magic.core.planning.request import PlanRequest
from urirepair_magic.core.planning.words import listed, split
from urirepair_magic.packs.tables.planning.grammar import WhichTableError
from urirepair_magic.packs.tables.planning.model_answer import (
    PYTHON,
    Answer,
    answer_in,
    answer_of,
    laid_out,
    reply_fields,
    steps_in,
)
from urirepair_magic.packs.tables.planning.model_checks import misfit, with_right_tables
from urirepair_magic.packs.tables.planning.reading import Reading
from urirepair_magic.packs.tables.planning.schemas import Schema, bearing_on, described
from urirepair_magic.packs.tables.plots.chart import KINDS

_TASK = "You answer a question about the tables below. Reply with one JSON object, with these keys:"
_PYTHON_TASK = (
    "Write short Python that answers the question. {variables} Import what you use. "
    "Put the answer in the variable `answer`. Reply with only the code, with no comments."
)
"""Inside a JSON string, a small model writes prose or broken code."""
_KEYS = {
    "sql": "one SELECT that gives just the columns that were asked for. Join only the tables that it needs.",
    "chart": f"if a chart is asked for: its kind ({', '.join(KINDS)}), the query's columns x and y, and if needed "
    "color, facet and title. It adds nothing up, so give it one row for each x, color and facet, or raw rows for a "
    "hist (x alone), box or scatter.",
    "python": "for what SQL and those charts cannot do, such as a test or a fit. Its last expression is the answer: "
    "a DataFrame, a number, a dict of numbers or a matplotlib figure. It must import what it uses, from {packages}, "
    "and may not print, read or write. {variables}",
    "understood": "one short sentence that says what the answer is.",
    "guess": "only if the question can be read in ways that give different answers: a sentence on which you took.",
    "no_route": "in place of an answer, if the tables lack what it needs: why. Never answer another question instead.",
    "needs_routes": "true, in place of an answer, if it asks to save, send or fetch something{routes}.",
}
_TEXT: dict[str, Any] = {"type": "string"}
_CHART = {
    "type": "object",
    "properties": {
        "kind": {"type": "string", "enum": KINDS},
        "x": _TEXT,
        "y": {"anyOf": [_TEXT, {"type": "array", "items": _TEXT}]},
        **dict.fromkeys(("color", "facet", "title"), _TEXT),
        "stack": {"type": "boolean"},
        "bins": {"type": "integer"},
    },
    "required": ["kind", "x"],
    "additionalProperties": False,
}
_PACKAGES = ("pandas", "numpy", "scipy", "statsmodels", "sklearn", "matplotlib", "seaborn")
_BEYOND_SQL = re.compile(
    r"\b(python|regress|fit\b|forecast|cluster|anova|p.?value|significan|confidence|bootstrap|heat.?map|violin"
    r"|(t|z|u|f|chi.?squared?|normality|statistical).?test)",
    re.IGNORECASE,
)
"""A small model chooses badly between SQL and Python, so these words choose for it."""
_READS = re.compile(r"\b(read_\w+|open|load_dataset)\(")
_COLUMNS_FOR_SMALL, _COLUMNS, _TOKENS_FOR_SMALL = 30, 400, 400
_MOST_ROUTES = 12
_PLAIN_TYPE = re.compile(r"(u?int|float|str|bool)[\d_]*|Decimal|date|datetime|Timestamp")
_UNSURE = "A small model wrote this, and such models often misread a question. Check it."


@dataclass(frozen=True)
class Question:
    """`reading` is the grammar's, if the goal has words of a table."""

    model: Model
    request: PlanRequest
    schemas: Sequence[Schema]
    reading: Reading | None

    def plan(self) -> dict[str, Any] | str | None:
        """None if it takes more than the tables' own routes. A model that writes a whole flow has that taken."""
        messages = self._messages()
        if messages is None:
            return None
        reply = self._ask(messages)
        fields = reply_fields(reply)
        if self._is_small and (fault := self._fault(answer_in(fields))):
            messages += [_said("assistant", reply), _said("user", f"That is wrong. {fault} Write it again.")]
            fields = reply_fields(self._ask(messages))
            if fault := self._fault(answer_in(fields)):
                hint = "Reword the goal, write the SQL in a %%flow cell, or set a more capable model with --model."
                raise _refusal(f"{self.model.name} wrote nothing that fits the goal. {fault}", hint)
        if fields.get("needs_routes"):
            if all(route.is_query and not route.is_added for route in self.request.routes):
                raise _refusal("The model takes this for more than a question of the tables.", "Give it to %repair.")
            return None
        if answer := answer_in(fields):
            return self._plan_of(answer, fields)
        if why := fields.get("no_route"):
            raise _refusal(f"The model found no answer in these tables: {str(why)[:300].rstrip('.')}.")
        return flow_text(reply)

    def _plan_of(self, answer: Answer, fields: dict[str, Any]) -> Plan:
        error = self.reading and self.reading.error
        guesses = [str(fields["guess"])[:300]] if fields.get("guess") else []
        guesses += [str(error)] if isinstance(error, WhichTableError) and not guesses else []
        guesses += [_UNSURE] if is_modest(self.model.abilities) else []
        if self._is_small:
            answer = replace(answer, sql=with_right_tables(answer.sql, self.schemas))
        flow = {"task": {"title": self.request.goals}, "steps": self._laid_out(answer)}
        return Plan(flow, str(fields.get("understood") or "What the code below gives.")[:400], guesses=guesses)

    def _laid_out(self, answer: Answer) -> list[dict[str, Any]]:
        return laid_out(answer, self.schemas, self.request.each_goal, self._values)

    def _fault(self, answer: Answer) -> str | None:
        if not answer:
            return "It has no SQL or Python."
        frames = ["rows"] if answer.sql else [table.name for table in self._shown]
        if answer.python and (_READS.search(answer.python) or not {*frames} & {*re.findall(r"\w+", answer.python)}):
            return f"Read no file. Use the variable {listed(frames, 'or')}, which is a DataFrame."
        is_one_question = self.reading and not (self.request.edit or answer.python or answer.chart)
        return misfit(answer.sql, self.reading, self.schemas) if self.reading and is_one_question else None

    def _ask(self, messages: list[Message]) -> str:
        if self._is_only_python:
            return self.model.ask(messages, max_tokens=_TOKENS_FOR_SMALL).text
        kinds = {"chart": _CHART, "needs_routes": {"type": "boolean"}}
        schema = {
            "type": "object",
            "properties": {key: kinds.get(key, _TEXT) for key in self._keys},
            "required": self._keys if self._is_small else ["understood"],
            "additionalProperties": False,
        }
        most = _TOKENS_FOR_SMALL if self._is_small else None
        return self.model.ask(messages, schema=schema, is_schema_told=True, max_tokens=most).text

    @cached_property
    def _is_small(self) -> bool:
        return is_small(self.model.abilities)

    @property
    def _is_only_python(self) -> bool:
        return "sql" not in self._keys

    @cached_property
    def _keys(self) -> list[str]:
        """Those of the reply. For a small model, code chooses what the answer is made of."""
        has_python = any(route.uri == PYTHON for route in self.request.routes)
        if not self._is_small:
            return [key for key in _KEYS if has_python or key != "python"]
        if has_python and _BEYOND_SQL.search(self.request.goals):
            return ["sql"] * (not all(table.is_frame for table in self._shown)) + ["python", "understood"]
        columns = {word for table in self._shown for name in table.facts["types"] for word in split(name)}
        is_chart = self.reading and any(t.kind == "chart" and t.text not in columns for t in self.reading.first_tags)
        return ["sql", "chart", "understood"] if is_chart else ["sql", "understood"]

    @cached_property
    def _shown(self) -> list[Schema]:
        request = self.request
        earlier = request.previous or (request.edit["flow"] if request.edit else "")
        answer = answer_of(steps_in(earlier)) or Answer()
        words = f"{request.goals} {answer.sql} {answer.python}"
        if not self._is_small:
            return bearing_on(words, self.schemas, _COLUMNS)
        # It joins whatever it is shown, so it gets more only once it has failed.
        return bearing_on(words, self.schemas, _COLUMNS_FOR_SMALL if request.problems else 0)

    def _messages(self) -> list[Message] | None:
        """A follow-up or a repair goes on with the conversation. None if the flow so far is more than an answer."""
        request = self.request
        turns: list[Message] = []
        if request.edit:
            if (earlier := answer_of(steps_in(request.edit["flow"]))) is None:
                return None
            question = "; ".join(request.edit["goals"])
            turns += [_said("user", question), _said("assistant", self._as_reply(earlier, question))]
        turns.append(_said("user", f"Change that: {request.goal}" if request.edit else request.goal))
        faults = " ".join(f"{problem.message} {problem.hint or ''}".strip() for problem in request.problems)
        if faults and not request.previous:
            turns[-1] = _said("user", f"{turns[-1]['content']}\n(Your last reply was of no use. {faults})")
        if request.previous:
            steps = steps_in(request.previous)
            if not (failed := answer_of(steps)) or _calls(self._laid_out(failed)) != _calls(steps):
                return None
            reply = self._as_reply(failed, request.goals)
            turns += [_said("assistant", reply), _said("user", f"That failed. {faults}\nMend it.")]
        tables = "\n".join([described(self._shown), *self._remarks()])
        return [_said("system", f"{self._instructions()}\n\n{tables}"), *turns]

    def _remarks(self) -> Iterator[str]:
        request = self.request
        for name in self._values:
            yield f"-- Also given: {name} ({request.variables[name]['type']}), which in SQL is ${name}"
        others = [name for facts in request.tables.values() for name in facts.get("more_tables", ())]
        if others and not self._is_small:
            yield f"-- Other tables: {', '.join(others[:_COLUMNS])}"

    @cached_property
    def _values(self) -> list[str]:
        """The names of the numbers, texts and the like that were passed beside the tables."""
        variables = self.request.variables.items()
        return [name for name, facts in variables if _PLAIN_TYPE.fullmatch(facts["type"]) and name.isidentifier()]

    def _as_reply(self, answer: Answer, question: str) -> str:
        is_code = self._is_only_python and not answer.sql
        return f"```python\n{answer.python}\n```" if is_code else answer.as_reply(question)

    def _instructions(self) -> str:
        frames = [table.name for table in self._shown if table.is_frame]
        variables = [f"These variables are already defined, as DataFrames: {', '.join(frames)}."] if frames else []
        variables += ["If there is sql, that runs first, and its result is the frame `rows`."] * ("sql" in self._keys)
        if self._is_only_python:
            return _PYTHON_TASK.format(variables=" ".join(variables))
        own = [route for route in self.request.routes if route.is_added]
        own = own if len(own) <= _MOST_ROUTES else shortlist(self.request.goal, own, _MOST_ROUTES)
        routes = "".join(f"\n  {one.name or one.uri}: {' '.join(one.description.split())[:120]}" for one in own)
        details = {
            "packages": ", ".join(filter(find_spec, _PACKAGES)),
            "variables": " ".join(variables),
            "routes": routes and f", or is a job for one of these:{routes}",
        }
        return "\n".join([_TASK, *(f"{key}: {_KEYS[key].format(**details)}" for key in self._keys)])


def _calls(steps: Sequence[dict[str, Any]]) -> list[Any]:
    return [(step["id"], step["uri"], step.get("payload"), step.keys() - {"payload"}) for step in steps]


def _said(role: str, content: str) -> Message:
    return {"role": role, "content": content}


def _refusal(message: str, hint: str | None = None) -> ProblemError:
    return ProblemError(Problem(code="no_route", message=message, hint=hint))
