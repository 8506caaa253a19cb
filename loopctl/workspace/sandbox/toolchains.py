"""Where this machine keeps its programs and libraries, found through PATH and the usual homes."""

import os
import re
import sys
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path

from loopctl.workspace.dependencies import is_python_environment
from loopctl.workspace.sandbox.paths import entries, exists, inside, real, text_of

SYSTEM = tuple(
    Path(name)
    for name in (
        *("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/etc", "/etc/resolv.conf"),
        *("/sys/devices/system/cpu", "/sys/fs/cgroup", "/nix/store", "/gnu/store", "/snap"),
        *("/System/Library", "/Library/Developer", "/Library/Frameworks", "/Library/Java"),
        *("/Applications/Xcode.app", "/private/var/select", "/private/var/db/timezone"),
    )
)

# The variable that moves a toolchain, and where it is otherwise. HOME is private, so commands are told.
HOMES = {
    "PYENV_ROOT": ".pyenv",
    "RUSTUP_HOME": ".rustup",
    "NVM_DIR": ".nvm",
    "VOLTA_HOME": ".volta",
    "FNM_DIR": ".local/share/fnm",
    "RBENV_ROOT": ".rbenv",
    "ASDF_DATA_DIR": ".asdf",
    "MISE_DATA_DIR": ".local/share/mise",
    "SDKMAN_DIR": ".sdkman",
    "UV_PYTHON_INSTALL_DIR": ".local/share/uv/python",
    "COREPACK_HOME": ".cache/node/corepack",
    "PLAYWRIGHT_BROWSERS_PATH": ".cache/ms-playwright",
}
# Variables whose value is a path, or several, that a toolchain must be able to read.
LOCATIONS = (
    *("JAVA_HOME", "GOROOT", "DOTNET_ROOT", "GEM_HOME", "VIRTUAL_ENV", "CONDA_PREFIX", "LD_LIBRARY_PATH"),
    *("SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "NODE_EXTRA_CA_CERTS"),
    *("PIP_CERT", "CARGO_HTTP_CAINFO", "GIT_SSL_CAINFO", "LOCALE_ARCHIVE"),
)
# Beside a bin folder, these belong to the installation. The rest may be anybody's project.
_PREFIX_PARTS = ("lib", "lib64", "libexec", "include")
# What marks a whole folder as one installation: Go, a JDK, Node, Homebrew.
_INSTALLATION_MARKS = ("pkg/tool", "jmods", "include/node", "Cellar")


def paths_in(variable: str) -> list[Path]:
    return [Path(entry) for entry in os.environ.get(variable, "").split(os.pathsep) if entry.startswith("/")]


def home_of(variable: str, default: str) -> Path:
    return Path(os.environ.get(variable) or Path.home() / default)


def toolchain_homes() -> dict[str, Path]:
    homes = {variable: home_of(variable, default) for variable, default in HOMES.items()}
    # A shim on PATH shows where its manager lives, whatever HOME says.
    for folder in paths_in("PATH"):
        for variable, default in HOMES.items():
            if folder.match(f"{default}/shims") and not exists(homes[variable]):
                homes[variable] = folder.parent
    return {variable: home for variable, home in homes.items() if exists(home)}


def program_folders() -> list[Path]:
    """PATH, and the folders that programs linked into it really live in (pipx, uv, npm -g)."""
    return _with_link_targets(*paths_in("PATH"))


@cache
def _with_link_targets(*on_path: Path) -> list[Path]:
    folders = dict.fromkeys(on_path)
    for folder in list(folders):
        if real(folder) not in (Path("/usr/bin"), Path("/usr/sbin")):  # large, and links only to the system
            targets = (real(program) for program in entries(folder) if program.is_symlink())
            folders |= dict.fromkeys(target.parent for target in targets if os.access(target, os.X_OK))
    return list(folders)


def toolchain_paths(environments: Iterable[Path]) -> Iterator[Path]:
    """What must be readable for the programs on PATH, and the given Python environments, to run."""
    yield from toolchain_homes().values()
    yield from (path for variable in LOCATIONS for path in paths_in(variable))
    yield Path.home() / ".local/lib"
    interpreters = [*environments, Path(sys.prefix), Path(sys.base_prefix)]
    for folder in [*program_folders(), *(prefix / "bin" for prefix in interpreters)]:
        yield from _installation(folder)
        if base := re.search(r"^home *= *(/.*)", text_of(folder.parent / "pyvenv.cfg"), re.MULTILINE):
            yield from _installation(Path(base[1].strip()))


def _installation(folder: Path) -> Iterator[Path]:
    prefix = folder.parent
    if inside(real(folder), SYSTEM):
        return
    yield folder
    if "node_modules" in folder.parts:
        yield Path(*folder.parts[: folder.parts.index("node_modules") + 1])
    elif folder.name == "bin" and prefix != Path.home():
        if is_python_environment(prefix) or any(exists(prefix / mark) for mark in _INSTALLATION_MARKS):
            yield prefix
        else:
            yield from (prefix / part for part in _PREFIX_PARTS)
