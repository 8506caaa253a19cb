"""GitHub's write tools. They write nothing: each checks its grant and stages an effect."""

import difflib
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from pydantic import Field

from loopctl.adapters.github import GitHub
from loopctl.adapters.issues import Issue, assignable_in, collaborators_of, labels_of
from loopctl.model import Effect, Item
from loopctl.outgoing import defused
from loopctl.redaction import Redactor
from loopctl.spec.outward import Grants
from loopctl.text import clip, count, fenced, folded, listing, printable
from loopctl.tools.github_reads import explained
from loopctl.tools.tool import AnyTool, Arguments, Tool, ToolError, ToolResult

MAX_LABELS = 5
MAX_OWNERS = 3
MAX_TARGETS = 20
_ASKS_FOR_A_REPLY = re.compile(
    r"(?i)(needs?|waiting|awaiting|more).*(info|repro|reply|response|author|detail)|^question$"
)


class GitHubComment(Arguments):
    """Stage a comment in Markdown."""

    number: int = Field(ge=1)
    body: str = Field(min_length=1, max_length=60_000)
    defer: bool = Field(
        default=False,
        description="True if it asks a question that must be answered first. A reply brings the issue back.",
    )


class GitHubLabel(Arguments):
    """Stage adding or removing labels."""

    number: int = Field(ge=1)
    add: list[str] = []
    remove: list[str] = []


class GitHubAssign(Arguments):
    """Stage giving an owner to an issue that has none."""

    number: int = Field(ge=1)
    users: list[str] = Field(min_length=1)


