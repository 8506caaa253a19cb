"""The loop file. These models validate it, and schemas/loop.schema.json is generated from them."""

import itertools
import re
from typing import Annotated, Literal, Self, TypeVar

from pydantic import (
    BeforeValidator,
    Field,
    Tag,
    WithJsonSchema,
    field_validator,
    model_validator,
)

from loopctl.spec import fields
from loopctl.spec.fields import (
    Command,
    Count,
    InputName,
    Many,
    Money,
    Name,
    OptionalProse,
    Pattern,
    Prose,
    RepoPath,
    Seconds,
    Switch,
    Variable,
    Verbatim,
)
from loopctl.spec.metric import MetricCheck
from loopctl.spec.model_choice import ModelOrName, ModelSpec, Several
from loopctl.spec.outward import (
    NAMED_GRANTS,
    GitHubTool,
    Grants,
    Handoff,
    HandoffOrNames,
    Notify,
    Publication,
    RunCommand,
)
from loopctl.spec.plugs import CodingAgentOrName, McpServer, McpTool, WebTool
from loopctl.spec.section import Section, known_by_main_key
from loopctl.spec.starts import Items, Triage
from loopctl.spec.triggers import Trigger
from loopctl.spec.values import quoted
from loopctl.text import slug

MAX_CANDIDATES = 16
ACCEPT = "Accept this?"
_SIZE = r"([1-9][0-9]{0,8}) ?([kKmM][bB]?)?"

Kind = TypeVar("Kind", bound=Section)
Role = tuple[str, ModelSpec | None]
"""A part that a model plays, and its own model if it does not use the loop's."""

ToolName = Literal[
    "read_file", "search", "write_file", "edit_file", "bash", "spawn_subagent", "github", "github_mcp"
]
ToolSpec = Annotated[
    Annotated[ToolName, Tag("<name>")]
    | Annotated[GitHubTool, Tag("<github>")]
    | Annotated[McpTool, Tag("<mcp>")]
    | Annotated[WebTool, Tag("<web_fetch>")],
    known_by_main_key("github", "mcp", "web_fetch", complaint="", otherwise="<name>"),
]


def input_variable(name: str) -> str:
    """The environment variable in which commands find an input."""
    return "LOOPCTL_INPUT_" + name.upper().replace("-", "_")


def item_variable(field: str) -> str:
    return "LOOPCTL_ITEM_" + re.sub(r"\W", "_", field.upper(), flags=re.ASCII)


class MakerSpec(Section):
    """Who does the work."""

    instructions: OptionalProse = Field(default="", description="How to go about the goal.")
    context: Many[RepoPath] = Field(
        default=[], description="Files for the maker to read first, such as AGENTS.md."
    )
    run: Command | None = Field(
        default=None, description="A command that does the work, in place of a model."
    )
    cli: CodingAgentOrName | None = Field(default=None, description="A coding agent that does the work.")
    panel: Several | None = Field(
        default=None, description="Models that each answer, for `judge` to combine."
    )
    judge: ModelOrName | None = Field(
        default=None, description="Scores the panel's answers and writes one. Default: the loop's model."
    )
    debate: Several | None = Field(default=None, description="Models that speak in turn until they agree.")
    rounds: Count = Field(default=3, description="How often each debater speaks before a person must decide.")
    candidates: Count = Field(
        default=1, description="How many try each turn at once, in their own workspaces. The best is kept."
    )

    @model_validator(mode="after")
    def _is_of_one_kind(self) -> Self:
        kinds = [kind for kind in ("run", "cli", "panel", "debate") if getattr(self, kind)]
        if len(kinds) > 1:
            raise ValueError(f"has both `{kinds[0]}` and `{kinds[1]}`: keep one")
        for key, kind in (("judge", "panel"), ("rounds", "debate")):
            if getattr(self, key) != MakerSpec.model_fields[key].default and kind not in kinds:
                raise ValueError(f"`{key}` needs a `{kind}`")
        if self.candidates > 1 and (self.panel or self.debate):
            raise ValueError(f"`{kinds[0]}` gives one answer, so it cannot have `candidates`")
        if self.candidates > MAX_CANDIDATES:
            raise ValueError(f"`candidates` can be at most {MAX_CANDIDATES}")
        return self

    @property
    def roles(self) -> list[Role]:
        if self.run or self.cli:
            return []
        if self.panel:
            return [*(("maker", model) for model in self.panel), ("judge", self.judge)]
        return [("maker", model) for model in self.debate] if self.debate else [("maker", None)]


