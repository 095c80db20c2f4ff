"""Any typed function is a route: its arguments are built and checked as its hints say."""

import collections
import dataclasses
import datetime
import enum
import functools
import uuid
from collections.abc import Iterable
from concurrent.futures import ProcessPoolExecutor
from decimal import Decimal
from fractions import Fraction
from pathlib import Path
from typing import Annotated, Literal, NewType, NotRequired, Optional, TypedDict, TypeVar, Unpack
from zoneinfo import ZoneInfo

import numpy as np
import numpy.typing as npt
import pandas as pd
import pytest
from pydantic import AfterValidator, BaseModel, Field, SecretStr, validate_call

from flows import LOOK, SEND, codes, step
from urirepair_magic import Route, Workbench


class Size(enum.Enum):
    small = "small"
    large = "large"


class Level(enum.IntEnum):
    low = 1


class Order(TypedDict):
    day: datetime.date
    price: "Decimal"
    size: NotRequired["Size"]


class Tree(TypedDict):
    day: datetime.date
    below: NotRequired[list["Tree"]]


class Options(BaseModel):
    rate: Decimal = Decimal(0)
    depth: int = 3


@dataclasses.dataclass
class Study:
    table: pd.DataFrame
    day: datetime.date


DAY = datetime.date(2026, 1, 2)
FRAME = pd.DataFrame({"x": [1]})


def call(handler, payload="{}", **variables):
    text = f"{{id: a, uri: '{LOOK}', payload: {payload}}}"
    return Workbench(routes=[Route(LOOK, handler)]).run(text, execute=True, variables=variables)


def result(handler, payload="{}", **variables):
    run = call(handler, payload, **variables)
    assert run.problems == []
    return run.results["a"]


def taking(hint):
    def handler(value):
        return [value]

    handler.__annotations__["value"] = hint
    return handler


def test_a_decimal_is_a_decimal():
    def double(price: Decimal) -> Decimal:
        return price * 2

    assert str(result(double, "{price: 19.90}")) == "39.80"
    assert codes(call(double, "{price: cheap}")) == ["invalid_value"]


@pytest.mark.parametrize(
    ("hint", "written", "value"),
    [
        (Decimal, "12345678901234567.89", Decimal("12345678901234567.89")),
        (Decimal, "0.1", Decimal("0.1")),
        (Decimal | None, "null", None),
        (list[Decimal], "[1.10, 2]", [Decimal("1.10"), Decimal(2)]),
        (dict[int, str], "{1: one}", {1: "one"}),
        (Fraction, "1/3", Fraction(1, 3)),
        (bytes, "abc", b"abc"),
        (datetime.timedelta, "PT90S", datetime.timedelta(seconds=90)),
        (collections.deque[int], "[1]", collections.deque([1])),
        (Annotated[str, AfterValidator(str.upper)], "oslo", "OSLO"),
        (Optional["Size"], "large", Size.large),
        (list["Size"], "[small]", [Size.small]),
        ("list['Size'] | None", "[small]", [Size.small]),
        (Literal["Size"], "Size", "Size"),
        (Path | pd.DataFrame, "sales.csv", Path("sales.csv")),
        (
            Order,
            "{day: 2026-01-02, price: 1.50, size: small}",
            {"day": DAY, "price": Decimal("1.5"), "size": Size.small},
        ),
        (list[Order], "[{day: 2026-01-02, price: 2}]", [{"day": DAY, "price": Decimal(2)}]),
        (Tree, "{day: 2026-01-02, below: [{day: 2026-01-02}]}", {"day": DAY, "below": [{"day": DAY}]}),
        (float | Literal["auto"], "1e-3", 0.001),
        (tuple[Decimal, int], "[12345678901234567.89, 1]", (Decimal("12345678901234567.89"), 1)),
        (TypeVar("Amount", bound=Decimal), "1.10", Decimal("1.10")),
        (Iterable[Decimal], "[1, 2]", [Decimal(1), Decimal(2)]),
        (npt.ArrayLike, "[1, 2]", [1, 2]),
        (Study | None, "null", None),
        (Options, "{rate: 0.10}", Options(rate=Decimal("0.10"))),
    ],
)
def test_a_literal_is_built(hint, written, value):
    [given] = result(taking(hint), f"{{value: {written}}}")
    assert (given, type(given)) == (value, type(value))


