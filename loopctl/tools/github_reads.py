"""GitHub's read tools. They act at once, in this process, so the token stays here."""

import itertools
import re
from collections.abc import Callable
from urllib.parse import quote

from pydantic import Field

from loopctl.adapters.github import GitHub, GitHubError
from loopctl.adapters.issues import Issue
from loopctl.text import one_line
from loopctl.tools.tool import AnyTool, Arguments, Given, Tool, ToolError, ToolResult

MAX_RESULTS = 20
DIFF_CHARACTERS = 24_000


class ReadIssue(Arguments):
    """Read an issue or a pull request, with its comments."""

    number: int = Field(ge=1)


class ReadDiff(Arguments):
    """Read a pull request's diff. A long one comes a page at a time."""

    number: int = Field(ge=1)
    page: int = Field(default=1, ge=1)


class ReadChecks(Arguments):
    """The CI results of a pull request."""

    number: int = Field(ge=1)


class SearchIssues(Arguments):
    """Search this repository's issues and pull requests, in GitHub's search syntax."""

    query: str = Field(max_length=200)


def explained(call: Callable[[Given], ToolResult | str]) -> Callable[[Given], ToolResult | str]:
    """A wrong number is the model's to fix. A bad token or an outage is not."""

    def guarded(given: Given) -> ToolResult | str:
        try:
            return call(given)
        except GitHubError as error:
            if error.status in (403, 404, 406, 410, 422):
                raise ToolError(str(error)) from None
            raise

    return guarded


def read_tools(github: GitHub, repo: str) -> list[AnyTool]:
    def read(given: ReadIssue) -> str:
        issue = Issue(github, repo, given.number)
        return issue.as_text(issue.read(), issue.comments())

    def diff(given: ReadDiff) -> str:
        text = github.diff(Issue(github, repo, given.number).pull_path)
        start, end = (given.page - 1) * DIFF_CHARACTERS, given.page * DIFF_CHARACTERS
        more = f"\n[Go on with page={given.page + 1}.]" if len(text) > end else ""
        return text[start:end] + more or "(nothing)"

    def checks(given: ReadChecks) -> str:
        head = Issue(github, repo, given.number).read(as_pull=True).head
        commit = f"/repos/{repo}/commits/{quote(head or '')}"
        lines = [
            f"{run['name']}: {run.get('conclusion') or run['status']} "
            + " ".join(
                one_line((run.get("output") or {}).get(key) or "", 500) for key in ("title", "summary")
            )
            for run in github.pages(f"{commit}/check-runs", under="check_runs")
        ]
        try:
            statuses = github.pages(f"{commit}/status", under="statuses")
            lines += [
                f"{each['context']}: {each['state']} {each.get('description') or ''}" for each in statuses
            ]
        except GitHubError as error:
            lines.append(f"Commit statuses could not be read (HTTP {error.status}).")
        return "\n".join(line.strip() for line in lines) or "No checks have reported."

    def search(given: SearchIssues) -> str:
        # The token may see private repositories that this loop must not quote in public.
        query = re.sub(r"(?i)\b(repo|org|user|owner):\S+", "", given.query).strip()
        kinds = (
            [""] if re.search(r"\b(is|type):(issue|pr|pull-request)\b", query) else [" is:issue", " is:pr"]
        )
        searches = (github.get("/search/issues", q=f"repo:{repo} {query}{kind}") for kind in kinds)
        found = (each for search in searches for each in search["items"])
        own = (each for each in found if each["repository_url"].lower().endswith(f"/{repo.lower()}"))
        lines = [
            f"#{each['number']} ({each['state']}) {one_line(each['title'])}"
            for each in itertools.islice(own, MAX_RESULTS)
        ]
        return "\n".join(lines) or "Nothing found."

    return [
        Tool("github_read", ReadIssue, explained(read)),
        Tool("github_diff", ReadDiff, explained(diff)),
        Tool("github_checks", ReadChecks, explained(checks)),
        Tool("github_search", SearchIssues, explained(search)),
    ]
