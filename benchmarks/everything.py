"""Every shipped loop and every quick command, from cold, in a small repository and in one of 20,000 files.

.venv/bin/python benchmarks/everything.py

The loops run the scenes that their tests do, on scripted replies. The large one's time is that of a first
run, which has to make its workspaces.
"""

import shutil
import tempfile
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path

from measuring import FIX, broken, fast_import, in_turns, measure, row

from tests.support.github import Hub
from tests.support.model_server import KEY, ModelServer
from tests.support.project import LOOPCTL, ROOT, Project
from tests.test_shipped import set_the_scene

FILES = 20_000
COMMANDS = (
    *(
        "init",
        "schema",
        "doctor fix.yaml",
        "audit fix.yaml",
        "verify fix.yaml",
        "run fix.yaml",
        "status",
        "log",
    ),
    *(
        "show --diff",
        "report",
        "emit go",
        "pause fix.yaml",
        "tick fix.yaml",
        "schedule fix.yaml --for github",
    ),
)


class Fixtures:
    """Stands in for pytest's `request`."""

    def __init__(self, project: Project, stack: ExitStack) -> None:
        self._project, self._stack = project, stack
        self.addfinalizer = stack.callback

    def getfixturevalue(self, name: str) -> object:
        if name == "hub":
            self._stack.callback((hub := Hub(self._project)).proxy.close)
            return hub
        self._project.env |= {"OPENAI_API_KEY": KEY, "ANTHROPIC_API_KEY": KEY}
        return self._stack.enter_context(closing(ModelServer()))


def grow(project: Project) -> None:
    project.commit({})
    files = ((f"data/part{n // 100}/entry{n}.txt", f"value {n}\n" * 20) for n in range(FILES))
    fast_import(project, "refs/heads/main", [("Grow", files)])
    project.git("read-tree", "--reset", "-u", "HEAD")


def shipped(name: str, *, is_large: bool) -> float:
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        project = Project(Path(folder), cold=True)
        if is_large:
            grow(project)
        arguments = set_the_scene(name, project, Fixtures(project, stack))
        shutil.copytree(ROOT / "loops", project.root / "loops")
        # Exit 5 is a loop that has come as far as its approval.
        command = [
            "bash",
            "-c",
            '"$@" || test $? = 5',
            "bash",
            LOOPCTL,
            "run",
            f"loops/{name}.yaml",
            *arguments,
        ]
        return measure(project, *command).seconds


def commands(scratch: Path) -> None:
    projects = [broken(scratch, maker={"run": FIX}, trigger={"schedule": "@yearly"}) for _ in range(2)]
    grow(projects[1])
    for command in COMMANDS:
        words = ["bash", "-c", '"$@" || test "$2" = verify', "bash", LOOPCTL, *command.split()]
        small, large = in_turns(*(partial(measure, project, *words) for project in projects), rounds=1)
        row(f"`{command.split()[0]}`", f"{small.seconds:.2f} s", f"{large.seconds:.2f} s")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        commands(Path(scratch))
    for path in sorted((ROOT / "loops").glob("*.yaml")):
        row(path.name, *(f"{shipped(path.stem, is_large=each):.2f} s" for each in (False, True)))
