"""The examples in the docs are sound loop files, and their links lead somewhere."""

import re
from pathlib import Path

import pytest

from loopctl.spec.loader import review
from tests.support.project import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def test_whole_examples_validate_without_a_warning():
    blocks = (block for page in PAGES for block in re.findall(r"(?s)```yaml\n(.*?)```", page.read_text()))
    examples = [block for block in blocks if block.startswith("goal:")]
    assert len(examples) > 5
    assert [problem for example in examples for problem in review(example, Path("loop.yaml"), ROOT)[1]] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = (page.parent / file) if file else page
        headings = re.findall("(?m)^#+ (.*)", target.read_text())
        assert anchor in ["", *(re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings)]
