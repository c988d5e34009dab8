"""A pydantic model as the structural schema that Kubernetes takes."""

from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import core_schema

from saar_operator.crds.rules import RULES

Node = dict[str, Any]


class _WithRules(GenerateJsonSchema):
    def model_schema(self, schema: core_schema.ModelSchema) -> JsonSchemaValue:
        node = super().model_schema(schema)
        rules = [rule._asdict() for base in schema["cls"].__mro__ for rule in RULES.get(base, ())]
        return node | {"x-kubernetes-validations": rules} if rules else node


def structural_schema(model: type[BaseModel]) -> Node:
    root = model.model_json_schema(schema_generator=_WithRules)
    return _convert(root, root.pop("$defs", {}))


def _convert(node: Node, definitions: Node) -> Node:
    node = dict(node)
    if "anyOf" in node:
        (present,) = (option for option in node.pop("anyOf") if option != {"type": "null"})
        node = present | node
    if "$ref" in node:
        node = definitions[node.pop("$ref").rpartition("/")[2]] | node
    node.pop("title", None)
    if node.get("default", "") is None:
        del node["default"]
    if "exclusiveMinimum" in node:
        node |= {"minimum": node["exclusiveMinimum"], "exclusiveMinimum": True}
    if "items" in node:
        node["items"] = _convert(node["items"], definitions)
    if "properties" in node:
        node["properties"] = {
            name: _convert(field, definitions) for name, field in node["properties"].items()
        }
        if "default" in node:
            # pydantic's own has nulls, and the rules are run on it as it stands.
            fields = node["properties"].items()
            node["default"] = {name: f["default"] for name, f in fields if "default" in f}
    match node.pop("additionalProperties", False):
        case True:
            node["x-kubernetes-preserve-unknown-fields"] = True
        case dict(values):
            node["additionalProperties"] = _convert(values, definitions)
    return node
