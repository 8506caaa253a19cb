"""Triggers that go by changes, thresholds, queues and events."""

import json
from datetime import UTC, datetime

import pytest

from loopctl.firing import Occurrence
from loopctl.triggers.github import is_echo
from tests.support.project import FIX, QUICK_CHECK, ROOT, bash, says
from tests.support.ticks import FAILS, loop, record_tip, tick

FIXES = {"maker": {"run": "echo more >> made.txt"}, "verification": [{"run": "test -s made.txt"}]}


@pytest.fixture(autouse=True)
def _has_a_commit(project):
    project.commit({"a.txt": "a", ".gitignore": "loops/\nlogs/\n"})


def test_a_commit_fires_once_and_the_loops_own_never_does(project):
    loop(project, {"on": "git.commit"}, **FIXES)
    assert not tick(project)
    project.commit({"a.txt": "b"})
    project.write({"a.txt": "uncommitted"})
    ticked = tick(project)
    (receipt,) = ticked
    assert (receipt["base"]["commit"], receipt["base"]["left_out"]) == (
        project.git("rev-parse", "HEAD"),
        ["a.txt"],
    )
    assert "without your uncommitted a.txt" in ticked.said
    assert not tick(project)
    project.git("merge", "-q", "--no-ff", receipt["branch"])
    assert not tick(project)
    project.commit({"a.txt": "c"})
    assert tick(project)


def test_a_new_tag_fires(project):
    project.git("tag", "v1")
    loop(project, {"on": "git.tag"}, goal="Notes for {{ event.tag }} exist.")
    assert not tick(project)
    project.git("tag", "-a", "-m", "Two", "v2")
    assert tick(project)[0]["goal"] == "Notes for v2 exist."
    assert not tick(project)


def test_paths_let_through_only_commits_that_change_them(project):
    loop(project, {"paths": ["src/", "made.txt"]}, **FIXES)
    assert not tick(project)
    project.commit({"a.txt": "b"})
    assert "no new commit changes src/" in tick(project).said
    project.commit({"src/deep/x.py": ""})
    (receipt,) = tick(project)
    project.git("merge", "-q", receipt["branch"])
    assert not tick(project)
    assert record_tip(project)


def test_changed_compares_with_the_last_handled_run(project):
    loop(project, {"changed": "cat a.txt"}, **FAILS)
    assert tick(project)[0]["outcome"] == "stopped"
    project.commit({"never": ""})
    assert tick(project)[0]["outcome"] == "no_change", "a run that failed has not handled the change"
    assert "is as it was" in tick(project).said
    project.write({"a.txt": "b"})
    assert tick(project)


def test_a_day_and_five_new_logs(project):
    loop(project, {"when": "test $(ls logs | wc -l) -ge 5", "cooldown": "24h"})
    project.write({f"logs/{n}": "" for n in range(4)})
    assert "says not yet" in tick(project, at="2027-02-01T10:00Z").said
    assert not record_tip(project)
    project.write({"logs/4": ""})
    assert tick(project)
    assert "cooling down" in tick(project, at="2027-02-02T09:00Z").said
    assert tick(project, at="2027-02-02T10:00Z")


@pytest.mark.parametrize(
    "gate", [{"when": "echo oops >&2; exit 2"}, {"changed": "echo oops >&2; false | cat"}]
)
def test_a_gate_that_breaks_is_an_error_and_uses_nothing_up(project, gate):
    loop(project, {"on": "go", **gate})
    loop(project, {"every": "1h"}, "b")
    project.loopctl("emit", "go")
    ticked = tick(project)
    assert ([each["loop"] for each in ticked], ticked.code) == (["b"], 1)
    assert "oops" in ticked.said
    loop(project, {"on": "go"})
    assert tick(project)


def test_a_gate_may_end_in_grep_q(project):
    loop(project, {"when": "yes | grep -q y"})
    loop(project, {"changed": "yes | head -1"}, "b")
    ticked = tick(project)
    assert ([each["loop"] for each in ticked], "closed early" in ticked.said) == (["a"], True)


def test_an_event_uses_up_no_slot_and_no_tag(project):
    loop(project, {"on": ["go", "git.commit", "git.tag"], "every": "1h"})
    tick(project, at="2027-02-01T10:00Z")
    project.commit({})
    project.git("tag", "v1")
    project.loopctl("emit", "go")
    ticked = tick(project, at="2027-02-01T11:00Z")
    assert [each["trigger"]["source"] for each in ticked] == ["go", "git.commit", "git.tag", "every"]


