"""A compatible server's reply, which reaches a table's rows without litellm to tidy it."""

import pandas as pd
import pytest

from providers import VLLM, Raw
from urirepair_magic import Workbench
from urirepair_magic.frontends.card.text import transcript


def labelled(ending="stop", **usage):
    choice = {"message": {"content": "The customer is"}, "finish_reason": ending}
    step = {"uri": "llm://host/table/command/map", "payload": {"table_from": "vars.table", "prompt": "Sum up {text}"}}
    with VLLM([Raw(200, {"choices": [choice], "usage": usage})]) as server:
        bench = Workbench(model=server.model, base_url=server.base_url, allow="llm://*")
        return bench.run(step, execute=True, variables={"table": pd.DataFrame({"text": ["Cold tea."]})})


@pytest.mark.parametrize("ending", ["length", "model_length", "max_tokens", "model_context_window_exceeded"])
def test_a_cut_reply_fails_its_row(ending):
    assert "cut off" in labelled(ending).problems[0].message


def test_tokens_may_be_counted_in_text():
    assert "15 tokens" in transcript(labelled(prompt_tokens="12", completion_tokens="3"))
