"""A loopback server that answers as a Slack incoming webhook does."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

SECRET_PATH = "/services/T0000/B0000/not-a-real-secret"


class StandIn(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}{SECRET_PATH}"
        self.messages = []
        self.replies = []
        """Answers to give before the usual 200: each `(status, body)`, or None to hang up."""


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        message = json.loads(self.rfile.read(int(self.headers["content-length"])))
        reply = self.server.replies.pop(0) if self.server.replies else (200, "ok")
        if self.path != SECRET_PATH:
            reply = 404, "no_service"
        if reply is None or reply[0] == 200:
            self.server.messages.append(message)
        if reply:
            self.send_response(reply[0])
            self.send_header("Retry-After", "30")
            self.end_headers()
            self.wfile.write(reply[1].encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def slack(monkeypatch):
    with StandIn() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("SLACK_WEBHOOK_URL", server.url)
        yield server
        server.shutdown()
