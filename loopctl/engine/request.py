"""What a run was asked to do. It is journalled first, so later edits to the loop file change nothing."""

import os
import secrets
from collections.abc import Iterable, Mapping
from datetime import datetime
from functools import lru_cache
from pathlib import Path

from pydantic import Field

from loopctl.adapters import script
from loopctl.agent.replay import with_one_model
from loopctl.errors import UsageError
from loopctl.firing import Firing, Occurrence
from loopctl.model import Data, Decision, Item
from loopctl.spec import templates
from loopctl.spec.loader import digest_of, parse_spec, read_source
from loopctl.spec.model_choice import ModelSpec
from loopctl.spec.models import Spec, ToolSpec
from loopctl.spec.outward import GitHubTool
from loopctl.spec.suggest import did_you_mean
from loopctl.workspace.repository import Repository

_PER_ITEM = ("max_turns", "max_stalled_turns", "max_steps")
_parsed = lru_cache(parse_spec)


class Request(Data):
    run: str = Field(default_factory=lambda: secrets.token_hex(5))
    started_at: datetime = Field(default_factory=lambda: datetime.now().astimezone())
    firing: Firing | None = None
    event: Occurrence | None = None
    remote: str | None = None
    file: str
    """Relative to the repository's root, if it is inside."""
    text: str
    routed: dict[str, str] = {}
    """The text of each file that triage can route to."""
    inputs: dict[str, str] = {}
    model: str | None = None
    default_model: str | None = Field(default_factory=lambda: os.environ.get("LOOPCTL_MODEL") or None)
    base: str | None = None
    sandbox: str | None = None
    observe: bool = False
    interactive: bool = False

    @classmethod
    def from_file(cls, repo: Repository, path: Path, **options: object) -> "Request":
        text = read_source(path)
        triage = parse_spec(text, path, repo.root).triage
        routed = {file: read_source(repo.root / file) for file in (triage.routed_files if triage else ())}
        file = repo.relative(path) or str(path.absolute())
        return cls.model_validate({"file": file, "text": text, "routed": routed, **options})

    @property
    def started_by(self) -> str:
        return self.firing.reason if self.firing else "manual"

    @property
    def files(self) -> list[str]:
        return [self.file, *self.routed]

    @property
    def digest(self) -> str:
        return digest_of([self.text, *self.routed.values()])

    def spec(self, limits: Mapping[str, float] = {}, item: Item | None = None) -> Spec:
        """The loop file with the command line on top, and its placeholders filled."""
        spec = _parsed(self.text, Path(self.file))
        for name in self.inputs.keys() - spec.inputs.keys():
            advice = did_you_mean(name, spec.inputs) or f"it has {', '.join(spec.inputs) or 'no inputs'}"
            raise UsageError(f"--input {name}: the loop has no such input; {advice}")
        default = [ModelSpec(name=self.default_model)] if self.default_model else []
        return self._completed(spec, self.inputs, default, limits, item)

    def routed_spec(self, file: str, limits: Mapping[str, float] = {}, item: Item | None = None) -> Spec:
        """It says how the work is done. The queue, the money and the memory stay those of this loop."""
        parent = self.spec(limits, item)
        inputs = {name: value or "" for name, value in parent.inputs.items()}
        spec = self._completed(_parsed(self.routed[file], Path(file)), inputs, parent.models, limits, item)
        own_limits = {
            key: getattr(spec.budget, key) for key in _PER_ITEM if key in spec.budget.model_fields_set
        }
        inherited = {key: getattr(parent, key) for key in ("name", "items", "memory", "trigger")}
        return spec.model_copy(
            update={
                **inherited,
                "triage": None,
                "budget": parent.budget.model_copy(update=own_limits),
                "mode": "observe" if "observe" in (spec.mode, parent.mode) else "act",
                "handoff": spec.handoff if "handoff" in spec.model_fields_set else parent.handoff,
            }
        )

    def specs(self, limits: Mapping[str, float] = {}) -> list[Spec]:
        return [self.spec(limits), *(self.routed_spec(file, limits) for file in self.routed)]

    def _completed(
        self,
        spec: Spec,
        given: Mapping[str, str],
        default_models: list[ModelSpec],
        limits: Mapping[str, float],
        item: Item | None,
    ) -> Spec:
        inputs = {name: given.get(name, default) for name, default in spec.inputs.items()}
        if missing := [name for name, value in inputs.items() if value is None]:
            raise UsageError(f"The loop needs {' '.join(f'--input {name}=VALUE' for name in missing)}.")
        values: dict[str, object] = {"inputs": inputs, "date": self.started_at.date().isoformat()}
        values |= {"event": {"name": self.event.name, **self.event.payload}} if self.event else {}
        spec = templates.fill(spec, values | ({"item": {**item.fields, "id": item.id}} if item else {}))
        # Naming the model that is already set keeps its server and its price.
        models = spec.models or default_models
        if self.model:
            models = [each for each in models if each.name == self.model][:1] or [ModelSpec(name=self.model)]
        if self.model and self.model.startswith(script.PREFIX):
            spec = with_one_model(spec, models[0])
        spec = spec.turn_based() if self.interactive else spec
        workspace = spec.workspace.model_copy(update={"sandbox": self.sandbox or spec.workspace.sandbox})
        return spec.model_copy(
            update={
                "inputs": inputs,
                "models": models,
                "mode": "observe" if self.observe else spec.mode,
                "budget": spec.budget.model_copy(update=limits),
                "workspace": workspace,
                "tools": self._confined_to_the_event(spec),
            }
        )

    def _confined_to_the_event(self, spec: Spec) -> list[ToolSpec]:
        """With no item in hand, writes reach only the issue that the event is about."""
        if spec.items or not (spec.github and self.event and self.event.issue):
            return spec.tools
        grants = spec.github.model_copy(update={"targets": [*spec.github.targets, self.event.issue]})
        return [GitHubTool(github=grants), *spec.tools]


class Subject(Data):
    """What a decision is about."""

    item: str
    candidate: str
    check: str | None
    """None for an observed proposal that no check had asked about."""


class Sitting(Data):
    """One stretch of a run: its start, a resume, or a person's decision."""

    limits: dict[str, int | float] = {}
    hint: str | None = None
    decision: Decision | None = None
    about: list[Subject] = []


def limits_of(sittings: Iterable[Sitting]) -> dict[str, float]:
    return {key: value for sitting in sittings for key, value in sitting.limits.items()}


def models_of(*specs: Spec) -> list[tuple[str, ModelSpec]]:
    """Each role that needs a model, with that model."""
    found: list[tuple[str, ModelSpec]] = []
    for spec in specs:
        roles = [("triage", spec.triage.model)] if spec.triage else []
        if not spec.triage or "work" in spec.triage.routes.values():
            roles += spec.roles
        for role, own in roles:
            if not (models := [own] if own else spec.models):
                raise UsageError(
                    f"The {role} needs a model. Pass one, as in --model anthropic/claude-sonnet-4-6, or set "
                    "`model:` in the loop file or LOOPCTL_MODEL in the environment."
                )
            found += [(role, model) for model in models if (role, model) not in found]
    return found


def parse_inputs(assignments: Iterable[str]) -> dict[str, str]:
    inputs = {}
    for assignment in assignments:
        name, equals, value = assignment.partition("=")
        if not equals:
            raise UsageError(f"--input {assignment}: write it as name=value.")
        inputs[name] = value
    return inputs
