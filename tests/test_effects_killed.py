"""Killed at each journal moment around an effect, then resumed or run afresh: none lost, none doubled.

`make test` takes every third moment, and `make test-real` all of them.
"""

import itertools
import json

import pytest

from tests.support.github import GRANTS, label, plans, script, statuses
from tests.support.project import BUGGY, FIX, FIXED, QUICK_CHECK

RESUME, RUN = ["resume"], ["run", "fix.yaml"]

pytestmark = pytest.mark.parametrize(
    ("recover", "offset", "stride"),
    [
        pytest.param(RESUME, 0, 3, id="resume"),
        pytest.param(RUN, 1, 3, id="run"),
        pytest.param(RESUME, 0, 1, id="resume-everywhere", marks=pytest.mark.real),
        pytest.param(RUN, 0, 1, id="run-everywhere", marks=pytest.mark.real),
    ],
)


def last_candidate_at(project, receipt):
    """Its line in the journal. Each line is at least one moment, so a sweep from there misses no effect."""
    journal = project.root / f".git/loopctl/runs/{receipt['run']}/journal.jsonl"
    keys = [json.loads(line)["set"] for line in journal.read_text().splitlines()]
    return max(at for at, each in enumerate(keys) if any(key.endswith("/candidate") for key in each))


@pytest.fixture
def sweep(project, hub, recover, offset, stride):
    """Kills a run with a new issue each time, and gives the issue and the receipt of the recovery."""

    def new_issue(maker):
        for kind in ("pulls", "issues"):
            for earlier in hub.api("GET", kind):
                hub.api("PATCH", f"{kind}/{earlier['number']}", state="closed")
        hub.proxy.notifications.clear()
        number = hub.open()
        script(project, {number: maker(number)})
        return number

    def kills(maker):
        new_issue(maker)
        whole = project.run()
        start = last_candidate_at(project, whole)
        for moment in itertools.count(start + offset, stride):
            number = new_issue(maker)
            if project.crash(*RUN, die_at=moment):
                break
            yield number, project.crash(*recover)
        assert moment - start > 4 * len(whole["effects"]) > 0, "the sweep ended before the effects did"

    return kills


def test_writes_to_github(project, hub, sweep):
    hub.spec(tools=["write_file", {"github": GRANTS}], publish="pull_request")
    for number, receipt in sweep(lambda number: [FIX | label(number, "needs-info"), *plans(number)]):
        assert receipt["outcome"] in ("done", "no_change"), receipt["reason"]
        assert (len(hub.said(number)), hub.owners(number)) == (1, ["alice"])
        assert hub.labels(number) == ["P1", "needs-info"]
        assert len(hub.proxy.seen(f"POST .*/issues/{number}/")) == 3
        (pull,) = hub.pulls()
        assert hub.git("show", f"{pull['head']['ref']}:calc.py") == FIXED.strip()


def test_a_command_and_a_message_are_sent_once_or_a_person_is_told(project, hub, sweep, recover, stride):
    hub.spec(tools=["read_file"], publish=[{"run": 'echo "$LOOPCTL_ITEM_ID" >> ~/ran'}, "notify"])
    doubts = 0
    for number, receipt in sweep(lambda number: ["An answer."]):
        if "may or may not have happened" in project.loopctl("status").stdout:
            doubts += 1
            killed = receipt["run"] if recover == RESUME else receipt["inherited"]["previous_run"]
            receipt = project.crash("resume", killed)
        assert receipt["outcome"] in ("done", "no_change"), receipt["reason"]
        ran = (project.home / "ran").read_text().split().count(str(number))
        for kind, times in (("run", ran), ("notify", len(hub.proxy.notifications))):
            assert times == 1 or (times == 0 and (kind, "unknown") in statuses(receipt))
    assert doubts >= 4 // stride, "just before and just after each of the two"


def test_a_handoff(project, hub, sweep):
    hub.spec(tools=["read_file"], handoff=["notify", "draft_pr"], budget={"max_failed_runs": 99})
    for _, receipt in sweep(lambda number: [{"give_up": {"reason": "It needs a decision."}}]):
        assert [pull["draft"] for pull in hub.pulls()] == [True]
        earlier = json.loads(project.loopctl("show", receipt["inherited"]["previous_run"], "--json").stdout)
        in_doubt = ("notify", "unknown") in statuses(receipt) + statuses(earlier)
        assert len(hub.proxy.notifications) == 1 or (in_doubt and not hub.proxy.notifications)


def test_a_merge(project, recover, offset, stride):
    checks = [*QUICK_CHECK, {"human": "Merge this?"}]
    project.spec(model=project.script([FIX, "Fixed."]), verification=checks, publish={"merge": "main"})
    for moment in itertools.count(offset, stride):
        project.commit({"calc.py": BUGGY})
        before = project.git("rev-parse", "main")
        project.crash(*RUN)
        if project.crash("approve", die_at=moment):
            break
        project.loopctl(*recover)
        if project.git("rev-parse", "main") == before:  # the approval was not acted on, so it is asked for
            project.crash("approve")
        assert project.git("rev-list", "--count", f"{before}..main") == "1", moment
        assert (project.root / "calc.py").read_text() == FIXED
    assert moment > 7
