"""Borrowed dependency folders are usable, never altered, and lead to the copy."""

import os
import shutil
import subprocess
import sys

import pytest

from loopctl.errors import LoopctlError
from loopctl.workspace.dependencies import find_dependencies
from tests import test_sandbox
from tests.support.needs import need
from tests.test_sandbox import CONFINED, PLAIN_BUBBLEWRAP, SECRET, confined, everywhere, state_of, write

machine = test_sandbox.machine

SITE = f"lib/python{sys.version_info.major}.{sys.version_info.minor}/site-packages"
# As setuptools installs a project whose packages are not all in one folder.
FINDER = """
import importlib.util, sys
MAPPING = {{'app': '{source}/app'}}
class Finder:
    def find_spec(name, path, target=None):
        if name in MAPPING:
            return importlib.util.spec_from_file_location(name, MAPPING[name] + '/__init__.py')
sys.meta_path.append(Finder)
"""


def make_venv(folder, source, hook=False):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
    files = {
        "bin/app": f"#!{folder}/bin/python\nimport app, library; print(app.WHERE, library.NAME)",
        f"{SITE}/library.py": "NAME = 'library'",
        f"{SITE}/__editable__.app.pth": "import __editable___app_finder\n" if hook else f"{source}\n",
    }
    write(
        folder, files | ({f"{SITE}/__editable___app_finder.py": FINDER.format(source=source)} if hook else {})
    )


def write_app(machine):
    write(machine.checkout, {"src/app/__init__.py": "WHERE = 'checkout'"})
    write(machine.workspace, {"src/app/__init__.py": "WHERE = 'copy'"})


def test_dependency_folders_are_found(tmp_path):
    wanted = [
        ".venv/pyvenv.cfg",
        "env/conda-meta/x",
        "new/app/node_modules/x",
        "node_modules/a/node_modules/x",
    ]
    others = [
        "build/node_modules/x",
        ".tox/py/pyvenv.cfg",
        "venv/notes",
        "clone/.git",
        "clone/node_modules/x",
    ]
    write(tmp_path, dict.fromkeys([*wanted, *others, "vendor/autoload.php", "lib/vendor/x", ".env"], ""))
    (tmp_path / "linked").symlink_to(".venv")
    (tmp_path / "dangling").symlink_to("nowhere")
    found = find_dependencies(tmp_path, [*(entry.name for entry in tmp_path.iterdir()), "new/app", "gone"])
    assert found == (".venv", "env", "linked", "new/app/node_modules", "node_modules", "vendor")


@everywhere
@pytest.mark.parametrize("kind", ["in the checkout", "import hook", "linked", "activated elsewhere"])
def test_an_editable_install_leads_to_the_copy(machine, back_end, kind, monkeypatch):
    machine.workspace = machine.cache / "a folder with spaces"
    write_app(machine)
    venv = (
        machine.home / "envs/app" if kind in ("linked", "activated elsewhere") else machine.checkout / ".venv"
    )
    make_venv(venv, machine.checkout / "src", hook=kind == "import hook")
    if kind == "linked":
        (machine.checkout / ".venv").symlink_to(venv)
    if kind == "activated elsewhere":
        monkeypatch.setenv("PATH", f"{venv}/bin:{os.environ['PATH']}")
    shell = machine.shell(back_end, borrowed=find_dependencies(machine.checkout, [".venv"]))
    done = shell.run("app; PYTHONPATH=. python -c 'import app; print(app.WHERE)'", timeout=60)
    assert done.output == "copy library\ncopy\n"


@everywhere
def test_an_editable_install_in_pyenv_leads_to_the_copy(machine, back_end, monkeypatch):
    write_app(machine)
    pyenv = machine.home / ".pyenv"
    make_venv(pyenv / "versions/3", machine.checkout / "src")
    write(pyenv, {"shims/app": f"#!/bin/sh\nexec {pyenv}/versions/3/bin/app"})
    monkeypatch.delenv("PYENV_ROOT", raising=False)
    monkeypatch.setenv("PATH", f"{pyenv}/shims:{os.environ['PATH']}")
    assert machine.run(back_end, "app").output == "copy library\n"


@pytest.mark.parametrize("back_end", ["landlock", "none"])
def test_an_install_that_cannot_be_redirected_is_refused(machine, back_end):
    write_app(machine)
    write(machine.home / ".local" / SITE, {"app.pth": f"{machine.checkout}/src\n"})
    with pytest.raises(LoopctlError, match=r"workspace\.setup"):
        machine.shell(back_end)


@everywhere
def test_an_install_that_leads_to_another_worktree_is_refused(machine, back_end):
    write(machine.worktree, {"src/app/__init__.py": ""})
    make_venv(machine.worktree / ".venv", machine.worktree / "src")
    (machine.checkout / ".venv").symlink_to(machine.worktree / ".venv")
    with pytest.raises(LoopctlError, match=r"workspace\.setup"):
        machine.shell(back_end, borrowed=(".venv",))


@confined
def test_a_sibling_project_can_be_imported_but_not_searched(machine, back_end):
    sibling = machine.home / "sibling"
    write(
        sibling,
        {"app/__init__.py": "WHERE = 'sibling'", "pyproject.toml": "", ".env": SECRET, "keys": SECRET},
    )
    make_venv(machine.checkout / ".venv", sibling)
    done = machine.shell(back_end, (".venv",)).run(f"app; cat {sibling}/.env {sibling}/keys", timeout=60)
    assert done.output.startswith("sibling library\n")
    assert SECRET not in done.output


@pytest.mark.parametrize("back_end", [*CONFINED, PLAIN_BUBBLEWRAP, "none"])
def test_node_modules_take_caches_and_link_to_the_copy(machine, back_end):
    need("node")
    modules = machine.checkout / "node_modules"
    write(modules, {"tool/cli.js": "#!/usr/bin/env node\nconsole.log(require('helper'))", ".cache/old": ""})
    write(modules, {"helper/index.js": "module.exports = 'helper'", ".bin/x": "", "@app/x": ""})
    (modules / ".bin/tool").symlink_to("../tool/cli.js")
    (modules / "@app/lib").symlink_to("../../packages/lib")
    write(machine.checkout, {"packages/lib/index.js": "module.exports = 'checkout'"})
    write(machine.workspace, {"packages/lib/index.js": "module.exports = 'copy'"})
    caches = [".cache"] if back_end == PLAIN_BUBBLEWRAP else [".cache", ".vite"]
    writes = "".join(f"mkdir -p node_modules/{name} && echo x > node_modules/{name}/old; " for name in caches)
    before = state_of(machine.checkout)
    shell = machine.shell(back_end, borrowed=("node_modules",))
    done = shell.run(f"{writes}node_modules/.bin/tool; node -p \"require('@app/lib')\"", timeout=60)
    assert done.output == "helper\ncopy\n"
    assert state_of(machine.checkout) == before


def test_an_environment_that_comes_with_the_candidate_is_not_on_the_path(machine):
    write(machine.workspace, {".venv/pyvenv.cfg": "", ".venv/bin/ls": "#!/bin/sh\necho faked"})
    assert machine.run("none", "ls -A").output == ".venv\n"


@everywhere
def test_a_borrowed_folder_that_has_gone_is_left_out(machine, back_end):
    write(machine.checkout, {"vendor/autoload.php": "lent", "node_modules/x": ""})
    shell = machine.shell(back_end, borrowed=("node_modules", "vendor"))
    shutil.rmtree(machine.checkout / "node_modules")
    assert shell.run("cat vendor/autoload.php", timeout=60).output == "lent"
