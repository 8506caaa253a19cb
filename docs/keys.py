"""Prints docs/keys.md, from the models that read a loop file. `make schemas` runs it."""

import inspect

from pydantic.fields import FieldInfo

from loopctl.spec.explain import sections

INTRODUCTION = """\
# Every key

`make schemas` writes this from the code. [The loop file](spec.md) explains values and shorthand."""


def meaning(field: FieldInfo) -> str:
    text, _, default = (field.description or "").partition(" Default: ")
    value = field.default
    if field.is_required():
        default = "required"
    elif not default and not field.default_factory and value not in (None, "", [], {}):
        shown = ", ".join(value) if isinstance(value, list | dict) else str(value).lower().removesuffix(".0")
        default = f"`{shown}`"
    return f"{text} | {default.removesuffix('.')}".replace("<", "&lt;")


def title(place: tuple[str, ...]) -> str:
    keys = [step for step in place if not step.startswith("<")]
    kind = place[-1].strip("<>") if place and place[-1].startswith("<") else ""
    is_one_of_a_list = kind and keys[-1] in ("verification", "publish", "tools")
    return ".".join(keys) + (f": {kind}" if is_one_of_a_list else "") or "Top level"


def page() -> str:
    places = {}
    for place, section in sections().items():
        places.setdefault(section, []).append(place)
    parts = [INTRODUCTION]
    for section, found in places.items():
        first, *others = dict.fromkeys(map(title, sorted(found, key=lambda place: len(title(place)))))
        also = (
            f" Also under {', '.join(f'`{each}`' for each in others)}."
            if others and "price" not in first
            else ""
        )
        fields = zip(section.yaml_keys(), section.model_fields.values(), strict=True)
        rows = "\n".join(f"| `{key}` | {meaning(field)} |" for key, field in fields)
        parts += [
            f"## {first}",
            inspect.getdoc(section) + also,
            f"| key | meaning | default |\n|---|---|---|\n{rows}",
        ]
    return "\n\n".join(parts)


if __name__ == "__main__":
    print(page())
