"""pydantic's errors, reworded for someone looking at their YAML and placed on its lines."""

import re
from collections.abc import Iterator
from functools import cache
from typing import Annotated, get_args, get_origin

from pydantic import Tag
from pydantic_core import ErrorDetails

from loopctl.spec import suggest, syntax
from loopctl.spec.document import Document, Route
from loopctl.spec.models import Spec
from loopctl.spec.problems import Problem
from loopctl.spec.section import Section
from loopctl.spec.values import quoted

Place = tuple[str, ...]
"""The keys that lead to a section, with a tag such as `<run>` where there are several kinds."""

_MOST_ERRORS = 100
_EXPECTED = {
    "string_type": "text",
    "int_type": "a whole number",
    "float_type": "a single value",
    "bool_type": "`true` or `false`",
    "dict_type": "a mapping of `name: value`",
}
# At the top level these could stand for several keys; this is the likely one.
_STRAYS: dict[Place, Place] = {
    ("timeout",): ("budget", "max_time"),
    ("run",): ("verification", "<run>", "run"),
}
_NEED_SETTINGS = {"web_fetch": "web_fetch: [example.com]", "mcp": "mcp: {name: …, command: …, read: […]}"}
_EXAMPLES = {
    "goal": "say what is true when the work is done, as in `goal: The test suite passes.`",
    "verification": "a loop needs a check, such as `- run: pytest -q` or `- agent: CRITERIA`",
    "better": "say which way the number should go, `lower` or `higher`",
    "run": "a check is `run: COMMAND`, `agent: CRITERIA` or `human: QUESTION`",
}


def explain(errors: list[ErrorDetails], document: Document) -> list[Problem]:
    problems = []
    if len(errors) > _MOST_ERRORS:
        message = f"only {_MOST_ERRORS} of {len(errors):,} errors are shown: is this a loop file?"
        problems.append(Problem(1, 1, "error", message))
        errors = errors[:_MOST_ERRORS]
    # A misspelt or misplaced key is one mistake, although it also leaves a key missing.
    meant = {_meant(error["loc"]) for error in errors if error["type"] == "extra_forbidden"}
    for error in errors:
        route = error["loc"]
        if error["type"] == "missing" and _accounted_for(route, meant):
            continue
        about_key = error["type"] in ("missing", "extra_forbidden") or route[-1:] == ("[key]",)
        problems.append(Problem(*document.locate(route, key=about_key), "error", describe(error)))
    return problems


def describe(error: ErrorDetails) -> str:
    route, value = error["loc"], error["input"]
    subject = _name(_place(route))
    match error["type"]:
        case "extra_forbidden":
            return _unknown_key(route)
        case "missing":
            example = _EXAMPLES.get(str(route[-1]))
            return f"{subject} is missing or empty" + (f": {example}" if example else "")
        case _ if value is None:
            return f"{subject} has an empty item: fill it in or remove it"
        case "value_error":
            return f"{subject}: {error['ctx']['error']}"
        case "literal_error" if str(value) in _NEED_SETTINGS:
            return f"`{value}` needs settings, as in `{_NEED_SETTINGS[value]}`"
        case "literal_error":
            choices = re.findall("'(.+?)'", error["ctx"]["expected"])
            return f"{subject} {_not_a_choice(value, choices)}"
        case "model_type":
            keys = _listed(sections()[_place(route)].yaml_keys())
            return f"{subject} must be a mapping, not {_kind(value)}: its keys are {keys}"
        case "string_type":
            return f"{subject} must be text, not {_kind(value)}: {_why_not_text(value)}"
        case kind if kind in _EXPECTED:
            return f"{subject} must be {_EXPECTED[kind]}, not {_kind(value)}"
    return f"{subject}: {error['msg']}"


