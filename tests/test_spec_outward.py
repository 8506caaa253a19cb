"""The keys for queues, GitHub, publishing and handing over."""

import json
from pathlib import Path

import pytest
import yaml
from jsonschema import Draft202012Validator

from loopctl.spec.loader import parse_spec
from loopctl.spec.schema import loop_schema

START = "goal: Every issue has an owner.\n"
REVIEWED = START + "verification: {agent: It fits.}\n"
NIGHTLY = 'trigger: {schedule: "@daily"}\n'
SCHEMA = Draft202012Validator(loop_schema())


@pytest.mark.parametrize(
    "forms",
    [
        (
            "publish: pull_request",
            "publish: [pull_request]",
            "publish:\n- pull_request:",
            "publish: {pull_request: true}",
        ),
        ("publish: notify", "publish: {notify: }", "publish: {notify: LOOPCTL_NOTIFY}"),
        ("publish: {notify: CHAT}", "publish: {notify: $CHAT}", "publish:\n- notify: ${CHAT}"),
        (
            "handoff: [notify, draft_pr]",
            "handoff: {notify: true, draft_pr: yes}",
            "handoff: [{notify: }, draft_pr]",
        ),
        ("items: {github_issues: }", "items: {github_issues: {}}", "items: {github_issues: {state: open}}"),
        (
            "items: {github_pulls: {labels: a, head: 'u:b'}}",
            "items: {github_pulls: {labels: [a], head: 'u:b'}}",
        ),
        ("tools: {github: {assign: ana}}", "tools: [{github: {assign: ['@ana']}}]"),
        ("trigger: {schedule: '@daily'}", "trigger:\n  schedule: 0 0 * * *"),
    ],
    ids=lambda forms: forms[0],
)
def test_shorthands_mean_the_same_to_the_loader_and_suit_the_schema(forms):
    first, *others = (parse_spec(REVIEWED + form, Path("loop.yaml")) for form in forms)
    assert all(other.model_dump() == first.model_dump() for other in others)
    assert [form for form in forms if not SCHEMA.is_valid(yaml.safe_load(REVIEWED + form))] == []


def test_the_sample_of_every_key_is_sound():
    text = (Path(__file__).parent / "data" / "queue-keys.yaml").read_text()
    SCHEMA.validate(yaml.safe_load(text))
    assert parse_spec(text, Path("loop.yaml")).github.comment == 2


@pytest.mark.parametrize(
    ("text", "severity", "phrase"),
    [
        (
            START + NIGHTLY + "verification: {run: 'pytest || true'}\npublish: pull_request",
            "error",
            "could refuse",
        ),
        (
            START + NIGHTLY + "verification: {run: pytest}\ntools: github_mcp",
            "error",
            "no check reads those writes",
        ),
        (START + "verification: {run: pytest}\ntools: github_mcp", "warning", "no check reads those writes"),
        (REVIEWED + "publish: {merge: main}", "error", "needs a `human` check"),
        (REVIEWED + "publish: {notify: 'slack://T0/B0/secret'}", "error", "environment variable"),
        (REVIEWED + "items: {run: ls, github_issues: }", "error", "needs one of"),
        (REVIEWED + "trigger: {schedule: '61 * * * *'}", "error", "not a cron schedule"),
        (REVIEWED + "trigger: {schedule: '@daily', timezone: Berlin}", "error", "not a time zone"),
        (REVIEWED + "triage: {agent: Sort., routes: {a: wrok}}", "error", "a route is"),
        (REVIEWED + "triage: {agent: Sort., routes: {a: gone.yaml}}", "error", "gone.yaml"),
        (REVIEWED + NIGHTLY + "triage: {agent: Sort., routes: {a: ungated.yaml}}", "error", "no check reads"),
        (REVIEWED + "maker: {instructions: 'See {{ item.title }}.'}", "warning", "no `items`"),
        (REVIEWED + "items: {run: ls}\nmemory: 'log/{{ item.id }}.md'", "error", "one memory"),
        (REVIEWED + "items: {run: ls}\nmaker: {run: 'echo {{ item.id }}'}", "error", "$LOOPCTL_ITEM_ID"),
    ],
)
def test_validate_names_the_problem(project, text, severity, phrase):
    project.write({"loop.yaml": text, "ungated.yaml": START + "verification: {run: ls x}\ntools: github_mcp"})
    done = project.loopctl("validate", "loop.yaml", "--json")
    problems = json.loads(done.stdout)[0]["problems"]
    assert any(each["severity"] == severity and phrase in each["message"] for each in problems), problems
    assert done.returncode == (2 if severity == "error" else 0)
    assert "secret" not in done.stdout
