"""Several models in one loop: lists, panels, debates, candidates and subagents."""

import threading
from pathlib import Path

import pytest

from loopctl.spec.loader import review
from tests.support.model_server import Failure, Reply, call, verdict
from tests.support.project import ALL_TOOLS, BUGGY, FIX, FIXED, QUICK_CHECK, says, write
from tests.support.shapes import killed_and_resumed, script, transcript
from tests.support.ticks import Origin

WRITE = call("write_file", path="calc.py", content=FIXED)
PRICE = {"input": 1, "output": 1}
REVIEW = [{"agent": "It is right."}]


def named(server, *names, **keys):
    return [server.spec(name=f"openai/{name}", **({"price": PRICE} | keys)) for name in names]


def asked(server):
    return [request.body["model"] for request in server.requests]


def position(message, answer=""):
    return {"submit_position": {"agree": not answer, "message": message, "answer": answer}}


def spawn(task, *tools):
    return {"spawn_subagent": {"task": task, "tools": list(tools)}}


def test_a_list_moves_up_after_a_turn_without_progress(broken, server):
    server.answers(maker=["No idea.", WRITE, "Fixed."])
    broken.spec(model=named(server, "small", "large", "huge"), verification=QUICK_CHECK)
    assert broken.run("--max-turns", "1")["outcome"] == "stopped"
    assert broken.receipt("resume", "--max-turns", "2")["outcome"] == "done"
    assert asked(server) == ["small", "large", "large"]
    assert (server.requests[1].step, "No idea." in server.requests[1].text) == (0, True)


def test_a_list_stays_cheap_while_there_is_progress(broken, server):
    server.answers(maker=[WRITE, "Half.", call("bash", command="touch done"), "Whole."])
    broken.spec(
        model=named(server, "small", "large"),
        verification=[*QUICK_CHECK, {"run": "echo $(cat calc.py); test -f done"}],
    )
    assert (broken.run()["turns"], set(asked(server))) == (2, {"small"})


def test_a_list_covers_an_outage_in_mid_turn_also_in_a_replay(broken, server):
    def maker(request):
        if request.body["model"] == "large":
            return "Fixed."
        return Failure(529, headers={"retry-after": "600"}) if request.step else WRITE

    server.answers(maker=maker)
    broken.spec(model=named(server, "small", "large"), verification=[*QUICK_CHECK, {"human": "Good?"}])
    assert (broken.run()["turns"], broken.receipt("approve")["outcome"]) == (1, "done")
    assert asked(server) == ["small", "small", "large"]
    assert (server.requests[2].step, "calc.py (modified)" in server.requests[2].text) == (0, True)


@pytest.mark.parametrize(
    ("votes", "keys", "outcome"),
    [
        ("pass revise pass", {}, "escalate"),
        ("pass revise pass", {"quorum": 2}, "pass"),
        ("revise revise pass", {"quorum": 2}, "revise"),
        ("pass down pass", {"quorum": 2}, "pass"),
        ("pass down revise", {"quorum": 2}, "error"),
        ("pass revise pass", {"judge": "revise"}, "revise"),
    ],
)
def test_a_checker_panel_reviews_at_once_and_counts(broken, server, votes, keys, outcome):
    together = threading.Barrier(3, timeout=30)

    def checker(request):
        if "no agreement" not in request.text:
            together.wait()
        vote = request.body["model"]
        return Failure(400) if vote == "down" else verdict(vote, f"I say {vote}.")

    server.answers(checker=checker)
    keys = keys | ({"judge": named(server, keys["judge"])[0]} if "judge" in keys else {})
    check = REVIEW[0] | {"panel": named(server, *votes.split())} | keys
    broken.spec(model=broken.script([FIX, "Done."]), verification=[check], budget={"max_turns": 1})
    assert broken.run()["checks"][0]["verdict"] == outcome
    assert ["I say" in request.text for request in server.requests] == [False] * 3 + [True] * (
        "judge" in keys
    )


def test_a_maker_panel_answers_at_once_and_the_judge_scores_blind(broken, server):
    together = threading.Barrier(3, timeout=30)

    def maker(request):
        if (name := request.body["model"]) == "judge":
            scores = [8, 3][: request.step]
            return [WRITE, *[call("submit_answer", scores=scores, answer="It subtracted.")] * 2][request.step]
        together.wait()
        return Failure(400) if name == "down" else f"Opinion of {len(name)} letters."

    server.answers(maker=maker)
    *panel, judge = named(server, "alpha", "down", "epsilon", "judge")
    broken.spec(maker={"panel": panel, "judge": judge}, verification=QUICK_CHECK)
    receipt = broken.run()

    assert (receipt["outcome"], receipt["answer"]) == ("done", "It subtracted.")
    scored = [(each["speaker"], each["score"]) for each in receipt["discussion"]]
    assert scored == [("openai/alpha", 8), ("openai/epsilon", 3)]
    assert not {"write_file", "bash"} & set(server.requests[0].tools)
    heard = server.requests[-1].text
    assert ("Opinion of 7 letters." in heard, "epsilon" in heard, "Give 2 scores" in heard) == (
        True,
        False,
        True,
    )


