"""`loopctl init`."""

import json
import re

import pytest
import yaml

from tests.support.project import FIX, ROOT

TEMPLATES = sorted(path.stem for path in (ROOT / "loops").glob("*.yaml"))


def written(project, *args, **env):
    done = project.loopctl("init", *args, "--json", env=env)
    assert done.returncode == 0, done.stderr
    return yaml.safe_load((project.root / json.loads(done.stdout)["file"]).read_text())


def test_it_lists_every_shipped_loop_in_a_line_that_fits(project):
    listed = json.loads(project.loopctl("init", "--json").stdout)
    assert [each["name"] for each in listed] == TEMPLATES
    assert all(re.fullmatch(r"[A-Z].*\.", each["summary"]) for each in listed)
    assert max(map(len, project.loopctl("init").stdout.splitlines())) <= 80


def test_every_template_is_valid_as_written_and_the_unattended_ones_only_observe(broken):
    broken.commit({"AGENTS.md": "Be brief.", "Cargo.toml": ""})
    broken.git("remote", "add", "origin", "git@github.com:acme/shop.git")
    specs = {
        name: written(broken, name, "--model", "openai/x", TZ="Asia/Tokyo")
        for name in sorted(TEMPLATES, key=lambda name: name == "auto-fix")
    }
    assert broken.loopctl("validate", "--strict").returncode == 0
    for name, spec in specs.items():
        assert spec.get("mode") == "observe" or not {"trigger", "publish"} & spec.keys(), name
    assert (
        specs["triage"]["trigger"]["timezone"] == specs["daily-report"]["trigger"]["timezone"] == "Asia/Tokyo"
    )
    assert (specs["fix-tests"].get("mode"), specs["fix-tests"]["maker"]) == (None, {"context": ["AGENTS.md"]})
    assert specs["lint"]["verification"] == [{"run": "cargo fmt --all --check"}]
    text = (broken.root / "loops/triage.yaml").read_text()
    assert "acme/shop" in text
    schema = broken.root / "loops" / re.match(r"# yaml-language-server: \$schema=(.*)", text)[1]
    assert schema.read_text() == (ROOT / "schemas/loop.schema.json").read_text()


@pytest.mark.parametrize(
    ("files", "command"),
    [
        ({"package.json": '\ufeff{"scripts": {"test": "jest"}}', "pnpm-lock.yaml": ""}, "pnpm test"),
        ({"package.json": '{"scripts": {"test": "node --test"}}', "tests/test_tool.py": ""}, "npm test"),
        ({"package.json": "[", "Makefile": "check: all"}, "make check"),
        ({"Cargo.toml": "[workspace]"}, "cargo test --workspace"),
        ({"go.mod": ""}, "go test ./..."),
        ({"pyproject.toml": "", "uv.lock": ""}, "uv run pytest -q"),
        ({"setup.py": "", ".venv/bin/python": "", ".venv/bin/pytest": ""}, ".venv/bin/pytest -q"),
        ({"tests/test_a.py": "", "venv/bin/python": ""}, "venv/bin/python3 -m unittest discover -s tests"),
    ],
)
def test_it_finds_the_test_command(project, files, command):
    project.write(files)
    assert written(project, "fix-tests")["verification"] == [{"run": command}]


def test_it_says_what_it_could_not_find_and_never_overwrites(project):
    project.write({"loops/label-minor.yaml": "mine"})
    said = project.loopctl("init", "auto-fix").stdout
    assert "No tests were found" in said and "no GitHub remote" in said
    assert (project.root / "loops/label-minor.yaml").read_text() == "mine"
    before = project.checkout_state()
    again = project.loopctl("init", "auto-fix", "--model", "other")
    assert (again.returncode, "exists" in again.stderr, project.checkout_state()) == (2, True, before)
    assert "did you mean `triage`?" in project.loopctl("init", "triag").stderr


def test_it_looks_for_the_files_that_a_template_works_on(project):
    assert "Write TODO.md" in project.loopctl("init", "backlog", "-o", "first.yaml").stdout
    assert "no tests/ folder" in project.loopctl("init", "coverage").stdout
    project.write({"prd.json": "{}"})
    assert written(project, "backlog")["inputs"] == {"list": "prd.json"}


def test_what_it_says_to_type_next_is_a_first_observed_run(broken):
    said = broken.loopctl("init", "fix-tests", "--model", broken.script([FIX, "Done."])).stdout
    doctor, run = (line.split() for line in re.findall("loopctl (.*)", said))
    assert "Ready." in broken.loopctl(*doctor).stdout
    receipt = broken.receipt(*run)
    assert (receipt["outcome"], receipt["observed"], receipt["base"]["uncommitted"]) == ("done", True, [])


def test_a_loops_name_in_place_of_its_file_leads_to_the_file(project):
    project.loopctl("init", "fix-tests")
    assert "did you mean `loops/fix-tests.yaml`?" in project.loopctl("run", "fix-tests").stderr


def test_it_names_the_inputs_and_the_install_that_is_missing(project):
    project.write({"package.json": '{"scripts": {"test": "tape"}, "devDependencies": {"tape": "5"}}'})
    assert "pull=1" in project.loopctl("init", "watch-pr").stdout
    assert "Run `npm install`" in project.loopctl("init", "fix-tests").stdout
    project.write({"node_modules/tape/index.js": ""})
    assert "npm install" not in project.loopctl("init", "fix-flaky").stdout
