"""`loopctl validate`, as someone with a faulty loop file meets it."""

import json
import time

import pytest

from tests.support.project import Project

CHECK = "verification: [{run: pytest}]\n"
GOAL = "goal: The tests pass.\n"
VALID = GOAL + CHECK


def faulty(text, line, column, *phrases):
    """`text`, then whichever required keys it lacks, has one problem: at this place, with these words."""
    for required in (GOAL, CHECK):
        if f"\n{required.split(':')[0]}:" not in f"\n{text}":
            text = f"{text.rstrip()}\n{required}"
    return text, line, column, phrases


ERRORS = {
    "misspelt": faulty("budget:\n  max_trns: 3", 2, 3, "did you mean `max_turns`?"),
    "misspelt required key": ("gaol: The tests pass.\n" + CHECK, 1, 1, ["did you mean `goal`?"]),
    "synonym": faulty("budget:\n  max_iterations: 3", 2, 3, "did you mean `max_turns`?"),
    "camel case": faulty("budget: {maxCostUsd: 3}", 1, 10, "`max_cost_usd`"),
    "too high": faulty("max_turns: 3", 1, 1, "belongs under `budget`"),
    "too high, and a synonym": faulty("max_iterations: 3", 1, 1, "`max_turns`", "under `budget`"),
    "too deep": faulty("budget:\n  tools: [bash]", 2, 3, "top level"),
    "the time of a run": faulty("budget: {timeout: 5m}", 1, 10, "`max_time`"),
    "a timeout at the top": faulty("timeout: 5m", 1, 1, "`max_time`", "under `budget`"),
    "unknown and empty": faulty("colour:", 1, 1, "unknown key `colour`", "`workspace`"),
    "the Python name of copy": faulty("workspace: {copy_files: a}", 1, 13, "did you mean `copy`?"),
    "doubled": faulty("budget:\n  max_turns: 3\n  max_turns: 30", 3, 3, "already set on line 2"),
    "zero": faulty("budget:\n  max_turns: 0", 2, 14, "more than zero"),
    "negative": faulty("budget: {max_cost_usd: -1}", 1, 24, "negative"),
    "infinite": faulty("budget: {max_cost_usd: .inf}", 1, 24, "not an amount"),
    "not a number": faulty("budget: {max_cost_usd: NaN}", 1, 24, "not an amount"),
    "decimal comma": faulty("budget:\n  max_cost_usd: $1,50", 2, 17, "ambiguous"),
    "decimal comma in braces": faulty("budget: {max_cost_usd: 1,50}", 1, 26, "comma"),
    "thousands or decimals": faulty("budget: {max_tokens: 500.000}", 1, 22, "whole number"),
    "true as a limit": faulty("budget: {max_turns: true}", 1, 21, "whole number"),
    "no unit": faulty("budget: {max_time: 30}", 1, 20, "`30m`"),
    "clock time": faulty("budget:\n  max_time: 8:00", 2, 13, "`8:00` is ambiguous"),
    "budget as a number": faulty("budget: 5", 1, 9, "mapping", "`max_cost_usd`"),
    "on": faulty("on: push", 1, 1, "unknown key `on`", "`trigger`"),
    "issue number": faulty("goal: Fix issue #12", 1, 17, "`#12`", "quotes"),
    "cron": faulty("trigger: */5 * * * *", 1, 10, "unquoted `*`", "quotes"),
    "at daily": faulty("trigger: @daily", 1, 10, "unquoted `@`", "quotes"),
    "glob": faulty("workspace:\n  editable: [*.md]", 2, 14, "unquoted `*`"),
    "glob like an alias": faulty("workspace:\n  editable: *_test", 2, 13, "unquoted `*`"),
    "negated pattern": faulty("workspace:\n  editable:\n    - !foo", 3, 7, "unquoted `!`"),
    "negated command": faulty("verification:\n  - run: ! grep -r TODO .", 2, 10, "unquoted `!`"),
    "shell test": faulty("verification:\n  - run: [ -f done ]", 2, 10, "unquoted `[`"),
    "shell test and more": faulty("verification:\n  - run: [ -f a ] && make", 2, 20, "unquoted `[`"),
    "colon in text": faulty("goal: Fix this: the build", 1, 15, "unquoted `: `"),
    "placeholder alone": faulty("goal: {{ date }}", 1, 7, "unquoted `{`"),
    "placeholder first": faulty("goal: {{ date }} is logged", 1, 18, "unquoted `{`"),
    "tab": faulty("budget:\n\tmax_turns: 3", 2, 1, "tabs"),
    "no-break space": faulty("budget:\n\xa0\xa0max_turns: 3", 2, 1, "no-break space"),
    "no-break space after a key": faulty("name:\xa0x", 1, 6, "U+00A0"),
    "code fence": faulty("```yaml\nmode: act", 1, 1, "code fence"),
    "open quote": faulty('goal: "The tests pass.', 1, 7, "never closed"),
    "open bracket": faulty("tools: [bash, search", 1, 8, "never closed"),
    "backslash": faulty('verification:\n  - run: "grep \\d x"', 2, 16, "single quotes"),
    "no space after the colon": faulty("mode: act\nname:x", 2, 1, "space after the colon"),
    "indentation": faulty("budget:\n    max_turns: 3\n  max_steps: 3", 3, 3, "indentation"),
    "two documents": (VALID + "---\n" + VALID, 4, 1, ["its own file"]),
    "empty file": ("# nothing yet\n", 1, 1, ["empty"]),
    "a list": ("- goal: x\n", 1, 1, ["must be a mapping"]),
    "no goal": (CHECK, 1, 1, ["`goal` is missing"]),
    "empty goal": faulty("mode: act\ngoal:", 2, 1, "`goal` is missing or empty"),
    "no checks": faulty("verification: []", 1, 15, "at least one check"),
    "check of no kind": faulty(
        "verification:\n  - pytest -q", 2, 5, "`run: COMMAND`, `agent: CRITERIA` or `human: QUESTION`"
    ),
    "check by a synonym": faulty("verification:\n  - criteria: It works.", 2, 5, "did you mean `agent`?"),
    "check of two kinds": faulty("verification:\n  - run: make\n    agent: Fine.", 3, 5, "one kind"),
    "option of another kind": faulty("verification:\n  - agent: Fine.\n    times: 2", 3, 5, "only `run`"),
    "empty item": faulty("tools:\n  - bash\n  -", 3, 4, "empty item"),
    "tool synonym": faulty("tools: [search, shell]", 1, 17, "did you mean `bash`?"),
    "tools with no brackets": faulty("tools: search, bash", 1, 8, "`[search, bash]`"),
    "memory as a switch": faulty("memory: false", 1, 9, "must be a path"),
    "absolute path": faulty("memory: /etc/notes.md", 1, 9, "relative"),
    "path outside": faulty("maker: {context: [a, ../b]}", 1, 22, "stay inside"),
    "path in git": faulty("workspace: {copy: ./.GIT/config}", 1, 19, "`.git`"),
    "broken pattern": faulty("workspace: {hidden: '!'}", 1, 21, "pattern"),
    "reserved parameter": faulty("model:\n  name: m\n  params: {n: 4}", 3, 12, "budget"),
    "reserved in the body": faulty("model:\n  name: m\n  params: {extra_body: {n: 4}}", 3, 11, "budget"),
    "dearer tier": faulty("model:\n  name: m\n  params: {service_tier: priority}", 3, 11, "`price`"),
    "loose parameter": faulty("model: {name: m, temperature: 0}", 1, 18, "under `params`"),
    "half a price": faulty("model:\n  name: m\n  price: {input: 1}", 3, 3, "`model.price.output`"),
    "undeclared input": faulty("goal: Fix {{ inputs.aera }}.\ninputs: {area: api}", 1, 11, "`area`?"),
    "unknown placeholder": faulty("goal: |\n  Fix it\n  by {{ today }}.", 3, 6, "unknown placeholder"),
    "placeholder in a command": faulty(
        "verification:\n  - run: pytest {{inputs.test-dir}}", 2, 17, "$LOOPCTL_INPUT_TEST_DIR"
    ),
    "inputs that collide": faulty("inputs: {a-b: 1, a_b: 2}", 1, 9, "LOOPCTL_INPUT_A_B"),
    "input name": faulty("inputs: {my area: 1}", 1, 10, "letters"),
}

