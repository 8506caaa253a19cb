"""A model with tools. It keeps one conversation across turns, so that its cache stays warm."""

from collections.abc import Callable, Sequence

from loopctl.agent.conversation import Conversation
from loopctl.agent.model import Model
from loopctl.agent.prompts import prompt
from loopctl.makers.briefing import Briefing
from loopctl.model import Candidate, Effect, Verdict, Work
from loopctl.record.journal import Journal
from loopctl.tools.control import GIVE_UP, REMEMBER
from loopctl.tools.tool import AnyTool, ToolResult


class ModelMaker:
    def __init__(
        self,
        model: Model,
        tools: Callable[[Callable[[], list[Effect]]], Sequence[AnyTool]],
        briefing: Briefing,
        journal: Journal,
        aside: Callable[[], str | None],
    ) -> None:
        """`tools` is given a way to see what has been staged in the current turn."""
        self._briefing = briefing
        self._journal = journal
        self._now: tuple[int, Sequence[Verdict]] = (1, [])
        self._conversation = Conversation(
            model,
            [*tools(self._staged), REMEMBER, GIVE_UP],
            prompt("maker"),
            recap=lambda: briefing.recap(*self._now, notes_in(journal), self._staged()),
            aside=aside,
        )

    def make(self, turn: int, verdicts: Sequence[Verdict], last: Candidate | None) -> Work:
        def opening() -> str:
            return (
                self._briefing.following(turn, verdicts, last)
                if last
                else self._briefing.first(turn, verdicts)
            )

        self._now = (turn, verdicts)
        journal = self._journal.scope(f"turn/{turn}")
        exchange = self._conversation.turn(journal, opening, self._briefing.spec.budget.max_steps)
        gave_up = next((result.data["gave_up"] for result in exchange.results if result.ends_turn), None)
        return Work(
            answer=exchange.answer, effects=self._staged(), gave_up=gave_up, cut_short=exchange.cut_short
        )

    def _staged(self) -> list[Effect]:
        results = self._conversation.exchange.results
        return [Effect.model_validate(result.data["effect"]) for result in results if "effect" in result.data]


def notes_in(journal: Journal) -> list[str]:
    """What the maker asked to remember, also in a turn that it never finished."""
    results = (entry.value for key, entry in journal.entries() if key.split("/")[-2:-1] == ["tool"])
    data = (ToolResult.model_validate(result).data for result in results)
    return list(dict.fromkeys(each["note"] for each in data if "note" in each))