@pytest.mark.parametrize(
    ("hint", "written", "code"),
    [
        (Optional["Size"], "huge", "invalid_value"),
        (Order, "{day: soon, price: 1}", "invalid_value"),
        (Order, "{day: 2026-01-02}", "missing_field"),
        (Order, "{day: 2026-01-02, price: 1, szie: small}", "unknown_field"),
        (Options, "{detph: 9}", "unknown_field"),
        (Options, "{rates: 9}", "unknown_field"),
        (datetime.datetime, "20260102", "invalid_value"),
        (Annotated[int, Field(gt=0)], "0", "invalid_value"),
    ],
)
def test_a_wrong_literal_is_refused_by_the_check(hint, written, code):
    bench = Workbench(routes=[Route(LOOK, taking(hint))])
    assert codes(bench.run(f"{{uri: '{LOOK}', payload: {{value: {written}}}}}")) == [code]


@pytest.mark.parametrize(
    ("hint", "value"),
    [
        (Decimal, Decimal("0.12345678901234567890123")),
        (Level, Level.low),
        (complex, 1 + 2j),
        (list[int], [1, 2]),
        (list[float], [1, None]),
        (list[float], np.ones(2)),
        (Annotated[list[float], Field(min_length=1)], np.ones(2)),
        (NewType("Vector", list[float]), np.ones(2)),
        (list[list[float]], [np.ones(2)]),
        (dict[int, float], pd.Series([0.5])),
        (datetime.datetime, datetime.datetime(2026, 3, 28, tzinfo=ZoneInfo("Europe/Oslo"))),
        (Study | None, Study(FRAME, DAY)),
        (dict[str, str], {"loosely": 1}),
        (set[int], {1}),
        (collections.Counter[str], collections.Counter("aa")),
        (list[Options], [Options()]),
        (Path | pd.DataFrame, FRAME),
        (Optional["NotImported"], FRAME),  # noqa: F821
        (Study, Study(FRAME, DAY)),
    ],
)
def test_a_value_that_needs_no_building_stays_the_same_object(hint, value):
    assert result(taking(hint), "{value_from: vars.given}", given=value)[0] is value


def test_text_in_a_list_of_numbers_never_reaches_the_function():
    def doubled(prices: list[float]) -> list[float]:
        return [price * 2 for price in prices]

    assert result(doubled, "{prices_from: vars.read}", read=["19.90"]) == [39.8]
    run = call(doubled, "{prices_from: vars.read}", read=[1, "n/a"])
    assert run.problems[0].message.startswith("prices.1 is not valid: Input should be a valid number")


@pytest.mark.parametrize("hint", [Study, Study | None])
def test_a_record_may_hold_a_table(hint):
    [study] = result(taking(hint), "{value: {table_from: vars.frame, day: 2026-01-02}}", frame=FRAME)
    assert (type(study), study.day) == (Study, DAY)
    assert study.table is FRAME


def test_a_field_gives_its_default_its_rules_and_its_description():
    def visit(
        city: str = Field(default="Oslo", description="Where to go."),
        nights: int = Field(gt=0),
        ticket: uuid.UUID = Field(default_factory=uuid.uuid4),  # noqa: B008
        *,
        guests: Annotated[int, Field(default=2)],
        room: Annotated[int, Field(lt=9)] = 1,
    ):
        return [city, nights, type(ticket), guests, room]

    schema = Route(LOOK, visit).input_schema
    assert schema["required"] == ["nights"]
    assert schema["properties"]["city"] == {"type": "string", "description": "Where to go.", "default": "Oslo"}
    assert result(visit, "{nights: 3}") == ["Oslo", 3, uuid.UUID, 2, 1]
    assert codes(call(visit, "{nights: 0}")) == codes(call(visit, "{nights: 1, room: 9}")) == ["invalid_value"]


def power(base: Decimal, exponent: int = 2, modulus: int = 1000, /):
    return base**exponent % modulus


def test_parameters_that_go_by_position():
    def total(start: int, *prices: Decimal, unit: str = "kr"):
        return f"{start + sum(prices)} {unit}"

    assert result(power, "{base: 3, modulus: 5}") == Decimal(4)
    assert codes(call(power, "{base: 3, exponent: two}")) == ["invalid_value"]
    assert result(total, "{start: 1, prices: [0.10, 0.20]}") == "1.30 kr"
    assert result(total, "{start: 1}") == "1 kr"


def test_they_reach_a_worker_in_another_process():
    with ProcessPoolExecutor(1) as executor:
        bench = Workbench(routes=[Route(LOOK, power)], executor=executor)
        assert bench.run(step("a", LOOK, {"base": 3}), execute=True).results["a"] == Decimal(9)