WARNINGS = {
    "vague": faulty("goal: improve coverage", 1, 7, "nothing can verify"),
    "comparative": faulty("goal: Make the code better.", 1, 7, "nothing can verify"),
    "or true": faulty("verification:\n  - run: pytest || true", 2, 10, "cannot fail", "`|| true`"),
    "or echo": faulty("verification:\n  - run: pytest||echo failed", 2, 10, "cannot fail"),
    "exit 0": faulty("verification:\n  - run: set +e; pytest; exit 0", 2, 10, "`exit 0`"),
    "true": faulty("verification:\n  - run: true", 2, 10, "cannot fail"),
    "last line": faulty(
        "verification:\n  - run: |\n      pytest || :\n      echo done", 2, 10, "`echo done`"
    ),
    "background": faulty("verification:\n  - run: pytest &", 2, 10, "background"),
    "cut at a hash": faulty("goal: It is posted in #general", 1, 23, "`#general`"),
    "patterns with no brackets": faulty("workspace:\n  protected: a/, b/", 2, 14, "one path"),
}

SOUND = {
    "a number to reach": "goal: Improve coverage to 90%.\n" + CHECK,
    "an end state": "goal: Refactor the parser so that it has one entry point.\n" + CHECK,
    "comments": "goal: The tests pass. # 12 of them\nbudget:\n  max_turns: 3 #4 before\n" + CHECK,
    "quoted hash": "goal: 'Fix issue #12'\n" + CHECK,
    "other braces": "goal: 'It uses ${{ secrets.X }} and style={{color: red}}.'\n" + CHECK,
    "a trailing document marker": "---\n" + VALID + "---\n",
} | {
    command: GOAL + f"verification:\n  - run: {json.dumps(command)}\n"
    for command in (
        "false",
        "rm -f cache || true; pytest",
        "pytest && echo ok",
        "pytest || { echo failed; exit 1; }",
        "pytest\necho done",
        "grep -q '|| true' script.sh",
        'echo "$(cat result)" | grep -q ok',
        "docker inspect -f '{{.Id}}' app",
    )
}


