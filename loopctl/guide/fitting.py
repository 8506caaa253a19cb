"""A shipped loop, rewritten for one repository. It is edited as text, so that its comments survive."""

import json
import os
import re
from dataclasses import dataclass, field
from pathlib import Path

import yaml

from loopctl.adapters.github import repository_at
from loopctl.errors import UsageError
from loopctl.guide.habits import Habits, habits_of
from loopctl.record.memory_file import FOLDER
from loopctl.spec.loader import load_spec, parse_spec
from loopctl.spec.models import Spec
from loopctl.spec.schema import loop_schema
from loopctl.spec.suggest import did_you_mean
from loopctl.text import one_line
from loopctl.workspace.repository import Repository

TEMPLATES = Path(__file__).parents[1] / "templates"
SCHEMA = f"{FOLDER}/loop.schema.json"
EXAMPLE_MODEL = "anthropic/claude-sonnet-4-6"
_CHECKLISTS = ("TODO.md", "todo.md", "TASKS.md", "prd.json")
_COMMENTS = {
    "trigger": "for `loopctl serve` and `tick`; `loopctl run` ignores it",
    "items": "each gets its own conversation and outcome",
    "tools": "all it can do",
    "verification": "in order; only these decide that it is done",
    "publish": "only once every check has passed",
    "budget": "ceilings, which are never passed",
}


@dataclass
class Fitted:
    spec: Spec
    file: Path
    written: list[Path] = field(default_factory=list)
    facts: list[tuple[str, str]] = field(default_factory=list)
    to_do: list[str] = field(default_factory=list)


def summaries() -> dict[str, str]:
    """A template's second line says what it is for."""
    paths = sorted(TEMPLATES.glob("*.yaml"))
    return {path.stem: path.read_text(encoding="utf-8").split("\n")[1].removeprefix("# ") for path in paths}


def write_template(repo: Repository, name: str, target: Path | None, model: str | None) -> Fitted:
    """With the files that it routes to, and the schema for editors. No file that exists is touched."""
    name = Path(name).stem
    if name not in (names := summaries()):
        advice = did_you_mean(name, names) or "`loopctl init` lists them."
        raise UsageError(f"There is no template {one_line(name)}: {advice}")
    fitted = Fitted(
        load_spec(TEMPLATES / f"{name}.yaml"), (target or repo.root / f"loops/{name}.yaml").absolute()
    )
    if os.path.lexists(fitted.file):
        raise UsageError(
            f"{os.path.relpath(fitted.file)} exists. Name another file with -o, or delete it first."
        )

    text = _fit(repo, name, fitted.file, fitted)
    text = re.sub(
        "^(?=(inputs|trigger|items|maker|tools|verification):)",
        lambda _: _heading(fitted.spec, model),
        text,
        count=1,
        flags=re.M,
    )
    routed = fitted.spec.triage.routed_files if fitted.spec.triage else []
    fitted.spec = parse_spec(text, fitted.file)
    fitted.facts += [("input", one_line(f"{key}={value}", 68)) for key, value in fitted.spec.inputs.items()]
    files = {fitted.file: text, repo.root / SCHEMA: json.dumps(loop_schema(), indent=2) + "\n"}
    files |= {
        repo.root / file: _fit(repo, Path(file).stem, repo.root / file, Fitted(fitted.spec, fitted.file))
        for file in routed
    }
    for path, content in files.items():
        if not os.path.lexists(path):
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(content, encoding="utf-8")
            fitted.written.append(path)
    return fitted


def _heading(spec: Spec, model: str | None) -> str:
    lines = []
    if spec.trigger != "manual" or spec.publish or spec.stages_writes:
        lines.append("mode: observe # it only proposes; delete this line once you trust it")
    if any(own is None for _, own in spec.roles):
        chosen = f"model: {_scalar(model)}" if model else f"# model: {EXAMPLE_MODEL}"
        lines.append(f"{chosen} # any litellm name; --model overrides it")
    return "".join(f"{line}\n" for line in lines)


