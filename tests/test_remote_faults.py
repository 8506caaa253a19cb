"""Shared runs whose remote fails, or answers only half, at the worst moment."""

from datetime import UTC, datetime, timedelta

import pytest

from loopctl.record.flight import Flight, Superseded, flight_ref
from loopctl.record.journal import Journal, Text
from loopctl.record.merging import take_in
from loopctl.record.store import Record, stored
from loopctl.redaction import Redactor
from loopctl.workspace.remote import Remote, RemoteError
from loopctl.workspace.repository import Repository
from tests.support.fleet import Background
from tests.support.model_server import HANG, Reply
from tests.support.project import FIX, QUICK_CHECK
from tests.support.ticks import REMOTE, Origin, eventually, log, loop

REFUSE_FLIGHTS_ALONE = "refs=$(cat); case $refs in *loopctl/record*) exit 0;; esac; "
"""The start of a hook that lets claims and receipts through."""


def frozen_and_replaced(project):
    """The runner that another has finished for, and a function that wakes it and returns what was sent."""
    sent, gate = project.home / "sent", project.home / "gate"
    maker = {"run": f"if mkdir {gate}; then while test -d {gate}; do sleep 0.05; done; fi; echo report"}
    loop(project, None, maker=maker, publish=[{"run": f"echo x >> {sent}"}])
    origin = Origin(project)
    running = Background(frozen := origin.clone(), "run", "loops/a.yaml", *REMOTE)
    eventually(gate.exists)
    project.now = datetime.now(UTC) + timedelta(hours=2)
    assert origin.clone().receipt("resume", *REMOTE)["outcome"] == "done"

    def wake():
        gate.rmdir()
        assert running.wait() == 1
        return sent.read_text()

    return origin, frozen, wake


def test_a_frozen_runner_cannot_bring_its_flight_back_by_a_push_with_no_answer(broken):
    origin, _, wake = frozen_and_replaced(broken)
    origin.on_push('test "$1" = committed && kill -9 $PPID; true', hook="reference-transaction")
    assert wake() == "x\n"
    assert "flight" not in origin.git("for-each-ref")


@pytest.mark.parametrize("has_fetched", [False, True])
def test_a_runner_that_wakes_offline_does_not_overwrite_the_true_receipt(broken, has_fetched):
    origin, frozen, wake = frozen_and_replaced(broken)
    if has_fetched:
        log(frozen, *REMOTE)
    frozen.git("remote", "set-url", "origin", frozen.home / "nowhere")
    assert wake() == "x\n"
    frozen.git("remote", "set-url", "origin", origin.path)
    assert [each["outcome"] for each in log(frozen, *REMOTE)] == ["done"]
    assert '"error"' not in frozen.git("show", "loopctl/record:loops/a/state.json")


def test_an_effect_that_is_tried_again_waits_for_its_intent_too(broken):
    sent, ready = broken.home / "sent", broken.home / "ready"
    loop(broken, None, publish=[{"run": f"test -e {ready} && echo x >> {sent}"}])
    origin = Origin(broken)
    assert origin.clone().run(*REMOTE, spec="loops/a.yaml")["effects"][0]["status"] == "failed"
    ready.touch()
    origin.on_push(f"{REFUSE_FLIGHTS_ALONE} exit 1")
    assert origin.clone().receipt("resume", *REMOTE)["outcome"] == "error"
    origin.on_push("true")
    assert origin.clone().receipt("resume", *REMOTE)["outcome"] == "done"
    assert sent.read_text() == "x\n"


def test_a_push_that_fails_once_costs_nothing(broken):
    sent, mark = broken.home / "sent", broken.home / "mark"
    loop(broken, None, publish=[{"run": f"echo x >> {sent}"}])
    origin = Origin(broken)
    origin.on_push(f'{REFUSE_FLIGHTS_ALONE} ! mkdir "{mark}$(echo $refs | cksum)"')
    assert broken.run(*REMOTE, spec="loops/a.yaml")["outcome"] == "done"
    assert sent.read_text() == "x\n"


def test_the_hours_after_a_runner_was_lost_do_not_count_against_its_time(broken, server):
    server.answers(maker=[HANG, Reply(calls=FIX), "Fixed."])
    broken.spec(model=server.spec(), verification=QUICK_CHECK, workspace={"sandbox": "none"})
    origin = Origin(broken)
    running = Background(origin.clone(), "run", "fix.yaml", *REMOTE)
    server.wait_for(1)
    running.kill()
    broken.now = datetime.now(UTC) + timedelta(hours=5)
    receipt = origin.clone().receipt("resume", *REMOTE)
    assert (receipt["outcome"], receipt["spending"][1]["role"]) == ("done", "lost runner")


