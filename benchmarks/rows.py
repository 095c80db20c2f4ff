"""A model over a table's rows, beside DocETL and OpenAI's own client, against a stand-in on loopback: `make bench`.

Each figure is from a new process, and leaves out its imports unless it says otherwise.
"""

import asyncio
import contextlib
import io
import json
import multiprocessing
import os
import re
import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from functools import partial
from importlib.util import find_spec
from pathlib import Path

ROWS, AT_ONCE = 1000, 32
MODEL = "gpt-4o-mini"
PROMPT, REVIEW = "Which number is in: {text}", "Review {}: the tea was cold, and the cake was dry."
SCHEMA = {"type": "object", "properties": {"number": {"type": "integer"}}, "required": ["number"]}


def serve(port):
    """Answers with the number in the prompt, after as many milliseconds as its path says."""

    async def talk(reader, writer):
        with contextlib.suppress(asyncio.IncompleteReadError, ConnectionError), contextlib.closing(writer):
            while head := (await reader.readuntil(b"\r\n\r\n")).decode():
                body = json.loads(await reader.readexactly(int(re.search(r"(?i)content-length: (\d+)", head)[1])))
                await asyncio.sleep(int(head.split("/")[1]) / 1000)
                content = json.dumps(reply_to(body)).encode()
                writer.write(b"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\n")
                writer.write(b"Content-Length: %d\r\n\r\n%b" % (len(content), content))

    async def listen():
        server = await asyncio.start_server(talk, "127.0.0.1", 0, backlog=512)
        port.put(server.sockets[0].getsockname()[1])
        await server.serve_forever()

    asyncio.run(listen())


def reply_to(body):
    answer = json.dumps({"number": int(re.search(r"Review (\d+)", str(body["messages"]))[1])})
    message = {"role": "assistant", "content": answer}
    if tools := body.get("tools"):  # DocETL's way to a schema.
        call = {"id": "0", "type": "function", "function": {"name": tools[0]["function"]["name"], "arguments": answer}}
        message = {"role": "assistant", "content": None, "tool_calls": [call]}
    choice = {"index": 0, "message": message, "finish_reason": "tool_calls" if tools else "stop"}
    usage = {"prompt_tokens": 40, "completion_tokens": 6, "total_tokens": 46}
    return {"id": "0", "object": "chat.completion", "created": 0, "model": MODEL, "choices": [choice], "usage": usage}


def ours(url, **settings):
    from urirepair_magic import Workbench

    bench = Workbench(model=f"openai/{MODEL}", base_url=url, allow="llm://*", **settings)
    payload = {"table_from": "vars.reviews", "prompt": PROMPT, "schema": SCHEMA}
    flow = [{"uri": "llm://host/table/command/map", "payload": payload}]
    return lambda reviews: bench.run(flow, True, {"reviews": reviews}, AT_ONCE).answer.number


def ours_through_litellm(url):
    """As for a provider with an API of its own. An option that is not a plain one leads this way."""
    return ours(url, model_options={"user": "benchmark"})


def docetl(url):
    tokenizers = next(Path(find_spec("litellm").origin).parent.rglob("tokenizers"))
    os.environ.update(OPENAI_API_BASE=url, DOCETL_HOME_DIR=str(Path.cwd()), TIKTOKEN_CACHE_DIR=str(tokenizers))
    import docetl

    docetl.default_model, docetl.max_threads = MODEL, AT_ONCE
    output = {"schema": {"number": "int"}}
    return lambda reviews: reviews.semantic.map("Which number is in: {{ input.text }}", output).number


def plain_client(url):
    from openai import OpenAI

    client = OpenAI(base_url=url)
    form = {"type": "json_schema", "json_schema": {"name": "reply", "schema": SCHEMA}}

    def ask(text):
        messages = [{"role": "user", "content": PROMPT.format(text=text)}]
        reply = client.chat.completions.create(model=MODEL, messages=messages, response_format=form)
        return json.loads(reply.choices[0].message.content)["number"]

    return lambda reviews: list(ThreadPoolExecutor(AT_ONCE).map(ask, reviews.text))


def timed(tool, url, rows, folder):
    """The seconds of the work, those of the imports and one row before it, and the memory that the work adds."""
    import pandas as pd

    def peak():
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)

    os.chdir(folder)
    os.environ.update(OPENAI_API_KEY="none", LITELLM_LOCAL_MODEL_COST_MAP="True")
    reviews = pd.DataFrame({"text": [REVIEW.format(row) for row in range(rows)]})
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
        began = time.perf_counter()
        label = tool(url)
        label(reviews.head(1))
        ready, before = time.perf_counter(), peak()
        numbers = list(label(reviews))
    assert numbers == list(range(rows))
    return time.perf_counter() - ready, ready - began, peak() - before


def apart(*given):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(timed, *given).result()


def side_by_side(server):
    seconds = {}
    for tool in (ours, ours_through_litellm, docetl, plain_client):
        with tempfile.TemporaryDirectory() as folder:
            (asked, start, _), (replayed, _, _) = (apart(tool, f"{server}/100/v1", ROWS, folder) for _ in range(2))
        seconds[tool] = asked, replayed
        print(f"{tool.__name__:22} {asked:5.2f} s, again {replayed:5.2f} s, imports and a first row {start:5.2f} s")
    asking, replaying = (own / peer for own, peer in zip(seconds[ours], seconds[docetl], strict=True))
    print(f"Ours over DocETL's: {asking:.2f} to ask, and {replaying:.2f} to replay")


def beside_the_limit(server):
    for tool in (ours, ours_through_litellm):
        with tempfile.TemporaryDirectory() as folder:
            seconds, _, _ = apart(tool, f"{server}/500/v1", ROWS, folder)
        print(f"{tool.__name__:22} at 500 ms: {seconds:.1f} s, {seconds / (ROWS / AT_ONCE / 2):.2f} times the limit")


def growth(server):
    from urirepair_magic.core.records.recordings import digest

    figures = []
    for rows in (10_000, 100_000):
        with tempfile.TemporaryDirectory() as folder:
            apart(ours, f"{server}/0/v1", 1, folder)
            [file] = Path(folder, "recordings").iterdir()
            heading, first = file.read_text().splitlines()
            # To ask for so many would take minutes, so the other lines are made from the first.
            asked = [digest(PROMPT.format(text=REVIEW.format(row))) for row in range(rows)]
            lines = (first.replace(asked[0], asked[row]).replace(": 0}", f": {row}}}") for row in range(rows))
            file.write_text("\n".join([heading, *lines, ""]))
            figures.append(apart(partial(ours, recording="replay"), f"{server}/0/v1", rows, folder))
        print(f"{rows:7,} rows replayed: {figures[-1][0]:.1f} s, {figures[-1][2] / 1e6:.0f} MB")
    (few, _, little), (many, _, much) = figures
    print(f"Ten times the rows: {many / few:.1f} times the time, and {much / little:.1f} times the memory")


def main():
    port = multiprocessing.Queue()
    multiprocessing.Process(target=serve, args=(port,), daemon=True).start()
    server = f"http://127.0.0.1:{port.get()}"
    print(f"{ROWS:,} rows, {AT_ONCE} at a time. At 100 ms a reply, the limit is {ROWS / AT_ONCE / 10:.1f} s")
    for part in (side_by_side, beside_the_limit, growth):
        if part.__name__ in (sys.argv[1:] or [part.__name__]):
            part(server)


if __name__ == "__main__":
    main()
