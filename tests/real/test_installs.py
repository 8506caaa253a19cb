"""Installed outside the checkout, `demo` and `init` work."""

import json
import os
import subprocess
import sys

import pytest

from tests.support.needs import need
from tests.support.project import BIN, ROOT

pytestmark = pytest.mark.real


def run(*command, **env):
    done = subprocess.run([*map(str, command)], env=os.environ | env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    folder = tmp_path_factory.mktemp("built")
    run(BIN / "uv", "build", "--out-dir", folder, ROOT)  # the wheel is built from the sdist
    return {"wheel": next(folder.glob("*.whl")), "git": f"git+file://{ROOT}"}


@pytest.fixture(scope="module")
def pythons(tmp_path_factory):
    need("micromamba")
    folder = tmp_path_factory.mktemp("python") / "newest"
    run(
        "micromamba",
        "create",
        "--quiet",
        "--yes",
        "--prefix",
        folder,
        "--channel",
        "conda-forge",
        "python",
        "pip",
    )
    return {"this": sys.executable, "newest": folder / "bin/python"}


@pytest.mark.parametrize(
    ("installer", "source", "python"),
    [("pip", "wheel", "this"), ("pipx", "git", "this"), ("uv", "wheel", "newest"), ("uv", "git", "newest")],
)
def test_demo_and_init_work(broken, tmp_path, sources, pythons, installer, source, python):
    programs, what, python = tmp_path / "venv/bin", sources[source], pythons[python]
    if installer == "pip":
        run(python, "-m", "venv", programs.parent)
        run(programs / "pip", "install", what)
    elif installer == "pipx":
        homes = {"PIPX_HOME": str(tmp_path / "pipx"), "PIPX_BIN_DIR": str(programs)}
        run(BIN / "uvx", "pipx", "install", "--python", python, what, **homes)
    else:
        homes = {"UV_TOOL_DIR": str(tmp_path / "tools"), "UV_TOOL_BIN_DIR": str(programs)}
        run(BIN / "uv", "tool", "install", "--python", python, what, **homes)

    def loopctl(*args):
        env = broken.env | {
            "PATH": os.defpath,
            "TMPDIR": str(tmp_path),
        }
        done = subprocess.run(
            [programs / "loopctl", *args], cwd=broken.root, env=env, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    for demo in ("fix", "triage"):
        assert json.loads(loopctl("demo", demo, "--json"))["outcome"] == "done"
    loopctl("init", "auto-fix")
    assert loopctl("validate", "--strict").count(": ok") == 3
    assert loopctl("schema") == (ROOT / "schemas/loop.schema.json").read_text()
