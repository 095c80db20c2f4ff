"""Have a model build and run a workflow on `urirepair serve`.

`api` is an httpx client with the server's address and token, and `llm` an OpenAI client. `build` returns the
workflow's id and its run.
"""

import json
import time

TOOLS = [
    {"type": "function", "function": {"name": name, "parameters": {"type": "object", "properties": fields}}}
    for name, fields in {
        "apply_patch": {"ops": {"type": "array", "items": {"type": "object"}}},
        "run_workflow": {"input": {"type": "object"}},
    }.items()
]
RULES = """Build a workflow with apply_patch until its answer is ok, and then call run_workflow.
An operation is {operation_type: add|edit|delete|connect|disconnect, block_id, type, params, target_block_id}.
In params, {{block_id.field}} reads another block's result. The types are: """


def build(goal, api, llm, model, rounds=8):
    catalog = api.get("/api/connectors?detail=summary").raise_for_status().text
    workflow = api.post("/api/workflows", json={}).json()["id"]
    url = f"/api/workflows/{workflow}"
    messages = [{"role": "system", "content": RULES + catalog}, {"role": "user", "content": goal}]
    for _ in range(rounds):
        version = api.get(url).headers["ETag"]  # Before the model thinks, so that a change meanwhile gives 412.
        reply = llm.chat.completions.create(model=model, messages=messages, tools=TOOLS).choices[0].message
        messages.append(reply)
        for call in reply.tool_calls or ():
            path = "run" if call.function.name == "run_workflow" else "operations"
            answer = api.post(f"{url}/{path}", content=call.function.arguments, headers={"If-Match": version})
            version = answer.headers.get("ETag", version)
            if answer.status_code == 202:
                while (run := api.get(f"/api/runs/{answer.json()['runId']}").json())["state"] in ("pending", "running"):
                    time.sleep(0.2)
                return workflow, run
            messages.append({"role": "tool", "tool_call_id": call.id, "content": answer.text})
    raise RuntimeError(f"No run after {rounds} rounds: {json.dumps(api.get(url).json())}")
