"""The kinds of value in a loop file: how each is read, and how the JSON schema describes that.

YAML's own guesses (`on` is true, `8:00` is 480, `1.10` is 1.1) are never made. Every scalar arrives as
the text that was typed, and its field decides what it means.
"""

import math
import re
from collections.abc import Callable
from typing import Annotated, Any, Literal, TypeVar

from pydantic import (
    AfterValidator,
    BeforeValidator,
    GetJsonSchemaHandler,
    GetPydanticSchema,
    JsonValue,
    ValidationInfo,
    WithJsonSchema,
)
from pydantic.json_schema import JsonSchemaValue

from loopctl.spec import values
from loopctl.spec.document import Scalar
from loopctl.spec.values import quoted
from loopctl.text import printable

T = TypeVar("T")

Role = Literal["prose", "path", "command", "literal"]
TextVisitor = Callable[[Role, str], str]
"""Given as the validation context, it sees each text, and may replace it or raise ValueError."""

_VARIABLE = "[A-Za-z_][A-Za-z0-9_]*"
_INPUT_NAME = "[A-Za-z_][A-Za-z0-9_-]*"
_URL = r"https?://[^\s/]\S*"
_REPO = r"\w[\w.-]*/\.?\w[\w.-]*"
_LOGIN = r"@?\w[\w-]*(\[bot\])?"
_BRANCH = r"(?!.*\.\.)\w[^\s~^:?*\[\\]*"
_ANY_SCALAR = ["string", "number", "boolean"]


def also_accepts(shorthand: Callable[[JsonSchemaValue], JsonSchemaValue]) -> GetPydanticSchema:
    """Publish a shorthand, which is worked out from the schema of the full form."""

    def describe(core_schema: Any, handler: GetJsonSchemaHandler) -> JsonSchemaValue:
        full = handler(core_schema)
        return {"anyOf": [full, shorthand(full)]}

    return GetPydanticSchema(get_pydantic_json_schema=describe)


def _schema(types: str | list[str], pattern: str, **keywords: object) -> WithJsonSchema:
    return WithJsonSchema({"type": types, "pattern": f"^(?:{pattern})$", **keywords})


def _parsed_by(parse: Callable[[str], object]) -> BeforeValidator:
    """Numbers pass as they are: they come from code, or from a spec that was already read."""

    def read(value: object) -> object:
        return parse(value) if isinstance(value, str) else value

    return BeforeValidator(read)


def _text(role: Role, *, may_be_blank: bool = False) -> BeforeValidator:
    def read(value: object, info: ValidationInfo) -> object:
        if not isinstance(value, str):
            return value
        text: str = info.context(role, value) if info.context else value
        if "\0" in text:
            raise ValueError("has a NUL character")
        if not (may_be_blank or text.strip()):
            raise ValueError("is empty")
        return str(text) if may_be_blank else text.strip()

    return BeforeValidator(read)


def _not_a_switch(wanted: str) -> BeforeValidator:
    """`memory: false` does not mean a file called "false"."""

    def check(value: object) -> object:
        if isinstance(value, Scalar) and value.is_bare and value.lower() in ("true", "false"):
            raise ValueError(f"must be {wanted}, not {quoted(value)}")
        return value

    return BeforeValidator(check)


def _single_line(text: str) -> str:
    if "\n" in text or printable(text) != text:
        raise ValueError("must be one line, with no control characters")
    return text


def _matching(pattern: str, complaint: str) -> AfterValidator:
    def check(text: str) -> str:
        if not re.fullmatch(pattern, text):
            raise ValueError(complaint)
        return text

    return AfterValidator(check)


def shaped(pattern: str, complaint: str) -> GetPydanticSchema:
    """Text that matches `pattern`, in the loader and in the schema."""
    kind = Annotated[str, _matching(pattern, complaint), _schema("string", pattern)]
    return GetPydanticSchema(lambda _source, handler: handler.generate_schema(kind))


