"""What a loop's receipts add up to. It is stored beside them, so that no run reads more than one."""

import hashlib
from datetime import date, timedelta

from loopctl.model import FORMAT, Data, Receipt

_REFUSALS = ("max_failed_runs", "max_daily_cost_usd")


class LoopState(Data):
    format: int = FORMAT
    loop: str
    last_run: str | None = None
    spec_digest: str = ""
    failed_runs: list[str] = []
    """The failures since the last success, with this same spec."""
    spend: dict[str, dict[str, float]] = {}
    """Dollars by day and run, for the last few days."""
    answer_digest: str = ""
    """Of the last verified answer, to tell whether the next says anything new."""

    def failures_with(self, spec_digest: str) -> list[str]:
        """Editing the spec is a person's answer to its failures."""
        return self.failed_runs if spec_digest == self.spec_digest else []

    def spend_except(self, run: str) -> dict[str, float]:
        return {day: sum(runs.values()) - runs.get(run, 0.0) for day, runs in self.spend.items()}

    def after(self, receipt: Receipt) -> "LoopState":
        """A run that is recorded again, after a resume, replaces what it added before."""
        recent = (date.today() - timedelta(days=2)).isoformat()
        spend = {day: dict(runs) for day, runs in self.spend.items() if day >= recent}
        for day, usd in receipt.cost_by_day.items():
            spend.setdefault(day, {})[receipt.run] = usd
        update: dict[str, object] = {"loop": receipt.loop, "last_run": receipt.run, "spend": spend}
        if not receipt.observed:
            update |= {"spec_digest": receipt.spec_digest, "failed_runs": self._failures_after(receipt)}
            if receipt.outcome == "done":
                update["answer_digest"] = digest(receipt.answer)
        return self.model_copy(update=update)

    def _failures_after(self, receipt: Receipt) -> list[str]:
        if receipt.succeeded:
            return []
        failures = self.failures_with(receipt.spec_digest)
        was_tried = receipt.turns and receipt.breaker not in _REFUSALS
        if not was_tried or receipt.interrupted or receipt.outcome == "waiting" or receipt.run in failures:
            return failures
        return [*failures, receipt.run]


def digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()
