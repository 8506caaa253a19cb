"""A `human` check, put to the person at the terminal."""

import getpass
import select
import sys
import termios
from pathlib import Path

from loopctl.adapters.git import Git
from loopctl.cli.screen import Screen
from loopctl.cli.views import show_diff, show_effect
from loopctl.clock import POLL_SECONDS, Clock
from loopctl.model import Candidate, Decision, Question

_CHOICES = "[y] approve  [n] reject  [l] decide later, or type what should change: "


def ask_in_terminal(
    screen: Screen, clock: Clock, question: Question, candidate: Candidate, diff: str
) -> Decision | None:
    screen.line()
    if diff:
        show_diff(screen, diff)
    if candidate.answer:
        screen.line(candidate.answer, indent=2)
    for effect in candidate.effects:
        show_effect(screen, effect, with_text=True)
    screen.line((f"\n{question.text}", "bold"))
    termios.tcflush(sys.stdin, termios.TCIFLUSH)  # what was typed before the question is no answer to it
    answer = ""
    while not answer:
        print(_CHOICES, end="", file=sys.stderr, flush=True)
        while not select.select([sys.stdin], [], [], POLL_SECONDS)[0]:
            clock.check()
        line = sys.stdin.readline()
        answer = line.strip() if line else "later"
    word = answer.lower()
    if word in ("l", "later"):
        return None
    approved = word in ("y", "yes", "approve")
    is_word = approved or word in ("n", "no", "reject")
    return Decision(approved=approved, by=who(), message="" if is_word else answer)


def who() -> str:
    return Git(Path.cwd()).maybe("config", "user.name") or getpass.getuser()
