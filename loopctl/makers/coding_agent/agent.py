"""One coding agent: what it is given, and running it once."""

import os
import shlex
import shutil
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass
from functools import cached_property
from math import inf
from urllib.parse import urlsplit

from loopctl.adapters import extras
from loopctl.adapters.dialogue import Dialogue
from loopctl.adapters.process import Completed
from loopctl.clock import Clock
from loopctl.errors import LoopctlError
from loopctl.makers.coding_agent import gate, logins
from loopctl.makers.coding_agent.presets import Login, Preset, presets
from loopctl.makers.coding_agent.report import Report
from loopctl.redaction import Redactor
from loopctl.spec.models import Spec
from loopctl.spec.plugs import CodingAgent
from loopctl.text import clip, one_line
from loopctl.workspace.copy import Copy
from loopctl.workspace.sandbox import Sandbox

_NOT_FOUND = 127


@dataclass(frozen=True)
class Agent:
    loop: Spec

    @property
    def spec(self) -> CodingAgent:
        assert self.loop.maker.cli
        return self.loop.maker.cli

    @cached_property
    def preset(self) -> Preset:
        return presets()[self.spec.name] if self.spec.name else Preset(command=self.spec.acp or "")

    @property
    def name(self) -> str:
        return self.spec.name or one_line(self.preset.command, 60)

    @property
    def may_report_cost(self) -> bool:
        return bool(self.spec.acp or self.preset.reports_cost)

    @property
    def caveat(self) -> str:
        if self.preset.budget_flag:
            how = "is given a dollar limit, which it looks at only after each call"
        elif self.spec.acp:
            how = "is stopped for cost only if it reports one, and then after the call"
        elif self.preset.reports_cost:
            how = "is stopped for cost only after the call that passes its share"
        else:
            how = "reports no cost, so the dollar limits do not hold it"
        return f"This agent {how}. Time and turns are the hard limits."

    @property
    def introduction(self) -> str:
        keys = [name for name in (*self.preset.keys, *self.spec.env) if os.environ.get(name)]
        given = ", ".join([*keys, *([f"~/{self.login.file}"] if self.login else [])])
        model = f" with {self.spec.model}" if self.spec.model else ""
        return f"{self.name}{model}, a coding agent, given {given or 'no key or login'}. {self.caveat}"

    @property
    def hosts(self) -> list[str]:
        urls = filter(None, map(os.environ.get, self.preset.endpoints))
        elsewhere = [urlsplit(url).netloc.rpartition("@")[2] for url in urls]
        return [*self.spec.hosts, *(elsewhere or self.preset.hosts)]

    @property
    def login(self) -> Login | None:
        login = self.preset.login
        return login if login and logins.is_needed(login) else None

    def is_gated(self, sandbox: Sandbox) -> bool:
        may_roam = self.loop.workspace.network and self.loop.mode == "act"
        return not may_roam and sandbox.name != "none"

    def keep_login_secret(self, redact: Redactor) -> None:
        """Before anything else, since a killed turn's files are snapshotted without running the agent."""
        if login := self.login:
            with suppress(LoopctlError):  # said when it is lent
                logins.read(login, redact)

    def require_ready(self, sandbox: Sandbox) -> None:
        if self.is_gated(sandbox) and not gate.fits(sandbox):
            raise LoopctlError(
                f"Here, {sandbox.name} cannot hold a coding agent to its provider's hosts. Use bubblewrap, "
                "or give it the whole network with `workspace.network: true`, which observing ignores."
            )
        if self.spec.acp:
            extras.require("acp", "acp", "An Agent Client Protocol agent")
        elif not shutil.which(self.name):
            raise LoopctlError(f"{self.name} is not on PATH. Install it: {self.preset.install}")

    def run(
        self,
        prompt: str,
        copy: Copy,
        report: Report,
        *,
        sandbox: Sandbox,
        clock: Clock,
        redact: Redactor,
        refused: Callable[[str], None],
    ) -> None:
        preset, shell, is_gated = self.preset, copy.shell, self.is_gated(sandbox)
        names = (*preset.keys, *preset.endpoints, *self.spec.env)
        env = {name: os.environ[name].strip() for name in names if os.environ.get(name)}

        def start(command: str, its_clock: Clock) -> Completed:
            return shell.run(command, timeout=inf, network=not is_gated, env=env, clock=its_clock)

        with ExitStack() as stack:
            if login := self.login:
                stack.enter_context(logins.lent(login, shell.temp, redact))
            lines = [f'export {name}="{value}"' for name, value in preset.settings.items()]
            if is_gated:
                way_out = stack.enter_context(closing(gate.Gate(self.hosts, shell.temp, refused)))
                lines.append(way_out.opening)
            lines += [preset.prepare, self._command(prompt, copy, report.allowance)]
            dialogue = stack.enter_context(closing(Dialogue("\n".join(lines), start, clock, shell.temp)))
            if self.spec.acp:
                from loopctl.makers.coding_agent.acp import converse

                converse(dialogue, str(shell.root), prompt, report)
            else:
                self._listen(dialogue, report)
        if not report.is_complete or (not self.spec.acp and dialogue.ending.exception()):
            clock.check()
        if isinstance(failure := dialogue.ending.exception(), LoopctlError):
            raise failure
        if not failure and (done := dialogue.ending.result()).exit_code:
            self._note_exit(done, report, redact)

    def _command(self, prompt: str, copy: Copy, allowance: float) -> str:
        if self.spec.acp:
            return self.spec.acp
        words = ["--model", self.spec.model] if self.spec.model else []
        words += [self.preset.budget_flag, f"{allowance:.4f}"] if self.preset.budget_flag else []
        file = shlex.quote(str(copy.hand_over("prompt.md", prompt)))
        return f"cat {file} | {self.preset.command} {shlex.join([*words, *self.spec.args])}"

    def _listen(self, dialogue: Dialogue, report: Report) -> None:
        try:
            while line := dialogue.hear():
                self.preset.read(line.decode(errors="replace"), report)
                if report.is_over_allowance and not self.preset.budget_flag:
                    report.out_of_money = True
                    return
        except LoopctlError as error:
            report.error, report.is_complete = str(error), False

    def _note_exit(self, done: Completed, report: Report, redact: Redactor) -> None:
        if self.spec.acp and report.is_complete:
            return  # it had answered, and we hung up
        if self.spec.acp or not report.error:
            report.is_complete = False
            advice = "Install it, or correct `acp`." if done.exit_code == _NOT_FOUND and self.spec.acp else ""
            output = " ".join(clip(redact(done.output), 1000).split())
            report.error = f"it exited {done.exit_code}. {output} {advice or done.note}".strip()
