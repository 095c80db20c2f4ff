"""A real JupyterLab on loopback, driven through Chromium."""

import json
import os
import re
import subprocess
import sys
import time
from contextlib import contextmanager

import httpx
import nbformat
import psutil
from playwright.sync_api import expect, sync_playwright

SETTINGS = {
    "apputils-extension/notification": {"fetchNews": "false", "checkForUpdates": False},
    "completer-extension/manager": {"providerTimeout": 30_000},  # A busy machine may need more than a second.
}


class Lab:
    def __init__(self, root, url, token, page):
        self.root, self.url, self.token, self.page = root, url, token, page

    def write(self, name, *sources):
        cells = [nbformat.v4.new_code_cell(it) for it in sources]
        kernel = {"name": "python3", "display_name": "Python 3"}
        nbformat.write(nbformat.v4.new_notebook(cells=cells, metadata={"kernelspec": kernel}), self.root / name)

    def open(self, name):
        self.page.goto(f"{self.url}lab/tree/{name}?token={self.token}&reset")
        expect(self.page.locator("#jp-main-statusbar")).to_contain_text("| Idle")
        expect(self.page.locator("#jupyterlab-splash")).to_have_count(0)

    def cell(self, index):
        return self.page.locator(".jp-Notebook .jp-Cell").nth(index)

    def start(self, index):
        self.cell(index).locator(".cm-content").click()
        self.page.keyboard.press("Control+Enter")

    def run(self, index):
        self.start(index)
        expect(self.cell(index).locator(".jp-InputPrompt")).to_contain_text(re.compile(r"\d"))

    def save(self):
        with self.page.expect_response(lambda it: it.request.method == "PUT" and "/api/contents/" in it.url):
            self.page.keyboard.press("Control+s")

    def stop_kernels(self):
        self.page.goto("about:blank")
        with httpx.Client(base_url=self.url, params={"token": self.token}, trust_env=False, timeout=30) as client:
            for session in client.get("api/sessions").json():
                client.delete(f"api/sessions/{session['id']}").raise_for_status()


@contextmanager
def running_lab(root, chromium):
    """Serves `root`, and keeps all its settings, secrets and history in a folder inside it."""
    home = root / ".jupyter"
    for name, values in SETTINGS.items():
        path = home / "lab/user-settings/@jupyterlab" / f"{name}.jupyterlab-settings"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(values))
    folders = ("JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR", "IPYTHONDIR")
    environment = {**os.environ, **dict.fromkeys(folders, str(home)), "LLM_MODEL": "", "NODE_URL": ""}
    command = [sys.executable, "-m", "jupyterlab", "--no-browser", "--allow-root", "--ip=127.0.0.1", "--port=0"]
    command += ["--LabApp.extension_manager=readonly", "--ServerApp.jpserver_extensions=jupyter_lsp=False"]
    with (home / "log").open("w") as log:
        server = subprocess.Popen(command, cwd=root, env=environment, stdout=log, stderr=log)
    try:
        with sync_playwright() as playwright:
            expect.set_options(timeout=60_000)
            page = playwright.chromium.launch(executable_path=chromium).new_page(
                viewport={"width": 1200, "height": 1600}
            )
            page.set_default_timeout(60_000)
            page.on("dialog", lambda it: it.accept())
            yield Lab(root, *_address(server, home), page)
    finally:
        kernels = psutil.Process(server.pid).children(recursive=True) if server.poll() is None else []
        server.terminate()
        server.wait(30)
        for it in psutil.wait_procs(kernels, 5)[1]:
            it.kill()


def _address(server, home):
    deadline = time.monotonic() + 120
    while server.poll() is None and time.monotonic() < deadline:
        if "is running at" in (home / "log").read_text():
            info = json.loads((home / f"jpserver-{server.pid}.json").read_text())
            return info["url"], info["token"]
        time.sleep(0.1)
    raise RuntimeError(f"JupyterLab did not start:\n{(home / 'log').read_text()}")
