"""Running bash commands in a private copy, inside the sandbox."""

import os
import shutil
import signal
import tempfile
import threading
import weakref
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from importlib.resources import files
from pathlib import Path

from loopctl.adapters.process import Completed
from loopctl.clock import Clock
from loopctl.errors import LoopctlError
from loopctl.workspace.dependencies import is_python_environment
from loopctl.workspace.sandbox import Policy, Sandbox
from loopctl.workspace.sandbox.access import work_out
from loopctl.workspace.sandbox.environment import inherited, layered
from loopctl.workspace.sandbox.home import furnish
from loopctl.workspace.sandbox.installs import refuse_other_worktrees
from loopctl.workspace.sandbox.mirror import Mirrors, Moves
from loopctl.workspace.sandbox.notes import explain
from loopctl.workspace.sandbox.paths import make_folder, real
from loopctl.workspace.sandbox.policy import Access

_PRELUDE = files("loopctl.workspace.sandbox").joinpath("prelude.bash").read_text()
# Evaluated apart, so that bash's messages quote the command alone, with its own line numbers.
_SCRIPT = 'eval "$1"; __command=$2; set --; eval "$__command"'
_SCRATCH = "scratch"
# A socket's path must fit in 104 to 108 bytes, and programs make theirs a few folders below TMPDIR.
_MAX_TMPDIR = 40
_USUAL_ENVIRONMENTS = (".venv", "venv")
_SIGPIPE_NOTE = (
    "Exit 141: part of a pipeline was cut off when its reader quit early, so its result is unknown. "
    "Send the output to a file, or through `tail`."
)


class Shell:
    def __init__(
        self,
        sandbox: Sandbox,
        policy: Policy,
        clock: Clock,
        *,
        pass_env: Sequence[str],
        env: Mapping[str, str],
    ) -> None:
        self._sandbox = sandbox
        self._policy = replace(
            policy,
            workspace=real(policy.workspace),
            temp=real(policy.temp),
            checkout=real(policy.checkout),
            private=tuple(map(real, policy.private)),
        )
        self._clock = clock
        self._passed = {name: os.environ[name] for name in pass_env if name in os.environ}
        self._env = dict(env)
        self._lock = threading.Lock()
        self._accesses: dict[bool, Access] = {}
        self.root = self._policy.checkout if sandbox.mounts else self._policy.workspace
        self.temp = policy.temp

    def prepare(self) -> None:
        """Make the borrowed folders usable in a freshly cleaned copy, and point installs at the copy."""
        refuse_other_worktrees(self._policy)
        with self._turn():
            if self._mirrors:
                self._mirrors.build()

    def run(
        self,
        command: str,
        *,
        timeout: float,
        network: bool = False,
        env: Mapping[str, str] = {},
        strict: bool = False,
    ) -> Completed:
        """Run `command` with pipefail. `strict` is for checks: the first failing line fails the command."""
        if strict:
            command = self._moves(command)  # a check that names the checkout means the copy
        argv = [self._bash, "-ec" if strict else "-c", _SCRIPT, "bash", _PRELUDE, command]
        with self._turn():
            access = self._access(network)
            variables = layered(self._variables(network), self._env, env)
            done = self._sandbox.run(argv, access, env=variables, timeout=timeout, clock=self._clock)
        if done.exit_code == 128 + signal.SIGPIPE:
            return replace(done, note=_SIGPIPE_NOTE)
        if done.exit_code and self._sandbox.name != "none":
            return replace(done, note=explain(done.output, access))
        return done

    @contextmanager
    def _turn(self) -> Iterator[None]:
        """One command at a time: another could plant symlinks while we get the folders ready for this one."""
        with self._lock:
            try:
                yield
            except OSError as error:
                raise LoopctlError(f"Could not get the workspace ready for a command: {error}") from error

    def _variables(self, network: bool) -> dict[str, str]:
        make_folder(self._policy.temp, _SCRATCH)
        users = {name: self._moves(value) for name, value in (inherited(network) | self._passed).items()}
        variables = furnish(self._policy.temp, network) | {"TMPDIR": str(self._tmpdir)} | users
        environment, lent = self._python_environment()
        variables["PATH"] = f"{environment / 'bin'}{os.pathsep}{variables['PATH']}"
        if lent:
            # uv would try to bring the environment up to date, and it is not ours to change.
            variables |= dict.fromkeys(("VIRTUAL_ENV", "UV_PROJECT_ENVIRONMENT"), str(environment))
            variables["UV_NO_SYNC"] = "1"
        return variables

    def _python_environment(self) -> tuple[Path, bool]:
        """The environment to put first on PATH, and whether it is the user's."""
        policy = self._policy
        at_top = [name for name in policy.borrowed if "/" not in name]
        active = [name for name in policy.borrowed if str(policy.checkout / name) == os.getenv("VIRTUAL_ENV")]
        for name in (*active, *_USUAL_ENVIRONMENTS, *at_top):
            if name in policy.borrowed and is_python_environment(policy.checkout / name):
                return self.root / name, True
            if is_python_environment(policy.workspace / name):  # made by `workspace.setup`
                return self.root / name, False
        if self._mirrors and self._mirrors.environment:
            return self._mirrors.environment, True
        return self.root / _USUAL_ENVIRONMENTS[0], False  # this very command may make it

    @cached_property
    def _mirrors(self) -> Mirrors | None:
        return None if self._sandbox.mounts else Mirrors(self._policy)

    @cached_property
    def _moves(self) -> Moves:
        return self._mirrors.moves if self._mirrors else Moves({})

    def _access(self, network: bool) -> Access:
        if network not in self._accesses:
            shortcuts = [self._shortcuts] if self._shortcuts else []
            self._accesses[network] = work_out(self._policy, shortcuts, network=network)
        return self._accesses[network]

    @cached_property
    def _shortcuts(self) -> Path | None:
        """A folder with a short path that links to the scratch folder, if that needs one."""
        scratch = self._policy.temp / _SCRATCH
        if self._sandbox.mounts or len(os.fsencode(scratch)) <= _MAX_TMPDIR or not os.access("/tmp", os.W_OK):
            return None
        folder = Path(tempfile.mkdtemp(prefix="loopctl-", dir="/tmp"))
        weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
        (folder / _SCRATCH).symlink_to(scratch)
        return folder

    @property
    def _tmpdir(self) -> Path:
        return (Path("/tmp") if self._sandbox.mounts else self._shortcuts or self._policy.temp) / _SCRATCH

    @cached_property
    def _bash(self) -> str:
        if bash := shutil.which("bash") or shutil.which("bash", path=os.defpath):
            return bash
        raise LoopctlError("Commands run in bash, which is not on PATH. Install bash.")
