"""Lists of hosts, as `web_fetch` and a coding agent's `hosts` have them."""

from collections.abc import Iterable
from urllib.parse import urlsplit

_USUAL_PORTS = (80, 443)


def is_listed(host: str, port: int | None, listed: Iterable[str]) -> bool:
    """`*.example.com` is every host below that one. With no port, an entry means the usual two."""
    host = host.lower()
    for entry in listed:
        name, its_port = split(entry)
        is_named = host.endswith(name[1:]) if name.startswith("*.") else host == name
        if is_named and (port or 443) in ((its_port,) if its_port else _USUAL_PORTS):
            return True
    return False


def split(authority: str) -> tuple[str, int | None]:
    """What is malformed gives a host that no list has."""
    try:
        parts = urlsplit(f"//{authority}")
        return parts.hostname or "", parts.port
    except ValueError:
        return "", None
