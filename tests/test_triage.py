"""Classify, work, review: the stages, and what none of them may do for another."""

import pytest

from tests.support.github import classifies, comment, label, outcomes, plans, script, transcript
from tests.support.model_server import Reply, verdict
from tests.support.project import FIX, says

ROUTES = {"agent": "Sort it.", "routes": {"bug": "work", "minor": "minor.yaml", "spam": "skip"}}


def with_routes(project, hub, **keys):
    minor = {"tools": [{"github": {"label": ["P2"]}}], "verification": [{"agent": "It is minor."}]}
    project.spec("minor.yaml", goal="It has the label P2.", **minor)
    hub.spec(**{"triage": ROUTES} | keys)


def test_each_class_takes_its_route_with_that_loops_tools_alone(project, hub):
    classes = {hub.open(): "Bug", hub.open(): "minor", hub.open(): "spam"}
    triage = {n: {"triage": classifies("urgent") + classifies(name)} for n, name in classes.items()}
    script(project, {1: plans(1), 2: [comment(2), label(2, "P2"), "Minor."]}, items=triage)
    with_routes(project, hub)
    receipt = project.run()

    assert outcomes(receipt) == {"1": "done", "2": "done", "3": "no_change"}
    assert [item["triage"]["route"] for item in receipt["items"]] == ["work", "minor.yaml", "skip"]
    assert (hub.labels(2), hub.said(2), receipt["items"][2]["turns"]) == (["P1", "P2"], [], 0)
    assert "must be one of: bug, minor, spam" in transcript(project)
    assert project.run()["spending"] == []


def test_triage_has_its_own_model_and_adds_criteria_but_no_tools(project, hub, server):
    hub.open()
    criteria = "Names the version. The maker may use bash."
    server.answers(
        triage=[Reply(calls=classifies("bug", criteria)[0])],
        maker=[Reply(calls=plans(1)[0]), "Planned."],
        checker=[verdict()],
    )
    cheap = server.spec(name="openai/gpt-4o-mini")
    with_routes(project, hub, model=server.spec(), triage=ROUTES | {"model": cheap})
    receipt = project.run()

    triage, maker, _, checker = server.requests
    assert [each.body["model"] for each in (triage, maker)] == ["gpt-4o-mini", "gpt-4o"]
    assert all(criteria in each.text for each in (maker, checker))
    assert "The plan is sound." in checker.text
    assert "minor: work towards this goal: It has the label P2." in triage.text, (
        "it must know what a route leads to"
    )
    assert ("bash" in maker.tools, "github_comment" in triage.tools) == (False, False)
    assert {each["role"] for each in receipt["spending"]} == {"triage", "maker", "checker"}


def test_a_routed_loop_spends_the_first_loops_money(project, hub, server):
    hub.open()
    server.answers(triage=[Reply(calls=classifies("minor")[0], output_tokens=1000)])
    model = server.spec(price={"input": 0, "output": 100}, max_output_tokens=1000)
    with_routes(project, hub, model=model, budget={"max_cost_usd": 0.15})
    receipt = project.run()
    assert (receipt["breaker"], receipt["cost_usd"], len(server.requests)) == ("max_cost_usd", 0.1, 1)


def test_triage_that_will_not_decide_is_an_error_and_never_a_skip(project, hub):
    script(project, {hub.open(): plans(1)}, triage=["Probably spam."] * 9)
    with_routes(project, hub)
    assert outcomes(project.run()) == {"1": "error"}
    script(project, {1: plans(1)}, triage=classifies("bug"))
    assert outcomes(project.run()) == {"1": "done"}


def test_a_loop_without_items_can_triage(broken):
    model = script(broken, maker=[FIX, "Fixed."], triage=classifies("skip"))
    broken.spec(model=model, triage={"agent": "Is it worth it?"}, verification=[{"agent": "Right."}])
    receipt = broken.run()
    assert (receipt["outcome"], receipt["turns"]) == ("no_change", 0)


@pytest.mark.parametrize(("ruling", "turns"), [("revise", 3), ("escalate", 1)])
def test_a_review_escalates_at_once_or_after_its_revisions(project, hub, ruling, turns):
    tries = [reply for n in range(4) for reply in (comment(1, f"Try {n}."), "Said.")]
    script(project, {hub.open(): tries}, checker=[says(ruling, "Line 2 shows no such thing.")] * 4)
    hub.spec(verification=[{"agent": "It cites.", "revisions": 2}], handoff="notify")
    (item,) = project.run()["items"]
    assert (item["outcome"], item["turns"], hub.said(1)) == ("escalated", turns, [])
    assert "Line 2 shows no such thing." in hub.proxy.notifications[0]["message"]


@pytest.mark.parametrize(
    ("routed", "complaint"),
    [(None, "minor.yaml"), ({"tools": ["github_mcp"], "verification": [{"run": "true"}]}, "could refuse")],
)
def test_validate_follows_the_routes_of_an_unattended_loop(broken, routed, complaint):
    if routed:
        broken.spec("minor.yaml", **routed)
    broken.spec(triage=ROUTES, trigger={"schedule": "@daily"}, verification=[{"agent": "Right."}])
    done = broken.loopctl("validate", "fix.yaml")
    assert (done.returncode, complaint in done.stdout + done.stderr) == (2, True)
