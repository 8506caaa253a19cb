"""The `metric` check."""

import re
from typing import Annotated, Literal

from pydantic import AfterValidator, BeforeValidator, Field, WithJsonSchema

from loopctl.spec.fields import Command, Name, Seconds
from loopctl.spec.section import Section
from loopctl.spec.values import quoted

_UNSIGNED = r"(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]{1,3})?"
NUMBER = rf"[-+]?{_UNSIGNED}(?: ?%)?"


def _written_as(pattern: str, wanted: str) -> BeforeValidator:
    def read(value: object) -> object:
        if isinstance(value, str) and not re.fullmatch(pattern, value):
            raise ValueError(f"{quoted(value)} is not {wanted}")
        return float(value.rstrip(" %")) if isinstance(value, str) else value

    return BeforeValidator(read)


def _finds_one_number(pattern: str) -> str:
    try:
        groups = re.compile(pattern).groups
    except re.error as error:
        raise ValueError(f"is not a regular expression: {error}") from None
    if groups > 1:
        raise ValueError("has several groups: keep the one around the number, and write the others `(?:…)`")
    return pattern


Target = Annotated[
    float,
    _written_as(NUMBER, "a number such as `90` or `0.25`, in the metric's own unit"),
    WithJsonSchema({"type": ["number", "string"], "pattern": f"^{NUMBER}$"}),
]
Gain = Annotated[
    float,
    _written_as(_UNSIGNED, "an amount such as `0.5`, in the metric's own unit"),
    WithJsonSchema({"type": ["number", "string"], "pattern": f"^{_UNSIGNED}$", "minimum": 0}),
]


class MetricCheck(Section):
    """Passes when a command's number beats the best so far."""

    metric: Command = Field(description="A command that prints the number.")
    better: Literal["lower", "higher"] = Field(description="Which way is better.")
    name: Name | None = Field(default=None, description="What to call this check. Default: the command.")
    target: Target | None = Field(
        default=None, description="The run is done at this number. Default: go on until the budget ends."
    )
    min_gain: Gain = Field(default=0.0, description="The smallest gain worth keeping, in the metric's unit.")
    pattern: Annotated[Name, AfterValidator(_finds_one_number)] | None = Field(
        default=None, description="A regular expression that finds the number. Default: the last line is it."
    )
    timeout: Seconds = Field(default=600.0, description="How long one measurement may take. Default: 10m.")

    def gain(self, before: float, after: float) -> float:
        return after - before if self.better == "higher" else before - after

    def is_on_target(self, value: float) -> bool:
        return self.target is not None and self.gain(self.target, value) >= 0
