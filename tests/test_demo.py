"""The demos where there is no account, no key and no sandbox."""

import json
import shutil

from tests.support.project import BIN


def test_the_triage_demo_handles_defers_and_leaves_alone(project):
    done = project.loopctl("demo", "triage", "--json", env={"TMPDIR": str(project.home)})
    first, second, third = json.loads(done.stdout)["items"]

    assert all(said in done.stderr for said in ("The model is scripted", "GitHub is a stand-in"))
    assert (first["turns"], first["owners"]) == (2, ["payments-owner"])
    assert [effect["status"] for effect in first["effects"] + second["effects"]] == ["published"] * 4
    assert (third["outcome"], third["effects"]) == ("no_change", [])
    (log,) = project.home.glob("loopctl-demo-*/triage-log.md")
    assert all(said in log.read_text() for said in ("Which page were you on", "payments-owner: #1"))


def test_the_demo_needs_only_git_bash_and_python(project):
    programs = project.home / "bin"
    programs.mkdir()
    for name in ("git", "bash"):
        (programs / name).symlink_to(shutil.which(name))
    done = project.loopctl("demo", "--json", env={"TMPDIR": str(project.home), "PATH": f"{programs}:{BIN}"})
    receipt = json.loads(done.stdout)
    assert receipt["outcome"] == "done"
    assert receipt["sandbox"]["name"] != "bubblewrap"
