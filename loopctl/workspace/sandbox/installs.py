"""Installs that point at source code instead of holding it: editable packages and linked modules."""

import re
from collections.abc import Iterator
from pathlib import Path

from loopctl.errors import LoopctlError
from loopctl.workspace.sandbox.paths import entries, exists, inside, real, text_of
from loopctl.workspace.sandbox.policy import Policy
from loopctl.workspace.sandbox.toolchains import paths_in, program_folders, toolchain_homes

_POINTER_NAME = re.compile(r".*\.(pth|egg-link)|_(_editable__.*|editable_impl_.*|.*_editable(_loader)?)\.py")
# A line that is a path, or a quoted path in an import hook.
_PATH = re.compile(r"""^(/.*?)\s*$|['"](/[^'"\n]+)['"]""", re.MULTILINE)


def python_prefixes(policy: Policy) -> list[Path]:
    """Every Python installation that a command is likely to use, the project's own first."""
    prefixes = [policy.checkout / name for name in policy.borrowed]
    prefixes += paths_in("VIRTUAL_ENV")
    prefixes += [folder.parent for folder in program_folders()]
    if pyenv := toolchain_homes().get("PYENV_ROOT"):
        prefixes += entries(pyenv / "versions")
    prefixes.append(Path.home() / ".local")
    distinct: dict[Path, Path] = {}
    for prefix in prefixes:
        distinct.setdefault(real(prefix), prefix)
    return [prefix for prefix in distinct.values() if site_folders(prefix)]


def site_folders(prefix: Path) -> list[Path]:
    versions = entries(prefix / "lib", re.compile("(python|pypy).*"))
    sites = (version / name for version in versions for name in ("site-packages", "dist-packages"))
    return [site for site in sites if exists(site)]


def is_pointer(file: Path) -> bool:
    return bool(_POINTER_NAME.fullmatch(file.name))


def editable_sources(prefix: Path) -> Iterator[Path]:
    """The source folders that a Python installation imports from."""
    for site in site_folders(prefix):
        for pointer in entries(site, _POINTER_NAME):
            named = (line or quoted for line, quoted in _PATH.findall(text_of(pointer)))
            # setuptools names a single module without its suffix.
            paths = (Path(name + suffix) for name in named for suffix in ("", ".py"))
            yield from filter(exists, paths)


def linked_modules(node_modules: Path) -> Iterator[Path]:
    """Packages that `npm link` or a `file:` dependency left where they are."""
    for entry in entries(node_modules):
        if entry.name.startswith("@"):
            yield from linked_modules(entry)
        elif entry.is_symlink() and exists(entry / "package.json"):
            yield entry


def refuse_other_worktrees(policy: Policy) -> None:
    """An environment shared between worktrees imports the project from one of them only."""
    for prefix in python_prefixes(policy)[:1]:
        for source in map(real, editable_sources(prefix)):
            if inside(source, policy.private) and not inside(source, [policy.checkout, real(prefix)]):
                raise cannot_redirect(prefix, source)


def cannot_redirect(prefix: Path, source: Path) -> LoopctlError:
    return LoopctlError(
        f"The Python in {prefix} imports this project from {source}, so checks would judge those files and "
        "not the candidate. Deactivate that Python or uninstall the project from it, and have "
        "`workspace.setup` install the project in each copy: `python3 -m venv .venv && pip install -e .`"
    )
