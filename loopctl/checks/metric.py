"""The `metric:` check: loopctl measures, with the scorer as it was, and the maker never does."""

import re
import time
from collections.abc import Callable, Sequence
from functools import cached_property

from loopctl.checks import feedback
from loopctl.checks.gains import LAST_PAIRS, NOISE_READINGS, STEADY_READINGS, Scale
from loopctl.checks.scorer import Scorer
from loopctl.model import Candidate, Data, Score, Verdict
from loopctl.record.journal import Journal
from loopctl.spec.metric import NUMBER
from loopctl.spec.metric import MetricCheck as MetricSpec
from loopctl.text import duration, figure, listing, printable
from loopctl.workspace.workspace import SetupFailed, Workspace

_LARGEST = 1e150  # its square must be a number too


class NoNumber(Exception):
    def __init__(self, why: str, output: str = "") -> None:
        self.why = why
        self.output = output


class _Reading(Data):
    value: float | None = None
    why_not: str = ""
    output: str = ""
    seconds: float = 0.0
    number_lines: int = 0


class MetricCheck:
    def __init__(
        self,
        spec: MetricSpec,
        name: str,
        workspace: Workspace,
        journal: Journal,
        best: Callable[[], tuple[str, float] | None],
    ) -> None:
        """`best` gives the tree and the number to beat, once something has beaten the base."""
        self.spec = spec
        self.name = name
        self._workspace = workspace
        self._journal = journal
        self._best = best
        self._scale = Scale(spec, self._measure, workspace.base_tree)

    def baseline(self) -> Verdict:
        try:
            score = self._scale.baseline
        except NoNumber as problem:
            reason = f"The metric could not be measured: {problem.why}. {problem.output[-500:]}".strip()
            return Verdict(name=self.name, kind="metric", verdict="error", reason=reason)
        noise = f"give or take {figure(score.noise, 2)}" if score.noise else "the same each time"
        reason = f"{figure(score.value)}, {noise}.{self._distance(score)}"
        if paths := self._scorer.paths:
            reason += f" Protected as its scorer, unless named in `workspace.editable`: {listing(paths, 12)}."
        return self._verdict(self.spec.is_on_target(score.value), reason, score, f"{NOISE_READINGS} readings")

    def judge(self, candidate: Candidate, earlier: Sequence[Verdict]) -> Verdict:
        try:
            return self._judge(candidate.tree)
        except NoNumber as problem:
            return self._without_number(problem)

    def last_test(self, tree: str) -> Verdict:
        """Against the original. No other gain is ever claimed."""
        try:
            score = self._scale.against_original(tree)
        except NoNumber as problem:
            return self._without_number(problem)
        values = f"{figure(score.value + self.spec.gain(score.gain, 0))} → {figure(score.value)}"
        is_gain = score.gain > score.margin
        verdict = f"a gain of {score.summary}" if is_gain else f"which shows no gain: {score.summary}"
        return self._verdict(is_gain, f"{values}, {verdict}.{self._distance(score)}", score)

    def seconds_for_last_test(self) -> float:
        needed = 2 * LAST_PAIRS if self._scale.baseline.noise else STEADY_READINGS
        readings = sorted(each.seconds for each in self._journal.scope("noise").all(_Reading))
        # The slowest is usually the first, which also filled the copy.
        return 1.5 * needed * readings[-2] + 1

    def _judge(self, tree: str) -> Verdict:
        start = self._scale.baseline.value
        best, to_beat = self._best() or (self._workspace.base_tree, start)
        if offence := self._scorer.offence(tree):
            reason = f"{offence}, so nothing was measured."
            return self._verdict(False, reason).model_copy(update={"shortcuts": [reason]})
        if tree == best:
            return self._verdict(False, "Nothing was changed.")

        score = self._scale.against_best(tree, best, to_beat)
        is_gain = self._scale.is_gain(score)
        # At the target, what is left to do is for the other checks to say, and need not move the number.
        if self.spec.is_on_target(score.value) and (
            score.gain > score.margin or self.spec.is_on_target(to_beat)
        ):
            last = self.last_test(tree)
            holds = last.passed or self.spec.is_on_target(start)
            if holds and last.score and self.spec.is_on_target(last.score.value):
                arrived = last.score.model_copy(update={"on_target": True})
                return self._verdict(True, last.reason, arrived)
        if is_gain:
            how = "beats"
        elif score.gain > score.margin:
            how = f"is less than `min_gain` ({figure(self.spec.min_gain)}) ahead of"
        else:
            how = "cannot be told from" if score.pairs else "does not beat"
        return self._verdict(is_gain, f"{figure(score.value)} {how} {figure(to_beat)}.", score)

    def _measure(self, tree: str, key: str) -> float:
        if not (reading := self._journal.get(key, _Reading)):
            reading = self._read(tree)
            # What keeps the base from being measured may be mended before a resume.
            if reading.value is not None or not key.startswith("noise/"):
                self._journal.put(key, reading)
        if reading.value is None:
            raise NoNumber(reading.why_not, reading.output)
        if reading.number_lines > 1 and not self.spec.pattern and tree != self._workspace.base_tree:
            original = self._journal.scope("noise").all(_Reading)
            if all(each.number_lines == 1 for each in original):  # the work may have printed the last one
                raise NoNumber(f"it printed {reading.number_lines:,} numbers, and the original prints one")
        return reading.value

    def _read(self, tree: str) -> _Reading:
        """In a clean copy each time, so that no reading can leave an answer behind for the next."""
        workspace, started = self._workspace, time.monotonic()
        workspace.site.clock.check()
        try:
            shell = workspace.stage(tree, hidden=True).shell
        except SetupFailed as failure:
            return _Reading(why_not="workspace.setup failed", output=feedback.excerpt(str(failure), 2000))
        done = shell.run(self.spec.metric, timeout=self.spec.timeout, network=workspace.network, strict=True)
        output = workspace.site.redact(done.output)
        try:
            if done.timed_out:
                raise NoNumber(f"it ran over {duration(self.spec.timeout)}")
            if done.exit_code:
                raise NoNumber(f"it exited {done.exit_code}")
            return _Reading(
                value=number_in(output, self.spec.pattern),
                seconds=time.monotonic() - started,
                number_lines=len(re.findall(rf"(?m)^[ \t]*{NUMBER}[ \t]*$", _plain(output))),
            )
        except NoNumber as problem:
            is_secret = workspace.bounds.hides_files and tree != workspace.base_tree
            shown = "" if is_secret else feedback.excerpt(f"{output}\n{done.note}", 2000)
            return _Reading(why_not=problem.why, output=shown)

    def _distance(self, score: Score) -> str:
        if self.spec.target is None:
            return ""
        how = "meets" if self.spec.is_on_target(score.value) else "is short of"
        return f" That {how} the target of {figure(self.spec.target)}."

    def _without_number(self, problem: NoNumber) -> Verdict:
        verdict = self._verdict(False, f"There is no number: {problem.why}.")
        return verdict.model_copy(update={"feedback": problem.output})

    def _verdict(self, passed: bool, reason: str, score: Score | None = None, evidence: str = "") -> Verdict:
        if score and not evidence:
            evidence = f"{score.pairs} interleaved pairs" if score.pairs else "one reading"
        return Verdict(
            name=self.name,
            kind="metric",
            verdict="pass" if passed else "revise",
            reason=reason,
            evidence=evidence,
            score=score,
        )

    @cached_property
    def _scorer(self) -> Scorer:
        return Scorer(self.spec.metric, self._workspace)


def _plain(output: str) -> str:
    return printable(re.sub("\r\n?", "\n", output)).replace("\ufeff", "").strip()


def number_in(output: str, pattern: str | None) -> float:
    if not (text := _plain(output)):
        raise NoNumber("it printed nothing")
    found = re.findall(pattern, text, re.MULTILINE) if pattern else [text.rpartition("\n")[2]]
    if not found:
        raise NoNumber("`pattern` matches nothing in its output")
    values = set()
    for each in map(str.strip, found):
        if not re.fullmatch(NUMBER, each) or not abs(value := float(each.rstrip(" %"))) < _LARGEST:
            where = "what `pattern` found" if pattern else "its last line"
            advice = "" if pattern or not re.search(r"\d", each) else "; `pattern` can pick one out"
            raise NoNumber(f"{where} is not a plain, finite number{advice}")
        values.add(value)
    if len(values) > 1:
        raise NoNumber(f"`pattern` finds {len(values):,} different numbers")
    return values.pop()
