"""The keys that say what a loop works on: `items` and `triage`."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from loopctl.spec.fields import Branch, Command, Count, Many, Name, Prose, Repo, RepoPath, Switch
from loopctl.spec.model_choice import ModelOrName
from loopctl.spec.plugs import Feeds
from loopctl.spec.section import Section


class _Filter(Section):
    labels: Many[Name] = Field(default=[], description="Only those with all of these labels.")
    state: Literal["open", "closed", "all"] = Field(default="open", description="Open ones, by default.")
    repos: Many[Repo] = Field(default=[], description="As owner/name. Default: this repository.")


class IssueFilter(_Filter):
    """Which issues."""

    assignee: Name | None = Field(default=None, description='A user, `none` or "*".')
    creator: Name | None = Field(default=None, description="The user who opened it.")
    mentioned: Name | None = Field(default=None, description="A user that it mentions.")
    milestone: Name | None = Field(default=None, description='A milestone\'s number, `none` or "*".')
    type: Name | None = Field(default=None, description='An issue type, `none` or "*".')


class PullFilter(_Filter):
    """Which pull requests."""

    base: Branch | None = Field(default=None, description="The branch that they go into.")
    head: Name | None = Field(default=None, description="Where they come from, as owner:branch.")
    draft: Switch | None = Field(default=None, description="Only drafts, or none of them.")


class Items(Section):
    """A queue. Each item gets its own conversation, turns and outcome, under the run's one budget."""

    github_issues: IssueFilter | None = Field(default=None, description="Issues, by GitHub's filters.")
    github_pulls: PullFilter | None = Field(default=None, description="Pull requests, by GitHub's filters.")
    run: Command | None = Field(
        default=None, description="A command that prints JSON lines, each with an id."
    )
    checklist: RepoPath | None = Field(
        default=None, description="A Markdown task list or a prd.json, worked through on one branch."
    )
    feeds: Feeds | None = Field(default=None, description="New and relevant entries of feeds, as one item.")
    max: Count | None = Field(default=None, description="The most items for one run. Default: all.")
    parallel: Count = Field(default=1, description="How many to work on at once.")

    @classmethod
    def empty_means(cls) -> dict[str, object]:
        return {"github_issues": {}, "github_pulls": {}}

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        sources = self.github_issues, self.github_pulls, self.checklist, self.feeds, self.run
        if sum(source is not None for source in sources) != 1:
            raise ValueError("needs one of `github_issues`, `github_pulls`, `checklist`, `feeds` and `run`")
        return self


class Triage(Section):
    """A first, cheap look that classifies the work, writes its acceptance criteria and routes it."""

    agent: Prose = Field(description="How to tell the classes apart.")
    model: ModelOrName | None = Field(default=None, description="The model for it. Default: the loop's.")
    routes: Annotated[dict[Name, RepoPath], Field(min_length=1)] = Field(
        default={"work": "work", "skip": "skip"},
        description="For each class: `skip`, `work`, or another loop file.",
    )

    @property
    def routed_files(self) -> list[str]:
        return [route for route in self.routes.values() if route not in ("skip", "work")]
