"""Reviews, and a step that has a model measure each."""

import re

import pandas as pd

from flows import step
from urirepair_magic import Workbench

MAP, SQL, READ = "llm://host/table/command/map", "table://host/sql/query/run", "table://host/file/query/read"
LENGTH = {"type": "object", "properties": {"length": {"type": "integer"}}}
PRICE = {"input_cost_per_token": 0.001, "output_cost_per_token": 0.002}


def reviews(*texts):
    texts = texts or ("good", "very bad", "so-so")
    return pd.DataFrame({"text": texts, "secret": "Ada's salary"}, index=[f"r{at}" for at in range(len(texts))])


def many(count):
    return reviews(*("x" * (at + 1) for at in range(count)))


def text_in(body):
    return re.search(r"Of: (.*)", next(one for one in body["messages"] if one["role"] == "user")["content"])[1]


def measured(body):
    return {"length": len(text_in(body))}


def labelling(prompt="Of: {text}", schema=LENGTH, keys=None, **payload):
    fields = {"table_from": "vars.t", "prompt": prompt, **({"schema": schema} if schema else {}), **payload}
    return [step("label", MAP, fields) | (keys or {})]


def bench_of(fake, **settings):
    return Workbench(**{"model": "fake", "base_url": fake.url, "allow": MAP, **settings})


def labelled(fake, table, steps=None, jobs=None, **settings):
    return bench_of(fake, **settings).run(steps or labelling(), True, {"t": table}, jobs)


def replayed(table, steps=None):
    return Workbench(allow=MAP).run(steps or labelling(), True, {"t": table})
