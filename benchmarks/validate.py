"""Time `loopctl validate` against check-jsonschema on the same files, taking turns.

.venv/bin/python benchmarks/validate.py
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
BIN = Path(sys.executable).parent
ROUNDS = 15
TARGETS = {1: 1.2, 200: 0.5}
"""For each number of files, the most time we may take as a multiple of the peer's."""

# Both sides get cached bytecode, as they would once installed.
ENV = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}


def install_peer(venv: Path) -> Path:
    subprocess.run([sys.executable, "-m", "venv", venv], check=True)
    subprocess.run([venv / "bin/pip", "install", "--quiet", "check-jsonschema"], check=True)
    return venv / "bin/check-jsonschema"


def seconds(command: list[str | Path]) -> float:
    started = time.perf_counter()
    subprocess.run(command, env=ENV, check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - started


def medians(*commands: list[str | Path]) -> list[float]:
    _warm_up, *rounds = [[seconds(command) for command in commands] for _ in range(ROUNDS + 1)]
    return [statistics.median(times) for times in zip(*rounds, strict=True)]


def main() -> int:
    sample = (ROOT / "tests/data/every-key.yaml").read_text()
    missed = False
    with tempfile.TemporaryDirectory() as scratch:
        peer = install_peer(Path(scratch, "peer"))
        subprocess.run([peer, "--version"], check=True)
        for count, target in TARGETS.items():
            files = [Path(scratch, f"loop-{number}.yaml") for number in range(count)]
            for file in files:
                file.write_text(sample)
            ours, theirs = medians(
                [BIN / "loopctl", "validate", *files],
                [peer, "--schemafile", ROOT / "schemas/loop.schema.json", *files],
            )
            print(
                f"{count:>3} files: {ours:.3f} s to {theirs:.3f} s, {ours / theirs:.2f}x (target {target}x)"
            )
            missed |= ours / theirs > target
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
