"""Opening the webhook's port. That is done first, so that a mistake shows before anything has started."""

import os
import re
import socket
from dataclasses import dataclass, field

from loopctl.errors import LoopctlError, UsageError

SECRET = "LOOPCTL_WEBHOOK_SECRET"


@dataclass(frozen=True)
class Endpoint:
    listener: socket.socket
    url: str
    secret: str = field(repr=False)


def listen(address: str) -> Endpoint:
    if not (given := re.fullmatch(r"(?:\[?(.*?)\]?:)?([0-9]{1,5})", address)) or int(given[2]) > 65535:
        raise UsageError("--webhook takes a port, as in 8080, or a host and a port, as in 0.0.0.0:8080.")
    if not (secret := os.environ.get(SECRET, "").strip()):
        raise UsageError(f"--webhook takes only signed deliveries. Put the webhook's secret in {SECRET}.")
    host = given[1] or "127.0.0.1"
    try:
        listener = socket.create_server(
            (host, int(given[2])), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        )
    except OSError as error:
        raise LoopctlError(f"Cannot listen on {address}: {error.strerror}.") from None
    return Endpoint(
        listener, f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}/", secret
    )
