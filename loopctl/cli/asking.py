"""A `human` check, put to the person at the terminal."""

import getpass
import os
import select
import sys
import termios
from pathlib import Path

from loopctl.adapters.git import Git
from loopctl.cli.screen import Screen
from loopctl.cli.views import show_diff, show_effect, show_verdict
from loopctl.clock import POLL_SECONDS, Clock
from loopctl.model import Candidate, Decision, Question

_CHOICES = "[y] accept  [n] reject  [q] quit and decide later, or type the next instruction: "
_CHOICES_IF_UNVERIFIED = "[c] let it go on  [q] quit, or type the next instruction: "
_YES, _NO, _QUIT = ("y", "yes", "a", "accept", "approve"), ("n", "no", "reject"), ("q", "quit", "l", "later")


def ask_in_terminal(
    screen: Screen, clock: Clock, question: Question, candidate: Candidate, diff: str
) -> Decision | None:
    """Work that has failed a check cannot be accepted. A decision on it only carries an instruction."""
    screen.line()
    if diff:
        show_diff(screen, diff)
    if candidate.answer:
        screen.line(candidate.answer, indent=2)
    for effect in candidate.effects:
        show_effect(screen, effect, with_text=True)
    for verdict in question.checks:
        show_verdict(screen, verdict)
    screen.line((f"\n{question.text}", "bold"))
    termios.tcflush(sys.stdin, termios.TCIFLUSH)  # what was typed before the question is no answer to it
    is_verified = all(verdict.passed for verdict in question.checks)
    while True:
        answer = _read(_CHOICES if is_verified else _CHOICES_IF_UNVERIFIED, clock)
        word = answer.lower()
        if word in _QUIT:
            return None
        if word in ((*_YES, *_NO) if is_verified else ("c", "continue")):
            return Decision(approved=word in _YES, by=who())
        if word not in (*_YES, *_NO) and len(word) > 1:
            return Decision(approved=False, by=who(), message=answer)


def _read(choices: str, clock: Clock) -> str:
    """Lines that arrive together were pasted, and are one instruction."""
    print(choices, end="", file=sys.stderr, flush=True)
    while not select.select([sys.stdin], [], [], POLL_SECONDS)[0]:
        clock.check()
    typed = b""
    while select.select([sys.stdin], [], [], POLL_SECONDS)[0] and (
        line := os.read(sys.stdin.fileno(), 65_536)
    ):
        typed += line
    return typed.decode(errors="replace").strip() if typed else "quit"


def who() -> str:
    return Git(Path.cwd()).maybe("config", "user.name") or getpass.getuser()
