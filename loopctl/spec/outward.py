"""The keys that let something leave the workspace: GitHub grants, `publish` and `handoff`."""

import re
from collections.abc import Callable
from typing import Annotated

from pydantic import BeforeValidator, Discriminator, Field, Tag

from loopctl.spec import fields, values
from loopctl.spec.fields import Branch, Command, Count, Login, Many, Name, Seconds, Switch, Variable
from loopctl.spec.section import Section, known_by_main_key

NOTIFY_VARIABLE = "LOOPCTL_NOTIFY"


def _is_switch(value: object) -> bool:
    return isinstance(value, bool) or (isinstance(value, str) and value.lower() in (*values.YES, *values.NO))


def _switch_or(other: str) -> Discriminator:
    return Discriminator(lambda value: "<switch>" if _is_switch(value) else other)


_Switch = Annotated[Switch, Tag("<switch>")]


class Grants(Section):
    """What the maker may write to GitHub. Counts are per item."""

    comment: Annotated[_Switch | Annotated[Count, Tag("<count>")], _switch_or("<count>")] = Field(
        default=False, description="How many comments; true means one."
    )
    assign: Annotated[_Switch | Annotated[Many[Login], Tag("<list>")], _switch_or("<list>")] = Field(
        default=False, description="Who may be made the owner: these users, or with true, anyone assignable."
    )
    label: Annotated[_Switch | Annotated[Many[Name], Tag("<list>")], _switch_or("<list>")] = Field(
        default=False,
        description="The labels it may add and remove. With true it may add any, and remove none.",
    )
    targets: Many[Count] = Field(
        default=[], description="Issues that it may write to besides the item in hand."
    )

    @property
    def writes(self) -> bool:
        return bool(self.comment or self.assign or self.label)


NAMED_GRANTS = {
    "github_mcp": Grants.model_construct(comment=1, assign=True),
    "github": Grants.model_construct(),
}


class GitHubTool(Section):
    """GitHub, with writes."""

    github: Grants = Field(description="What the maker may write. It can always read.")


def _bare_words(*words: str) -> Callable[[object], object]:
    """`pull_request`, and `pull_request:` with nothing after it, stand for `pull_request: true`."""

    def expand(value: object) -> object:
        if isinstance(value, str) and value in words:
            return {value: True}
        if isinstance(value, dict):
            return {key: True if key in words and given is None else given for key, given in value.items()}
        return value

    return expand


def _variable_name(value: object) -> object:
    """`true` means the usual variable, and people write the others with a dollar sign as often as not."""
    if _is_switch(value) and str(value).lower() in values.YES:
        return NOTIFY_VARIABLE
    if isinstance(value, str) and (named := re.fullmatch(r"\$(\w+)|\$\{(\w+)\}", value)):
        return named[1] or named[2]
    return value


UrlVariable = Annotated[
    Variable,
    BeforeValidator(_variable_name),
    fields.also_accepts(
        lambda _: {"anyOf": [{"const": True}, {"type": "string", "pattern": r"^\$\{?\w+\}?$"}]}
    ),
]


class PullRequestOptions(Section):
    """How the pull request is opened."""

    base: Branch | None = Field(
        default=None, description="The branch it goes into. Default: the default branch."
    )
    draft: Switch = Field(default=False, description="Open it as a draft.")


class PullRequest(Section):
    """Push the work and open a pull request, or update the one that is open."""

    pull_request: Annotated[
        PullRequestOptions,
        BeforeValidator(
            lambda value: {} if _is_switch(value) and str(value).lower() in values.YES else value
        ),
        fields.also_accepts(lambda _: {"enum": [True, None, *values.YES]}),
    ] = Field(description="Its options, or nothing.")


class Merge(Section):
    """Merge the work into a local branch. Needs a `human` check."""

    merge: Branch = Field(description="The branch.")


class RunCommand(Section):
    """Run a command on the verified files, outside the sandbox."""

    run: Command = Field(description="The command.")
    env: Many[Variable] = Field(default=[], description="Variables that this command alone gets.")
    timeout: Seconds = Field(default=600.0, description="How long it may take. Default: 10m.")


class Notify(Section):
    """Send a message through apprise."""

    notify: UrlVariable = Field(description=f"The variable that holds the URLs. Default: {NOTIFY_VARIABLE}.")


Publication = Annotated[
    Annotated[PullRequest, Tag("<pull_request>")]
    | Annotated[Merge, Tag("<merge>")]
    | Annotated[RunCommand, Tag("<run>")]
    | Annotated[Notify, Tag("<notify>")],
    known_by_main_key(
        *("pull_request", "merge", "run", "notify"),
        complaint="use `pull_request`, `merge: BRANCH`, `run: COMMAND` or `notify: VARIABLE`",
    ),
    BeforeValidator(_bare_words("pull_request", "notify")),
    fields.also_accepts(lambda _: {"enum": ["pull_request", "notify", {"notify": None}]}),
]


class Handoff(Section):
    """How to tell a person when a limit trips or the maker gives up."""

    notify: UrlVariable | None = Field(
        default=None,
        exclude_if=lambda name: name is None,  # read back, an empty key would mean the usual variable
        description="The variable that holds apprise URLs.",
    )
    draft_pr: Switch = Field(default=False, description="Open a draft pull request with the findings.")


_HANDOFF_WORDS = ("notify", "draft_pr")


def _handoff_list(value: object) -> object:
    steps = [_bare_words(*_HANDOFF_WORDS)(step) for step in (value if isinstance(value, list) else [value])]
    mappings = [step for step in steps if isinstance(step, dict)]
    return {key: given for step in mappings for key, given in step.items()} if mappings == steps else value


HandoffOrNames = Annotated[
    Handoff,
    BeforeValidator(_handoff_list),
    fields.also_accepts(
        lambda full: {
            "anyOf": [
                {"enum": [*_HANDOFF_WORDS]},
                {"type": "array", "items": {"anyOf": [full, {"enum": [*_HANDOFF_WORDS]}]}},
            ]
        }
    ),
]
