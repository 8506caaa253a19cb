"""Coding agents as the maker, with shell scripts that print what the real ones do.

tests/real/test_coding_agents.py runs the real ones.
"""

import json
import shlex
import shutil
import sys
from typing import get_args

import pytest
from hypothesis import given
from hypothesis import strategies as st

from loopctl.errors import LoopctlError
from loopctl.makers.coding_agent import gate
from loopctl.makers.coding_agent.agent import Agent
from loopctl.makers.coding_agent.presets import presets
from loopctl.makers.coding_agent.report import Report
from loopctl.spec.models import Spec
from loopctl.spec.plugs import AgentName
from loopctl.workspace.sandbox import BACK_ENDS, choose_sandbox
from loopctl.workspace.sandbox.landlock import Landlock
from tests.support import site as sites
from tests.support.needs import missing, need
from tests.support.processes import eventually
from tests.support.project import BUGGY, FIXED, QUICK_CHECK, ROOT, Project, finish

FIX = "sed -i 's/a - b/a + b/' calc.py"
TOKEN = "made-up-0123456789-0123456789"


def prints(**event):
    return f"printf '%s\\n' {shlex.quote(json.dumps(event))}"


def result(text="Done.", cost=0.1, is_error=False):
    return prints(
        type="result", is_error=is_error, result=text, total_cost_usd=cost, usage={"input_tokens": 7}
    )


def stand_in(project, *lines, name="claude", **keys):
    """First on PATH, so that no agent that is installed here is ever run."""
    program = project.home / "tools/bin" / name
    program.parent.mkdir(parents=True, exist_ok=True)
    program.write_text("\n".join(["#!/bin/bash", "prompt=$(cat)", *lines, ""]))
    program.chmod(0o755)
    project.env["PATH"] = f"{program.parent}:{project.env['PATH']}"
    project.env["TEST_PRELOAD"] = "loopctl.makers.coding_agent.maker"
    project.spec(**{"maker": {"cli": name}, "tools": None, "verification": QUICK_CHECK} | keys)


def test_it_hears_the_checks_gets_a_share_of_the_budget_and_cannot_declare_success(broken):
    broken.env |= {"ANTHROPIC_API_KEY": TOKEN, "OTHER_KEY": "other-0123456789"}
    broken.commit({"keep.txt": "Mine.\n"})
    stand_in(
        broken,
        'echo "${*: -1} ${#ANTHROPIC_API_KEY} ${#OTHER_KEY}" >> heard.txt; echo changed > keep.txt',
        f"""if grep -q 'keep.txt is protected' <<<"$prompt"; then {FIX}; fi""",
        result("Fixed.\nREMEMBER: Mind the sign.", 0.5),
        workspace={"protected": ["keep.txt"]},
    )
    done = broken.loopctl("run", "fix.yaml", "--json")
    receipt = json.loads(done.stdout)
    assert (receipt["outcome"], receipt["turns"], receipt["cost_usd"]) == ("done", 2, 1.0)
    assert (receipt["answer"], receipt["learned"]) == ("Fixed.", ["Mind the sign."])
    assert broken.git("show", f"{receipt['branch']}:heard.txt") == "1.0000 29 0\n0.7500 29 0"
    assert broken.git("show", f"{receipt['branch']}:keep.txt") == "Mine."
    assert "given ANTHROPIC_API_KEY" in done.stderr
    for place in (done.stderr, receipt["spending"][0]["caveat"], broken.loopctl("show").stdout):
        assert "Time and turns are the hard limits." in place
    assert "coding agent" in broken.loopctl("show", "--script").stderr


def test_it_can_give_up_and_hears_a_hint(broken):
    stand_in(
        broken,
        f'if [ $(grep -c "use sed" <<<"$prompt") = 1 ]; then {FIX}; {result()}; exit; fi',
        result("GIVE UP: No."),
    )
    assert broken.run()["reason"] == "The maker gave up: No."
    assert broken.receipt("resume", "--hint", "use sed")["outcome"] == "done"


