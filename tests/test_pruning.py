"""Old workspaces and transcripts go by themselves, and work never does."""

import os
import shutil
from datetime import UTC, datetime, timedelta

from tests.support.project import FIX, QUICK_CHECK, Project
from tests.support.ticks import loop


def workspaces(project):
    return sorted(path.name for path in project.home.glob(".cache/loopctl/*/*") if path.is_dir())


def test_only_what_is_old_and_saved_is_pruned(broken):
    model = broken.script([FIX, "Done."])
    for name, checks in (("old", []), ("asks", [{"human": "Ship?"}]), ("killed", [])):
        broken.spec(f"{name}.yaml", model=model, verification=QUICK_CHECK + checks)
    broken.spec("watched.yaml", model=model, verification=QUICK_CHECK, mode="observe")
    loop(broken, None)
    broken.commit({})
    proposal = broken.run(spec="watched.yaml")
    old, waiting = broken.run(spec="old.yaml"), broken.run(spec="asks.yaml")
    for moment in range(10, 60):
        assert not broken.crash("run", "killed.yaml", die_at=moment)
        if any(
            "a + b" in path.read_text()
            for path in broken.home.glob(".cache/loopctl/*/killed/*/maker/tree/calc.py")
        ):
            break

    broken.now = datetime.now(UTC) + timedelta(days=6)
    broken.run(spec="loops/a.yaml")
    assert workspaces(broken) == ["a", "asks", "killed", "old", "watched"]
    broken.now += timedelta(days=30)
    broken.run(spec="loops/a.yaml")
    assert workspaces(broken) == ["a", "killed"]
    assert "30 days" in broken.loopctl("show", old["run"], "--transcript").stderr
    assert "a + b" in broken.loopctl("show", old["run"], "--diff").stdout
    assert broken.receipt("approve", waiting["run"])["outcome"] == "done"
    assert broken.receipt("approve", proposal["run"])["branch"]
    assert broken.run(spec="killed.yaml")["outcome"] == "done"


def test_the_workspaces_of_a_repository_that_is_gone_are_removed(broken, tmp_path):
    other = Project(tmp_path / "other")
    other.env = broken.env
    for project, name in ((other, "gone"), (broken, "here")):
        project.run(spec=loop(project, None, name))
    shutil.rmtree(other.root)
    broken.now = datetime.now(UTC) + timedelta(days=2)
    broken.run(spec="loops/here.yaml")
    assert (workspaces(broken), len(list(broken.home.glob(".cache/loopctl/*")))) == (["here"], 1)


def test_what_is_in_use_or_not_a_workspace_stays(broken, tmp_path):
    broken.run(spec=loop(broken, None))
    broken.now = datetime.now(UTC) + timedelta(days=10)
    cache, elsewhere = broken.home / ".cache/loopctl", str(tmp_path / "unmounted/.git/loopctl")
    for name, owner in (("unseen", elsewhere), ("torn", "")):
        for folder in ("x/history-0", "x/0/judge/tmp", "photos"):
            (cache / name / folder).mkdir(parents=True)
        (cache / name / "+repository").write_text(owner)
    os.utime(cache / "unseen/x/0/judge/tmp", (broken.now.timestamp(),) * 2)
    (cache / "unseen/+discarded-1/half").mkdir(parents=True)
    (cache / "unreadable/+repository").mkdir(parents=True)
    broken.run(spec="loops/a.yaml")
    assert workspaces(broken) == ["+repository", "a", "photos", "photos", "x", "x"]
    assert not (broken.root / "locks").exists()
