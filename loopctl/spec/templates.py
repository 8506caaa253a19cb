"""Placeholders such as `{{ inputs.area }}`. They fill prose and paths, and never commands."""

import re
from collections.abc import Callable, Collection, Iterator, Mapping

from pydantic import ValidationError

from loopctl.errors import UsageError
from loopctl.spec.explain import describe
from loopctl.spec.fields import Role
from loopctl.spec.models import Spec, input_variable, item_variable
from loopctl.spec.suggest import did_you_mean
from loopctl.spec.values import quoted

_NAMESPACES = ("inputs", "item", "event", "date")
_BRACES = re.compile(r"""(?P<dollar>\$?)\{\{(?:\s*(?P<escape>'\{\{'|"\{\{")\s*|(?P<name>[^{}]*))\}\}""")


def fill(spec: Spec, values: Mapping[str, object]) -> Spec:
    """Fill from `values`, such as {"inputs": {"area": "api"}, "date": "2027-01-02"}, in one pass."""

    def look_up(name: str) -> str:
        if _namespace(name) == "item" and "item" not in values:
            return f"<{name}>"  # the spec as a whole, before there is an item
        value: object = values
        for step in name.split("."):
            value = value.get(step) if isinstance(value, Mapping) else None
        if value is None and _namespace(name) == "event":
            return f"<no {name}>"  # events differ, and a manual run has none
        if value is None:
            raise ValueError(f"{_shown(name)} has no value")
        return ", ".join(map(str, value)) if isinstance(value, list) else str(value)

    def visit(role: Role, text: str) -> str:
        return _substitute(text, look_up) if role in ("prose", "path") else text

    # Validating again holds the filled paths to the same rules as typed ones.
    try:
        return Spec.model_validate(spec.model_dump(exclude_unset=True), context=visit)
    except ValidationError as error:
        reasons = "; ".join(map(describe, error.errors()))
        raise UsageError(f"cannot fill in the placeholders: {reasons}") from None


def mistakes(role: Role, text: str, inputs: Collection[str]) -> Iterator[tuple[str, str]]:
    """Each placeholder that cannot be filled where it stands, as typed, and why."""
    for match in _BRACES.finditer(text):
        name = (match["name"] or "").strip()
        if role in ("prose", "path"):
            reason = _why_unknown(name, inputs) if _is_placeholder(match) else None
        else:
            reason = _why_misplaced(name, role) if _namespace(name) in _NAMESPACES else None
        if reason:
            yield match[0], reason


def _substitute(text: str, look_up: Callable[[str], str]) -> str:
    def replace(match: re.Match[str]) -> str:
        if match["escape"]:
            return match["dollar"] + "{{"
        return look_up(match["name"].strip()) if _is_placeholder(match) else match[0]

    return _BRACES.sub(replace, text)


def _is_placeholder(match: re.Match[str]) -> bool:
    """GitHub's `${{ x }}` and code such as `style={{color: red}}` are just text."""
    name = (match["name"] or "").strip()
    return not match["dollar"] and (_namespace(name) in _NAMESPACES or bool(re.fullmatch(r"\w[\w.-]*", name)))


def _namespace(name: str) -> str:
    return re.split(r"\W", name, maxsplit=1)[0]


def _why_unknown(name: str, inputs: Collection[str]) -> str | None:
    known = ["date", *(f"inputs.{declared}" for declared in inputs)]
    if name in known or re.fullmatch(r"(item|event)(\.[\w-]+)+", name):
        return None
    if match := re.fullmatch(r"inputs\.([\w-]+)", name):
        advice = did_you_mean(match[1], inputs) or "declare it under `inputs`"
        return f"{_shown(name)} is not a declared input: {advice}"
    advice = did_you_mean(f"inputs.{name}" if name in inputs else name, known) or (
        "use `{{ inputs.NAME }}`, `{{ item.NAME }}`, `{{ event.NAME }}` or `{{ date }}`, "
        "or write `{{ '{{' }}` for literal braces"
    )
    return f"unknown placeholder {_shown(name)}: {advice}"


def _why_misplaced(name: str, role: Role) -> str:
    if role != "command":
        return f"{_shown(name)} is not filled here: placeholders work in prose and paths only"
    field = name.partition(".")[2] or "NAME"
    variable = item_variable(field) if _namespace(name) == "item" else input_variable(field)
    instead = {"date": "$(date +%F)", "event": "$LOOPCTL_EVENT"}.get(_namespace(name), f"${variable}")
    return f'{_shown(name)} is not filled in commands, where a value could run as shell code: use "{instead}"'


def _shown(name: str) -> str:
    return quoted(f"{{{{ {name} }}}}")
