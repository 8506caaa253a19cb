"""The optional SDKs."""

from importlib.util import find_spec

from loopctl.errors import LoopctlError


def require(extra: str, module: str, use: str) -> None:
    try:
        is_there = find_spec(module)
    except ModuleNotFoundError:  # its parent is missing
        is_there = None
    if not is_there:
        raise LoopctlError(
            f"{use} needs the `{extra}` extra: pipx install --force '.[{extra}]', in loopctl's clone."
        )
