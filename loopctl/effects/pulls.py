"""Pull requests: one open for each loop and item, pushed to by fast-forward only."""

from dataclasses import dataclass

from loopctl.adapters.github import GitHub, Json
from loopctl.effects.courier import send_once
from loopctl.errors import LoopctlError
from loopctl.model import Base, Effect
from loopctl.workspace.remote import Remote
from loopctl.workspace.repository import Repository

REMOTE = "origin"


@dataclass(frozen=True)
class Pulls:
    github: GitHub
    repo: Repository
    marker: str
    draft_marker: str

    def default_branch(self) -> str:
        path = f"/repos/{self.github.repo}"
        return str(self.github.remembered(path, lambda: self.github.get(path))["default_branch"])

    def base(self, into: str, asked: str | None) -> Base:
        """Only what the remote has: a push must never carry the user's private work along."""
        tip = self.github.remembered(f"tip of {into}", lambda: self._fetch(into))
        if asked:
            commit = self.repo.commit_id(asked)
            if not commit or not self.repo.is_ancestor(commit, tip):
                raise LoopctlError(f"This loop pushes, so --base must be a commit that {REMOTE}/{into} has.")
            return Base(commit=commit, source=asked, into=into)
        opened = self.github.remembered("open pulls", self._all_open)
        if not (pull := _marked(opened, self.marker)):
            return Base(commit=tip, source=f"{REMOTE}/{into}", into=into)
        branch = pull["head"]["ref"]
        head = self._fetch(branch)
        if not self.repo.is_ancestor(tip, head) and (tree := self.repo.merged_tree(head, tip)):
            head = self.repo.commit(tree, [head, tip], f"Merge {into} into {branch}\n")
        return Base(commit=head, source=f"pull request #{pull['number']}", into=into, continues=branch)

    def propose(self, effect: Effect, commit: str, into: str, *, draft: bool) -> Effect:
        opened = self._all_open()
        pull = _marked(opened, self.marker)
        branch = pull["head"]["ref"] if pull else effect.target
        if pull and not self.repo.is_ancestor(self._fetch(branch), commit):
            raise LoopctlError(
                f"Pull request #{pull['number']} has commits that this work does not build on. "
                "Run the loop again to continue from them."
            )
        result = self._open_or_update(effect, pull, branch, commit, {"base": into, "draft": draft})
        if findings := _marked(opened, self.draft_marker):  # superseded by verified work
            self.github.write("PATCH", f"{self._path}/{findings['number']}", {"state": "closed"})
        return result

    def report(self, effect: Effect, commit: str, into: str) -> Effect:
        """A draft with the findings of a run that did not succeed."""
        opened = self._all_open()
        if pull := _marked(opened, self.marker):
            return effect.ended(
                "skipped", f"Pull request #{pull['number']} is open already.", pull["html_url"]
            )
        pull = _marked(opened, self.draft_marker)
        branch = pull["head"]["ref"] if pull else effect.target
        if pull and not self.repo.is_ancestor(commit, head := self._fetch(branch)):
            commit = self.repo.commit(
                self.repo.tree_id(commit), [head, commit], "Unverified: a later attempt\n"
            )
        elif pull:
            commit = head
        return self._open_or_update(effect, pull, branch, commit, {"base": into, "draft": True})

    def _open_or_update(
        self, effect: Effect, pull: Json | None, branch: str, commit: str, options: Json
    ) -> Effect:
        self._remote.push({f"refs/heads/{branch}": commit})
        text = {"title": effect.title, "body": f"{effect.body}\n\n{effect.marker}"}
        if pull:
            self.github.write("PATCH", f"{self._path}/{pull['number']}", {"body": text["body"]})
        else:
            answers: list[Json] = []
            pull = send_once(
                lambda: _marked(self._all_open(), effect.marker),
                lambda: answers.append(
                    self.github.write("POST", self._path, {**text, **options, "head": branch})
                ),
                self.github.clock,
            )
            pull = pull or answers[0]
        return effect.model_copy(update={"target": branch}).ended("published", url=pull["html_url"])

    @property
    def _path(self) -> str:
        return f"/repos/{self.github.repo}/pulls"

    def _all_open(self) -> list[Json]:
        """Not those from forks: anyone could open one with our marker, and we would build on their code."""
        pulls = self.github.pages(self._path, state="open")
        return [
            pull for pull in pulls if (pull["head"].get("repo") or {}).get("id") == pull["base"]["repo"]["id"]
        ]

    @property
    def _remote(self) -> Remote:
        return Remote(self.repo, REMOTE, self.github.clock)

    def _fetch(self, branch: str) -> str:
        if not (commit := self._remote.fetch(f"refs/heads/{branch}")):
            raise LoopctlError(f"The remote {REMOTE} has no branch {branch}.")
        return commit


def _marked(pulls: list[Json], marker: str) -> Json | None:
    return next((pull for pull in pulls if marker in (pull.get("body") or "")), None)
