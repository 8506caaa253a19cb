"""What a run was asked to do. It is journalled first, so later edits to the loop file change nothing."""

import os
import secrets
from collections.abc import Iterable, Mapping
from datetime import datetime
from pathlib import Path

from pydantic import Field

from loopctl.errors import UsageError
from loopctl.model import Data
from loopctl.record.state import digest
from loopctl.spec import templates
from loopctl.spec.loader import parse_spec, read_source
from loopctl.spec.models import AgentCheck, Budget, ModelSpec, Spec
from loopctl.spec.suggest import did_you_mean
from loopctl.workspace.repository import Repository


class Request(Data):
    run: str = Field(default_factory=lambda: secrets.token_hex(5))
    started_at: datetime = Field(default_factory=lambda: datetime.now().astimezone())
    started_by: str = "manual"
    file: str
    """Relative to the repository's root, if it is inside."""
    text: str
    inputs: dict[str, str] = {}
    model: str | None = None
    default_model: str | None = Field(default_factory=lambda: os.environ.get("LOOPCTL_MODEL") or None)
    base: str | None = None
    sandbox: str | None = None
    observe: bool = False

    @classmethod
    def from_file(cls, repo: Repository, path: Path, **options: object) -> "Request":
        text = read_source(path)
        parse_spec(text, path)  # for errors that name the file as it was typed
        file = repo.relative(path) or str(path.absolute())
        return cls.model_validate({"file": file, "text": text, **options})

    @property
    def digest(self) -> str:
        return digest(self.text.replace("\r\n", "\n"))

    def spec(self, limits: Mapping[str, float] = {}) -> Spec:
        """The loop file with the command line on top, and its placeholders filled."""
        spec = parse_spec(self.text, Path(self.file))
        inputs = _inputs(spec, self.inputs)
        spec = templates.fill(spec, {"inputs": inputs, "date": self.started_at.date().isoformat()})
        budget = Budget.model_validate(spec.budget.model_dump(exclude_unset=True) | dict(limits))
        workspace = spec.workspace.model_copy(update={"sandbox": self.sandbox or spec.workspace.sandbox})
        return spec.model_copy(
            update={
                "inputs": inputs,
                "model": self._model_for(spec),
                "mode": "observe" if self.observe else spec.mode,
                "budget": budget,
                "workspace": workspace,
            }
        )

    def _model_for(self, spec: Spec) -> ModelSpec | None:
        if spec.model and self.model in (None, spec.model.name):
            return spec.model
        name = self.model or self.default_model
        return ModelSpec(name=name) if name else None


class Sitting(Data):
    """One stretch of a run: its start, or a resume."""

    limits: dict[str, float] = {}
    hint: str | None = None


def models_of(spec: Spec) -> list[tuple[str, ModelSpec]]:
    """Each role that needs a model, with that model."""
    roles = [] if spec.maker.run else [("maker", spec.model)]
    roles += [("checker", c.model or spec.model) for c in spec.verification if isinstance(c, AgentCheck)]
    found: list[tuple[str, ModelSpec]] = []
    for role, model in roles:
        if model is None:
            raise UsageError(
                f"The {role} needs a model. Pass one, as in --model anthropic/claude-sonnet-4-6, or set "
                "`model:` in the loop file or LOOPCTL_MODEL in the environment."
            )
        if (role, model) not in found:
            found.append((role, model))
    return found


def parse_inputs(assignments: Iterable[str]) -> dict[str, str]:
    inputs = {}
    for assignment in assignments:
        name, equals, value = assignment.partition("=")
        if not equals:
            raise UsageError(f"--input {assignment}: write it as name=value.")
        inputs[name] = value
    return inputs


def _inputs(spec: Spec, given: Mapping[str, str]) -> dict[str, str]:
    for name in given.keys() - spec.inputs.keys():
        advice = did_you_mean(name, spec.inputs) or f"it has {', '.join(spec.inputs) or 'no inputs'}"
        raise UsageError(f"--input {name}: the loop has no such input; {advice}")
    values = {**spec.inputs, **given}
    if missing := [name for name, value in values.items() if value is None]:
        raise UsageError(f"The loop needs {' '.join(f'--input {name}=VALUE' for name in missing)}.")
    return {name: value for name, value in values.items() if value is not None}