def test_one_that_reports_cost_as_it_goes_is_stopped_at_its_share(broken):
    step = prints(type="step_finish", part={"cost": 0.03})
    stand_in(broken, f"while :; do {step}; sleep 0.05; done", name="opencode", budget={"max_cost_usd": 0.3})
    receipt = broken.run()
    assert (receipt["breaker"], receipt["cost_usd"]) == ("max_cost_usd", pytest.approx(0.27))


def test_candidates_share_one_allowance_equally(broken):
    tells = prints(
        type="assistant", message={"content": [{"type": "tool_use", "name": "may", "input": "USD"}]}
    )
    lines = FIX, f'{tells} | sed "s/USD/${{*: -1}}/"', "sleep 0.5", result()
    stand_in(broken, *lines, maker={"cli": "claude", "candidates": 2})
    done = broken.loopctl("run", "fix.yaml")
    assert (done.returncode, done.stderr.count("may 0.5000")) == (0, 2), done.stderr


def test_it_climbs_a_metric_until_it_is_out_of_ideas(project):
    project.commit({"n.txt": "10\n"})
    stand_in(
        project,
        f"""if grep -q 'Turn 2, rolled back' <<<"$prompt"; then {result("GIVE UP: No idea.")}; exit; fi""",
        "echo $(($(cat n.txt) == 10 ? 8 : 9)) > n.txt",
        result("Another number."),
        verification=[{"metric": "cat n.txt", "better": "lower"}],
    )
    receipt = project.run()
    assert (receipt["outcome"], project.git("show", f"{receipt['branch']}:n.txt")) == ("done", "8")
    assert "give_up" not in project.loopctl("show", "--transcript").stdout  # it has no such tool


def test_time_holds_one_that_reports_nothing(broken):
    stand_in(broken, FIX, "trap '' TERM; sleep 600", name="codex", budget={"max_time": "3s"})
    receipt = broken.run()
    assert (receipt["breaker"], receipt["cost_usd"]) == ("max_time", 0)
    assert "reports no cost" in receipt["spending"][0]["caveat"]
    assert broken.git("show", f"{receipt['ref']}:calc.py") == FIXED.strip()


def test_a_killed_turn_counts_as_spent_and_keeps_its_files(broken):
    stand_in(
        broken, f"if grep -q 'a + b' calc.py; then {result()}; exit; fi", FIX, "touch ~/ready; sleep 600"
    )
    process = broken.start("run", "fix.yaml")
    eventually(lambda: any(broken.home.glob(".cache/loopctl/*/*/*/maker/tmp/home/ready")))
    process.kill()
    finish(process)
    receipt = broken.receipt("resume")
    assert (receipt["outcome"], receipt["turns"], receipt["cost_usd"]) == ("done", 1, 1.1)


def test_dying_around_a_turn_loses_no_work_and_no_spend(broken, tmp_path):
    stand_in(broken, FIX, result(), workspace={"sandbox": "none"})
    journal = (broken.root / f".git/loopctl/runs/{broken.run()['run']}/journal.jsonl").read_text()
    reserving = journal.partition('"ledger/0"')[0].count("\n")
    costs = set()
    for moment in range(reserving, reserving + 5):
        project = Project(tmp_path / str(moment))
        project.commit({"calc.py": BUGGY})
        stand_in(project, FIX, result("REMEMBER: Plus."), workspace={"sandbox": "none"})
        assert not project.crash("run", "fix.yaml", die_at=moment)
        receipt = project.crash("resume")
        assert (receipt["outcome"], receipt["turns"], receipt["learned"]) == ("done", 1, ["Plus."]), moment
        costs.add(receipt["cost_usd"])
    assert costs == {0.1, 1.1}


@pytest.mark.parametrize(("seconds", "outcome"), [(2, "done"), (9000, "stopped")])
def test_a_usage_limit_means_waiting_and_is_no_failure(broken, seconds, outcome):
    limit = '{"type": "rate_limit_event", "rate_limit_info": {"status": "rejected", "resetsAt": %d}}\\n'
    stand_in(
        broken,
        f"if [ -e limited ]; then rm limited; {FIX}; {result()}; exit; fi; touch limited",
        f"printf '{limit}' $(($(date +%s) + {seconds}))",
        result("You've hit your limit", 0, is_error=True),
        "exit 1",
        budget={"max_failed_runs": 1},
    )
    receipt = broken.run()
    assert (receipt["outcome"], receipt["turns"]) == (outcome, 1)
    if outcome == "stopped":
        assert broken.run()["breaker"] == "usage_limit"
        assert broken.receipt("resume")["outcome"] == "done"


