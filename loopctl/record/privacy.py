"""The record may be pushed one day, so it must not quote work that the user has not pushed."""

from functools import cache
from typing import TypeVar

from loopctl.receipt import Receipt, Result
from loopctl.workspace.repository import Repository

Part = TypeVar("Part", bound=Result)


def without_private_output(repo: Repository, receipt: Receipt) -> Receipt:
    """A failing check prints source lines. Its reason and the failing tests' names stay."""

    @cache
    def is_unpushed(commit: str) -> bool:
        return bool(repo.git("remote") and repo.git.maybe("rev-list", "-1", commit, "--not", "--remotes"))

    def cleared(part: Part) -> Part:
        has_output = any(check.feedback for check in part.checks)
        if not (has_output and part.base and (part.base.uncommitted or is_unpushed(part.base.commit))):
            return part
        return part.model_copy(
            update={"checks": [each.model_copy(update={"feedback": ""}) for each in part.checks]}
        )

    return cleared(receipt).model_copy(update={"items": [cleared(item) for item in receipt.items]})
