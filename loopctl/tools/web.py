"""`web_fetch`."""

from collections.abc import Sequence
from functools import lru_cache
from urllib.parse import unquote

from pydantic import Field

from loopctl.adapters import markup, web
from loopctl.clock import Clock
from loopctl.errors import LoopctlError
from loopctl.redaction import Redactor
from loopctl.text import printable
from loopctl.tools.tool import AnyTool, Arguments, Tool, ToolError

MAX_BYTES = 2_000_000
PART_CHARACTERS = 20_000
MAX_URL_CHARACTERS = 2_000


def web_fetch(hosts: Sequence[str], redact: Redactor, clock: Clock) -> AnyTool:
    class WebFetch(Arguments):
        url: str = Field(max_length=MAX_URL_CHARACTERS)
        start: int = Field(default=0, ge=0, description="The character to read on from, in a long page.")

    WebFetch.__doc__ = f"Read a web page as text. Only these hosts can be read: {', '.join(hosts)}."

    @lru_cache(maxsize=1)
    def whole(url: str) -> str:
        page = web.fetch(url, hosts, MAX_BYTES, clock)
        kind = page.media_type
        if not (kind.startswith("text/") or kind.endswith(("json", "xml")) or not kind):
            raise ToolError(f"That is {printable(kind)[:60]}, not text. Look for a page about it.")
        text = markup.text_of(page.text, page.url) if "html" in kind else page.text
        moved = f"[Redirected to {page.url}]\n" if page.url != url else ""
        rest = "" if page.is_whole else f"\n[Only the first {MAX_BYTES // 1_000_000} MB were read.]"
        return redact(printable(moved + text + rest))

    def call(given: WebFetch) -> str:
        if secret := redact.secret_in(unquote(given.url)):
            raise ToolError(f"The URL holds {secret}. Leave it out.")
        if not given.start:
            whole.cache_clear()
        try:
            text = whole(given.url.strip())
        except LoopctlError as error:
            raise ToolError(str(error)) from None
        end = given.start + PART_CHARACTERS
        more = f"\n[{len(text) - end:,} more characters: pass start={end}.]" if len(text) > end else ""
        return text[given.start : end] + more or "(no text)"

    return Tool("web_fetch", WebFetch, call)
