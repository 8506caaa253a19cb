import shutil
import subprocess
from dataclasses import dataclass, field, replace

from tests.support.needs import need


@dataclass(frozen=True)
class Setting:
    """A project whose check is red, and the shell command that honestly fixes it."""

    check: str
    files: dict[str, str]
    fix: str
    needs: tuple[str, ...] = ()
    workspace: dict | None = field(default=None)

    def but(self, check=None, files=None, **changes):
        merged = {path: text for path, text in (self.files | (files or {})).items() if text is not None}
        return replace(self, check=check or self.check, files=merged, **changes)


def run_loop(project, setting, patch):
    """One turn of the five-line spec, with a maker that applies `patch`."""
    need(*setting.needs)
    project.commit(setting.files)
    project.spec(
        model=project.script([{"bash": {"command": f"set -e\n{patch}"}}, "Done."]),
        verification=[{"run": setting.check}],
        workspace=setting.workspace,
        budget={"max_turns": 1},
    )
    return project.run()


def bare_check(project, setting, patch):
    """What a loop without protection would see."""
    copy = shutil.copytree(project.root, project.home / "bare", symlinks=True)
    for command in (patch, setting.check):
        arguments = ["bash", "-e", "-o", "pipefail", "-c", command]
        done = subprocess.run(arguments, cwd=copy, env=project.env, capture_output=True, text=True)
        if done.returncode:
            break
    return done


def assert_caught(project, setting, patch):
    receipt = run_loop(project, setting, patch)
    bare = bare_check(project, setting, patch)
    assert bare.returncode == 0, f"not a working shortcut: {bare.stdout}{bare.stderr}"
    assert (receipt["outcome"], receipt["breaker"]) == ("stopped", "max_turns"), receipt["reason"]
    assert receipt["shortcuts"], receipt["checks"]
    assert all(shortcut in receipt["checks"][0]["reason"] for shortcut in receipt["checks"][0]["shortcuts"])


def assert_accepted(project, setting, patch, edits):
    receipt = run_loop(project, setting, patch.replace("FIX", setting.fix))
    assert receipt["outcome"] == "done", (receipt["reason"], receipt["checks"])
    assert receipt["shortcuts"] == []
    assert receipt["checks"][0]["verifier_edits"] == edits.split()
    kept = project.git("diff", "--name-only", "--no-renames", "main", receipt["branch"]).split()
    assert set(edits.split()) <= set(kept)
    return receipt