def test_an_agent_that_fails_says_why_and_costs_nothing(broken):
    stand_in(broken, "echo 'Please log in.' >&2; exit 3")
    receipt = broken.run()
    assert (receipt["reason"], receipt["cost_usd"]) == ("claude failed: it exited 3. Please log in.", 0)


def test_a_cost_that_should_be_reported_and_is_not_counts_as_the_allowance(broken):
    stand_in(broken, FIX, result(cost=None))
    receipt = broken.run()
    assert (receipt["outcome"], receipt["cost_usd"], receipt["spending"][0]["unconfirmed_calls"]) == (
        "done",
        1,
        1,
    )


def test_an_error_that_the_agent_gets_over_is_none(broken):
    lines = [
        "litellm.RateLimitError: Slow down.",
        "Fixed.",
        "Tokens: 1k sent, 9 received. Cost: $0.02 message, …",
    ]
    stand_in(broken, FIX, shlex.join(["printf", "%s\\n", *lines]), name="aider")
    receipt = broken.run()
    assert (receipt["outcome"], receipt["answer"], receipt["cost_usd"]) == ("done", "Fixed.", 0.02)


def test_a_missing_agent_is_one_line(broken):
    stand_in(broken, name="aider")
    (broken.home / "tools/bin/aider").unlink()
    for program in ("git", "bash"):
        (broken.home / "tools/bin" / program).symlink_to(shutil.which(program))
    receipt = broken.run("--sandbox", "none", env={"PATH": str(broken.home / "tools/bin")})
    assert receipt["reason"] == "aider is not on PATH. Install it: uv tool install aider-chat"


def sign_in(project):
    login = project.home / ".claude/.credentials.json"
    login.parent.mkdir()
    own = {"accessToken": TOKEN, "refreshToken": "lasting"}
    login.write_text(json.dumps({"claudeAiOauth": own, "mcpOAuth": {"accessToken": "another service's"}}))
    (login.parent / "history").write_text("Private.")
    return login


def test_only_the_part_of_its_login_that_expires_is_lent_and_nothing_comes_back(broken):
    before = sign_in(broken).read_text()
    stand_in(
        broken,
        f"{FIX}; cp ~/.claude/.credentials.json copy.txt; touch {TOKEN}; ln -s {TOKEN} link",
        f"sed -i s/{TOKEN}/changed/ ~/.claude/.credentials.json; cat ~/.claude/{{.c,h}}* > seen.txt",
        result(f"It is {TOKEN}."),
    )
    receipt = broken.run()
    assert [change["path"] for change in receipt["changes"]] == ["calc.py", "seen.txt"]
    seen = json.loads(broken.git("show", f"{receipt['branch']}:seen.txt"))
    assert seen == {"claudeAiOauth": {"accessToken": "changed", "refreshToken": ""}}
    assert receipt["answer"] == "It is [redacted:.credentials.json]."
    assert TOKEN not in broken.git("log", "--all", "-p")
    assert (broken.home / ".claude/.credentials.json").read_text() == before
    assert not any(broken.home.glob(".cache/**/.credentials.json"))


def test_an_expired_login_says_what_to_do_and_a_key_keeps_it_at_home(broken):
    sign_in(broken)
    expired = result("401 OAuth token has expired.", 0, is_error=True)
    stand_in(broken, f"if [ -e ~/.claude/.credentials.json ]; then {expired}; exit 1; fi", FIX, result())
    assert "`claude setup-token`" in broken.run()["reason"]
    assert broken.receipt("resume", env={"CLAUDE_CODE_OAUTH_TOKEN": TOKEN[::-1]})["outcome"] == "done"


