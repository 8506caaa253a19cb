"""Making a model's text safe to publish: it may say things, but not do them."""

import re
from collections.abc import Iterable

from loopctl.text import folded, printable

_CODE = re.compile(r"(^ *```.*?^ *```|(?<![`\\])`[^`\n]+`(?!`))", re.DOTALL | re.MULTILINE)
_MENTION = re.compile(r"(?<![A-Za-z0-9/])@([A-Za-z0-9][\w-]*(?:/[\w-]+)?)")
_CLOSING = re.compile(
    r"(?i)\b(close[sd]?|fix(?:e[sd])?|resolve[sd]?)(:?\s+)(?=([\w.-]+/[\w.-]+)?#\d|GH-\d|https?://)"
)
_BOT_COMMAND = re.compile(r"^( *)(/[A-Za-z][\w-]*)(?!\S)", re.MULTILINE)
_TAG = re.compile(r"<(?=[A-Za-z!/?@])(?!/?(details|summary|br|sub|sup|kbd)>|https?://)")


def defused(text: str, may_mention: Iterable[str] = ()) -> str:
    """No pinging strangers or teams, no hidden or live HTML, no images, no /commands for bots."""
    welcome = folded(may_mention)

    def in_prose(prose: str) -> str:
        prose = _MENTION.sub(lambda at: at[0] if at[1].casefold() in welcome else f"`{at[0]}`", prose)
        prose = _BOT_COMMAND.sub(r"\1`\2`", prose)
        return _TAG.sub("&lt;", prose).replace("![", "!\\[")

    text = printable(text).replace("<!-- loopctl", "<!- - loopctl")
    gentle = "".join(piece if at % 2 else in_prose(piece) for at, piece in enumerate(_CODE.split(text)))
    if not _is_live(gentle, welcome):
        return _with_fence_closed(gentle)
    # Markdown disagrees about what is code, so spare nothing. A zero-width space breaks each construct.
    return _with_fence_closed(re.sub(r"(?m)[@<]|&(?=#?\w+;)|!(?=\[)|^ */", "\\g<0>\u200b", text))


def _with_fence_closed(markdown: str) -> str:
    """A code block that is left open would swallow what loopctl adds: the marker, and "Closes #7"."""
    from markdown_it import MarkdownIt

    last = MarkdownIt().parse(f"{markdown}\n\nmore")[-1]
    return f"{markdown}\n{last.markup}" if last.type == "fence" else markdown


def _is_live(markdown: str, welcome: set[str]) -> bool:
    from markdown_it import MarkdownIt

    blocks = MarkdownIt().enable("table").parse(markdown)
    for token in (each for block in blocks for each in block.children or [block]):
        is_html = token.type.startswith("html")
        if token.type == "image" or (is_html and (_TAG.search(token.content) or "&" in token.content)):
            return True
        if (is_html or token.type == "text") and folded(_MENTION.findall(token.content)) - welcome:
            return True
    return False


def closing_nothing(text: str) -> str:
    """In a commit or a pull request, "fixes #7" would close an issue that the loop was not granted."""
    return _CLOSING.sub(r"\1 issue\2", text)
