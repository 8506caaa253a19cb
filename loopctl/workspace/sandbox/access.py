"""Working a policy out into the paths a command may read. Reading is by allow-list."""

import stat
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from loopctl.workspace.sandbox.home import lent_caches
from loopctl.workspace.sandbox.installs import editable_sources, linked_modules, python_prefixes
from loopctl.workspace.sandbox.paths import entries, exists, inside, links_to, real
from loopctl.workspace.sandbox.policy import Access, Policy
from loopctl.workspace.sandbox.toolchains import SYSTEM, paths_in, toolchain_paths

_ETC = Path("/etc")
# Readable by all, yet a usual place for keys or for other people's projects.
_SYSTEM_SECRETS = (
    *("/etc/environment", "/etc/profile.d", "/etc/pip.conf", "/etc/npmrc", "/etc/secrets", "/etc/kubernetes"),
    *("/etc/apt/auth.conf", "/etc/apt/auth.conf.d", "/usr/etc/npmrc", "/usr/local/etc/npmrc", "/usr/src"),
)
_CREDENTIAL_FILES = (".env", ".netrc", ".npmrc", ".pypirc", ".condarc", ".git-credentials", "credentials")


def work_out(policy: Policy, also_readable: Iterable[Path] = ()) -> Access:
    off_limits = [policy.checkout, *policy.private]
    borrowed = [policy.checkout / name for name in policy.borrowed]
    prefixes = python_prefixes(policy)
    projects = _shareable(_linked_projects(prefixes, borrowed), off_limits)
    tools = _shareable([*toolchain_paths(prefixes), *lent_caches()], off_limits)
    granted = [*policy.readable, *borrowed, *also_readable]
    named = [path for path in dict.fromkeys([*SYSTEM, *tools, *projects, *granted]) if exists(path)]

    secrets = [*off_limits, Path.home(), *map(Path, _SYSTEM_SECRETS), *_closed_to_others(_ETC, depth=2)]
    secrets += [entry for project in projects for entry in entries(project) if entry.name.startswith(".")]
    secrets += [entry for tool in tools for entry in entries(tool) if _is_credential(entry)]
    # A symlink needs no hiding: what it leads to is judged at its own path.
    rules = {real(path): False for path in secrets if exists(path) and not path.is_symlink()}
    rules |= {real(path): True for path in named}
    readable, hidden = _simplified(rules)

    links = {link: target for path in named for link, target in links_to(path).items()}
    covered = [*readable, policy.checkout, policy.temp]
    missing_links = {link: target for link, target in links.items() if not inside(link, covered)}
    return Access(policy, readable, hidden, missing_links)


def _linked_projects(prefixes: list[Path], borrowed: list[Path]) -> Iterator[Path]:
    yield from paths_in("PYTHONPATH")
    for prefix in prefixes:
        yield from editable_sources(prefix)
    for folder in borrowed:
        if folder.name == "node_modules":
            yield from linked_modules(folder)


def _shareable(paths: Iterable[Path], off_limits: list[Path]) -> list[Path]:
    """Leave out what is private, and what is too wide to be a tool: a PATH may hold ~ or /tmp."""
    home = Path.home()
    wide = [real(path) for path in (home / ".config", home / ".local/share", home / ".cache", "/tmp")]
    wide.append(real(tempfile.gettempdir()))
    resolved = {path: real(path) for path in dict.fromkeys(paths) if exists(path)}
    return [
        path
        for path, target in resolved.items()
        if not inside(target, off_limits) and not any(inside(folder, [target]) for folder in wide)
    ]


def _is_credential(entry: Path) -> bool:
    return entry.name.startswith(_CREDENTIAL_FILES) and entry.is_file()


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
