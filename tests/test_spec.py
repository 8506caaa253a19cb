"""What a loop file means once it is read."""

import subprocess
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from loopctl import text as wording
from loopctl.errors import UsageError
from loopctl.spec import values
from loopctl.spec.loader import SpecError, load_spec, parse_spec, review, spec_warnings
from loopctl.spec.models import Spec
from loopctl.spec.templates import fill

VALID = "goal: The tests pass.\nverification: [{run: pytest}]\n"
FULL = (Path(__file__).parent / "data" / "every-key.yaml").read_text()


def read(text, file="fix.yaml"):
    return parse_spec(text, Path(file))


def test_defaults():
    spec = read(VALID)
    assert (spec.name, spec.mode, spec.model, spec.tools) == ("fix", "act", None, ["read_file", "search"])
    assert list(spec.budget.model_dump().values()) == [20, 5, 50, 2.0, None, 3600, None, 3]
    assert spec.budget.daily_cap == 10


def test_shorthand_means_the_same_as_the_full_form():
    short = "goal: G\nmodel: m\ntools: bash\nmemory: ./m.md\nverification: {run: x}\nbudget:\nmaker:\n"
    full = "goal: G\nmodel: {name: m}\ntools: [bash]\nmemory: {file: m.md}\nverification: [{run: x}]\n"
    assert read(short) == read(full)


def test_an_empty_limit_counts_as_not_given():
    assert read(VALID + "budget:\n  max_cost_usd:\n  max_tokens: 2e5").budget.model_fields_set == {
        "max_tokens"
    }


def test_values_stay_as_typed():
    spec = read(
        "goal: no\nverification: [{run: false}]\nbudget: {max_cost_usd: 1e-3, max_turns: 010}\n"
        "inputs: {on: yes, at: 8:00, version: 1.10, zip: 01234, day: 2027-01-02, needed: , blank: ''}\n"
        "model: {name: m, params: {temperature: 1e-3, seed: 7, stop: ['1', no], logprobs: true}}"
    )
    assert (spec.goal, spec.verification[0].run) == ("no", "false")
    assert (spec.budget.max_cost_usd, spec.budget.max_turns) == (0.001, 10)
    assert list(spec.inputs.values()) == ["yes", "8:00", "1.10", "01234", "2027-01-02", None, ""]
    assert spec.model.params == {"temperature": 0.001, "seed": 7, "stop": ["1", "no"], "logprobs": True}


def test_anchors_and_merge_keys():
    checks = "[&a {run: a, times: 2}, &b {run: b, times: 3, hidden: yes}, {run: c, <<: [*a, *b]}]"
    merged = read(f"goal: G\nverification: {checks}").verification[2]
    assert (merged.run, merged.times, merged.hidden) == ("c", 2, True)


def test_a_file_saved_on_windows(tmp_path):
    path = tmp_path / "fix.yaml"
    path.write_text(FULL, encoding="utf-8-sig", newline="\r\n")
    assert load_spec(path) == read(FULL)


def test_patterns_that_git_would_never_match_are_anchored():
    spec = read(VALID + "workspace: {editable: [./src/, '!./src/gen', '*.md']}")
    assert spec.workspace.editable == ["/src/", "!/src/gen", "*.md"]


def test_a_spec_survives_being_stored():
    spec = read(FULL)
    assert Spec.model_validate_json(spec.model_dump_json()) == spec


def test_the_error_shows_every_error_and_warnings_come_apart():
    text = "goal: improve it\nverification: {run: x}\nmode: akt\nbudget: {max_turns: 0}"
    with pytest.raises(SpecError, match=r"(?s)fix.yaml:3:7: .*`act`.*fix.yaml:4:21: "):
        read(text)
    assert [warning.line for warning in spec_warnings(text, Path("fix.yaml"))] == [1]


@pytest.mark.parametrize(
    ("parse", "spellings", "value"),
    [
        (values.parse_duration, ["5400s", "90m", "1h30m", "1h 30min", "1.5 Hours", "1 hour, 30 mins"], 5400),
        (values.parse_money, ["1.5", "$1.50", "1.50 USD", "USD 1.50", "US$1.50", "1.50\xa0$", "15e-1"], 1.5),
        (values.parse_count, ["1100", "1_100", "1,100", "1.1k", "1.1e3", "1100.0"], 1100),
    ],
)
def test_spellings(parse, spellings, value):
    assert [parse(spelling) for spelling in spellings] == [value] * len(spellings)


@given(st.integers(1, 10**7))
def test_what_loopctl_prints_can_be_typed_back(number):
    assert values.parse_duration(wording.duration(number)) == number
    assert values.parse_money(wording.money(number / 100)) == number / 100


@given(st.text("0123456789.,_-+$ ehmsk", max_size=8))
@example("1e999")
@example("9" * 5000)
def test_a_limit_is_positive_and_finite_or_refused(text):
    for parse in (values.parse_duration, values.parse_money, values.parse_count):
        with suppress(ValueError):
            assert 0 < parse(text) < float("inf")


@given(
    st.integers(0, len(FULL)), st.integers(0, 30), st.text("\n\r\t :-#&*!|>'\"{}[],?%@\\a0\x85é", max_size=4)
)
def test_any_slip_gives_a_spec_or_an_error_within_the_file(at, length, typed):
    text = FULL[:at] + typed + FULL[at + length :]
    spec, problems = review(text, Path("fix.yaml"))
    assert (spec is None) == any(problem.severity == "error" for problem in problems)
    assert all(1 <= problem.line <= len(text.splitlines()) + 1 for problem in problems)


@pytest.mark.parametrize("name", ["fix-tests", "my_loop", "Nightly", "v1.2"])
def test_an_ordinary_name_is_its_own_slug(name):
    assert read(VALID, f"{name}.yaml").slug == name


@given(st.text("aA ./-_@{~é測", min_size=1) | st.text(min_size=1))
@example("main.lock")
@example("x" * 300)
def test_slugs_are_safe_and_distinct(name):
    def slug(name):
        return Spec.model_construct(name=name).slug

    assert subprocess.run(["git", "check-ref-format", f"refs/heads/loop/{slug(name)}/1"]).returncode == 0
    assert "/" not in slug(name) and len(slug(name)) <= 64
    assert slug(name) != slug(name + " ")
    assert slug(name) == name or slug(slug(name)) != slug(name)


def test_placeholders_fill_prose_and_paths_once():
    spec = read(
        "goal: Fix {{inputs.a}}, ${{ inputs.a }} and {{ '{{' }} x }}.\ninputs: {a: }\n"
        "budget: {max_tokens: 9}\n"
        "memory: log/{{ date }}.md\nverification: {run: \"docker inspect -f '{{.Id}}' x\"}"
    )
    filled = fill(spec, {"inputs": {"a": "{{ date }}"}, "date": "2027-01-02"})
    assert filled.goal == "Fix {{ date }}, ${{ inputs.a }} and {{ x }}."
    assert filled.memory.file == "log/2027-01-02.md"
    assert filled.verification == spec.verification
    assert filled.budget.model_fields_set == {"max_tokens"}


@pytest.mark.parametrize("value", ["../up", "/etc", ".git", "a\nb", None])
def test_a_filled_path_is_checked_again(value):
    spec = read(VALID + "inputs: {a: }\nmemory: '{{ inputs.a }}/log.md'")
    with pytest.raises(UsageError, match=r"memory\.file"):
        fill(spec, {"inputs": {"a": value}})
