"""The lessons, as `make lab` serves them."""

import shutil
import subprocess

from playwright.sync_api import expect

from flows import ROOT
from lab import Lab, serving


def test_a_lessons_link_to_the_manual_opens_it(workspace, installed, browser):
    for folder in ("docs", "notebooks"):
        shutil.copytree(ROOT / folder, workspace / folder)
    recipe = subprocess.check_output(["make", "--dry-run", "--no-print-directory", "lab"], cwd=ROOT, text=True)
    arguments = recipe.rpartition("jupyter lab ")[2].split()
    with serving("jupyterlab", workspace, installed, browser, arguments) as server, browser.new_context() as context:
        page = Lab(server, workspace, context.new_page()).page
        page.set_viewport_size({"width": 1200, "height": 9000})  # JupyterLab draws only the cells in view.
        page.goto(f"{server.url}lab/tree/notebooks/07-patches.ipynb?token={server.token}")
        page.get_by_role("link", name="The HTTP server").click()
        expect(page.locator(".lm-TabBar-tab.jp-mod-current")).to_have_text("server.md")
