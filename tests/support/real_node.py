"""Real urirun nodes on loopback, and the routes that they serve. Their state is files in the node's folder."""

import json
import os
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from pathlib import Path

TOKEN = "node-token-1234"


def put(key, value):
    sent(key)
    if not key.islower():
        return {"ok": False, "error": f"key {key!r} must be lowercase"}
    Path("notes.json").write_text(json.dumps(_notes() | {key: value}))
    return {"stored": key}


def keys():
    return {"keys": list(_notes())}


def info():
    return {"hostname": "node-one"}


def log(text):
    sent(text)
    return {"logged": text}


def misbehave(how):
    sent(how)
    if how == "die":
        os._exit(1)
    if how == "hang":
        time.sleep(3)
    if how == "raise":
        raise RuntimeError("the disk is full")
    return {"ok": True, "driver": "mock"}


def sent(what):
    with Path("sent.txt").open("a") as file:
        file.write(f"{what}\n")


def _notes():
    return json.loads(Path("notes.json").read_text()) if Path("notes.json").exists() else {}


def _schema(*fields):
    return {"type": "object", "properties": {field: {"type": "string"} for field in fields}, "required": list(fields)}


def function(export, label, *fields):
    python = {"type": "python", "module": "real_node", "export": export}
    binding = {"kind": "local-function", "adapter": "local-function", "python": python}
    return {**binding, "inputSchema": _schema(*fields), "meta": {"label": label}}


def script(code, *fields, **options):
    argv = [sys.executable, "-S", "-c", code, *(f"{{{field}}}" for field in fields)]
    return {"argv": argv, "inputSchema": _schema(*fields), **options}


BINDINGS = {
    "note://host/store/command/put": function("put", "Save a note", "key", "value"),
    "note://host/store/query/list": function("keys", "List the notes"),
    "env://host/runtime/query/info": function("info", "Describe the host"),
    "audit://host/log/command/write": function("log", "Write a log line", "text"),
    "bad://host/thing/command/delete": function("misbehave", "Misbehave", "how"),
    "shell://host/binary/query/which": {"argv": ["which", "{name}"], "inputSchema": _schema("name")},
    "shell://host/text/query/print": script("import sys; print(sys.argv[1])", "text"),
    "shell://host/text/query/fail": script("import sys; sys.exit('no such city')"),
    "shell://host/time/command/wait": script("import time; time.sleep(5)", timeout=0.3),
}


class Nodes:
    """`url` executes; `dry`, `locked` and `strict` simulate, want a token and deny commands."""

    def __init__(self, folder, process):
        self.folder, self.process = folder, process
        line = next(line for line in process.stdout if line.startswith("ports "))
        self.url, self.dry, self.locked, self.strict = (f"http://127.0.0.1:{pair}" for pair in line.split()[1:])

    @property
    def sent(self):
        file = self.folder / "sent.txt"
        return file.read_text().splitlines() if file.exists() else []

    @property
    def notes(self):
        return json.loads((self.folder / "notes.json").read_text())

    def forget(self):
        for name in ("sent.txt", "notes.json"):
            (self.folder / name).unlink(missing_ok=True)

    def stop(self):
        self.process.kill()
        self.process.wait()


@contextmanager
def running(folder):
    # With a fresh answer on file, a node does not ask the package index for the newest version.
    (folder / ".urirun-node").mkdir()
    (folder / ".urirun-node/.version-check.json").write_text(json.dumps({"at": time.time(), "latest": None}))
    environment = {**os.environ, "HOME": str(folder), "USERPROFILE": str(folder)}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL, "text": True}
    with subprocess.Popen([sys.executable, __file__], cwd=folder, env=environment, **pipes) as process:
        try:
            yield Nodes(folder, process)
        finally:
            process.kill()


def main():
    import urirun
    from urirun.node.mesh import serve_node

    registry = urirun.compile_registry({"version": "urirun.bindings.v2", "bindings": BINDINGS})
    kinds = [{}, {"execute": False}, {"admin_token": TOKEN, "require_run_auth": True}, {"allow": ["*/query/*"]}]
    servers = [
        serve_node("one", registry, "127.0.0.1", 0, **{"execute": True, "allow": ["*"], **kind}) for kind in kinds
    ]
    for server in servers:
        threading.Thread(target=server.serve_forever, daemon=True).start()
    print("ports", *(server.server_port for server in servers), flush=True)
    sys.stdout = sys.stderr
    sys.stdin.read()


if __name__ == "__main__":
    main()
