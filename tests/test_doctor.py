"""`loopctl doctor` finds tonight's failure now, and spends and writes nothing."""

import json

import pytest

from loopctl.locks import locked
from tests.support.github_proxy import Answer
from tests.support.project import QUICK_CHECK
from tests.support.ticks import Origin, record_tip


def examined(project, *args, env=None):
    before = project.checkout_state()
    done = project.loopctl("doctor", "fix.yaml", *args, "--json", env=env)
    findings = json.loads(done.stdout)
    failures = {each["subject"]: each["detail"] for each in findings if each["status"] == "failure"}
    assert (done.returncode, project.checkout_state(), record_tip(project)) == (bool(failures), before, "")
    return failures, " ".join(each["detail"] for each in findings)


@pytest.mark.parametrize("wire", ["openai", "anthropic"])
def test_the_key_is_tried_without_a_model_call(broken, server, wire):
    broken.spec(model=server.spec(wire))
    failures, said = examined(broken)
    assert not failures
    assert "its key is accepted" in said and "`pytest -q` runs, and does not pass yet" in said
    failures, said = examined(broken, env={f"{wire.upper()}_API_KEY": "sk-revoked-0123456789"})
    assert "refuses the key" in failures["model"] and "revoked" not in said
    assert not server.requests


@pytest.mark.parametrize(
    ("keys", "subject", "fix"),
    [
        ({"model": None}, "model", "--model"),
        ({"model": "openai/unheard-of"}, "model", "price"),
        ({"budget": {"max_cost_usd": 0.01}}, "model", "Raise the `budget`"),
        ({"verification": [{"run": "no-such-runner"}]}, "checks", "not found. Install"),
        ({"maker": {"context": "GUIDE.md"}}, "checks", "GUIDE.md"),
        ({"handoff": "notify"}, "publish", "LOOPCTL_NOTIFY"),
        ({"trigger": {"when": "exit 3"}}, "trigger", "exited 3"),
        ({"items": {"run": "echo nonsense"}}, "items", "JSON object"),
        (
            {"tools": [{"mcp": {"name": "x", "command": "no-such-server", "read": ["a"]}}]},
            "tools",
            "no-such-server",
        ),
    ],
)
def test_each_failure_is_named_once_with_its_fix(broken, server, keys, subject, fix):
    broken.spec(**{"model": server.spec(), "verification": QUICK_CHECK} | keys)
    failures, said = examined(broken)
    assert [*failures] == [subject] and fix in failures[subject], failures
    assert "bubblewrap" in said or "landlock" in said, "one failure does not hide the rest"


def test_a_check_that_the_sandbox_fails_is_pointed_out(broken):
    broken.spec(model=broken.script(), verification=[{"run": 'set -u; test "$APP_MODE" = test'}])
    _, said = examined(broken, env={"APP_MODE": "test"})
    assert "may never pass" in said and "`workspace.env`" in said


def test_labels_and_the_tokens_role_are_checked(hub):
    hub.project.script()
    hub.spec()
    hub.proxy.on(f"GET /repos/{hub.name}$", Answer(200, {"permissions": {"pull": True, "triage": True}}))
    assert not examined(hub.project)[0]
    hub.spec(items={"github_issues": {"labels": ["P-one"]}}, tools=[{"github": {"label": ["nonesuch"]}}])
    hub.proxy.on(f"GET /repos/{hub.name}$", Answer(200, {"permissions": {"pull": True}}))
    _, said = examined(hub.project)
    assert "no label P-one" in said and "nonesuch" in said and "lacks `triage`" in said
    assert not hub.proxy.writes


def test_the_remote_is_tried_and_left_as_it_was(broken):
    broken.spec(model=broken.script(), verification=QUICK_CHECK)
    origin = Origin(broken)
    before = origin.git("for-each-ref")
    assert "pushed to" in examined(broken, "--remote", "origin")[1]
    assert origin.git("for-each-ref") == before
    broken.git("remote", "set-url", "--push", "origin", broken.home / "nowhere")
    assert "cannot push" in examined(broken, "--remote", "origin")[0]["remote"]


def test_a_rust_panic_is_not_blamed_on_the_sandbox(broken):
    hint = "note: run with `RUST_BACKTRACE=1` environment variable to display a backtrace"
    broken.commit({"panic.txt": hint})
    broken.spec(model=broken.script(), verification=[{"run": "cat panic.txt; false"}])
    assert "withholds" not in examined(broken, env={"RUST_BACKTRACE": "1"})[1]


def test_a_check_that_times_out_is_pointed_out(broken):
    broken.spec(model=broken.script(), verification=[{"run": "sleep 30", "timeout": "1s"}])
    assert "may never pass as it is set up. It did not finish within 1s" in examined(broken)[1]


def test_the_workspaces_of_a_running_loop_are_left_alone(broken):
    tools = [{"mcp": {"name": "x", "command": "no-such-server", "read": ["a"]}}]
    broken.spec(model=broken.script(), tools=tools, verification=QUICK_CHECK)
    with locked(broken.root / ".git/loopctl/locks/fix", patience=0, otherwise=""):
        failures, said = examined(broken)
    assert not failures and said.count("were not tried") == 1
    assert not list(broken.home.glob(".cache/loopctl/*/fix/*/*/tree"))
