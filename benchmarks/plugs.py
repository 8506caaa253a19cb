"""What a loop that plugs nothing in pays for MCP, coding agents, the web and tracing being there.

.venv/bin/python benchmarks/plugs.py [REVISION]

It times this checkout against REVISION, taking turns. The default is the last commit without them.
"""

import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from tests.support.project import BUGGY, FIX, QUICK_CHECK, ROOT, Project

ROUNDS = 31
MOST = 1.05
"""The highest ratio of processor time that counts as no slower."""
MAIN = "from loopctl.cli.main import main; main()"


def git(*args: str) -> bytes:
    return subprocess.run(["git", *args], cwd=ROOT, check=True, capture_output=True).stdout


def measure(project: Project, source: Path, args: list[str]) -> tuple[float, float]:
    """Seconds on the wall and on the processor."""
    started = time.perf_counter()
    process = subprocess.Popen(
        [sys.executable, "-P", "-c", f"import sys; sys.path.insert(0, {str(source)!r}); {MAIN}", *args],
        cwd=project.root,
        env=project.env,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    assert process.returncode == 0, f"{args} failed in {source}"
    return time.perf_counter() - started, usage.ru_utime + usage.ru_stime


def main() -> int:
    added = git("log", "--diff-filter=A", "--format=%h", "--", "loopctl/spec/plugs.py").decode().split()[-1]
    revision = sys.argv[1] if sys.argv[1:] else f"{added}^"
    is_slower = False
    with tempfile.TemporaryDirectory() as scratch:
        before, now = Path(scratch, "before"), Path(scratch, "now")
        before.mkdir()
        subprocess.run(["tar", "-xC", before], input=git("archive", revision, "loopctl"), check=True)
        shutil.copytree(ROOT / "loopctl", now / "loopctl")
        sides = [(Project(source), source) for source in (before, now)]
        for project, _ in sides:
            project.commit({"calc.py": BUGGY})
            project.spec(model=project.script([FIX, "Done."]), verification=QUICK_CHECK)
        print(f"Medians of {ROUNDS}, {revision} then this checkout. The model is scripted.")
        for command in ("validate", "run"):
            _warm_up, *rounds = [
                [measure(*side, [command, "fix.yaml"]) for side in sides] for _ in range(ROUNDS + 1)
            ]
            for at, kind in enumerate(("wall", "processor")):
                old, new = (statistics.median(each[side][at] for each in rounds) for side in (0, 1))
                print(f"{command:<9}{kind:<10}{old:.3f} s to {new:.3f} s, {new / old:.2f}x")
            is_slower |= new / old > MOST
    return int(is_slower)


if __name__ == "__main__":
    sys.exit(main())
