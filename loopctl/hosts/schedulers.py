"""Entries that call `loopctl tick` every minute. The tick decides what is due."""

import json
import os
import plistlib
import shlex
import sys
from dataclasses import dataclass
from pathlib import Path

from loopctl.agent.model import is_scripted
from loopctl.engine.request import Request, models_of
from loopctl.errors import UsageError
from loopctl.hosts.roster import read_roster
from loopctl.spec.models import Spec
from loopctl.triggers.world import Loop
from loopctl.workspace.repository import Repository

SECRETS_FILE = ".config/loopctl/env"


@dataclass(frozen=True)
class Entry:
    loop: Loop
    root: Path
    model: str | None
    observe: bool
    remote: str | None
    specs: list[Spec]
    keys: list[str]
    """The variables that hold the models' keys."""

    @property
    def options(self) -> list[str]:
        """For `loopctl tick`."""
        given = [("--model", self.model), ("--remote", self.remote)]
        words = [word for option, value in given if value for word in (option, value)]
        return [*words, "--observe"] if self.observe else words

    @property
    def secrets(self) -> list[str]:
        names = [*self.keys]
        for spec in self.specs:
            names += [*spec.notify_variables, *spec.publish_variables, *spec.workspace.env]
        return list(dict.fromkeys(names))

    @property
    def script(self) -> str:
        """A scheduler has next to no environment. Keys stay in a file, out of the entry."""
        tick = shlex.join(
            [
                sys.executable,
                "-P",
                "-m",
                "loopctl",
                "-C",
                str(self.root),
                "tick",
                self.loop.file,
                *self.options,
            ]
        )
        secrets = shlex.quote(str(Path.home() / SECRETS_FILE))
        return f"set -a; PATH={shlex.quote(os.environ['PATH'])}; [ -f {secrets} ] && . {secrets}; exec {tick}"

    @property
    def advice(self) -> str:
        names = ", ".join(
            [*self.secrets, *(["GITHUB_TOKEN"] if any(spec.github for spec in self.specs) else [])]
        )
        return f"Put {names or 'any secrets'} in ~/{SECRETS_FILE}, as NAME=value lines, readable only by you."


def entry_for(repo: Repository, path: Path, model: str | None, observe: bool, remote: str | None) -> Entry:
    request = Request.from_file(repo, path, model=model)
    specs = request.specs()
    if not (loops := read_roster(repo, [path]).loops):
        raise UsageError(f"{path} has no `trigger`, so no tick would ever start it.")
    keys = [
        each.api_key_env or f"{each.name.partition('/')[0].upper()}_API_KEY"
        for _, each in models_of(*specs)
        if each.api_key_env or ("/" in each.name and not is_scripted(each))
    ]
    # LOOPCTL_MODEL is set in this shell, and will not be where the tick runs.
    model = model or (None if loops[0].spec.model else request.default_model)
    return Entry(loops[0], repo.root, model, observe, remote, specs, keys)


def cron(entry: Entry) -> str:
    """Cron reads `%` as a line break. It mails any output, so an idle tick has none."""
    script = entry.script.replace("%", "\\%")
    return f"# Add this with `crontab -e`.\n# {entry.advice}\n* * * * * {script} --quiet\n"


def systemd(entry: Entry) -> str:
    name = f"loopctl-{entry.loop.slug}"
    script = json.dumps(f"{entry.script} --quiet", ensure_ascii=False).replace("%", "%%").replace("$", "$$")
    return f"""\
# ~/.config/systemd/user/{name}.service
# {entry.advice}
[Unit]
Description=The loop {entry.loop.slug}

[Service]
Type=oneshot
ExecStart=/bin/sh -c {script}
KillMode=mixed
SuccessExitStatus=3 4 5

# ~/.config/systemd/user/{name}.timer
# Then: systemctl --user enable --now {name}.timer && loginctl enable-linger
[Unit]
Description=Ticks for the loop {entry.loop.slug}

[Timer]
OnCalendar=minutely
AccuracySec=1s

[Install]
WantedBy=timers.target
"""


def launchd(entry: Entry) -> str:
    label = f"loopctl.{entry.loop.slug}"
    log = str(Path.home() / f"Library/Logs/{label}.log")
    job = {
        "Label": label,
        "ProgramArguments": ["/bin/sh", "-c", f"{entry.script} --quiet"],
        "StartInterval": 60,
        "RunAtLoad": True,
        "StandardOutPath": log,
        "StandardErrorPath": log,
    }
    steps = f"Save this in ~/Library/LaunchAgents/, then: launchctl bootstrap gui/$UID FILE\n{entry.advice}"
    return plistlib.dumps(job).decode().replace("<plist", f"<!-- {steps} -->\n<plist", 1)
