"""What every mapping in a loop file has in common."""

from typing import Any

from pydantic import BaseModel, ConfigDict, Discriminator, model_validator


class Section(BaseModel):
    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, serialize_by_alias=True, defer_build=True
    )

    @classmethod
    def yaml_keys(cls) -> list[str]:
        return [field.alias or name for name, field in cls.model_fields.items()]

    @classmethod
    def empty_means(cls) -> dict[str, object]:
        """The keys that say something just by being there."""
        return {}

    @model_validator(mode="before")
    @classmethod
    def _empty_keys_are_unset(cls, data: object) -> object:
        if not isinstance(data, dict):
            return data
        data = data | {key: meaning for key, meaning in cls.empty_means().items() if data.get(key, 0) is None}
        return {key: value for key, value in data.items() if value is not None or key not in cls.yaml_keys()}


def known_by_main_key(*kinds: str, complaint: str, otherwise: str | None = None) -> Discriminator:
    """Tells the members of a union apart. One with no main key is read as the first, to report its keys."""

    def kind_of(value: Any) -> str | None:
        if not isinstance(value, dict | Section):
            return otherwise
        return next((f"<{kind}>" for kind in kinds if kind in dict(value)), f"<{kinds[0]}>")

    return Discriminator(kind_of, custom_error_type="unknown_kind", custom_error_message=complaint)
