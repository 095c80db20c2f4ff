"""The manual's examples run, page by page, and what it lists is what exists."""

import re

import pytest

from flows import ROOT, examples, run_examples
from urirepair_magic import Workbench
from urirepair_magic.options import FLAGS

PAGES = {it.name: it for it in (ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md")))}


def text(page):
    return PAGES[page].read_text(encoding="utf-8")


@pytest.mark.parametrize("page", [page for page in PAGES if examples(text(page))])
def test_the_examples_run(bare_shell, page):
    run_examples(bare_shell, text(page))


@pytest.mark.parametrize("page", PAGES)
def test_the_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text(page)):
        target = PAGES[page].parent / path if path else PAGES[page]
        assert target.exists(), path
        headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE) if anchor else []
        assert not anchor or anchor in [re.sub(r"[^\w -]", "", it.lower()).replace(" ", "-") for it in headings]


def test_every_page_flag_and_route_is_listed():
    assert [it for it in PAGES if it != "README.md" and f"(docs/{it})" not in text("README.md")] == []
    assert [it.name for it in FLAGS if it.name not in text("magics.md") + text("server.md")] == []
    assert [it.uri for it in Workbench().routes() if f"`{it.uri}`" not in text("routes.md")] == []
