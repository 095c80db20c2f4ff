"""A real JupyterLab or Notebook on loopback, driven through Chromium.

To load either takes seconds, so the tests share a server and a tab. Each has its own folder, notebook and kernel.
"""

import json
import os
import re
import secrets
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import httpx
import nbformat
import psutil
from playwright.sync_api import expect, sync_playwright

PATIENCE = 60_000
"""Milliseconds."""
BLANK = "about:blank"
WINDOW = {"width": 1200, "height": 1800}
SETTINGS = {
    "apputils-extension/notification": {"fetchNews": "false", "checkForUpdates": False},
    "completer-extension/manager": {"providerTimeout": 30_000},  # A busy machine may need more than a second.
}


class Lab:
    """One browser tab. `root` is the folder that its notebooks, and so their kernels, are in."""

    def __init__(self, server, root, page, app="jupyterlab"):
        self.server, self.root, self.page, self.app = server, root, page, app
        page.set_default_timeout(PATIENCE)
        self._frames, self._sent = [], []
        page.on("websocket", lambda socket: socket.on("framereceived", lambda frame: self._frames.append(str(frame))))
        page.on("websocket", lambda socket: socket.on("framesent", lambda frame: self._sent.append(str(frame))))
        page.on("dialog", lambda dialog: dialog.accept())

    def write(self, name, *sources):
        cells = [nbformat.v4.new_code_cell(source) for source in sources]
        kernel = {"name": "python3", "display_name": "Python 3"}
        nbformat.write(nbformat.v4.new_notebook(cells=cells, metadata={"kernelspec": kernel}), self.root / name)

    def open(self, name):
        """Open a notebook as its file has it, in place of whatever is open. A kernel that it has goes on."""
        path = f"{self.root.name}/{name}"
        self._sent.clear()
        self._frames.clear()
        if self.app == "notebook":
            self.page.goto(f"{self.server.url}notebooks/{path}?token={self.server.token}")
        else:
            self.load()
            self.close_all()
            self._frames.clear()
            self.command("docmanager:open", path=path)
        self.wait_for(lambda: self.count("kernel_info_reply"))  # The page says "idle" before it has a kernel, too.
        self.wait_until_idle()

    def load(self):
        """Load JupyterLab, unless this tab has it."""
        if self.page.url == BLANK:
            self.page.goto(f"{self.server.url}lab/workspaces/{secrets.token_hex(4)}?token={self.server.token}")
            expect(self.page.locator(".jp-Launcher")).to_be_visible()
            expect(self.page.locator("#jupyterlab-splash")).to_have_count(0)

    def reload(self, name="story.ipynb"):
        """Load the page anew, and lose what was not saved."""
        self.page.goto(BLANK)
        self.open(name)

    def command(self, name, **arguments):
        self.page.evaluate("async (given) => void (await jupyterapp.commands.execute(...given))", [name, arguments])

    def close_all(self):
        """Close each document, with no question about saving it."""
        self.page.evaluate("[...jupyterapp.shell.widgets('main')].forEach((one) => one.context && one.dispose())")

    def start_with(self, *sources):
        """A new notebook, whose first cell has been run."""
        self.write("story.ipynb", *sources)
        self.open("story.ipynb")
        self.run(0)

    def wait_until_idle(self):
        expect(self.page.locator(".jp-Notebook-ExecutionIndicator")).to_have_attribute("data-status", "idle")

    def new_tab(self, app="jupyterlab"):
        return Lab(self.server, self.root, self.page.context.new_page(), app)

    def drop_extension(self):
        """Call it before JupyterLab loads. Playwright's own routes would turn the browser's cache off."""
        tools = self.page.context.new_cdp_session(self.page)
        tools.send("Network.enable")
        tools.send("Network.setBlockedURLs", {"urls": ["*/extensions/urirepair-magic/*"]})

    def cell(self, index):
        return self.page.locator(".jp-Notebook .jp-Cell").nth(index)

    def source(self, index):
        return "\n".join(self.cell(index).locator(".cm-line").all_text_contents())

    def button(self, index, name):
        return self.cell(index).get_by_role("button", name=re.compile(f"^\\W*{name}$"))

    def outcome(self, index):
        return self.cell(index).locator(".fc-outcome").filter(visible=True)

    def edit(self, index):
        """Put the cursor at the cell's end."""
        self.cell(index).locator(".cm-line").last.click(position={"x": 2, "y": 5})
        expect(self.page.locator(".jp-Notebook")).to_have_class(re.compile("jp-mod-editMode"))
        self.page.keyboard.press("Control+End")

    def start(self, index):
        self.edit(index)
        self.page.keyboard.press("Control+Enter")

    def run(self, index):
        replies = self.count("execute_reply")
        self.start(index)
        self.wait_for(lambda: self.count("execute_reply") > replies)
        expect(self.cell(index).locator(".jp-InputPrompt")).to_contain_text(re.compile(r"\d"))

    def count(self, kind):
        """How many of the kernel's messages of this kind have come."""
        return sum(f'"{kind}"' in frame for frame in self._frames)

    def wait_for_extension(self, text=""):
        """Until the kernel has dealt with a message from the extension that has this text, since the notebook opened.

        The extension speaks a moment after a change, and until then a button does as if there were none.
        """

        def is_answered():
            ours = (frame for frame in self._sent if '"comm_id":"urirepair_magic.editor"' in frame and text in frame)
            asked = {re.search('"msg_id":"(.+?)"', frame)[1] for frame in ours}
            return any(name in frame for frame in self._frames if '"idle"' in frame for name in asked)

        self.wait_for(is_answered)

    def wait_for(self, condition):
        deadline = time.monotonic() + PATIENCE / 1000
        while not condition():
            assert time.monotonic() < deadline
            self.page.wait_for_timeout(50)

    def kernel_menu(self, entry, confirm=None):
        self.page.get_by_role("menuitem", name="Kernel", exact=True).click()
        self.page.locator(".lm-Menu-itemLabel", has_text=re.compile(f"^{entry}")).click()
        if confirm:
            self.page.locator(".jp-Dialog").get_by_text(confirm, exact=True).click()

    def save(self, name="story.ipynb"):
        with self.page.expect_response(lambda reply: reply.request.method == "PUT" and "/api/contents/" in reply.url):
            self.page.keyboard.press("Control+s")
        return nbformat.read(self.root / name, 4)

    def stop_kernels(self):
        """Close the other tabs and this one's notebooks, and then their kernels."""
        for page in self.page.context.pages:
            if page is not self.page:
                page.close()
        if self.page.url != BLANK:
            self.close_all()
        given = {"base_url": self.server.url, "params": {"token": self.server.token}}
        with httpx.Client(**given, trust_env=False, timeout=30) as client:
            for session in client.get("api/sessions").json():
                client.delete(f"api/sessions/{session['id']}").raise_for_status()

    @contextmanager
    def story(self):
        """This tab with an empty folder. Afterwards it is as a test expects to find it."""
        self.root = Path(tempfile.mkdtemp(dir=self.server.root))
        self.page.set_viewport_size(WINDOW)
        try:
            yield self
        finally:
            self.stop_kernels()
            if self.page.locator(".jp-Dialog, .lm-Menu").count():  # A test that has failed may leave one open.
                self.page.goto(BLANK)


