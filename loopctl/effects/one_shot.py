"""Commands and notifications: the effects that leave nothing to look up."""

import logging
import os
import re
from collections.abc import Mapping
from typing import Any

from loopctl.adapters import process
from loopctl.clock import Clock
from loopctl.errors import LoopctlError
from loopctl.model import Effect
from loopctl.spec.outward import RunCommand
from loopctl.text import clip, duration
from loopctl.workspace.copy import Copy
from loopctl.workspace.sandbox.environment import inherited


def run_command(effect: Effect, spec: RunCommand, copy: Copy, env: Mapping[str, str], clock: Clock) -> Effect:
    """Outside the sandbox, since reaching out is its purpose, but with no variable it did not ask for."""
    asked = {name: os.environ[name] for name in ("HOME", *spec.env) if name in os.environ}
    done = process.run(
        ["bash", "-eo", "pipefail", "-c", spec.run],
        cwd=copy.path,
        env={**inherited(network=True), **asked, **env},
        timeout=spec.timeout,
        clock=clock,
    )
    output = clip(done.output, 1000).strip()
    if done.timed_out:
        return effect.ended("unknown", f"It was killed after {duration(spec.timeout)}. {output}".strip())
    if done.exit_code:
        return effect.ended("failed", f"It exited {done.exit_code}. {output}".strip())
    return effect.ended("published", output)


def notifier(variable: str) -> Any:
    """Also called before any work, so that a bad URL is not found out at the end of the night."""
    import apprise

    logging.getLogger("apprise").setLevel(logging.CRITICAL + 1)  # its messages quote the URLs
    if not (urls := os.environ.get(variable, "").strip()):
        raise LoopctlError(f"`notify` needs apprise URLs, such as slack://… or mailto://…, in {variable}.")
    services = apprise.Apprise()
    if not services.add(urls):
        raise LoopctlError(f"{variable} holds a URL that apprise does not understand.")
    return services


def notify(effect: Effect) -> Effect:
    # Chat services turn these into pings, whatever the format.
    title, body = (
        re.sub(r"<(?=[!@#])|@(?=\w)", "\\g<0>\u200b", text) for text in (effect.title, effect.body)
    )
    if notifier(effect.target).notify(title=title, body=body, body_format="text"):
        return effect.ended("published")
    return effect.ended("unknown", "The service did not confirm it.")
