"""`loopctl run --goal`: a loop file written from the command line."""

import re
from pathlib import Path

import yaml

from loopctl.errors import UsageError
from loopctl.spec.loader import parse_spec
from loopctl.spec.models import ACCEPT
from loopctl.text import digest
from loopctl.workspace.repository import Repository

_TOOLS = ["read_file", "search", "edit_file", "write_file", "bash"]
_CRITERIA = "The goal is met, and nothing was changed that it did not need."


def write_loop(
    repo: Repository, goal: str, checks: list[str], model: str | None, save: Path | None, *, interactive: bool
) -> Path:
    """Unless it is to be saved, it goes where git does not look, and stays for the commands that name it."""
    if not all(text.strip() for text in (goal, *checks)):
        raise UsageError("--goal and --check cannot be empty.")
    verification = [*({"run": check} for check in checks), {"agent": _CRITERIA}]
    keys = {
        "goal": goal.replace("{{", "{{ '{{' }}"),  # what was typed is text, not a placeholder
        **({"model": model} if model else {}),
        "tools": _TOOLS,
        "verification": verification + [{"human": ACCEPT}] * interactive,
    }
    text = yaml.safe_dump(keys, sort_keys=False, allow_unicode=True, width=100)
    name = "-".join(re.findall(r"\w+", goal.lower())[:5])[:40] or "goal"
    path = save or repo.state / "goals" / digest(text)[:10] / f"{name}.yaml"
    parse_spec(text, path)
    if save and save.exists() and save.read_bytes() != text.encode():
        raise UsageError(f"--save {save}: that file exists. Name another, or delete it first.")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")
    return path
