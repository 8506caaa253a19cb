"""The `model` key."""

import re
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator, Field, ValidationInfo, field_validator

from loopctl.spec import fields
from loopctl.spec.fields import Count, Json, Name, Rate, Url, Variable
from loopctl.spec.section import Section

MAX_MEMBERS = 16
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


def _list_of_several(models: object) -> object:
    if not isinstance(models, list) or not 2 <= len(models) <= MAX_MEMBERS:
        raise ValueError(f"takes a list of 2 to {MAX_MEMBERS} models")
    return models


Several = Annotated[
    list[ModelOrName], Field(min_length=2, max_length=MAX_MEMBERS), BeforeValidator(_list_of_several)
]