@pytest.fixture(scope="module")
def problems_in(tmp_path_factory):
    """Every case above, validated by one command."""
    project = Project(tmp_path_factory.mktemp("cases"))
    texts = [case[0] for case in (ERRORS | WARNINGS).values()] + list(SOUND.values())
    for number, text in enumerate(texts):
        (project.root / f"{number:03}.yaml").write_text(text)
    files = json.loads(project.loopctl("validate", ".", "--json").stdout)
    return {text: file["problems"] for text, file in zip(texts, files, strict=True)}


@pytest.mark.parametrize("name", ERRORS | WARNINGS)
def test_one_mistake_is_one_problem_at_its_place_with_the_fix(problems_in, name):
    text, line, column, phrases = (ERRORS | WARNINGS)[name]
    [problem] = problems_in[text]
    assert problem["severity"] == ("error" if name in ERRORS else "warning")
    assert [phrase for phrase in phrases if phrase not in problem["message"]] == [], problem
    assert (problem["line"], problem["column"]) == (line, column), problem


@pytest.mark.parametrize("name", SOUND)
def test_a_sound_spec_has_no_problems(problems_in, name):
    assert problems_in[SOUND[name]] == []


def test_every_problem_is_shown_at_once_with_its_source_line(project):
    text = """\
        goal: Make {{ inputs.x }} pass.
        verification:
          - run: pytest || true
        budget:
          max_iterations: 15
          max_time: 0s
        """
    project.write({"bad.yaml": text, "good.yaml": VALID})
    done = project.loopctl("validate", "bad.yaml", "good.yaml")
    assert done.returncode == 2
    assert done.stdout.splitlines() == [
        "bad.yaml:1:12: error: `{{ inputs.x }}` is not a declared input: declare it under `inputs`",
        "   1 | goal: Make {{ inputs.x }} pass.",
        "     |            ^",
        "bad.yaml:3:10: warning: this check cannot fail, because it ends in `|| true`: "
        "let it exit non-zero until the goal is met",
        "   3 |   - run: pytest || true",
        "     |          ^",
        "bad.yaml:5:3: error: unknown key `max_iterations` in `budget`: did you mean `max_turns`?",
        "   5 |   max_iterations: 15",
        "     |   ^",
        "bad.yaml:6:13: error: `budget.max_time`: must be more than zero (zero does not mean unlimited)",
        "   6 |   max_time: 0s",
        "     |             ^",
        "good.yaml: ok",
        "",
        "3 errors and 1 warning in 2 files",
    ]


def test_warnings_fail_only_when_strict(project):
    spec = project.spec(goal="improve coverage")
    assert project.loopctl("validate", spec).returncode == 0
    assert project.loopctl("validate", spec, "--strict").returncode == 2


def test_a_folder_means_its_loop_files(project):
    others = ["loops/.old/c.yaml", "loops/a.replies.yaml", "loops/notes.md"]
    project.write({"loops/a.yaml": VALID, "loops/more/b.yml": VALID} | dict.fromkeys(others, "not a loop"))
    done = project.loopctl("validate", "--json")
    assert done.returncode == 0
    assert json.loads(done.stdout) == [
        {"file": file, "problems": [], "next_runs": []} for file in ("loops/a.yaml", "loops/more/b.yml")
    ]


