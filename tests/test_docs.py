"""The docs' Python runs, and their links lead somewhere."""

import re

import pytest
from support import ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def each_page(but=None):
    pages = [page for page in PAGES if page.name != but]
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.name)


def run_python_of(page):
    names = {}
    for block in re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL):
        exec(block, names)


@pytest.mark.long
@each_page(but="jax.md")  # test_jax.py runs that one
def test_its_python_runs(page):
    run_python_of(page)


@pytest.mark.skipif(not (ROOT / "gaps_env").exists(), reason="some lead into the sources")
@each_page()
def test_its_links_lead_somewhere(page):
    text = page.read_text()
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
