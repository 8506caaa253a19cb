"""`loopctl demo`: a real loop in a new, small repository."""

import os
import shutil
import sys
import tempfile
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from loopctl.cli import options, run
from loopctl.cli.screen import Screen
from loopctl.errors import LoopctlError

_SCRIPT = "script:demo.replies.yaml"


class Demo(StrEnum):
    fix = "fix"
    triage = "triage"
    optimize = "optimize"


def demo(
    name: Annotated[
        Demo, typer.Argument(help="Fix a test, triage three issues, or speed up code.")
    ] = Demo.fix,
    model: Annotated[
        str | None, typer.Option(metavar="NAME", help="Do the same job with a real model.")
    ] = None,
    sandbox: options.Sandbox = None,
    as_json: options.AsJson = False,
) -> None:
    """Watch a loop work in a throwaway repository. Needs no key and no account."""
    screen = Screen(sys.stderr)
    folder = _new_repository(name, scripted=not model)
    screen.line(f"A small repository is in {folder}")
    if not model:
        screen.line(("The model is scripted: ", "bold"), "its replies come from demo.replies.yaml there.")
        screen.line("The tools, checks, git and memory are real. For a real model, add --model NAME.")
    if name is Demo.triage:
        from loopctl.demos import stand_in

        screen.line("GitHub is a stand-in that runs inside this process.")
        os.environ.update(
            GITHUB_API_URL=stand_in.start(), GITHUB_REPOSITORY=stand_in.REPO, GITHUB_TOKEN="demo"
        )
    elif not model and not sandbox and not _has_a_sandbox():
        # Only for the script, whose commands we wrote. A real model's are not known to be harmless.
        screen.line("No sandbox works on this machine, so the script's commands run without one.")
        sandbox = options.SandboxChoice.none
    screen.line()
    os.chdir(folder)
    # The demo's check needs a python3, and the one running now is sure to exist.
    os.environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ.get('PATH', os.defpath)}"
    try:
        run.run(Path("loop.yaml"), model=model or _SCRIPT, sandbox=sandbox, as_json=as_json)
    finally:
        for memory in folder.glob("*.md"):
            screen.fact("memory", str(memory))


def _has_a_sandbox() -> bool:
    from loopctl.workspace.sandbox import sandbox_for

    try:
        return bool(sandbox_for("auto"))
    except LoopctlError:
        return False


def _new_repository(name: str, *, scripted: bool) -> Path:
    from importlib.resources import files

    from loopctl.adapters.git import Git, forget_inherited_repository
    from loopctl.workspace.repository import Repository

    folder = Path(tempfile.mkdtemp(prefix="loopctl-demo-"))
    source = str(files("loopctl.demos") / name / "project")
    left_out = ["__pycache__"] if scripted else ["__pycache__", "*.replies.yaml"]  # they hold the answer
    shutil.copytree(source, folder, dirs_exist_ok=True, ignore=shutil.ignore_patterns(*left_out))
    folder.chmod(0o700)
    forget_inherited_repository()
    git = Git(folder)
    git("init", "--quiet", "--initial-branch=main")
    git("add", "--all", "--force")
    repo = Repository(folder)
    repo.set_ref("HEAD", repo.commit(git("write-tree"), [], "Start the demo project\n"))
    return folder
