"""A command's private HOME, furnished with the user's package caches and registries but no credentials."""

import re
from pathlib import Path

from loopctl.workspace.sandbox.paths import clear_place, exists, make_folder, text_of
from loopctl.workspace.sandbox.toolchains import home_of

HOME = Path("home")
_LENT_CARGO = HOME / ".cargo-lent"
# A file in the private HOME, and the files it is made from, the system's first.
_REGISTRY_FILES = {
    ".npmrc": ("/etc/npmrc", "/usr/etc/npmrc", "/usr/local/etc/npmrc", ".npmrc"),
    ".pip/pip.conf": ("/etc/pip.conf",),
    ".config/pip/pip.conf": (".pip/pip.conf", ".config/pip/pip.conf"),
    ".config/uv/uv.toml": (".config/uv/uv.toml",),
}
_REGISTRY_LINE = re.compile(
    r"""\s* (?: \[+[\w."'-]+\]+ \s*$
      | (?: (?:@[\w-]+:)?registry | (?:extra-)?index(?:[-_]url)? | trusted-host | cert | cafile | url | name
          | default | replace-with | directory | protocol ) \s*= \s*+ (?!\[[^\]]*$) )""",
    re.VERBOSE,
)


def without_logins(text: str) -> str:
    return re.sub(r"://[^/\s]*@", "://", text)


def lent_caches() -> list[Path]:
    cargo = _cargo_home()
    return [cargo / "registry", cargo / "git/db", cargo / "git/checkouts", _go_modules()]


def furnish(temp: Path, network: bool) -> dict[str, str]:
    """Get the private HOME ready for one command, and return the variables that point tools at it."""
    home = make_folder(temp, HOME)
    variables = {"HOME": str(home)}
    if exists(user_base := home_of("PYTHONUSERBASE", ".local") / "lib"):
        variables["PYTHONUSERBASE"] = str(user_base.parent)
    if network:
        for name, sources in _REGISTRY_FILES.items():
            _copy_registries([Path.home() / source for source in sources], temp, HOME / name)
        _copy_registries(_cargo_configs(), temp, HOME / ".cargo/config.toml")
        return variables
    # Offline, a tool reads the user's downloads, unless an earlier command has made its own.
    if exists(_cargo_home() / "registry") and not exists(home / ".cargo/registry"):
        variables["CARGO_HOME"] = str(_lend_cargo(temp))
    if exists(_go_modules()) and not exists(home / "go/pkg/mod"):
        variables["GOMODCACHE"] = str(_go_modules())
    return variables


def _lend_cargo(temp: Path) -> Path:
    """cargo locks and writes in its home, so it gets one of its own that links to the user's downloads."""
    if not exists(temp / _LENT_CARGO):
        for name in ("registry", "git/db", "git/checkouts"):
            clear_place(temp, _LENT_CARGO / name).symlink_to(_cargo_home() / name)
        _copy_registries(_cargo_configs(), temp, _LENT_CARGO / "config.toml")
    return temp / _LENT_CARGO


def _copy_registries(sources: list[Path], temp: Path, name: Path) -> None:
    lines = [
        line for source in sources for line in text_of(source).splitlines() if _REGISTRY_LINE.match(line)
    ]
    if lines and not exists(temp / name):
        clear_place(temp, name).write_text(without_logins("\n".join(lines)) + "\n", errors="replace")


def _cargo_home() -> Path:
    return home_of("CARGO_HOME", ".cargo")


def _cargo_configs() -> list[Path]:
    return [file for name in ("config", "config.toml") if exists(file := _cargo_home() / name)][:1]


def _go_modules() -> Path:
    return home_of("GOMODCACHE", str(home_of("GOPATH", "go") / "pkg/mod"))
