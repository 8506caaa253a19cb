"""Working a policy out into the paths a command may read. Reading is by allow-list."""

import os
import re
import stat
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

from loopctl.workspace.dependencies import is_python_environment
from loopctl.workspace.sandbox.home import may_hold_login, package_stores
from loopctl.workspace.sandbox.installs import editable_sources, linked_modules, python_prefixes
from loopctl.workspace.sandbox.paths import entries, exists, inside, links_to, real
from loopctl.workspace.sandbox.policy import Access, Policy
from loopctl.workspace.sandbox.toolchains import SYSTEM, paths_in, toolchain_paths

_ETC = Path("/etc")
# Readable by all, yet a usual place for keys or for other people's projects.
_SYSTEM_SECRETS = (
    *("/etc/environment", "/etc/profile.d", "/etc/secrets", "/etc/kubernetes"),
    *("/etc/apt/auth.conf", "/etc/apt/auth.conf.d", "/usr/src"),
)
_SYSTEM_SETTINGS = ("/etc/pip.conf", "/etc/npmrc", "/usr/etc/npmrc", "/usr/local/etc/npmrc", "/etc/gitconfig")
_CREDENTIAL_FILE = re.compile(
    r"\.env(rc|\..*)?|\.(netrc|npmrc|pypirc|condarc)|(\.git-)?credentials(\.toml|\.json)?"
)


def work_out(policy: Policy, also_readable: Iterable[Path], *, network: bool) -> Access:
    borrowed = [policy.checkout / name for name in policy.borrowed]
    prefixes = python_prefixes(policy)
    imported = _shareable(_import_roots(prefixes), policy)
    projects = [folder for folder in imported if exists(folder / ".git") or exists(folder / "pyproject.toml")]
    sources = [folder for folder in imported if folder not in projects]
    sources += _shareable((module for project in projects for module in _modules(project)), policy)
    sources += _shareable((module for folder in borrowed for module in linked_modules(folder)), policy)
    tools = _shareable([*toolchain_paths(prefixes), *package_stores(network)], policy)
    granted = [*policy.readable, *borrowed, *also_readable]
    named = [path for path in dict.fromkeys([*SYSTEM, *tools, *sources, *granted]) if exists(path)]

    secrets = [real(Path.home()), *map(Path, _SYSTEM_SECRETS), *_secrets_in_etc()]
    secrets += filter(may_hold_login, map(Path, _SYSTEM_SETTINGS))
    secrets += [source / ".git" for source in sources]
    secrets += [file for folder in (*tools, *sources) for file in _credentials(folder)]
    rules = {real(path): False for path in secrets if _needs_hiding(path)}
    rules |= {real(path): True for path in named}
    rules |= dict.fromkeys([policy.checkout, *policy.private], False)
    readable, hidden = _simplified(rules)

    links = {link: target for path in named for link, target in links_to(path).items()}
    covered = [*readable, policy.checkout, policy.temp]
    missing_links = {link: target for link, target in links.items() if not inside(link, covered)}
    return Access(policy, readable, hidden, tuple(map(real, projects)), missing_links, network)


def _import_roots(prefixes: list[Path]) -> Iterator[Path]:
    yield from paths_in("PYTHONPATH")
    for prefix in prefixes:
        yield from editable_sources(prefix)


def _modules(project: Path) -> list[Path]:
    """What can be imported from the top of another project. The rest of it stays out of reach."""
    return [
        entry
        for entry in entries(project)
        if entry.suffix in (".py", ".so", ".egg-info") or exists(entry / "__init__.py")
    ]


def _shareable(paths: Iterable[Path], policy: Policy) -> list[Path]:
    """Leave out what is private, and what is too wide to be a tool: a PATH may hold ~ or /tmp."""
    home = Path.home()
    wide = [real(path) for path in (home / ".config", home / ".local/share", home / ".cache", "/tmp")]
    wide.append(real(tempfile.gettempdir()))

    def may_share(path: Path) -> bool:
        if inside(path, [policy.checkout]) or any(inside(folder, [path]) for folder in wide):
            return False
        return not inside(path, policy.private) or is_python_environment(path)  # worktrees may share one

    return [path for path in dict.fromkeys(paths) if exists(path) and may_share(real(path))]


def _credentials(folder: Path) -> list[Path]:
    return [entry for entry in entries(folder, _CREDENTIAL_FILE) if entry.is_file()]


def _needs_hiding(path: Path) -> bool:
    """Hiding costs a mount. A symlink is judged where it leads, and an empty file is no secret."""
    if not os.access(path, os.R_OK) or path.is_symlink():
        return False
    return bool(entries(path) if path.is_dir() else path.stat().st_size)


@cache
def _secrets_in_etc() -> list[Path]:
    return list(_closed_to_others(_ETC, depth=2))


def _closed_to_others(folder: Path, depth: int) -> Iterator[Path]:
    """When loopctl runs as root, file modes alone keep nothing from a command."""
    for entry in entries(folder):
        with suppress(OSError):
            mode = entry.lstat().st_mode
            if not mode & stat.S_IROTH:
                yield entry
            elif depth > 1 and stat.S_ISDIR(mode):
                yield from _closed_to_others(entry, depth - 1)


def _simplified(rules: dict[Path, bool]) -> tuple[tuple[Path, ...], tuple[Path, ...]]:
    """The readable and the hidden paths, without those that only repeat the rule above them."""
    changes = [
        path
        for path in sorted(rules)
        if rules[path] != next((rules[parent] for parent in path.parents if parent in rules), False)
    ]
    return tuple(path for path in changes if rules[path]), tuple(path for path in changes if not rules[path])
