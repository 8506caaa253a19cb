"""Prints how many lines of Python it takes. Unlike a time, that is the same on every run."""

import sys

from primes import primes_below

lines = 0


def tally(frame, event, argument):
    global lines
    lines += event == "line"
    return tally


sys.settrace(tally)
primes_below(600)
sys.settrace(None)
print(lines)