def test_files_that_a_killed_runner_left_do_not_replace_later_work(broken):
    began, gate = broken.home / "began", broken.home / "gate"
    model = broken.script(
        [{"bash": {"command": f"touch stale {began}; until test -e {gate}; do sleep 0.1; done"}}]
    )
    checks = [*QUICK_CHECK, {"human": "Ship?"}]
    broken.spec(model=model, verification=checks, workspace={"sandbox": "none"})
    origin = Origin(broken)
    running = Background(first := origin.clone(), "run", "fix.yaml", *REMOTE)
    eventually(began.exists)
    running.kill()
    gate.touch()
    broken.script([FIX, "Fixed.", "Nothing more."])
    assert origin.clone().receipt("resume", *REMOTE)["outcome"] == "waiting"
    again = first.receipt("reject", "-m", "Look again.", "--remote", "origin")
    assert [each["path"] for each in again["changes"]] == ["calc.py"]


def test_a_branch_that_a_person_added_to_does_not_hold_up_the_next_item(broken):
    keys = {"maker": {"run": "echo x > made"}, "items": {"run": "seq 2 | sed 's/.*/{\"id\": &}/'"}}
    loop(broken, None, **keys, verification=[{"run": "test -s made"}, {"human": "Ship?"}])
    origin = Origin(broken)
    broken.run(*REMOTE, spec="loops/a.yaml")
    one = broken.receipt("approve", "--item", "1")["items"][0]
    added = origin.git("commit-tree", f"{one['commit']}^{{tree}}", "-p", one["commit"], "-m", "More")
    origin.git("update-ref", f"refs/heads/{one['branch']}", added)
    two = broken.receipt("approve")["items"][1]
    assert origin.git("rev-parse", one["branch"], two["branch"]).split() == [added, two["commit"]]
    assert "flight" not in origin.git("for-each-ref")


def test_a_run_whose_flight_is_gone_is_not_replayed_from_an_old_journal(broken):
    loop(broken, None, verification=[{"run": "true"}, {"human": "Ship?"}], maker={"run": "echo x > made"})
    origin = Origin(broken)
    run = broken.run(*REMOTE, spec="loops/a.yaml")["run"]
    origin.git("update-ref", "-d", flight_ref(run))
    assert "not on the remote" in broken.loopctl("approve").stderr


def test_a_flight_is_not_removed_from_under_its_next_holder(broken):
    origin = Origin(broken)
    ref, flights = flight_ref("abc"), []
    for clone in (origin.clone(), origin.clone()):
        remote = Remote(Repository(clone.root), "origin")
        flights.append(flight := Flight(remote, ref))
        if len(flights) > 1:
            flight.fetch()
        remote.push({ref: flight.board(Journal.in_memory(), None, Redactor.for_checkout(clone.root))})
    with pytest.raises(RemoteError):
        flights[0].remove()
    with pytest.raises(Superseded):
        flights[0].before_writing({"work/ending/1": Text().model_dump()})
    flights[1].remove()


def test_a_topic_called_memory_is_joined_as_a_topic(broken):
    record, path = Record(Repository(broken.root)), "loops/a/topics/memory.md"
    record.commit({path: "- Theirs.\n"}, "There\n", ref="refs/loopctl/theirs")
    record.commit({path: "- Ours.\n"}, "Here\n")
    take_in(record, broken.git("rev-parse", "refs/loopctl/theirs"))
    assert record.topics("a") == {"memory": "- Theirs.\n- Ours.\n"}


def test_refs_do_not_pile_up(broken):
    """The runs fail with nothing to show, and the state is made to hold its fifty endings."""
    loop(broken, None, verification=[{"run": "false"}], budget={"max_turns": 1})
    origin = Origin(broken)
    old = broken.run(*REMOTE, spec="loops/a.yaml")["run"]
    record = Record(Repository(broken.root))
    state = record.state("a")
    more = [state.endings[0].model_copy(update={"run": f"{number:010}"}) for number in range(49)]
    full = state.model_copy(update={"endings": [*state.endings, *more]})
    record.commit({"loops/a/state.json": stored(full)}, "Many runs later\n")
    new = broken.run(*REMOTE, spec="loops/a.yaml")["run"]
    assert origin.git("for-each-ref", "--format=%(refname)", "refs/loopctl") == flight_ref(new)
    assert old not in broken.git("for-each-ref")
