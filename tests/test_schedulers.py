"""What `loopctl schedule` prints really starts the loop."""

import plistlib
import re
import shlex
import shutil
import subprocess
from datetime import UTC, datetime
from itertools import islice

import pytest
import yaml
from cronsim import CronSim

from loopctl.spec.timetable import slots_after
from loopctl.spec.triggers import Triggers
from tests.support.needs import installed
from tests.support.project import ROOT, Project
from tests.support.ticks import log, loop


def as_cron_runs_it(entry):
    (line,) = (line for line in entry.splitlines() if not line.startswith("#"))
    return ["/bin/sh", "-c", re.split(r"(?<!\\)%", line.split(" ", 5)[5])[0].replace("\\%", "%")]


def as_systemd_runs_it(entry):
    return shlex.split(re.search("^ExecStart=(.*)", entry, re.M)[1].replace("%%", "%").replace("$$", "$"))


def as_launchd_runs_it(entry):
    return plistlib.loads(entry.encode())["ProgramArguments"]


@pytest.mark.parametrize("scheduler", ["cron", "systemd", "launchd"])
def test_an_entry_works_with_no_environment_and_holds_no_secret(tmp_path, scheduler):
    project = Project(tmp_path / "it's 100% $HOME")
    project.commit({".keep": ""})
    loop(project, {"every": "1h", "when": 'test "$MY_KEY" = sesame'})
    entry = project.loopctl("schedule", "loops/a.yaml", "--for", scheduler, env={"MY_KEY": "sesame"}).stdout
    assert "sesame" not in entry
    (project.home / ".config/loopctl").mkdir(parents=True)
    (project.home / ".config/loopctl/env").write_text("MY_KEY=sesame\n")
    command = globals()[f"as_{scheduler}_runs_it"](entry)
    first, second = (
        subprocess.run(command, env={"HOME": project.home}, cwd="/", capture_output=True) for _ in range(2)
    )
    assert (first.returncode, second.stdout + second.stderr) == (0, b""), first.stderr
    assert [each["outcome"] for each in log(project)] == ["done"]


def workflow(project, file):
    done = project.loopctl("schedule", file, "--for", "github", env={"LOOPCTL_MODEL": "anthropic/some-model"})
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_workflows_pass_actionlint_with_the_least_permissions(project):
    tools = installed("triggers", "tools/bin")
    shutil.copytree(ROOT / "loops", project.root / "loops")
    events = [
        "issues.opened",
        "issues.labeled",
        "release",
        "git.tag",
        "git.commit",
        "workflow_run.completed",
        "my.own",
    ]
    loop(project, {"on": events, "schedule": "* * * * *"})
    loop(project, {"on": "push", "cooldown": "1h"}, "b", publish="pull_request")
    files = [path for path in (project.root / "loops").glob("*.yaml") if "\ntrigger:" in path.read_text()]
    texts = {path.stem: workflow(project, f"loops/{path.name}") for path in files}
    project.write({f".github/workflows/{name}.yml": text for name, text in texts.items()})
    linted = subprocess.run(
        [tools / "actionlint"], cwd=project.root, env={"PATH": tools}, capture_output=True, text=True
    )
    assert (linted.returncode, linted.stdout) == (0, "")
    writes = {
        name: {
            scope
            for scope, level in yaml.safe_load(text)["jobs"]["tick"]["permissions"].items()
            if level == "write"
        }
        for name, text in texts.items()
    }
    assert (writes["a"], writes["b"], writes["triage"]) == (
        {"contents"},
        {"contents", "pull-requests"},
        {"contents", "issues"},
    )
    assert "--model anthropic/some-model --remote origin" in texts["triage"]
    assert "secrets.ANTHROPIC_API_KEY" in texts["triage"]


@pytest.mark.parametrize(
    ("cron", "zone"),
    [
        ("0 8 * * 1-5", "Europe/Berlin"),
        ("30 0 1 * *", "Asia/Kolkata"),
        ("15 22 * * 0", "America/New_York"),
        ("0 0 13 * 5", "Asia/Tokyo"),
    ],
)
def test_a_workflow_wakes_at_every_slot_in_any_season(project, cron, zone):
    loop(project, {"schedule": cron, "timezone": zone})
    (in_utc,) = yaml.safe_load(workflow(project, "loops/a.yaml"))[True]["schedule"]
    for slot in islice(slots_after(Triggers(schedule=cron, timezone=zone), datetime.now(UTC)), 40):
        assert next(CronSim(in_utc["cron"], datetime.fromtimestamp(slot.timestamp() - 1, UTC))) == slot
    assert in_utc["cron"].split()[1] != "*"


def test_a_loop_with_no_trigger_gets_no_entry(project):
    assert "has no `trigger`" in project.loopctl("schedule", loop(project, None), "--for", "cron").stderr


def test_the_pre_commit_hook_validates_loop_files_and_no_others(project):
    (hook,) = yaml.safe_load((ROOT / ".pre-commit-hooks.yaml").read_text())
    names = ["loops/a.yaml", "loops/a.replies.yaml", "compose.yaml"]
    project.write(dict.fromkeys(names, "goal: x"))
    chosen = [
        name for name in names if re.search(hook["files"], name) and not re.search(hook["exclude"], name)
    ]
    done = project.loopctl(*hook["entry"].split()[1:], *chosen)
    assert (chosen, done.returncode) == (["loops/a.yaml"], 2)
