"""Projects set up by their own tools work with no settings, and it is the candidate that is judged.

Each starts red and is fixed only in the copy, so a check that saw the checkout would never pass.
"""

import hashlib
import json
import os
import shutil
import subprocess
import sys
import threading
from contextlib import contextmanager
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import pytest

from tests.support.needs import need
from tests.support.project import BIN, BUGGY, TESTS
from tests.test_sandbox import everywhere, sandbox_named, write

real = pytest.mark.real

BUILD_SYSTEMS = {"setuptools": "setuptools.build_meta", "hatchling": "hatchling.build"}
RUST = "pub fn add(a: i32, b: i32) -> i32 { a - b }\n#[test]\nfn adds() { assert_eq!(add(2, 3), 5); }\n"


def install(project, command, **env):
    """As the user would have, with this machine's registries."""
    env = os.environ | {"PATH": project.env["PATH"]} | env
    env.pop("VIRTUAL_ENV", None)
    done = subprocess.run(["bash", "-ec", command], cwd=project.root, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def assert_fixed(project, back_end, check, source, env=None, **workspace):
    sandbox_named(back_end)
    project.commit({".gitignore": ".venv/\nnode_modules/\ntarget/\n*.egg-info/\n"})
    project.spec(
        maker={"run": f"{check} || sed -i.old 's/a - b/a + b/' {source}; rm {source}.old"},
        tools=None,
        verification=[{"run": check}],
        budget={"max_turns": 1},
        workspace={"sandbox": back_end, **workspace},
    )
    receipt = project.run(env=env)  # also holds that no file in the checkout changed
    assert receipt["outcome"] == "done", json.dumps(receipt, indent=1)
    assert project.git("diff", "--name-only", "HEAD", receipt["branch"]) == source


def write_python_project(project, builder, folder):
    pyproject = f"""
        [build-system]
        requires = ["{builder}"]
        build-backend = "{BUILD_SYSTEMS[builder]}"
        [project]
        name = "calc"
        version = "1"
        [dependency-groups]
        dev = ["pytest"]
    """
    source = f"{folder}calc/__init__.py"
    project.write({"pyproject.toml": pyproject, source: BUGGY, "tests/test_calc.py": TESTS})
    return source


def write_node_workspace(project, test, tests, **dependencies):
    root = {"workspaces": ["packages/*"], "scripts": {"test": test}, "devDependencies": dependencies}
    project.write(
        {
            "package.json": json.dumps(root),
            "packages/calc/package.json": '{"name": "@app/calc", "version": "1.0.0"}',
            "packages/calc/index.js": "exports.add = (a, b) => a - b;\n",
            **tests,
        }
    )
    return "packages/calc/index.js"


@everywhere
def test_npm_workspaces(project, back_end):
    need("npm")
    test = "require('node:test')('adds', () => require('assert').equal(require('@app/calc').add(2, 3), 5));"
    source = write_node_workspace(project, "node --test", {"calc.test.js": test})
    install(project, "npm install --offline --no-audit")
    assert_fixed(project, back_end, "npm test", source)


@contextmanager
def registry_with_one_crate(folder):
    """A cargo registry on loopback; yields its address."""
    write(
        folder / "one-1.0.0", {"Cargo.toml": '[package]\nname = "one"\nversion = "1.0.0"', "src/lib.rs": ""}
    )
    crate = Path(shutil.make_archive(folder / "one", "gztar", folder, "one-1.0.0"))
    checksum = hashlib.sha256(crate.read_bytes()).hexdigest()
    entry = {"name": "one", "vers": "1.0.0", "deps": [], "features": {}, "cksum": checksum}
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder)) as server:
        url = f"http://127.0.0.1:{server.server_port}/"
        write(
            folder, {"config.json": json.dumps({"dl": url + "{crate}.tar.gz"}), "3/o/one": json.dumps(entry)}
        )
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield url
        server.shutdown()


@pytest.mark.parametrize(
    "back_end", ["bubblewrap", *(pytest.param(name, marks=real) for name in ("landlock", "srt", "none"))]
)
def test_cargo_with_a_downloaded_crate(project, back_end, tmp_path):
    need("cargo")
    manifest = '[package]\nname = "calc"\nversion = "0.1.0"\nedition = "2021"\n[dependencies]\none = "1"\n'
    project.write({"Cargo.toml": manifest, "src/lib.rs": RUST})
    with registry_with_one_crate(tmp_path / "registry") as url:
        mirror = f'[source.crates-io]\nreplace-with = "mirror"\n[source.mirror]\nregistry = "sparse+{url}"\n'
        write(project.home, {".cargo/config.toml": mirror})
        install(project, "cargo fetch", CARGO_HOME=str(project.home / ".cargo"))
    assert_fixed(project, back_end, "cargo test --lib", "src/lib.rs")


@real
@everywhere
@pytest.mark.parametrize(
    ("builder", "folder", "activated"),
    [("setuptools", "src/", False), ("setuptools", "", True), ("hatchling", "src/", True)],
)
def test_a_virtualenv_with_an_editable_install(project, back_end, builder, folder, activated):
    source = write_python_project(project, builder, folder)
    install(project, f"{sys.executable} -m venv .venv; .venv/bin/pip install -e . pytest")
    venv = project.root / ".venv"
    env = {"VIRTUAL_ENV": str(venv), "PATH": f"{venv}/bin:{project.env['PATH']}"} if activated else None
    assert_fixed(project, back_end, "pytest -q", source, env)


@real
@everywhere
def test_uv_run(project, back_end):
    source = write_python_project(project, "hatchling", "src/")
    install(project, f"uv sync --python {sys.executable}")
    assert_fixed(project, back_end, "uv run pytest", source)


@real
@everywhere
def test_setup_installs_in_the_copy(project, back_end):
    source = write_python_project(project, "hatchling", "src/")
    registries = {name: value for name, value in os.environ.items() if name.startswith(("PIP_", "SSL_"))}
    setup = "python3 -m venv .venv && pip install -q -e . pytest"
    assert_fixed(project, back_end, "pytest -q", source, registries, setup=setup)


@real
@everywhere
def test_pyenv(project, back_end):
    need("pyenv")
    root = Path(subprocess.check_output(["pyenv", "root"], text=True).strip())
    version = sorted((root / "versions").glob("3.*"))[-1].name
    path = project.env["PATH"].replace(str(BIN), str(root / "shims"))
    check = f"import calc, sys; assert '{version}' in sys.prefix and calc.add(2, 3) == 5"
    project.write({"calc.py": BUGGY, ".python-version": version})
    assert_fixed(project, back_end, f'python -c "{check}"', "calc.py", {"PATH": path})


@real
@everywhere
@pytest.mark.parametrize(("runner", "version"), [("jest", "29"), ("vitest", "3")])
def test_node_test_runners(project, back_end, runner, version):
    need("npm")
    files = {
        "calc.test.js": "test('adds', () => expect(require('@app/calc').add(2, 3)).toBe(5));",
        "vitest.config.mjs": "export default { test: { globals: true } };",  # bundled into node_modules
    }
    source = write_node_workspace(project, runner, files, **{runner: version, "vite": "6"})
    install(project, "npm install --no-audit")
    assert_fixed(project, back_end, "npm test", source)