@dataclass(frozen=True)
class Writes:
    grants: Grants
    github: GitHub
    repo: str
    item: Item | None
    people: Sequence[str]
    """Those already on the item, who may be mentioned."""
    codeowners: str
    redact: Redactor
    staged: Callable[[], list[Effect]] = list

    def tools(self, staged: Callable[[], list[Effect]]) -> list[AnyTool]:
        """`staged` tells what the turn has staged so far, which counts against the grants."""
        bound = replace(self, staged=staged)
        every: list[tuple[object, AnyTool]] = [
            (self.grants.comment, Tool("github_comment", GitHubComment, explained(bound._comment))),
            (self.grants.label, Tool("github_label", GitHubLabel, explained(bound._label))),
            (self.grants.assign, Tool("github_assign", GitHubAssign, explained(bound._assign))),
        ]
        return [tool for is_granted, tool in every if is_granted]

    def briefing(self) -> str:
        lines = [
            "Your writes are only staged. They go out once every check passes; "
            "if a turn is sent back they are dropped, so stage all of them again. "
            "Your final reply is not posted: keep it to a line or two, for the log."
        ]
        if self.grants.comment:
            allowed = count(int(self.grants.comment), "comment")
            lines.append(
                f"You may post {allowed} on an issue, and cannot edit one that is staged. "
                "If you need an answer to go on, do not give up: ask in a comment, with `defer` set."
            )
        if self.grants.label:
            verbs = "add" if self.grants.label is True else "add or remove"
            lines.append(f"Labels you may {verbs}: {listing(self._labels(), 100) or 'none exist'}")
        if self.grants.assign:
            lines.append(f"People who can own an issue: {listing(self._owners(), 100) or 'nobody'}")
            lines += [f"CODEOWNERS:\n{fenced(clip(self.codeowners, 4000))}"] if self.codeowners else []
        return "\n".join(lines)

    def _comment(self, given: GitHubComment) -> ToolResult:
        issue = self._reachable(given.number)
        if len(self._staged_for(issue, "comment")) >= self.grants.comment:
            raise ToolError(
                f"You have used the {count(int(self.grants.comment), 'comment')} allowed on #{given.number}."
            )
        if secret := self.redact.secret_in(printable(given.body)):
            raise ToolError(f"The comment holds {secret}, which is never published. Write it without.")
        owners = self._owners() if self.grants.assign else []
        if not (body := defused(given.body, may_mention=[*self.people, *owners]).strip()):
            raise ToolError("The comment is empty.")
        return _stage(Effect(kind="comment", target=issue.target, body=body, defers=given.defer))

    def _label(self, given: GitHubLabel) -> ToolResult:
        issue = self._reachable(given.number)
        if given.remove and self.grants.label is True:
            raise ToolError("You may add labels, but not remove any.")
        add = _chosen(given.add, self._labels(), "a label you may use")
        remove = _chosen(given.remove, self._labels(), "a label you may use")
        if set(add) & set(remove):
            raise ToolError("A label cannot be both added and removed.")
        present = issue.read_for(self.item).labels
        add = [label for label in add if label not in present]
        remove = [label for label in remove if label in present]
        if not add and not remove:
            raise ToolError(
                f"That changes nothing: #{given.number} has {listing(present, 20) or 'no labels'}."
            )
        added = {*add, *(label for effect in self._staged_for(issue, "label") for label in effect.add)}
        if self.grants.label is True and len(added) > MAX_LABELS:
            raise ToolError(f"You may add at most {MAX_LABELS} labels to an issue.")
        defers = any(map(_ASKS_FOR_A_REPLY.search, add))
        return _stage(Effect(kind="label", target=issue.target, add=add, remove=remove, defers=defers))

    def _assign(self, given: GitHubAssign) -> ToolResult:
        issue = self._reachable(given.number)
        if owners := issue.read_for(self.item).assignees:
            raise ToolError(f"#{given.number} is owned by {listing(owners)}. Owners are never replaced.")
        users = _chosen(
            [user.removeprefix("@") for user in given.users], self._owners(), "someone who can own it"
        )
        if self._staged_for(issue, "assign") or len(users) > MAX_OWNERS:
            raise ToolError(f"Assign once, with at most {MAX_OWNERS} users.")
        return _stage(Effect(kind="assign", target=issue.target, add=users))

    def _reachable(self, number: int) -> Issue:
        issue = Issue(self.github, self.repo, number)
        in_hand = [int(self.item.target.partition("#")[2])] if self.item and self.item.target else []
        allowed = [*in_hand, *self.grants.targets]
        if (self.item or allowed) and number not in allowed:
            raise ToolError(
                f"You may write only to {listing([f'#{each}' for each in allowed]) or 'no issue'}."
            )
        if len({issue.target, *(effect.target for effect in self.staged())}) > MAX_TARGETS:
            raise ToolError(f"One run may write to at most {MAX_TARGETS} issues.")
        if number not in in_hand:
            issue.read()  # one that does not exist is an error now, not after approval
        return issue

    def _staged_for(self, issue: Issue, kind: str) -> list[Effect]:
        return [effect for effect in self.staged() if (effect.target, effect.kind) == (issue.target, kind)]

    def _labels(self) -> list[str]:
        """GitHub would create a label that does not exist, so only those that do are offered."""
        existing, granted = labels_of(self.github, self.repo), self.grants.label
        return [
            label
            for label in existing
            if not isinstance(granted, list) or label.casefold() in folded(granted)
        ]

    def _owners(self) -> list[str]:
        """GitHub would drop an owner whom it cannot assign, so its list has the last word."""
        granted, assignable = self.grants.assign, assignable_in(self.github, self.repo)
        if isinstance(granted, list):
            return [user for user in assignable or granted if user.casefold() in folded(granted)]
        rules = re.sub("#.*", "", self.codeowners)
        named = re.findall(r"(?<!\S)@([\w-]+)(?!\S)", rules)  # teams cannot be assigned
        if assignable is None:
            return list(dict.fromkeys([*named, *collaborators_of(self.github, self.repo)]))
        code_owners = folded(named)  # first, since a long list is cut short
        return sorted(assignable, key=lambda user: user.casefold() not in code_owners)


def grants_in_vain(grants: Grants, github: GitHub, repo: str) -> Iterator[str]:
    """What the loop file grants by name, and the maker will not be offered."""
    if isinstance(grants.label, list):
        existing = folded(labels_of(github, repo))
        if missing := [label for label in grants.label if label.casefold() not in existing]:
            yield f"{repo} has no label {listing(missing)}, so the loop cannot use it until you create it."
    if isinstance(grants.assign, list):
        assignable = folded(assignable_in(github, repo) or grants.assign)
        if missing := [user for user in grants.assign if user.casefold() not in assignable]:
            yield f"{listing(missing)} cannot be assigned in {repo}, and will not be offered as an owner."


def _chosen(names: Sequence[str], allowed: Sequence[str], what: str) -> list[str]:
    """The names as GitHub spells them."""
    spelt = {each.casefold(): each for each in allowed}
    for name in names:
        if name.casefold() not in spelt:
            nearest = difflib.get_close_matches(name, allowed, n=30, cutoff=0)
            raise ToolError(f"{name} is not {what}. Choose from: {', '.join(nearest) or 'there are none'}.")
    return list(dict.fromkeys(spelt[name.casefold()] for name in names))


def _stage(effect: Effect) -> ToolResult:
    return ToolResult(text="Staged. It goes out if the checks pass.", data={"effect": effect.model_dump()})