def test_listening_to_one_more_event_does_not_replay_the_week(project):
    loop(project, {"on": "go"})
    tick(project, at="2027-02-01T10:00Z")
    assert "no loop that is known here listens" in project.loopctl("emit", "other").stdout
    assert "next tick of a." in project.loopctl("emit", "go").stdout
    loop(project, {"on": ["go", "other"]})
    assert [each["started_by"] for each in tick(project, at="2027-02-03T10:00Z")] == ["go"]


@pytest.mark.parametrize(
    ("name", "payload", "is_own"),
    [
        ("push", {"ref": "refs/heads/loop/a/1"}, True),
        ("push", {"ref": "refs/heads/loop/ab/1"}, False),
        ("push", {"ref": "refs/heads/loopctl/record"}, True),
        ("push", {"ref": "refs/loopctl/flight/1"}, True),
        ("workflow_run.completed", {"workflow_run": {"path": ".github/workflows/a.yml"}}, True),
        ("workflow_run.completed", {"workflow_run": {"path": ".github/workflows/ci.yml"}}, False),
    ],
)
def test_a_loop_knows_its_own_pushes_and_its_own_workflow(name, payload, is_own):
    assert is_echo(Occurrence(id="1", name=name, at=datetime.now(UTC), payload=payload), "a", []) == is_own


def test_a_slot_that_a_gate_turns_away_is_gone(project):
    loop(project, {"every": "1h", "when": "test -f logs/x"})
    assert not tick(project, at="2027-02-01T10:00Z")
    project.write({"logs/x": ""})
    assert not tick(project, at="2027-02-01T10:30Z")
    assert tick(project, at="2027-02-01T11:00Z")[0]["trigger"]["missed"] == 0


@pytest.mark.parametrize("trigger", [{"on": "item.new"}, {"every": "1ms"}])
def test_a_queue_with_nothing_due_starts_no_run(project, trigger):
    project.write({"logs/queue": '{"id": 1}\n'})
    loop(project, trigger, items={"run": "cat logs/queue"})
    assert [item["id"] for item in tick(project)[0]["items"]] == ["1"]
    before = record_tip(project)
    assert "nothing is due among 1 item" in tick(project).said
    assert record_tip(project) == before
    project.write({"logs/queue": '{"id": 1}\n{"id": 2}\n'})
    assert [item["id"] for item in tick(project)[0]["items"]] == ["2"]


def test_each_event_gets_one_run_of_each_loop_and_stays_text(project):
    hostile = "$(touch pwned) {{ date }} \x1b[2J"
    loop(project, {"on": "suite.failed"}, goal="Fix {{ event.test }}.", maker={"run": 'cat "$LOOPCTL_EVENT"'})
    loop(project, {"on": "suite", "when": 'grep -q second "$LOOPCTL_EVENT"'}, "b")
    project.loopctl("emit", "suite.failed", "--data", f"test={hostile}", "--id", "1")
    assert "already" in project.loopctl("emit", "suite.failed", "--id", "1").stdout
    project.loopctl("emit", "suite.failed", "--data", '{"test": "second"}')
    project.loopctl("emit", "suites.failed")
    ticked = tick(project)
    assert sorted(each["loop"] for each in ticked) == ["a", "a", "b"]
    assert (ticked[0]["goal"], json.loads(ticked[0]["answer"])) == (f"Fix {hostile}.", {"test": hostile})
    assert "\x1b" not in ticked.said
    assert not tick(project)


def test_an_event_cannot_lead_a_path_out_of_the_repository(project):
    loop(project, {"on": "go"}, workspace={"editable": ["{{ event.file }}"]})
    project.loopctl("emit", "go", "--data", "file=../../x")
    assert "`..`" in tick(project).said
    assert "waiting for go" in tick(project).said


def test_maker_and_checker_are_shown_the_event(project):
    model = project.script(["It is flaky."], [says("pass")])
    loop(project, {"on": "go"}, maker=None, model=model, verification=[{"agent": "True."}])
    project.loopctl("emit", "go", "--data", "test=test_cents")
    assert tick(project)[0]["outcome"] == "done"
    assert project.loopctl("show", "--transcript").stdout.count("test_cents") == 2


