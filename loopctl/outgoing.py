"""Making a model's text safe to publish: it may say things, but not do them."""

import re
from collections.abc import Iterable

from loopctl.text import folded, printable

_CODE = re.compile(r"(^```.*?^```|(?<![`\\])`[^`\n]+`(?!`))", re.DOTALL | re.MULTILINE)
_MENTION = re.compile(r"(?<![A-Za-z0-9/])@([A-Za-z0-9][\w-]*(?:/[\w-]+)?)")
_CLOSING = re.compile(
    r"(?i)\b(close[sd]?|fix(?:e[sd])?|resolve[sd]?)(:?\s+)(?=([\w.-]+/[\w.-]+)?#\d|GH-\d|https?://)"
)
_TAG = re.compile(r"<(?=[A-Za-z!/?@])(?!/?(details|summary|br|sub|sup|kbd)>|https?://)")


def defused(text: str, may_mention: Iterable[str] = ()) -> str:
    """No pinging strangers or teams, no hidden or live HTML, no images that load from elsewhere."""
    welcome = folded(may_mention)

    def in_prose(prose: str) -> str:
        prose = _MENTION.sub(
            lambda found: found[0] if found[1].casefold() in welcome else f"`{found[0]}`", prose
        )
        return _TAG.sub("&lt;", prose).replace("![", "!\\[")

    pieces = _CODE.split(printable(text).replace("<!-- loopctl", "<!- - loopctl"))
    return "".join(piece if index % 2 else in_prose(piece) for index, piece in enumerate(pieces))


def closing_nothing(text: str) -> str:
    """In a commit or a pull request, "fixes #7" would close an issue that the loop was not granted."""
    return _CLOSING.sub(r"\1 issue\2", text)
