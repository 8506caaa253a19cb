"""A run's replies as a `script:` file."""

import json
from typing import Any, TypeVar

import yaml

from loopctl.adapters.provider import Reply
from loopctl.agent.conversation import problem_with
from loopctl.errors import UsageError
from loopctl.record.journal import Journal
from loopctl.record.ledger import Charge
from loopctl.redaction import Redactor
from loopctl.spec.model_choice import ModelSpec
from loopctl.spec.models import Spec
from loopctl.spec.section import Section

Part = TypeVar("Part", bound=Section)


class _Dumper(yaml.SafeDumper):
    def represent_text(self, text: str) -> yaml.ScalarNode:
        # PyYAML reads the other line separators back as newlines, unless they are escaped.
        style = '"' if set(text) & set("\x85\u2028\u2029") else "|" if "\n" in text else None
        return self.represent_scalar("tag:yaml.org,2002:str", text, style)


_Dumper.add_representer(str, _Dumper.represent_text)


def script_of(run: str, journal: Journal, redact: Redactor) -> str:
    """The ledger says whose each reply is. Those that the conversation could not use are left out."""
    script: dict[str, Any] = {}
    for charge in journal.scope("ledger").all(Charge):
        if charge.payer.caveat:
            raise UsageError(f"Run {run} was made by a coding agent, whose steps a script cannot hold.")
        key = charge.reply or ""
        reply = journal.get(key, Reply) if key.endswith("/reply") else None
        if not reply or reply.finish != "complete" or problem_with(reply):
            continue
        view = journal.entry(f"{key.partition('/')[0]}/view/first")
        view = None if "feeds/gathered" in journal else view  # that item has another id each day
        roles = script.setdefault("items", {}).setdefault(view.value["item"]["id"], {}) if view else script
        if charge.member:
            roles = roles.setdefault("members", {}).setdefault(charge.member, {})
        roles.setdefault(charge.payer.role, []).append(_scripted(reply))
    if not script:
        raise UsageError(f"No model replied in run {run}, so there is nothing to script.")
    heading = f"# The replies of run {run}. Replay them: loopctl run SPEC --model script:THIS_FILE\n"
    return heading + as_yaml(redact.data(script))


def with_one_model(spec: Spec, script: ModelSpec) -> Spec:
    """A script on the command line speaks for every role, or a replay would still need a key."""

    def recast(section: Part) -> Part:
        given = dict(section)
        seats = {key: [script] * len(given[key]) for key in ("panel", "debate") if given.get(key)}
        return section.model_copy(
            update=seats | {key: script for key in ("model", "judge") if given.get(key)}
        )

    checks, triage = [*map(recast, spec.verification)], spec.triage and recast(spec.triage)
    return spec.model_copy(update={"maker": recast(spec.maker), "verification": checks, "triage": triage})


def as_yaml(script: dict[str, Any]) -> str:
    return yaml.dump(script, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=110)


def _scripted(reply: Reply) -> object:
    functions = [call["function"] for call in reply.message.get("tool_calls") or []]
    calls = [{each["name"]: json.loads(each.get("arguments") or "{}")} for each in functions]
    return calls if len(calls) > 1 else calls[0] if calls else reply.message["content"]
