"""The examples in the docs work, and their links lead somewhere."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
import typer
import yaml

from loopctl.cli.main import app
from loopctl.spec.loader import review
from tests.support.project import FIX, ROOT

PAGES = [*ROOT.glob("*.md"), *sorted((ROOT / "docs").glob("*.md"))]
REST = {"goal": "The test suite passes.", "verification": [{"agent": "It is right."}]}
by_page = pytest.mark.parametrize("page", sorted(PAGES), ids=lambda page: page.name)


def blocks(page, language):
    return re.findall(f"(?s)```{language}\n(.*?)```", page.read_text())


def test_the_readmes_loop_runs(broken):
    broken.write({"fix.yaml": blocks(ROOT / "README.md", "yaml")[0]})
    assert broken.run("--model", broken.script([FIX, "Done."]))["outcome"] == "done"


def test_every_example_of_a_loop_file_validates_without_a_warning():
    examples = [block for page in PAGES for block in blocks(page, "yaml")]
    assert len(examples) > 20
    for block in examples:
        lacking = {key: value for key, value in REST.items() if not re.search(f"(?m)^{key}:", block)}
        whole = block + (yaml.safe_dump(lacking) if lacking else "")
        assert review(whole, Path("loop.yaml"), ROOT)[1] == [], block


def test_every_example_of_a_command_is_one_that_loopctl_takes():
    commands = typer.main.get_command(app).commands
    scripts = [block.replace("\\\n", "") for page in PAGES for block in blocks(page, "sh")]
    lines = [
        line for script in scripts for line in re.findall(r"(?m)^(?:\w+=\S+ )*loopctl ([^|>\n]*)", script)
    ]
    assert len(lines) > 15
    for name, *arguments in (shlex.split(line, comments=True) for line in lines):
        commands[name].make_context(name, arguments)


def test_the_list_of_keys_is_current():
    printed = subprocess.run([sys.executable, ROOT / "docs/keys.py"], capture_output=True, text=True).stdout
    assert printed == (ROOT / "docs/keys.md").read_text(), "run `make schemas`"


def test_the_readme_leads_to_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [page.name for page in PAGES if page.name not in readme] == ["README.md"]


@by_page
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = (page.parent / file) if file else page
        headings = re.findall("(?m)^#+ (.*)", target.read_text()) if anchor else []
        assert target.exists(), file
        assert anchor in ["", *(re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings)]