@dataclass
class Server:
    root: Path
    url: str
    token: str
    browser: object

    @contextmanager
    def tab(self, **options):
        """A browser with no history, and an empty folder."""
        with (
            self.browser.new_context(**{"viewport": WINDOW, **options}) as context,
            Lab(self, self.root, context.new_page()).story() as lab,
        ):
            yield lab


def install_wheel(folder):
    """Builds the wheel, and installs it alone into a folder."""
    project = Path(__file__).parents[2]
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", folder], cwd=project, check=True)
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--no-index", "--disable-pip-version-check"]
    subprocess.run([*pip, "--target", folder / "installed", *folder.glob("*.whl")], check=True)
    return folder / "installed"


@contextmanager
def chromium_at(path):
    with sync_playwright() as playwright:
        expect.set_options(timeout=PATIENCE)
        yield playwright.chromium.launch(executable_path=path, args=["--disable-gpu"])


@contextmanager
def serving(root, installed, browser, arguments):
    """The server of both JupyterLab and Notebook. It keeps its settings, secrets and history inside `root`."""
    home = root / ".jupyter"
    for name, values in SETTINGS.items():
        path = home / "lab/user-settings/@jupyterlab" / f"{name}.jupyterlab-settings"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(values))
    folders = ("JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR", "IPYTHONDIR")
    environment = {**os.environ, **dict.fromkeys(folders, str(home)), "LLM_MODEL": "", "NODE_URL": ""}
    environment |= {"PYTHONPATH": str(installed), "JUPYTER_PATH": str(installed / "share/jupyter")}
    command = [sys.executable, "-m", "jupyterlab", "--no-browser", "--allow-root", "--ip=127.0.0.1", "--port=0"]
    command += ["--expose-app-in-browser"]
    command += ["--LabApp.extension_manager=readonly", "--ServerApp.jpserver_extensions=jupyter_lsp=False", *arguments]
    with (home / "log").open("w") as log:
        server = subprocess.Popen(command, cwd=root, env=environment, stdout=log, stderr=log)
    try:
        yield Server(root, *_address(server, home), browser)
    finally:
        kernels = psutil.Process(server.pid).children(recursive=True) if server.poll() is None else []
        server.terminate()
        server.wait(30)
        for kernel in psutil.wait_procs(kernels, 5)[1]:
            kernel.kill()


def _address(server, home):
    deadline = time.monotonic() + 120
    while server.poll() is None and time.monotonic() < deadline:
        with suppress(FileNotFoundError, json.JSONDecodeError):  # The log may be ahead of the file.
            if "is running at" in (home / "log").read_text():
                info = json.loads((home / f"jpserver-{server.pid}.json").read_text())
                return info["url"], info["token"]
        time.sleep(0.1)
    raise RuntimeError(f"JupyterLab did not start:\n{(home / 'log').read_text()}")
