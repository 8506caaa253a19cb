"""Time and memory of `loopctl run`, `status` and `log`, on small and large inputs. Linux only.

.venv/bin/python benchmarks/run.py
"""

import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from tests.support.model_server import KEY, ModelServer, call
from tests.support.project import BUGGY, LOOPCTL, QUICK_CHECK, TESTS, Project

ROUNDS = 5
LIMIT_MB = 300
RECORD = "refs/loopctl/record"
FIX = "sed -i 's/a - b/a + b/' calc.py"
NOTES = f"""
The model is scripted and answers at once, through litellm over loopback: this is loopctl's own cost.
Times are medians of {ROUNDS} after a warm-up, except the first run in 50,000 files, which happens once.
peak: the resident high-water mark of loopctl's process, or of a child it waited for (git) if larger.
      The limit is {LIMIT_MB} MB.
tree: loopctl with all its descendants (git, guardians, sandbox, commands, checks), summed every 50 ms.
      Shared pages count once for each process. The scripted model's server is in neither."""


@dataclass(frozen=True)
class Sample:
    seconds: float
    peak_mb: float
    tree_mb: float
    stdout: str


Rows = Iterator[tuple[str, Sample]]
Commit = tuple[str, Iterable[tuple[str, str]]]
"""A message, and the path and text of each file."""


def tree_bytes(pid: int | str, parent_command: bytes = b"") -> int:
    """A fork that has not yet started its own program reports its parent's pages, so it is left out."""
    folder = Path(f"/proc/{pid}")
    with suppress(OSError):  # it ended while we looked
        command = (folder / "cmdline").read_bytes()
        pages = int((folder / "statm").read_text().split()[1]) if command != parent_command else 0
        children = " ".join(file.read_text() for file in folder.glob("task/*/children")).split()
        return pages * os.sysconf("SC_PAGE_SIZE") + sum(tree_bytes(child, command) for child in children)
    return 0


def measure(project: Project, *args: str) -> Sample:
    """The project's environment is a clean one, so bytecode is cached as it would be once installed."""
    sizes, ended = [0], threading.Event()

    def watch(pid: int) -> None:
        while not ended.wait(0.05):
            sizes.append(tree_bytes(pid))

    with tempfile.NamedTemporaryFile() as stdout, tempfile.NamedTemporaryFile() as stderr:
        streams = {"stdin": subprocess.DEVNULL, "stdout": stdout, "stderr": stderr}
        started = time.perf_counter()
        process = subprocess.Popen([LOOPCTL, *args], cwd=project.root, env=project.env, **streams)
        threading.Thread(target=watch, args=(process.pid,), daemon=True).start()
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
        ended.set()
        process.returncode = os.waitstatus_to_exitcode(status)
        assert process.returncode == 0, Path(stderr.name).read_text()
        return Sample(seconds, usage.ru_maxrss * 1024 / 1e6, max(sizes) / 1e6, Path(stdout.name).read_text())


def run(project: Project) -> Sample:
    sample = measure(project, "run", "fix.yaml", "--json")
    assert json.loads(sample.stdout)["outcome"] == "done", sample.stdout
    return sample


def typical(samples: list[Sample]) -> Sample:
    """The median time and the worst memory, leaving out the first, which warms up."""
    kept = samples[1:]
    return Sample(
        statistics.median(sample.seconds for sample in kept),
        max(sample.peak_mb for sample in kept),
        max(sample.tree_mb for sample in kept),
        kept[-1].stdout,
    )