def _as_json(value: object) -> object:
    """Where no field says what a value means, read it as YAML 1.2 does."""
    if isinstance(value, dict):
        return {str(key): _as_json(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_as_json(item) for item in value]
    if not isinstance(value, Scalar):
        return value
    if value.is_bare:
        if re.fullmatch(values.any_case("true", "false"), value):
            return value.lower() == "true"
        if re.fullmatch(r"[-+]?[0-9]+", value):
            return int(value)
        if re.fullmatch(r"[-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]+)?|[-+]?\.(?i:inf|nan)", value):
            if value[-1].isalpha() or not math.isfinite(float(value)):
                raise ValueError(f"{quoted(value)} is not a finite number")
            return float(value)
    return str(value)


_NOT_BLANK = WithJsonSchema({"type": _ANY_SCALAR, "pattern": r"\S"})
_PATH = WithJsonSchema({"type": ["string", "number"], "pattern": r"\S"})
_ONE_LINE = AfterValidator(_single_line)
_NOT_ZERO = "(?=[^eE]*[1-9])"

Prose = Annotated[str, _text("prose"), _NOT_BLANK]
OptionalProse = Annotated[str, _text("prose", may_be_blank=True), WithJsonSchema({"type": _ANY_SCALAR})]
Command = Annotated[str, _text("command"), _NOT_BLANK]
Name = Annotated[str, _text("literal"), _ONE_LINE, _NOT_BLANK]
Verbatim = Annotated[str, _text("literal", may_be_blank=True), WithJsonSchema({"type": _ANY_SCALAR})]
_PathText = Annotated[str, _text("path"), _not_a_switch("a path"), _ONE_LINE]
RepoPath = Annotated[_PathText, AfterValidator(values.parse_path), _PATH]
Pattern = Annotated[_PathText, AfterValidator(values.parse_pattern), _PATH]
Url = Annotated[str, _matching(_URL, "must start with `http://` or `https://`"), _schema("string", _URL)]
Variable = Annotated[
    str,
    _not_a_switch("the name of a variable"),
    # The text may be a pasted secret, so it is not repeated.
    _matching(_VARIABLE, "takes only the name of an environment variable, with no `$` and never its value"),
    _schema("string", _VARIABLE),
]
InputName = Annotated[
    str,
    _matching(_INPUT_NAME, "an input's name starts with a letter and has only letters, digits, `_` and `-`"),
    _schema("string", _INPUT_NAME),
]
Repo = Annotated[str, _matching(_REPO, "must be `owner/name`"), _schema("string", _REPO)]
Login = Annotated[
    str,
    _matching(_LOGIN, "must be a GitHub user's name"),
    AfterValidator(lambda login: login.removeprefix("@")),
    _schema(["string", "integer"], _LOGIN),
]
Branch = Annotated[
    str,
    _not_a_switch("the name of a branch"),
    _matching(_BRANCH, "must be the name of a branch"),
    _schema(["string", "number"], _BRANCH, minimum=0),
]
Json = Annotated[JsonValue, BeforeValidator(_as_json), WithJsonSchema({})]

Switch = Annotated[
    bool,
    _parsed_by(values.parse_switch),
    _schema(["boolean", "string"], values.any_case(*values.YES, *values.NO)),
]
Count = Annotated[
    int, _parsed_by(values.parse_count), _schema(["integer", "string"], _NOT_ZERO + values.COUNT, minimum=1)
]
Seconds = Annotated[
    float, _parsed_by(values.parse_duration), _schema("string", "(?=.*[1-9])" + values.DURATION)
]
Money = Annotated[
    float,
    _parsed_by(values.parse_money),
    _schema(["number", "string"], _NOT_ZERO + values.MONEY, exclusiveMinimum=0),
]
Rate = Annotated[
    float, _parsed_by(values.parse_price), _schema(["number", "string"], values.MONEY, minimum=0)
]

Many = Annotated[
    list[T],
    BeforeValidator(lambda value: value if isinstance(value, list) else [value]),
    also_accepts(lambda array: array["items"]),
]
"""A list, or a single value standing for a list of one."""


def text_stands_for(key: str) -> BeforeValidator:
    """Let a mapping be written as just the value of its main key."""
    return BeforeValidator(lambda value: {key: value} if isinstance(value, str) else value)


MAY_BE_A_NAME = also_accepts(lambda _: _NOT_BLANK.json_schema or {})
MAY_BE_A_PATH = also_accepts(lambda _: _PATH.json_schema or {})
