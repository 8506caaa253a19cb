"""Staged writes: judged as they will go out, checked against the item, and sent exactly once."""

import pytest

from tests.support.github import GRANTS, asks, calls, comment, label, outcomes, plans, script, statuses
from tests.support.github_proxy import DROP, STORE_THEN_DROP, Answer
from tests.support.model_server import Reply, verdict
from tests.support.project import FIX, says

SECOND_LOOK = {"pattern": r"GET .*/issues/1$", "after": 1}
"""For a maker that only comments, the second read of the issue is the one after approval."""


def test_the_checker_sees_the_item_and_the_exact_writes_and_nothing_leaves_before(project, hub, server):
    def review(request):
        assert hub.proxy.writes == []
        return verdict("pass" if "Which version?" in request.text else "revise", "Ask first.")

    hub.open()
    maker = [Reply("My private musing.", plans(1)[0]), "Planned.", Reply(calls=asks(1)[0]), "Asked."]
    server.answers(maker=maker, checker=review)
    hub.spec(model=server.spec())
    assert project.run()["outcome"] == "done"

    first, second = server.heard_by("checker")
    for said in ("add(2, 3) gives -1.", "The plan is sound.", "assign #1 to alice", "Plan: fix calc.py:2."):
        assert said in first.text
    assert "musing" not in first.text
    assert not {"github_comment", "github_label", "github_assign"} & set(first.tools)
    assert all(said in second.text for said in ("label #1 +needs-info", "defers the item"))
    assert (hub.said(1), hub.owners(1)) == (["Which version?"], [])


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"state": "closed"}, "it is now closed"),
        ({"labels": []}, "it no longer has the label P1"),
        ({"assignees": ["bob"]}, "it is now assigned to bob"),
    ],
)
def test_an_item_that_left_the_queue_meanwhile_gets_nothing(project, hub, change, reason):
    script(project, {hub.open(): [comment(1), "Said."]})
    hub.proxy.on(action=lambda: hub.edit(1, **change), **SECOND_LOOK)
    hub.spec(items={"github_issues": {"labels": ["P1"], "assignee": "none"}})
    (item,) = project.run()["items"]
    assert (item["outcome"], reason in item["reason"], hub.proxy.writes) == ("no_change", True, [])


def test_a_transferred_issue_does_not_stand_for_the_one_with_its_new_number(project, hub):
    other = hub.neighbour()
    hub.open(), hub.open(labels=[]), other.open(), other.open()
    script(project, {1: [comment(2), "Said."]})
    moved = Answer(301, {}, {"Location": f"{hub.proxy.url}/repos/{other.name}/issues/2"})
    hub.proxy.on(f"GET /repos/{hub.name}/issues/1$", moved, times=9)
    hub.spec()
    (item,) = project.run()["items"]
    assert (item["id"], "it was moved" in item["reason"], hub.proxy.writes) == ("1", True, [])


@pytest.mark.parametrize(("who", "posted"), [("bob", []), ("stranger", ["Plan: fix calc.py:2."])])
def test_a_maintainer_who_got_there_first_sends_it_back_to_the_maker(project, hub, who, posted):
    maker = [comment(1), "Said.", "No change. Bob has a plan."]
    script(project, {hub.open(): maker}, checker=[says("pass")] * 2)
    hub.proxy.on(action=lambda: hub.say(1, who, "I am on it."), **SECOND_LOOK)
    hub.spec()
    assert project.run()["outcome"] == ("done" if posted else "no_change")
    assert hub.said(1) == posted


@pytest.mark.parametrize(
    ("path", "fault"),
    [*((path, STORE_THEN_DROP) for path in ("comments", "labels", "assignees")), ("comments", DROP)],
)
def test_a_lost_answer_leads_to_one_write(project, hub, path, fault):
    script(project, {hub.open(): [label(1, "needs-info"), *plans(1)]})
    hub.proxy.on(f"POST .*/{path}", fault)
    hub.spec()
    assert project.run()["outcome"] == "done"
    assert (len(hub.said(1)), hub.owners(1), hub.labels(1)) == (1, ["alice"], ["P1", "needs-info"])
    assert len(hub.proxy.writes) == (4 if fault is DROP else 3)


@pytest.mark.parametrize(("path", "maker"), [("assignees", plans(1)), ("labels", asks(1))])
def test_a_silent_drop_is_caught_and_resume_sends_it_without_paying(project, hub, path, maker):
    script(project, {hub.open(): maker})
    hub.proxy.on(f"POST .*/{path}", Answer(201, {}))
    hub.spec()
    dropped = project.run()
    assert [status for _, status in statuses(dropped)] == ["failed", "proposed"]
    assert (dropped["outcome"], "lacks push access" in dropped["reason"], hub.said(1)) == ("error", True, [])
    assert dropped["next"] == [f"loopctl resume {dropped['run']}"]
    resumed = project.receipt("resume")
    assert (resumed["outcome"], calls(resumed), len(hub.said(1))) == ("done", calls(dropped), 1)


def test_a_clone_without_the_record_does_not_comment_again(project, hub):
    script(project, {hub.open(): [comment(1), "Said."]})
    hub.spec()
    project.run()
    project.git("update-ref", "-d", "refs/loopctl/record")
    (project.root / ".loopctl/memory/fix.md").unlink()
    script(project, {1: [comment(1, "In other words."), "Said."]})
    assert (statuses(project.run()), len(hub.said(1))) == ([("comment", "skipped")], 1)


def test_a_stranger_cannot_hold_a_comment_back_with_its_marker(project, hub):
    script(project, {hub.open(): [comment(1), "Said."]})
    hub.spec()
    (proposed,) = project.run("--observe")["effects"]
    hub.say(1, "stranger", proposed["marker"])
    assert (statuses(project.run()), len(hub.said(1))) == ([("comment", "published")], 1)


def test_observing_writes_nothing_and_leaves_every_item_to_the_real_run(project, hub):
    script(project, {hub.open(): [FIX, *plans(1)], hub.open(): asks(2)})
    publish = ["pull_request", {"run": "touch ~/ran"}, "notify"]
    hub.spec(tools=["write_file", {"github": GRANTS}], publish=publish, handoff="notify", memory="log.md")
    shown = project.loopctl("run", "fix.yaml", "--observe").stdout

    for said in ("│ Plan: fix calc.py:2.", "proposed: label #2 +needs-info", "+    return a + b"):
        assert said in shown
    assert (hub.proxy.writes, hub.git("branch"), project.git("branch")) == ([], "* main", "* main")
    assert not (project.home / "ran").exists()
    assert not (project.root / "log.md").exists()
    assert outcomes(project.run()) == {"1": "done", "2": "done"}