def imports_litellm(project: Project) -> bool:
    imports = project.loopctl("run", "fix.yaml", env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr
    return bool(re.search(r"^import time:.*\| +litellm$", imports, re.MULTILINE))


def fast_import(project: Project, ref: str, commits: Iterable[Commit]) -> None:
    def data(text: str) -> bytes:
        return b"data %d\n%b\n" % (len(text.encode()), text.encode())

    command = ["git", "fast-import", "--quiet"]
    with subprocess.Popen(command, cwd=project.root, env=project.env, stdin=subprocess.PIPE) as git:
        git.stdin.write(f"reset {ref}\nfrom {project.git('rev-parse', ref)}\n".encode())
        for message, files in commits:
            git.stdin.write(f"commit {ref}\ncommitter B <b@example.com> {int(time.time())} +0000\n".encode())
            git.stdin.write(data(message))
            git.stdin.writelines(f"M 644 inline {path}\n".encode() + data(text) for path, text in files)
    assert git.returncode == 0


def broken(scratch: Path, **spec: object) -> Project:
    project = Project(Path(tempfile.mkdtemp(dir=scratch)), cold=True)
    project.env["OPENAI_API_KEY"] = KEY
    project.spec(**spec)
    project.commit({"calc.py": BUGGY, "test_calc.py": TESTS})
    return project


def scripted(server: ModelServer, steps: int) -> dict[str, object]:
    """A maker that runs `steps` shell commands, the last being the fix, and a check that is a grep."""
    replies = [*(call("bash", command=f"echo {n}") for n in range(1, steps)), call("bash", command=FIX)]
    server.answers(maker=lambda request: replies[request.step] if request.step < steps else "Fixed.")
    return {"model": server.spec(), "verification": QUICK_CHECK}


def shell_steps(scratch: Path, server: ModelServer) -> Rows:
    for steps, name in ((1, "1 shell step"), (20, "20 shell steps")):
        spec = scripted(server, steps)
        yield f"model, {name}", typical([run(broken(scratch, **spec)) for _ in range(ROUNDS + 1)])
    assert imports_litellm(broken(scratch, **spec)), "the probe for litellm is blind"


def bare_checks(project: Project) -> float:
    """The two pytest runs that any loop needs, one failing and one passing, with no loopctl around them."""
    started = time.perf_counter()
    command = ["bash", "-c", f"! pytest -q && {FIX} && rm -rf __pycache__ && pytest -q"]
    subprocess.run(command, cwd=project.root, env=project.env, check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - started


def command_maker(scratch: Path) -> Rows:
    spec = {"maker": {"run": FIX}, "tools": None}
    whole, net = [], []
    for _ in range(ROUNDS + 1):
        whole.append(sample := run(broken(scratch, **spec)))
        net.append(replace(sample, seconds=sample.seconds - bare_checks(broken(scratch))))
    assert not imports_litellm(broken(scratch, **spec)), "a run with no model imported litellm"
    yield "command maker, pytest check (never imports litellm)", typical(whole)
    yield "  minus the same two pytest runs, timed bare", typical(net)


def large_repository(scratch: Path, server: ModelServer) -> Rows:
    project = broken(scratch, **scripted(server, 1))
    # Lazily: Linux starts a child's high-water mark at its parent's, so this process has to stay small.
    files = ((f"pkg{n // 100}/module{n}.py", f"VALUE = {n}\n" * 20) for n in range(50_000))
    fast_import(project, "refs/heads/main", [("Grow", files)])
    project.git("read-tree", "--reset", "-u", "HEAD")
    samples = [run(project) for _ in range(ROUNDS + 1)]
    yield "model, 1 shell step, 50,000 files: first run", samples[0]
    yield "  second run", samples[1]
    yield "  later runs", typical(samples)


def long_record(scratch: Path, server: ModelServer, runs: int) -> Rows:
    """One real run's commit to the record, repeated under other ids."""
    project = broken(scratch, **scripted(server, 1))
    real = json.loads(run(project).stdout)["run"]
    message = project.git("log", "-1", "--format=%B", RECORD) + "\n"
    paths = project.git("ls-tree", "-r", "--name-only", RECORD).splitlines()
    files = {path: project.git("show", f"{RECORD}:{path}") + "\n" for path in paths}

    def copy(other: str) -> Commit:
        return message.replace(real, other), [
            (path.replace(f"{real[:2]}/{real}", f"{other[:2]}/{other}"), text.replace(real, other))
            for path, text in files.items()
        ]

    others = [os.urandom(len(real) // 2).hex() for _ in range(runs - 1)]
    fast_import(project, RECORD, map(copy, others))
    for command in ("status", "log"):
        sample = typical([measure(project, command) for _ in range(ROUNDS + 1)])
        assert others[-1] in sample.stdout, sample.stdout
        yield f"{command}, {runs:,} runs on record", sample


def main() -> int:
    peak = 0.0
    print(f"{'':<54}{'seconds':>8}{'peak MB':>9}{'tree MB':>9}")
    with tempfile.TemporaryDirectory() as folder, closing(ModelServer()) as server:
        scratch = Path(folder)
        for rows in (
            shell_steps(scratch, server),
            command_maker(scratch),
            large_repository(scratch, server),
            long_record(scratch, server, 10),
            long_record(scratch, server, 10_000),
        ):
            for name, row in rows:
                print(f"{name:<54}{row.seconds:>8.2f}{row.peak_mb:>9.0f}{row.tree_mb:>9.0f}", flush=True)
                peak = max(peak, row.peak_mb)
    print(NOTES)
    return int(peak > LIMIT_MB)


if __name__ == "__main__":
    sys.exit(main())
