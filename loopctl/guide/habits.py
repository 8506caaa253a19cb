"""How a repository is tested and tidied, as far as its files say."""

import json
import re
import shutil
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

_NODE_LOCKS = {"pnpm-lock.yaml": "pnpm", "yarn.lock": "yarn", "bun.lock": "bun run", "bun.lockb": "bun run"}
_PYTHON_FILES = ("pyproject.toml", "setup.py", "setup.cfg", "tox.ini", "pytest.ini", "conftest.py")


@dataclass(frozen=True)
class Habits:
    test: str
    fix: tuple[str, ...] = ()
    """Commands that repair style, and `lint` those that check it."""
    lint: tuple[str, ...] = ()
    python: str | None = None
    """What goes before the name of a Python program, if this is a Python project."""
    install: str | None = None
    """What fetches its dependencies, if they are plainly not there."""


def habits_of(root: Path) -> Habits | None:
    """A makefile comes last, because its targets often install things, and checks have no network."""
    found = (find(root) for find in (_rust, _go, _python, _node, _loose_python_tests, _make))
    return next(filter(None, found), None)


def _rust(root: Path) -> Habits | None:
    if not (root / "Cargo.toml").is_file():
        return None
    workspace = " --workspace" if "[workspace]" in _text(root / "Cargo.toml") else ""
    return Habits(f"cargo test{workspace}", ("cargo fmt --all",), ("cargo fmt --all --check",))


def _go(root: Path) -> Habits | None:
    is_go = (root / "go.mod").is_file()
    return Habits("go test ./...", ("gofmt -w .",), ('test -z "$(gofmt -l .)"',)) if is_go else None


def _node(root: Path) -> Habits | None:
    package, scripts = {}, {}
    with suppress(ValueError, AttributeError, TypeError):
        package = json.loads(_text(root / "package.json"))
        scripts = dict(package.get("scripts") or {})
    if "no test specified" in str(scripts.get("test", "no test specified")):
        return None
    manager = next((name for lock, name in _NODE_LOCKS.items() if (root / lock).exists()), "npm")
    run = "npm run" if manager == "npm" else manager
    fix = next((f"{run} {name}" for name in ("lint:fix", "fix", "format") if name in scripts), None)
    is_tidied = fix and "lint" in scripts
    has_dependencies = package.get("dependencies") or package.get("devDependencies")
    is_installed = any((root / name).exists() for name in ("node_modules", ".pnp.cjs"))
    return Habits(
        f"{manager} test",
        (fix,) if fix and is_tidied else (),
        (f"{run} lint",) if is_tidied else (),
        install=f"{manager.split()[0]} install" if has_dependencies and not is_installed else None,
    )


def _python(root: Path) -> Habits | None:
    return _with_python(root) if any((root / name).is_file() for name in _PYTHON_FILES) else None


def _loose_python_tests(root: Path) -> Habits | None:
    return _with_python(root) if any([*root.glob("test*.py"), *root.glob("test*/**/test*.py")]) else None


def _with_python(root: Path) -> Habits:
    venv = next((f"{name}/bin/" for name in (".venv", "venv") if (root / name / "bin/python").exists()), "")
    managers = (f"{name} run " for name in ("uv", "poetry", "pdm") if (root / f"{name}.lock").exists())
    prefix = venv or next(managers, "")
    has_pytest = (root / venv / "pytest").exists() if venv else bool(prefix or shutil.which("pytest"))
    settings = "".join(
        _text(path) for path in (*(root / name for name in _PYTHON_FILES), *root.glob("req*.txt"))
    )
    test = f"{prefix}pytest -q"
    if not (has_pytest or "pytest" in settings):
        is_loose = (root / "tests").is_dir() and not (root / "tests/__init__.py").exists()
        test = f"{prefix}python3 -m unittest" + (" discover -s tests" if is_loose else "")
    ruff = f"{prefix}ruff"
    fix, lint = (
        (f"{ruff} check --fix --exit-zero .", f"{ruff} format ."),
        (f"{ruff} check .", f"{ruff} format --check ."),
    )
    return Habits(test, fix, lint, prefix)


def _make(root: Path) -> Habits | None:
    target = re.search(r"^(test|check) *:", _text(root / "Makefile"), re.MULTILINE)
    return Habits(f"make {target[1]}") if target else None


def _text(path: Path) -> str:
    return path.read_text("utf-8-sig", errors="replace") if path.is_file() else ""
