"""HTML as the text that a reader would see, with its headings, lists and links."""

import re
from contextlib import suppress
from html.parser import HTMLParser
from urllib.parse import urljoin

_UNSEEN = {"script", "style", "template", "noscript", "svg"}
_BLOCKS = {*"p div br tr section article header footer nav main ul ol dt dd table blockquote title".split()}  # noqa: SIM905
_MARKS = {"li": "- ", **{f"h{level}": "#" * level + " " for level in range(1, 7)}}


def text_of(html: str, url: str = "") -> str:
    reader = _Reader(url)
    with suppress(AssertionError):  # how the parser rejects a malformed declaration
        reader.feed(html)
        reader.close()
    lines = (line.rstrip() for line in "".join(reader.parts).split("\n"))
    return "\n".join(filter(None, lines))


class _Reader(HTMLParser):
    def __init__(self, url: str) -> None:
        super().__init__()
        self.parts = ["\n"]
        self._url = url
        self._unseen = 0
        self._is_preformatted = False
        self._link = ""

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self._unseen += tag in _UNSEEN
        self._is_preformatted |= tag == "pre"
        if tag in _BLOCKS or tag in _MARKS or tag == "pre":
            self.parts.append("\n" + _MARKS.get(tag, ""))
        elif tag == "a" and (target := dict(attrs).get("href")) and not target.startswith("#"):
            with suppress(ValueError):
                self._link = urljoin(self._url, target)

    def handle_endtag(self, tag: str) -> None:
        self._unseen = max(0, self._unseen - (tag in _UNSEEN))
        self._is_preformatted &= tag != "pre"
        if tag in _BLOCKS or tag in _MARKS or tag == "pre":
            self.parts.append("\n")
        elif tag in ("td", "th"):
            self.parts.append(" | ")
        elif tag == "a":
            self.parts += [f" <{self._link}>"] if self._link.startswith("http") else []
            self._link = ""

    def handle_data(self, data: str) -> None:
        if not self._is_preformatted:
            data = re.sub(r"\s+", " ", data)
            data = data.lstrip() if self.parts[-1][-1].isspace() else data
        if data and not self._unseen:
            self.parts.append(data)