class RunCheck(Section):
    """Passes when a command exits 0 and its test report, where there is one, agrees."""

    run: Command = Field(description="The command, run by bash with pipefail.")
    name: Name | None = Field(default=None, description="What to call this check. Default: the command.")
    times: Count = Field(default=1, description="How many times in a row it must pass.")
    timeout: Seconds = Field(default=600.0, description="How long it may take each time. Default: 10m.")
    report: RepoPath | None = Field(default=None, description="A JUnit file that the command writes.")
    skips: Literal["baseline", "none"] = Field(
        default="baseline", description="Which tests may be skipped: those skipped at baseline, or none."
    )
    hidden: Switch = Field(default=False, description="Keep the command and its output from the maker.")
    network: Switch | None = Field(
        default=None, description="Allow the network. Default: as workspace.network."
    )


class AgentCheck(Section):
    """Passes when a fresh checker with read-only tools says so."""

    agent: Prose = Field(description="The criteria that the checker judges by.")
    name: Name | None = Field(default=None, description="What to call this check.")
    model: ModelOrName | None = Field(default=None, description="The checker's model. Default: the loop's.")
    revisions: Count | None = Field(
        default=None,
        description="Hand over to a person if the work is still refused after this many revisions.",
    )
    panel: Several | None = Field(default=None, description="Models that each review, at once.")
    quorum: Count | None = Field(default=None, description="How many of the panel must agree. Default: all.")
    judge: ModelOrName | None = Field(
        default=None, description="Decides when the panel has no quorum. Default: a person does."
    )

    @model_validator(mode="after")
    def _has_one_checker_or_a_panel(self) -> Self:
        if self.panel and self.model:
            raise ValueError("has both `model` and `panel`: the model that settles a disagreement is `judge`")
        if not self.panel and (self.quorum or self.judge):
            raise ValueError(f"`{'quorum' if self.quorum else 'judge'}` needs a `panel`")
        if self.panel and (self.quorum or 0) > len(self.panel):
            raise ValueError(
                f"a `quorum` of {self.quorum} is more than the panel's {len(self.panel)} members"
            )
        return self

    @property
    def roles(self) -> list[Role]:
        members: list[Role] = [("checker", model) for model in self.panel or ()] or [("checker", self.model)]
        return [*members, ("judge", self.judge)] if self.judge else members


class HumanCheck(Section):
    """Passes when a person approves."""

    human: Prose = Field(description="The question that the person is asked.")
    name: Name | None = Field(default=None, description="What to call this check.")
    until_approved: Count | None = Field(
        default=None, description="Stop asking after this many approvals in a row of this same loop file."
    )


CheckSpec = Annotated[
    Annotated[RunCheck, Tag("<run>")]
    | Annotated[MetricCheck, Tag("<metric>")]
    | Annotated[AgentCheck, Tag("<agent>")]
    | Annotated[HumanCheck, Tag("<human>")],
    known_by_main_key(
        *("run", "metric", "agent", "human"),
        complaint="say what kind of check this is: `run: COMMAND`, `agent: CRITERIA` or `human: QUESTION`",
    ),
]


def _bytes_in(size: object) -> object:
    if not isinstance(size, str):
        return size
    if not (match := re.fullmatch(_SIZE, size)):
        raise ValueError(f"{quoted(size)} is not a size such as `16 KB` or `16000`")
    return int(match[1]) * {"": 1, "k": 1000, "m": 1_000_000}[(match[2] or "")[:1].lower()]


