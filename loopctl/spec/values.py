"""Durations, money, counts and paths, as people type them.

The patterns are also published in the JSON schema, so they keep to what ECMAScript understands.
"""

import math
import re
from pathlib import PurePosixPath

from loopctl.text import one_line

_DECIMAL = r"(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)"
_GROUPED = r"[1-9][0-9]{0,2}(?:,[0-9]{3})+"
_EXPONENT = r"(?:[eE][-+]?[0-9]{1,3})?"
_SECONDS_IN = {
    unit: seconds
    for units, seconds in {
        "ms": 0.001,
        "s sec secs second seconds": 1,
        "m min mins minute minutes": 60,
        "h hr hrs hour hours": 3600,
        "d day days": 86_400,
        "w week weeks": 604_800,
    }.items()
    for unit in units.split()
}
_YEAR = 366 * 86_400


def any_case(*words: str) -> str:
    """A pattern for one of `words`. JSON Schema has no flag for ignoring case."""
    return "|".join(spelling for word in words for spelling in (word, word.title(), word.upper()))


DURATION = rf"(?:{_DECIMAL}\s?(?:{any_case(*_SECONDS_IN)}),?\s?)+"
MONEY = (
    rf"(?:(?:(?:US)?\$|USD|usd)\s?)?(\+?{_DECIMAL}{_EXPONENT}|{_GROUPED}\.[0-9]+)"
    rf"(?:\s?(?:\$|{any_case('usd', 'dollar', 'dollars')}))?"
)
COUNT = rf"\+?(?:[0-9]+(?:_[0-9]+)*(?:\.0{{1,2}})?|{_GROUPED}|{_DECIMAL}(?:[kKM]|[eE]\+?[0-9]{{1,2}}))"
YES, NO = ("true", "yes", "on"), ("false", "no", "off")


def quoted(text: object) -> str:
    """Someone's text, fit to be part of a message."""
    return f"`{one_line(str(text), 60)}`"


def parse_duration(text: str) -> float:
    """The seconds in `90s`, `1h30m` or `2 hours`."""
    text = _unsigned(text)
    if re.fullmatch(_DECIMAL, text):
        number = _positive(float(text))
        raise ValueError(f"{quoted(text)} needs a unit: write `{number:g}s`, `{number:g}m` or `{number:g}h`")
    if re.fullmatch(r"[0-9]+(:[0-9]+)+", text):
        raise ValueError(f"{quoted(text)} is ambiguous: write it with units, as in `1h30m` or `1m30s`")
    if not re.fullmatch(DURATION, text):
        raise ValueError(f"{quoted(text)} is not a duration such as `90s`, `5m`, `1h30m` or `2 hours`")
    parts = re.findall(rf"({_DECIMAL})\s?([a-z]+)", text.lower())
    seconds = sum(float(number) * _SECONDS_IN[unit] for number, unit in parts)
    if seconds > _YEAR:
        raise ValueError(f"{quoted(text)} is more than a year")
    return _positive(seconds)


def parse_money(text: str) -> float:
    """The US dollars in a limit such as `1.5`, `$1.50` or `1.50 USD`."""
    return _positive(parse_price(text))


def parse_price(text: str) -> float:
    """Like `parse_money`, but a price may be zero."""
    text = _unsigned(text)
    if match := re.fullmatch(MONEY, text):
        amount = float(match[1].replace(",", ""))
        if math.isfinite(amount):
            return amount
    if re.search("[0-9],[0-9]", text):
        raise ValueError(f"the comma in {quoted(text)} is ambiguous: write `1.50` or `1500`, with no comma")
    raise ValueError(f"{quoted(text)} is not an amount in US dollars such as `1.5`, `$1.50` or `1.50 USD`")


def parse_count(text: str) -> int:
    """The number in `15`, `200_000`, `200,000`, `200k` or `2e5`."""
    text = _unsigned(text)
    if re.fullmatch(COUNT, text):
        number = float(text.replace(",", "").lower().replace("k", "e3").replace("m", "e6"))
        if number.is_integer():
            return int(_positive(number))
    raise ValueError(f"{quoted(text)} is not a whole number such as `15` or `200_000`")


def parse_switch(text: str) -> bool:
    if not re.fullmatch(any_case(*YES, *NO), text):
        raise ValueError(f"{quoted(text)} is neither `true` nor `false`")
    return text.lower() in YES


def parse_path(text: str) -> str:
    """A path in the repository, relative to its root."""
    path = PurePosixPath(text)
    if re.match(r"/|~(/|$)|\$HOME\b|[A-Za-z]:[\\/]", text):
        raise ValueError(f"{quoted(text)} must be relative to the repository's root")
    if "\\" in text:
        raise ValueError(f"{quoted(text)} has a backslash: separate folders with `/`")
    if ".." in path.parts:
        raise ValueError(f"{quoted(text)} has `..`: paths start at the repository's root and stay inside it")
    if ".git" in map(str.lower, path.parts):
        raise ValueError(f"{quoted(text)} is inside `.git`, which belongs to git")
    if not path.parts:
        raise ValueError(f"{quoted(text)} is the repository itself: name something in it")
    return str(path)


def parse_pattern(text: str) -> str:
    """A gitignore-style pattern. git would take `./src` and `../src` and never match them."""
    if ".." in text.removeprefix("!").split("/"):
        raise ValueError(f"{quoted(text)} has `..`: patterns start at the repository's root")
    if re.search(r"\\(\w|$)", text):
        raise ValueError(f"{quoted(text)} has a backslash: separate folders with `/`")
    pattern = re.sub(r"^(!?)\./", r"\1/", "*" if text in (".", "./", "/") else text)
    # pathspec is slow to import, and only these characters can trouble it.
    if re.search(r"[!\[#\\]", pattern) and not _compiles(pattern):
        raise ValueError(f"{quoted(text)} is not a gitignore-style pattern that can match a file")
    return pattern


def _compiles(pattern: str) -> bool:
    from pathspec import GitIgnoreSpec

    try:
        return any(rule.include is not None for rule in GitIgnoreSpec.from_lines([pattern]).patterns)
    except (ValueError, re.error):
        return False


def _unsigned(text: str) -> str:
    text = " ".join(text.split())
    if re.match(r"\$?-\$?[0-9.]", text):
        raise ValueError(f"{quoted(text)} is negative")
    return text


def _positive(number: float) -> float:
    if number == 0:
        raise ValueError("must be more than zero (zero does not mean unlimited)")
    return number
