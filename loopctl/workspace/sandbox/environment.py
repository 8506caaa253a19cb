"""The variables a command inherits. They are allow-listed, because any other might hold a key."""

import os
from collections.abc import Mapping

from loopctl.workspace.sandbox.home import without_logins
from loopctl.workspace.sandbox.toolchains import LOCATIONS, toolchain_homes

_ALWAYS = {
    *LOCATIONS,
    *("PATH", "USER", "LOGNAME", "LANG", "LANGUAGE", "TZ", "LC_ALL", "LC_COLLATE", "LC_CTYPE", "LC_MESSAGES"),
    *("LC_MONETARY", "LC_NUMERIC", "LC_TIME", "PYTHONPATH", "PYTHONUTF8", "PYENV_VERSION", "RBENV_VERSION"),
    *("RUSTUP_TOOLCHAIN", "RUSTFLAGS", "GOFLAGS", "GOTOOLCHAIN", "GEM_PATH", "CC", "CXX", "CFLAGS"),
    *("CPPFLAGS", "CXXFLAGS", "LDFLAGS", "PKG_CONFIG_PATH", "SDKROOT", "DEVELOPER_DIR"),
}
_WITH_NETWORK = {
    *("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY", "PIP_INDEX_URL", "PIP_EXTRA_INDEX_URL"),
    *(
        "PIP_TRUSTED_HOST",
        "PIP_FIND_LINKS",
        "UV_INDEX",
        "UV_INDEX_URL",
        "UV_DEFAULT_INDEX",
        "UV_EXTRA_INDEX_URL",
    ),
    *("UV_INSECURE_HOST", "UV_NATIVE_TLS", "UV_SYSTEM_CERTS", "NPM_CONFIG_REGISTRY", "NPM_CONFIG_CAFILE"),
    *(
        "YARN_REGISTRY",
        "COREPACK_NPM_REGISTRY",
        "GOPROXY",
        "GOSUMDB",
        "GONOSUMDB",
        "GOPRIVATE",
        "RUSTUP_DIST_SERVER",
    ),
}
_UNATTENDED = {
    "TERM": "dumb",
    "NO_COLOR": "1",
    "PAGER": "cat",
    "GIT_PAGER": "cat",
    "GIT_EDITOR": "true",
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_AUTHOR_NAME": "loopctl",
    "GIT_AUTHOR_EMAIL": "loopctl@localhost",
    "GIT_COMMITTER_NAME": "loopctl",
    "GIT_COMMITTER_EMAIL": "loopctl@localhost",
    "DEBIAN_FRONTEND": "noninteractive",
    "PIP_NO_INPUT": "1",
    "PIP_DISABLE_PIP_VERSION_CHECK": "1",
    "NPM_CONFIG_UPDATE_NOTIFIER": "false",
    # Python would reuse bytecode after an edit that keeps a file's size within the same second.
    "PYTHONDONTWRITEBYTECODE": "1",
}
# Without these, package managers retry for minutes before they give up.
_OFFLINE = {
    "CARGO_NET_OFFLINE": "true",
    "UV_OFFLINE": "1",
    "PIP_RETRIES": "0",
    "NPM_CONFIG_FETCH_RETRIES": "0",
}
_SEPARATORS = {"PYTHONPATH": os.pathsep, "PYTEST_ADDOPTS": " ", "NODE_OPTIONS": " "}


def inherited(network: bool) -> dict[str, str]:
    allowed = _ALWAYS | _WITH_NETWORK if network else _ALWAYS
    return {
        "PATH": os.defpath,
        **{name: without_logins(value) for name, value in os.environ.items() if name.upper() in allowed},
        **{name: str(home) for name, home in toolchain_homes().items()},
        **_UNATTENDED,
        **({} if network else _OFFLINE),
    }


def layered(*layers: Mapping[str, str]) -> dict[str, str]:
    """Later layers win, except that lists of paths or options are joined."""
    variables: dict[str, str] = {}
    for layer in layers:
        for name, value in layer.items():
            parts = [variables.get(name), value] if name in _SEPARATORS else [value]
            variables[name] = _SEPARATORS.get(name, "").join(dict.fromkeys(filter(None, parts)))
    return variables
