"""`loopctl serve`, and its webhook endpoint."""

import json
import signal
from pathlib import Path
from urllib.parse import urlencode

import pytest

from tests.support.needs import installed
from tests.support.project import says
from tests.support.serving import SECRET, serving
from tests.support.ticks import REMOTE, Origin, eventually, log, loop, status, tick


def example(kind, action):
    index = installed("triggers", "node_modules/@octokit/webhooks-examples/api.github.com/index.json")
    (event,) = (each for each in json.loads(index.read_text()) if each["name"] == kind)
    return next(each for each in event["examples"] if each.get("action") == action)


def is_gone(pid):
    stat = Path(f"/proc/{pid}/stat")
    return not stat.exists() or ") Z " in stat.read_text()


def test_timers_commits_events_and_edits_are_noticed_without_waiting_for_the_interval(broken):
    loop(broken, {"every": "1s", "until": "done"}, "timer")
    loop(broken, {"after": "2s"}, "alarm")
    loop(broken, {"paths": "calc.py"}, "watcher")
    loop(broken, {"when": "true"}, "polled")
    loop(broken, {"after": "1s", "when": "false"}, "gated")
    with serving(broken, "--interval", "30d") as served:
        served.says("gated: after 1s, but `false` says not yet")
        served.says("alarm: done")
        broken.write({"loops/timer.yaml": "goal: ["})
        served.says("error: loops/timer.yaml")
        broken.commit({"calc.py": ""})
        served.says("watcher: done")
        loop(broken, {"on": "go"}, "timer")
        loop(broken, {"on": {"loop.completed": {"loop": "watcher"}}}, "late")
        served.says("late: done")
        broken.loopctl("emit", "go")
        served.says("timer: done", 2)
        served.says("timer: runs on go")
        for times in (1, 2):
            broken.loopctl("pause", "timer")
            served.says("timer: paused", times)
            waits = served.said.count("timer: waiting for go")
            broken.loopctl("resume", "timer")
            served.says("timer: waiting for go", waits + 1)
    assert served.process.returncode == 0
    assert sorted(each["loop"] for each in log(broken)) == [
        "alarm",
        "late",
        "polled",
        "timer",
        "timer",
        "watcher",
    ]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_a_slow_run_holds_up_no_other_and_is_recorded_however_the_server_ends(broken, number):
    loop(broken, {"every": "1h"}, "a-slow", maker={"run": "sleep 600"})
    loop(broken, {"every": "1s"}, "quick")
    with serving(broken) as served:
        served.says("quick: done", 2)
        children = served.children
        served.process.send_signal(number)
        served.process.wait(60)
        eventually(lambda: all(map(is_gone, children)))
    assert status(broken)["a-slow"]["state"] == "stopped"


def test_webhooks_must_be_signed_and_small_and_count_once(broken):
    loop(broken, {"on": ["issues.opened", "pull_request.opened", "release.published"]})
    opened = example("issues", "opened")
    with serving(broken, "--webhook", "0") as served:
        assert served.url.startswith("http://127.0.0.1:")
        assert served.deliver("issues", opened, "1", secret=None) == 401
        assert served.deliver("issues", opened, "1", secret="wrong") == 401
        assert served.deliver("issues", b" " * 5_000_001, "1") == 413
        assert served.deliver("issues", b"[", "1") == 400
        assert served.deliver("issues", opened, "../1") == 400
        assert [served.deliver("issues", opened, "1") for _ in range(2)] == [202, 200]
        assert served.deliver("issues", example("issues", "labeled"), "2") == 202
        as_form = urlencode({"payload": json.dumps(example("release", "published"))}).encode()
        assert served.deliver("release", as_form, "3") == 202
        served.says("a: done", 2)
        broken.loopctl("pause")
        assert served.deliver("pull_request", example("pull_request", "opened"), "4") == 202
        served.process.kill()
    broken.loopctl("resume", "a")
    assert len(tick(broken)) == 1, "what was acknowledged was stored"
    assert [each["started_by"] for each in log(broken)] == [
        "pull_request.opened #2",
        "release.published",
        "issues.opened #1",
    ]


def test_the_endpoint_is_refused_without_a_secret(broken):
    loop(broken, {"on": "issues"})
    done = broken.loopctl("serve", "--webhook", "0")
    assert (done.returncode, "LOOPCTL_WEBHOOK_SECRET" in done.stderr) == (2, True)


def test_the_emulators_deliveries_start_a_run_and_the_loops_own_writes_do_not(hub):
    project, other = hub.project, hub.open()
    writes = {
        "github_comment": {"number": 2, "body": "Thanks."},
        "github_label": {"number": 2, "add": ["bug"]},
    }
    model = project.script(
        [{"github_comment": {"number": other, "body": "Spam."}}, writes, "Answered."], [says("pass")]
    )
    keys = {"tools": [{"github": {"comment": 1, "label": ["bug"]}}], "verification": [{"agent": "Polite."}]}
    loop(
        project, {"on": ["issues.opened", "issues.labeled", "issue_comment"]}, maker=None, model=model, **keys
    )
    with serving(project, "--webhook", "0") as served:
        config = {"url": served.url, "secret": SECRET, "content_type": "json"}
        hub.api("POST", "hooks", name="web", events=["issues", "issue_comment"], config=config)
        assert hub.open(labels=[]) == 2
        served.says("a: done")
        served.says("ignored issue_comment.created")
        served.deliver("issues", example("issues", "opened"), "stray")
        served.says("another repository")
    assert (len(log(project)), hub.said(2), hub.said(other), hub.labels(2)) == (1, ["Thanks."], [], ["bug"])


def test_a_server_takes_events_from_other_clones(broken):
    loop(broken, {"on": "go"})
    origin = Origin(broken)
    with serving(broken, *REMOTE, "--interval", "1s") as served:
        origin.clone().loopctl("emit", "go", *REMOTE)
        served.says("a: done")
    assert not tick(origin.clone(), *REMOTE)
