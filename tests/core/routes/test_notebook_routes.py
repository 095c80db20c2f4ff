"""The routes of a notebook's objects and files, as its cells are run and run again."""

import json
import os
import sys
from decimal import Decimal
from pathlib import Path

import pytest

from flows import LOOK, codes, step
from urirepair_magic import Workbench, route

SHOP = f"""
from urirepair_magic import route

class Base:
    @route({LOOK!r})
    def total(self, count: int) -> float:
        return self.price * count

class Shop(Base):
    def __init__(self, price):
        self.price = price

    @staticmethod
    @route("shop://host/name/query/get")
    def name() -> str:
        return "corner"
"""


@pytest.fixture
def shell(bare_shell):
    bare_shell.run_line_magic("load_ext", "urirepair_magic")
    return bare_shell


def run_in(shell, payload, uri=LOOK):
    shell.run_cell(f"%%flow --execute --no-raise --out run\n{{id: a, uri: '{uri}', payload: {payload}}}").raise_error()
    return shell.user_ns["run"]


def test_the_methods_of_an_object_in_the_notebook_are_found(shell):
    shell.run_cell(SHOP + "shop = same = Shop(2.5)").raise_error()
    assert run_in(shell, "{count: 2}").results == {"a": 5}
    assert run_in(shell, "{}", "shop://host/name/query/get").results == {"a": "corner"}
    assert Workbench(routes=[shell.user_ns["shop"]]).run(step("a", LOOK, {"count": 4}), True).results == {"a": 10}


STOCK = """
from urirepair_magic import route
class Stock:
    def __init__(self, count):
        self.count = count
    def left(self, sold: int = 0) -> int:
        return self.count - sold
north, south = Stock(5), Stock(50)
"""


@pytest.mark.parametrize("naming", ["", "left = "])
def test_a_bound_method_can_be_marked_for_its_object_alone(shell, naming):
    other = "data://host/south/query/look"
    shell.run_cell(f"{STOCK}{naming}route({LOOK!r})(north.left)\nroute({other!r})(south.left)").raise_error()
    shell.run_cell("%config FlowMagics.cache = True")
    assert [run_in(shell, "{sold: 2}", uri).results["a"] for uri in (LOOK, other)] == [3, 48]
    shell.run_cell("north.count = 9")
    assert run_in(shell, "{sold: 2}").results == {"a": 7}
    shell.run_cell("north = left = None")
    assert codes(run_in(shell, "{}")) == ["unknown_route"]


def test_a_marked_bound_method_can_be_called_and_given_to_a_workbench():
    first, second = (route(LOOK)(Path(name).with_suffix) for name in "ab")
    assert first(".txt") == Path("a.txt")
    runs = [Workbench(routes=[marked]).run(step("a", LOOK, {"suffix": ".md"}), True) for marked in (first, second)]
    assert [run.results["a"] for run in runs] == [Path("a.md"), Path("b.md")]


def test_of_two_such_objects_none_is_picked_unasked(shell):
    shell.run_cell(SHOP + "cheap, dear = Shop(1), Shop(9)").raise_error()
    [problem] = run_in(shell, "{count: 2}").problems
    assert problem.message == f"{LOOK} is offered by cheap.total and dear.total."
    assert run_in(shell, "{}", "time://host/clock/query/now").ok
    shell.run_cell("chosen = dear.total")
    assert run_in(shell, "{count: 2}").results == {"a": 18}


def test_a_class_that_is_defined_after_the_function_or_again(shell):
    shell.run_cell(f"from urirepair_magic import route\n@route({LOOK!r})\ndef look(size: 'Size'):\n    return size")
    assert not run_in(shell, "{size: small}").ok
    for choice in ("small", "large"):
        shell.run_cell(f"import enum\nSize = enum.StrEnum('Size', {choice!r})")
        assert run_in(shell, f"{{size: {choice}}}").results["a"] is shell.user_ns["Size"][choice]


