"""Telling a failure that the sandbox caused from one in the code."""

import re
from collections.abc import Collection
from pathlib import Path

from loopctl.workspace.sandbox.paths import exists, inside, real
from loopctl.workspace.sandbox.policy import Access

_SEARCHED_CHARACTERS = 20_000
_NO_NETWORK = re.compile(
    r"network is unreachable|ENETUNREACH|EAI_AGAIN|\bENOTFOUND|name resolution|name or service not known"
    r"|could(?: not|n't) (?:resolve|connect)|connection refused|ECONNREFUSED|nodename nor servname"
    r"|dns error|offline mode|--offline|network (?:connectivity is|was) disabled|no such host"
    r"|no matching distribution found|address family not supported|EAFNOSUPPORT|blocked by network allowlist",
    re.IGNORECASE,
)
_READ_ONLY = re.compile(r"read-only file system|EROFS", re.IGNORECASE)
_DENIED = re.compile(r"permission denied|operation not permitted|EACCES|EPERM", re.IGNORECASE)
_MISSING = re.compile(r"no such file|not found|ENOENT|can(?:not|'t) (?:open|access|find)", re.IGNORECASE)
_UNSET = re.compile(  # every Rust panic names an "environment variable to display a backtrace"
    r"KeyError|unbound variable|not (?:set|defined)|environment variable(?! to display)", re.IGNORECASE
)
_DOTENV = re.compile(r"(?<![\w.])\.env(?:\.\w+)*\b")
_PATH = re.compile(r"(?<![\w.])/[\w.@+/-]*\w")

_OFFLINE_NOTE = (
    "The sandbox has no network, and cannot reach servers running outside it. "
    "`network: true`, under `workspace` or on a check, allows it; `workspace.setup` always has it."
)
_READ_ONLY_NOTE = (
    "The sandbox allows writes only in the workspace and $TMPDIR, and dependency folders are read-only. "
    "`workspace.setup` can install dependencies in the copy; `workspace.sandbox: none` lifts the limit."
)


def explain(output: str, access: Access, withheld: Collection[str] = ()) -> str:
    """A note for a command that failed with this output; empty if the sandbox seems blameless.

    `withheld` names the user's variables that the command did not get.
    """
    output = output[-_SEARCHED_CHARACTERS:]
    if not access.network and _NO_NETWORK.search(output):
        return _OFFLINE_NOTE
    if _READ_ONLY.search(output):
        return _READ_ONLY_NOTE
    for line in output.splitlines():
        if _UNSET.search(line) and (unset := [n for n in re.findall(r"\b[A-Z]\w+", line) if n in withheld]):
            return f"The sandbox withholds the variable {unset[0]}. `workspace.env` passes it on."
        denied = _DENIED.search(line)
        if not (denied or _MISSING.search(line)):
            continue
        # Programs put their own name first, and the path they could not use last.
        for path in (
            access.policy.checkout / name for name in _PATH.findall(line)[-1:] + _DOTENV.findall(line)
        ):
            if exists(path) and _is_hidden(real(path), access):
                return (
                    f"The sandbox hides {path}. `workspace.copy` brings ignored files into the workspace; "
                    "`workspace.sandbox: none` lifts the limit."
                )
            if denied and not inside(real(path), access.writable):
                return _READ_ONLY_NOTE
    return ""


def _is_hidden(path: Path, access: Access) -> bool:
    policy = access.policy
    if inside(path, [policy.checkout]) and exists(policy.workspace / path.relative_to(policy.checkout)):
        return False
    for folder in (path, *path.parents):
        if folder in access.hidden:
            return True
        if folder in access.readable or folder in access.writable:
            return False
    return not inside(path, [Path("/dev"), Path("/proc")])