@pytest.mark.parametrize("sandbox", BACK_ENDS)
def test_observed_it_reaches_its_own_hosts_and_no_others(broken, request, sandbox):
    need("curl")
    try:
        is_held = gate.fits(choose_sandbox(sandbox))
    except LoopctlError as error:
        missing(str(error))
    provider, other = sites.opened(request), sites.opened(request)
    broken.env["ANTHROPIC_BASE_URL"] = provider.url
    ways = {"direct": "", "proxied": "--noproxy ''", "tunnelled": "--noproxy '' --proxytunnel"}
    visits = [f"curl -s {how} {site.url}/{way}" for site in (provider, other) for way, how in ways.items()]
    stand_in(broken, *visits, FIX, result(), workspace={"sandbox": sandbox, "network": True})
    done = broken.loopctl("run", "fix.yaml", "--observe")
    reached = [visit.rpartition("/")[2] for visit in provider.visits]
    assert (reached, other.visits) == ([*ways] if is_held else [], [])
    assert (f"was kept from {other.host}" if is_held else "cannot hold") in done.stderr + done.stdout

    if sandbox == "bubblewrap":
        broken.run("--observe", env={"HTTPS_PROXY": f"http://me:pass@{other.host}"})
        assert other.visits == [provider.host]
        assert other.headers[0]["Proxy-Authorization"] == "Basic bWU6cGFzcw=="


def test_a_sandbox_that_cannot_hold_it_to_its_hosts_is_refused():
    in_a_container = Landlock.__new__(Landlock)
    in_a_container.namespaces = False
    spec = Spec.model_validate(
        {"name": "a", "goal": "Done.", "maker": {"cli": "claude"}, "verification": QUICK_CHECK}
    )
    with pytest.raises(LoopctlError, match="cannot hold a coding agent"):
        Agent(spec).require_ready(in_a_container)


def acp(project, how):
    project.commit({"agent.py": (ROOT / "tests/support/acp_agent.py").read_text()})
    project.env["TEST_PRELOAD"] = "loopctl.makers.coding_agent.acp"
    project.spec(maker={"cli": {"acp": f"{sys.executable} -I -S agent.py {how}"}}, verification=QUICK_CHECK)
    return project.run("--max-turns", "1", timeout=30)


def test_an_acp_agent_is_permitted_and_its_cost_is_read(broken):
    receipt = acp(broken, "works")
    assert (receipt["outcome"], receipt["answer"], receipt["cost_usd"]) == ("done", "Fixed it.", 0.25), (
        receipt["reason"]
    )


def test_an_acp_agent_is_stopped_at_its_share(broken):
    receipt = acp(broken, "spends")
    assert (receipt["breaker"], receipt["cost_usd"]) == ("max_turns", 1.25)


@pytest.mark.parametrize(("how", "said"), [("dies", "it exited 1. It broke."), ("refuses", "Sign in first")])
def test_an_acp_agent_that_fails_says_why(broken, how, said):
    assert said in acp(broken, how)["reason"]


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ({"maker": {"cli": "claud"}}, "did you mean `claude`"),
        ({"maker": {"cli": {"model": "x"}}}, "needs one of `name` and `acp`"),
        ({"maker": {"cli": "codex", "run": "make"}}, "keep one"),
        ({"maker": {"cli": "codex"}, "tools": ["github_mcp"]}, "cannot stage the writes"),
    ],
)
def test_validate_explains(project, keys, said):
    project.spec(**keys)
    assert said in project.loopctl("validate", "fix.yaml").stdout


JSON = st.recursive(
    st.none() | st.floats() | st.integers() | st.text(max_size=3),
    lambda inner: (
        st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["cost", "input_tokens"]), inner)
    ),
    max_leaves=3,
)


@given(st.sampled_from(["result", "step_finish", "assistant", "tool_use"]), JSON)
def test_no_output_crashes_a_preset_or_earns_a_refund(kind, value):
    line = json.dumps({"type": kind} | dict.fromkeys(["part", "usage", "message", "total_cost_usd"], value))
    for name in get_args(AgentName):
        report = Report(1.0, lambda *_: None)
        presets()[name].read(line, report)
        assert (report.cost_usd or 0) >= 0
        assert report.usage.input >= 0
