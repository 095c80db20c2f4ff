"""A stand-in for a model's server, on loopback. It speaks Ollama's API, and OpenAI's under /v1.

with FakeModel(["first reply", Answer(status=429), Answer(tool_calls=[("run_workflow", {})])]) as fake:
    Workbench(model="fake", base_url=fake.url)                      # as Ollama
    Workbench(model="openai/fake", base_url=fake.openai_url)        # through litellm
    fake.requests                                                   # the body of each chat request
"""

import json
import threading
from collections.abc import Sequence
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Answer:
    """One scripted reply. With an error `status`, `text` is the error's message."""

    text: str = ""
    tool_calls: Sequence[tuple[str, object]] = ()
    truncated: bool = False
    status: int = 200
    headers: dict = field(default_factory=dict)
    hang: bool = False


class FakeModel:
    """`replies` is a list of texts and `Answer`s, whose last one repeats, or a function of the request's body."""

    def __init__(self, replies=("",), *, parameters=8e9, context=32_768, capabilities=("tools", "vision")):
        self.replies = replies if callable(replies) else list(replies)
        self.requests, self.headers = [], []
        self.facts = {
            "capabilities": ["completion", *capabilities],
            "model_info": {
                "general.architecture": "llama",
                "general.parameter_count": int(parameters),
                "llama.context_length": context,
            },
        }
        self.lists = {}
        """By path, the lists of models that it gives."""
        self.closing = threading.Event()
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.fake = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        self.openai_url = f"{self.url}/v1"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self._server.shutdown()
        self._server.server_close()

    @property
    def prompts(self):
        """The text of each request's messages."""
        return ["\n".join(str(message.get("content") or "") for message in body["messages"]) for body in self.requests]

    def answer(self, body):
        self.requests.append(body)
        if callable(self.replies):
            reply = self.replies(body)
        else:
            reply = self.replies.pop(0) if len(self.replies) > 1 else self.replies[0]
        return reply if isinstance(reply, Answer) else Answer(reply if isinstance(reply, str) else json.dumps(reply))


class _Server(ThreadingHTTPServer):
    request_queue_size = 256


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        listed = self.server.fake.lists.get(self.path)
        self._send(200 if listed else 404, listed or "404 page not found")

    def do_POST(self):
        fake = self.server.fake
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.path == "/api/show":
            return self._send(200, fake.facts)
        if self.path not in ("/api/chat", "/v1/chat/completions"):
            return self._send(404, "404 page not found")
        fake.headers.append(self.headers)
        answer, is_ollama = fake.answer(body), self.path == "/api/chat"
        if answer.hang:
            return fake.closing.wait(60)
        if answer.status != 200:
            error = answer.text if is_ollama else {"message": answer.text, "type": "error", "code": None}
            return self._send(answer.status, {"error": error}, answer.headers)
        return self._send(200, (_as_ollama if is_ollama else _as_openai)(answer, body))

    def _send(self, status, data, headers=None):
        content = json.dumps(data).encode()
        self.send_response(status)
        for name, value in {
            "Content-Type": "application/json",
            "Content-Length": len(content),
            **(headers or {}),
        }.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_):
        pass


def _tokens(data):
    return len(json.dumps(data)) // 4 + 1


def _as_ollama(answer, body):
    calls = [{"function": {"name": name, "arguments": arguments}} for name, arguments in answer.tool_calls]
    return {
        "model": body["model"],
        "message": {"role": "assistant", "content": answer.text} | ({"tool_calls": calls} if calls else {}),
        "done": True,
        "done_reason": "length" if answer.truncated else "stop",
        "prompt_eval_count": _tokens(body["messages"]),
        "eval_count": _tokens(answer.text),
    }


def _as_openai(answer, body):
    calls = [
        {
            "id": f"call_{at}",
            "type": "function",
            "function": {"name": name, "arguments": arguments if isinstance(arguments, str) else json.dumps(arguments)},
        }
        for at, (name, arguments) in enumerate(answer.tool_calls)
    ]
    message = {"role": "assistant", "content": answer.text} | ({"tool_calls": calls} if calls else {})
    finish = "length" if answer.truncated else "tool_calls" if calls else "stop"
    read, written = _tokens(body["messages"]), _tokens(answer.text)
    return {
        "id": "chatcmpl-0",
        "object": "chat.completion",
        "created": 0,
        "model": body["model"],
        "choices": [{"index": 0, "message": message, "finish_reason": finish}],
        "usage": {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written},
    }
