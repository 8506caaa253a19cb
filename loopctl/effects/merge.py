"""`publish: merge`: the one effect that moves a branch of the user's."""

import threading
from collections.abc import Callable

from loopctl.adapters.git import Git, GitError
from loopctl.errors import LoopctlError
from loopctl.model import Effect, Verdict
from loopctl.workspace.repository import Repository

_merging = threading.Lock()


def tip_of(repo: Repository, branch: str) -> str:
    if not (tip := repo.commit_id(f"refs/heads/{branch}")):
        raise LoopctlError(f"`publish` merges into {branch}, and this repository has no such branch.")
    return tip


def merge(
    effect: Effect, repo: Repository, commit: str, objection: Callable[[str, str], Verdict | None]
) -> Effect:
    """`objection(base, tree)` runs the checks again: two changes that each pass can fail together."""
    branch = effect.target
    with _merging:
        tip = tip_of(repo, branch)
        if repo.is_ancestor(commit, tip):
            return effect.ended("published")
        detail = ""
        if not repo.is_ancestor(tip, commit):
            if not (tree := repo.merged_tree(tip, commit)):
                raise LoopctlError(
                    f"{branch} has moved, and now conflicts with this work. Run the loop again."
                )
            if refusal := objection(tip, tree):
                raise LoopctlError(
                    f"{branch} has moved, and merged with it `{refusal.name}` fails: {refusal.reason}"
                )
            commit = repo.commit(tree, [tip, commit], f"Merge verified work into {branch}\n")
            detail = f"{branch} had moved, so the merge was verified again."
        try:
            if checkout := repo.checkout_of(branch):
                Git(checkout)(
                    "merge", "--quiet", "--ff-only", "--no-autostash", "--no-overwrite-ignore", commit
                )
            else:
                repo.git("update-ref", f"refs/heads/{branch}", commit, tip)
        except GitError as error:
            raise LoopctlError(f"{branch} was left as it is. {error}") from None
    return effect.ended("published", detail)
