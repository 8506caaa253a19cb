"""Comments, labels and owners. Each looks first, writes, and reads back what happened."""

from urllib.parse import quote

from loopctl.adapters.github import GitHub
from loopctl.adapters.issues import Comment, Issue
from loopctl.effects.courier import send_once
from loopctl.model import Effect, Item
from loopctl.text import folded, listing

_DROPPED = "GitHub accepted it and then dropped it, as it does when the token lacks push access"


class IssueCouriers:
    def __init__(self, github: GitHub, item: Item | None) -> None:
        self._github = github
        self._item = item

    def comment(self, effect: Effect) -> Effect:
        issue = Issue.at(self._github, effect.target)
        posted: list[str] = []

        def look() -> Comment | None:
            return next(
                (each for each in issue.comments() if effect.marker in each.body and issue.is_ours(each)),
                None,
            )

        def post() -> None:
            body = {"body": f"{effect.body}\n\n{effect.marker}"}
            posted.append(self._github.write("POST", f"{issue.path}/comments", body)["html_url"])

        found = look() or send_once(look, post, self._github.clock)
        if found and not found.body.replace("\r\n", "\n").startswith(effect.body):
            return effect.ended("skipped", "An earlier run had posted its comment already.", found.url)
        # A listing can lag behind a write that was acknowledged, and that must not lead to a second.
        return effect.ended("published", url=found.url if found else posted[0])

    def label(self, effect: Effect) -> Effect:
        issue = Issue.at(self._github, effect.target)

        def is_done() -> bool:
            present = folded(issue.read_for(self._item).labels)
            return folded(effect.add) <= present and not folded(effect.remove) & present

        def change() -> None:
            if effect.add:
                self._github.write("POST", f"{issue.path}/labels", {"labels": effect.add})
            for label in effect.remove:
                if label in issue.read_for(self._item).labels:
                    self._github.write("DELETE", f"{issue.path}/labels/{quote(label, safe='')}")

        if is_done() or send_once(is_done, change, self._github.clock):
            return effect.ended("published")
        return effect.ended("failed", f"{_DROPPED}.")

    def assign(self, effect: Effect) -> Effect:
        issue = Issue.at(self._github, effect.target)

        def add() -> None:
            self._github.write("POST", f"{issue.path}/assignees", {"assignees": effect.add})

        def owners() -> list[str]:
            return issue.read_for(self._item).assignees

        now = owners() or send_once(owners, add, self._github.clock) or []
        if ours := [user for user in now if user.casefold() in folded(effect.add)]:
            missing = [user for user in effect.add if user.casefold() not in folded(ours)]
            detail = f"GitHub did not assign {listing(missing)}." if missing else ""
            return effect.model_copy(update={"add": ours}).ended("published", detail)
        if now:
            return effect.ended("skipped", f"A person had made {listing(now)} the owner.")
        return effect.ended("failed", f"{_DROPPED} or {listing(effect.add)} cannot be assigned here.")
