"""An issue or a pull request on GitHub, and what a repository offers for it."""

import re
from dataclasses import dataclass
from typing import Any

from loopctl.adapters.github import GitHub, GitHubError, Json
from loopctl.model import Item
from loopctl.text import clip

MARKER = re.compile(r"\s*<!-- loopctl:[0-9a-f]+ -->")
_MAINTAINERS = ("OWNER", "MEMBER", "COLLABORATOR")
_SHOWN_COMMENTS = 20


def marker(digest: str) -> str:
    return f"<!-- loopctl:{digest[:20]} -->"


@dataclass(frozen=True)
class Comment:
    id: int
    author: str
    body: str
    url: str
    is_member: bool
    is_bot: bool


@dataclass(frozen=True)
class Issue:
    github: GitHub
    repo: str
    number: int

    @classmethod
    def at(cls, github: GitHub, target: str) -> "Issue":
        repo, _, number = target.partition("#")
        return cls(github, repo, int(number))

    @property
    def target(self) -> str:
        return f"{self.repo}#{self.number}"

    @property
    def path(self) -> str:
        return f"/repos/{self.repo}/issues/{self.number}"

    @property
    def pull_path(self) -> str:
        return f"/repos/{self.repo}/pulls/{self.number}"

    def read(self, *, as_pull: bool = False) -> Item:
        return as_item(self.github.get(self.pull_path if as_pull else self.path), self.repo)

    def read_for(self, item: Item | None) -> Item:
        """As a pull request if it is `item` and that is one: a token for pulls may not read issues."""
        return self.read(as_pull=bool(item and item.head and item.target == self.target))

    def comments(self) -> list[Comment]:
        return [
            Comment(
                id=each["id"],
                author=_login(each.get("user")),
                body=each.get("body") or "",
                url=each.get("html_url") or "",
                is_member=each.get("author_association") in _MAINTAINERS,
                is_bot=(each.get("user") or {}).get("type") == "Bot",
            )
            for each in self.github.pages(f"{self.path}/comments")
        ]

    def is_ours(self, comment: Comment) -> bool:
        """Anyone can paste a marker, so the author counts too."""
        if not MARKER.search(comment.body):
            return False
        return comment.is_member or comment.is_bot or comment.author == self.github.remembered("me", self._me)

    def is_by_maintainer(self, comment: Comment) -> bool:
        """GitHub shows a member whose membership is private as an outsider, but lets them be assigned."""
        return comment.is_member or comment.author in (assignable_in(self.github, self.repo) or ())

    def _me(self) -> str | None:
        try:
            return _login(self.github.get("/user"))
        except GitHubError as error:
            if error.status != 403:  # which is what an app's token gets
                raise
            return None

    def as_text(self, item: Item, comments: list[Comment]) -> str:
        facts = item.fields
        lines = [
            f"{'Pull request' if item.head else 'Issue'} #{self.number} in {self.repo}: {item.title}",
            f"State: {facts['state']}. Opened by {facts['author']} on {str(facts['created_at'])[:10]}.",
            f"Labels: {', '.join(item.labels) or 'none'}. Assignees: {', '.join(item.assignees) or 'none'}.",
            *(["Its changes are not in your files."] if item.head else []),
            "",
            _indented(clip(MARKER.sub("", str(facts["body"])), 12_000) or "(no description)"),
        ]
        if len(comments) > _SHOWN_COMMENTS:
            lines.append(f"\n[{len(comments) - _SHOWN_COMMENTS} earlier comments are left out]")
        for comment in comments[-_SHOWN_COMMENTS:]:
            # The latest may be the log that was asked for.
            room = 8_000 if comment in comments[-2:] else 2_000
            text = _indented(clip(MARKER.sub("", comment.body), room))
            lines.append(f"\nComment by {self._who_wrote(comment, item)}:\n{text}")
        return "\n".join(lines)

    def _who_wrote(self, comment: Comment, item: Item) -> str:
        if self.is_ours(comment):
            return "loopctl, in an earlier run"
        if self.is_by_maintainer(comment):
            return f"{comment.author} (maintainer)"
        standing = "who opened it" if comment.author == item.fields["author"] else "not a maintainer"
        return f"{comment.author} ({standing})"


def as_item(raw: Json, repo: str) -> Item:
    labels = [label["name"] for label in raw.get("labels") or []]
    assignees = [_login(user) for user in raw.get("assignees") or []]
    fields = {
        **{key: raw.get(key) or "" for key in ("number", "title", "body", "state", "created_at")},
        "url": raw.get("html_url") or "",
        "author": _login(raw.get("user")),
        "repo": repo,
    }
    return Item(
        id=str(raw["number"]),
        title=raw["title"],
        target=f"{repo}#{raw['number']}",
        fields=fields | {"labels": labels, "assignees": assignees},
        labels=labels,
        assignees=assignees,
        head=(raw.get("head") or {}).get("sha"),
        comments=raw.get("comments"),
        updated_at=raw.get("updated_at"),
    )


def labels_of(github: GitHub, repo: str) -> list[str]:
    path = f"/repos/{repo}/labels"
    return github.remembered(path, lambda: [label["name"] for label in github.pages(path)])


def assignable_in(github: GitHub, repo: str) -> list[str] | None:
    """None if the server has no such list, as those that imitate GitHub often have not."""
    path = f"/repos/{repo}/assignees"

    def fetch() -> list[str] | None:
        try:
            return [_login(user) for user in github.pages(path)]
        except GitHubError as error:
            if error.status != 404:
                raise
            return None

    return github.remembered(path, fetch)


def collaborators_of(github: GitHub, repo: str) -> list[str]:
    path = f"/repos/{repo}/collaborators"
    return github.remembered(path, lambda: [_login(user) for user in github.pages(path)])


def _login(user: Any) -> str:
    return str(user["login"]) if user else "ghost"


def _indented(text: str) -> str:
    """So that nothing a stranger writes can pose as one of our own lines."""
    return "\n".join(f"> {line}" for line in text.splitlines())