def test_a_folder_with_no_loop_files_is_an_error(project):
    project.write({"loops/notes.md": "Soon."})
    done = project.loopctl("validate", "loops")
    assert done.returncode == 2
    assert "no loop files" in done.stderr


def test_annotations_are_escaped_and_stay_out_of_json(project):
    project.write({"a,b.yaml": VALID + "budget: {max_turns: 5%}"})
    actions = {"GITHUB_ACTIONS": "true"}
    annotation = "::error file=a%2Cb.yaml,line=3,col=21::`budget.max_turns`: `5%25` is not"
    assert f"\n{annotation}" in project.loopctl("validate", ".", env=actions).stdout
    done = project.loopctl("validate", ".", "--json", env=actions)
    assert len(json.loads(done.stdout)) == 1
    assert done.stderr.startswith(annotation)


def test_unreadable_and_oversized_files_are_refused_at_once(project):
    def bomb(first, level):
        return "\n".join(
            [f"a0: &a0 {first}", *(level(n, ", ".join([f"*a{n - 1}"] * 9)) for n in range(1, 12))]
        )

    refused = {
        "large": (VALID + "#" * 1_000_000, "over 1 MB"),
        "aliases": (bomb("[x]", lambda n, aliases: f"a{n}: &a{n} [{aliases}]"), "aliases"),
        "merges": (bomb("{x: y}", lambda n, aliases: f"a{n}: &a{n} {{<<: [{aliases}]}}"), "aliases"),
        "long aliases": (f"goal: &a {'x' * 500_000}\ntools: [{'*a, ' * 5000}]", "aliases"),
        "cycle": ("goal: &a [*a]", "aliases"),
        "deep": ("goal: " + "[" * 500_000, "levels deep"),
        "wide": ("tools: [" + "a," * 400_000 + "]", "too many"),
        "data": ("".join(f"key{number}: 1\n" for number in range(4000)), "is this a loop file?"),
        "latin": ("name: x\ngoal: caf\xe9", "not UTF-8"),
    }
    for name, (text, _) in refused.items():
        (project.root / name).write_text(text, encoding="latin-1")
    started = time.monotonic()
    done = project.loopctl("validate", "--json", "absent", *refused)
    assert time.monotonic() - started < 10
    messages = {file["file"]: str(file["problems"]) for file in json.loads(done.stdout)}
    assert "No such file" in messages["absent"]
    assert [name for name, (_, phrase) in refused.items() if phrase not in messages[name]] == []


def test_a_pasted_key_is_never_repeated(project):
    mistakes = [
        "model: {name: m, api_key_env: sk-ant-api03-Zx81Qw, max_output_tokens: 0}",
        "model:\n  name: m\n  api_key_env:\n    gsk_Zx81Qw7Lm2Np4Rt6Vb9Yc3",
        "model:\n  name: m\n  api_key: 'sk-Zx81Qw'",
        "model:\n  name: m\n  params: {api_key: Zx81Qw}",
        "model:\n  name: m\n  api_key_env: sk-Zx81Qw: oops",
        "workspace: {env: [NPM_TOKEN=Zx81Qw]}",
    ]
    project.write({f"{number}.yaml": VALID + text for number, text in enumerate(mistakes)})
    done = project.loopctl("validate", ".", env={"GITHUB_ACTIONS": "true"})
    assert done.returncode == 2
    assert ": ok" not in done.stdout
    assert "Zx81Qw" not in done.stdout + done.stderr


def test_text_from_a_spec_cannot_drive_the_terminal(project):
    project.write(
        {
            "raw\x1b[2J.yaml": VALID + "mode: \x1b]0;title\x07\x1b[31m",
            "escaped.yaml": VALID + 'mode: "\\e[31m\\n::error::x [bold]y[/bold]"',
        }
    )
    output = project.loopctl("validate", ".").stdout
    assert "2 errors" in output
    assert "[bold]y[/bold]" in output
    assert not [unsafe for unsafe in ("\x1b", "\x07", "\n::error") if unsafe in output]


def test_validating_imports_nothing_heavy(project):
    done = project.loopctl("validate", project.spec(), env={"PYTHONPROFILEIMPORTTIME": "1"})
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "yaml" in imported
    assert not imported & {"litellm", "git", "rich"}
