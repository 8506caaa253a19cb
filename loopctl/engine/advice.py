"""What to type next."""

import shlex

from loopctl.engine.run import Run
from loopctl.model import Result
from loopctl.text import duration


def next_steps(run: Run, result: Result) -> list[str]:
    steps = [f"loopctl show {run.id} --diff"] if result.changes else []
    if result.branch:
        steps.append(f"loopctl apply {run.id}")
    if result.outcome == "error" and not result.turns:
        steps.append(f"loopctl run {shlex.quote(run.request.file)}")
    elif not result.succeeded:
        steps.append(f"loopctl resume {run.id} {_what_it_needs(run, result)}".strip())
    return steps


def _what_it_needs(run: Run, result: Result) -> str:
    budget = run.spec.budget
    hint = "" if run.spec.maker.run else '--hint "what to try"'
    if result.outcome == "escalated":
        return hint
    return {
        "max_turns": f"--max-turns {2 * budget.max_turns}",
        "max_cost_usd": f"--max-cost-usd {max(0.5, 2 * budget.max_cost_usd):g}",
        "max_daily_cost_usd": f"--max-daily-cost-usd {budget.daily_cap + budget.max_cost_usd:g}",
        "max_tokens": f"--max-tokens {2 * (budget.max_tokens or 0)}",
        "max_time": f"--max-time {duration(2 * budget.max_time)}",
        "max_stalled_turns": hint,
    }.get(result.breaker or "", "")
