"""The published schemas and the reference say what the loader does."""

import json
from pathlib import Path

import pytest
import yaml
from jsonschema import Draft202012Validator

from loopctl.spec.loader import review
from loopctl.spec.schema import loop_schema
from tests.support.project import ROOT

SCHEMA = loop_schema()
FULL = yaml.safe_load((Path(__file__).parent / "data" / "every-key.yaml").read_text())
KEYS = [
    (key, described)
    for section in (SCHEMA, *SCHEMA["$defs"].values())
    for key, described in section.get("properties", {}).items()
]
SHAPES = [
    *(None, True, 0, 3, -1, 1.5, "", " ", "word", "two words", "yes", "3", "0", "1,000", "2k", "$1.50", "$0"),
    *("$1,50", "5m", "0s", "2 Hours", "8:00", "bash", "none", [], ["bash"], [None], [["a"]], {}),
    *({"run": "x"}, {"agent": "x"}, {"run": "x", "agent": "x"}, {"name": "x"}, {"n": 2}, {"a b": None}),
]


def routes(value, route=()):
    children = (
        value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    )
    for step, child in children:
        yield (*route, step)
        yield from routes(child, (*route, step))


def spec_with(route, shape):
    """The smallest spec that has `shape` at `route`."""

    def along(value, route):
        if not route:
            return shape
        step, *rest = route
        if isinstance(value, list):
            return [along(value[step], rest)]
        required = {key: value[key] for key in ("name", "run", "agent", "input", "output") if key in value}
        return required | {step: along(value[step], rest)}

    return {"goal": "G", "verification": {"run": "x"}} | along(FULL, route)


@pytest.mark.parametrize("name", ["loop", "receipt"])
def test_the_committed_schema_is_current(project, name):
    printed = project.loopctl("schema", name).stdout
    Draft202012Validator.check_schema(json.loads(printed))
    assert printed == (ROOT / "schemas" / f"{name}.schema.json").read_text(), "run `make schemas`"


@pytest.mark.parametrize("section", FULL)
def test_the_schema_accepts_exactly_the_shapes_that_the_loader_does(section):
    validator = Draft202012Validator(SCHEMA)
    disagreements = []
    for route in routes({section: FULL[section]}):
        for shape in SHAPES:
            data = spec_with(route, shape)
            spec, _ = review(json.dumps(data), Path("fix.yaml"))
            if validator.is_valid(data) != (spec is not None):
                disagreements.append((route, shape))
    assert disagreements == []


def test_every_key_is_described_and_sampled():
    others = [[*yaml.safe_load_all(path.read_text())] for path in (ROOT / "tests/data").glob("*-keys.yaml")]
    sampled = {route[-1] for route in routes([FULL, others])} | {"github_pulls", "head"}  # one source a file
    assert [key for key, described in KEYS if not described.get("description")] == []
    assert {key for key, _ in KEYS} <= sampled
