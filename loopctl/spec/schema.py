"""The JSON schemas that editors and other programs use."""

from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import core_schema

from loopctl.receipt import Receipt
from loopctl.spec.models import Spec


class _AsTyped(GenerateJsonSchema):
    """Describe the file that people write, not the values that it is read into."""

    def default_schema(self, schema: core_schema.WithDefaultSchema) -> JsonSchemaValue:
        # An optional key may be left empty.
        described = self.generate_inner(schema["schema"])
        return self.get_union_of_schemas([described, {"type": "null"}]) | _shown_default(schema)

    def dict_schema(self, schema: core_schema.DictSchema) -> JsonSchemaValue:
        described = super().dict_schema(schema)
        if "patternProperties" in described:
            described["additionalProperties"] = False
        return described

    def tagged_union_schema(self, schema: core_schema.TaggedUnionSchema) -> JsonSchemaValue:
        # The kinds overlap as text: `true` is a switch, and could be a label's name.
        return {"anyOf": super().tagged_union_schema(schema)["oneOf"]}

    def field_title_should_be_set(self, schema: object) -> bool:
        return False


def _shown_default(schema: core_schema.WithDefaultSchema) -> JsonSchemaValue:
    default = schema.get("default")
    return {} if default in (None, "", [], {}) else {"default": default}


def loop_schema() -> JsonSchemaValue:
    return _titled("loopctl loop", Spec.model_json_schema(schema_generator=_AsTyped))


def receipt_schema() -> JsonSchemaValue:
    return _titled("loopctl receipt", Receipt.model_json_schema(mode="serialization"))


def _titled(title: str, schema: JsonSchemaValue) -> JsonSchemaValue:
    return {"$schema": GenerateJsonSchema.schema_dialect, **schema, "title": title}
