"""`github_issues` and `github_pulls`."""

from loopctl.adapters.github import GitHub, GitHubError
from loopctl.adapters.issues import Comment, Issue, as_item
from loopctl.items.source import View
from loopctl.model import Effect, Item, Mark
from loopctl.spec.starts import IssueFilter, PullFilter
from loopctl.text import digest, folded, listing

RETRIAGE = "retriage"


class GitHubSource:
    def __init__(self, github: GitHub, wanted: IssueFilter | PullFilter) -> None:
        self._github = github
        self._wanted = wanted
        self._of_pulls = isinstance(wanted, PullFilter)

    def listing(self) -> list[Item]:
        items = {
            item.id: item for repo in self._wanted.repos or [self._github.repo] for item in self._in(repo)
        }
        return sorted(items.values(), key=lambda item: (item.fields["created_at"], item.fields["number"]))

    def _in(self, repo: str) -> list[Item]:
        wanted = self._wanted
        query = wanted.model_dump(exclude={"repos", "labels", "draft"}, exclude_none=True)
        query |= {"sort": "created", "direction": "asc"}
        if isinstance(wanted, PullFilter):
            found = self._github.pages(f"/repos/{repo}/pulls", **query)
            found = (raw for raw in found if wanted.draft in (None, bool(raw.get("draft"))))
        else:
            # A comma would split a label in two, so those are left to the comparison below.
            labels = ",".join(label for label in wanted.labels if "," not in label)
            found = self._github.pages(
                f"/repos/{repo}/issues", **query, **({"labels": labels} if labels else {})
            )
            found = (raw for raw in found if not raw.get("pull_request"))  # GitHub lists those as issues
        items = (self._named(as_item(raw, repo)) for raw in found)
        return [item for item in items if folded(wanted.labels) <= folded(item.labels)]

    def view(self, item: Item) -> View:
        issue = self._issue(item)
        try:
            now = self._named(issue.read(as_pull=self._of_pulls))
        except GitHubError as error:
            if error.status not in (404, 410):
                raise
            return View(item=item, text="", gone="it was deleted")
        if now.fields["url"] != item.fields["url"]:  # GitHub redirects to it, under another number
            return View(item=item, text="", gone=f"it was moved to {now.fields['url']}")
        comments = issue.comments()
        replies = [comment.id for comment in comments if self._has_a_say(issue, now, comment)]
        mark = Mark(
            head=now.head,
            comments=len(comments),
            updated_at=now.updated_at,
            last_comment=max((comment.id for comment in comments), default=0),
            retriage=RETRIAGE in folded(now.labels),
        )
        essence = [now.title, now.fields["body"], now.fields["state"], sorted(now.assignees), now.head]
        return View(
            item=now,
            text=issue.as_text(now, comments),
            mark=mark,
            essence=digest(repr([*essence, replies])),
            people=[str(now.fields["author"]), *now.assignees, *(comment.author for comment in comments)],
            gone=self._why_gone(now),
        )

    def reopened(self, item: Item, mark: Mark, *, awaits_reply: bool) -> str | Mark:
        """Most of this is answered by the listing. Only an item that has moved costs a request."""
        present = {*item.labels, *item.assignees}
        if lost := [each for each in (*mark.labels, *mark.assignees) if each not in present]:
            return f"it lost {listing(lost)}, which this loop gave it"
        if item.head != mark.head:
            return "it has new commits"
        issue = self._issue(item)
        has_moved = item.updated_at != mark.updated_at or item.comments not in (None, mark.comments)
        has_retriage = RETRIAGE in folded(item.labels)
        if has_retriage and (not mark.retriage or (has_moved and self._labelled_again(issue, mark))):
            return f"it got the label {RETRIAGE}"
        if (has_moved and mark.markers) or (awaits_reply and (has_moved or item.comments is None)):
            comments = issue.comments()
            ours = "".join(comment.body for comment in comments if issue.is_ours(comment))
            if any(marker not in ours for marker in mark.markers):
                return "this loop's comment on it was deleted"
            for comment in comments if awaits_reply else ():
                if comment.id > mark.last_comment and self._has_a_say(issue, item, comment):
                    return f"{comment.author} replied"
        counted = mark.comments if item.comments is None else item.comments
        return mark.model_copy(
            update={"updated_at": item.updated_at, "comments": counted, "retriage": has_retriage}
        )

    def mark_after(self, view: View, earlier: Mark, effects: list[Effect]) -> Mark:
        item = view.item
        went_out = [each for each in effects if each.target == item.target and each.status == "published"]

        def given(kind: str, before: list[str], present: list[str]) -> list[str]:
            still = {each for each in before if each in present}
            for effect in (each for each in went_out if each.kind == kind):
                still = (still | set(effect.add)) - set(effect.remove)
            return sorted(still)

        markers = [each.marker for each in went_out if each.kind == "comment" and each.marker]
        labels = given("label", earlier.labels, item.labels)
        # Counting only what was read and written leaves a reply that slipped in between to be noticed.
        update = {
            "labels": [label for label in labels if label.casefold() != RETRIAGE],
            "retriage": view.mark.retriage or RETRIAGE in folded(labels),
            "assignees": given("assign", earlier.assignees, item.assignees),
            "markers": markers,
            "comments": view.mark.comments + len(markers),
            "updated_at": self._updated_at(view) if went_out else view.mark.updated_at,
        }
        return view.mark.model_copy(update=update)

    def _updated_at(self, view: View) -> str | None:
        try:
            return self._issue(view.item).read(as_pull=self._of_pulls).updated_at
        except GitHubError:  # an old time only costs the next run a closer look
            return view.mark.updated_at

    def _labelled_again(self, issue: Issue, mark: Mark) -> bool:
        events = self._github.pages(f"{issue.path}/events")
        labelled = (event for event in events if event["event"] == "labeled" and event.get("label"))
        times = (event["created_at"] for event in labelled if event["label"]["name"].lower() == RETRIAGE)
        return any(time > (mark.updated_at or "") for time in times)

    def _why_gone(self, item: Item) -> str | None:
        wanted = self._wanted
        if wanted.state not in ("all", item.fields["state"]):
            return f"it is now {item.fields['state']}"
        if missing := [label for label in wanted.labels if label.casefold() not in folded(item.labels)]:
            return f"it no longer has the label {listing(missing)}"
        if isinstance(wanted, IssueFilter) and wanted.assignee and not _is_owned_by(wanted.assignee, item):
            return f"it is now assigned to {listing(item.assignees) or 'nobody'}"
        return None

    @staticmethod
    def _has_a_say(issue: Issue, item: Item, comment: Comment) -> bool:
        """A stranger must not be able to spend the budget by commenting."""
        if comment.is_bot or issue.is_ours(comment):
            return False
        return comment.author in (item.fields["author"], *item.assignees) or issue.is_by_maintainer(comment)

    def _named(self, item: Item) -> Item:
        name = item.target if self._wanted.repos else item.id
        return item.model_copy(update={"id": name, "fields": item.fields | {"id": name}})

    def _issue(self, item: Item) -> Issue:
        return Issue.at(self._github, item.target or "")


def _is_owned_by(wanted: str, item: Item) -> bool:
    """As GitHub's `assignee` filter means it."""
    if wanted == "none":
        return not item.assignees
    return bool(item.assignees) if wanted == "*" else wanted.casefold() in folded(item.assignees)