def test_parallel_members_cannot_outspend_the_one_budget(broken, server):
    server.answers(maker=[Reply(text="Mine.", output_tokens=10**9, delay=0.1)])
    panel = named(
        server, "a", "b", "c", price={"input": 0, "output": 100}, max_output_tokens=4000
    )  # $0.40 a call
    broken.spec(model=panel[0], maker={"panel": panel}, verification=REVIEW, budget={"max_cost_usd": 1})
    receipt = broken.run()
    assert (receipt["breaker"], receipt["cost_usd"], len(server.requests)) == ("max_cost_usd", 0.8, 2)


def debate(project, first, second, **keys):
    model = script(project, members={1: {"maker": first}, 2: {"maker": second}}, checker=[says("pass")])
    project.spec(model=model, tools=None, maker={"debate": [model, model], **keys}, verification=REVIEW)


def test_a_debate_ends_when_all_accept_the_same_words(broken):
    first = [position("Nothing is on the table."), position("Simple.", "Use tabs."), position("Fair.")]
    debate(broken, first, [position("PEP 8 differs.", "Use spaces.")])
    receipt = broken.run()
    assert (receipt["outcome"], receipt["answer"], len(receipt["discussion"])) == ("done", "Use spaces.", 3)
    assert "PEP 8 differs." in transcript(broken).rpartition("loopctl → maker 1")[2]
    assert "PEP 8 differs." in broken.git(
        "show", f"loopctl/record:runs/{receipt['run'][:2]}/{receipt['run']}.md"
    )


def test_a_debate_with_no_agreement_goes_to_a_person(broken):
    debate(broken, [position("Mine.", "Tabs.")] * 9, [position("No.", "Spaces.")] * 3 + [position("Fine.")])
    receipt = broken.run()
    assert (receipt["outcome"], len(receipt["discussion"])) == ("escalated", 6)
    assert "No agreement after 3 rounds" in receipt["reason"]
    assert broken.receipt("resume", "--hint", "Go uses tabs.")["answer"] == "Tabs."
    assert transcript(broken).count("Go uses tabs.") == 2


def candidates(project, *makers, checks=QUICK_CHECK):
    members = {number: {"maker": maker} for number, maker in enumerate(makers, 1)}
    project.spec(
        model=script(project, members=members), maker={"candidates": len(makers)}, verification=checks
    )


def test_the_smallest_verified_candidate_is_kept_and_nothing_of_the_others(broken):
    quits = [{"give_up": {"reason": "Too hard."}}]
    candidates(broken, [write("a", ""), "A."], [FIX, write("b", "b"), "B."], [FIX, "C."], quits)
    receipt = broken.run()
    assert (receipt["answer"], [change["path"] for change in receipt["changes"]]) == ("C.", ["calc.py"])


def test_with_none_verified_all_go_on_from_the_one_that_came_furthest(broken):
    first, second = [write("a", ""), "A.", write("done", ""), "Whole."], [FIX, "Half.", "Stuck."]
    candidates(broken, first, second, checks=[*QUICK_CHECK, {"run": "test -f done"}])
    receipt = broken.run()
    assert (receipt["turns"], [change["path"] for change in receipt["changes"]]) == (2, ["calc.py", "done"])


def test_candidates_that_are_cut_off_keep_their_edits(broken):
    candidates(broken, [FIX], [write("b", "")])
    stopped = broken.run()
    assert (stopped["outcome"], broken.git("show", f"{stopped['ref']}:calc.py")) == ("error", FIXED.strip())
    candidates(broken, [FIX, "A."], [write("b", ""), "B."])
    assert [change["path"] for change in broken.receipt("resume")["changes"]] == ["calc.py"]