Size = Annotated[
    int,
    BeforeValidator(_bytes_in),
    WithJsonSchema({"type": ["integer", "string"], "pattern": f"^{_SIZE}$", "minimum": 1}),
]


class MemorySpec(Section):
    """The Markdown file that carries knowledge from run to run."""

    file: RepoPath | None = Field(default=None, description="Its path. Default: .loopctl/memory/<name>.md.")
    max_size: Size = Field(default=16_000, description="Past this many bytes, older entries move to topics.")


class Budget(Section):
    """Limits. Reaching one stops the run."""

    max_turns: Count = Field(default=20, description="Passes of the maker plus its verification.")
    max_stalled_turns: Count = Field(default=5, description="Turns in a row without progress.")
    max_steps: Count = Field(default=50, description="Model calls in one turn.")
    max_cost_usd: Money = Field(default=2.0, description="US dollars for one run, all roles together.")
    max_tokens: Count | None = Field(default=None, description="Tokens for one run. Default: no limit.")
    max_time: Seconds = Field(
        default=3600.0, description="Time for one run, such as 90s or 1h30m. Default: 1h."
    )
    max_daily_cost_usd: Money | None = Field(
        default=None, description="US dollars a day for this loop. Default: five times max_cost_usd."
    )
    max_failed_runs: Count = Field(default=3, description="Failed runs in a row.")

    @property
    def daily_cap(self) -> float:
        return self.max_daily_cost_usd or 5 * self.max_cost_usd


class WorkspaceSpec(Section):
    """The private copy of the repository where commands run."""

    setup: Command | None = Field(
        default=None, description="A command that prepares it. It may use the network."
    )
    editable: Many[Pattern] = Field(
        default=[], description="Only these may change (gitignore-style patterns)."
    )
    protected: Many[Pattern] = Field(
        default=[], description="These may not change (gitignore-style patterns)."
    )
    hidden: Many[Pattern] = Field(
        default=[], description="The maker cannot see these (gitignore-style patterns)."
    )
    copy_files: Many[RepoPath] = Field(default=[], alias="copy", description="Ignored files to bring along.")
    env: Many[Variable] = Field(default=[], description="Names of environment variables to pass to commands.")
    network: Switch = Field(default=False, description="Allow commands to use the network.")
    sandbox: Literal["auto", "none", "bubblewrap", "landlock", "srt"] = Field(
        default="auto",
        description="What confines commands. auto takes the first that works; none runs them bare.",
    )