def test_an_object_of_a_class_whose_cell_has_run_again(shell):
    point = "import dataclasses\n@dataclasses.dataclass\nclass Point:\n    x: int\n"
    shell.run_cell(point + "old = Point(4)")
    shell.run_cell(
        point + f"from urirepair_magic import route\n@route({LOOK!r})\ndef look(at: Point):\n    return at.x"
    )
    assert run_in(shell, "{at_from: vars.old}").results == {"a": 4}


def test_a_member_of_an_enum_whose_cell_has_run_again(shell):
    kind = "import enum\nclass Kind(enum.StrEnum):\n    tea = 'tea'\n"
    shell.run_cell(kind + "old = Kind.tea\nfrom urirepair_magic import route")
    shell.run_cell(kind + f"@route({LOOK!r})\ndef look(kind: Kind):\n    return kind is Kind.tea")
    assert run_in(shell, "{kind_from: vars.old}").results == {"a": True}


def test_a_repair_notices_a_changed_hint(shell):
    define = f"@route({LOOK!r})\ndef look(price: %s):\n    return price * 2"
    shell.run_cell("from decimal import Decimal\nfrom urirepair_magic import route\n" + define % "str")
    steps = [step("a", LOOK, {"price": "1.10"}), step("b", "file://host/text/query/read", {"path": "late.txt"})]
    shell.run_cell(f"%%flow --execute --no-raise --out run\n{json.dumps(steps)}")
    Path("late.txt").write_text("here")
    shell.run_cell(define % "Decimal")
    shell.run_cell("%repair").raise_error()
    assert shell.user_ns["run"].results["a"] == Decimal("2.20")


def test_the_cache_sees_the_items_of_a_list_that_has_a_route(shell):
    method = f"    @route({LOOK!r})\n    def total(self):\n        return sum(self)\n"
    shell.run_cell(f"from urirepair_magic import route\nclass Basket(list):\n{method}basket = Basket([1])")
    shell.run_cell("%config FlowMagics.cache = True")
    assert run_in(shell, "{}").results == {"a": 1}
    shell.run_cell("basket.append(5)")
    assert run_in(shell, "{}").results == {"a": 6}


@pytest.mark.parametrize(
    ("use", "definition"),
    [
        ("from shop_tools import look", "@route(URI)\ndef look({parameters}):\n    return {answer}"),
        (
            "from shop_tools import Shop\nshop = Shop()",
            "class Shop:\n    @route(URI)\n    def look(self, {parameters}):\n        return {answer}",
        ),
        (
            "from shop_tools import Shop, URI, route\nlook = route(URI)(Shop().look)",
            "class Shop:\n    def look(self, {parameters}):\n        return {answer}",
        ),
    ],
    ids=["function", "method", "bound method"],
)
def test_autoreload_brings_the_new_fields(shell, monkeypatch, workspace, use, definition):
    def write(when, **parts):
        imports = f"from decimal import Decimal\nfrom urirepair_magic import route\nURI = {LOOK!r}\n"
        Path("shop_tools.py").write_text(imports + definition.format(**parts))
        os.utime("shop_tools.py", (when, when))

    pytest.importorskip("IPython.extensions.autoreload", reason="IPython 7 has no %autoreload on Python 3.12 or later")
    monkeypatch.syspath_prepend(workspace)
    monkeypatch.setitem(sys.modules, "shop_tools", None)
    del sys.modules["shop_tools"]
    write(1e9, parameters="price: str", answer="price")
    for cell in ("%load_ext autoreload\n%autoreload 2", use):
        shell.run_cell(cell).raise_error()
    held = Workbench(routes=[shell.user_ns.get("shop") or shell.user_ns["look"]])
    shell.run_cell("%routes").raise_error()
    assert run_in(shell, "{price: 1.10}").results == {"a": "1.10"}
    assert held.run(step("a", LOOK, {"price": "1.10"}), True).ok
    write(2e9, parameters="price: Decimal, count: int = 1", answer="price * count")
    shell.run_cell("%routes").raise_error()
    assert run_in(shell, "{price: 1.10, count: 2}").results == {"a": Decimal("2.20")}
    assert held.run(step("a", LOOK, {"price": "1.10", "count": 3}), True).results == {"a": Decimal("3.30")}