def _unknown_key(route: Route) -> str:
    place, key = _place(route[:-1]), str(route[-1])
    unknown = f"unknown key {quoted(key)}" + (f" in {_name(place)}" if place else "")
    meant = _meant(route)
    if key != key.strip():
        return f"{unknown}: a no-break space or the like is next to it; retype the spaces"
    if re.match(r"[\w-]+:", key):
        return f"{unknown}: put a space after the colon"
    if key[:1].isdigit():
        return f"{unknown}: inside braces a comma ends the value, so write numbers without one"
    if meant is None and "model" in place[-1:]:
        return f"{unknown}: request parameters go under `params`; the keys here are {_keys_at(place)}"
    if meant is None:
        return f"{unknown}: the keys here are {_keys_at(place)}"
    home, name = meant[:-1], meant[-1]
    guess = "" if name == key else f"did you mean `{name}`?"
    if home == place:
        return f"{unknown}: {guess}"
    if _untagged(home) == _untagged(place):
        kind, noun = home[-1].strip("<>"), "check" if place[0] == "verification" else "step"
        if name == kind:
            return f"{unknown}: {guess or f'a {noun} is of one kind, so start another with `- `'}"
        return f"{unknown}: only `{kind}` {noun}s have `{name}`"
    where = f"under {_name(home)}" if home else "at the top level, with no indentation"
    return f"{unknown}: {guess} It belongs {where}" if guess else f"{unknown}: it belongs {where}"


def _meant(route: Route) -> Place | None:
    """The key that an unknown one stands for. The same word elsewhere beats a lookalike here."""
    place, key = _place(route[:-1]), str(route[-1])
    if likely := _STRAYS.get((*place, key)):
        return likely
    siblings = [other for other in sections() if _untagged(other) == _untagged(place)]
    everywhere = [place, *siblings, *sorted(sections(), key=len)]
    for find, places in (
        (suggest.same_meaning, [place, *siblings]),
        (lambda word, keys: word if word in keys else None, everywhere),
        (suggest.closest, [place, *siblings]),
        (suggest.closest, [other for other in everywhere if len(other) < 2]),
    ):
        for candidate in places:
            if found := find(key, sections()[candidate].yaml_keys()):
                return (*candidate, found)
    return None


def _accounted_for(missing: Route, meant: set[Place | None]) -> bool:
    place = _place(missing)
    if place[-2:-1] == (f"<{place[-1]}>",):
        return any(key and key[:-2] == place[:-2] and key[-2:-1] == (f"<{key[-1]}>",) for key in meant)
    return place in meant


def _not_a_choice(value: object, choices: list[str]) -> str:
    advice = f"use {_listed(choices, 'or')}"
    if isinstance(value, str) and len(words := re.findall(r"\w+", value)) > 1 and {*words} <= {*choices}:
        advice = f"write a list, as in {quoted('[' + ', '.join(words) + ']')}"
    elif isinstance(value, str):
        advice = suggest.did_you_mean(value, choices) or advice
    return f"cannot be {_kind(value)}: {advice}"


def _why_not_text(value: object) -> str:
    if isinstance(value, dict):
        return "if the text has `: ` in it or starts with `{`, put it in quotes"
    return f"give one value. {syntax.needs_quotes('[')}"


def _kind(value: object) -> str:
    if isinstance(value, dict | list):
        return "a mapping" if isinstance(value, dict) else "a list"
    return quoted(value)


def _listed(words: list[str], conjunction: str = "and") -> str:
    *most, last = (f"`{word}`" for word in words)
    return f"{', '.join(most)} {conjunction} {last}" if most else last


def _keys_at(place: Place) -> str:
    return _listed(sections()[place].yaml_keys())


def _place(route: Route) -> Place:
    return tuple(step for step in route if isinstance(step, str) and step != "[key]")


def _untagged(place: Place) -> Place:
    return tuple(step for step in place if not step.startswith("<"))


def _name(place: Place) -> str:
    return quoted(".".join(_untagged(place))) if place else "a loop file"


@cache
def sections() -> dict[Place, type[Section]]:
    return dict(_find_sections(Spec, ()))


def _find_sections(annotation: object, place: Place) -> Iterator[tuple[Place, type[Section]]]:
    if isinstance(annotation, type) and issubclass(annotation, Section):
        yield place, annotation
        for key, field in zip(annotation.yaml_keys(), annotation.model_fields.values(), strict=True):
            yield from _find_sections(field.annotation, (*place, key))
        return
    arguments = get_args(annotation)
    if get_origin(annotation) is Annotated:
        place = (*place, *(note.tag for note in arguments if isinstance(note, Tag)))
    for argument in arguments:
        yield from _find_sections(argument, place)