class Spec(Section):
    """A loop: a goal, a maker that works towards it, and the checks that decide when it is met."""

    name: Name = Field(default="loop", description="What the loop is called. Default: the file's stem.")
    goal: Prose = Field(description="The end state, as a sentence that a checker can judge.")
    inputs: dict[InputName, Verbatim | None] = Field(
        default={},
        description="Names and defaults, set with --input name=value. One with no default is required.",
    )
    mode: Literal["act", "observe"] = Field(
        default="act", description="observe only reports what it would change."
    )
    models: Many[ModelOrName] = Field(
        default=[],
        alias="model",
        description="A model, or a list, cheapest first. Default: LOOPCTL_MODEL. --model overrides it.",
    )
    maker: MakerSpec = Field(default_factory=MakerSpec, description="Who does the work. Default: the model.")
    tools: Many[ToolSpec] = Field(
        default=["read_file", "search"], description="What the maker's model may use."
    )
    verification: Many[CheckSpec] = Field(
        description="Checks, run in order up to the first that does not pass.",
        json_schema_extra={"minItems": 1},
    )
    memory: Annotated[MemorySpec, fields.text_stands_for("file"), fields.MAY_BE_A_PATH] = Field(
        default_factory=MemorySpec, description="The Markdown file that carries knowledge from run to run."
    )
    budget: Budget = Field(default_factory=Budget, description="Limits. Reaching one stops the run.")
    workspace: WorkspaceSpec = Field(
        default_factory=WorkspaceSpec, description="What commands may see, change and reach."
    )
    trigger: Trigger = Field(default="manual", description="What starts a run.")
    items: Items | None = Field(default=None, description="A queue, each item of which is worked on its own.")
    triage: Triage | None = Field(default=None, description="Classify the work first, and route it.")
    publish: Many[Publication] = Field(default=[], description="What to do once every check has passed.")
    handoff: HandoffOrNames = Field(
        default_factory=Handoff, description="How to tell a person when a limit trips or the maker gives up."
    )

    @field_validator("inputs")
    @classmethod
    def _have_distinct_variables(cls, inputs: dict[str, str | None]) -> dict[str, str | None]:
        owners: dict[str, str] = {}
        for name in inputs:
            if (first := owners.setdefault(input_variable(name), name)) != name:
                raise ValueError(f"`{first}` and `{name}` would share ${input_variable(name)}: rename one")
        return inputs

    @field_validator("tools")
    @classmethod
    def _each_once(cls, tools: list[object]) -> list[object]:
        return [tool for index, tool in enumerate(tools) if tool not in tools[:index]]

    @field_validator("verification")
    @classmethod
    def _is_not_empty(cls, checks: list[object]) -> list[object]:
        if not checks:
            raise ValueError("needs at least one check, such as `- run: pytest -q`")
        return checks

    @property
    def slug(self) -> str:
        return slug(self.name)

    @property
    def model(self) -> ModelSpec | None:
        """The one that the loop starts with."""
        return next(iter(self.models), None)

    @property
    def roles(self) -> list[Role]:
        reviews = (check for check in self.verification if isinstance(check, AgentCheck))
        return [*self.maker.roles, *(role for check in reviews for role in check.roles)]

    @property
    def metric(self) -> MetricCheck | None:
        return next((check for check in self.verification if isinstance(check, MetricCheck)), None)

    @property
    def checklist(self) -> str | None:
        return self.items.checklist if self.items else None

    @property
    def max_stalled_turns(self) -> int:
        """Most of a metric loop's ideas fail, and that is no sign of being stuck."""
        is_unlimited = self.metric and "max_stalled_turns" not in self.budget.model_fields_set
        return self.budget.max_turns if is_unlimited else self.budget.max_stalled_turns

    def turn_based(self) -> "Spec":
        """With a person as the last check, who is asked whatever the loop's track record."""
        *earlier, last = self.verification
        if isinstance(last, HumanCheck):
            checks = [*earlier, last.model_copy(update={"until_approved": None})]
        else:
            checks = [*earlier, last, HumanCheck(human=ACCEPT)]
        return self.model_copy(update={"verification": checks})

    @property
    def github(self) -> Grants | None:
        """None without the GitHub tool. With it and no grants, the maker can only read."""
        granted = (tool.github for tool in self.tools if isinstance(tool, GitHubTool))
        named = (grants for name, grants in NAMED_GRANTS.items() if name in self.tools)
        return next(itertools.chain(granted, named), None)

    @property
    def mcp_servers(self) -> list[McpServer]:
        return [tool.mcp for tool in self.tools if isinstance(tool, McpTool)]

    @property
    def stages_writes(self) -> bool:
        return bool(self.github and self.github.writes) or any(each.write for each in self.mcp_servers)

    @property
    def input_variables(self) -> dict[str, str]:
        """The inputs, as commands find them in their environment."""
        return {input_variable(name): value or "" for name, value in self.inputs.items()}

    @property
    def notify_variables(self) -> list[str]:
        """The names of those that hold apprise URLs."""
        published = [each.notify for each in self.publish if isinstance(each, Notify)]
        return [*published, *filter(None, [self.handoff.notify])]

    @property
    def publish_variables(self) -> list[str]:
        """The names of those that only `publish: run` gets."""
        return [name for each in self.publish if isinstance(each, RunCommand) for name in each.env]

    def publication(self, kind: type[Kind]) -> Kind | None:
        return next((each for each in self.publish if isinstance(each, kind)), None)