def test_keywords_that_are_unpacked_or_typed():
    def place(**order: Unpack[Order]):
        return order

    def prices(label: str, **prices: Decimal):
        return {"label": label, **prices}

    assert result(place, "{day: 2026-01-02, price: 1.10}") == {"day": DAY, "price": Decimal("1.10")}
    assert codes(call(place, "{day: 2026-01-02, prize: 1}")) == ["unknown_field", "missing_field"]
    assert result(prices, "{label: '1', tea: 1.10}") == {"label": "1", "tea": Decimal("1.10")}


def cost(size: "Size", price: "Decimal", count: "int"):
    """The cost of an order."""
    return [size, price * count]


class Cost:
    def __call__(self, size: "Size", price: "Decimal"):
        return cost(size, price, 2)


@pytest.mark.parametrize("handler", [functools.partial(cost, count=2), Cost(), functools.cache(Cost().__call__)])
def test_hints_in_quotes_are_read_through_a_partial_or_an_object(handler):
    assert result(handler, "{size: small, price: 1.10}") == [Size.small, Decimal("2.20")]


def test_a_partial_has_the_description_of_its_function():
    assert Route(LOOK, functools.partial(cost, count=2)).description == "The cost of an order."


def test_a_hidden_parameter_is_built_too(monkeypatch):
    def send(token: SecretStr, is_live: bool):
        return [len(token.get_secret_value()), is_live]

    monkeypatch.setenv("MAIL_TOKEN", "a-long-enough-secret")
    monkeypatch.setenv("LIVE", "false")
    bench = Workbench(routes=[Route(SEND, send, hidden={"token": "MAIL_TOKEN", "is_live": "LIVE"})], allow=SEND)
    assert bench.run(step("a", SEND), execute=True).results["a"] == [20, False]


@pytest.mark.slow
def test_a_function_that_validates_itself_is_not_validated_twice():
    @validate_call
    def share(percent: Annotated[float, AfterValidator(lambda number: number / 100)]):
        return percent

    assert result(share, "{percent: 50}") == 0.5


def test_one_table_is_not_taken_apart_for_args():
    def count(*tables: pd.DataFrame):
        return [len(table) for table in tables]

    assert result(count, "{tables_from: [vars.frame]}", frame=FRAME) == [1]
    assert "Put its reference in brackets" in call(count, "{tables_from: vars.frame}", frame=FRAME).problems[0].message


def test_a_result_may_be_a_typed_dict_with_a_table():
    class Fit(TypedDict):
        table: pd.DataFrame

    def fit() -> Fit:
        return {"table": FRAME}

    assert Route(LOOK, fit).output_schema == {"x-python": "Fit"}
    assert result(fit)["table"] is FRAME


def test_an_input_that_would_lose_digits_is_refused():
    bench = Workbench(routes=[Route(LOOK, taking(Decimal))])
    text = f"inputs: {{price: %s}}\nsteps: [{{id: a, uri: '{LOOK}', payload: {{value_from: vars.price}}}}]"
    assert bench.run(text % "19.90", execute=True).results["a"] == [Decimal("19.9")]
    assert bench.run(text % "12345678901234567.89").problems[0].hint == "Write it in quotes: '12345678901234567.89'."


@pytest.mark.parametrize("hint", [float, Decimal])
@pytest.mark.parametrize(("price", "fits"), [(19.99, True), (0.07, True), (20, True), (19.995, False), (1e-9, False)])
def test_a_price_is_a_multiple_of_a_cent(hint, price, fits):
    def look(price: Annotated[hint, Field(multiple_of=hint("0.01"))]):
        return float(price)

    run = Workbench(routes=[Route(LOOK, look)]).run(step("a", LOOK, {"price": price}), True)
    assert run.results == ({"a": price} if fits else {})


@pytest.mark.parametrize("kind", [list, pd.Series])
@pytest.mark.parametrize(("last", "count"), [(1.0, 2001), (-1.0, 1500)], ids=["too long", "one below 0"])
def test_the_rules_of_a_list_hold_however_long_it_is(kind, last, count):
    def pay(amounts: Annotated[list[Annotated[float, Field(gt=0)]], Field(max_length=2000)]):
        return len(amounts)

    assert result(pay, "{amounts_from: vars.v}", v=kind([1.0] * 2000)) == 2000
    run = call(pay, "{amounts_from: vars.v}", v=kind([1.0] * (count - 1) + [last]))
    assert [problem.code for problem in run.problems] == ["invalid_value"]
