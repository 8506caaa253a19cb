"""A command's private HOME, furnished with the user's package caches and registries but no credentials."""

import os
import re
from pathlib import Path

from loopctl.workspace.sandbox.paths import clear_place, exists, make_folder, text_of
from loopctl.workspace.sandbox.toolchains import home_of

HOME = Path("home")
_LENT_CARGO = HOME / ".cargo-lent"
_CARGO_DOWNLOADS = ("registry", "git/db", "git/checkouts")
_LOCAL_PATH = re.compile(r"""(?:^|(?<=[\s="'])|file://)(/[^\s"']+)""")
# A file in the private HOME, and the files it is made from, the system's first.
_REGISTRY_FILES = {
    ".npmrc": ("/etc/npmrc", "/usr/etc/npmrc", "/usr/local/etc/npmrc", ".npmrc"),
    ".pip/pip.conf": (".pip/pip.conf",),
    ".system/pip/pip.conf": ("/etc/pip.conf",),
    ".config/pip/pip.conf": (".config/pip/pip.conf",),
    ".config/uv/uv.toml": (".config/uv/uv.toml",),
}
_REGISTRY_LINE = re.compile(
    r"""\s* (?: \[+[\w."'-]+\]+ \s*$
      | (?: (?:@[\w-]+:)?registry | (?:extra-)?index(?:[-_]url)? | trusted-host | find-links | cert
          | cafile | url | name | default | replace-with | directory | protocol )
        \s*= \s*+ (?!\[[^\]]*$) )""",
    re.VERBOSE,
)


def without_logins(text: str) -> str:
    return re.sub(r"://[^/\s]*@", "://", text)


def may_hold_login(settings: Path) -> bool:
    return bool(re.search(r"auth|token|password|secret|key|://[^/\s]*@", text_of(settings), re.IGNORECASE))


def package_stores(network: bool) -> list[Path]:
    """Offline, the user's downloads; else the folders and certificates that their registry settings name."""
    if not network:
        return [*(_cargo_home() / name for name in _CARGO_DOWNLOADS), _go_modules()]
    settings = [_registries(files) for files in _registry_files().values()]
    settings += [os.environ.get(f"PIP_{name}", "") for name in ("FIND_LINKS", "INDEX_URL", "EXTRA_INDEX_URL")]
    paths = map(Path, _LOCAL_PATH.findall("\n".join(settings)))
    return [path.parent if path.name == "simple" else path for path in paths]  # an index links to its parent


def furnish(temp: Path, network: bool) -> dict[str, str]:
    """Get the private HOME ready for one command, and return the variables that point tools at it."""
    home = make_folder(temp, HOME)
    variables = {"HOME": str(home)}
    if exists(user_base := home_of("PYTHONUSERBASE", ".local") / "lib"):
        variables["PYTHONUSERBASE"] = str(user_base.parent)
    if network:
        for name, sources in _registry_files().items():
            _copy_registries(sources, temp, HOME / name)
        return variables | {"XDG_CONFIG_DIRS": str(home / ".system")}
    # Offline, a tool reads the user's downloads, unless an earlier command has made its own.
    if exists(_cargo_home() / "registry") and not exists(home / ".cargo/registry"):
        variables["CARGO_HOME"] = str(_lend_cargo(temp))
    if exists(_go_modules()) and not exists(home / "go/pkg/mod"):
        variables["GOMODCACHE"] = str(_go_modules())
    return variables


def _lend_cargo(temp: Path) -> Path:
    """cargo locks and writes in its home, so it gets one of its own that links to the user's downloads."""
    if not exists(temp / _LENT_CARGO):
        for name in _CARGO_DOWNLOADS:
            clear_place(temp, _LENT_CARGO / name).symlink_to(_cargo_home() / name)
        _copy_registries(_cargo_configs(), temp, _LENT_CARGO / "config.toml")
    return temp / _LENT_CARGO


def _copy_registries(sources: list[Path], temp: Path, name: Path) -> None:
    if not exists(temp / name) and (settings := _registries(sources)):
        clear_place(temp, name).write_bytes(os.fsencode(settings))


def _registries(files: list[Path]) -> str:
    """The lines of these settings files that say where packages come from. The rest may hold a token."""
    lines = (line for file in files for line in text_of(file).splitlines() if _REGISTRY_LINE.match(line))
    return without_logins("".join(f"{line}\n" for line in lines))


def _registry_files() -> dict[str, list[Path]]:
    files = {name: [Path.home() / source for source in sources] for name, sources in _REGISTRY_FILES.items()}
    return files | {".cargo/config.toml": _cargo_configs()}


def _cargo_home() -> Path:
    return home_of("CARGO_HOME", ".cargo")


def _cargo_configs() -> list[Path]:
    return [file for name in ("config", "config.toml") if exists(file := _cargo_home() / name)][:1]


def _go_modules() -> Path:
    return home_of("GOMODCACHE", str(home_of("GOPATH", "go") / "pkg/mod"))
