"""`loopctl demo`: a real loop in a new, small repository."""

import os
import shutil
import sys
import tempfile
from pathlib import Path
from typing import Annotated

import typer

from loopctl.cli import options, run
from loopctl.cli.screen import Screen
from loopctl.errors import LoopctlError

_SCRIPT = "script:demo.replies.yaml"


def demo(
    model: Annotated[
        str | None, typer.Option(metavar="NAME", help="Do the same job with a real model.")
    ] = None,
    sandbox: options.Sandbox = None,
    as_json: options.AsJson = False,
) -> None:
    """Watch a loop fix a bug in a throwaway repository. Needs no key."""
    from loopctl.engine.bench import sandbox_for

    screen = Screen(sys.stderr)
    folder = _new_repository("fix")
    screen.line(f"A small repository with a failing test is in {folder}", wrap=True)
    if not model:
        screen.line(("The model is scripted: ", "bold"), "its replies come from demo.replies.yaml there.")
        screen.line("The tools, checks, git and memory are real. For a real model, add --model NAME.")
        try:
            sandbox_for(sandbox or "auto")
        except LoopctlError:
            # Only for the script, whose commands we wrote. A real model's are not known to be harmless.
            screen.line("No sandbox works on this machine, so the script's commands run without one.")
            sandbox = options.SandboxChoice.none
    screen.line()
    os.chdir(folder)
    # The demo's check needs a python3, and the one running now is sure to exist.
    os.environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ.get('PATH', os.defpath)}"
    run.run(Path("loop.yaml"), model=model or _SCRIPT, sandbox=sandbox, as_json=as_json)


def _new_repository(name: str) -> Path:
    from importlib.resources import files

    from loopctl.adapters.git import Git, forget_inherited_repository
    from loopctl.workspace.repository import Repository

    folder = Path(tempfile.mkdtemp(prefix="loopctl-demo-"))
    source = str(files("loopctl.demos") / name / "project")
    shutil.copytree(source, folder, dirs_exist_ok=True, ignore=shutil.ignore_patterns("__pycache__"))
    folder.chmod(0o700)
    forget_inherited_repository()
    git = Git(folder)
    git("init", "--quiet", "--initial-branch=main")
    git("add", "--all", "--force")
    repo = Repository(folder)
    repo.set_ref("HEAD", repo.commit(git("write-tree"), [], "Start the demo project\n"))
    return folder
