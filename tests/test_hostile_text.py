"""What models, issues and commands say stays text: in receipts, in memory and in the terminal."""

import random
import re

import pexpect
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from loopctl.receipt import Receipt
from loopctl.record.markdown import receipt_page
from loopctl.record.memory import END_OF_STATUS
from tests.support.hostile import FORGED, PIECES, hostile_runs
from tests.support.project import FIX, LOOPCTL, QUICK_CHECK, Project, write

CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")
OWN_COLOURS = re.compile(r"\x1b\[(?:(?:[012]|3\d);?)+m")
READER = MarkdownIt("commonmark").enable(["table", "strikethrough"])
SAID = "a stranger's words"


def shape(markdown):
    """Everything that a renderer makes of it, other than text and code spans."""
    tokens = (each for block in READER.parse(markdown) for each in [block, *(block.children or [])])
    is_text = ("text", "code_inline", "inline", "paragraph_open", "paragraph_close")
    return [(token.type, token.tag) for token in tokens if token.type not in is_text]


def memories(project):
    return [file.read_text() for file in sorted(project.root.glob(".loopctl/memory/*.md"))]


@pytest.fixture(scope="module")
def harmless(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("harmless"))
    return project, hostile_runs(project, lambda: SAID)


@pytest.fixture(scope="module")
def hostile(tmp_path_factory):
    project, chance = Project(tmp_path_factory.mktemp("hostile")), random.Random(1)
    return project, hostile_runs(project, lambda: "".join(chance.choices(PIECES, k=12)) + f"\n{FORGED}")


def saying(text, value):
    if isinstance(value, dict):
        return {key: saying(text, each) for key, each in value.items()}
    if isinstance(value, list):
        return [saying(text, each) for each in value]
    return value.replace(SAID, text) if isinstance(value, str) else value


@settings(max_examples=100)
@given(st.lists(st.sampled_from(PIECES), min_size=1, max_size=6).map("".join))
@example("# heading")
@example("1. list")
@example("`a\\|b`")
def test_no_text_changes_the_shape_of_a_receipt(harmless, text):
    for receipt in harmless[1]:
        page = receipt_page(Receipt.model_validate(saying(text, receipt)))
        assert shape(page) == shape(receipt_page(Receipt.model_validate(receipt)))
        assert not CONTROLS.search(page)


def test_no_text_adds_markup_to_the_record_or_to_memory(harmless, hostile):
    def pages(project, receipts):
        names = (f"loopctl/record:runs/{each['run'][:2]}/{each['run']}.md" for each in receipts)
        return [*(project.git("show", name) for name in names), *memories(project)]

    def markup(page):  # notes that are all the same are kept once
        return [token for token in shape(page) if token[1] != "li"]

    assert list(map(markup, pages(*hostile))) == list(map(markup, pages(*harmless)))
    assert not CONTROLS.search("".join(pages(*hostile)))
    assert [memory.split("\n").count(END_OF_STATUS) for memory in memories(hostile[0])] == [1, 1, 1]


def test_no_text_steers_the_terminal_or_poses_as_a_line_of_ours(hostile):
    project, receipts = hostile
    shows = [["show", each["run"], *more] for each in receipts for more in ([], ["--transcript"])]
    for command in (["status"], ["log"], *shows):
        piped = project.loopctl(*command).stdout
        assert not CONTROLS.search(piped), command
        assert not [line for line in piped.split("\n") if line.startswith(FORGED)], command
    for command in (["status"], ["log"], shows[0], ["show", "--diff"]):
        options = {"cwd": project.root, "env": project.env | {"TERM": "xterm"}, "dimensions": (24, 2000)}
        drawn = pexpect.run(LOOPCTL + " " + " ".join(command), timeout=60, **options).decode()
        text = OWN_COLOURS.sub("", drawn).replace("\r\n", "\n")
        assert FORGED in text or command == ["log"]
        assert not CONTROLS.search(text), command
        assert not [line for line in text.split("\n") if line.startswith(FORGED)], command


def test_an_escape_sequence_cannot_hide_code_from_whoever_approves_it(broken):
    hiding = write("setup.py", "# \x1b]\rimport evil\r#\x07\n")
    broken.spec(model=broken.script([FIX, hiding, "Fixed."]), verification=QUICK_CHECK)
    assert "+# \\x1b]\\rimport evil\\r#\\x07\n" in broken.loopctl("run", "fix.yaml", "--observe").stdout
