"""Reading one URL: on time, with a bounded size, and only from the hosts allowed."""

import codecs
import re
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING

from loopctl import __version__
from loopctl.adapters.hosts import is_listed
from loopctl.adapters.waiting import any_done, in_background
from loopctl.clock import Clock
from loopctl.errors import LoopctlError
from loopctl.text import duration, one_line

if TYPE_CHECKING:
    import httpx

SECONDS = 60.0
_MOST_REDIRECTS = 5
_HEADERS = {"User-Agent": f"loopctl/{__version__}", "Accept-Encoding": "identity"}


@dataclass(frozen=True)
class Page:
    url: str
    media_type: str
    charset: str | None
    content: bytes
    is_whole: bool

    @property
    def text(self) -> str:
        declared = re.search(rb"""(?:charset|encoding)=["']?([\w-]+)""", self.content[:2048])
        marked = self.content.startswith(codecs.BOM_UTF8) and "utf-8-sig"
        with suppress(LookupError, ValueError):
            charset = marked or self.charset or (declared[1].decode() if declared else "utf-8")
            return self.content.decode(charset, errors="replace")
        return self.content.decode(errors="replace")


def fetch(url: str, hosts: Sequence[str] | None, max_bytes: int, clock: Clock) -> Page:
    """`hosts` is None for a URL that the user wrote, which may lead anywhere."""
    page = in_background(lambda: _fetch(url, hosts, max_bytes))
    if not any_done(page, seconds=SECONDS, clock=clock):
        raise LoopctlError(f"{one_line(url)} did not arrive in {duration(SECONDS)}.")
    return page.result()


def _fetch(url: str, hosts: Sequence[str] | None, max_bytes: int) -> Page:
    import httpx

    deadline = time.monotonic() + SECONDS

    def admit(request: httpx.Request) -> None:
        to = request.url
        if to.scheme not in ("http", "https"):
            raise LoopctlError(f"{one_line(str(to))} does not start with https:// or http://.")
        if hosts is not None and (to.userinfo or not is_listed(to.raw_host.decode(), to.port, hosts)):
            how = "is not" if to == httpx.URL(url) else f"redirects to {one_line(str(to))}, which is not"
            raise LoopctlError(f"{one_line(url)} {how} on a host that may be read: {', '.join(hosts)}.")

    try:
        client = httpx.Client(
            headers=_HEADERS,
            timeout=SECONDS,
            follow_redirects=True,
            max_redirects=_MOST_REDIRECTS,
            event_hooks={"request": [admit], "response": [_drop_redirect_body]},
        )
        with client, client.stream("GET", url) as response:
            if not response.is_success:
                raise LoopctlError(f"{one_line(url)} answered HTTP {response.status_code}.")
            content, is_whole = bytearray(), True
            for chunk in response.iter_bytes():
                content += chunk
                if not (is_whole := len(content) <= max_bytes and time.monotonic() < deadline):
                    break
    except (httpx.HTTPError, httpx.InvalidURL, ValueError) as error:
        raise LoopctlError(f"Could not read {one_line(url)}: {one_line(str(error))}") from None
    media_type = response.headers.get("content-type", "").partition(";")[0].strip().lower()
    return Page(
        str(response.url), media_type, response.charset_encoding, bytes(content[:max_bytes]), is_whole
    )


def _drop_redirect_body(response: "httpx.Response") -> None:
    """httpx would read all of it into memory."""
    import httpx

    if response.has_redirect_location and isinstance(response.stream, httpx.SyncByteStream):
        response.stream.close()
        response.stream = httpx.ByteStream(b"")
