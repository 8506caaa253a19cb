"""Comparing texts by their embeddings. It is a model like any other: reserved, retried and journalled."""

from collections.abc import Sequence

from loopctl.adapters.llm import Similarities
from loopctl.agent.model import Means, Model
from loopctl.record.journal import Journal
from loopctl.spec.model_choice import ModelSpec

ROLE = "ranker"
_BATCH = 64


class Ranker(Model):
    def __init__(self, spec: ModelSpec, means: Means, scope: Journal) -> None:
        super().__init__(spec, ROLE, means, scope)
        self._provider = Similarities(spec)
        self._scope = scope

    def similarities(self, topic: str, texts: Sequence[str]) -> list[float]:
        scores: list[float] = []
        for start in range(0, len(texts), _BATCH):
            batch = [self.means.redact(text) for text in (topic, *texts[start : start + _BATCH])]
            most_tokens = sum(len(text.encode()) + 8 for text in batch)  # a token is at least a byte
            reply = self.ask(self._scope, f"ranked/{start}", [{"content": t} for t in batch], [], most_tokens)
            scores += reply.message["similarities"]
        return scores
