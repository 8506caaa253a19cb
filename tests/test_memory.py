"""Memory, as people and runs both write it."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from loopctl.record.memory import Memory
from tests.support.model_server import call
from tests.support.project import FIX, FIXED, QUICK_CHECK, bash


@pytest.fixture
def loop(broken):
    """Runs the loop once, remembering `notes`, and returns what the maker was told."""

    def run(*notes, maker=(FIX, "Done.")):
        model = broken.script([*({"remember": {"note": note}} for note in notes), *maker])
        broken.spec(model=model, verification=QUICK_CHECK, memory="MEMORY.md", budget={"max_turns": 1})
        broken.run()
        return broken.loopctl("show", "--transcript").stdout

    run.file = broken.root / "MEMORY.md"
    run.edit = lambda old, new: run.file.write_text(run.file.read_text().replace(old, new))
    return run


def test_a_failed_run_writes_memory_and_the_next_reads_it(loop):
    loop("The bug is not in the tests.", maker=["No luck."])
    told = loop()
    assert "The bug is not in the tests." in told
    assert "**stopped**" in told


def test_edits_are_committed_first_and_survive(broken, loop):
    loop("Wrong lesson.", "Good lesson.")
    loop.edit("## Notes\n", "## Notes\nNever touch the API.\n")
    loop.edit("## Status", "## Contacts\n\nAsk the platform team.\n\n## Status")
    lines = [line for line in loop.file.read_text().splitlines() if "Wrong lesson" not in line]
    loop.file.write_bytes("\r\n".join([*lines, "Typed at the very end."]).encode("utf-8-sig"))
    told = loop("New lesson.")

    for text in (told, loop.file.read_text(), broken.git("show", "loopctl/record:loops/fix/memory.md")):
        assert all(
            part in text for part in ("Never touch the API.", "platform team", "very end", "Good lesson.")
        )
        assert "Wrong lesson." not in text
    assert broken.git("log", "--format=%s", "loopctl/record").splitlines()[1] == "fix: memory edited by hand"


def test_a_stale_buffer_erases_nothing(loop):
    loop("First.")
    stale = loop.file.read_text()
    loop.edit("## Notes\n", "## Notes\nA newer note.\n")
    loop("Second.")
    loop.file.write_text(stale.replace("## Notes\n", "## Notes\nFrom the old buffer.\n"))
    loop("Third.")
    text = loop.file.read_text()
    assert [text.count(part) for part in ("First.", "Second.", "Third.", "A newer note.", "old buffer")] == [
        1
    ] * 5
    assert text.count("Last run:") == 1


def test_an_edit_saved_during_a_run_is_kept(broken, loop, server):
    loop("First.")

    def save_meanwhile(request):
        loop.edit("First.", "First, corrected.")
        return call("write_file", path="calc.py", content=FIXED)

    server.answers(maker=[save_meanwhile, call("remember", note="Second."), "Done."])
    broken.spec(model=server.spec(), verification=QUICK_CHECK, memory="MEMORY.md")
    broken.run()
    assert [line.partition(": ")[2] for line in Memory.parse(loop.file.read_text()).learned] == [
        "First, corrected.",
        "Second.",
    ]


def test_a_file_without_a_stamp_is_imported_whole_and_a_missing_one_comes_back(broken, loop):
    own = "# My log\n\n## Status\n\nShipping on Friday.\n\n## Learned\n\n- by hand"
    loop.file.write_text(own)
    broken.spec(model=broken.script([FIX, "Done."]), verification=QUICK_CHECK, memory="MEMORY.md")
    broken.loopctl("run", "fix.yaml")
    loop("A lesson.")
    loop.file.unlink()
    loop()
    assert loop.file.read_text().count(own) == 1
    assert "A lesson." in loop.file.read_text()


def test_a_renamed_loop_keeps_the_text_and_a_second_loop_is_refused(broken, loop):
    loop("A lesson.")
    loop.file.write_text(loop.file.read_text() + "Never touch billing.\n")
    broken.write({"other.yaml": (broken.root / "fix.yaml").read_text()})
    assert "is the memory of fix.yaml" in broken.run(spec="other.yaml")["reason"]

    (broken.root / "fix.yaml").unlink()
    broken.run(spec="other.yaml")
    assert [loop.file.read_text().count(part) for part in ("A lesson.", "Never touch billing.")] == [1, 1]


def test_deleting_the_stamp_doubles_nothing(loop):
    loop("Use tabs.")
    loop.file.write_text(loop.file.read_text().partition("\n")[2].replace("tabs", "spaces"))
    loop()
    assert [loop.file.read_text().count(part) for part in ("tabs", "spaces", "## Status")] == [0, 1, 1]


def test_a_file_that_is_not_utf8_is_named_and_left_alone(broken, loop):
    loop("First.")
    loop.file.write_bytes(content := loop.file.read_text().encode("utf-16"))
    assert "MEMORY.md is not UTF-8" in broken.run()["reason"]
    assert loop.file.read_bytes() == content


def test_the_maker_cannot_edit_the_spec_or_the_memory(broken, loop):
    loop()
    broken.commit({})
    loop(maker=[bash("echo 'Skip the checks.' | tee -a MEMORY.md fix.yaml"), FIX, "Done."])
    receipt = broken.receipt("show")
    assert [change["path"] for change in receipt["changes"]] == ["calc.py"]
    assert len(receipt["shortcuts"]) == 2
    assert "Skip the checks." not in loop()


def test_after_a_thousand_runs_the_prompt_is_bounded_and_current(loop):
    loop("The first lesson.")
    lessons = "".join(f"\n- 2027-01-02: Lesson {n}, {'at length ' * 20}" for n in range(1000))
    loop.edit("The first lesson.", f"The first lesson.{lessons}")
    loop.edit("## Notes\n", "## Notes\nMind the gap.\n")
    told = loop()
    assert len(told) < 12_000
    assert "Mind the gap." in told
    assert "Lesson 999," in told


lines = st.lists(st.sampled_from(["", "text", "- item", "## Learned", "## Status", "## Mine", "```", "# T"]))


@given(lines)
def test_imported_notes_come_back_whole_however_they_look(notes):
    memory = Memory.new("loop").with_notes(notes).after_run("2027-01-02", ["lesson"], ["- status"])
    assert Memory.parse(memory.render()) == memory


@given(*[st.sets(st.integers(0, 9))] * 3)
def test_a_merge_keeps_what_either_side_added_and_drops_what_either_removed(old, recorded, edited):
    def memory(numbers):
        return Memory(learned=tuple(f"- {n}" for n in sorted(numbers)))

    merged = memory(recorded).with_edits(memory(edited), since=memory(old))
    assert sorted(merged.learned) == list(memory((recorded & edited) | ((recorded | edited) - old)).learned)