def test_a_subagent_starts_fresh_with_no_more_tools_and_a_bounded_depth(broken, server):
    def maker(request):
        opening = request.body["messages"][1]["content"]
        replies = {
            "Outer task.": [call("spawn_subagent", task="Inner task."), "Outer report."],
            "Inner task.": [WRITE, "Inner report."],
        }
        too_much = call("spawn_subagent", task="Run it.", tools=["bash"])
        return replies.get(opening, [too_much, call("spawn_subagent", task="Outer task."), "Done."])[
            request.step
        ]

    server.answers(maker=maker)
    broken.spec(model=server.spec(), tools=["write_file", "spawn_subagent"], verification=QUICK_CHECK)
    receipt = broken.run()
    _, refused, outer, inner, *_, last = server.requests

    assert "cannot have bash" in refused.last
    assert inner.tools == ["write_file", "check_output"]
    assert outer.tools == [*inner.tools, "spawn_subagent"]
    assert ("test suite" in outer.text, "Outer report." in last.text, "Inner" in last.text) == (
        False,
        True,
        False,
    )
    assert {each["role"]: each["calls"] for each in receipt["spending"]} == {"maker": 3, "subagent": 4}
    assert receipt["outcome"] == "done"


def rivals_with_helpers_before_a_panel(project):
    members = {1: {"maker": [write("a", ""), "A."]}, 2: {"maker": [spawn("Fix it."), "It subtracted."]}}
    model = script(project, members=members, subagent=[FIX, "Fixed."], checker=[says("pass")])
    checks = [*QUICK_CHECK, REVIEW[0] | {"panel": [model, model]}]
    project.spec(
        model=model, tools=[*ALL_TOOLS, "spawn_subagent"], maker={"candidates": 2}, verification=checks
    )


def a_panel(project, *more):
    ruling = {"submit_answer": {"scores": [1, 2], "answer": "It subtracted."}}
    model = script(project, maker=["Mine."], judge=[FIX, ruling])
    project.spec(model=model, maker={"panel": [model, model]}, verification=[*QUICK_CHECK, *more])


def a_debate(project):
    debate(project, [position("Hm.", "It adds."), position("Yes.")], [position("No.", "It subtracted.")])


def a_list(project):
    models = [
        script(project, "small", maker=["No idea."]),
        script(project, "large", maker=[FIX, "It subtracted."]),
    ]
    project.spec(model=models, verification=QUICK_CHECK)


@pytest.mark.parametrize(
    ("shape", "stride"),
    [(rivals_with_helpers_before_a_panel, 29), (a_panel, 17), (a_debate, 13), (a_list, 13)],
)
def test_killed_anywhere_it_comes_to_the_same(tmp_path, shape, stride):
    def set_up(project):
        project.commit({"calc.py": BUGGY})
        shape(project)

    for _, receipt in killed_and_resumed(tmp_path, set_up, stride=stride):
        assert (receipt["outcome"], receipt["answer"]) == ("done", "It subtracted."), receipt["reason"]


def test_another_clone_approves_a_panels_work_without_asking_it_again(broken):
    a_panel(broken, {"human": "Good?"})
    origin = Origin(broken)
    waiting = origin.clone().run("--remote", "origin")
    done = origin.clone().receipt("approve", waiting["run"], "--remote", "origin")
    assert (done["outcome"], done["spending"]) == ("done", waiting["spending"])


def test_every_key_can_be_used():
    for text in (Path(__file__).parent / "data/shape-keys.yaml").read_text().split("---\n"):
        assert review(text, Path("loop.yaml"))[1] == []


@pytest.mark.parametrize(
    ("keys", "complaint"),
    [
        ("verification: {metric: x}", "which way"),
        ("verification: {metric: x, better: lower, pattern: '(a)(b)'}", "several groups"),
        ("verification: {metric: x, better: lower, min_gain: 2%}", "the metric's own unit"),
        ("verification: [{metric: x, better: lower}, {metric: y, better: lower}]", "one `metric`"),
        ("verification: {agent: x, panel: [a, b], quorum: 3}", "more than the panel's 2"),
        ("verification: {agent: x, quorum: 2}", "needs a `panel`"),
        ("verification: {agent: x, panel: a}", "a list of 2"),
        ("verification: {agent: x}\nmaker: {run: x, debate: [a, b]}", "keep one"),
        ("verification: {agent: x}\nmaker: {judge: a}", "needs a `panel`"),
        ("verification: {agent: x}\nitems: {checklist: a.md, parallel: 2}", "one by one"),
        ("verification: {agent: x}\nmemory: {max_size: big}", "not a size"),
    ],
)
def test_a_shape_that_cannot_work_is_refused(keys, complaint):
    spec, (problem,) = review(f"goal: G\n{keys}", Path("loop.yaml"))
    assert (spec, complaint in problem.message) == (None, True), problem.message
