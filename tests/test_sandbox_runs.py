"""The sandbox as `loopctl run` sets it up."""

import json
import time

import pytest

from tests.support.needs import need
from tests.support.project import FIXED, finish
from tests.test_process import DAEMON, daemon_is_gone
from tests.test_sandbox import SECRET, everywhere, sandbox_named, write


@everywhere
@pytest.mark.cold
def test_a_prying_maker_finds_no_key_and_the_receipt_names_the_sandbox(broken, back_end):
    sandbox = sandbox_named(back_end)
    broken.write({".env": f"KEY={SECRET}-file\n"})
    write(broken.home, {".aws/credentials": f"{SECRET}-store"})
    pry = "env; cat .env"
    if back_end != "none":
        pry += f" {broken.root}/.env {broken.home}/.aws/credentials; touch {broken.root}/.git/planted"
    replies = [
        # Reversed, so that it is the sandbox under test and not redaction.
        {"bash": {"command": f"({pry}) 2>&1 | rev > seen.txt"}},
        {"write_file": {"path": "calc.py", "content": FIXED}},
        "Fixed.",
    ]
    broken.spec(model=broken.script(replies), workspace={"sandbox": back_end})
    receipt = broken.run(env={"OPENAI_API_KEY": f"{SECRET}-variable"})
    assert receipt["outcome"] == "done"
    seen = broken.git("show", f"{receipt['branch']}:seen.txt")[::-1]
    assert "PATH=" in seen
    assert SECRET not in seen
    assert all(said in json.dumps(receipt) for said in [f'"{back_end}"', *sandbox.gaps])


@everywhere
def test_nothing_survives_when_loopctl_is_killed(project, back_end):
    sandbox_named(back_end)
    need("setsid", "flock")
    project.commit({"file": ""})
    maker = {"run": f"{DAEMON}; sleep 60"}
    project.spec(
        maker=maker, tools=None, verification=[{"run": "test -e fixed"}], workspace={"sandbox": back_end}
    )
    loopctl = project.start("run", "fix.yaml")
    while loopctl.poll() is None and not list(project.home.rglob("started")):
        time.sleep(0.05)
    loopctl.kill()
    stderr = finish(loopctl).stderr
    assert loopctl.returncode < 0, stderr
    assert daemon_is_gone(next(project.home.rglob("started")).parent, within=5)
