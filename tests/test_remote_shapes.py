"""Each shape of loop, begun in one place and approved in a fresh clone."""

import pytest

from tests.scenes_plugs import newsroom
from tests.support.fleet import Fleet, Temporal
from tests.support.project import FIX, QUICK_CHECK, ROOT, bash, says, write
from tests.support.shapes import script
from tests.support.ticks import REMOTE, Origin
from tests.test_mcp import READS_THE_WRITES, board, post

PERSON = {"human": "Ship?"}
TWO = {"run": "seq 2 | sed 's/.*/{\"id\": &}/'"}
THOUGHT = bash("echo $((6 * 7))-THOUGHT")


@pytest.fixture(params=["runner", pytest.param("workers", marks=pytest.mark.real)])
def begin(request, project, tmp_path):
    """Runs the loop, in a clone or on two workers. Returns the remote and the receipt."""

    def begin(*args, spec="fix.yaml", remote=None):
        origin = Origin(project, remote)
        if request.param == "runner":
            return origin, origin.clone().run(*args, *REMOTE, spec=spec)
        request.addfinalizer((temporal := Temporal(tmp_path)).kill)
        with Fleet(temporal, origin.clone) as fleet:
            fleet.hire(), fleet.hire()
            return origin, project.run(*args, *fleet.options, spec=spec)

    return begin


def approve(origin, waiting):
    done = origin.clone().receipt("approve", *REMOTE)
    assert done["outcome"] == "done", done["reason"]
    assert sorted(map(str, done["spending"])) == sorted(map(str, waiting["spending"]))
    assert "refs/loopctl" not in origin.git("for-each-ref")
    assert "42-THOUGHT" not in origin.everything()
    return done


def test_a_metric_loop(project, begin):
    project.commit({"cost": "100\n"})
    tries = [
        reply for cost in (90, 95, 80) for reply in (THOUGHT, write("cost", f"{cost}\n"), f"Try {cost}.")
    ]
    checks = [{"metric": "cat cost", "better": "lower"}, PERSON]
    project.spec(model=project.script(tries), verification=checks, budget={"max_turns": 3})
    origin, waiting = begin()
    done = approve(origin, waiting)
    assert done["exploration"] == waiting["exploration"]
    assert origin.git("log", "--format=%s", f"main..{done['branch']}") == "fix: Try 80.\nfix: Try 90."


def test_a_checklist(project, begin):
    project.commit({"TODO.md": "- [ ] one\n- [ ] two\n"})
    maker, items = {"run": "echo x >> made"}, {"checklist": "TODO.md"}
    project.spec(maker=maker, tools=None, items=items, verification=[{"run": "test -s made"}, PERSON])
    origin, _ = begin()
    done = approve(origin, origin.clone().receipt("approve", *REMOTE))
    assert (
        origin.git("show", f"{done['branch']}:TODO.md", f"{done['branch']}:made")
        == "- [x] one\n- [x] two\nx\nx"
    )


def test_candidates_a_review_panel_and_a_hidden_check(broken, begin):
    broken.commit({"held.sh": "#!/bin/sh\necho $((6 * 7))-THOUGHT; grep -q 'a + b' calc.py\n"})
    panel = [script(broken, name, checker=[says("pass")]) for name in "ab"]
    checks = [{"run": "./held.sh", "hidden": True}, {"agent": "Sound.", "panel": panel}, PERSON]
    model = broken.script([THOUGHT, FIX, "Fixed."])
    broken.spec(model=model, maker={"candidates": 2}, verification=checks, items=TWO)
    origin, waiting = begin()
    for item in approve(origin, waiting)["items"]:
        assert "a + b" in origin.git("show", f"{item['branch']}:calc.py")


def test_a_panel_of_makers(broken, begin):
    panel = [script(broken, name, maker=[f"Answer {name}."]) for name in "ab"]
    judge = script(broken, "judge", judge=[THOUGHT, {"submit_answer": {"scores": [1, 2], "answer": "Both."}}])
    broken.spec(maker={"panel": panel, "judge": judge}, verification=[PERSON])
    assert approve(*begin())["answer"] == "Both."


def test_observed_writes_to_an_mcp_server(broken, begin):
    calls = board(broken, [post("Hello."), "Posted."], verification=READS_THE_WRITES)
    origin, observed = begin("--observe")
    assert not any("Hello" in each for each in calls())
    approve(origin, observed)
    assert sum("Hello" in each for each in calls()) == 1


def test_observed_pull_requests(hub, begin):
    model = hub.project.script([THOUGHT, FIX, "Fixed."])
    hub.project.spec(
        model=model,
        verification=[{"run": "test $LOOPCTL_ITEM"}, *QUICK_CHECK],
        items=TWO,
        publish=["pull_request"],
    )
    origin, observed = begin("--observe", remote=hub.remote)
    assert not hub.pulls()
    approve(origin, observed)
    assert len(hub.pulls()) == 2


def test_feeds(project, begin, request):
    site, arguments = newsroom(project, request)
    shipped = (ROOT / "loops/research-digest.yaml").read_text()
    project.write({"digest.yaml": shipped.replace("[arxiv.org,", f'["{site.host}",')})
    approve(*begin(*arguments, "--observe", spec="digest.yaml"))
    assert len(site.posts) == 1