def _fit(repo: Repository, name: str, target: Path, fitted: Fitted) -> str:
    text = (TEMPLATES / f"{name}.yaml").read_text(encoding="utf-8")
    schema = os.path.relpath(repo.root / SCHEMA, target.parent)
    text = re.sub(r"(?<=\$schema=).*", lambda _: schema, text).replace(
        f"loops/{name}.yaml", repo.relative(target) or target.name
    )
    for key, comment in _COMMENTS.items():
        text = re.sub(rf"^{key}:[^#\n]*$", rf"\g<0> # {comment}", text, flags=re.M)
    text = _with_commands(text, name, habits_of(repo.root), fitted)
    if fitted.spec.trigger != "manual" and fitted.spec.trigger.schedule:
        from tzlocal import get_localzone_name

        fitted.facts.append(("zone", zone := get_localzone_name() or "UTC"))
        text = re.sub(r"^(  schedule:.*\n)(  timezone:.*\n)?", rf"\1  timezone: {zone}\n", text, flags=re.M)
    guide = next((each for each in ("AGENTS.md", "CLAUDE.md") if repo.git.blobs([f"HEAD:{each}"])[0]), None)
    if guide and "edit_file" in fitted.spec.tools:
        fitted.facts.append(("context", guide))
        text = text if "\nmaker:\n" in text else text.replace("\ntools:", "\nmaker:\ntools:")
        text = text.replace("\nmaker:\n", f"\nmaker:\n  context: [{guide}] # read before it starts\n")
    if fitted.spec.github:
        text = _with_remote(text, repo, fitted)
    return _with_files(text, name, repo, fitted)


def _with_files(text: str, name: str, repo: Repository, fitted: Fitted) -> str:
    if name == "backlog":
        if found := next((each for each in _CHECKLISTS if (repo.root / each).is_file()), None):
            return text.replace("list: TODO.md", f"list: {found}")
        fitted.to_do.append("Write TODO.md, with a line such as `- [ ] Add a --quiet flag` for each item.")
    if name == "coverage" and not (repo.root / "tests").is_dir():
        fitted.to_do.append(
            "There is no tests/ folder. Say where your tests are, in `editable` and `metric`."
        )
    return text


def _with_commands(text: str, name: str, habits: Habits | None, fitted: Fitted) -> str:
    if name == "lint" and habits and habits.lint:
        fitted.facts.append(("lint", ", ".join(habits.lint)))
        text = text.replace("Ruff reports nothing", "The linters report nothing")
        text = re.sub(r"(    ruff .*\n)+", lambda _: "".join(f"    {each}\n" for each in habits.fix), text)
        return re.sub(
            r"(  - run: ruff .*\n)+",
            lambda _: "".join(f"  - run: {_scalar(each)}\n" for each in habits.lint),
            text,
        )
    if name == "lint":
        fitted.to_do.append("No linter was found. Put yours in place of ruff.")
    if name == "coverage" and habits and habits.python is not None:
        text = re.sub(r"(?m)^( +)(coverage (run|report) )", rf"\1{habits.python}\2", text)
    elif name in ("coverage", "optimize"):
        fitted.to_do.append("Point `metric` at a command of yours whose last line is the number.")
    if "run: pytest -q" not in text:
        return text
    if not habits:
        fitted.to_do.append("No tests were found. Put your test command in place of `pytest -q`.")
        return text
    fitted.facts.append(("tests", habits.test))
    if habits.install:
        fitted.to_do.append(f"Run `{habits.install}`. Checks borrow your dependencies, and have no network.")
    return text.replace("run: pytest -q", f"run: {_scalar(habits.test)}")


def _with_remote(text: str, repo: Repository, fitted: Fitted) -> str:
    host, name = repository_at(repo.git.maybe("config", "remote.origin.url")) or (None, None)
    if not (name and host):
        fitted.to_do.append(
            "There is no GitHub remote called origin. Add one, or set GITHUB_REPOSITORY=owner/name."
        )
        return text
    fitted.facts.append(("github", name))
    if not host.endswith("github.com") and not os.environ.get("GITHUB_API_URL"):
        fitted.to_do.append(f"For GitHub Enterprise, set GITHUB_API_URL=https://{host}/api/v3.")
    note = f"# It works on {name}, the remote `origin`, with GITHUB_TOKEN or your `gh` login.\n"
    return text.replace("\ngoal:", f"\n{note}goal:", 1)


def _scalar(text: str) -> str:
    return yaml.safe_dump([text], width=1000, allow_unicode=True).removeprefix("- ").strip()
