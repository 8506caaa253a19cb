"""Wording numbers, and keeping other people's text short and inert."""

import hashlib
import json
import re
import unicodedata
from collections.abc import Iterable, Sequence
from typing import Any

_ESCAPES = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\))")
_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_NOISE = re.compile(
    r"""0x[0-9a-f]+ | \b[0-9a-f]{8,}\b | \d{6,} | /tmp/\S+ | \d+:\d\d(:\d\d)?(\.\d+)?(?![:\d])
      | \d+(\.\d+)?\s?(ns|[uµm]?s|secs?|seconds?|minutes?)\b | \d+\.\d++(?!\s?%) | (pid|seed)\W{0,3}\d+""",
    re.VERBOSE | re.IGNORECASE,
)


def printable(text: str) -> str:
    """Drop whatever a terminal would obey rather than show."""
    return _CONTROLS.sub("", _ESCAPES.sub("", text))


def visible(text: str) -> str:
    """For code under review, where nothing may be dropped: spell out what `printable` would drop."""
    return _CONTROLS.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


def one_line(text: str, limit: int = 200) -> str:
    line = " ".join(printable(text).split())
    return line if len(line) <= limit else line[: limit - 1] + "…"


def clip(text: str, limit: int) -> str:
    """Keep the start and, since that is where results are printed, more of the end."""
    if len(text) <= limit:
        return text
    head = limit // 3
    return f"{text[:head]}\n[… {len(text) - limit:,} characters left out …]\n{text[head - limit :]}"


def without_noise(output: str) -> str:
    """Mask timings, addresses and ids, so that the same failure reads the same twice."""
    return _NOISE.sub("#", output)


def fenced(text: str, language: str = "") -> str:
    """A Markdown code block that nothing inside it can close."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{text.rstrip()}\n{fence}"


def slug(name: str) -> str:
    """`name` as a file name or one part of a git ref. Only derived slugs contain `--`."""
    if re.fullmatch(r"\w+([.-]\w+)*", name, re.ASCII) and len(name) <= 64 and not name.endswith(".lock"):
        return name
    unaccented = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode()
    readable = "-".join(re.findall(r"\w+", unaccented.lower()))[:48].rstrip("-") or "loop"
    return f"{readable}--{digest(name)[:10]}"


def storable(value: Any) -> Any:
    """Through bytes, to replace half a surrogate pair, which JSON allows and nothing can store."""
    return json.loads(json.dumps(value, ensure_ascii=False).encode(errors="replace"))


def digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()


def folded(names: Iterable[str]) -> set[str]:
    """For names that GitHub compares without case."""
    return {name.casefold() for name in names}


def item_name(item_id: str) -> str:
    return f"#{item_id}" if item_id.isdigit() else one_line(item_id, 60)


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def listing(names: Sequence[str], most: int = 5) -> str:
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest


def figure(number: float, digits: int = 6) -> str:
    """Large numbers keep every whole digit: a size that falls by one byte must read differently."""
    return f"{number:,.0f}" if 10 ** (digits - 1) <= abs(number) < 1e15 else f"{number:.{digits}g}"


def money(usd: float) -> str:
    return f"${usd:.4f}" if 0 < usd < 0.01 else f"${usd:.2f}"


def duration(seconds: float) -> str:
    if seconds < 10:
        return f"{seconds:.1f}".removesuffix(".0") + "s"
    hours, rest = divmod(round(seconds), 3600)
    parts = zip((hours, *divmod(rest, 60)), "hms", strict=True)
    return "".join(f"{amount}{unit}" for amount, unit in parts if amount)
