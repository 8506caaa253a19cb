"""GitHub's events, from a webhook or from Actions, and which of them a loop caused itself."""

import json
import os
import re
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from pathlib import Path

from pydantic import JsonValue

from loopctl.adapters.issues import MARKER
from loopctl.errors import UsageError
from loopctl.firing import Occurrence
from loopctl.record.state import Ending
from loopctl.text import clip, digest, storable

_ECHO = timedelta(minutes=10)
_PUSHES = ("push", "create", "pull_request.opened", "pull_request.synchronize", "pull_request.edited")
_NOISE = re.compile("(?!html_url).*_url|url|node_id|gravatar_id|_links")


def payload_of(text: bytes | str, subject: str) -> dict[str, JsonValue]:
    try:
        payload = storable(json.loads(text))
        Occurrence(id="", name="", at=datetime.now(UTC), payload=payload)
    except (ValueError, RecursionError):
        raise UsageError(f"{subject} is not a JSON object.") from None
    return dict(payload)


def github_event(kind: str, delivery: str, body: bytes) -> Occurrence:
    """Two thirds of a payload are links to GitHub's API, which no model needs to read."""
    payload = {key: _trimmed(value) for key, value in payload_of(body, "The payload").items()}
    action = payload.get("action")
    name = f"{kind}.{action}" if isinstance(action, str) and re.fullmatch(r"[\w.-]+", action) else kind
    return Occurrence(id=delivery, name=name, at=datetime.now(UTC), payload=payload)


def actions_event() -> Occurrence | None:
    kind, path = os.environ.get("GITHUB_EVENT_NAME"), os.environ.get("GITHUB_EVENT_PATH")
    if not (kind and path):
        return None
    body = Path(path).read_bytes()
    # Running the job again, or a second workflow for the same event, is no new event.
    return github_event(kind.removesuffix("_target"), digest(repr([kind, body]))[:24], body)


def is_echo(event: Occurrence, slug: str, endings: Sequence[Ending]) -> bool:
    """Any loop's comment counts: two loops answering each other would never stop."""
    if MARKER.search(str(event.field("comment", "body") or "")):
        return True
    own_branch = rf"(refs/(heads/)?)?((loop|loopctl/unverified)/{re.escape(slug)}/|loopctl/(record$|flight/))"
    branch = event.field("pull_request", "head", "ref") or event.field("ref")
    if event.name in _PUSHES and re.match(own_branch, str(branch)):
        return True
    if event.field("workflow_run", "path") == f".github/workflows/{slug}.yml":
        return True
    commits = event.field("commits")
    if event.name == "push" and isinstance(commits, list) and commits:
        return all(
            isinstance(each, dict) and is_own_commit(str(each.get("message")), slug) for each in commits
        )
    given = event.field("label", "name") or event.field("assignee", "login")
    write = f"{event.field('repository', 'full_name')}#{event.issue} {given}"
    return any(write in ending.wrote and ending.began < event.at < ending.at + _ECHO for ending in endings)


def is_own_commit(message: str, slug: str) -> bool:
    return f"Loopctl-Loop: {slug}" in map(str.strip, message.splitlines())


def _trimmed(value: JsonValue) -> JsonValue:
    if isinstance(value, dict):
        return {key: _trimmed(each) for key, each in value.items() if not _NOISE.fullmatch(key)}
    if isinstance(value, list):
        return [_trimmed(each) for each in value]
    return clip(value, 20_000) if isinstance(value, str) else value
