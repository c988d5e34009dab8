"""JSON schemas in the shapes that providers take."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import msgspec
from msgspec import Raw

_Json = dict[str, Any]

_ALTERNATIVES = ("anyOf", "oneOf")
_NOT_AT_THE_TOP = (*_ALTERNATIVES, "allOf", "enum", "not")
_FIELDS = msgspec.json.Decoder(dict[str, Raw])
_OBJECT_TYPE = Raw(b'"object"')


def object_schema(schema: bytes) -> Raw:
    """A tool's parameters as a plain object, since OpenAI and Anthropic take nothing else there."""
    with suppress(msgspec.ValidationError):
        fields = _FIELDS.decode(schema)
        is_plain = fields.keys().isdisjoint((*_NOT_AT_THE_TOP, "$ref"))
        if not (is_plain and fields.get("type") == _OBJECT_TYPE and "properties" in fields):
            return Raw(msgspec.json.encode(_flattened(msgspec.json.decode(schema))))
    return Raw(schema)


def _flattened(schema: _Json) -> _Json:
    """The branches' properties join the top. The model still reads the rule, as a description."""
    rules = {name: schema.pop(name) for name in (*_NOT_AT_THE_TOP, "$ref") if name in schema}
    parts = [schema, *_branches(schema, rules.get("allOf")), *_branches(schema, [rules])]
    alternatives = [part for name in _ALTERNATIVES for part in _branches(schema, rules.get(name))]
    forms: dict[str, dict[bytes, Any]] = {}
    for part in parts + alternatives:
        for name, form in _object(part.get("properties")).items():
            forms.setdefault(name, {})[msgspec.json.encode(form)] = form
    schema["properties"] = {
        name: {"anyOf": list(each.values())} if len(each) > 1 else next(iter(each.values()))
        for name, each in forms.items()
    }
    required = [name for part in parts for name in _required(part)]
    if alternatives:
        shared = set.intersection(*(set(_required(part)) for part in alternatives))
        required += [name for name in _required(alternatives[0]) if name in shared]
    if required:
        schema["required"] = list(dict.fromkeys(required))
    if rules.keys() - {"$ref"}:
        rule = f"The arguments must also match this schema: {msgspec.json.encode(rules).decode()}"
        schema["description"] = f"{schema.get('description') or ''} {rule}".lstrip()
    return {"type": "object"} | schema | {"type": "object"}


def _branches(root: _Json, listed: object) -> Iterator[_Json]:
    seen: set[int] = set()
    for branch in map(_object, listed if isinstance(listed, list) else ()):
        target, reference = root, branch.get("$ref")
        if isinstance(reference, str) and reference.startswith("#/"):
            for step in reference[2:].split("/"):
                target = _object(target.get(step))
            branch = target
        # Many references to one large definition would cost their product.
        if branch and id(branch) not in seen:
            seen.add(id(branch))
            yield branch


def _object(value: object) -> _Json:
    return value if isinstance(value, dict) else {}


def _required(schema: _Json) -> list[str]:
    names = schema.get("required")
    return [name for name in names if isinstance(name, str)] if isinstance(names, list) else []


def _subschemas(schema: object) -> Iterator[_Json]:
    if isinstance(schema, list):
        for member in schema:
            yield from _subschemas(member)
    elif isinstance(schema, dict):
        yield schema
        for name in ("properties", "$defs", "definitions"):
            yield from _subschemas(list(_object(schema.get(name)).values()))
        for name in ("items", "prefixItems", "allOf", *_ALTERNATIVES):
            yield from _subschemas(schema.get(name))


def _is_of(kind: str, schema: _Json) -> bool:
    stated = schema.get("type")
    return stated == kind or (isinstance(stated, list) and kind in stated)


def closed(schema: Raw) -> Raw:
    """Claude enforces a schema only if each of its objects forbids other properties."""
    decoded = msgspec.json.decode(schema)
    for part in _subschemas(decoded):
        if _is_of("object", part):
            part.setdefault("additionalProperties", False)
    return Raw(msgspec.json.encode(decoded))


def is_strict_for_openai(schema: Raw) -> bool:
    """OpenAI enforces a schema only if, besides, every property is required."""
    return all(
        part.get("additionalProperties") is False
        and set(_required(part)) >= _object(part.get("properties")).keys()
        for part in _subschemas(msgspec.json.decode(schema))
        if _is_of("object", part)
    )


def with_array_items(schema: Raw) -> Raw:
    """OpenAI refuses an array that does not say what its items are."""
    if b'"array"' not in bytes(schema):
        return schema
    decoded = msgspec.json.decode(schema)
    for part in _subschemas(decoded):
        if _is_of("array", part):
            part.setdefault("items", {})
    return Raw(msgspec.json.encode(decoded))
