"""Memory that stays small."""

import shutil
from datetime import datetime, timedelta

from hypothesis import given
from hypothesis import strategies as st

from loopctl.record.memory import Memory
from loopctl.record.topics import kept_small, recalled
from tests.scenes_shapes import AREAS, daily_logs, folded
from tests.support.project import FIX, QUICK_CHECK, ROOT, says
from tests.support.shapes import transcript
from tests.support.ticks import tick


def test_old_entries_move_to_topics_that_the_maker_can_read(broken):
    def run(*replies):
        memory = {"file": "MEMORY.md", "max_size": "4 KB"}
        broken.spec(model=broken.script([*replies, FIX, "Done."]), verification=QUICK_CHECK, memory=memory)
        broken.run()

    file = broken.root / "MEMORY.md"
    run()
    lessons = "".join(f"- 2027-01-02: The {AREAS[n % 8]} job {n} is slow.\n" for n in range(400))
    edited = file.read_text().replace("## Learned\n", f"Never touch the API.\n\n## Learned\n{lessons}")
    file.write_text(edited)
    run({"remember": {"note": "the billing job 0 is slow"}})

    text = file.read_text()
    assert len(text.encode()) <= 4000
    assert all(part in text for part in ("Never touch the API.", "job 399 ", "Topic `deploy`"))
    assert "job 1 " not in text
    assert "job 0 " not in broken.git("show", "loopctl/record:loops/fix/topics/billing.md"), (
        "it is a duplicate"
    )
    run({"recall": {"query": "deploy"}}, {"recall": {"query": "database 202"}})
    told = transcript(broken)
    assert ("deploy job 1 " in told, "database job 202 " in told, "database job 2 " in told) == (
        True,
        True,
        False,
    )


notes = st.lists(st.tuples(st.sampled_from(AREAS), st.integers(0, 40), st.integers(0, 30)), max_size=40)


@given(st.lists(notes, max_size=5), st.integers(2500, 6000))
def test_nothing_is_lost_and_the_size_holds(runs, max_size):
    deferred = ["- Last run", "", "### Deferred", "", "- #7 Asked: which page?"]
    status = [*deferred, "", "### Handled, newest first", "", *(f"- #{n} was dealt with" for n in range(150))]
    memory, topics, learned = Memory.new("loop").with_notes(["Mine."]), {}, []
    for run in runs:
        learned += (new := [f"{area} fact {number} {'at length ' * size}holds" for area, number, size in run])
        memory, changed = kept_small(memory.after_run("2027-01-02", new, status), topics, max_size)
        topics |= changed
        assert len(memory.render()) <= max_size
        assert ("Mine." in memory.top, list(memory.status[:5])) == (True, deferred)
        assert Memory.parse(memory.render()) == memory
    assert all(note in recalled(note, memory, topics) for note in learned)


def test_long_notes_survive_and_leave_room_to_learn():
    memory = Memory.new("loop").with_notes(["Mine. " * 2000])
    memory = memory.after_run("2027-01-02", [f"cache fact {n}" for n in range(500)], [])
    smaller, topics = kept_small(memory, {}, 4000)
    assert (smaller.top, 20 < len(smaller.learned) < 100, bool(topics)) == (memory.top, True, True)


def test_consolidating_cannot_lose_what_is_open(project):
    project.commit(daily_logs())
    shutil.copy(ROOT / "loops/consolidate.yaml", project.root)
    model = project.script([*folded(lose=5), *folded()], [says("pass")])
    receipt = project.run("--model", model, spec="consolidate.yaml")
    assert (receipt["outcome"], receipt["turns"]) == ("done", 2)
    assert "Still open, and lost: - [ ] Follow up on ticket 5" in transcript(project)


def test_consolidating_waits_for_five_logs_and_a_day(project):
    shutil.copy(ROOT / "loops/consolidate.yaml", project.root)
    start = datetime.now().astimezone()

    def runs_with(days, hours):
        now = start + timedelta(hours=hours)
        project.env["GIT_COMMITTER_DATE"] = f"{now.timestamp() - 60:.0f} +0000"
        project.commit(daily_logs(days, lines=1))
        model = project.script(folded(days), [says("pass")])
        return [each["outcome"] for each in tick(project, "consolidate.yaml", "--model", model, at=now)]

    assert [runs_with(4, 0), runs_with(5, 1), runs_with(10, 2), runs_with(10, 26)] == [
        [],
        ["done"],
        [],
        ["done"],
    ]
    assert runs_with(14, 52) == []
