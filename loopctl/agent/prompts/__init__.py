"""Prompts are the Markdown files beside this one. These helpers build what varies from run to run."""

from collections.abc import Iterable
from importlib.resources import files

from loopctl.model import Effect, Verdict
from loopctl.text import fenced


def prompt(name: str) -> str:
    return files(__name__).joinpath(f"{name}.md").read_text().strip()


def sections(*titled: tuple[str, str]) -> str:
    """A heading for each part that has something to say."""
    return "\n\n".join(f"# {title}\n\n{body.strip()}" for title, body in titled if body.strip())


def bullets(lines: Iterable[str]) -> str:
    return "\n".join(f"- {line.strip()}".replace("\n", "\n  ") for line in lines)


def proposals(effects: Iterable[Effect]) -> str:
    return "\n\n".join(
        effect.summary
        + (" (defers the item until someone replies)" if effect.defers else "")
        + (f":\n{fenced(effect.body)}" if effect.body else "")
        for effect in effects
    )


def findings(verdicts: Iterable[Verdict]) -> str:
    """Verdicts as a model reads them."""
    parts = []
    for verdict in verdicts:
        if verdict.passed:
            parts.append(f"PASSED: {verdict.name}" + (f" ({verdict.evidence})" if verdict.evidence else ""))
        elif verdict.by and verdict.feedback:
            parts.append(f"The person who reviews your work asks for this next:\n{verdict.feedback}")
        else:
            shortcuts = [shortcut for shortcut in verdict.shortcuts if shortcut not in verdict.reason]
            output = [fenced(verdict.feedback)] if verdict.feedback.strip() else []
            parts.append("\n".join([f"FAILED: {verdict.name}", verdict.reason, *shortcuts, *output]))
    return "\n\n".join(parts)
