"""The loop file. These models validate it, and schemas/loop.schema.json is generated from them."""

import hashlib
import re
import unicodedata
from typing import Annotated, Literal

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Discriminator,
    Field,
    Tag,
    ValidationInfo,
    field_validator,
    model_validator,
)

from loopctl.spec import fields
from loopctl.spec.fields import (
    Command,
    Count,
    InputName,
    Json,
    Many,
    Money,
    Name,
    OptionalProse,
    Pattern,
    Prose,
    Rate,
    RepoPath,
    Seconds,
    Switch,
    Url,
    Variable,
    Verbatim,
)

ToolName = Literal["read_file", "search", "write_file", "edit_file", "bash"]

_RESERVED_PARAMS = {
    param: reason
    for params, reason in {
        "model custom_llm_provider deployment_id": "use the model's `name`",
        "api_key": "name the variable that holds the key in `api_key_env`",
        "api_base base_url": "use the model's `api_base`",
        "max_tokens max_completion_tokens max_output_tokens max_new_tokens": "use `max_output_tokens`",
        "timeout request_timeout stream_timeout": "use `budget.max_time`",
        "input_cost_per_token output_cost_per_token": "use `price`",
        "messages tools tool_choice functions function_call stream stream_options drop_params"
        " additional_drop_params mock_response mock_tool_calls": "loopctl runs the conversation",
        "n best_of retries max_retries num_retries retry_policy fallbacks context_window_fallback_dict"
        " model_list web_search_options": "it would spend money that the budget cannot see",
    }.items()
    for param in params.split()
}
_PRICED_PARAMS = ("service_tier", "speed", "inference_geo")


def input_variable(name: str) -> str:
    """The environment variable in which commands find an input."""
    return "LOOPCTL_INPUT_" + name.upper().replace("-", "_")


class Section(BaseModel):
    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, serialize_by_alias=True, defer_build=True
    )

    @classmethod
    def yaml_keys(cls) -> list[str]:
        return [field.alias or name for name, field in cls.model_fields.items()]

    @model_validator(mode="before")
    @classmethod
    def _empty_keys_are_unset(cls, data: object) -> object:
        if not isinstance(data, dict):
            return data
        return {key: value for key, value in data.items() if value is not None or key not in cls.yaml_keys()}


class Price(Section):
    """US dollars per million tokens. Zero suits a local model."""

    input: Rate = Field(description="Per million input tokens.")
    output: Rate = Field(description="Per million output tokens, reasoning included.")
    cached_input: Rate | None = Field(
        default=None, description="Per million input tokens read from the cache."
    )
    cache_write: Rate | None = Field(
        default=None, description="Per million input tokens written to the cache."
    )


def _not_reserved(param: str) -> str:
    if param in _RESERVED_PARAMS:
        raise ValueError(f"cannot be set here: {_RESERVED_PARAMS[param]}")
    return param


class ModelSpec(Section):
    """A model and how to reach it."""

    name: Name = Field(
        description="A litellm name such as anthropic/claude-sonnet-4-6, or script:FILE for scripted replies."
    )
    api_base: Url | None = Field(default=None, description="The server's URL, if not the provider's own.")
    api_key_env: Variable | None = Field(
        default=None,
        description="The name of the environment variable that holds the key. Never the key itself.",
    )
    max_output_tokens: Count | None = Field(
        default=None, description="The longest reply. Default: 32,000, or the model's limit if that is lower."
    )
    price: Price | None = Field(
        default=None, description="US dollars per million tokens, overriding known prices."
    )
    params: dict[Annotated[str, AfterValidator(_not_reserved)], Json] = Field(
        default={},
        description="Further request parameters, such as temperature or reasoning_effort.",
        json_schema_extra={"propertyNames": {"not": {"enum": [*_RESERVED_PARAMS]}}},
    )

    @field_validator("api_key_env")
    @classmethod
    def _is_not_a_key(cls, name: str | None) -> str | None:
        # Some keys are valid variable names, but no name has a long word mixing cases or digits.
        for word in re.findall("[A-Za-z0-9]{16,}", name or ""):
            if not (word.isalpha() and (word.isupper() or word.islower())):
                raise ValueError("looks like a key: put it in an environment variable and give its name")
        return name

    @field_validator("params")
    @classmethod
    def _keeps_the_budget_true(cls, params: dict[str, Json], info: ValidationInfo) -> dict[str, Json]:
        extra_body = params.get("extra_body")
        for param in [*params, *(extra_body if isinstance(extra_body, dict) else ())]:
            if param in _RESERVED_PARAMS:
                raise ValueError(f"`{param}` cannot be set in `extra_body`: {_RESERVED_PARAMS[param]}")
            # A `price` that failed to validate is absent here, and has its own error.
            if param in _PRICED_PARAMS and info.data.get("price", "invalid") is None:
                raise ValueError(f"`{param}` changes what tokens cost, so the model needs a `price`")
        return params


ModelOrName = Annotated[ModelSpec, fields.text_stands_for("name"), fields.MAY_BE_A_NAME]


class MakerSpec(Section):
    """Who does the work."""

    instructions: OptionalProse = Field(default="", description="How to go about the goal.")
    context: Many[RepoPath] = Field(
        default=[], description="Files for the maker to read first, such as AGENTS.md."
    )
    run: Command | None = Field(
        default=None, description="A command that does the work, in place of a model."
    )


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


def _check_kind(check: object) -> str | None:
    """A check is known by its main key. One with none is read as a command, to report all its keys."""
    if not isinstance(check, dict | Section):
        return None
    return next((f"<{kind}>" for kind in ("run", "agent") if kind in dict(check)), "<run>")


CheckSpec = Annotated[
    Annotated[RunCheck, Tag("<run>")] | Annotated[AgentCheck, Tag("<agent>")],
    Discriminator(
        _check_kind,
        custom_error_type="check_kind",
        custom_error_message="say what kind of check this is: `run: COMMAND` or `agent: CRITERIA`",
    ),
]


class MemorySpec(Section):
    """The Markdown file that carries knowledge from run to run."""

    file: RepoPath | None = Field(default=None, description="Its path. Default: .loopctl/memory/<name>.md.")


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
    model: ModelOrName | None = Field(
        default=None, description="The model. --model overrides it, and LOOPCTL_MODEL is the fallback."
    )
    maker: MakerSpec = Field(default_factory=MakerSpec, description="Who does the work. Default: the model.")
    tools: Many[ToolName] = Field(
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
    trigger: Literal["manual"] = Field(default="manual", description="What starts a run.")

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
        """The name as a file name or one part of a git ref. Only derived slugs contain `--`."""
        is_ordinary = re.fullmatch(r"\w+([.-]\w+)*", self.name, re.ASCII) and len(self.name) <= 64
        if is_ordinary and not self.name.endswith(".lock"):
            return self.name
        unaccented = unicodedata.normalize("NFKD", self.name).encode("ascii", "ignore").decode()
        readable = "-".join(re.findall(r"\w+", unaccented.lower()))[:48].rstrip("-") or "loop"
        return f"{readable}--{hashlib.sha256(self.name.encode()).hexdigest()[:10]}"