@pytest.mark.parametrize(
    ("args", "said"),
    [
        (["a b"], "not a name"),
        (["git.commit"], "by itself"),
        (["x", "--data", "[1]"], "JSON object"),
        (["x", "--data", "y"], "name=value"),
        (["x", "--data", "@y"], "--data @y: No such file"),
        (["x", "--id", ""], "--id is empty"),
    ],
)
def test_emit_refuses_what_is_no_event(project, args, said):
    done = project.loopctl("emit", *args)
    assert (done.returncode, said in done.stderr) == (2, True)


def test_chains_are_filtered_and_cycles_are_caught(project):
    loop(project, {"on": ["go", {"loop.completed": {"loop": "c"}}]})
    loop(project, {"on": {"loop.completed": {"loop": "a", "outcome": "done"}}}, "b")
    loop(project, {"on": {"loop.completed": {"loop": "b"}}}, "c")
    loop(project, {"on": {"loop.completed": {"outcome": ["error", "stopped"]}}}, "d")
    project.loopctl("emit", "go")
    ticked = tick(project)
    assert [(each["loop"], each["trigger"]["chain"]) for each in ticked] == [
        ("a", []),
        ("b", ["a"]),
        ("c", ["a", "b"]),
    ]
    assert "d: waiting for" in ticked.said and "b: waiting for" not in ticked.said
    assert "the cycle a → b → c → a" in ticked.said
    assert not tick(project)


def test_an_approval_starts_another_loop(project):
    loop(project, None, verification=[{"human": "Go?"}])
    loop(project, {"on": {"approval.granted": {"loop": "a"}}}, "b")
    assert project.run(spec="loops/a.yaml")["outcome"] == "waiting"
    assert not tick(project)
    project.receipt("approve")
    assert [each["loop"] for each in tick(project)] == ["b"]
    assert not tick(project)


def test_three_nights_leave_one_branch_which_is_never_moved_under_you(project):
    loop(project, {"every": "1d"}, **FIXES)
    (first,) = tick(project, at="2027-02-01T00:00Z")
    project.commit({"a.txt": "b"})
    later = [tick(project, at=f"2027-02-0{day}T00:00Z")[0] for day in (2, 3)]
    assert {each["branch"] for each in later} == {first["branch"]}
    assert project.git("show", f"{first['branch']}:made.txt").split() == ["more"] * 3
    assert project.git("show", f"{first['branch']}:a.txt") == "b"
    project.git("worktree", "add", "-q", "../elsewhere", first["branch"])
    (fourth,) = tick(project, at="2027-02-04T00:00Z")
    assert project.git("rev-parse", first["branch"]) == later[-1]["commit"]
    project.git("merge", "-q", "--squash", fourth["branch"])
    project.commit({})
    assert tick(project, at="2027-02-05T00:00Z")[0]["branch"] not in (first["branch"], fourth["branch"])


def test_observing_uses_up_nothing_of_the_real_loop(broken):
    loop(broken, {"on": "go"}, maker=None, tools=["write_file", "bash"], verification=QUICK_CHECK)
    model = broken.script([bash("true"), FIX, "Done."])
    broken.loopctl("emit", "go")
    assert [each["observed"] for each in tick(broken, "--observe", "--model", model)] == [True]
    assert not tick(broken, "--observe", "--model", model)
    assert "needs a model" in tick(broken).said
    assert [each["observed"] for each in tick(broken, "--model", model)] == [False]


def test_the_shipped_docs_loop_runs_once_for_a_manifest_change_or_a_tag(project):
    project.write({"loops/docs.yaml": (ROOT / "loops/dependency-docs.yaml").read_text()})
    model = ("--model", project.script(["No change. No patch is needed."], [says("pass")]))
    assert [each["outcome"] for each in tick(project, *model)] == ["no_change"]
    project.commit({"a.txt": "b"})
    assert not tick(project, *model)
    project.commit({"package.json": "{}"})
    assert tick(project, *model)
    project.git("tag", "v1")
    project.script([{"give_up": {"reason": "The lock file says 2, and the manifest 3."}}])
    assert [each["outcome"] for each in tick(project, *model)] == ["escalated"]
    assert not tick(project, *model)
